"""A sample of the states on their first two principal components, coloured by a label."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from inherited_learned.auditing.report.figures.common import AS_TYPED, legend
from inherited_learned.auditing.report.records import Finding, Setup
from inherited_learned.auditing.report.style import drawable
from inherited_learned.errors import InputError

_DOTS: dict[str, Any] = {"s": 8, "linewidths": 0, "alpha": 0.85}
_MOST_IN_KEY = 20
# Ten strong colours, and then a pale form of each.
_CLASS_COLOURS = colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)])


def draw_states(axes: Axes, finding: Finding, setup: Setup, network: str, *, has_key: bool = True) -> None:
    """Of the first trained network; or for `untrained`, of its start or else a twin."""
    if (scatter := finding.scatter) is None:
        raise InputError("This report was stored without its states. Plot them from the audit itself, or run.audit().")
    stage, name = "trained" if network == "trained" else "untrained", drawable(finding.label, 0)
    x, y = scatter.points[stage].T
    if finding.classes:
        codes = scatter.colours.astype(int)
        axes.scatter(x, y, c=_CLASS_COLOURS[codes % _MOST_IN_KEY], **_DOTS)
        if has_key and len(finding.classes) <= _MOST_IN_KEY:
            _class_key(axes, finding, name)
    else:
        # One scale for every network, which a few stray values do not stretch.
        low, high = (-np.pi, np.pi) if finding.kind == "angle" else np.quantile(scatter.colours, [0.005, 0.995])
        shades = "twilight" if finding.kind == "angle" else "viridis"
        drawn = axes.scatter(x, y, c=scatter.colours, cmap=shades, vmin=low, vmax=high, **_DOTS)
        if has_key:
            ending = {"angle": " (radians)", "vector": ", first column"}.get(finding.kind, "")
            bar = axes.figure.colorbar(drawn, cax=axes.inset_axes((1.04, 0, 0.04, 1)))
            bar.set_label(f"{name}{ending}", **AS_TYPED)
    across, up = (f"component {k + 1} ({share:.0%} of variance)" for k, share in enumerate(scatter.explained[stage]))
    title = "trained" if stage == "trained" else "its own start" if setup.paired else "an untrained twin"
    axes.set(title=title, xlabel=across, ylabel=up, xticks=[], yticks=[])


def _class_key(axes: Axes, finding: Finding, title: str) -> None:
    marks = [Line2D([], [], marker="o", linestyle="", color=colour) for colour in _CLASS_COLOURS]
    names = [drawable(name, code) for code, name in enumerate(finding.classes)]
    names = [name if names.count(name) == 1 else f"no. {code + 1}" for code, name in enumerate(names)]
    legend(
        axes,
        dict(zip(names, marks, strict=False)),
        title=title,
        ncols=1 + (len(names) > 10),
        columnspacing=0.5,
        handletextpad=0,
    )
