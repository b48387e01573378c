"""A run folder: where each of its files lies, and which of them mean that the run is done.

Every file is written atomically, and only by the holder of the run's lock. No path inside one is absolute.
"""

import json
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from inherited_learned.data.files import PARTIAL_SUFFIX, write_bytes, write_json
from inherited_learned.errors import InputError
from inherited_learned.runs.config.identity import TRAINING_VERSION, Analysis
from inherited_learned.runs.config.settings import Settings, nest

FORMAT = 1
AUDIT_PAGE, LATENTS = ANALYSIS_FILES = "audit.html", "latents.tsv"  # a step returns each as an array of bytes


@dataclass(frozen=True)
class Manifest:
    """What a run is. Written once, before it is queued."""

    identity: str
    params: Settings
    changes: Settings  # the params that differ from the defaults
    data_source: str
    data_digest: str
    training_version: int = TRAINING_VERSION
    attempt: str = field(default_factory=lambda: uuid.uuid4().hex)  # tells a forced rerun from the run it replaces
    created: float = field(default_factory=time.time)
    format: int = FORMAT
    swept: Settings = field(default_factory=dict)  # the files and columns that told it from others in its sweep

    @property
    def stem(self) -> str:
        """The folder's name, up to the identity."""
        params = self.params
        if params["env"] == "choices":  # there is one encoding, and it is the data that differ
            params = params | {"encoding": params["env.data"] if self.data_source == "real" else "own"}
        return "{env}-{encoding}-{architecture}-seed{seed}".format_map(params)

    @property
    def name(self) -> str:
        """As `status` and MLflow show it: the stem, and what differs from the defaults."""
        changes = [f"{key}={value}" for key, value in (self.changes | self.swept).items()]
        return " ".join([self.stem, *changes, *([] if self.data_source == "real" else [f"({self.data_source})"])])


@dataclass(frozen=True)
class Results:
    """Everything that a run measured: in training, and in one analysis."""

    analysis: Analysis
    metrics: dict[str, float]
    provenance: dict[str, str]  # of the analysis


@dataclass(frozen=True)
class State:
    """The last word from whoever held the lock. `status.py` decides whether it is still true."""

    phase: str = "queued"  # or running, done, failed, interrupted
    progress: float = 0.0
    detail: str = ""  # what it is doing, or why it stopped
    log: str = ""  # relative to the output folder


@dataclass(frozen=True)
class RunFolder:
    """One run's files."""

    path: Path

    @property
    def output_dir(self) -> Path:
        """The folder that holds `runs/`."""
        return self.path.parents[1]

    @property
    def task_file(self) -> Path:
        """The episodes and their split."""
        return self.path / "task.npz"

    def checkpoint(self, name: str) -> Path:
        """The file of the weights with this name."""
        return self.path / "checkpoints" / f"{name}.pt"

    def analysis_folder(self, analysis: Analysis) -> Path:
        """Where an analysis keeps its results and figures."""
        return self.path / "analyses" / analysis.identity

    def step_file(self, analysis: Analysis, name: str) -> Path:
        """Where one finished step is kept. Analyses that differ only in a user's steps share these."""
        return self.path / "analyses" / analysis.shared_identity / "steps" / f"{name}.npz"

    def lock(self) -> FileLock:
        """The system releases it when its holder dies. It lies outside the folder, which `force` may move."""
        return named_lock(self.output_dir, self.path.name)

    @contextmanager
    def lock_if_free(self) -> Iterator[bool]:
        """Yields whether it got the lock."""
        lock = self.lock()
        try:
            lock.acquire(timeout=0.1, poll_interval=0.02)  # long enough to outlast another process's glance
        except Timeout:
            yield False
        else:
            try:
                yield True
            finally:
                lock.release()

    def exists(self) -> bool:
        """Whether it has been created whole."""
        return (self.path / "run.json").exists()

    def create(self, manifest: Manifest, task: bytes, sources: Mapping[str, bytes] | None = None) -> None:
        """`sources` are a user's modules by name. They are kept for the record, and never imported from here."""
        for module, content in (sources or {}).items():
            write_bytes(self.path / "source" / f"{module}.py.txt", content)
        write_bytes(self.task_file, task)
        write_bytes(self.path / "config.yaml", yaml.safe_dump(nest(manifest.params), sort_keys=False).encode())
        self.write("run.json", asdict(manifest))

    def set_aside(self) -> None:
        """Move it to `replaced/`."""
        target = (
            self.output_dir / "replaced" / f"{self.path.name}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
        )
        target.parent.mkdir(exist_ok=True)
        self.path.rename(target)

    def remove_partial_files(self) -> None:
        """Those that a killed writer left behind."""
        for path in self.path.rglob(f"*{PARTIAL_SUFFIX}"):
            path.unlink(missing_ok=True)

    def write(self, name: str | Path, value: Any) -> None:
        """As JSON."""
        write_json(self.path / name, value)

    def read(self, name: str | Path) -> Any:
        """None if the file is not there."""
        path = self.path / name
        try:
            return json.loads(path.read_bytes())
        except FileNotFoundError:
            return None
        except ValueError as error:
            raise InputError(f"{path} is damaged. Copy it again, or redo the run with force=true.") from error

    def manifest(self) -> Manifest:
        """Refuses a folder that is no run's, or is of a newer format."""
        stored = self.read("run.json")
        if stored is None:
            raise InputError(f"{self.path} is not a run folder: it has no run.json. Look under <output_dir>/runs.")
        if stored["format"] > FORMAT:
            raise InputError(f"{self.path} has format {stored['format']}, from a newer release. Upgrade to read it.")
        return Manifest(**stored)

    def state(self) -> State:
        """The last that was written."""
        return State(**self.read("state.json") or {})

    def set_state(self, state: State) -> None:
        """For `status` and the progress display to read."""
        self.write("state.json", asdict(state))

    def curves(self) -> list[dict[str, float]]:
        """One entry for each epoch up to the last checkpoint."""
        return self.read("curves.json") or []

    def results(self, analysis: Analysis | None = None) -> Results | None:
        """Of the given analysis, at whatever level it has reached; by default, of the one last asked for."""
        identity = analysis.identity if analysis else self.read("current.json")
        stored = identity and self.read(Path("analyses", identity, "results.json"))
        return Results(**stored | {"analysis": Analysis(**stored["analysis"])}) if stored else None

    def has(self, analysis: Analysis) -> bool:
        """Whether this analysis, or one that covers it, is finished."""
        results = self.results(None if analysis.is_empty else analysis)
        return results is not None and (analysis.is_empty or results.analysis.covers(analysis))

    def save_results(self, results: Results) -> None:
        """Mark their analysis as finished, and as the one to show."""
        self.write(Path("analyses", results.analysis.identity, "results.json"), asdict(results))
        self.write("current.json", results.analysis.identity)

    def make_current(self, analysis: Analysis) -> None:
        """Show this finished analysis in MLflow and the tables. Asking for none leaves them as they are."""
        if not analysis.is_empty and self.read("current.json") != analysis.identity:
            self.write("current.json", analysis.identity)


def output_dir_of(text: str) -> Path:
    """The absolute path for `output_dir`, if it can be used."""
    path = Path(text).expanduser().resolve()
    if "%" in str(path):
        raise InputError(f"output_dir={path} holds a %, which submitit and Slurm would expand. Choose another.")
    if path.exists() and not path.is_dir():
        raise InputError(f"output_dir={path} is a file. Name a folder.")
    return path


def named_lock(output_dir: Path, name: str) -> FileLock:
    """One that all processes which use this output folder share."""
    (output_dir / ".locks").mkdir(parents=True, exist_ok=True)
    return FileLock(output_dir / ".locks" / f"{name}.lock")


def run_folders(output_dir: Path) -> list[RunFolder]:
    """All that have been created, in the order of their names."""
    return [RunFolder(path.parent) for path in sorted((output_dir / "runs").glob("*/run.json"))]
