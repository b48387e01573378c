"""Read a delimited text table as people save it. Every reader of tables in the project starts here."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer
import numpy as np

from inherited_learned.errors import InputError

MAX_BYTES = 200 * 2**20
_SEPARATORS = ",;\t| "
_MAX_TITLE_ROWS = 50
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
# Programs write 3 as 3.0, 3,00 or 3.000e+00. Three plain decimals are left out: 3,000 may mean three thousand.
_NUMBER = re.compile(r"[+-]?\d+(?:[.,](?:\d{0,2}|\d{4,})|(?:[.,]\d*)?[eE][+-]?\d{1,2})?")


@dataclass(frozen=True)
class TextTable:
    path: Path
    columns: dict[str, list[str]]
    rows: list[int]  # each record's line in the file, from 1

    def error(self, record: int, problem: str) -> InputError:
        return InputError(f"{self.path}, row {self.rows[record]}: {problem}")

    def text(self, column: str) -> list[str]:
        values = self.columns[column]
        if "" in values:
            raise self.error(values.index(""), f"{column} is empty. Fill it in or remove the row.")
        return values

    def whole_numbers(self, column: str) -> np.ndarray:
        values = self.text(column)
        parsed = {}
        for value in dict.fromkeys(values):
            number = float(value.replace(",", ".")) if _NUMBER.fullmatch(value) else np.nan
            if not (number.is_integer() and abs(number) < 2**53):
                raise self.error(values.index(value), f"{column} is {value!r}. Write it as a plain whole number.")
            parsed[value] = int(number)
        return np.array([parsed[value] for value in values], dtype=np.int64)


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> TextTable:
    """The named columns as stripped text.

    The header is the first row that has every required name, whatever their case. Finding it settles the separator
    and passes over title rows. Empty rows, `#` comment rows and repeats of the header are skipped.
    """
    text = _decode(path)
    separator, header_line, header = _find_header(path, text, required)
    names = [name for name in (*required, *optional) if _key(name) in header]
    for name in names:
        if header.count(_key(name)) > 1:
            raise InputError(f"{path}, row {header_line}: two columns are named {name}. Rename or remove one.")
    places = [header.index(_key(name)) for name in names]
    table = TextTable(path, {name: [] for name in names}, [])
    stream = io.StringIO(text)
    for _ in range(header_line):
        stream.readline()
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            if not any(cells) or (cells[0].startswith("#") and len(cells) < len(header)):
                continue
            line = header_line + reader.line_num
            if any(cells[len(header) :]):
                raise InputError(f"{path}, row {line}: it has more cells than the header. Quote cells or remove some.")
            cells += [""] * (len(header) - len(cells))
            if all(_key(cells[place]) == header[place] for place in places):
                continue
            for name, place in zip(names, places, strict=True):
                table.columns[name].append(cells[place])
            table.rows.append(line)
    except csv.Error as error:
        raise InputError(f"{path}, row {header_line + reader.line_num}: {error}. Check for an open quote.") from error
    if not table.rows:
        raise InputError(f"{path} has a header but no rows of data.")
    return table


def read_limited(path: Path) -> bytes:
    """A data file's bytes, refusing at once what is missing or too large."""
    try:
        size = path.stat().st_size
        if size > MAX_BYTES:
            raise InputError(f"{path} has {size >> 20} MB, and the limit is {MAX_BYTES >> 20} MB. Use a part of it.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _decode(path: Path) -> str:
    content = read_limited(path)
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise InputError(f"{path} is a workbook or an archive. Save the table as CSV.")
    match = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if match is None:
        raise InputError(f"{path} is not text. Save the table as CSV in UTF-8.")
    return re.sub(r"\r+\n|\r", "\n", str(match)).replace("\ufeff", "").rstrip("\x1a")


def _key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().lstrip("#").strip().casefold())


def _find_header(path: Path, text: str, required: Sequence[str]) -> tuple[str, int, list[str]]:
    lines = text.split("\n", _MAX_TITLE_ROWS)[:_MAX_TITLE_ROWS]
    missing = list(required)
    for number, line in enumerate(lines, start=1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])
            header = [_key(cell) for cell in cells]
            absent = [name for name in required if _key(name) not in header]
            if not absent:
                return separator, number, header
            missing = min(missing, absent, key=len)
    raise InputError(f"{path} has no column named {', '.join(missing)}. Its header must name: {', '.join(required)}.")
