"""A sweep's figures, as wide as a page of a manuscript. Their captions are text beside them, and not drawn in."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from inherited_learned.auditing.report.style import COLOURS
from inherited_learned.errors import counted
from inherited_learned.reports.estimates import mean_of
from inherited_learned.reports.keys import file_word, is_number, is_provenance, place_of, text_of
from inherited_learned.reports.records import RunRecord
from inherited_learned.reports.summary.conditions import Condition, Sweep
from inherited_learned.reports.words import metric_in_words

_WIDTH, _FONT, _COLUMNS = 7.0, 8, 3  # inches, points, and panels in a row
_MOST_PANELS, _MOST_LINES, _MOST_ROWS, _MOST_CURVES, _MOST_TICKS = 9, 7, 16, 3, 7
_SHIFT = 0.02  # between lines, as a share of the axis, so that no bar hides another
_PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # Okabe and Ito's
_HELD_OUT_CURVES = (
    "val/score",
    "val/return",
    "val/r2",
    "val/likelihood",
    "val/ll_bits",
    "val/position_error_m",
    "val/loss",
)
_TRAINING_CURVES = ("train/return", "train/loss_bits", "train/loss")
_MEANS = "Marks are means over seeds, bars their 95% intervals, and ticks on a bar single seeds."


@dataclass(frozen=True, eq=False)
class Plot:
    """A figure and what is said under it. `name` is the stem of its files."""

    name: str
    figure: Figure
    caption: str


def audit_plots(sweep: Sweep) -> Iterator[Plot]:
    """Trained beside untrained in each condition, with a panel for each label or statistic."""
    for name, axis in (("labels", "score"), ("statistics", "value")):
        chosen = [each for each in sweep.audited if each.is_statistic == (name == "statistics")]
        panels = {each.name: {"untrained": each.metrics[0], "trained": each.metrics[1]} for each in chosen}
        if panels:
            yield from _dot_plots(sweep, name, panels, axis)


def metric_plots(sweep: Sweep, metrics: Sequence[str]) -> Iterator[Plot]:
    """The metrics that differ between conditions: against each numeric key, and one by one if that omits any."""

    def varies(metric: str) -> bool:
        return len({mean.value for each in sweep.conditions if (mean := mean_of(each.values(metric).values()))}) > 1

    gains = [audited.metrics[2] for audited in sweep.audited]
    numeric = _numeric_keys(sweep)
    for key in numeric:
        yield from _against(sweep, key, list(filter(varies, dict.fromkeys([*metrics, *gains]))))
    lines = [line for key in numeric for line in _lines(sweep, key)]
    if {each for each in sweep.conditions if each.seeds} - {each for line in lines for each in line}:
        yield from _dot_plots(sweep, "conditions", {name: {"trained": name} for name in filter(varies, metrics)}, "")


def curve_plots(sweep: Sweep, metrics: Sequence[str]) -> Iterator[Plot]:
    """Learning curves: of those of `metrics` that have any, or else of the held-out score and the training loss."""
    last = [each.used[0].curves[-1] for each in sweep.conditions if each.seeds and each.used[0].curves]
    held_out = [next((name for name in _HELD_OUT_CURVES if name in entry), "") for entry in last]
    recorded = {name for entry in last for name in entry}
    in_training = [next((name for name in _TRAINING_CURVES if name in entry), "") for entry in last]
    names = [name for name in metrics if name in recorded] or [*dict.fromkeys([*held_out, *in_training])]
    for name in [name for name in names if name in recorded][:_MOST_CURVES]:
        if any(sum(name in entry for entry in run.curves) > 1 for run in sweep.runs):  # one point is no curve
            yield _curves(sweep, name)


def _numeric_keys(sweep: Sweep) -> list[str]:
    """Those that are amounts. A seed or a version is a number, but no curve runs through it."""
    amounts = (key for key in sweep.keys if not is_provenance(key) and not key.endswith("seed"))
    return [key for key in amounts if _lines(sweep, key)]


def _lines(sweep: Sweep, key: str) -> list[list[Condition]]:
    """The sets of finished conditions that differ only in this key's amount."""
    found = ([each for each in series if each.seeds and is_number(each.settings[key])] for series in sweep.series(key))
    return [line for line in found if len(line) > 1]


def _panels(count: int, height: float, columns: int = _COLUMNS, **shared: Any) -> tuple[Figure, list[Axes]]:
    columns = 2 if count == 4 else min(count, columns)
    rows = -(-count // columns)
    figure = Figure(figsize=(_WIDTH if columns > 1 else 0.7 * _WIDTH, rows * height + 0.5), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for axes in panels[count:]:
        axes.remove()
    for axes in panels[:count]:
        axes.tick_params(labelsize=_FONT - 1)
        axes.locator_params(nbins=5)
    return figure, panels[:count]


def _legend(figure: Figure, handles: Mapping[str, Any], title: str | None = None) -> None:
    columns = max(1, min(len(handles), int(15 * figure.get_figwidth()) // (max(map(len, handles)) + 8)))
    # Matplotlib leaves out a label that begins with an underscore.
    labels = [fill(f" {label}", 90, drop_whitespace=False) for label in handles]
    sizes = {"fontsize": _FONT, "title_fontsize": _FONT}
    figure.legend(
        handles.values(), labels, title=title, loc="outside lower center", ncols=columns, frameon=False, **sizes
    )
    figure.set_figheight(figure.get_figheight() + 0.18 * (len(handles) // columns))


def _wrapped(metric: str) -> str:
    """In words, on as many lines as an axis needs."""
    return fill(metric_in_words(metric), 26)


def _colours(count: int, *, ordered: bool) -> list:
    if count <= (2 if ordered else len(_PALETTE)):
        return list(_PALETTE[:count])
    return list(colormaps["viridis"](np.linspace(0, 0.8, count)))


def _named(sweep: Sweep, members: Sequence[Condition], *, without: str = "") -> str:
    """The first one's label, with what must be said of any of them."""
    marks = dict.fromkeys(mark for each in members for mark in sweep.own_marks(each))
    label = members[0].label(without=without)
    return f"{label} ({', '.join(marks)})".strip() if marks else label


def _caption(
    sweep: Sweep, text: str, drawn: Sequence[Condition], metrics: Sequence[str], **cut: tuple[int, int]
) -> str:
    """`cut` gives, for each kind of thing, how many there are and how many fit."""
    counts = {len(each.values(metric)) for each in drawn for metric in metrics} - {0}
    counts = counts or {len(each.seeds) for each in drawn}
    fewest, most = min(counts), max(counts)
    seeds = counted(most, "seed") if fewest == most else f"{fewest} to {most} seeds"
    sentences = [text, f"{', '.join([f'{seeds} a condition', *sweep.shared_marks])}."]
    if any(len(each.folds) > 1 for each in drawn):
        sentences.append("A seed's value is the mean of its folds.")
    if any(math.isinf(value) for each in drawn for metric in metrics for value in each.values(metric).values()):
        sentences.append("An infinite value cannot be drawn, and neither can its condition's mean.")
    for what, (count, limit) in cut.items():
        if count > limit:
            sentences.append(
                f"Only the first {limit} of {count} {what} are drawn: select runs or metrics to see others."
            )
    return " ".join(sentences)


def _draw_means(
    axes: Axes, places: Sequence[float], samples: Sequence[Mapping], colour: Any, style: str, *, across: bool = False
) -> Any:
    """Each sample's seeds, mean and interval. `across` lays the values along the x axis."""
    means = [mean_of(sample.values()) for sample in samples]
    seeds = [(place, value) for place, sample in zip(places, samples, strict=True) for value in sample.values()]
    ends = [(place, *mean.interval) for place, mean in zip(places, means, strict=True) if mean and mean.interval]
    order = slice(None, None, -1 if across else 1)
    axes.plot(*np.reshape(seeds, (-1, 2)).T[order], "|" if across else "_", color=colour, markersize=5, mew=0.6)
    (axes.hlines if across else axes.vlines)(*np.reshape(ends, (-1, 3)).T, color=colour, linewidth=0.8)
    centres = places, [mean.value if mean else np.nan for mean in means]
    return axes.plot(*centres[order], style, color=colour, markersize=4, linewidth=1.1)[0]


def _row_labels(sweep: Sweep, rows: Sequence[Condition]) -> tuple[str, list[str]]:
    """The keys and each row's values, if all rows have the same keys. Otherwise each label names its own."""
    keys = rows[0].named_by
    if any(each.named_by != keys for each in rows):
        return "", [fill(_named(sweep, [each]), 50, break_long_words=False) for each in rows]
    labels = []
    for each in rows:
        values, marks = ", ".join(text_of(each.settings[key]) for key in keys), ", ".join(sweep.own_marks(each))
        labels.append(fill(f"{values} ({marks})" if marks else values, 50))
    return ", ".join(keys), labels


def _dot_plots(sweep: Sweep, name: str, panels: Mapping[str, Mapping[str, str]], axis: str) -> Iterator[Plot]:
    """`panels` gives, under each title, the metric of each kind of mark."""
    metrics = [metric for marks in panels.values() for metric in marks.values()]
    having = [each for each in sweep.conditions if any(map(each.values, metrics))]
    if not (rows := having[:_MOST_ROWS]):
        return
    keys, labels = _row_labels(sweep, rows)
    row_height = 0.12 + 0.12 * max(label.count("\n") + 1 for label in labels)
    columns = 2 if max(map(len, labels)) > 25 else _COLUMNS
    figure, all_axes = _panels(min(len(panels), _MOST_PANELS), 0.7 + row_height * len(rows), columns, sharey=True)
    handles = {}
    for axes, (title, marks) in zip(all_axes, panels.items(), strict=False):
        for index, (stage, metric) in enumerate(marks.items()):
            places = np.arange(len(rows)) + 0.3 * (index - (len(marks) - 1) / 2)
            colour, style = COLOURS[stage], "o" if stage == "trained" else "s"
            samples = [each.values(metric) for each in rows]
            handles[stage] = _draw_means(axes, places.tolist(), samples, colour, style, across=True)
        axes.set_title(fill(title, 32) if axis else "", fontsize=_FONT + 1)
        axes.set_xlabel(axis or _wrapped(title), fontsize=_FONT)
        axes.set_yticks(range(len(rows)), labels)
        axes.locator_params(axis="x", nbins=4)
        axes.set_ylim(len(rows) - 0.5, -0.5)
        if axis == "score":
            axes.set_xlim(-0.03, 1.03)
    if keys:
        figure.supylabel(fill(keys, int(13 * figure.get_figheight())), fontsize=_FONT)
    if len(handles) > 1:
        _legend(figure, handles)
    cut = {"conditions": (len(having), _MOST_ROWS), "panels": (len(panels), _MOST_PANELS)}
    yield Plot(name, figure, _caption(sweep, _MEANS, rows, metrics, **cut))


def _against(sweep: Sweep, key: str, metrics: Sequence[str]) -> Iterator[Plot]:
    every = _lines(sweep, key)
    lines = every[:_MOST_LINES]
    drawn = [each for line in lines for each in line]
    metrics = [metric for metric in metrics if any(each.values(metric) for each in drawn)]
    if not metrics:
        return
    values = sorted({each.settings[key] for each in drawn})
    is_log = (
        values[0] > 0
        and values[-1] >= (8 if len(values) <= _MOST_TICKS else 100) * values[0]
        and np.ptp(np.diff(values)) >= 1e-6 * values[-1]
    )
    figure, all_axes = _panels(min(len(metrics), _MOST_PANELS), 1.9)
    colours = _colours(len(lines), ordered=len(_numeric_keys(sweep)) == len(sweep.keys) == 2)
    handles = {}
    for axes, metric in zip(all_axes, metrics, strict=False):
        for index, (line, colour) in enumerate(zip(lines, colours, strict=True)):
            shift = _SHIFT * (index - (len(lines) - 1) / 2) / max(1, len(lines) / 4)
            places = np.array([each.settings[key] for each in line], dtype=float)
            places = places * (values[-1] / values[0]) ** shift if is_log else places + shift * np.ptp(values)
            samples = [each.values(metric) for each in line]
            style = f"{'os^Dv'[index % 5]}-"
            handles[_named(sweep, line, without=key)] = _draw_means(axes, places.tolist(), samples, colour, style)
        axes.set_xscale("log" if is_log else "linear")
        if len(values) <= _MOST_TICKS and (is_log or min(np.diff(values)) > 0.12 * np.ptp(values)):
            axes.set_xticks(values, [f"{value:g}" for value in values])
        elif is_log:
            axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xlabel(key, fontsize=_FONT)
        axes.set_ylabel(_wrapped(metric), fontsize=_FONT)
    if any(handles):
        _legend(figure, handles)
    cut = {"lines": (len(every), _MOST_LINES), "panels": (len(metrics), _MOST_PANELS)}
    text = f"Against {key}. {_MEANS}" + (" Lines are shifted a little sideways." if len(lines) > 1 else "")
    yield Plot(f"against_{file_word(key)}", figure, _caption(sweep, text, drawn, metrics, **cut))


def _curve(condition: Condition, metric: str) -> tuple[list[int], np.ndarray]:
    """The epochs at which all its runs recorded the metric, and the values there as (seeds, epochs)."""
    longest = max((run.curves for run in condition.used), key=len)

    def curve_of(run: RunRecord) -> Sequence[Mapping[str, float]]:
        """A run that stopped at its criterion stays as it was then."""
        if not run.metrics.get("train/met_criterion"):
            return run.curves
        return [*run.curves, *[run.curves[-1]] * (len(longest) - len(run.curves))]

    entries = zip(*map(curve_of, condition.used), strict=False)
    epochs = [epoch for epoch, each in enumerate(entries, start=1) if all(metric in entry for entry in each)]
    values = [
        [[curve_of(run)[k - 1][metric] for k in epochs] for run in runs.values()] for runs in condition.seeds.values()
    ]
    return epochs, np.mean(values, axis=1)


def _curves(sweep: Sweep, metric: str) -> Plot:
    having = {each for each in sweep.conditions if each.seeds and any(metric in e for e in each.used[0].curves)}
    numeric = _numeric_keys(sweep)
    # One key sets the colour and the others the panel, unless that would leave most conditions alone in theirs.
    key = min([*numeric, *sweep.keys], key=lambda key: len(sweep.series(key)), default="")
    sets = [members for series in sweep.series(key) if (members := [each for each in series if each in having])]
    lines_of = {each: text_of(each.settings[key]) for members in sets for each in members}
    if len(lines_of) < len(having) or any(len({lines_of[each] for each in some}) < len(some) for some in sets):
        key, ordered = "", [each for each in sweep.conditions if each in having]
        sets, lines_of = [[each] for each in ordered], dict.fromkeys(ordered, "")
    drawn = [each for members in sets[:_MOST_PANELS] for each in members]
    levels = list(dict.fromkeys(lines_of[each] for each in sorted(drawn, key=lambda c: place_of(c.settings.get(key)))))
    colours = dict(zip(levels, _colours(len(levels), ordered=key in numeric), strict=True))
    one_task = "env" not in sweep.keys
    figure, all_axes = _panels(min(len(sets), _MOST_PANELS), 2.1, sharey=one_task)
    handles = {}
    for axes, members in zip(all_axes, sets, strict=False):
        for each in members:
            (epochs, values), colour = _curve(each, metric), colours[lines_of[each]]
            style = ".-" if len(epochs) < 12 else "-"
            handles[lines_of[each]] = axes.plot(epochs, values.mean(axis=0), style, color=colour, linewidth=1.1)[0]
            axes.fill_between(epochs, values.min(axis=0), values.max(axis=0), color=colour, alpha=0.18, linewidth=0)
        axes.set_title(fill(_named(sweep, members, without=key), 34, break_long_words=False), fontsize=_FONT)
        axes.set_xlabel("epoch", fontsize=_FONT)
        axes.locator_params(axis="x", integer=True, nbins=5, min_n_ticks=1)
        if axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            axes.set_ylabel(_wrapped(metric), fontsize=_FONT)
    if key:
        _legend(figure, {level: handles[level] for level in levels}, key)
    text = (
        f"Learning curves of {metric}. Lines are means over seeds, and bands run from the lowest seed to the highest."
    )
    if any(run.metrics.get("train/met_criterion") for each in drawn for run in each.used):
        text += " A run that stopped at its criterion keeps its last value."
    caption = _caption(sweep, text, drawn, (), panels=(len(sets), _MOST_PANELS))
    return Plot(f"curves_{file_word(metric)}", figure, caption)
