"""Refuse a file that is among the others twice, whose episodes would be both trained on and held out."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from itertools import combinations
from pathlib import Path

from inherited_learned.data.cells import is_missing, number
from inherited_learned.data.headers import key
from inherited_learned.data.text_table import TextTable
from inherited_learned.errors import InputError

_COPY_MARK = re.compile(r"^copy of |(\s*\(\d+\)|[ _-]+copy( \d+)?)+$", re.IGNORECASE)
_FEWEST_ROWS = 10  # shorter files may be equal by chance
_EDITED = 0.1  # the share of its rows in which a file that is named as a copy may differ


def refuse_repeated_files(tables: Sequence[TextTable], reread: Callable[[int, list[str]], TextTable]) -> None:
    """`reread` gives other columns of a table, since people who saw the same stimuli may differ only in those."""

    @cache
    def whole(index: int) -> dict[str, list[str]]:
        counts = Counter(map(key, tables[index].names))
        names = [name for name in tables[index].names if key(name) and counts[key(name)] == 1]
        try:
            columns = reread(index, names).columns
        except InputError:  # a fault in a column that is not in use
            columns = tables[index].columns
        return {key(name): cells for name, cells in columns.items()}

    alike: dict[Hashable, list[int]] = defaultdict(list)
    for index, table in enumerate(tables):
        alike[_original(table.path)].append(index)
        if len(table.rows) >= _FEWEST_ROWS:
            start = [cell for cells in table.columns.values() for cell in cells[:_FEWEST_ROWS]]
            alike[tuple(map(_value, start))].append(index)
    for shared, indices in alike.items():
        spare = _EDITED if isinstance(shared, Path) else 0
        for first, second in combinations(indices, 2):
            if not _agree(tables[first].columns, tables[second].columns, spare):
                continue
            if _agree(whole(first), whole(second), spare):
                raise InputError(
                    f"{tables[first].path} and {tables[second].path} hold the same rows, which would count twice. "
                    "Remove the copy."
                )


def _original(path: Path) -> Path:
    """Without its extension, and without what a browser or a file manager adds to the name of a copy."""
    return path.parent / _COPY_MARK.sub("", path.stem)


def _agree(first: dict[str, list[str]], second: dict[str, list[str]], spare: float) -> bool:
    """Whether the columns that both have are equal as far as the shorter table goes, but for a share of its rows."""
    names = [name for name in first if name in second]
    differing = set()
    for name in names:
        allowed = spare * min(len(first[name]), len(second[name]))
        for row, (ours, theirs) in enumerate(zip(first[name], second[name], strict=False)):
            if ours != theirs and _value(ours) != _value(theirs):
                differing.add(row)
                if len(differing) > allowed:
                    return False
    return bool(names)


def _value(cell: str) -> str:
    """The same however a program saves the cell. Digits alone may be a long id, and stay as they are."""
    if is_missing(cell):
        return ""
    value = number(cell.replace(",", "."), ".")
    if value is None or cell.isdigit():
        return cell.casefold()
    return f"{value:.12g}"
