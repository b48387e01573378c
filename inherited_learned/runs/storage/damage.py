"""What damage means for a run: which of its results still stand, and what repeating its command must make again."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inherited_learned.errors import InputError
from inherited_learned.runs.storage.checking import REPEAT, Damaged, looks_whole
from inherited_learned.runs.storage.folder import Results, RunFolder
from inherited_learned.runs.storage.notes import Filing, Ticket, Timing

_RETRAIN = "Copy it again, or train this run again with force=true."


def require_training(folder: RunFolder) -> None:
    """Raise `Damaged` if the folder has lost the record of a training that had finished."""
    was_analysed = any(folder.path.glob("analyses/*/results.json"))  # first, since it is written last
    is_trained, curves = folder.training() is not None, folder.curves()
    if was_analysed and not is_trained:
        raise Damaged(folder.path / "training.json")
    if is_trained and not curves and not (folder.path / "curves.json").exists():
        raise Damaged(folder.path / "curves.json")


def lesser_damage(folder: RunFolder, results: Results) -> str:
    """For a finished run: the damaged files that hold none of its metrics, with their fix; or else nothing."""
    remade = [path for path in (folder.task_file, folder.path / "config.yaml") if not looks_whole(path)]
    remade += _damaged_notes(folder) + folder.damaged_outputs(results.analysis)
    kept = {folder.checkpoint("untrained"), folder.checkpoint("trained"), *folder.path.glob("checkpoints/*.pt")}
    weights = [path for path in sorted(kept) if not looks_whole(path)]
    if not (damaged := weights + remade):
        return ""
    names = ", ".join(str(path.relative_to(folder.path)) for path in damaged)
    return f"missing or damaged: {names}. {_RETRAIN if weights else REPEAT}"


def clear_damage(folder: RunFolder) -> None:
    """Remove what is damaged and can be made again, keeping the training if at all possible. Needs the run's lock."""
    try:
        require_training(folder)
    except Damaged:
        if (folder.path / "training.json").exists() or (folder.path / "analyses").exists():
            folder.set_aside()  # whole, since what was measured belongs to the old weights
            return
        (folder.path / "curves.json").unlink()
    for path in _damaged_notes(folder):
        path.unlink()
    if folder.exists():
        with _removed_if_damaged(folder.path / "run.json"):
            folder.manifest()
    with _removed_if_damaged(folder.path / "current.json"):
        folder.read("current.json", str)
    for path in folder.path.glob("analyses/*/results.json"):
        with _removed_if_damaged(path):
            folder.results_in(path.parent.name)


@contextmanager
def _removed_if_damaged(path: Path) -> Iterator[None]:
    try:
        yield
    except Damaged:
        path.unlink()


def _damaged_notes(folder: RunFolder) -> list[Path]:
    damaged = []
    for note in (Ticket, Filing, Timing):
        try:
            note.read(folder)
        except InputError:
            damaged.append(folder.path / note.FILE)
    return damaged
