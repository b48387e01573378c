"""Turn requests into runs: fetch and check the data once, name each run by its identity, and merge repeats."""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from inherited_learned.components.component import TARGET, Component
from inherited_learned.components.digests import file_digest
from inherited_learned.components.source import own_folders
from inherited_learned.data.files import DamagedArrays, read_arrays, write_bytes
from inherited_learned.envs.episode_dataset import digest_of
from inherited_learned.errors import InputError
from inherited_learned.runs.config.compose import Request
from inherited_learned.runs.config.identity import (
    Analysis,
    fingerprint,
    listed_settings,
    own_components,
    training_identity,
    training_settings,
)
from inherited_learned.runs.config.settings import (
    BASELINES,
    FILE_KEYS,
    STATISTICS,
    STEPS,
    Settings,
    section,
    typed,
)
from inherited_learned.runs.launch.run import Run
from inherited_learned.runs.storage.checking import looks_whole
from inherited_learned.runs.storage.damage import clear_damage
from inherited_learned.runs.storage.folder import Manifest, RunFolder, State, output_dir_of
from inherited_learned.runs.storage.migrations import EarlierNames, record_adoption
from inherited_learned.runs.storage.notes import Filing
from inherited_learned.runs.tracking.store import EXPERIMENT_VARIABLE

log = logging.getLogger(__name__)

_IN_EVERY_NAME = ("env", "encoding", "architecture", "seed")


@dataclass(frozen=True)
class PlannedRun:
    """A run, with all that its folder is made from."""

    run: Run
    manifest: Manifest
    task: bytes
    sources: Mapping[str, bytes]  # a user's modules, by name
    filing: Filing
    adopted: Mapping[str, str] = field(default_factory=dict)  # for `record_adoption`

    def prepare(self, *, force: bool = False) -> None:
        """Create the folder if it is new, or mend it. A run that another process is working on is left to it."""
        folder = self.run.folder
        filing = self.filing.over(Filing.of(folder))
        with folder.lock_if_free() as free:
            if free:
                self._make_ready(force=force)
            elif force:
                raise InputError(f"{self.run.name} is running now. Let it finish, or stop it, before force=true.")
            if folder.exists() and filing != (Filing.of(folder) or Filing(None, {})):
                filing.save(folder)

    def _make_ready(self, *, force: bool) -> None:
        folder = self.run.folder
        if force and folder.path.exists():
            folder.set_aside()
        clear_damage(folder)
        if not folder.exists():
            folder.create(self.manifest, self.task, self.sources)
        if _code_named(folder.manifest().params) != _code_named(self.manifest.params):
            raise InputError(f"{folder.path} names other code than this command does. Redo it with force=true.")
        record_adoption(folder, self.adopted)
        if not looks_whole(folder.path / "config.yaml"):
            folder.write_config(folder.manifest())
        if not _holds_task(folder, self.task):
            write_bytes(folder.task_file, self.task)
        if self.run.is_done():
            folder.make_current(self.run.analyses[-1])
            if folder.state().phase != "done":
                folder.set_state(State("done", 1.0))
        else:
            folder.set_state(State("queued"))


def _holds_task(folder: RunFolder, task: bytes) -> bool:
    """An earlier release may have packed the same task in other bytes."""
    try:
        return folder.task_file.read_bytes() == task or bool(read_arrays(folder.task_file))
    except (FileNotFoundError, DamagedArrays):
        return False


class _Packed(NamedTuple):
    content: bytes
    source: str
    digest: str
    own_digest: str  # of all that a user's environment or encoding made, which may depend on files that they read


def plan(requests: list[Request]) -> list[PlannedRun]:
    """Builds each task and tries each network, but writes nothing under the output folder."""
    tasks: dict[str, _Packed] = {}
    planned: dict[str, PlannedRun] = {}
    noisy: dict[str, bool] = {}  # of each network that has been tried
    built, swept = "", _swept_files_and_columns(requests)
    earlier = EarlierNames(output_dir_of(requests[0].settings["output_dir"]))
    notes: list[str] = []
    for request in requests:
        settings, kind, key = request.settings, request.kind, request.tasks.key(request.settings)
        network = _network_key(settings)
        if key != built and (key not in tasks or network not in noisy):
            built, data = key, request.tasks.build(settings)  # one at a time is kept whole, since they can be large
        if key not in tasks:
            is_own = any(f"{group}.{TARGET}" in settings for group in ("env", "encoding"))
            tasks[key] = _Packed(data.pack(), data.source, data.digest, digest_of(data.episodes) if is_own else "")
            notes += kind.notes(data, settings)
        if network not in noisy:
            trial = kind(RunFolder(Path()), settings, data, trust_code=True)
            noisy[network] = trial.try_out(typed(kind.sections["analysis"], settings, "analysis"))  # type: ignore[arg-type]
        content, source, digest, own_digest = tasks[key]
        as_stored, adopted = earlier.applied_to(settings)
        params = training_settings(as_stored)
        identity = training_identity(params, digest + own_digest)
        if identity not in planned:
            told_by = {key: params[key] for key in swept[settings["env"]] if source != "real"}
            manifest = Manifest(identity, params, _changes(params, request.defaults), source, digest, swept=told_by)
            planned[identity] = _planned(manifest, content, settings)
        entry = planned[identity]
        analysis = _analysis_of(as_stored, request.defaults, noisy=noisy[network])
        run = _calling(_with_analysis(entry.run, analysis), own_components(settings), calls_env=kind.calls_env)
        planned[identity] = replace(entry, run=run, adopted={**entry.adopted, **adopted})
    notes += earlier.notices
    for note in dict.fromkeys(notes):
        log.warning(note)
    if any(map(_has_other_data, planned.values())):
        log.warning(
            "Note: an earlier run has the same settings and other data, so this one is new. If the data should not "
            "have changed, seed every generator that the environment uses."
        )
    if any(each.statistics and not each.reaches("full") for entry in planned.values() for each in entry.run.analyses):
        log.warning("Note: %s are part of the audit, so they are computed only with analysis=full.", STATISTICS)
    return list(planned.values())


def _planned(manifest: Manifest, task: bytes, settings: Settings) -> PlannedRun:
    params = manifest.params
    folder = RunFolder(output_dir_of(settings["output_dir"]) / "runs" / f"{manifest.stem}-{manifest.identity}")
    run = Run(folder, manifest.name, (), settings["device"], settings["checkpoint_seconds"])
    sources = {module: code for each in own_components(params) for module, code in each.code().items()}
    return PlannedRun(run, manifest, task, sources, _filing(settings))


def _filing(settings: Settings) -> Filing:
    """The experiment in the environment is noted now, so that `status` in another shell finds the run there."""
    tags = {
        name: value if value is None or isinstance(value, str) else json.dumps(value)
        for name, value in (settings.get("tracking.tags") or {}).items()
    }
    experiment = settings.get("tracking.experiment") or os.environ.get(EXPERIMENT_VARIABLE) or None
    return Filing(experiment, tags, settings.get("tracking.participant_data"))


def _analysis_of(settings: Settings, defaults: Settings, *, noisy: bool) -> Analysis:
    ours = {key: value for key, value in section(settings, "analysis").items() if "." not in key and key != "level"}
    if not noisy:
        ours.pop("noise", None)  # what has no effect must not make a second analysis of the same thing
    changes = _changes({f"analysis.{key}": value for key, value in ours.items()}, defaults)
    steps, statistics, baselines = (listed_settings(settings, key) for key in (STEPS, STATISTICS, BASELINES))
    return Analysis(settings["analysis.level"], ours, changes, steps=steps, statistics=statistics, baselines=baselines)


def _with_analysis(run: Run, analysis: Analysis) -> Run:
    if any(earlier.covers(analysis) for earlier in run.analyses):
        return run
    others = [earlier for earlier in run.analyses if not analysis.covers(earlier)]
    return replace(run, analyses=(*others, analysis))


def _network_key(settings: Settings) -> str:
    """Equal for runs of which only one needs to be tried."""
    groups = ("architecture", "objective")
    return fingerprint([settings["env"], {k: v for k, v in settings.items() if k.partition(".")[0] in groups}])


def _calling(run: Run, components: list[Component], *, calls_env: bool) -> Run:
    """With what its worker must find unchanged. The encoding has been called already, as most environments have."""
    done = ("encoding",) if calls_env else ("env", "encoding")
    called = [each for each in components if each.group not in done]
    if not called:
        return run
    files = {path: file_digest(path) for each in called for path in each.files().values()}
    return replace(
        run, components=(*run.components, *called), import_folders=own_folders(), files={**run.files, **files}
    )


def _changes(settings: Settings, defaults: Settings) -> Settings:
    return {
        key: value
        for key, value in settings.items()
        if (value != defaults.get(key) or key == "objective")
        and key not in (*_IN_EVERY_NAME, *FILE_KEYS)
        and not key.endswith(TARGET)
    }


def _swept_files_and_columns(requests: list[Request]) -> dict[str, list[str]]:
    """By environment. These keys are not counted as changes, so a run's name would otherwise not show them."""
    values: dict[tuple[str, str], set[str]] = defaultdict(set)
    for request in requests:
        for key, value in section(request.settings, "env").items():
            if value != "simulated" and f"env.{key}" in (*FILE_KEYS, *request.kind.data_keys(request.settings)):
                values[request.settings["env"], f"env.{key}"].add(repr(value))
    swept: dict[str, list[str]] = defaultdict(list)
    for (env, key), seen in values.items():
        swept[env] += [key] if len(seen) > 1 else []
    return swept


def _has_other_data(entry: PlannedRun) -> bool:
    folder, manifest = entry.run.folder, entry.manifest
    if folder.exists() or (f"env.{TARGET}" not in manifest.params and "env.data" in manifest.params):
        return False
    for path in folder.path.parent.glob(f"{manifest.stem}-*"):
        with suppress(InputError):
            if RunFolder(path).manifest().params == manifest.params:
                return True
    return False


def _code_named(params: Settings) -> dict[str, str]:
    return {key: value for key, value in params.items() if key.endswith(f".{TARGET}")}
