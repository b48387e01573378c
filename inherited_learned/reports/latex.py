"""Set a grid of text as LaTeX tables, each of which fits on a page. They need only booktabs and graphicx.

A float cannot break across pages, and a longtable can be neither scaled nor set in two columns. So the lines are
counted here, and a long table is continued in further floats.
"""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field

from inherited_learned.reports.latex_text import escaped, paragraph, printable

Lines = list[str]  # of one cell
Note = tuple[str, str]  # its text, and any command that follows it

_PAGE_LINES = 32  # of rows and notes: what a 12-point article has room for, below a caption and a header
_NOTE_WIDTH = 70  # the characters of a note that take the height of a row, in a narrow column
_LONGEST_NOTE = 1000  # a longer one is cut into paragraphs
_PAGE_WIDTH = 90  # characters; a wider table has its cells wrapped, and is then scaled down
_WIDEST = 170  # beyond which it would be too small to read, and its columns are continued in another table
_CELL_WIDTHS = (60, 40, 32, 24)  # the last still holds a mean with its interval
_CELL_LINES = 8  # a longer cell is wider instead


@dataclass
class _Part:
    """What one float holds."""

    header: list[Lines]
    rows: list[list[Lines]] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    @property
    def height(self) -> float:
        """In lines. A table that is scaled down to the page's width is lower too."""
        rows = [self.header, *self.rows]
        scale = _PAGE_WIDTH / max(sum(_widths(rows)), _PAGE_WIDTH)
        return scale * sum(map(_row_height, rows)) + sum(map(_note_height, self.notes))


def latex_notice(name: str, title: str, note: Note) -> str:
    """A table with nothing but a note, on one line."""
    return rf"\begin{{table}}\raggedright{_caption(name, title)}{_note(note)}\end{{table}}" + "\n"


def latex_table(name: str, title: str, grid: Sequence[Sequence[str]], notes: Sequence[Note]) -> str:
    """The first row of `grid` is the header, which each continuation repeats. The label is tab:NAME."""
    lines = ["% Needs the packages booktabs and graphicx."]
    for index, part in enumerate(_parts(grid, notes)):
        lines.append(r"\begin{table}\raggedright")
        if index == 0:
            lines.append(_caption(name, title))
        else:
            lines.append(rf"{{\centering\tablename~\ref{{tab:{name}}}, continued\par}}\smallskip")
        if part.rows:
            lines += _tabular(part)
        lines.append(r"\smallskip\footnotesize")
        lines += [_note(note) + r"\par" for note in part.notes]
        lines.append(r"\end{table}")
        if index > 0:
            lines.append(r"\clearpage")  # LaTeX can keep only so many floats waiting
    return "\n".join(lines) + "\n"


def _caption(name: str, title: str) -> str:
    return rf"\caption{{{paragraph(title)}}}\label{{tab:{name}}}"


def _note(note: Note) -> str:
    text, command = note
    return paragraph(text) + (rf" \texttt{{{paragraph(command)}}}" if command else "")


def _tabular(part: _Part) -> list[str]:
    return [
        r"{\centering\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * len(part.header)}}}",
        r"\toprule",
        _row(part.header),
        r"\midrule",
        *map(_row, part.rows),
        r"\bottomrule",
        r"\end{tabular}}\par}",
    ]


def _row(cells: list[Lines]) -> str:
    texts = []
    for lines in cells:
        text = r"\\\quad ".join(map(escaped, lines))
        texts.append(rf"\begin{{tabular}}[t]{{@{{}}l@{{}}}}{text}\end{{tabular}}" if len(lines) > 1 else text)
    return " & ".join(texts) + r" \\"


def _parts(grid: Sequence[Sequence[str]], notes: Sequence[Note]) -> list[_Part]:
    parts = []
    for header, *rows in _column_blocks(_wrapped(grid)):
        parts.append(_Part(header))
        for row in rows:
            if _Part(header, [*parts[-1].rows, row]).height > _PAGE_LINES:
                parts.append(_Part(header))
            parts[-1].rows.append(row)
    for note in _short(notes):
        if parts[-1].height + _note_height(note) > _PAGE_LINES:
            parts.append(_Part([]))
        parts[-1].notes.append(note)
    return parts


def _wrapped(grid: Sequence[Sequence[str]]) -> list[list[Lines]]:
    """With cells as wide as lets the table fit, or else as narrow as they may be."""
    texts = [[printable(text) for text in row] for row in grid]
    for width in _CELL_WIDTHS:
        rows = [[_lines(text, width) for text in row] for row in texts]
        if sum(_widths(rows)) <= _PAGE_WIDTH:
            break
    return rows


def _lines(text: str, width: int) -> Lines:
    """A word, which may be a number, is broken only if it is longer than the widest cell."""
    longest_word = max(map(len, text.split()), default=0)
    width = max(width, min(longest_word, _CELL_WIDTHS[0]), len(text) // _CELL_LINES)
    return textwrap.wrap(text, width, break_on_hyphens=False) or [""]


def _widths(rows: list[list[Lines]]) -> list[int]:
    """Of each column, with the space between two."""
    return [2 + max(len(line) for cell in column for line in cell) for column in zip(*rows, strict=True)]


def _column_blocks(rows: list[list[Lines]]) -> list[list[list[Lines]]]:
    """The table, or several that share its columns out. Each has the rows' labels, and numbers, since labels repeat."""
    widths = _widths(rows)
    if sum(widths) <= _WIDEST or len(widths) <= 2:
        return [rows]
    blocks = [[0, 1]]
    for column in range(2, len(widths)):
        if sum(widths[each] for each in [*blocks[-1], column]) > _PAGE_WIDTH:
            blocks.append([0])
        blocks[-1].append(column)
    numbers = ["Row", *map(str, range(1, len(rows)))]
    numbered = list(zip(numbers, rows, strict=True))
    return [[[[number], *(row[column] for column in block)] for number, row in numbered] for block in blocks]


def _short(notes: Sequence[Note]) -> list[Note]:
    found = []
    for text, command in notes:
        *first, last = textwrap.wrap(printable(text), _LONGEST_NOTE) or [""]
        found += [(piece, "") for piece in first]
        found.append((last, command))
    return found


def _row_height(cells: list[Lines]) -> int:
    return max(map(len, cells), default=0)


def _note_height(note: Note) -> int:
    return 1 + len(" ".join(note)) // _NOTE_WIDTH
