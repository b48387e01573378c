"""Choose the figure that `plot` is asked for, and put those of a page side by side."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from inherited_learned.auditing.report.figures.grids import draw_layers_over_training, draw_series
from inherited_learned.auditing.report.figures.ladders import draw_ladder, draw_statistic, statistic_rows
from inherited_learned.auditing.report.figures.states import draw_states
from inherited_learned.auditing.report.figures.times import draw_across_time, draw_time_course
from inherited_learned.auditing.report.records import Cell, Results
from inherited_learned.auditing.report.style import image_of
from inherited_learned.auditing.report.text import shown_rungs
from inherited_learned.errors import InputError, suggest

Draw = Callable[[Axes], None]
KINDS = ("ladder", "time", "states", "across_time")


def of_report(report: Results, name: str, kind: str, network: str) -> Draw:
    """What draws one figure of a label or a statistic."""
    _require_audited(report, name)
    if kind not in KINDS:
        raise InputError(f"There is no figure {kind!r}. Choose from {', '.join(KINDS)}.")
    if network not in ("trained", "untrained"):
        raise InputError(f"network must be 'trained' or 'untrained', not {network!r}.")
    if name not in report.findings:
        if kind != "ladder":
            raise InputError(f"{name!r} is a statistic, which has only a ladder.")
        return partial(draw_statistic, result=report.compared[name], setup=report.setup)
    given: dict[str, Any] = {"finding": report.findings[name], "setup": report.setup}
    if kind == "states":
        return partial(draw_states, **given, network=network)
    if kind == "across_time":
        rung = "start" if network == "untrained" and report.setup.paired else network
        return partial(draw_across_time, **given, network=rung)
    return partial(draw_ladder if kind == "ladder" else draw_time_course, **given)


def of_grid(reports: Mapping[Cell, Results], name: str, by: str | None, at: Any) -> Draw:
    """`at` is the checkpoint of a figure by layer, or the layer of one by checkpoint."""
    layers, steps = (list(dict.fromkeys(each)) for each in zip(*reports, strict=True))
    _require_audited(reports[Cell(layers[0], steps[0])], name)
    if by is None and len(reports) == 1:
        return of_report(reports[Cell(layers[0], steps[0])], name, "ladder", "trained")
    by = by or ("layer" if len(layers) > 1 else "checkpoint")
    if by not in ("layer", "checkpoint"):
        raise InputError(f"by must be 'layer' or 'checkpoint', not {by!r}.")
    along, others = (layers, steps) if by == "layer" else (steps, layers)
    if len(along) < 2:
        raise InputError(f"There is only one {by}, which makes no curve. Leave out by=.")
    if at is not None and at not in others:
        raise InputError(f"at={at!r} is none of {others}.")
    if by == "layer":
        cells = {layer: reports[Cell(layer, steps[-1] if at is None else at)] for layer in layers}
        return partial(draw_series, name=name, reports=cells, across=by)
    series = {layer: {step: reports[Cell(layer, step)] for step in steps} for layer in layers if at in (None, layer)}
    if len(series) > 1:
        return partial(draw_layers_over_training, name=name, layers=series)
    return partial(draw_series, name=name, reports=next(iter(series.values())), across=by)


def report_image(report: Results, name: str) -> bytes:
    """A PNG of all the figures that a label or a statistic has."""
    plot = partial(of_report, report, name)
    if name not in report.findings:
        height = 0.8 + 0.26 * len(statistic_rows(report.compared[name], report.setup))
        return _image([[plot("ladder", "trained")]], [height], width=7)
    finding = report.findings[name]
    kinds = ["ladder", "time"] if len(finding.times) > 1 else ["ladder"]
    rows = [[plot(kind, "trained") for kind in kinds]]
    heights = [max(3.0, 0.6 + 0.24 * len(shown_rungs(finding.rungs, report.setup)))]
    if finding.scatter:
        rows.append([partial(plot("states", "untrained"), has_key=False), plot("states", "trained")])  # type: ignore[call-arg]
    if finding.across_time and len(finding.times) > 1:
        rows.append([plot("across_time", network) for network in ("untrained", "trained")])
    return _image(rows, heights + [3.2] * (len(rows) - 1), width=10)


def grid_image(reports: Mapping[Cell, Results], name: str) -> bytes:
    """A PNG, with a panel for each of the layers and the checkpoints if there are several."""
    counts = (len(set(each)) for each in zip(*reports, strict=True))
    ways = [by for by, count in zip(("layer", "checkpoint"), counts, strict=True) if count > 1]
    return _image([[of_grid(reports, name, by, None) for by in ways or [None]]], [3.6], width=11 if ways[1:] else 8)  # type: ignore[list-item]


def _image(rows: Sequence[Sequence[Draw]], heights: Sequence[float], width: float) -> bytes:
    figure = Figure(figsize=(width, sum(heights)), layout="constrained")
    for part, draws in zip(figure.subfigures(len(rows), height_ratios=heights, squeeze=False).flat, rows, strict=True):
        for axes, draw in zip(part.subplots(1, len(draws), squeeze=False).flat, draws, strict=True):
            draw(axes)
    return image_of(figure, "png")


def _require_audited(report: Results, name: str) -> None:
    if name not in (known := [*report.findings, *report.compared]):
        raise InputError(f"This audit has no label or statistic {name!r}. {suggest(str(name), known)}")
