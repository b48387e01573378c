"""Small files in a run's folder on which no result depends: who starts the run, how long it took, where it is filed."""

import socket
from dataclasses import asdict, dataclass
from typing import Annotated, ClassVar, Literal, Self

import psutil
from pydantic import Field

from inherited_learned.errors import InputError
from inherited_learned.runs.config.identity import Analysis
from inherited_learned.runs.storage.checking import adapter
from inherited_learned.runs.storage.folder import RunFolder


@dataclass(frozen=True)
class _Note:
    FILE: ClassVar[str]

    @classmethod
    def read(cls, folder: RunFolder) -> Self | None:
        """The folder's, if it has one. Raises if that is damaged."""
        stored = folder.read(cls.FILE, cls)
        return None if stored is None else adapter(cls).validate_python(stored)

    @classmethod
    def of(cls, folder: RunFolder) -> Self | None:
        """The folder's, if it has one that can be read."""
        try:
            return cls.read(folder)
        except InputError:
            return None

    def save(self, folder: RunFolder) -> None:
        """In place of any earlier one."""
        folder.write(self.FILE, asdict(self))


@dataclass(frozen=True)
class Ticket(_Note):
    """Who is to start a run: a Slurm job, or a local launcher."""

    FILE = "ticket.json"

    kind: Literal["slurm", "local"]
    id: Annotated[str, Field(pattern=r"^\d+(_\d+)?$")]  # the job's, or the process's
    owner: str  # the job's name, or the process's host and start: ids alone repeat between machines
    analyses: tuple[Analysis, ...]
    log: str = ""
    clusters: str | None = None  # as sbatch was given them, or "" for the submitter's own; version 0.1.0 did not say

    def is_alive(self, queue: set[tuple[str, str]]) -> bool:
        """Whether its job is in the `queue` of its clusters, or its process still runs."""
        return (self.id, self.owner) in queue if self.kind == "slurm" else process_owner(int(self.id)) == self.owner


@dataclass(frozen=True)
class Timing(_Note):
    """When work on a run first began, and how long it has gone on. Time in a queue or between resumes is left out."""

    FILE = "timing.json"

    started: float
    seconds: float


@dataclass(frozen=True)
class Filing(_Note):
    """Where MLflow files a run, under which of the user's tags, and with which files."""

    FILE = "tracking.json"

    experiment: str | None
    tags: dict[str, str | None]  # None takes a tag off
    participant_data: bool | None = None  # whether they may go to a store outside the output folder; None if not said

    def over(self, earlier: Self | None) -> Self:
        """What a later command does not mention stays as it was."""
        if earlier is None:
            return self
        participant_data = earlier.participant_data if self.participant_data is None else self.participant_data
        return type(self)(self.experiment or earlier.experiment, earlier.tags | self.tags, participant_data)


def process_owner(pid: int) -> str | None:
    """A live process's host and start time."""
    try:
        process = psutil.Process(pid)
        return (
            None if process.status() == psutil.STATUS_ZOMBIE else f"{socket.gethostname()} {process.create_time():.0f}"
        )
    except psutil.Error:
        return None
