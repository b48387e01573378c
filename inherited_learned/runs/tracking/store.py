"""Open the MLflow store safely, wherever its folder has been moved."""

import logging
import os
import re
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from inherited_learned.errors import InputError
from inherited_learned.runs.storage.folder import RunFolder, is_read_only, named_lock
from inherited_learned.runs.storage.notes import Filing

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment, Run

EXPERIMENT = "inherited-learned"
EXPERIMENT_VARIABLE = "MLFLOW_EXPERIMENT_NAME"
_ARTIFACTS = "mlartifacts"
_PAGE = 500  # runs
_END_OF_TIME = 10**15  # in milliseconds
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


class DeletedExperiment(StoreError):
    """Someone deleted it on a shared store, and it is for them to restore."""


@dataclass(frozen=True)
class Store:
    """An open MLflow store."""

    client: "MlflowClient"
    artifacts: Path | None  # where a new experiment keeps its files; None if a server decides
    own_database: Path | None  # if the store is the output folder's own

    def existing(self, name: str) -> str | None:
        """The id of the experiment with this name, unless it is absent or deleted."""
        experiment = self.client.get_experiment_by_name(name)
        return experiment.experiment_id if experiment and experiment.lifecycle_stage == "active" else None

    def ready(self, name: str) -> str:
        """The id of the experiment with this name, which is made if need be."""
        experiment = self.client.get_experiment_by_name(name) or self._new_experiment(name)
        if experiment.lifecycle_stage != "active":
            if os.environ.get("MLFLOW_TRACKING_URI"):
                raise DeletedExperiment(
                    f"The MLflow experiment {name} has been deleted, so its runs are not published. Restore it with "
                    f"`mlflow experiments restore -x {experiment.experiment_id}`, or repeat the runs' command with "
                    "another tracking.experiment, which trains nothing again."
                )
            self.client.restore_experiment(experiment.experiment_id)
        location = experiment.artifact_location
        is_ours = location.startswith("file:") and location.endswith(f"/{_ARTIFACTS}")
        if self.own_database and self.artifacts and is_ours and location != self.artifacts.as_uri():
            _relocate(self.own_database, location, self.artifacts.as_uri())
        return experiment.experiment_id

    def runs(self, experiment: str, identity: str | None = None) -> Iterator["Run"]:
        """All of them, each once. An identity is hexadecimal, so no user's text ever enters a filter.

        MLflow's page tokens are offsets, which repeat or skip a run when another writer adds or deletes one. So each
        page is asked for by the start time at which the last one ended.
        """
        conditions = [f"tags.identity = '{int(identity, 16):012x}'"] if identity else []
        latest, size, seen = _END_OF_TIME, _PAGE, set[str]()
        while True:
            query = " AND ".join([*conditions, f"attributes.start_time <= {latest}"])
            page = self.client.search_runs([experiment], query, max_results=size, order_by=["start_time DESC"])
            for run in page:
                if run.info.run_id not in seen and {"identity", "attempt"} <= run.data.tags.keys():
                    yield run
                seen.add(run.info.run_id)
            if not page or not page.token:
                return
            if page[-1].info.start_time == latest:  # a whole page of runs began at once
                size *= 2
            latest = page[-1].info.start_time

    def run(self, run_id: str) -> "Run | None":
        """The run with this id in any experiment, even a deleted one."""
        with _unless("RESOURCE_DOES_NOT_EXIST"):
            return self.client.get_run(run_id)
        return None

    def _new_experiment(self, name: str) -> "Experiment":
        # Without this tag the UI opens on its page for language-model traces.
        tags = {"mlflow.experimentKind": "custom_model_development"}
        with _unless("RESOURCE_ALREADY_EXISTS"):  # another folder was quicker
            self.client.create_experiment(name, self.artifacts.as_uri() if self.artifacts else None, tags)
        experiment = self.client.get_experiment_by_name(name)
        assert experiment is not None
        return experiment


def experiment_of(folder: RunFolder | None) -> str:
    """The name of a run's experiment: the one that its command gave, or the environment's, or ours."""
    filing = Filing.of(folder) if folder else None
    return (filing.experiment if filing else None) or os.environ.get(EXPERIMENT_VARIABLE) or EXPERIMENT


def has_store(output_dir: Path) -> bool:
    """Whether there is one to read."""
    return bool(os.environ.get("MLFLOW_TRACKING_URI")) or (output_dir / "mlflow.db").exists()


def tracking_uri(output_dir: Path) -> str:
    """MLFLOW_TRACKING_URI, or else the output folder's own database."""
    return os.environ.get("MLFLOW_TRACKING_URI") or _sqlite_uri(output_dir / "mlflow.db")


def is_server(uri: str) -> bool:
    """Whether the store is reached over the network, and is not a file."""
    return "://" in uri and not uri.startswith(("sqlite", "file"))


@contextmanager
def open_store(output_dir: Path, *, to_write: bool = True) -> Iterator[Store]:
    """Writers take a lock: two that create a database, an experiment or a run at once crash or duplicate it."""
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    from mlflow.exceptions import MlflowException
    from sqlalchemy.exc import SQLAlchemyError

    logging.getLogger("urllib3").setLevel(logging.ERROR)
    try:
        with named_lock(output_dir, "mlflow") if to_write and not is_read_only(output_dir) else nullcontext():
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

    uri, database = tracking_uri(output_dir), output_dir / "mlflow.db"
    # Beside a shared database, the files of one user's runs do not depend on another's folder.
    in_use = Path(unquote(uri.removeprefix("sqlite:///"))) if uri.startswith("sqlite:///") else database
    artifacts = None if uri.startswith(("http", "databricks")) else in_use.resolve().with_name(_ARTIFACTS)
    # If mlflow.db is a link to a database elsewhere, then a copy of the folder shares that database.
    own = uri.startswith("sqlite:///") and in_use.resolve() == output_dir.resolve() / database.name
    if own and not (database.exists() and database.stat().st_size):
        _create(database)
    return Store(MlflowClient(uri), artifacts, database if own else None)


@contextmanager
def _unless(code: str) -> Iterator[None]:
    """Pass over one kind of MLflow's errors."""
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        if error.error_code != code:
            raise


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
        connection.execute("UPDATE experiments SET artifact_location = ? WHERE artifact_location = ?", (new, old))
        connection.execute(
            "UPDATE runs SET artifact_uri = :new || substr(artifact_uri, length(:old) + 1)"
            " WHERE substr(artifact_uri, 1, length(:old) + 1) = :old || '/'",
            {"old": old, "new": new},
        )
