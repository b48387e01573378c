"""Write a table as Markdown, LaTeX and CSV. Users' text, such as a mouse's name, stays text in all three."""

import re
from collections.abc import Sequence

from inherited_learned.data.spreadsheets import csv_text
from inherited_learned.reports.cells import Cell, Table

_LATEX = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    **{sign: "{" + sign + "}" for sign in "[]"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "−": "$-$",
    "–": "--",
    "×": r"$\times$",
    "≈": r"$\approx$",
    "ρ": r"$\rho$",
    "σ": r"$\sigma$",
    "²": "$^2$",
    "Δ": r"$\Delta$",
    "\n": " ",
}


def _grid(table: Table, where: str) -> tuple[list[list[str]], list[tuple[str, str]]]:
    """The header and the rows as text, and the notes as (text, command)."""
    footnotes: dict[tuple[str, str], int] = {}

    def text_of(cell: Cell) -> str:
        text = cell.text + (f" ({', '.join([f'n={cell.n}', *cell.marks])})" if cell.n else "")
        if cell.command or cell.changes:
            note = ("To fill it, run", cell.command + where) if cell.command else (f"Run with {cell.changes}.", "")
            text += f" [{footnotes.setdefault(note, len(footnotes) + 1)}]"
        return text

    cited = [any(cells[column].paper for _, cells in table.rows) for column in range(len(table.columns) - 1)]
    grid = [[table.columns[0]], *([label] for label, _ in table.rows)]
    for heading, has_paper in zip(table.columns[1:], cited, strict=True):
        grid[0] += [heading, "In the paper"] if has_paper else [heading]
    for line, (_, cells) in zip(grid[1:], table.rows, strict=True):
        for cell, has_paper in zip(cells, cited, strict=True):
            line += [text_of(cell), cell.paper] if has_paper else [text_of(cell)]
    numbered = [(f"[{index}] {text}", command) for (text, command), index in footnotes.items()]
    return grid, [*((note, "") for note in (*table.notes, table.origin) if note), *numbered]


def markdown_text(text: str) -> str:
    """Escaped, so that Markdown shows it as it is."""
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace("\n", " ")
    return re.sub(r"[\\`*|~$]|(?<=\])[(:]|(?<![^\W_])_|_(?![^\W_])", lambda match: "\\" + match[0], text)


def to_markdown(table: Table, where: str = "") -> str:
    """The table under its title, with its notes and the commands that would fill its gaps."""
    grid, notes = _grid(table, where)
    lines = [f"| {' | '.join(map(markdown_text, row))} |" for row in grid]
    lines.insert(1, "|" + "---|" * len(grid[0]))
    below = [markdown_text(text) + (f"\n\n    {command}" if command else "") for text, command in notes]
    return "\n\n".join([f"## {markdown_text(table.title)}", "\n".join(lines), *below]) + "\n"


def _latex(text: str) -> str:
    return "".join(_LATEX.get(sign, sign) for sign in text)


def to_latex(table: Table, where: str = "") -> str:
    """A `table` environment that needs booktabs and graphicx."""
    grid, notes = _grid(table, where)
    rows = [" & ".join(map(_latex, row)) + r" \\" for row in grid]
    below = [_latex(text) + (rf" \texttt{{{_latex(command)}}}" if command else "") + r"\par" for text, command in notes]
    lines = [
        "% Needs the packages booktabs and graphicx.",
        r"\begin{table}",
        rf"\caption{{{_latex(table.title.split(': ', 1)[-1])}}}\label{{tab:{table.name}}}",
        r"\centering\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * len(grid[0])}}}",
        r"\toprule",
        rows[0],
        r"\midrule",
        *rows[1:],
        r"\bottomrule",
        r"\end{tabular}}\par",
        r"\smallskip\footnotesize\raggedright",
        *below,
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def to_csv(table: Table, where: str = "") -> str:
    """One line a cell, with unrounded numbers. Accuracies are fractions."""
    lines: list[Sequence] = [("row", "column", "ours", "mean", "sd", "n", "paper", "marks", "changes", "command")]
    for label, cells in table.rows:
        for heading, cell in zip(table.columns[1:], cells, strict=True):
            if cell.text or cell.paper:
                notes = ("; ".join(cell.marks), cell.changes, cell.command and cell.command + where)
                lines.append((label, heading, cell.text, cell.mean, cell.sd, cell.n, cell.paper, *notes))
    if table.origin:
        lines = [(*lines[0], "origin"), *((*line, table.origin) for line in lines[1:])]
    return csv_text(lines)
