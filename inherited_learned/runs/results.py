"""Build the table of results for an output folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal

from inherited_learned.errors import InputError
from inherited_learned.runs.records import records_of, stored_analyses, with_earlier_results
from inherited_learned.runs.storage.folder import run_folders
from inherited_learned.runs.storage.status import statuses

if TYPE_CHECKING:
    from pandas import DataFrame


def load_results(
    output_dir: str | os.PathLike[str] = "outputs", *, analyses: Literal["last", "all"] = "last", shared: bool = False
) -> "DataFrame":
    """All the runs in an output folder. It needs no MLflow, writes nothing, and imports no code that the runs name.

    Args:
        output_dir: the folder that holds `runs/`.
        analyses: `"all"` gives a row for each analysis of a run, and not only for the one last asked for.
        shared: whether to add the runs that other folders have published to the store in `MLFLOW_TRACKING_URI`.
            Their `folder` is empty.

    Returns:
        One row a run. The columns are `run` (its name), `state`, `detail` (why it is not done) and `folder` (for
        `load_run`); each config key, such as `train.lr`; `data.source`, `data.digest`, `training.version` and
        `analysis.version`; `verdict/LABEL` and `verdict/statistic/NAME`; `noisy_verdict/LABEL`, where read-out noise
        gives another; `use_verdict/LABEL`; and each metric, such as `val/ll_bits`. Only a run whose state is `done`
        has verdicts and metrics.

    Examples:
        >>> finished = il.load_results("outputs").query("state == 'done'")
        >>> means = finished.groupby("train.lr")["val/ll_bits"].mean()
    """
    from inherited_learned.reports.table import for_users

    with results_table(Path(output_dir).expanduser().resolve(), analyses=analyses, shared=shared) as table:
        return for_users(table)


@contextmanager
def results_table(output_dir: Path, *, analyses: str = "last", shared: bool = False) -> Iterator["DataFrame"]:
    """Refuses a folder that has no runs. The arrays of shared runs can be read until the context is left."""
    from inherited_learned.reports.table import table_of

    if analyses not in ("last", "all"):
        raise InputError(f"analyses={analyses} will not do: it must be last or all.")
    found = [with_earlier_results(status) for status in statuses(run_folders(output_dir))]
    several = stored_analyses(found) if analyses == "all" else {}
    with TemporaryDirectory(prefix="inherited-learned-") as scratch:
        if shared:
            from inherited_learned.runs.tracking.shared import fetch_shared

            own = {status.manifest.identity for status in found if status.manifest and status.results}
            found += fetch_shared(output_dir, own, Path(scratch))
        if not found:
            raise InputError(f"There are no runs in {output_dir}. Give a sweep's output_dir: the folder with runs/.")
        records = records_of(found, several)
        for index, record in enumerate(records):
            if record.folder and record.folder.is_relative_to(scratch):
                records[index] = replace(record, folder=None, audit_page=None)
        yield table_of(records)
