"""A label over time: by one probe for all times, and by a probe for each."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from inherited_learned.auditing.report.figures.common import AS_TYPED, colour_of, legend, name_of, score_words
from inherited_learned.auditing.report.records import Finding, Setup
from inherited_learned.auditing.report.style import COLOURS, drawable
from inherited_learned.errors import InputError

_STRETCH_COLOURS = {"learned": COLOURS["trained"], "reduced": COLOURS["contrast"]}
_NETWORKS = ("untrained", "start", "trained")


def draw_time_course(axes: Axes, finding: Finding, setup: Setup) -> None:
    """The networks have bands that hold at all times at once. A bar along the top marks a change that matters."""
    times, step, handles = _times(finding, setup), setup.time.step, dict[str, Any]()
    for name in (name for name in ("clock", "input", "recent", *_NETWORKS) if name in finding.rungs):
        rung, colour = finding.rungs[name], colour_of(name)
        (line,) = axes.plot(times, rung.over_time, color=colour, linewidth=2 if name in _NETWORKS else 1)
        handles[name_of(name, 0, setup)] = line
        if name in _NETWORKS:
            axes.fill_between(times, *np.transpose(rung.band), color=colour, alpha=0.2, linewidth=0)
    for stretch in finding.stretches:
        ends = (stretch.first - 0.4) * step, (stretch.last + 0.4) * step
        bar = axes.hlines(1.06, *ends, color=_STRETCH_COLOURS[stretch.change], linewidth=5)
        handles[f"{stretch.change} here"] = bar
    axes.set(ylabel=score_words(finding), ylim=(-0.03, 1.1))
    axes.set_xlabel(drawable(setup.time.axis, 0), **AS_TYPED)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=setup.time.is_in_steps))
    _mark_periods(axes, setup)
    legend(axes, handles)


def draw_across_time(axes: Axes, finding: Finding, setup: Setup, network: str) -> None:
    """The score of the probe from each time, at each time."""
    if finding.across_time is None:
        raise InputError("This audit fitted no probe for each time. Repeat it with across_time=True.")
    times, scores = _times(finding, setup), finding.across_time.scores[network]
    mesh = axes.pcolormesh(times, times, scores, shading="nearest", vmin=0, vmax=1, rasterized=True)
    for edge in {edge for ends in setup.time.periods.values() for edge in ends if times[0] < edge < times[-1]}:
        axes.axvline(edge, color="white", linewidth=0.6)
        axes.axhline(edge, color="white", linewidth=0.6)
    axis = drawable(setup.time.axis, 0)
    axes.set_xlabel(f"tested at: {axis}", **AS_TYPED)
    axes.set_ylabel(f"fitted at: {axis}", **AS_TYPED)
    axes.set(title=name_of(network, 0, setup), aspect="equal")
    for each in (axes.xaxis, axes.yaxis):
        each.set_major_locator(MaxNLocator(5, integer=setup.time.is_in_steps))
    axes.figure.colorbar(mesh, cax=axes.inset_axes((1.04, 0, 0.05, 1)), label=score_words(finding))


def _times(finding: Finding, setup: Setup) -> np.ndarray:
    if len(finding.times) < 2:
        raise InputError(f"{finding.label!r} is scored at only one time, so it has no time course. Plot its ladder.")
    return np.array(finding.times) * setup.time.step


def _mark_periods(axes: Axes, setup: Setup) -> None:
    first, last = axes.get_xlim()
    if setup.time.align and first < 0 < last:
        axes.axvline(0, color="black", linewidth=0.6)
    shown = [(name, max(start, first), min(end, last)) for name, (start, end) in setup.time.periods.items()]
    for number, (name, start, end) in enumerate(shown):
        if start < end:
            axes.axvspan(start, end, color="black", alpha=0.08 if number % 2 else 0.04, linewidth=0, zorder=0)
            place: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "ha": "center", "va": "bottom"}
            axes.text((start + end) / 2, 1, drawable(name, number), fontsize="small", **place, **AS_TYPED)
    axes.set_xlim(first, last)
