"""Write CSV in which users' text stays text when a spreadsheet opens it."""

import csv
import io
from collections.abc import Iterable, Sequence

_FORMULA = tuple("=+-@\t\r")


def as_text(value: object) -> object:
    """A spreadsheet would run text that starts like a formula, so that gets an apostrophe."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA) else value


def from_text(cell: str) -> str:
    """Undo `as_text`."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA) else cell


def csv_text(lines: Iterable[Sequence]) -> str:
    """The lines as CSV, with each value passed through `as_text`."""
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(map(as_text, line) for line in lines)
    return out.getvalue()
