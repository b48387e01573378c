"""From a run in MLflow back to its folder."""

from contextlib import suppress
from pathlib import Path

from inherited_learned.errors import InputError
from inherited_learned.runs.storage.folder import RunFolder
from inherited_learned.runs.tracking.ownership import HOST, PATH, attempt_of
from inherited_learned.runs.tracking.store import has_store, open_store


def folder_of(run_id: str, output_dir: Path) -> RunFolder:
    """The folder that holds the very training that this MLflow run records: in `output_dir`, or where it last was."""
    advice = "Give the output_dir that it was published from, or set MLFLOW_TRACKING_URI to its store."
    if not has_store(output_dir):
        raise InputError(f"There is no MLflow store in {output_dir} to look for the run {run_id} in. {advice}")
    with open_store(output_dir, to_write=False) as store:
        run = store.run(run_id)
    if run is None:
        raise InputError(f"MLflow has no run {run_id}. {advice}")
    tags = run.data.tags
    if not attempt_of(run):
        raise InputError(f"The MLflow run {run_id} was made by another program. Choose one that has the tag `attempt`.")
    homes = [output_dir, *([Path(tags[PATH]).parent.parent] if PATH in tags else [])]
    for home in homes:
        with suppress(OSError):
            for path in (*home.glob("runs/*"), *home.glob("replaced/*")):
                with suppress(InputError):
                    if tags.get("identity", "") in path.name and RunFolder(path).manifest().attempt == attempt_of(run):
                        return RunFolder(path)
    last_seen = f" It was published from {tags[PATH]} on {tags.get(HOST)}." if PATH in tags else ""
    raise InputError(
        f"The folder of the MLflow run {run_id} is not in {output_dir}.{last_seen} "
        "Give the output_dir that holds it now, or a copy of that."
    )
