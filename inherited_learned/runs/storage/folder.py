"""A run folder: where each of its files lies, and which of them mean that the run is done.

Every file is written atomically, and only by the holder of the run's lock. No path inside one is absolute.
"""

import fcntl
import math
import os
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from inherited_learned.components.catalog import ENV_OF_PEOPLE
from inherited_learned.data.files import PARTIAL_SUFFIX, write_bytes, write_json
from inherited_learned.errors import InputError
from inherited_learned.runs.config.identity import TRAINING_VERSION, Analysis
from inherited_learned.runs.config.settings import LEVELS, Settings, nest
from inherited_learned.runs.storage.checking import Damaged, adapter, looks_whole, read_json

FORMAT = 2
PHASES = ("done", "running", "queued", "interrupted", "failed")
AUDIT_PAGE, AUDIT_RECORD, LATENTS = "audit.html", "audit.json", "latents.tsv"
ANALYSIS_FILES = AUDIT_PAGE, AUDIT_RECORD, LATENTS  # a step returns each as an array of bytes
_OUTPUTS = "outputs.json"  # lists what an analysis wrote, so that a lost figure is noticed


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
        if params["env"] == ENV_OF_PEOPLE:  # there is one encoding, and it is the data that differ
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
class Training:
    """The record of a finished training."""

    metrics: dict[str, float]
    provenance: dict[str, str]


@dataclass(frozen=True)
class State:
    """The last word from whoever held the lock. `status.py` decides whether it is still true."""

    phase: str = "queued"  # one of PHASES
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

    def source_file(self, module: str) -> Path:
        """The copy of one of a user's modules."""
        return self.path / "source" / f"{module}.py.txt"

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

    @contextmanager
    def glance(self) -> Iterator[bool]:
        """Yields whether someone holds the lock. If not, nobody takes it meanwhile. It needs no right to write."""
        with ExitStack() as stack:
            try:
                file = stack.enter_context(_lock_file(self.output_dir, self.path.name).open("rb"))
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                held = False
            except OSError as error:
                held = isinstance(error, BlockingIOError)
            yield held

    def exists(self) -> bool:
        """Whether it has been created whole."""
        return (self.path / "run.json").exists()

    def create(self, manifest: Manifest, task: bytes, sources: Mapping[str, bytes] | None = None) -> None:
        """`sources` are a user's modules by name. They are kept for the record, and never imported from here."""
        for module, content in (sources or {}).items():
            write_bytes(self.source_file(module), content)
        write_bytes(self.task_file, task)
        self.write_config(manifest)
        self.write("run.json", asdict(manifest))

    def write_config(self, manifest: Manifest) -> None:
        """The training settings, for people to read."""
        write_bytes(self.path / "config.yaml", yaml.safe_dump(nest(manifest.params), sort_keys=False).encode())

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

    def read(self, name: str | Path, shape: Any = Any) -> Any:
        """None if the file is not there. Raises `Damaged` if it does not hold a `shape`."""
        return read_json(self.path / name, shape)

    def manifest(self) -> Manifest:
        """Refuses a folder that is no run's, or is of a newer format."""
        stored = self.read("run.json", dict)
        if stored is None and (self.path / "state.json").exists():
            raise Damaged(self.path / "run.json")
        if stored is None:
            raise InputError(f"{self.path} is not a run folder: it has no run.json. Look under <output_dir>/runs.")
        with self._blamed("run.json"):
            if stored["format"] <= FORMAT:
                adapter(Manifest).validate_python(stored)
                manifest = Manifest(**stored)
                if not (manifest.name and re.fullmatch("[0-9a-f]{12}", manifest.identity)):
                    raise ValueError(manifest.identity)
                return manifest
        raise InputError(f"{self.path} has format {stored['format']}, from a newer release. Upgrade to read it.")

    def read_state(self) -> State | None:
        """The last that was written, if any. Raises if that is damaged."""
        with self._blamed("state.json"):
            stored = self.read("state.json", State)
            if stored is not None and stored["phase"] not in PHASES:
                raise ValueError(stored["phase"])
            return stored and State(**stored)

    def state(self) -> State:
        """The last that was written. If that cannot be read, the run has failed."""
        try:
            return self.read_state() or State()
        except InputError as error:
            return State("failed", detail=str(error))

    def set_state(self, state: State) -> None:
        """For `status` and the progress display to read."""
        self.write("state.json", asdict(state))

    def curves(self) -> list[dict[str, float]]:
        """One entry for each epoch up to the last checkpoint."""
        curves = self.read("curves.json", list[dict[str, float]]) or []
        if not all("time" in entry for entry in curves):
            raise Damaged(self.path / "curves.json")
        return curves

    def training(self) -> Training | None:
        """None until training has finished."""
        stored = self.read("training.json", Training)
        return stored and Training(stored["metrics"], stored["provenance"])

    def results(self, analysis: Analysis | None = None) -> Results | None:
        """Of the given analysis, at whatever level it has reached; by default, of the one last asked for."""
        identity = analysis.identity if analysis else self.read("current.json", str)
        return None if identity is None else self.results_in(identity)

    def results_in(self, identity: str) -> Results | None:
        """Of the analysis with this identity."""
        name = Path("analyses", identity, "results.json")
        with self._blamed(name):
            stored = self.read(name, Results)
            if stored and stored["analysis"]["level"] not in LEVELS:
                raise ValueError(stored["analysis"])
            if stored is None:
                return None
            infinite = {name: float(value) for name, value in stored["metrics"].items() if isinstance(value, str)}
            return Results(Analysis(**stored["analysis"]), stored["metrics"] | infinite, stored["provenance"])

    def has(self, analysis: Analysis) -> bool:
        """Whether this analysis, or one that covers it, is finished and undamaged."""
        try:
            results = self.results(None if analysis.is_empty else analysis)
        except InputError:
            return False
        if results is None or results.analysis.identity != analysis.identity:
            return results is not None and analysis.is_empty
        return results.analysis.covers(analysis) and not self.damaged_outputs(analysis)

    def damaged_outputs(self, analysis: Analysis) -> list[Path]:
        """Those of a finished analysis's arrays, figures and pages that are damaged or gone."""
        home = self.analysis_folder(analysis)
        try:
            names = read_json(home / _OUTPUTS, list[str]) or self._outputs(analysis)
        except InputError:
            return [home / _OUTPUTS]
        return [home / name for name in names if not looks_whole(home / name)]

    def save_results(self, results: Results) -> None:
        """Mark their analysis as finished, and as the one to show."""
        home = self.analysis_folder(results.analysis)
        write_json(home / _OUTPUTS, self._outputs(results.analysis))
        # JSON has no infinite numbers, so those are kept as "inf" and "-inf".
        metrics = {name: str(value) if math.isinf(value) else value for name, value in results.metrics.items()}
        write_json(home / "results.json", asdict(results) | {"metrics": metrics})
        self.write("current.json", results.analysis.identity)

    def make_current(self, analysis: Analysis) -> None:
        """Show this finished analysis in MLflow and the tables. Asking for none leaves them as they are."""
        with suppress(Damaged):
            if analysis.is_empty or self.read("current.json") == analysis.identity:
                return
        self.write("current.json", analysis.identity)

    def _outputs(self, analysis: Analysis) -> list[str]:
        home = self.analysis_folder(analysis)
        pages = [name for name in ANALYSIS_FILES if (home / name).exists()]
        return ["arrays.npz", *pages, *sorted(f"figures/{path.name}" for path in home.glob("figures/*.png"))]

    @contextmanager
    def _blamed(self, name: str | Path) -> Iterator[None]:
        """A record that cannot be built from its file means that the file is damaged."""
        try:
            yield
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise Damaged(self.path / name) from error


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
    path = _lock_file(output_dir, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path)


def _lock_file(output_dir: Path, name: str) -> Path:
    return output_dir / ".locks" / f"{name}.lock"


def is_read_only(output_dir: Path) -> bool:
    """As a colleague's folder or an archive is."""
    return output_dir.exists() and not os.access(output_dir, os.W_OK)


def run_folders(output_dir: Path) -> list[RunFolder]:
    """All that have been created, in the order of their names. One that cannot be read is listed, to be reported."""
    return [RunFolder(path) for path in sorted((output_dir / "runs").glob("*")) if _was_created(path)]


def _was_created(path: Path) -> bool:
    try:
        return (path / "run.json").exists() or (path / "state.json").exists()
    except OSError:
        return True
