"""Write a sweep's summary: one page, with each table as LaTeX and each figure as PDF and PNG beside it."""

import os
from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from inherited_learned import __version__
from inherited_learned.auditing.report.style import image_of
from inherited_learned.reports.keys import FOLD, GROUPS, is_provenance, place_of, text_of
from inherited_learned.reports.render import to_latex
from inherited_learned.reports.summary import figures, numbers, tables
from inherited_learned.reports.summary.conditions import BY_PARTICIPANT, Sweep, changed_keys
from inherited_learned.reports.summary.contrasts import contrasts_of
from inherited_learned.reports.summary.output import replace_files
from inherited_learned.reports.summary.selection import selected_metrics

PAGE = "index.html"


def write_summary(
    sweep: Sweep,
    folder: Path,
    patterns: Sequence[str] = (),
    remarks: Sequence[str] = (),
    title: str = "Summary of a sweep",
) -> None:
    """`patterns` choose the metrics, and `remarks` stand at the top of the page."""
    metrics = selected_metrics(sweep.runs, patterns)
    further = [] if patterns else [BY_PARTICIPANT, *(audited.metrics[2] for audited in sweep.audited)]
    contrasts = contrasts_of(sweep, list(dict.fromkeys([*metrics, *further])))
    made = [
        *tables.condition_tables(sweep, metrics),
        *tables.participant_tables(sweep),
        *tables.audit_tables(sweep),
        *tables.contrast_tables(sweep, contrasts),
        *tables.following_tables(sweep),
    ]
    plots = {
        "audit": list(figures.audit_plots(sweep)),
        "metrics": list(figures.metric_plots(sweep, metrics)),
        "curves": list(figures.curve_plots(sweep, metrics if patterns else ())),
    }
    files = {f"{table.name}.tex": to_latex(table).encode() for table in made}
    files["summary.csv"] = numbers.summary_csv(sweep, metrics).encode()
    files["contrasts.csv"] = numbers.contrasts_csv(contrasts).encode()
    files["by_run.csv"] = numbers.runs_csv(sweep).encode()
    for plot in (plot for some in plots.values() for plot in some):
        files[f"{plot.name}.png"] = image_of(plot.figure, "png")
        plot.figure.set_layout_engine(None)  # laying it out again would take as long as drawing it
        files[f"{plot.name}.pdf"] = image_of(plot.figure, "pdf")
    loader = PackageLoader("inherited_learned.reports.summary", "templates")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    page = environment.get_template("summary.html").render(
        title=title,
        sweep=sweep,
        tables={table.name: table for table in made},
        plots=plots,
        remarks=remarks,
        states=Counter(run.state for run in sweep.runs),
        varied={key: _values(sweep, key) for key in sweep.keys},
        shared=_shared(sweep),
        provenance=list(filter(is_provenance, sweep.keys)),
        condition_of={run: each for each in sweep.conditions for run in each.runs},
        version=__version__,
        image=lambda plot: b64encode(files[f"{plot.name}.png"]).decode(),
        link=lambda path: quote(os.path.relpath(path, folder)),
    )
    replace_files(folder, files | {PAGE: page.encode()})


def _values(sweep: Sweep, key: str) -> list[str]:
    values = sorted((each.settings[key] for each in sweep.conditions if key in each.settings), key=place_of)
    return list(dict.fromkeys(map(text_of, values)))


def _shared(sweep: Sweep) -> list[str]:
    """KEY=VALUE for the options and the overrides that do not vary."""
    keys = dict.fromkeys([*GROUPS, "env.data", *sorted({key for run in sweep.runs for key in changed_keys(run)})])
    values = {key: _values(sweep, key) for key in keys if key not in (*sweep.keys, FOLD) and not is_provenance(key)}
    return [f"{key}={texts[0]}" for key, texts in values.items() if len(texts) == 1]
