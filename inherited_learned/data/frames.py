"""Tables whose columns have types: data frames and Parquet files."""

import io
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from inherited_learned.data.cells import unambiguous
from inherited_learned.data.long_ids import CODE, EXACT
from inherited_learned.errors import InputError

MAX_CELLS = 100_000_000  # of a Parquet file, whose size says little of them


def read_parquet(path: Path, content: bytes) -> pd.DataFrame:
    """The table in a Parquet file."""
    from pyarrow import ArrowException, parquet

    try:
        file = parquet.ParquetFile(io.BytesIO(content))
        cells = file.metadata.num_rows * file.metadata.num_columns
        if cells <= MAX_CELLS:
            return file.read().to_pandas(integer_object_nulls=True)  # as floats, long ids would be rounded
    except (ArrowException, OSError, ValueError) as error:
        raise InputError(f"{path} is a damaged Parquet file ({error}). Save it again.") from error
    raise InputError(f"{path} has {cells:,} cells, and the limit is {MAX_CELLS:,}. Save only the columns in use.")


def with_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    """With each named level of the index as a column, unless there is one of that name."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(levels) if levels else frame


def numbers_of(column: pd.Series) -> np.ndarray | None:
    """A column of numbers, truth values or durations as floats, with NaN for a gap. None for any other type."""
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind == "f":
        return column.to_numpy(dtype=f"f{column.dtype.itemsize}", na_value=np.nan)
    if column.dtype.kind in "biu":
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    return None


def holds_names(column: pd.Series) -> bool:
    """Whether its type says that its values are names, even those that look like numbers."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if pd.api.types.infer_dtype(column) != "string":
        return False
    cells = column.dropna().drop_duplicates()
    return bool(cells.str.fullmatch(r"\d*").all() and cells.str.fullmatch(CODE).any())


def texts_of(column: pd.Series) -> list[str]:
    """Each cell's text, by which it is named in categories, ids and messages. A gap has none."""
    if column.dtype in (object, np.float16):  # neither can always be factorized
        return list(map(text_of, column))
    codes, distinct = pd.factorize(column)
    texts = [*map(text_of, distinct.array), ""]
    return [texts[code] for code in codes.tolist()]


def text_of(cell: Any) -> str:
    """One cell's text."""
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
    if isinstance(cell, float | np.floating) and cell.is_integer() and abs(float(cell)) < EXACT:
        return str(int(cell))  # whole numbers become floats wherever their column has a gap
    return unambiguous(str(cell))
