"""Read every finished run back from MLflow, for the tables."""

import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from inherited_learned.data.files import DamagedArrays, read_arrays
from inherited_learned.reports.results import Result
from inherited_learned.runs.tracking.store import Store, open_store


def collect(output_dir: Path) -> list[Result]:
    """Each run that has published results."""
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
            for run in store.runs()
            if (tags := run.data.tags).get("results")
        ]


def _arrays(store: Store, run_id: str) -> dict[str, np.ndarray]:
    from mlflow.exceptions import MlflowException

    with tempfile.TemporaryDirectory() as scratch:
        try:
            return read_arrays(Path(store.client.download_artifacts(run_id, "arrays.npz", scratch)))[0]
        except (MlflowException, OSError, DamagedArrays):
            return {}  # the figures that need them are then reported as missing
