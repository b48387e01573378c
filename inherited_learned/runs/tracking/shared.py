"""Fetch the runs that other folders have published to a shared store, so that they can be read as run folders are."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from inherited_learned.errors import InputError
from inherited_learned.runs.storage.folder import AUDIT_PAGE, AUDIT_RECORD, RunFolder, run_folders
from inherited_learned.runs.storage.status import Status
from inherited_learned.runs.tracking.store import Store, experiment_of, has_store, open_store

if TYPE_CHECKING:
    from mlflow.entities import Run

_FILES = ("results.json", "arrays.npz", AUDIT_RECORD, AUDIT_PAGE)  # of an analysis


def fetch_shared(output_dir: Path, own: Collection[str], scratch: Path) -> list[Status]:
    """The finished runs in the experiments that this folder's runs are filed in, copied to folders under `scratch`.

    Those with the identities in `own` are left out. Of several runs with one identity, the latest is taken.
    """
    if not has_store(output_dir):
        raise InputError("shared=true reads an MLflow store, and there is none. Name it in MLFLOW_TRACKING_URI.")
    names = {experiment_of(folder) for folder in run_folders(output_dir)} or {experiment_of(None)}
    with open_store(output_dir, to_write=False) as store:
        runs = [run for name in sorted(names) if (found := store.existing(name)) for run in store.runs(found)]
        finished = [run for run in runs if run.data.tags.get("results") and run.data.tags["identity"] not in own]
        latest = {run.data.tags["identity"]: run for run in sorted(finished, key=_created)}
        return [_fetched(store, run, RunFolder(scratch / "runs" / run.info.run_id)) for run in latest.values()]


def _created(run: "Run") -> float:
    return float(run.data.tags["created"])


def _fetched(store: Store, run: "Run", folder: RunFolder) -> Status:
    _download(store, run, "run.json", folder.path)
    try:
        manifest, identity = folder.manifest(), f"{int(run.data.tags['analysis.identity'], 16):012x}"
        home = folder.path / "analyses" / identity
        for name in _FILES:
            if name != AUDIT_PAGE or not (home / AUDIT_RECORD).exists():
                _download(store, run, name, home)
        if results := folder.results_in(identity):
            return Status(folder, manifest, "done", 1.0, results=results)
    except (InputError, KeyError, ValueError):
        pass
    detail = f"the files of the MLflow run {run.info.run_id}, {run.info.run_name}, cannot be read from here"
    return Status(folder, None, "failed", detail=detail, unreadable=True)


def _download(store: Store, run: "Run", name: str, folder: Path) -> None:
    from mlflow.exceptions import MlflowException

    folder.mkdir(parents=True, exist_ok=True)
    with suppress(MlflowException, OSError):  # not every analysis has every file
        store.client.download_artifacts(run.info.run_id, name, str(folder))
