"""Write every table and figure, and one page that shows them all."""

from functools import partial
from pathlib import Path

from inherited_learned.data.files import write_bytes
from inherited_learned.reports.appendix_figures import APPENDIX_FIGURES
from inherited_learned.reports.appendix_tables import APPENDIX_TABLES
from inherited_learned.reports.beyond_tables import BEYOND_TABLES
from inherited_learned.reports.extra_tables import EXTRA_TABLES
from inherited_learned.reports.grid_tables import GRID_TABLES
from inherited_learned.reports.paper_figures import FIGURES, draw_figure
from inherited_learned.reports.paper_tables import PAPER_TABLES
from inherited_learned.reports.plots import image_of
from inherited_learned.reports.render import csv_text, to_csv, to_latex, to_markdown
from inherited_learned.reports.results import Result, Results, Setup, command_for

_OPENING = """\
# "Not All Structure Is Learned": our results beside the paper's

Runs read: {count}. Our values are mean ± SD over n seeds; no SD is shown for one seed, or where the seed has no
effect. Columns headed "In the paper" are quoted for reference. A cell never mixes runs whose settings differ.
`runs.csv` has every metric of every run.
"""


def write_paper(runs: list[Result], folder: Path, where: str = "") -> list[str]:
    """`where` is appended to each command that is offered. Returns the commands that would fill the gaps."""
    results = Results(runs)
    page, commands = [_OPENING.format(count=len(runs))], []
    for build in (*PAPER_TABLES, *APPENDIX_TABLES, *GRID_TABLES, *BEYOND_TABLES, *EXTRA_TABLES):
        table = build(results)
        for suffix, render in (("md", to_markdown), ("tex", to_latex), ("csv", to_csv)):
            write_bytes(folder / f"{table.name}.{suffix}", render(table, where).encode())
        page.append(to_markdown(table, where))
        commands += [cell.command for _, cells in table.rows for cell in cells]
    for name, draw in ({name: partial(draw_figure, spec) for name, spec in FIGURES.items()} | APPENDIX_FIGURES).items():
        figure, command = draw(results, where)
        for kind in ("png", "pdf"):
            write_bytes(folder / f"{name}.{kind}", image_of(figure, kind))
        page.append(f"![{figure.get_suptitle()}]({name}.png)\n")
        commands.append(command)
    write_bytes(folder / "README.md", "\n".join(page).encode())
    write_bytes(folder / "runs.csv", _runs_csv(runs).encode())
    return [command + where for command in _merged(commands)]


def _merged(commands: list[str]) -> list[str]:
    """Each once, with all the named sweeps in one."""
    parts = [command.partition("sweeps=") for command in dict.fromkeys(commands) if command]
    sweeps = dict.fromkeys(name for _, _, names in parts if names for name in names.split(","))
    others = [start for start, _, names in parts if not names]
    return others + [command_for(Setup("", sweep=",".join(sweeps)))] * bool(sweeps)


def _runs_csv(runs: list[Result]) -> str:
    params = sorted({key for run in runs for key in run.params})
    metrics = sorted({key for run in runs for key in run.metrics})
    lines = [
        [run.name, run.source, run.digest, run.analysis, *map(run.params.get, params), *map(run.metrics.get, metrics)]
        for run in sorted(runs, key=lambda run: run.name)
    ]
    return csv_text([["run", "data.source", "data.digest", "analysis.identity", *params, *metrics], *lines])
