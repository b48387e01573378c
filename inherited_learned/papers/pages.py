"""Write every table and figure, and the pages that show them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from inherited_learned.auditing.report.style import image_of
from inherited_learned.data.files import write_bytes
from inherited_learned.papers.disrnn.claims import DISRNN_CLAIMS
from inherited_learned.papers.disrnn.figures import DISRNN_FIGURES
from inherited_learned.papers.disrnn.people_tables import PEOPLE_TABLES
from inherited_learned.papers.disrnn.tables import DISRNN_TABLES
from inherited_learned.papers.mazes.appendix_figures import APPENDIX_FIGURES
from inherited_learned.papers.mazes.appendix_tables import APPENDIX_TABLES
from inherited_learned.papers.mazes.beyond_tables import BEYOND_TABLES
from inherited_learned.papers.mazes.claims import MAZE_CLAIMS
from inherited_learned.papers.mazes.controls import CONTROL_TABLES, headline
from inherited_learned.papers.mazes.extra_tables import EXTRA_TABLES
from inherited_learned.papers.mazes.figures import FIGURES, draw_figure
from inherited_learned.papers.mazes.grid_tables import GRID_FIGURES, GRID_TABLES
from inherited_learned.papers.mazes.tables import PAPER_TABLES
from inherited_learned.papers.scorecard import RULE, scorecard
from inherited_learned.papers.stored import watched, write_runs
from inherited_learned.reports.cells import Table
from inherited_learned.reports.plots import set_caption
from inherited_learned.reports.render import markdown_text, to_csv, to_latex, to_markdown
from inherited_learned.reports.results import Results, joined
from inherited_learned.reports.table import records_in

_FIRST, _SECOND = '"Not All Structure Is Learned"', '"Disentangling Interpretable Cognitive Variables"'
_READING = (
    "Our values are mean ± SD over n seeds; no SD is shown for one seed, or where the seed has no effect. What holds "
    "for a whole table, row or column, such as its n, is said there once. Columns headed "
    '"In the paper" are quoted for reference. A cell never mixes runs whose settings differ.'
)


@dataclass(frozen=True)
class _Page:
    title: str
    opening: Sequence[str]
    tables: Sequence[Callable[[Results], Table]]
    figures: Mapping[str, Callable[[Results, str], tuple[Figure, str]]] = field(default_factory=dict)


_PAGES = {
    "README": _Page(
        f"{_FIRST}: our results beside the paper's",
        [
            "Beside this page are [the scorecard](scorecard.md) of both papers, [the stricter controls](controls.md) "
            "and [the second paper](disrnn.md). `runs.csv` has every metric of every run.",
            _READING,
        ],
        (*PAPER_TABLES, *APPENDIX_TABLES, *GRID_TABLES, *BEYOND_TABLES, *EXTRA_TABLES),
        {name: partial(draw_figure, spec) for name, spec in FIGURES.items()} | APPENDIX_FIGURES | GRID_FIGURES,
    ),
    "scorecard": _Page(
        "Scorecard",
        RULE,
        (
            partial(scorecard, "scorecard_mazes", _FIRST, MAZE_CLAIMS),
            partial(scorecard, "scorecard_disrnn", _SECOND, DISRNN_CLAIMS),
        ),
    ),
    "controls": _Page("What the stricter controls change", [_READING], CONTROL_TABLES, {"headline": headline}),
    "disrnn": _Page(f"{_SECOND}: our results", [_READING], (*DISRNN_TABLES, *PEOPLE_TABLES), DISRNN_FIGURES),
}


def write_paper(finished: pd.DataFrame, folder: Path, where: str = "", origin: str = "") -> list[str]:
    """`where` is appended to each command that is offered. Returns the one that would fill all gaps, if there are any.

    `origin` is a sentence that every page, table and figure carries.
    """
    runs = records_in(finished)
    results, commands = Results(watched(runs)), []
    for stem, page in _PAGES.items():
        parts = [f"# {page.title}\n", f"Runs read: {len(runs)}. {markdown_text(origin)}".strip() + "\n"]
        parts += [f"{paragraph}\n" for paragraph in page.opening]
        for build in page.tables:
            table = build(results)
            for suffix, render in (("md", to_markdown), ("tex", to_latex), ("csv", to_csv)):
                write_bytes(folder / f"{table.name}.{suffix}", render(replace(table, origin=origin), where).encode())
            parts.append(to_markdown(table, where))
            commands += [cell.command for _, cells in table.rows for cell in cells]
        for name, draw in page.figures.items():
            figure, command = draw(results, where)
            gap = "\n" if command else " "  # nothing may look like a part of the command
            set_caption(figure, f"{figure.get_supxlabel()}{gap}{origin}".strip())
            for kind in ("png", "pdf"):
                write_bytes(folder / f"{name}.{kind}", image_of(figure, kind))
            parts.append(f"![{figure.get_suptitle()}]({name}.png)\n")
            commands.append(command)
        write_bytes(folder / f"{stem}.md", "\n".join(parts).encode())
    write_runs(results.all, folder)
    return [joined(commands) + where] if any(commands) else []
