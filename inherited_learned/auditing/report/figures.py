"""One figure for each audited variable. The page carries every name that a user chose, so none reaches matplotlib."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from inherited_learned.analysis.findings import STAGES
from inherited_learned.auditing.report.records import Finding
from inherited_learned.auditing.report.style import COLOURS, image_of
from inherited_learned.auditing.report.text import RUNGS

RUNG_COLOURS = {**COLOURS, "recent": "#777777", **{f"{stage}_noisy": COLOURS[stage] for stage in STAGES}}
_MOST_IN_KEY = 10


def class_key(finding: Finding) -> dict[str, str]:
    """Each class's colour, if there are few enough to list."""
    classes = finding.classes if len(finding.classes) <= _MOST_IN_KEY else ()
    return {name: to_hex(colormaps["tab10"](code)) for code, name in enumerate(classes)}


def finding_image(finding: Finding) -> bytes:
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    over_time, *planes = figure.subplots(1, 3, width_ratios=(1.35, 1, 1))
    _draw_over_time(over_time, finding)
    if (scatter := finding.scatter) is not None:
        key = list(class_key(finding).values())
        shades = {"cmap": "twilight", "vmin": -np.pi, "vmax": np.pi} if finding.kind == "angle" else {}
        colours = [key[code] for code in scatter.colours] if key else scatter.colours
        for axes, stage, title in zip(planes, STAGES, ("Untrained twin", "Trained"), strict=True):
            dots = axes.scatter(*scatter.points[stage].T, c=colours, s=7, linewidths=0, alpha=0.8, **shades)
            across, up = (f"PC{k + 1} ({share:.0%})" for k, share in enumerate(scatter.explained[stage]))
            axes.set(title=title, xlabel=across, ylabel=up, xticks=[], yticks=[])
        if not key:
            ends = ["−π", "π"] if shades else ["first", "last"] if finding.classes else ["low", "high"]
            name = {"angle": "angle", "vector": "first column", "class": "class"}.get(finding.kind, "value")
            figure.colorbar(dots, ax=planes, aspect=30, label=name).set_ticks(dots.get_clim(), labels=ends)
    return image_of(figure, "png")


def _draw_over_time(axes: Axes, finding: Finding) -> None:
    for name in ("clock", "input", "recent", *STAGES):
        if name in finding.rungs:
            width, marker = (2.2, "o") if name in STAGES else (1.1, "")
            scores, colour = finding.rungs[name].over_time, RUNG_COLOURS[name]
            axes.plot(finding.times, scores, color=colour, lw=width, marker=marker, ms=3, label=RUNGS[name])
    axes.set(title="Over time", xlabel="step in the episode", ylabel="score", ylim=(-0.03, 1.03))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.figure.legend(fontsize=9, frameon=False, loc="outside lower left", ncols=5)
