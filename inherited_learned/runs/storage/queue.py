"""Slurm's queue, whatever the user's shell has set."""

import os
import pwd
import shutil
import subprocess
from collections.abc import Iterable
from contextlib import suppress

from inherited_learned.errors import InputError
from inherited_learned.runs.storage.folder import RunFolder
from inherited_learned.runs.storage.notes import Ticket


def slurm_queue(folders: Iterable[RunFolder] = ()) -> set[tuple[str, str]]:
    """(id, name) of the pending and running jobs of the user, and of any colleague who submitted one of these runs.

    `squeue`, unlike `sacct`, needs no accounting.
    """
    if shutil.which("squeue") is None:
        return set()
    users = ",".join(map(str, sorted({os.getuid(), *_submitters(folders)})))
    command = ["squeue", "--all", "--noheader", "--array", "--user", users, "--format", "%i %j"]  # --all: hidden ones
    unfiltered = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    answer = subprocess.run(command, capture_output=True, text=True, check=False, env=unfiltered)
    if answer.returncode:
        raise InputError(f"squeue failed: {answer.stderr.strip()[-200:]}. Try again when Slurm answers.")
    return {(line.partition(" ")[0], line.partition(" ")[2]) for line in answer.stdout.splitlines()}


def _submitters(folders: Iterable[RunFolder]) -> set[int]:
    """The owners of the tickets, if this machine knows them: `squeue` refuses any others."""
    owners, known = set(), set()
    for folder in folders:
        with suppress(OSError):
            owners.add((folder.path / Ticket.FILE).stat().st_uid)
    for owner in owners:
        with suppress(KeyError):
            known.add(pwd.getpwuid(owner).pw_uid)
    return known
