"""What each run is really doing. Its own last word is checked against its lock and against Slurm's queue."""

import getpass
import shutil
import socket
import subprocess
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import psutil

from inherited_learned.errors import InputError
from inherited_learned.runs.config.identity import Analysis
from inherited_learned.runs.storage.folder import Manifest, Results, RunFolder

PHASES = ("done", "running", "queued", "interrupted", "failed")


@dataclass(frozen=True)
class Ticket:
    """Who is to start a run: a Slurm job, or a local launcher. It is stored as `ticket.json`."""

    kind: str  # slurm or local
    id: str  # the job's, or the process's
    owner: str  # the job's name, or the process's host and start: ids alone repeat between machines
    analyses: tuple[Analysis, ...]
    log: str = ""

    @classmethod
    def of(cls, folder: RunFolder) -> Self | None:
        """The folder's, if it has one."""
        stored = folder.read("ticket.json")
        return stored and cls(**stored | {"analyses": tuple(Analysis(**entry) for entry in stored["analyses"])})

    def save(self, folder: RunFolder) -> None:
        """In place of any earlier one."""
        folder.write("ticket.json", asdict(self))

    def is_alive(self, queue: set[tuple[str, str]]) -> bool:
        """Whether its job is in Slurm's `queue`, or its process still runs."""
        return (self.id, self.owner) in queue if self.kind == "slurm" else process_owner(int(self.id)) == self.owner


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

    @property
    def name(self) -> str:
        """The run's, or the folder's if it cannot be read."""
        return self.manifest.name if self.manifest else self.folder.path.name


def process_owner(pid: int) -> str | None:
    """A live process's host and start time."""
    try:
        process = psutil.Process(pid)
        return (
            None if process.status() == psutil.STATUS_ZOMBIE else f"{socket.gethostname()} {process.create_time():.0f}"
        )
    except psutil.Error:
        return None


def slurm_queue() -> set[tuple[str, str]]:
    """(id, name) of the user's pending and running jobs. `squeue`, unlike `sacct`, needs no accounting."""
    if shutil.which("squeue") is None:
        return set()
    command = ["squeue", "--noheader", "--array", "--user", getpass.getuser(), "--format", "%i %j"]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    if answer.returncode:
        raise InputError(f"squeue failed: {answer.stderr.strip()[-200:]}. Try again when Slurm answers.")
    return {(line.partition(" ")[0], line.partition(" ")[2]) for line in answer.stdout.splitlines()}


def statuses(folders: Sequence[RunFolder]) -> list[Status]:
    """A folder that cannot be read counts as failed."""
    queue = None
    found = []
    for folder in folders:
        try:
            ticket = Ticket.of(folder)
            if queue is None and ticket and ticket.kind == "slurm" and folder.state().phase != "done":
                queue = _queue_if_any()
            found.append(_status(folder, ticket, queue or set()))
        except InputError as error:
            found.append(Status(folder, None, "failed", detail=str(error)))
    return found


def _queue_if_any() -> set[tuple[str, str]]:
    """A folder may have been copied to a machine that has Slurm's commands but no cluster."""
    try:
        return slurm_queue()
    except InputError:
        return set()


def _status(folder: RunFolder, ticket: Ticket | None, queue: set[tuple[str, str]]) -> Status:
    manifest, state, held = folder.manifest(), folder.state(), False
    if state.phase != "done":
        with folder.lock_if_free() as free:
            held, state = not free, folder.state()
    # In the reverse of the order that they are written in, so that each is at least as recent as the one before.
    results, curves = folder.results(), folder.curves()
    phase, detail = state.phase, state.detail
    if phase in ("queued", "interrupted") or (phase == "running" and not held):
        if held or (ticket and ticket.is_alive(queue) and (phase == "queued" or ticket.kind == "slurm")):
            phase, detail = "queued", f"Slurm job {ticket.id}" if ticket and ticket.kind == "slurm" else ""
        elif phase != "interrupted":
            phase, detail = "interrupted", f"killed at {detail}" if phase == "running" else "never started"
    elif phase == "done" and results is None:
        phase, detail = "interrupted", "its results are missing"
    log = state.log or (ticket.log if ticket else "")
    return Status(
        folder, manifest, phase, state.progress, detail, folder.output_dir / log if log else None, results, curves
    )
