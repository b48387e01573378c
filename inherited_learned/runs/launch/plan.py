"""Turn requests into runs: fetch and check the data once, name each run by its identity, and merge repeats."""

from dataclasses import dataclass, replace

from inherited_learned.errors import InputError
from inherited_learned.runs.config.compose import Request
from inherited_learned.runs.config.identity import Analysis, training_identity, training_settings
from inherited_learned.runs.config.schema import FILE_KEYS, Settings, section
from inherited_learned.runs.config.tasks import TaskBuilder, task_key
from inherited_learned.runs.storage.folder import Manifest, RunFolder, State, output_dir_of

_IN_EVERY_NAME = ("seed", *FILE_KEYS)


@dataclass(frozen=True)
class Run:
    """All that a worker needs besides the folder's own files."""

    folder: RunFolder
    name: str
    analyses: tuple[Analysis, ...]
    device: str = "auto"
    checkpoint_seconds: float = 30.0

    def is_done(self) -> bool:
        return all(self.folder.has(analysis) for analysis in self.analyses)


@dataclass(frozen=True)
class PlannedRun:
    run: Run
    manifest: Manifest
    task: bytes

    def prepare(self, *, force: bool = False) -> None:
        """Create the folder if it is new. A run that another process is working on is left to it."""
        folder = self.run.folder
        with folder.lock_if_free() as free:
            if not free:
                if force:
                    raise InputError(f"{self.run.name} is running now. Let it finish, or stop it, before force=true.")
                return
            if force and folder.exists():
                folder.set_aside()
            if not folder.exists():
                folder.create(self.manifest, self.task)
            folder.manifest()
            if self.run.is_done():
                folder.make_current(self.run.analyses[-1])
                if folder.state().phase != "done":
                    folder.set_state(State("done", 1.0))
            else:
                folder.set_state(State("queued"))


def plan(requests: list[Request]) -> list[PlannedRun]:
    """Writes nothing under the output folder."""
    builder = TaskBuilder()
    tasks: dict[str, tuple[bytes, str, str]] = {}
    planned: dict[str, PlannedRun] = {}
    for request in requests:
        settings, params = request.settings, training_settings(request.settings)
        key = task_key(params)
        if key not in tasks:
            task = builder.build(settings)
            tasks[key] = task.pack(), task.source, task.digest
        content, source, digest = tasks[key]
        identity = training_identity(params, digest)
        if identity not in planned:
            manifest = Manifest(identity, params, _changes(params, request.defaults), source, digest)
            folder = RunFolder(output_dir_of(settings["output_dir"]) / "runs" / f"{manifest.stem}-{identity}")
            run = Run(folder, manifest.name, (), settings["device"], settings["checkpoint_seconds"])
            planned[identity] = PlannedRun(run, manifest, content)
        entry, analysis = planned[identity], _analysis(request)
        if not any(earlier.covers(analysis) for earlier in entry.run.analyses):
            others = [earlier for earlier in entry.run.analyses if not analysis.covers(earlier)]
            planned[identity] = replace(entry, run=replace(entry.run, analyses=(*others, analysis)))
    return list(planned.values())


def _analysis(request: Request) -> Analysis:
    values = section(request.settings, "analysis")
    level = values.pop("level")
    return Analysis(level, values, _changes({f"analysis.{key}": values[key] for key in values}, request.defaults))


def _changes(settings: Settings, defaults: Settings) -> Settings:
    return {key: value for key, value in settings.items() if value != defaults[key] and key not in _IN_EVERY_NAME}
