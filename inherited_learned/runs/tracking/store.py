"""Open the MLflow store safely, wherever its folder has been moved."""

import logging
import os
import re
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from inherited_learned.errors import InputError
from inherited_learned.runs.storage.folder import named_lock

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

EXPERIMENT = "inherited-learned"
# Defaults that must be in place before MLflow is imported: no calls home, and no long wait for a server that is down.
ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",  # it would log a traceback for each error that we report in a line
}


class StoreError(InputError):
    """MLflow could not be read or written. The run folders are unaffected."""


@dataclass(frozen=True)
class Store:
    """Our experiment in an open MLflow store."""

    client: "MlflowClient"
    experiment: str
    artifacts: Path | None  # where they lie, if the store is the output folder's own

    def runs(self, identity: str | None = None) -> Iterator["Run"]:
        """Every page of them. An identity is hexadecimal, so no user's text ever enters a filter."""
        query, token = f"tags.identity = '{int(identity, 16):012x}'" if identity else "", None
        while True:
            page = self.client.search_runs([self.experiment], query, max_results=500, page_token=token)
            yield from (run for run in page if "identity" in run.data.tags)
            if not (token := page.token):
                return


def tracking_uri(output_dir: Path) -> str:
    """MLFLOW_TRACKING_URI, or else the output folder's own database."""
    return os.environ.get("MLFLOW_TRACKING_URI") or _sqlite_uri(output_dir / "mlflow.db")


def is_server(uri: str) -> bool:
    """Whether the store is reached over the network, and is not a file."""
    return "://" in uri and not uri.startswith(("sqlite", "file"))


@contextmanager
def open_store(output_dir: Path) -> Iterator[Store]:
    """Under a lock: processes that create a database, an experiment or a run at the same time crash or duplicate it."""
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    from mlflow.exceptions import MlflowException
    from sqlalchemy.exc import SQLAlchemyError

    logging.getLogger("urllib3").setLevel(logging.ERROR)
    try:
        with named_lock(output_dir, "mlflow"):
            yield _open(output_dir)
    except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError) as error:
        cause = str(error).strip().partition("\n")[0][:200]
        if re.search("disk is full|No space left|quota exceeded", str(error)):
            cause, fix = "the disk is full", "Free space"
        elif os.environ.get("MLFLOW_TRACKING_URI"):
            fix = "Check MLFLOW_TRACKING_URI and the server"
        else:
            fix = f"If {output_dir / 'mlflow.db'} is damaged, delete it"
        raise StoreError(
            f"MLflow could not be used ({cause}). Nothing is lost: the run folders hold every result. "
            f"{fix}, and then `inherited-learned status` publishes them."
        ) from error


def _open(output_dir: Path) -> Store:
    from mlflow import MlflowClient

    uri, database, artifacts = tracking_uri(output_dir), output_dir / "mlflow.db", output_dir / "mlartifacts"
    own = uri == _sqlite_uri(database)
    if own and not (database.exists() and database.stat().st_size):
        _create(database)
    client = MlflowClient(uri)
    experiment = client.get_experiment_by_name(EXPERIMENT)
    if experiment is None:
        created = client.create_experiment(EXPERIMENT, None if uri.startswith("http") else artifacts.as_uri())
        # Without this tag the UI opens on its page for language-model traces.
        client.set_experiment_tag(created, "mlflow.experimentKind", "custom_model_development")
        experiment = client.get_experiment(created)
    if experiment.lifecycle_stage != "active":
        client.restore_experiment(experiment.experiment_id)
    if own and experiment.artifact_location != artifacts.as_uri():
        _relocate(database, experiment.artifact_location, artifacts.as_uri())
    return Store(client, experiment.experiment_id, artifacts if own else None)


def _sqlite_uri(database: Path) -> str:
    return f"sqlite:///{quote(str(database))}"


def _create(database: Path) -> None:
    """Under another name first: a database whose creation was cut short can never be opened again."""
    from mlflow import MlflowClient

    for stale in (*database.parent.glob(".mlflow-*.partial*"), Path(f"{database}-journal")):
        stale.unlink(missing_ok=True)
    draft = database.with_name(f".mlflow-{uuid.uuid4().hex}.partial")
    MlflowClient(_sqlite_uri(draft)).search_experiments()
    draft.replace(database)


def _relocate(database: Path, old: str, new: str) -> None:
    """MLflow stores absolute artifact paths and has no call to change them."""
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE experiments SET artifact_location = ? WHERE name = ?", (new, EXPERIMENT))
        connection.execute(
            "UPDATE runs SET artifact_uri = :new || substr(artifact_uri, length(:old) + 1)"
            " WHERE substr(artifact_uri, 1, length(:old) + 1) = :old || '/'",
            {"old": old, "new": new},
        )
