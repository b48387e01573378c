"""Find a table's header, and with it the separator and the place of each column."""

import csv
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from inherited_learned.errors import InputError, suggest

SEPARATORS = ",;\t| "
MAX_TITLE_ROWS = 200

Spellings = Mapping[str, Sequence[str]]  # each column's own name, then its other names


class MissingColumns(InputError):
    """A table lacks the columns in `names`."""

    names: Sequence[str] = ()


@dataclass(frozen=True)
class Header:
    """The row that names a table's columns, or the nearest thing to it."""

    line: int  # 0 where the columns' names are in no row, as in a data frame
    separator: str
    cells: list[str]
    missing: list[str]  # the required names that it lacks


def key(name: str) -> str:
    """A name without what people and programs change: R, for one, turns `Trial type` into `Trial.type`."""
    return re.sub(r"[\s_.-]+", "_", unicodedata.normalize("NFC", name).strip().lstrip("#").strip().casefold())


def split(line: str, separator: str) -> list[str]:
    """One line's cells, without their quotes and padding."""
    line = line.replace("\t", " ").strip() if separator == " " else line
    cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def find_header(text: str, required: Sequence[str], spellings: Spellings, *, in_comments: bool) -> Header:
    """The row that is most like a header."""
    keys = {name: {key(other) for other in spellings[name]} for name in required}
    best, best_rank = Header(0, ",", [], list(required)), (len(required) + 1, False, False, 0)
    for number, line in enumerate(text.split("\n", MAX_TITLE_ROWS + 1)[: MAX_TITLE_ROWS + 1], start=1):
        comment = line.lstrip().startswith("#")
        for separator in SEPARATORS if in_comments or not comment else "":
            cells = split(line.lstrip().removeprefix("#") if comment else line, separator)
            present = {key(cell) for cell in cells}
            missing = [name for name in required if not keys[name] & present]
            # A title or a comment may mention the columns too, so a row of separated cells comes before either.
            rank = (len(missing), comment, separator == " " or len(cells) < 2, -len(cells) if missing else 0)
            if rank < best_rank:
                best, best_rank = Header(number, separator, cells, missing), rank
        if best_rank == (0, False, False, 0):
            break
    return best


def named_header(names: list[str], required: Sequence[str], spellings: Spellings) -> Header:
    """For a table whose columns have these names."""
    present = {key(name) for name in names}
    return Header(0, ",", names, [name for name in required if not present & set(map(key, spellings[name]))])


def places_of(path: Path, header: Header, spellings: Spellings) -> dict[str, int]:
    """Where each named column is, if it is there."""
    if header.missing:
        names = [cell for cell in header.cells if cell and cell not in spellings]
        hint = suggest(header.missing[0], [name[:40] for name in names[:30]]) if names else "Add it to the header."
        error = MissingColumns(f"{path} has no column named {', '.join(header.missing)}. {hint}")
        error.names = header.missing
        raise error
    where = f"{path}, row {header.line}" if header.line else path
    keys, places = [key(cell) for cell in header.cells], {}
    for name, others in spellings.items():
        wanted = {key(name)} if key(name) in keys else {key(other) for other in others}
        # The exact name comes first, since X (R's row numbers) and x (a position) often share a table.
        found = [place for place, cell in enumerate(header.cells) if cell == name]
        found = found or [place for place, cell in enumerate(keys) if cell in wanted]
        if len({keys[place] for place in found}) > 1:
            rivals = " and ".join(header.cells[place] for place in found)
            raise InputError(f"{where}: {rivals} could each be the column {name}. Rename the right one to {name}.")
        if len(found) > 1:
            raise InputError(f"{where}: two columns are named {header.cells[found[0]]}. Rename or remove one.")
        if found:
            places[name] = found[0]
    return places
