"""What a table is made of, and how a cell is worked out from the runs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from inherited_learned.reports.records import RunRecord
from inherited_learned.reports.results import Missing, Results, Sample, Setup, Term, marks_of

TREE, TREE_RANDOM, TREE_MLP = Setup("tree"), Setup("tree", "random"), Setup("tree", architecture="mlp")
RADIAL, RADIAL_RANDOM, RADIAL_MLP = Setup("radial"), Setup("radial", "random"), Setup("radial", architecture="mlp")
TMAZE = Setup("tmaze", sweep="tmaze")

DECIMAL, FINE, PERCENT, WHOLE, TENTHS = ".3f", ".4f", ".1%", ".0f", ".1f"


@dataclass(frozen=True)
class Cell:
    """One entry of a table: our value and what qualifies it, beside the paper's."""

    text: str = ""
    paper: str = ""  # as the paper prints it; a reference, never a stand-in
    mean: float | None = None
    sd: float | None = None
    n: int | None = None
    marks: Sequence[str] = ()
    changes: str = ""  # the settings that differ from the paper's
    command: str = ""  # the one that would fill this cell


@dataclass(frozen=True)
class Table:
    """Labelled rows of cells, with a title and notes. `name` is the stem of its files."""

    name: str
    title: str
    columns: Sequence[str]  # the first heads the row labels
    rows: Sequence[tuple[str, Sequence[Cell]]]
    notes: Sequence[str] = ()
    origin: str = ""  # where its runs came from, if not from the output folder


def number(value: float, style: str) -> str:
    """A value in this format, with a true minus sign, and with none before a zero."""
    if not math.isfinite(value):
        return "undefined" if math.isnan(value) else "infinite" if value > 0 else "−infinite"
    text = format(value, style)
    return text.removeprefix("-") if not text.strip("-0.%") else text.replace("-", "−")


def cell_of(
    found: Sample | Missing, style: str, paper: str = "", combine: Callable[..., np.ndarray] = np.asarray
) -> Cell:
    """Mean ± SD over seeds. A value that no seed can change, such as a filter's, has no SD."""
    if isinstance(found, Missing):
        return Cell("missing" if found.command else "undefined", paper, command=found.command)
    with np.errstate(divide="ignore", invalid="ignore"):
        values = combine(*found.values)
    if np.isinf(found.values).any() and not np.isfinite(values).all():
        return described(found, number(float(sum(values.tolist())), style), paper)
    if not np.isfinite(values).all():
        return Cell("undefined", paper)
    sd = float(values.std(ddof=1)) if len(values) > 1 else None
    text = number(values.mean(), style) + (f" ± {number(sd, style)}" if sd and np.ptp(values) else "")
    return Cell(text, paper, float(values.mean()), sd, len(values), found.marks, found.changes)


def measured(results: Results, setup: Setup, metric: str | None, style: str, paper: str = "") -> Cell:
    """The cell for one metric of one set-up. With no metric, it has only the paper's value."""
    return cell_of(results.sample((setup, metric)), style, paper) if metric else Cell(paper=paper)


def derived(
    results: Results, terms: Sequence[Term], combine: Callable[..., np.ndarray], style: str, paper: str = ""
) -> Cell:
    """The cell for `combine` of several metrics, which is worked out within each seed."""
    return cell_of(results.sample(*terms), style, paper, combine)


def of_group(group: dict[int, RunRecord], metric: str, style: str) -> Cell:
    """From this group, and not from the one nearest to the paper. Empty if none of its runs has the metric."""
    runs = [run for run in group.values() if metric in run.metrics]
    if not runs:
        return Cell()
    return cell_of(Sample(runs, np.array([[run.metrics[metric] for run in runs]]), marks_of(runs, [metric])), style)


def described(found: Sample, text: str, paper: str = "", mean: float | None = None) -> Cell:
    """A cell that is one value for the whole sample."""
    return Cell(text, paper, mean, None, len(found.runs), found.marks, found.changes)


def both_probes(results: Results, setup: Setup, name: str, paper: str = "") -> list[Cell]:
    """The paper probe's accuracy, with the paper's value beside it, and then the default probe's."""
    return [
        measured(results, setup, f"paper_probe/{name}", PERCENT, paper),
        measured(results, setup, f"probe/{name}", PERCENT),
    ]


PROBE_COLUMNS = ("Paper probe", "Default probe")
PROBE_NOTE = (
    "The paper probe is our reconstruction (unscaled states, C = 1, 5,000 steps), so its agreement with the paper is "
    "no reproduction. The default probe is scale-free: it chooses how far to whiten the states, and its penalty, on "
    "inner held-out bouts."
)
