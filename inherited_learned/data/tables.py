"""Read a table as people save it, in any format. Every reader of tables in the project starts here."""

import csv
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from inherited_learned.data.cells import decimal_marks, is_missing, is_number
from inherited_learned.data.headers import (
    SEPARATORS,
    Header,
    Spellings,
    find_header,
    key,
    named_header,
    places_of,
    split,
)
from inherited_learned.data.text import decoded, is_workbook, unpacked
from inherited_learned.data.text_table import TextTable
from inherited_learned.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_BYTES = 200 * 2**20
_SAMPLE_ROWS = 1000
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
_COUNTER = re.compile(r"trial|step|frame|sample|time|index|^(t|n|i|row)$")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_JSON = re.compile(r'\s*(\[\s*)*\{\s*"')  # whatever the file's name: JATOS, for one, saves it as .txt
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_DOUBTFUL = "it may be data or a comment. Remove the # if it is data, and the row if it is not."


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    aliases: Mapping[str, Sequence[str]] | None = None,
    headerless: bool = False,
    charset: str | None = None,
) -> TextTable:
    """The named columns of a text, Excel, Parquet or JSON file, as stripped text.

    The header is the first row that has every required name, whatever their case. Finding it settles the separator
    and passes over title rows. Empty rows, `#` comment rows and repeats of the header are skipped. `aliases` gives a
    column's other names. With `headerless`, a file with no header is read as the required columns, in their order.
    `charset` names the file's encoding, if that is not UTF-8, UTF-16 or Windows-1252.
    """
    content = unpacked(path, read_limited(path), MAX_BYTES)
    spellings = {name: [name, *(aliases or {}).get(name, ())] for name in (*required, *optional)}
    # Only these formats need pandas, which is slow to load.
    if content.startswith(b"PAR1\x15") or path.suffix.lower() == ".parquet":
        from inherited_learned.data.frames import read_parquet

        return table_of(read_parquet(path, content), path, required, spellings)
    if is_workbook(content):
        from inherited_learned.data.workbooks import read_workbook

        text = read_workbook(path, content, required, spellings, headerless=headerless, limit=MAX_BYTES)
    else:
        text = decoded(path, content, charset)
    if not text.strip():
        raise InputError(f"{path} is empty: it has no rows of data.")
    if _JSON.match(text) or (_JSON_SUFFIXES & set(path.suffixes) and re.search(r"^[\[{]", text, re.MULTILINE)):
        from inherited_learned.data.json_tables import read_json

        frame = read_json(path, text, lambda names: not named_header(names, required, spellings).missing)
        # Experiments in a browser often save every value as text, so JSON's text is read as a CSV's is.
        return replace(table_of(frame, path, required, spellings), categorical=frozenset(), typed=False)
    return _read_text(path, text, required, spellings, headerless)


def table_of(frame: "DataFrame", path: Path, required: Sequence[str], spellings: Spellings) -> TextTable:
    """The named columns of a data frame. `path` names it in errors. Empty rows are skipped, and none is a comment."""
    from inherited_learned.data.frames import holds_names, numbers_of, texts_of, with_named_index

    frame = with_named_index(frame)
    names = [str(name).strip() for name in frame.columns]
    places = places_of(path, named_header(names, required, spellings), spellings)
    filled = frame.notna().any(axis=1).to_numpy()
    if not filled.any():
        raise InputError(f"{path} has no rows of data.")
    series = {name: frame.iloc[filled, place] for name, place in places.items()}
    numbers = {name: numbers_of(column) for name, column in series.items()}
    return TextTable(
        path,
        columns={name: texts_of(column) for name, column in series.items()},
        rows=(np.flatnonzero(filled) + 1).tolist(),
        names=names,
        numbers={name: values for name, values in numbers.items() if values is not None},
        categorical=frozenset(name for name, column in series.items() if holds_names(column)),
        typed=True,
    )


def _read_text(path: Path, text: str, required: Sequence[str], spellings: Spellings, headerless: bool) -> TextTable:
    header = find_header(text, required, spellings, in_comments=not headerless)
    lines = text.split("\n")
    if headerless and len(header.missing) == len(required):
        return _read_headerless(path, lines, required)
    places = places_of(path, header, spellings)
    comments: list[tuple[int, list[str]]] = []
    sample = list(islice(_records(path, lines, header, places, comments), _SAMPLE_ROWS))
    if not sample:
        cause = " Rows that begin with # are comments: remove it from any that is data." if comments else ""
        raise InputError(f"{path} has a header but no rows of data.{cause}")
    if _has_row_names(header, [cells for _, cells in sample], lines[sample[0][0] - 1]):
        if not any(cells[-1] for _, cells in sample):
            raise InputError(
                f"{path}, row {sample[0][0]}: each row either starts with a row name or ends with a spare separator. "
                "Add a cell at that end of the header."
            )
        header = replace(header, cells=["", *header.cells])
        places = places_of(path, header, spellings)
    columns = zip(*(cells + [""] * (len(header.cells) - len(cells)) for _, cells in sample), strict=False)
    numeric = (column for column in map(set, columns) if all(is_number(cell) or is_missing(cell) for cell in column))
    marks = frozenset().union(*map(decimal_marks, numeric))
    return TextTable(path, *_collect(path, lines, header, places), marks, header.separator, header.cells)


def read_limited(path: Path) -> bytes:
    """A data file's bytes, refusing at once what is missing or too large."""
    try:
        size = path.stat().st_size
        if size > MAX_BYTES:
            raise InputError(f"{path} has {size >> 20} MB, and the limit is {MAX_BYTES >> 20} MB. Use a part of it.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _records(
    path: Path, lines: list[str], header: Header, places: dict[str, int], comments: list[tuple[int, list[str]]]
) -> Iterator[tuple[int, list[str]]]:
    """The line and the cells of each row that holds data. Those of the comments are added to `comments`."""
    separator, width, end = header.separator, len(header.cells), header.line
    body = islice(lines, header.line, None)
    tidy = (line.replace("\t", " ").strip() for line in body) if separator == " " else body
    reader = csv.reader((line + "\n" for line in tidy), delimiter=separator, skipinitialspace=True)
    names = {place: key(header.cells[place]) for place in places.values()}
    # Comparing every row with the header in full would double the time.
    telltales = {spelling.casefold() for name, place in places.items() for spelling in (name, header.cells[place])}
    first = min(names)
    try:
        for raw in reader:
            line, end = end + 1, header.line + reader.line_num
            if end > line and any("\n" in cell and cell.count(separator) >= width - 1 for cell in raw):
                raise InputError(f"{path}, row {line}: a quote opens here and takes in later rows. Close or remove it.")
            cells = list(map(str.strip, raw))
            if not any(cells):
                continue
            if cells[0].startswith("#") and _is_comment(cells, separator, width):
                comments.append((line, cells))
                continue
            if len(cells) > first and cells[first].casefold() in telltales:
                if len(cells) > max(names) and all(key(cells[place]) == name for place, name in names.items()):
                    continue
                if set(names.values()) <= set(map(key, cells)):
                    raise InputError(f"{path}, row {line}: a second header moves the columns. Split the file here.")
            yield line, cells
    except csv.Error as error:
        raise InputError(f"{path}, row {end + 1}: {error}. Check for an open quote.") from error


def _is_comment(cells: list[str], separator: str, width: int) -> bool:
    if _SPREADSHEET_ERROR.fullmatch(cells[0]):
        return False
    spaced = cells[0].startswith(("# ", "##")) or (separator == " " and cells[0] == "#")
    return spaced or (width > 1 and not any(cells[1:]))


def _has_row_names(header: Header, rows: list[list[str]], first_line: str) -> bool:
    """R's `write.table` starts each row with a name, and gives that column no cell in the header."""
    if any(len(cells) != len(header.cells) + 1 for cells in rows):
        return False
    names = [cells[0] for cells in rows]
    if first_line.startswith('"'):
        return len(set(names)) == len(names)
    # Unquoted decimal commas add a cell to each row too.
    if header.separator == "," and not any("." in decimal_marks(cells) for cells in rows):
        return False
    if _COUNTER.search(key(header.cells[0])) and names != [cells[1] for cells in rows]:
        return False  # the count is the header's own first column
    return any(names == [str(count + start) for count in range(len(names))] for start in (0, 1))


def _collect(
    path: Path, lines: list[str], header: Header, places: dict[str, int]
) -> tuple[dict[str, list[str]], list[int]]:
    columns: dict[str, list[str]] = {name: [] for name in places}
    sinks = [(columns[name].append, place) for name, place in places.items()]
    width, rows, hashed, comments = len(header.cells), [], [], list[tuple[int, list[str]]]()
    previous = last = ""
    for line, cells in _records(path, lines, header, places, comments):
        if len(cells) != width:
            if any(cells[width:]):
                raise InputError(f"{path}, row {line}: it has more cells than the header. Quote cells or remove some.")
            if header.separator == " " and len(cells) < width:
                raise InputError(
                    f"{path}, row {line}: a cell is missing, and spaces cannot show which. Write NA there."
                )
            cells += [""] * (width - len(cells))
        if cells[0].startswith("#") and not _SPREADSHEET_ERROR.fullmatch(cells[0]):
            hashed.append(line)
        for append, place in sinks:
            append(sys.intern(cells[place]))  # most cells repeat, and sharing them halves the memory
        rows.append(line)
        previous, last = last, cells[0]
    if 0 < len(hashed) < len(rows):
        raise InputError(f"{path}, row {hashed[0]}: {_DOUBTFUL}")
    seen = {place: set(columns[name]) - {""} for name, place in places.items()} if comments else {}
    for line, cells in comments:
        if _is_like_data(cells, width, seen) or (hashed and len(cells) == width and " " not in cells[0]):
            raise InputError(f"{path}, row {line}: {_DOUBTFUL}")
    if _SUMMARY.fullmatch(last) and previous and last != previous:
        raise InputError(f"{path}, row {rows[-1]}: {last!r} looks like a summary of the rows above. Remove that row.")
    return columns, rows


def _is_like_data(cells: list[str], width: int, seen: Mapping[int, set[str]]) -> bool:
    """Whether a comment has a cell for each column in use, with a number or a known value in one of them."""
    if len(cells) <= max(seen) or any(cells[width:]):
        return False
    return any(is_number(cells[place]) or cells[place] in values for place, values in seen.items())


def _read_headerless(path: Path, text: list[str], names: Sequence[str]) -> TextTable:
    bare = (re.sub(r"(^|\s)#.*|^sep=.$", "", line) for line in text)
    lines = {count: line for count, line in enumerate(bare, start=1) if line.strip(SEPARATORS)}
    if not lines:
        raise InputError(f"{path} has no rows of data. Rows that begin with # are comments.")
    first = next(iter(lines.values()))
    separator = next((mark for mark in SEPARATORS if mark in first.strip()), " ")
    rows = [split(line.rstrip(separator + " "), separator) for line in lines.values()]
    fix = f"Add a header that names: {', '.join(names)}."
    for line, cells in zip(lines, rows, strict=True):
        if len(cells) != len(names):
            raise InputError(f"{path}, row {line}: it has {len(cells)} cells, not {len(names)}, and no header. {fix}")
    if len(rows) > 1 and not any(map(is_number, rows[0])) and all(all(map(is_number, cells)) for cells in rows[1:]):
        raise InputError(f"{path}, row {next(iter(lines))}: {first.strip()!r} is not a known header. {fix}")
    columns = {name: [cells[place] for cells in rows] for place, name in enumerate(names)}
    known = {cell for cells in rows for cell in cells}
    for line, comment in enumerate(text, start=1):
        cells = split(comment, separator) if line not in lines else []
        if len(cells) == len(names) and cells[0] != "#" and known.intersection(cells):
            raise InputError(f"{path}, row {line}: {_DOUBTFUL}")
    return TextTable(path, columns, list(lines), separator=separator)
