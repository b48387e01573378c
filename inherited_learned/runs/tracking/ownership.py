"""Which of a store's runs a folder may change. Others may share the store, and run the very same config.

Every training has a random `attempt`, kept in its folder and as a tag. A copy of the folder has the same files, and so
the same attempt, and it may even stand where the original stood. It does not have the original's inode, the number by
which the file system knows a directory under any name. A run whose tag `folder.inode` is not ours is left alone.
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

PATH, HOST, INODE = "folder.path", "folder.host", "folder.inode"

Trainings = dict[str, RunFolder]  # by attempt


def location_tags(folder: RunFolder) -> dict[str, str]:
    """Where the run is published from."""
    return {PATH: str(folder.path.resolve()), HOST: socket.gethostname(), INODE: _inode(folder)}


def replaced_trainings(output_dir: Path) -> dict[str, Trainings]:
    """By identity, those that `force=true` has set aside."""
    trainings: dict[str, Trainings] = defaultdict(dict)
    for path in output_dir.glob("replaced/*"):
        with suppress(InputError):
            manifest = RunFolder(path).manifest()
            trainings[manifest.identity][manifest.attempt] = RunFolder(path)
    return trainings


def own_runs(runs: Sequence["Run"], folder: RunFolder, trainings: Trainings, *, own_store: bool) -> list["Run"]:
    """Those of one identity's `runs` that this folder made. `trainings` are its present and replaced ones."""
    path = location_tags(folder)[PATH]
    alike = [run for run in runs if attempt_of(run) in trainings]
    verified = [run for run in alike if _was_made_by(run, trainings[attempt_of(run)], path)]
    if not own_store:
        return verified
    # A store inside the output folder is moved or copied along with it, but a visitor may publish to it too.
    ids = {run.info.run_id for run in verified}
    here = [run for run in runs if run.info.run_id in ids or run.data.tags.get(PATH) == path]
    return here or alike


def attempt_of(run: "Run") -> str:
    """The training that it records."""
    return run.data.tags.get("attempt", "")


def _inode(folder: RunFolder) -> str:
    """Without the device's number, which differs between the machines that mount one file system."""
    return str(folder.path.stat().st_ino)


def _was_made_by(run: "Run", training: RunFolder, path: str) -> bool:
    """Whether this very directory published the run. `path` is the place that it now publishes from."""
    tags = run.data.tags
    if INODE not in tags:  # of a run that version 0.1.0 published, only the place is known
        return tags.get(PATH) == path
    if tags[INODE] != _inode(training):
        return False
    return tags[PATH] == path or not _is_still_there(run, training)


def _is_still_there(run: "Run", training: RunFolder) -> bool:
    """Whether another directory holds the run at its old place. A copy on another disk may have the same inode."""
    old = RunFolder(Path(run.data.tags[PATH]))
    try:
        if not old.exists() or old.path.samefile(training.path):
            return False
        return old.manifest().attempt == attempt_of(run)
    except (OSError, InputError):
        return True
