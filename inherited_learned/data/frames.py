"""Tables whose cells have types: data frames, Parquet, JSON and Excel. Their cells become text, as in any table."""

import io
import json
import re
import unicodedata
import zipfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from inherited_learned.data.cells import unambiguous
from inherited_learned.errors import InputError

MAX_CELLS = 100_000_000  # of a Parquet file, whose size says little of them
_SPACE = re.compile(r"\s*")


def read_parquet(path: Path, content: bytes) -> pd.DataFrame:
    """The table in a Parquet file."""
    from pyarrow import ArrowException, parquet

    try:
        file = parquet.ParquetFile(io.BytesIO(content))
        cells = file.metadata.num_rows * file.metadata.num_columns
        if cells <= MAX_CELLS:
            return file.read().to_pandas()
    except (ArrowException, OSError, ValueError) as error:
        raise InputError(f"{path} is a damaged Parquet file ({error}). Save it again.") from error
    raise InputError(f"{path} has {cells:,} cells, and the limit is {MAX_CELLS:,}. Save only the columns in use.")


def read_json(path: Path, text: str, suffice: Callable[[list[str]], bool]) -> pd.DataFrame:
    """A list of records, a record or a list of them on each line, or an object of columns.

    Unless the records' own fields `suffice`, one such as {"subject": 7, "trials": [...]} gives a row for each trial.
    """
    values, place, decoder = [], 0, json.JSONDecoder()
    try:
        while (place := _SPACE.match(text, place).end()) < len(text):  # type: ignore[union-attr]
            value, place = decoder.raw_decode(text, place)
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Correct it, or save the table as CSV.") from error
    wanted = f'{path} is JSON, but not a table. Save a list of records, as in [{{"trial": 1, "choice": "left"}}].'
    fields = values[0].values() if len(values) == 1 and isinstance(values[0], dict) else ()
    if any(isinstance(field, list | dict) for field in fields) and not any(map(_is_records, fields)):
        try:
            return pd.DataFrame(values[0], dtype=object)
        except (ValueError, TypeError) as error:
            raise InputError(wanted) from error
    records = [record for value in values for record in (value if isinstance(value, list) else [value])]
    if not _is_records(records):
        raise InputError(wanted)
    frame = pd.json_normalize(records)
    if suffice(list(frame.columns)):
        return frame
    return pd.json_normalize([inner for record in records for inner in _records_in(record)])


def read_sheets(path: Path, content: bytes, limit: int) -> dict[str, str]:
    """Each sheet of an Excel workbook that is not empty, as CSV with one line for each of its rows."""
    if find_spec("openpyxl") is None:
        raise InputError(f"Reading {path} needs openpyxl. Run `pip install openpyxl`, or save the table as CSV.")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(member.file_size for member in archive.infolist())
        options = {"sheet_name": None, "header": None, "dtype": object, "na_filter": False, "engine": "openpyxl"}
        sheets = pd.read_excel(io.BytesIO(content), **options) if size <= limit else {}
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        raise InputError(f"{path} is a workbook that cannot be read ({error}). Save the table as CSV.") from error
    if size > limit:
        raise InputError(f"{path} unpacks to more than the limit of {limit >> 20} MB. Save the table as CSV.")
    as_text = {name: sheet.map(lambda cell: " ".join(_text(cell).splitlines())) for name, sheet in sheets.items()}
    return {
        name: sheet.to_csv(header=False, index=False, lineterminator="\n")
        for name, sheet in as_text.items()
        if not sheet.empty
    }


def with_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    """With each named level of the index as a column, unless there is one of that name."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(levels) if levels else frame


def texts_of(column: pd.Series) -> list[str]:
    """Each cell as a CSV would hold it, with nothing for a gap."""
    if column.dtype in (object, np.float16):  # neither can always be factorized
        return list(map(_text, column))
    codes, distinct = pd.factorize(column)
    texts = [*map(_text, distinct.array), ""]
    return [texts[code] for code in codes.tolist()]


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 0 and all(isinstance(item, dict) for item in value)


def _records_in(value: dict[str, Any]) -> list[dict[str, Any]]:
    """Those in its one list of records, each with its other fields; or else itself."""
    lists = [name for name, item in value.items() if _is_records(item)]
    if len(lists) != 1:
        return [value]
    shared = {name: item for name, item in value.items() if name != lists[0]}
    return [shared | record for record in value[lists[0]]]


def _text(cell: Any) -> str:
    if hasattr(cell, "tolist") and not np.isscalar(cell):  # an array or a tensor, which would print few digits
        cell = cell.tolist()
    while isinstance(cell, list | tuple) and len(cell) == 1:
        cell = cell[0]
    if isinstance(cell, bytes):
        cell = cell.decode(errors="replace")
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell).strip()
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return ""
    if hasattr(cell, "total_seconds"):
        cell = cell.total_seconds()
    if isinstance(cell, float | np.floating) and cell.is_integer() and abs(float(cell)) < 2**53:
        return str(int(cell))  # whole numbers become floats wherever their column has a gap
    return unambiguous(str(cell))
