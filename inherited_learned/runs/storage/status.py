"""What each run is really doing. Its own last word is checked against its lock and against Slurm's queue."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from inherited_learned.errors import InputError, describe
from inherited_learned.runs.storage.checking import REPEAT, Damaged
from inherited_learned.runs.storage.damage import lesser_damage, require_training
from inherited_learned.runs.storage.folder import Manifest, Results, RunFolder
from inherited_learned.runs.storage.notes import Ticket
from inherited_learned.runs.storage.queue import slurm_queue

_Jobs = set[tuple[str, str]]  # (id, name)


@dataclass(frozen=True)
class Status:
    """How one run stands, with its results so far."""

    folder: RunFolder
    manifest: Manifest | None  # None if the folder cannot be read
    phase: str
    progress: float = 0.0
    detail: str = ""
    log: Path | None = None
    results: Results | None = None
    curves: Sequence[dict[str, float]] = ()
    unreadable: bool = False  # a record is damaged, so what the run has done is not known

    @property
    def name(self) -> str:
        """The run's, or the folder's if it cannot be read."""
        return self.manifest.name if self.manifest else self.folder.path.name


def statuses(folders: Sequence[RunFolder]) -> list[Status]:
    """A folder that cannot be read counts as failed. A finished run with lesser damage has that as its `detail`."""

    @cache
    def queue(clusters: str | None) -> _Jobs | None:
        try:
            return slurm_queue(folders, clusters)
        except InputError:
            return None

    found = []
    for folder in folders:
        manifest = None
        try:
            manifest = folder.manifest()
            found.append(_status(folder, manifest, queue))
        except (InputError, OSError) as error:
            found.append(Status(folder, manifest, "failed", detail=describe(error), unreadable=True))
    return found


def _may_be_alive(ticket: Ticket, queue: Callable[[str | None], _Jobs | None]) -> bool:
    jobs = queue(ticket.clusters) if ticket.kind == "slurm" else set()
    if jobs is None:
        # Another cluster may be down for a while. If our own is silent, this may be a copy on a machine without one.
        return bool(ticket.clusters)
    return ticket.is_alive(jobs)


def _status(folder: RunFolder, manifest: Manifest, queue: Callable[[str | None], _Jobs | None]) -> Status:
    ticket, state, held, alive = Ticket.of(folder), folder.state(), False, False
    if state.phase != "done":
        # Before the state is read again: a job that ends in between has then left its last word.
        alive = ticket is not None and _may_be_alive(ticket, queue)
        with folder.glance() as held:
            state = folder.state()
    # In the reverse of the order that they are written in, so that each is at least as recent as the one before.
    results, curves = folder.results(), folder.curves()
    require_training(folder)
    if folder.read_state() is None and results:
        raise Damaged(folder.path / "state.json")
    phase, detail = state.phase, state.detail
    on_slurm = ticket is not None and ticket.kind == "slurm"
    if phase in ("queued", "interrupted") or (phase == "running" and not held):
        if held or (alive and (phase == "queued" or on_slurm)):
            phase, detail = "queued", f"Slurm job {ticket.id}" if ticket and on_slurm else ""
            if ticket and ticket.clusters:
                detail += f" on {ticket.clusters}"
                if queue(ticket.clusters) is None:
                    detail += ", which does not answer"
        elif phase != "interrupted":
            phase, detail = "interrupted", f"killed at {detail}" if phase == "running" else "never started"
    elif phase == "done" and results is None:
        phase, detail = "interrupted", f"its results.json or current.json is missing. {REPEAT}"
    elif phase == "done" and results:
        detail = lesser_damage(folder, results)
    log = state.log or (ticket.log if ticket else "")
    return Status(
        folder, manifest, phase, state.progress, detail, folder.output_dir / log if log else None, results, curves
    )
