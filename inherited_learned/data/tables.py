"""Read a delimited text table as people save it. Every reader of tables in the project starts here."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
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


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    aliases: Mapping[str, Sequence[str]] | None = None,
    headerless: bool = False,
) -> TextTable:
    """The named columns as stripped text.

    The header is the first row that has every required name, whatever their case. Finding it settles the separator
    and passes over title rows. Empty rows, `#` comment rows and repeats of the header are skipped. `aliases` gives a
    column's other names. With `headerless`, a file with no header is read as the required columns, in their order.
    """
    text = _decode(path)
    spellings = {name: [name, *(aliases or {}).get(name, ())] for name in (*required, *optional)}
    separator, header_line, header, missing = _find_header(text, required, spellings, headerless)
    if missing and headerless and len(missing) == len(required):
        return _read_headerless(path, text, required)
    if missing:
        raise InputError(
            f"{path} has no column named {', '.join(missing)}. Its header must name: {', '.join(required)}."
        )
    found = _places(f"{path}, row {header_line}", header, spellings)
    names, places = list(found), list(found.values())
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


def _split(line: str, separator: str) -> list[str]:
    line = line.strip(" ").replace("\t", " ") if separator == " " else line
    cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _find_header(
    text: str, required: Sequence[str], spellings: Mapping[str, Sequence[str]], headerless: bool
) -> tuple[str, int, list[str], list[str]]:
    """The separator, line and cells of the row that is most like a header, and the names that it lacks."""
    best: tuple[str, int, list[str], list[str]] = (",", 0, [], list(required))
    for number, line in enumerate(text.split("\n", _MAX_TITLE_ROWS)[:_MAX_TITLE_ROWS], start=1):
        if headerless and line.lstrip().startswith("#"):
            continue
        for separator in _SEPARATORS:
            header = [_key(cell) for cell in _split(line.removeprefix("#"), separator)]
            absent = [name for name in required if not any(_key(other) in header for other in spellings[name])]
            if len(absent) < len(best[3]):
                best = (separator, number, header, absent)
    return best


def _places(where: str, header: list[str], spellings: Mapping[str, Sequence[str]]) -> dict[str, int]:
    places = {}
    for name, others in spellings.items():
        keys = {_key(name)} if _key(name) in header else {_key(other) for other in others}
        found = [place for place, cell in enumerate(header) if cell in keys]
        if len({header[place] for place in found}) > 1:
            rivals = " and ".join(header[place] for place in found)
            raise InputError(f"{where}: {rivals} could each be the column {name}. Rename the right one to {name}.")
        if len(found) > 1:
            raise InputError(f"{where}: two columns are named {header[found[0]]}. Rename or remove one.")
        if found:
            places[name] = found[0]
    return places


def _read_headerless(path: Path, text: str, names: Sequence[str]) -> TextTable:
    bare = (re.sub(r"(^|\s)#.*", "", line) for line in text.split("\n"))
    lines = {number: line for number, line in enumerate(bare, start=1) if line.strip(_SEPARATORS)}
    if not lines:
        raise InputError(f"{path} has no rows of data.")
    first = next(iter(lines.values()))
    separator = next((mark for mark in _SEPARATORS if mark in first.strip()), " ")
    rows = [_split(line.rstrip(separator), separator) for line in lines.values()]
    fix = f"Add a header that names: {', '.join(names)}."
    for number, cells in zip(lines, rows, strict=True):
        if len(cells) != len(names):
            raise InputError(f"{path}, row {number}: it has {len(cells)} cells, not {len(names)}, and no header. {fix}")
    numeric = [all(map(_NUMBER.fullmatch, cells)) for cells in rows]
    if len(rows) > 1 and all(numeric[1:]) and not any(map(_NUMBER.fullmatch, rows[0])):
        raise InputError(f"{path}, row {next(iter(lines))}: {first.strip()!r} is not a known header. {fix}")
    return TextTable(path, {name: [cells[place] for cells in rows] for place, name in enumerate(names)}, list(lines))
