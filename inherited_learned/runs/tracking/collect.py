"""Read every finished run back from MLflow, for the tables."""

import json
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from inherited_learned.data.files import DamagedArrays, read_arrays
from inherited_learned.errors import InputError
from inherited_learned.reports.results import Result
from inherited_learned.runs.storage.folder import run_folders
from inherited_learned.runs.tracking.ownership import PATH, attempt_of, location_tags
from inherited_learned.runs.tracking.store import Store, experiment_of, open_store

if TYPE_CHECKING:
    from mlflow.entities import Run


def collect(output_dir: Path) -> list[Result]:
    """Each run that has published results, in the experiments that this folder's runs are filed in."""
    with open_store(output_dir) as store:
        return [
            Result(
                name=run.info.run_name,
                params=dict(run.data.params),
                metrics=dict(run.data.metrics),
                source=tags["data.source"],
                digest=tags["data.digest"],
                analysis=tags["analysis.identity"],
                versions=(int(tags["training.version"]), int(tags["analysis.version"])),
                changes=json.loads(tags["training.changes"]) | json.loads(tags["analysis.changes"]),
                created=float(tags["created"]),
                load_arrays=partial(_arrays, store, run.info.run_id),
            )
            for run in _one_an_identity(store, output_dir)
            if (tags := run.data.tags)
        ]


def _one_an_identity(store: Store, output_dir: Path) -> list["Run"]:
    """Of several with the same settings: this folder's own, in its present experiment; or else the latest."""
    folders, own = run_folders(output_dir), {}
    ids = {name: store.existing(name) for name in {*map(experiment_of, folders)} or {experiment_of(None)}}
    for folder in folders:
        with suppress(InputError):
            own[folder.manifest().attempt] = ids[experiment_of(folder)], location_tags(folder)[PATH]

    def preference(run: "Run") -> tuple[bool, bool, bool, float]:
        experiment, path = own.get(attempt_of(run), (None, ""))
        is_filed_here, is_from_here = run.info.experiment_id == experiment, run.data.tags.get(PATH) == path
        return attempt_of(run) in own, is_filed_here, is_from_here, float(run.data.tags["created"])

    finished = [run for each in filter(None, ids.values()) for run in store.runs(each) if run.data.tags.get("results")]
    return list({run.data.tags["identity"]: run for run in sorted(finished, key=preference)}.values())


def _arrays(store: Store, run_id: str) -> dict[str, np.ndarray]:
    from mlflow.exceptions import MlflowException

    with tempfile.TemporaryDirectory() as scratch:
        try:
            return read_arrays(Path(store.client.download_artifacts(run_id, "arrays.npz", scratch)))[0]
        except (MlflowException, OSError, DamagedArrays):
            return {}  # the figures that need them are then reported as missing
