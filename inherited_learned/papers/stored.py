"""`runs.csv` and `arrays.npz`: all that the tables and figures are made from, without the runs themselves."""

import csv
import hashlib
import io
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from inherited_learned.data.files import DamagedArrays, pack_arrays, read_arrays, write_bytes
from inherited_learned.data.spreadsheets import csv_text, from_text
from inherited_learned.data.tables import read_limited
from inherited_learned.data.text import decoded
from inherited_learned.errors import InputError
from inherited_learned.reports.records import DONE, SOURCES, RunRecord
from inherited_learned.reports.table import table_of

RUNS, ARRAYS = "runs.csv", "arrays.npz"
_FACTS = ("run", "data.source", "data.digest", "analysis.identity", "training.version", "analysis.version", "changes")
_NEEDED = (*_FACTS, "env", "encoding", "architecture", "seed", "train.epochs")
_FIX = f"Use a {RUNS} as `inherited-learned tables` wrote it."

Arrays = Mapping[str, np.ndarray]


class _Watched(Arrays):
    """A run's arrays, which remember which of them were read."""

    def __init__(self, load: Callable[[], Arrays]) -> None:
        self.load, self.read = load, dict[str, np.ndarray]()

    @cached_property
    def all(self) -> Arrays:
        return self.load()

    def __getitem__(self, name: str) -> np.ndarray:
        return self.read.setdefault(name, self.all[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self.all)

    def __len__(self) -> int:
        return len(self.all)


def watched(runs: Iterable[RunRecord]) -> list[RunRecord]:
    """Copies, of whose arrays `write_runs` keeps those that have been read by then."""
    return [replace(run, load_arrays=cache(partial(_Watched, run.load_arrays))) for run in runs]


def write_runs(runs: list[RunRecord], folder: Path) -> None:
    """Write the runs' facts, settings and metrics, and those of their arrays that a figure has read."""
    params = sorted({key for run in runs for key in _params(run)})
    metrics = sorted({key for run in runs for key in run.metrics})
    lines, arrays = [], dict[str, np.ndarray]()
    for run in sorted(runs, key=lambda run: (run.name, _identity(run))):
        facts = run.name, run.source, run.digest, run.analysis, *run.versions, json.dumps(run.changes)
        lines.append([*facts, *(_text(run, key) for key in params), *map(run.metrics.get, metrics)])
        if isinstance(own := run.load_arrays(), _Watched):
            arrays |= {f"{_identity(run)}/{name}": values for name, values in own.read.items()}
    write_bytes(folder / RUNS, csv_text([[*_FACTS, *params, *metrics], *lines]).encode())
    write_bytes(folder / ARRAYS, pack_arrays(arrays))


def read_runs(path: Path, charset: str | None = None) -> pd.DataFrame:
    """As a table of results. Figures need the `arrays.npz` beside the file."""
    text = decoded(path, read_limited(path), charset)
    try:
        rows = [row for row in csv.reader(io.StringIO(text), strict=True) if any(row)]
    except csv.Error as error:
        raise InputError(f"{path} cannot be read ({error}). {_FIX}") from error
    header = rows[0] if rows else []
    if absent := [name for name in _NEEDED if header.count(name) != 1]:
        raise InputError(f"{path} has no column {absent[0]!r}, or has it twice. {_FIX}")
    if len(rows) < 2:
        raise InputError(f"{path} holds no runs. {_FIX}")
    try:
        arrays = read_arrays(path.with_name(ARRAYS))[0]
    except DamagedArrays:
        arrays = {}  # the figures that need them say so
    runs = []
    for number, row in enumerate(rows[1:], start=2):
        try:
            run = _run({name: from_text(cell) for name, cell in zip(header, row, strict=True) if cell})
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path}, row {number}, is cut short or has been altered. {_FIX}") from error
        prefix = f"{_identity(run)}/"
        own = {name.removeprefix(prefix): values for name, values in arrays.items() if name.startswith(prefix)}
        runs.append(replace(run, load_arrays=own.copy))
    return table_of(runs)


def _params(run: RunRecord) -> dict[str, Any]:
    """With the digest of a user's own inputs, if it has one."""
    return run.params | {key: value for key, value in run.settings.items() if key == "data.inputs"}


def _text(run: RunRecord, key: str) -> str | None:
    """Text that reads as a number or as null is quoted, so that it comes back as text."""
    params = _params(run)
    if key not in params:
        return None
    value = params[key]
    return value if isinstance(value, str) and value and _setting(value) == value else json.dumps(value)


def _setting(text: str) -> Any:
    """A hash such as 1e5000 is no number that we would have written."""
    try:
        value = json.loads(text)
    except ValueError:
        return text
    return value if json.dumps(value) == text and text not in ("NaN", "Infinity", "-Infinity") else text


def _run(cells: dict[str, str]) -> RunRecord:
    name, source, digest, analysis, trained, analysed, changes = (cells.pop(fact) for fact in _FACTS)
    metrics = {key: float(text) for key, text in cells.items() if "/" in key}
    params = {key: _setting(text) for key, text in cells.items() if "/" not in key}
    if source not in SOURCES or any(map(math.isnan, metrics.values())) or not params.keys() >= {*_NEEDED} - {*_FACTS}:
        raise ValueError
    if not (isinstance(params["seed"], int) and isinstance(params["train.epochs"], int)):
        raise ValueError
    facts: dict[str, Any] = {"data.source": source, "data.digest": digest}
    facts |= {"training.version": int(trained), "analysis.version": int(analysed)}
    return RunRecord(name, None, DONE, "", params | facts, {**json.loads(changes)}, metrics, analysis=analysis)


def _identity(run: RunRecord) -> str:
    return hashlib.sha256(f"{run.key()} {run.seed}".encode()).hexdigest()[:12]
