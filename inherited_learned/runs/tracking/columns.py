"""What the MLflow UI's own columns show of a run: its dataset, source, user and duration."""

import json
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING

import psutil

from inherited_learned.runs.storage.folder import Manifest
from inherited_learned.runs.storage.notes import Timing
from inherited_learned.runs.storage.status import Status

if TYPE_CHECKING:
    from mlflow.entities import DatasetInput


def source_tags() -> dict[str, str]:
    """The program, and who ran it."""
    user = psutil.Process().username()
    return {"mlflow.source.name": "inherited-learned", "mlflow.source.type": "LOCAL", "mlflow.user": user}


def dataset_of(manifest: Manifest) -> "DatasetInput":
    """Named as in `tree (real)` or `choices: trials.csv (custom)`, and known by the digest of its contents."""
    from mlflow.entities import Dataset, DatasetInput, InputTag

    env, data = manifest.params["env"], str(manifest.params.get("env.data") or "simulated")
    name = env if data in ("real", "simulated") else f"{env}: {Path(data).name}"
    source = json.dumps({"tags": {"mlflow.source.name": f"env={env}"}})
    dataset = Dataset(f"{name} ({manifest.data_source})", manifest.data_digest[:12], "code", source)
    return DatasetInput(dataset, [InputTag("mlflow.data.context", "training")])


def timing_of(status: Status, manifest: Manifest) -> Timing:
    """As the run measured it. One that has no such record is given its epochs at the pace of the median one."""
    gaps = [later["time"] - earlier["time"] for earlier, later in pairwise(status.curves)]
    return Timing.of(status.folder) or Timing(manifest.created, len(status.curves) * median(gaps or [0.0]))
