"""Bring MLflow up to date with the run folders. Doing it twice, or being killed half way, does no harm."""

import json
import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from inherited_learned.errors import InputError
from inherited_learned.runs.config.identity import fingerprint
from inherited_learned.runs.storage.folder import Manifest, Results, RunFolder, is_read_only, run_folders
from inherited_learned.runs.storage.notes import Filing
from inherited_learned.runs.storage.status import Status, statuses
from inherited_learned.runs.tracking.artifacts import needs_upload, upload
from inherited_learned.runs.tracking.columns import dataset_of, source_tags, timing_of
from inherited_learned.runs.tracking.naming import first_tags, names_by_experiment, rename
from inherited_learned.runs.tracking.ownership import (
    INODE,
    PATH,
    Trainings,
    attempt_of,
    location_tags,
    own_runs,
    replaced_trainings,
)
from inherited_learned.runs.tracking.store import DeletedExperiment, Store, experiment_of, open_store
from inherited_learned.runs.tracking.verdict_tags import ALL_VERDICTS, set_verdict_tags

if TYPE_CHECKING:
    from mlflow.entities import Run

log = logging.getLogger(__name__)

_MLFLOW_STATUS = {
    "done": "FINISHED",
    "running": "RUNNING",
    "queued": "SCHEDULED",
    "failed": "FAILED",
    "interrupted": "KILLED",
}
_FIRST_FIELDS = ("level", "settings", "changes", "version")  # of an analysis, in the first release
_FEW = 10  # up to this many runs are looked up singly, and more by one listing


@dataclass
class Outcome:
    """How many runs needed publishing, and why any were left out."""

    changed: int = 0
    problems: list[str] = field(default_factory=list)


def publish(output_dir: Path, folders: Sequence[RunFolder] | None = None) -> int:
    """Publish the given runs, or all, with a warning for any that are left out. Returns how many needed it."""
    outcome = bring_up_to_date(output_dir, folders)
    for problem in outcome.problems:
        log.warning("Warning: %s", problem)
    return outcome.changed


def try_publish(output_dir: Path, folders: Sequence[RunFolder] | None = None) -> str | None:
    """As `publish`, for callers that must go on whatever happens to MLflow. Returns what went wrong."""
    try:
        return "\n".join(bring_up_to_date(output_dir, folders).problems) or None
    except InputError as error:
        return str(error)


def bring_up_to_date(output_dir: Path, folders: Sequence[RunFolder] | None = None) -> Outcome:
    """Raises only if the whole store cannot be used. A folder that is read-only is left to its owner to publish."""
    if is_read_only(output_dir):
        return Outcome(problems=[f"{output_dir} is read-only, so MLflow was left as it is."])
    outcome, by_experiment = Outcome(), defaultdict(list)
    with open_store(output_dir) as store:
        for status in statuses(run_folders(output_dir) if folders is None else folders):
            try:
                Filing.read(status.folder)
            except InputError as error:
                outcome.problems.append(f"{status.name} is not published: {error}")
                continue
            if status.unreadable:
                outcome.problems.append(f"{status.name} is not published: {status.detail}")
            else:
                by_experiment[experiment_of(status.folder)].append(status)
        names, replaced = names_by_experiment(output_dir), replaced_trainings(output_dir)
        for name, found in by_experiment.items():
            try:
                _publish_in(store, store.ready(name), found, names.get(name, {}), replaced, outcome)
            except DeletedExperiment as error:
                outcome.problems.append(str(error))
    return outcome


def _publish_in(
    store: Store,
    experiment: str,
    found: list[Status],
    names: dict[str, str],
    replaced: dict[str, Trainings],
    outcome: Outcome,
) -> None:
    from mlflow.exceptions import MlflowException

    runs = [(status, status.manifest) for status in found if status.manifest]
    tracked = defaultdict(list)
    for identity in {manifest.identity for _, manifest in runs} if len(runs) <= _FEW else [None]:
        for run in store.runs(experiment, identity):
            tracked[run.data.tags["identity"]].append(run)
    for status, manifest in runs:
        alike = tracked[manifest.identity]
        trainings = replaced.get(manifest.identity, {}) | {manifest.attempt: status.folder}
        own = own_runs(alike, status.folder, trainings, own_store=store.own_database is not None)
        try:
            if not _adds_nothing(status, manifest, alike, own):
                name = names.get(manifest.identity, manifest.name)
                outcome.changed += _publish(store, experiment, status, manifest, name, own)
        except MlflowException as error:
            if error.error_code != "INVALID_PARAMETER_VALUE":
                raise
            outcome.problems.append(f"MLflow refused {status.name}: {error.message[:200]}")


def _adds_nothing(status: Status, manifest: Manifest, alike: list["Run"], own: list["Run"]) -> bool:
    """Whether the run has no MLflow run of its own, and needs none yet."""
    if any(attempt_of(run) == manifest.attempt for run in own):
        return False
    if originals := [run for run in alike if attempt_of(run) == manifest.attempt]:  # this folder is a copy
        return status.results is None or any(run.data.tags.get("results") == _measured(status) for run in originals)
    if status.results is None and any(run.data.tags.get("results") for run in own):
        return True  # the training that it is to replace stays until this one has finished
    return status.phase == "queued" and not status.curves


def _measured(status: Status) -> str:
    """Fields that the first release lacked count only if they are used, so what it published is still up to date."""
    if status.results is None:
        return ""
    results = asdict(status.results)
    results["analysis"] = {key: value for key, value in results["analysis"].items() if value or key in _FIRST_FIELDS}
    return fingerprint(results)


def _publish(store: Store, experiment: str, status: Status, manifest: Manifest, name: str, own: list["Run"]) -> bool:
    """Leaves one of the folder's `own` runs, up to date. Returns whether what it records had to change."""
    run = next((run for run in own if attempt_of(run) == manifest.attempt and not _is_stale(run, status)), None)
    if run is None:
        started = int(timing_of(status, manifest).started * 1000)
        tags = _fixed_tags(manifest) | source_tags() | location_tags(status.folder) | first_tags(manifest, name)
        run = store.client.create_run(experiment, started, tags, name)
    before, measured = run.data.tags, _measured(status)
    revision = fingerprint([manifest.attempt, status.phase, len(status.curves), measured])
    incomplete = needs_upload(store, run, status.folder, is_sound=status.phase == "done" and not status.detail)
    with_results = status.results is not None and (incomplete or before.get("results") != measured)
    changed = with_results or before.get("revision") != revision
    if changed:
        tags = {"epochs": str(len(status.curves)), "results": measured, "revision": revision}
        _write(store, run, status, manifest, tags, with_results=with_results)
    if status.results and not with_results and ALL_VERDICTS not in before:  # as version 0.1.0 published it
        set_verdict_tags(store, run, status.folder, status.results)
    _describe(store, run, status, manifest)
    rename(store, run, manifest, name)
    changed |= _set_users_tags(store, run, status.folder)
    # Last, so that there is a whole record whenever this is cut short.
    for other in own:
        if other.info.run_id != run.info.run_id:
            store.client.delete_run(other.info.run_id)
    return changed


def _is_stale(run: "Run", status: Status) -> bool:
    """MLflow cannot delete a metric, so a run that would keep one of an earlier analysis is replaced whole."""
    if status.results is None or run.data.tags.get("results") == _measured(status):
        return False
    return any(name not in status.results.metrics and not name.startswith("train/") for name in run.data.metrics)


def _describe(store: Store, run: "Run", status: Status, manifest: Manifest) -> None:
    """Fill the UI's columns, also of a run that an earlier release published, and follow a folder that has moved."""
    from mlflow.entities import RunTag

    before, tags = run.data.tags, location_tags(status.folder)
    if "data.name" not in before:
        dataset = dataset_of(manifest)
        store.client.log_inputs(run.info.run_id, [dataset])
        if PATH not in before:
            _set_status(store, run, status, manifest)
        tags = source_tags() | tags | {"data.name": dataset.dataset.name}
    elif before.get(PATH) == tags[PATH] and before.get(INODE) == tags[INODE]:
        return
    store.client.log_batch(run.info.run_id, tags=[RunTag(key, value) for key, value in tags.items()])


def _set_users_tags(store: Store, run: "Run", folder: RunFolder) -> bool:
    filing = Filing.of(folder) or Filing(None, {})
    changes = {name: value for name, value in filing.tags.items() if run.data.tags.get(name) != value}
    for name, value in changes.items():
        if value is None:
            store.client.delete_tag(run.info.run_id, name)
        else:
            store.client.set_tag(run.info.run_id, name, value)
    return bool(changes)


def _set_status(store: Store, run: "Run", status: Status, manifest: Manifest) -> None:
    if status.phase in ("running", "queued"):
        store.client.update_run(run.info.run_id, _MLFLOW_STATUS[status.phase])
    else:  # the UI shows the end less the start as the duration
        ended = run.info.start_time + round(timing_of(status, manifest).seconds * 1000)
        store.client.set_terminated(run.info.run_id, _MLFLOW_STATUS[status.phase], ended)


def _write(
    store: Store, run: "Run", status: Status, manifest: Manifest, tags: dict[str, str], *, with_results: bool
) -> None:
    from mlflow.entities import Metric, Param, RunTag

    folder, results, curves, client = status.folder, status.results, status.curves, store.client
    run_id, before = run.info.run_id, run.data.tags
    # A point's time is part of its key, so sending one again adds no duplicate.
    points = [
        Metric(name, value, int(entry["time"] * 1000), epoch)
        for epoch, entry in enumerate(curves, start=1)
        if epoch > int(before.get("epochs", 0))
        for name, value in entry.items()
        if name != "time"
    ]
    if results and with_results:
        now, old = int(time.time() * 1000), run.data.metrics
        fresh = {name: value for name, value in results.metrics.items() if not (curves and name in curves[-1])}
        points += [Metric(name, value, now, 0) for name, value in fresh.items() if old.get(name) != value]
        tags |= _result_tags(folder, results)
        if before.get("results"):
            client.set_tag(run_id, "results", "")  # keeps the tables away while old and new metrics are mixed
        tags |= upload(store, run, folder, manifest, results)
        set_verdict_tags(store, run, folder, results)
    if status.phase == "failed" or before.get("failure"):
        tags["failure"] = status.detail[:1000] if status.phase == "failed" else ""
    params = [] if run.data.params else [Param(key, _text(value)) for key, value in manifest.params.items()]
    client.log_batch(run_id, points, params)
    _set_status(store, run, status, manifest)
    client.log_batch(run_id, tags=[RunTag(key, value) for key, value in tags.items()])  # last: it marks the end


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _fixed_tags(manifest: Manifest) -> dict[str, str]:
    return {
        "identity": manifest.identity,
        "attempt": manifest.attempt,
        "created": repr(manifest.created),
        "data.source": manifest.data_source,
        "data.digest": manifest.data_digest,
        "training.version": str(manifest.training_version),
        "training.changes": json.dumps(manifest.changes),
    }


def _result_tags(folder: RunFolder, results: Results) -> dict[str, str]:
    analysis, training = results.analysis, folder.training()
    made = training.provenance if training else {}
    return {
        "analysis": analysis.level,
        "analysis.identity": analysis.identity,
        "analysis.version": str(analysis.version),
        "analysis.changes": json.dumps(analysis.changes),
        "analysis.commit": results.provenance.get("commit", "unknown"),
        **{f"analysis.{key}": _text(value) for key, value in analysis.settings.items()},
        **{f"code.{key}": value for key, value in made.items()},
        "mlflow.source.git.commit": made.get("commit", "unknown"),
    }
