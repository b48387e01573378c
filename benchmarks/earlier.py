"""The code of an earlier commit, to be timed beside today's."""

import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
RELEASED = "2b3a530"


def code_at(commit: str, folder: Path) -> Path:
    """A new folder with that commit's files."""
    archive = subprocess.run(["git", "archive", commit], check=True, capture_output=True, cwd=CHECKOUT).stdout
    folder.mkdir(parents=True)
    subprocess.run(["tar", "-x"], input=archive, check=True, cwd=folder)
    return folder
