"""What a cell holds: a number, nothing, or a word."""

import math
import re
from collections.abc import Collection, Iterable

_MISSING = {"", "n/a", "n.a.", "nan", "-nan", "<na>", "#n/a", "#null!", "[]", "-", "--", "–", "—", ".", "?"}
# Among numbers these are gaps. Among words they may be meant: a cue of "none", or the syllable "na".
BLANK_WORDS = frozenset({"none", "null", "na", "missing"})
# A data frame has gaps of its own, so among its words these are meant too: North America, or a full stop.
TYPED_WORDS = frozenset({"NA", "-", "--", "–", "—", ".", "?"})
# Spreadsheets write these in the user's language.
_TRUTHS = {
    **dict.fromkeys(["true", "wahr", "vrai", "verdadero", "vero", "waar"], 1.0),
    **dict.fromkeys(["false", "falsch", "faux", "falso", "onwaar"], 0.0),
}
_TYPOGRAPHY = str.maketrans("−–’\u00a0\u2009\u202f０１２３４５６７８９．－＋", "--'   0123456789.-+")
_PLAIN = re.compile(r"[+-]?(?:[0-9]+(?:([.,])[0-9]*)?|([.,])[0-9]+)(?:[eE][+-]?[0-9]+)?")
_EITHER = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}([., '])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)([.,])[0-9]*)?")
_OTHER_MARK = {".": ",", ",": "."}


def is_missing(cell: str) -> bool:
    """Whether the cell is empty, or holds a usual mark for a gap."""
    return cell == "NA" or cell.casefold() in _MISSING


def truth_value(cell: str) -> float | None:
    """1 or 0 for a spelling of true or false, and otherwise None."""
    return _TRUTHS.get(cell.casefold())


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    cell = _plainly(cell)
    return bool(_PLAIN.fullmatch(cell) or _GROUPED.fullmatch(cell))


def decimal_marks(cells: Iterable[str]) -> frozenset[str]:
    """The decimal marks that these cells prove: `0,5` and `1.234,5` prove the comma, and `1,234` proves nothing."""
    marks: set[str | None] = set()
    for cell in map(_plainly, cells):
        if marks.issuperset(mark for mark in ".," if mark in cell) or _EITHER.fullmatch(cell):
            continue
        if match := _PLAIN.fullmatch(cell):
            marks.add(match[1] or match[2])
        elif match := _GROUPED.fullmatch(cell):
            marks.add(match[2] or _OTHER_MARK.get(match[1]))
    return frozenset(mark for mark in marks if mark)


def number(cell: str, marks: Collection[str]) -> float | None:
    """The cell's value, None if it is no number, or NaN if it hangs on a decimal mark that `marks` leaves open."""
    cell = _plainly(cell)
    if match := _EITHER.fullmatch(cell):
        if len(marks) != 1:
            return math.nan
        return float(cell.replace(match[1], "." if match[1] in marks else ""))
    if _PLAIN.fullmatch(cell):
        return float(cell.replace(",", "."))
    if match := _GROUPED.fullmatch(cell):
        # A spreadsheet that expects decimal commas turns 1.234567 into 1.234.567, and leaves 0.5 beside it.
        return math.nan if match[1] in marks else float(cell.replace(match[1], "").replace(",", "."))
    return None


def unambiguous(printed: str) -> str:
    """A number as Python prints it, such that no decimal mark could read it as thousands: `1.234` gains a zero."""
    return printed + "0" if _EITHER.fullmatch(printed) else printed


def _plainly(cell: str) -> str:
    return cell if cell.isascii() else cell.translate(_TYPOGRAPHY)
