"""Which of a store's runs a folder may change. Others may share the store, and run the very same config.

Every training has a random `attempt`, kept in its folder and as a tag, so a folder knows its runs wherever it is moved.
A copy of a folder has the same attempts. The tags `folder.path` and `folder.host` tell a copy from a move.
"""

import socket
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from inherited_learned.errors import InputError
from inherited_learned.runs.storage.folder import RunFolder

if TYPE_CHECKING:
    from mlflow.entities import Run

PATH, HOST = "folder.path", "folder.host"


def location_tags(folder: RunFolder) -> dict[str, str]:
    """Where the run is published from."""
    return {PATH: str(folder.path.resolve()), HOST: socket.gethostname()}


def replaced_attempts(output_dir: Path) -> dict[str, set[str]]:
    """By identity, those that `force=true` has set aside."""
    attempts = defaultdict(set)
    for path in output_dir.glob("replaced/*"):
        with suppress(InputError):
            manifest = RunFolder(path).manifest()
            attempts[manifest.identity].add(manifest.attempt)
    return attempts


def own_runs(runs: Sequence["Run"], folder: RunFolder, attempts: set[str], *, own_store: bool) -> list["Run"]:
    """Those of one identity's `runs` that were made by this folder, which holds `attempts`."""
    path = location_tags(folder)[PATH]
    # On a shared store the path proves nothing: a new folder may stand where an old one stood.
    here = [run for run in runs if run.data.tags.get(PATH) == path and (own_store or attempt_of(run) in attempts)]
    ours = [run for run in runs if attempt_of(run) in attempts]
    # A store inside the output folder is moved or copied along with it.
    return here or [run for run in ours if own_store or _came_here(run, folder)]


def attempt_of(run: "Run") -> str:
    """The training that it records."""
    return run.data.tags.get("attempt", "")


def _came_here(run: "Run", folder: RunFolder) -> bool:
    """Whether its folder is known to have left its old place, and not merely to have been copied from there."""
    tags = run.data.tags
    if PATH not in tags:  # the first release did not say
        return True
    old = RunFolder(Path(tags[PATH]))
    try:
        if not old.exists():
            return tags.get(HOST) == socket.gethostname()
        return old.path.samefile(folder.path) or attempt_of(run) not in _attempts_at(old)
    except (OSError, InputError):
        return False


def _attempts_at(folder: RunFolder) -> set[str]:
    manifest = folder.manifest()
    return {manifest.attempt} | replaced_attempts(folder.output_dir)[manifest.identity]
