"""The one table of results, with a row for each run. `load_results`, `summary` and `tables` all read it.

Its columns are `run`, `state`, `detail` and `folder`; each setting; the verdicts; and each metric. A metric's name has
a slash, and a setting's has none. A setting that is null is None, and one that a run does not have is NaN. The columns
that begin with `_` hold what does not fit in a cell, such as the learning curves, and users are not shown them.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from inherited_learned.reports.records import RunRecord

_ABOUT = ("run", "state", "detail", "folder")
_ATTACHED = ("changes", "curves", "verdicts", "audit_page", "analysis", "created", "load_arrays", "held_out_digest")
_VERDICTS = ("verdict/", "noisy_verdict/", "use_verdict/")


def table_of(runs: Sequence[RunRecord]) -> pd.DataFrame:
    """The table with these rows."""
    about = [(run.name, run.state, run.detail, str(run.folder or "")) for run in runs]
    attached = [[getattr(run, name) for name in _ATTACHED] for run in runs]
    parts = [
        pd.DataFrame(about, columns=list(_ABOUT), dtype=object),
        pd.DataFrame([dict(run.settings) for run in runs], dtype=object),
        pd.DataFrame([_verdict_cells(run) for run in runs], dtype=object),
        pd.DataFrame([dict(run.metrics) for run in runs], dtype=float),
        pd.DataFrame(attached, columns=[f"_{name}" for name in _ATTACHED], dtype=object),
    ]
    return pd.concat(parts, axis=1)


def records_in(table: pd.DataFrame) -> list[RunRecord]:
    """Its rows, for the code that goes run by run."""
    keys = [name for name in table.columns if "/" not in name and name not in _ABOUT and not name.startswith("_")]
    metrics = np.array([name for name in table.columns if "/" in name and not name.startswith(_VERDICTS)], dtype=object)
    rows = zip(
        table[list(_ABOUT)].to_numpy(),
        table[keys].to_numpy(),
        table[metrics].to_numpy(dtype=float),
        table[[f"_{name}" for name in _ATTACHED]].to_numpy(),
        strict=True,
    )
    records = []
    for (name, state, detail, folder), settings, values, attached in rows:
        measured = ~np.isnan(values)
        record = RunRecord(
            name,
            Path(folder) if folder else None,
            state,
            detail,
            settings={key: value for key, value in zip(keys, settings, strict=True) if not _is_absent(value)},
            metrics=dict(zip(metrics[measured], values[measured].tolist(), strict=True)),
            **dict(zip(_ATTACHED, attached, strict=True)),
        )
        records.append(record)
    return records


def for_users(table: pd.DataFrame) -> pd.DataFrame:
    """Without the columns that are ours alone, and with each setting in the type that pandas would give it."""
    return without_attachments(table).infer_objects()


def without_attachments(table: pd.DataFrame) -> pd.DataFrame:
    """The columns that can be written to a file."""
    return table.drop(columns=[f"_{name}" for name in _ATTACHED])


def joined_tables(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """The finished runs of both. One that both have counts once: as analysed further, or else as in `second`."""
    runs = [run for table in (first, second) for run in records_in(table) if run.is_done]
    furthest = {(run.key(), run.seed): run for run in sorted(runs, key=lambda run: len(run.metrics))}
    return table_of(list(furthest.values()))


def _verdict_cells(run: RunRecord) -> dict[str, str]:
    cells = {audited.column: verdict.word for audited, verdict in run.verdicts.items()}
    for audited, verdict in run.verdicts.items():
        if verdict.under_noise:
            cells[f"noisy_{audited.column}"] = verdict.under_noise
        if verdict.use:
            cells[f"use_{audited.column}"] = verdict.use
    return cells


def _is_absent(value: Any) -> bool:
    return isinstance(value, float) and np.isnan(value)
