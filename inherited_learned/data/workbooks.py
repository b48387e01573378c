"""Find the table in an Excel workbook, and refuse one whose rows or values would be passed over."""

import io
import re
import zipfile
from collections.abc import Sequence
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from inherited_learned.data.cells import is_missing, is_number
from inherited_learned.data.frames import text_of
from inherited_learned.data.headers import Header, Spellings, find_header, key, places_of
from inherited_learned.data.long_ids import EXACT
from inherited_learned.errors import InputError

_FORMULA = re.compile(rb"<(\w+:)?f[ >/]")
_UNCALCULATED = re.compile(rb'fullCalcOnLoad="(1|true)"')
_EXCEL_EXACT = 10**15  # Excel keeps 15 digits
_MOST_IDS = 0.8  # a column that has this share of the table's participants is their column
_ONE_SHEET = "Put all the rows on one sheet, or save each sheet as a file of its own."


def read_workbook(
    path: Path, content: bytes, required: Sequence[str], spellings: Spellings, *, headerless: bool, limit: int
) -> str:
    """As CSV, with a line for each row: the sheet that has the columns, or else the one that lacks the fewest."""
    sheets = _sheets(path, content, limit)
    if not sheets:
        return ""
    texts = {name: sheet.to_csv(header=False, index=False, lineterminator="\n") for name, sheet in sheets.items()}
    headers = {name: find_header(text, required, spellings, in_comments=True) for name, text in texts.items()}
    chosen, *others = sorted(sheets, key=lambda name: len(headers[name].missing))
    header = headers[chosen]
    if not header.missing:
        places = places_of(path, header, spellings)
    elif headerless:
        header = Header(0, ",", [], list(required))
        places = {name: place for place, name in enumerate(required)}
    else:
        return texts[chosen]
    for name in others:
        if not headers[name].missing:
            raise InputError(f"The sheets {chosen!r} and {name!r} of {path} both have the columns. {_ONE_SHEET}")
        if _continues(sheets[chosen][header.line :], places, sheets[name], headers[name], required):
            raise InputError(
                f"The sheet {name!r} of {path} has rows like those of {chosen!r}, but no column named "
                f"{', '.join(headers[name].missing)}, so it would not be read. {_ONE_SHEET}"
            )
    for row, column, cell in _unsaved_formulas(content, chosen):
        if row > header.line and column - 1 in places.values():
            raise InputError(
                f"{path}, row {row}: the formula in {cell} has no saved value. Open the workbook in a spreadsheet "
                "program, calculate it and save it."
            )
    return texts[chosen]


def _sheets(path: Path, content: bytes, limit: int) -> dict[str, pd.DataFrame]:
    """Each sheet that is not empty, as text."""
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
    return {name: sheet.apply(_texts) for name, sheet in sheets.items() if not sheet.empty}


def _texts(column: pd.Series) -> pd.Series:
    """Long numbers that were rounded are written as the floats that they are, so that they cannot pass for ids."""
    texts = column.map(lambda cell: " ".join(text_of(cell).splitlines()))
    long = {row: cell for row, cell in column.items() if isinstance(cell, int) and cell >= _EXCEL_EXACT}
    if all(cell % 10 == 0 or (cell >= EXACT and float(cell) == cell) for cell in long.values()):
        for row, cell in long.items():
            texts[row] = np.format_float_scientific(float(cell), trim="0")
    return texts


def _continues(
    table: pd.DataFrame, places: dict[str, int], sheet: pd.DataFrame, header: Header, required: Sequence[str]
) -> bool:
    """Whether another sheet holds more of the table: half of its columns, by name or by values, or its very layout."""
    theirs = {key(cell): place for place, cell in enumerate(header.cells)} if header.separator == "," else {}
    owner = min(required, key=lambda name: _changes(table[places[name]]))  # the participant, or the episode
    same_layout, ids = _layout(table) == _layout(sheet), table[places[owner]]
    names, contents = _values(ids), [_values(column[1:]) for _, column in sheet.items()]  # less any header
    alike = [name for name in required if key(name) in theirs or _has_its_values(table[places[name]], contents)]
    if 2 * len(alike) < len(required) and not same_layout:
        return False
    # A sheet of ages or totals shares columns too, but has far fewer rows for each participant.
    if key(owner) in theirs:
        rows = _rows_for_each(sheet[header.line :][theirs[key(owner)]])
    elif same_layout:
        rows = _rows_for_each(sheet[places[owner]])
    elif naming := [at for at, other in enumerate(contents) if len(other & names) >= _MOST_IDS * len(names)]:
        rows = _rows_for_each(sheet.iloc[:, naming[0]])
    else:  # it does not say whose rows they are
        rows = len(sheet)
    return 4 * rows >= _rows_for_each(ids)


def _changes(column: pd.Series) -> int:
    """How often it differs from the row before."""
    return int((column != column.shift()).sum())


def _values(column: pd.Series) -> set[str]:
    return {cell for cell in column if not is_missing(cell)}


def _has_its_values(column: pd.Series, contents: Sequence[set[str]]) -> bool:
    """Whether some other column varies, and mostly within this one's values, as a renamed column of choices does."""
    values = _values(column)
    return any(len(other) > 1 and 2 * len(other & values) >= len(other) for other in contents)


def _layout(sheet: pd.DataFrame) -> list[bool]:
    """For each column, whether it is mostly numbers."""
    layout = []
    for _, column in sheet.items():
        cells = [cell for cell in column.tail(100) if not is_missing(cell)]
        layout.append(2 * sum(map(is_number, cells)) > len(cells))
    return layout


def _rows_for_each(cells: pd.Series) -> float:
    """How many further rows share the value that a row has in this column, on average."""
    counts = cells[cells != ""].value_counts()
    return float((counts * (counts - 1)).sum() / max(counts.sum(), 1))


def _unsaved_formulas(content: bytes, sheet: str) -> list[tuple[int, int, str]]:
    """The row, column and name of each cell whose formula no program has calculated."""
    from openpyxl import load_workbook

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if not any(_FORMULA.search(archive.read(name)) for name in archive.namelist() if "worksheets/" in name):
            return []
        is_uncalculated = _UNCALCULATED.search(archive.read("xl/workbook.xml"))
    with (
        closing(load_workbook(io.BytesIO(content), read_only=True)) as written,
        closing(load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as saved,
    ):
        results = []
        for book in (written, saved):
            book[sheet].reset_dimensions()  # the size that a sheet states may be wrong
        for cells, values in zip(written[sheet].rows, saved[sheet].rows, strict=True):
            results += [value for cell, value in zip(cells, values, strict=True) if cell.data_type == "f"]
    # XlsxWriter saves 0 for every formula, and asks for a calculation when the workbook is opened.
    if not (is_uncalculated and all(cell.value == 0 for cell in results)):
        results = [cell for cell in results if cell.value is None and cell.data_type != "str"]  # "str" is a saved ""
    return [(cell.row, cell.column, cell.coordinate) for cell in results]
