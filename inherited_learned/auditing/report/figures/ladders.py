"""The ladder of a label, and that of a statistic."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from inherited_learned.auditing.report.figures.common import AS_TYPED, colour_of, name_of, score_words
from inherited_learned.auditing.report.records import Finding, Setup, StatisticResult
from inherited_learned.auditing.report.style import drawable
from inherited_learned.auditing.report.text import shown_rungs

_SHUFFLED = "#BBBBBB"


class _Row(NamedTuple):
    name: str
    colour: str
    each: Sequence[float]
    ends: Sequence[float] = ()


def draw_ladder(axes: Axes, finding: Finding, setup: Setup) -> None:
    """A bar for each rung, with its interval, and a circle for each of its networks."""
    rungs = shown_rungs(finding.rungs, setup)
    for place, (name, rung) in enumerate(rungs.items()):
        axes.barh(place, rung.score.value, 0.7, color=colour_of(name), alpha=0.45 if name.endswith("_noisy") else 0.9)
        axes.hlines(place, rung.score.low, rung.score.high, color="black", linewidth=1)
        if len(rung.each) > 1:
            axes.plot(rung.each, [place] * len(rung.each), "o", ms=3, mfc="white", mec="black", mew=0.6)
    axes.axvline(setup.smallest_effect, color="#868e96", linestyle=":", linewidth=1)
    axes.set_yticks(range(len(rungs)), [name_of(name, at, setup) for at, name in enumerate(rungs)], **AS_TYPED)
    axes.set(xlim=(0, 1.02), ylim=(len(rungs) - 0.4, -0.6), xlabel=score_words(finding))


def draw_statistic(axes: Axes, result: StatisticResult, setup: Setup) -> None:
    """A dot for each network. The trained value has its difference's interval, which must clear the shaded band."""
    rows, level = statistic_rows(result, setup), result.untrained
    if math.isfinite(level + result.smallest_effect):
        axes.axvspan(level - result.smallest_effect, level + result.smallest_effect, color="#e3f2fb", linewidth=0)
    for place, row in enumerate(rows):
        if row.ends:
            is_range = not row.each
            axes.hlines(
                place,
                row.ends[0],
                row.ends[1],
                color=_SHUFFLED if is_range else "black",
                linewidth=5 if is_range else 1,
            )
        axes.plot(row.each, [place] * len(row.each), "o", ms=6, color=row.colour, mec="white", mew=0.6)
    axes.set_yticks(range(len(rows)), [row.name for row in rows], **AS_TYPED)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.set_xlabel(drawable(result.name, 0), **AS_TYPED)


def statistic_rows(result: StatisticResult, setup: Setup) -> list[_Row]:
    """Those of its figure that have anything to show."""
    features = [name for name in ("clock", "input", "recent") if name in result.against]
    values: dict[str, Sequence[float]] = {name: (result.against[name].untrained,) for name in features}
    values |= {"untrained": result.twins, "start": result.starts, "trained": result.each}
    values |= {name: (each.untrained,) for name, each in result.against.items() if name not in features}
    interval = tuple(result.untrained + end for end in result.interval)
    rows = [
        _Row(name_of(name, at, setup), colour_of(name), each, interval if name == "trained" else ())
        for at, (name, each) in enumerate(values.items())
        if np.isfinite(each).any()
    ]
    for name, test in (("trained, shuffled", result.shuffle), ("untrained, shuffled", result.untrained_shuffle)):
        if test:
            rows.append(_Row(name, _SHUFFLED, (), (test.low, test.high)))
    if result.ceiling:
        low, high = result.ceiling
        rows.append(_Row("noise ceiling", "black", () if high > low else (low,), (low, high)))
    return rows
