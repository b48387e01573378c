"""Write a table as Markdown, LaTeX and CSV. Users' text, such as a mouse's name, stays text in all three."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from inherited_learned.data.spreadsheets import csv_text
from inherited_learned.reports.cells import Cell, Table
from inherited_learned.reports.latex import latex_notice, latex_table
from inherited_learned.reports.results import is_share_of_folds, joined

_RUN_WITH, _FILL = "run with ", "To fill it, run"


def _command(table: Table, where: str) -> str:
    """The one that fills all the table's gaps, if it has any."""
    command = joined(cell.command for _, cells in table.rows for cell in cells)
    return command and command + where


def _in_one_line(table: Table, where: str) -> tuple[str, str] | None:
    """What stands for a table that has no run at all, as (text, command)."""
    if not table.rows:
        return " ".join(filter(None, [*table.notes, table.origin])), ""
    has_values = any(cell.n or cell.mean is not None for _, cells in table.rows for cell in cells)
    command = _command(table, where)
    return (f"{table.origin} No run has its results. {_FILL}".strip(), command) if command and not has_values else None


def _qualifiers(cell: Cell) -> list[str]:
    return [
        *([f"n={cell.n}"] if cell.n else []),
        *cell.marks,
        *([f"{_RUN_WITH}{cell.changes}"] if cell.changes else []),
    ]


def _said_once(lists: Iterable[list[str]], fewest: int = 2) -> list[str]:
    """What all the lists have, taken out of them. Nothing is if there are fewer than `fewest`."""
    lists = list(lists)
    common = [each for each in lists[0] if all(each in other for other in lists)] if len(lists) >= fewest else []
    for qualifiers in lists:
        qualifiers[:] = [each for each in qualifiers if each not in common]
    return common


def _said_below(qualifiers: Collection[list[str]]) -> list[str]:
    """Notes on what holds for all the cells, and on the n that most have. Those are taken out of the cells' own."""
    common = _said_once(qualifiers, fewest=1)
    notes = [f"All our values: {', '.join(common)}."] if common else []
    counts = Counter(each[0] for each in qualifiers if each and each[0].startswith("n="))
    for usual, count in counts.most_common(1):
        if count > len(qualifiers) / 2:
            for each in (each for each in qualifiers if usual in each):
                each.remove(usual)
            notes.append(f"{usual} where no other n is given.")
    return notes


def _grid(table: Table, where: str) -> tuple[list[list[str]], list[tuple[str, str]]]:
    """The header and the rows as text, and the notes as (text, command)."""
    places = {(row, column): cell for row, (_, cells) in enumerate(table.rows) for column, cell in enumerate(cells)}
    own = {place: qualifiers for place, cell in places.items() if (qualifiers := _qualifiers(cell))}
    below, command, footnotes = _said_below(own.values()), _command(table, where), dict[tuple[str, str], int]()

    def qualified(text: str, qualifiers: list[str], *, is_gap: bool = False) -> str:
        """Changed settings, and the command, are too long for anything but a footnote."""
        notes = [(f"{each[0].upper()}{each[1:]}.", "") for each in qualifiers if each.startswith(_RUN_WITH)]
        notes += [(_FILL, command)] if is_gap else []
        short = ", ".join(each for each in qualifiers if not each.startswith(_RUN_WITH))
        numbers = (f"[{footnotes.setdefault(note, len(footnotes) + 1)}]" for note in notes)
        return " ".join(filter(None, [text, f"({short})" if short else "", *numbers]))

    of_rows = [_said_once(own[place] for place in own if place[0] == row) for row in range(len(table.rows))]
    cited = [any(cells[column].paper for _, cells in table.rows) for column in range(len(table.columns) - 1)]
    grid = [[table.columns[0]]]
    for column, heading in enumerate(table.columns[1:]):
        heading = qualified(heading, _said_once(own[place] for place in own if place[1] == column))
        grid[0] += [heading, "In the paper"] if cited[column] else [heading]
    for row, (label, cells) in enumerate(table.rows):
        grid.append([qualified(label, of_rows[row])])
        for column, cell in enumerate(cells):
            text = qualified(cell.text, own.get((row, column), []), is_gap=bool(cell.command))
            grid[-1] += [text, cell.paper] if cited[column] else [text]
    numbered = [(f"[{index}] {text}", command) for (text, command), index in footnotes.items()]
    return grid, [*((note, "") for note in (" ".join(below), *table.notes, table.origin) if note), *numbered]


def markdown_text(text: str) -> str:
    """Escaped, so that Markdown shows it as it is."""
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace("\n", " ")
    return re.sub(r"[\\`*|~$]|(?<=\])[(:]|(?<![^\W_])_|_(?![^\W_])", lambda match: "\\" + match[0], text)


def to_markdown(table: Table, where: str = "") -> str:
    """The table under its title, with its notes and the command that would fill its gaps."""
    if line := _in_one_line(table, where):
        title = table.title if table.title.endswith("?") else f"{table.title}."
        return f"**{markdown_text(title)}** {markdown_text(line[0])}" + (f" `` {line[1]} ``\n" if line[1] else "\n")
    grid, notes = _grid(table, where)
    lines = [f"| {' | '.join(map(markdown_text, row))} |" for row in grid]
    lines.insert(1, "|" + "---|" * len(grid[0]))
    below = [markdown_text(text) + (f"\n\n    {command}" if command else "") for text, command in notes]
    return "\n\n".join([f"## {markdown_text(table.title)}", "\n".join(lines), *below]) + "\n"


def to_latex(table: Table, where: str = "") -> str:
    """A `table` environment, or several if it is larger than a page. They need booktabs and graphicx."""
    title = table.title.split(": ", 1)[-1]
    if line := _in_one_line(table, where):
        return latex_notice(table.name, title, line)
    return latex_table(table.name, title, *_grid(table, where))


def to_csv(table: Table, where: str = "") -> str:
    """One line a cell, with unrounded numbers. Accuracies are fractions."""
    lines: list[Sequence] = [("row", "column", "ours", "mean", "sd", "n", "paper", "marks", "changes", "command")]
    command = _command(table, where)
    for label, cells in table.rows:
        # An interval or a share has no n of its own, but is from the same folds as the values beside it.
        of_folds = list(dict.fromkeys(mark for cell in cells for mark in cell.marks if is_share_of_folds(mark)))
        for heading, cell in zip(table.columns[1:], cells, strict=True):
            if cell.text or cell.paper:
                notes = (
                    "; ".join(cell.marks if cell.n else cell.marks or of_folds),
                    cell.changes,
                    cell.command and command,
                )
                lines.append((label, heading, cell.text, cell.mean, cell.sd, cell.n, cell.paper, *notes))
    if table.origin:
        lines = [(*lines[0], "origin"), *((*line, table.origin) for line in lines[1:])]
    return csv_text(lines)
