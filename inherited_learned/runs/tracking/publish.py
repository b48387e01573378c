"""Bring MLflow up to date with the run folders. Doing it twice, or being killed half way, does no harm."""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from inherited_learned.errors import InputError
from inherited_learned.runs.config.identity import fingerprint
from inherited_learned.runs.storage.folder import ANALYSIS_FILES, Manifest, Results, RunFolder, run_folders
from inherited_learned.runs.storage.status import Status, statuses
from inherited_learned.runs.tracking.store import Store, open_store

if TYPE_CHECKING:
    from mlflow.entities import Run

_MLFLOW_STATUS = {
    "done": "FINISHED",
    "running": "RUNNING",
    "queued": "SCHEDULED",
    "failed": "FAILED",
    "interrupted": "KILLED",
}
_FEW = 10  # up to this many runs are looked up singly, and more by one listing


def publish(output_dir: Path, folders: Sequence[RunFolder] | None = None) -> int:
    """Publish the given runs, or all. Returns how many needed it."""
    with open_store(output_dir) as store:
        found = [
            status for status in statuses(run_folders(output_dir) if folders is None else folders) if status.manifest
        ]
        identities: list[str | None] = [None]
        if len(found) <= _FEW:
            identities = [status.manifest.identity for status in found if status.manifest]
        tracked = {run.data.tags["identity"]: run for identity in identities for run in store.runs(identity)}
        return sum(_publish(store, status, tracked) for status in found)


def try_publish(output_dir: Path, folders: Sequence[RunFolder] | None = None) -> str | None:
    """As `publish`, for callers that must go on whatever happens to MLflow. Returns what went wrong."""
    try:
        publish(output_dir, folders)
    except InputError as error:
        return str(error)
    return None


def _publish(store: Store, status: Status, tracked: dict[str, "Run"]) -> bool:
    manifest, results, curves = status.manifest, status.results, status.curves
    if manifest is None or (
        (run := tracked.get(manifest.identity)) is None and status.phase == "queued" and not curves
    ):
        return False
    measured = fingerprint(asdict(results)) if results else ""
    revision = fingerprint([manifest.attempt, status.phase, len(curves), measured])
    lost = bool(run and results and store.artifacts and not (store.artifacts / run.info.run_id).is_dir())
    if run is not None:
        tags = run.data.tags
        if tags.get("revision") == revision and not lost:
            return False
        # Another attempt at this identity stays until this one is both later and no less finished.
        other = tags["attempt"] != manifest.attempt
        if other and (bool(tags.get("results")), float(tags["created"])) > (bool(results), manifest.created):
            return False
        # MLflow cannot delete a metric, so a run that would keep a stale one is replaced whole.
        stale = {name for name in run.data.metrics if results and name not in results.metrics}
        if other or any(not name.startswith("train/") for name in stale):
            store.client.delete_run(run.info.run_id)
            run = None
    if run is None:
        run = store.client.create_run(
            store.experiment, int(manifest.created * 1000), _fixed_tags(manifest), manifest.name
        )
    tags = {"epochs": str(len(curves)), "results": measured, "revision": revision}
    _write(store, run, status, manifest, tags, with_results=lost or run.data.tags.get("results") != measured)
    return True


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
        _upload(store, run_id, folder, results)
    if status.phase == "failed" or before.get("failure"):
        tags["failure"] = status.detail[:1000] if status.phase == "failed" else ""
    params = [] if run.data.params else [Param(key, _text(value)) for key, value in manifest.params.items()]
    client.log_batch(run_id, points, params)
    if status.phase in ("running", "queued"):
        client.update_run(run_id, _MLFLOW_STATUS[status.phase])
    else:
        client.set_terminated(run_id, _MLFLOW_STATUS[status.phase])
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
    analysis, made = results.analysis, folder.read("training.json")["provenance"]
    return {
        "analysis": analysis.level,
        "analysis.identity": analysis.identity,
        "analysis.version": str(analysis.version),
        "analysis.changes": json.dumps(analysis.changes),
        "analysis.commit": results.provenance["commit"],
        **{f"analysis.{key}": _text(value) for key, value in analysis.settings.items()},
        **{f"code.{key}": value for key, value in made.items()},
        "mlflow.source.git.commit": made["commit"],
    }


def _upload(store: Store, run_id: str, folder: RunFolder, results: Results) -> None:
    home = folder.analysis_folder(results.analysis)
    files = {
        None: [
            folder.path / "config.yaml",
            folder.path / "run.json",
            home / "results.json",
            home / "arrays.npz",
            *(home / name for name in ANALYSIS_FILES),
        ],
        "checkpoints": [folder.checkpoint("untrained"), folder.checkpoint("trained")],
        "figures": sorted((home / "figures").glob("*.png")),
    }
    for destination, paths in files.items():
        for path in filter(Path.exists, paths):
            store.client.log_artifact(run_id, str(path), destination)
