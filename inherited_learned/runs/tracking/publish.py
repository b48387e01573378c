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
from inherited_learned.runs.storage.checking import looks_whole
from inherited_learned.runs.storage.folder import (
    ANALYSIS_FILES,
    Manifest,
    Results,
    RunFolder,
    is_read_only,
    run_folders,
)
from inherited_learned.runs.storage.notes import Filing
from inherited_learned.runs.storage.status import Status, statuses
from inherited_learned.runs.tracking.columns import dataset_of, source_tags, timing_of
from inherited_learned.runs.tracking.ownership import PATH, attempt_of, location_tags, own_runs, replaced_attempts
from inherited_learned.runs.tracking.store import DeletedExperiment, Store, experiment_of, open_store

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
        for name, found in by_experiment.items():
            try:
                _publish_in(store, store.ready(name), found, replaced_attempts(output_dir), outcome)
            except DeletedExperiment as error:
                outcome.problems.append(str(error))
    return outcome


def _publish_in(
    store: Store, experiment: str, found: list[Status], replaced: dict[str, set[str]], outcome: Outcome
) -> None:
    from mlflow.exceptions import MlflowException

    runs = [(status, status.manifest) for status in found if status.manifest]
    tracked = defaultdict(list)
    for identity in {manifest.identity for _, manifest in runs} if len(runs) <= _FEW else [None]:
        for run in store.runs(experiment, identity):
            tracked[run.data.tags["identity"]].append(run)
    for status, manifest in runs:
        alike, attempts = tracked[manifest.identity], {manifest.attempt, *replaced.get(manifest.identity, ())}
        own = own_runs(alike, status.folder, attempts, own_store=store.own_database is not None)
        try:
            if not _adds_nothing(status, manifest, alike, own):
                outcome.changed += _publish(store, experiment, status, manifest, own)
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


def _publish(store: Store, experiment: str, status: Status, manifest: Manifest, own: list["Run"]) -> bool:
    """Leaves one of the folder's `own` runs, up to date. Returns whether what it records had to change."""
    run = next((run for run in own if attempt_of(run) == manifest.attempt and not _is_stale(run, status)), None)
    if run is None:
        started = int(timing_of(status, manifest).started * 1000)
        tags = _fixed_tags(manifest) | source_tags() | location_tags(status.folder)
        run = store.client.create_run(experiment, started, tags, manifest.name)
    before, measured = run.data.tags, _measured(status)
    revision = fingerprint([manifest.attempt, status.phase, len(status.curves), measured])
    # Files that were damaged when the results were published have been mended, or the store has lost its copies.
    incomplete = bool(before.get("files.damaged") and status.phase == "done" and not status.detail) or _has_lost_files(
        store, run
    )
    with_results = status.results is not None and (incomplete or before.get("results") != measured)
    changed = with_results or before.get("revision") != revision
    if changed:
        tags = {"epochs": str(len(status.curves)), "results": measured, "revision": revision}
        _write(store, run, status, manifest, tags, with_results=with_results)
    _describe(store, run, status, manifest)
    changed |= _set_users_tags(store, run, status.folder)
    # Last, so that there is a whole record whenever this is cut short.
    for other in own:
        if other is not run:
            store.client.delete_run(other.info.run_id)
    return changed


def _is_stale(run: "Run", status: Status) -> bool:
    """MLflow cannot delete a metric, so a run that would keep one of an earlier analysis is replaced whole."""
    if status.results is None or run.data.tags.get("results") == _measured(status):
        return False
    return any(name not in status.results.metrics and not name.startswith("train/") for name in run.data.metrics)


def _has_lost_files(store: Store, run: "Run") -> bool:
    if store.own_database is None or store.artifacts is None:
        return False
    return (
        run.info.artifact_uri.startswith(store.artifacts.as_uri()) and not (store.artifacts / run.info.run_id).is_dir()
    )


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
    elif before.get(PATH) == tags[PATH]:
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
        damaged = _upload(store, run_id, folder, results)
        if damaged or before.get("files.damaged"):
            tags["files.damaged"] = ", ".join(damaged)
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


def _upload(store: Store, run_id: str, folder: RunFolder, results: Results) -> list[str]:
    """Returns the names of the files that are left out as missing or damaged."""
    home = folder.analysis_folder(results.analysis)
    pages = [home / name for name in ANALYSIS_FILES if (home / name).exists()]
    files = {
        None: [
            folder.path / "config.yaml",
            folder.path / "run.json",
            home / "results.json",
            home / "arrays.npz",
            *pages,
        ],
        "checkpoints": [folder.checkpoint("untrained"), folder.checkpoint("trained")],
        "figures": sorted((home / "figures").glob("*.png")),
    }
    damaged = set(folder.damaged_outputs(results.analysis))
    for destination, paths in files.items():
        for path in paths:
            if path.suffix == ".json" or looks_whole(path):
                store.client.log_artifact(run_id, str(path), destination)
            else:
                damaged.add(path)
    return sorted(path.name for path in damaged)
