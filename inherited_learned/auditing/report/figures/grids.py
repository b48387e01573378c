"""A label's scores, or a statistic's values, over the layers or over the checkpoints."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from numbers import Real
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from inherited_learned.auditing.contrast import Estimate
from inherited_learned.auditing.report.figures.common import AS_TYPED, colour_of, legend, name_of, score_words
from inherited_learned.auditing.report.records import Results
from inherited_learned.auditing.report.style import drawable
from inherited_learned.auditing.report.text import shown_rungs

_MOST_TICKS, _MOST_IN_KEY = 14, 8
_WIDE = 100  # the ratio of the last step to the first above 0, from which the axis is logarithmic
_NO_NETWORK = ("clock", "input", "recent")


def draw_series(axes: Axes, name: str, reports: Mapping[Any, Results], across: str) -> None:
    """A curve for each rung, with `reports` by layer or by checkpoint."""
    setup, places = next(iter(reports.values())).setup, _places(list(reports), across)
    levels = [_levels(report, name) for report in reports.values()]
    handles = {}
    for number, rung in enumerate(dict.fromkeys(rung for each in levels for rung in each)):
        estimates = [each.get(rung, Estimate(np.nan)) for each in levels]
        if rung in _NO_NETWORK:
            handle = axes.axhline(estimates[-1].value, color=colour_of(rung), linewidth=1, linestyle="--")
        else:
            handle = _curve(axes, places, estimates, colour_of(rung), 2 if rung == "trained" else 1.2)
        handles[name_of(rung, number, setup)] = handle
    _finish(axes, name, reports, across, handles)


def draw_layers_over_training(axes: Axes, name: str, layers: Mapping[str, Mapping[Any, Results]]) -> None:
    """A curve for each layer, with a dotted line at its untrained level."""
    in_key, handles = np.linspace(0, len(layers) - 1, _MOST_IN_KEY).round(), {}
    for number, (layer, reports) in enumerate(layers.items()):
        levels = [_levels(report, name) for report in reports.values()]
        colour = colormaps["viridis"](0.9 * number / (len(layers) - 1))
        line = _curve(axes, _places(list(reports), "checkpoint"), [each["trained"] for each in levels], colour, 1.5)
        before = levels[-1].get("start", levels[-1]["untrained"]).value
        untrained = axes.axhline(before, color=colour, linewidth=1, linestyle=":")
        if number in in_key:
            handles[drawable(layer, number)] = line
    _finish(axes, name, reports, "checkpoint", handles | {"untrained": untrained})


def _levels(report: Results, name: str) -> dict[str, Estimate]:
    """By rung. A statistic's trained value has the interval of its difference from the untrained one."""
    if name in report.findings:
        rungs = shown_rungs(report.findings[name].rungs, report.setup)
        hidden = ("_noisy", "encoder_untrained", "encoder_trained")
        return {rung: each.score for rung, each in rungs.items() if not (rung.endswith(hidden) or "gain ×" in rung)}
    result = report.compared[name]
    levels = {rung: Estimate(each.untrained) for rung, each in result.against.items()}
    levels["untrained"] = Estimate(float(np.mean(result.twins)), min(result.twins), max(result.twins))
    if result.starts:
        levels["start"] = Estimate(float(np.mean(result.starts)))
    return levels | {"trained": Estimate(result.trained, *(result.untrained + end for end in result.interval))}


def _places(keys: Sequence[Any], across: str) -> np.ndarray:
    is_numbered = across == "checkpoint" and all(isinstance(key, Real) for key in keys)
    return np.array(keys, dtype=float) if is_numbered else np.arange(len(keys))


def _curve(axes: Axes, places: np.ndarray, estimates: Sequence[Estimate], colour: Any, width: float) -> Any:
    values, low, high = np.array([(each.value, each.low, each.high) for each in estimates]).T
    axes.vlines(places, low, high, color=colour, linewidth=1)
    is_alone = np.isfinite(values).sum() < 2
    return axes.plot(places, values, "D" if is_alone else "o-", markersize=4, color=colour, linewidth=width)[0]


def _finish(axes: Axes, name: str, reports: Mapping[Any, Results], across: str, handles: dict[str, Any]) -> None:
    keys, last = list(reports), list(reports.values())[-1]
    if name in last.findings:
        axes.set(ylabel=score_words(last.findings[name]), ylim=(-0.03, 1.03))
    else:
        axes.set_ylabel(drawable(name, 0), **AS_TYPED)
        if ceiling := last.compared[name].ceiling:
            handles["noise ceiling"] = axes.axhspan(*ceiling, color="#DDDDDD", zorder=0)
    places = _places(keys, across)
    if places.dtype.kind == "f":
        axes.set_xlabel("training step")
        if (places > 0).any() and places.max() >= _WIDE * (first := places[places > 0].min()):
            axes.set_xscale("symlog", linthresh=first)
            axes.set_xlim(places.min() - first / 4, 1.5 * places.max())
    else:
        ticks = np.unique(np.linspace(0, len(keys) - 1, _MOST_TICKS).round().astype(int)).tolist()
        shared = _shared_path(keys)
        names = [drawable(keys[tick].removeprefix(shared) if shared else keys[tick], tick) for tick in ticks]
        slanted: dict[str, Any] = {"rotation": 30, "ha": "right"} if sum(map(len, names)) > 30 else {}
        axes.set_xticks(ticks, names, **slanted, **AS_TYPED)
        axes.set_xlabel(across)
    legend(axes, handles)


def _shared_path(keys: Sequence[Any]) -> str:
    """The modules within which all these layers lie, such as `model.`, which would only crowd the axis."""
    if len(keys) < 2 or not all(isinstance(key, str) for key in keys):
        return ""
    modules = zip(*(key.split(".")[:-1] for key in keys), strict=False)
    path = "".join(f"{names[0]}." for names in takewhile(lambda names: len(set(names)) == 1, modules))
    return "" if any(key.removeprefix(path).isdigit() for key in keys) else path
