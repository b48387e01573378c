"""One figure for each audited variable. The page carries the names that a user chose, which fonts here may lack."""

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

RUNG_COLOURS = {**COLOURS, "recent": "#777777", "start": "#009E73"}
RUNG_COLOURS |= {f"{rung}_noisy": RUNG_COLOURS[rung] for rung in ("start", *STAGES)}
_STRETCH_COLOURS = {"learned": COLOURS["trained"], "reduced": COLOURS["contrast"]}
_MOST_IN_KEY, _CLASSES_ON_BAR, _LONGEST_ON_BAR = 10, 6, 12


def class_key(finding: Finding) -> dict[str, str]:
    """Each class's colour, if there are few enough to list."""
    classes = finding.classes if len(finding.classes) <= _MOST_IN_KEY else ()
    return {name: to_hex(colormaps["tab10"](code)) for code, name in enumerate(classes)}


def finding_image(finding: Finding) -> bytes:
    """A PNG of the scores over time, and of the states before and after training."""
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    widths = (1.35, 1, 1) if finding.scatter else (1,)
    over_time, *planes = figure.subplots(1, len(widths), width_ratios=widths, squeeze=False)[0]
    _draw_over_time(over_time, finding)
    if (scatter := finding.scatter) is not None:
        key = list(class_key(finding).values())
        shades = {"cmap": "twilight", "vmin": -np.pi, "vmax": np.pi} if finding.kind == "angle" else {}
        if not key and not shades:  # one scale for both planes, which a few stray values do not stretch
            shades = dict(zip(("vmin", "vmax"), np.quantile(scatter.colours, [0.005, 0.995]), strict=True))
        colours = [key[code] for code in scatter.colours] if key else scatter.colours
        for axes, stage, title in zip(
            planes, STAGES, ("Its own start" if finding.against_twins else "Untrained twin", "Trained"), strict=True
        ):
            dots = axes.scatter(*scatter.points[stage].T, c=colours, s=7, linewidths=0, alpha=0.8, **shades)
            across, up = (
                f"component {k + 1} ({share:.0%} of variance)" for k, share in enumerate(scatter.explained[stage])
            )
            axes.set(title=title, xlabel=across, ylabel=up, xticks=[], yticks=[])
        if not key:
            name = {"angle": "angle (radians)", "vector": "first column", "class": "class"}.get(finding.kind, "value")
            bar = figure.colorbar(dots, ax=planes, aspect=30, label=name)
            if finding.classes:
                first, last = dots.get_clim()
                codes = np.unique(np.linspace(np.ceil(first), np.floor(last), _CLASSES_ON_BAR).round().astype(int))
                bar.set_ticks(codes.tolist(), labels=[_on_bar(finding, code) for code in codes], parse_math=False)
    return image_of(figure, "png")


def _on_bar(finding: Finding, code: int) -> str:
    """A class's name, or its place in sorted order if the name is long or may need another font."""
    name = finding.classes[code]
    return name if name.isascii() and name.isprintable() and len(name) <= _LONGEST_ON_BAR else f"no. {code + 1}"


def _draw_over_time(axes: Axes, finding: Finding) -> None:
    networks = ("untrained", "start", "trained")
    for name in ("clock", "input", "recent", *networks):
        if name in finding.rungs:
            width, marker = (2.2, "o") if name in networks else (1.1, "")
            rung, colour = finding.rungs[name], RUNG_COLOURS[name]
            axes.plot(finding.times, rung.over_time, color=colour, lw=width, marker=marker, ms=3, label=RUNGS[name])
            if name in networks and len(finding.times) > 1:
                axes.fill_between(finding.times, *np.transpose(rung.band), color=colour, alpha=0.2, linewidth=0)
            elif name in networks:
                axes.vlines(finding.times, *np.transpose(rung.band), color=colour)
    labelled = set()
    for stretch in finding.stretches:
        label = "" if stretch.change in labelled else f"{stretch.change} here"
        ends = stretch.first - 0.4, stretch.last + 0.4
        axes.hlines(1.06, *ends, color=_STRETCH_COLOURS[stretch.change], lw=5, label=label)
        labelled.add(stretch.change)
    axes.set(title="Over time", xlabel="step in the episode", ylabel="score", ylim=(-0.03, 1.1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.figure.legend(fontsize=9, frameon=False, loc="outside lower left", ncols=8, columnspacing=1)
