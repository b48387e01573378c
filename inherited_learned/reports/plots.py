"""Pieces of figures, shared by a single run's figures and the paper's. None of them uses pyplot's global state."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure

from inherited_learned.analysis.findings import STAGES
from inherited_learned.auditing.report.style import COLOURS

_MOST_CATEGORIES = 10


def new_figure(title: str, caption: str = "", size: tuple[float, float] = (8, 4.2)) -> Figure:
    """An empty figure whose title and caption are shown as plain text."""
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(title, wrap=True)
    set_caption(figure, caption)
    return figure


def set_caption(figure: Figure, caption: str) -> None:
    """Put plain text below the figure, if there is any."""
    if caption:
        figure.supxlabel(caption, fontsize=8, color="0.25", wrap=True)


def draw_states(figure: Figure, arrays: Mapping[str, np.ndarray], method: str, colour_by: Mapping[str, str]) -> None:
    """Untrained beside trained, with a row for each colouring. `colour_by` maps `class` or `depth` to its label."""
    names = ("t-SNE 1", "t-SNE 2") if method == "tsne" else ("PC1", "PC2")
    for row, (key, label) in zip(figure.subplots(len(colour_by), 2, squeeze=False), colour_by.items(), strict=True):
        values = arrays[f"sample/{key}"]
        count = values.max() + 1
        few = count <= _MOST_CATEGORIES
        colours = colormaps["tab10"] if key != "depth" and few else colormaps["viridis"].resampled(count)
        norm = BoundaryNorm(np.arange(count + 1) - 0.5, count)
        for axes, stage in zip(row, STAGES, strict=True):
            dots = axes.scatter(*arrays[f"{method}/{stage}"].T, c=values, cmap=colours, norm=norm, s=6, linewidths=0)
            axes.set(title=stage.capitalize(), xlabel=names[0], ylabel=names[1])
            if method == "tsne":
                axes.set(xticks=[], yticks=[])
        figure.colorbar(dots, ax=row, label=label, ticks=range(count) if few else None).minorticks_off()


def draw_bars(axes: Axes, labels: Sequence[str], bars: Mapping[str, Sequence[np.ndarray]]) -> dict[str, np.ndarray]:
    """Each rung's mean and SD over seeds, for each label. Returns where its bars stand."""
    width, places = 0.8 / len(bars), {}
    for index, (rung, samples) in enumerate(bars.items()):
        places[rung] = np.arange(len(labels)) + (index - (len(bars) - 1) / 2) * width
        axes.bar(places[rung], [values.mean() for values in samples], width, color=COLOURS[rung], label=rung)
        for place, values in zip(places[rung], samples, strict=True):
            axes.plot(np.full(len(values), place), values, ".", color="0.15", markersize=2.5)
    axes.set_xticks(range(len(labels)), labels)
    return places


def draw_band(axes: Axes, values: Iterable[np.ndarray], colour: Any, label: str | None, style: str = "o-") -> None:
    """The mean and SD over seeds, at 0, 1, 2, ... along the x axis."""
    mean, sd = np.array([(seeds.mean(), seeds.std(ddof=min(len(seeds) - 1, 1))) for seeds in values]).T
    axes.plot(mean, style, color=colour, label=label, markersize=4)
    axes.fill_between(range(len(mean)), mean - sd, mean + sd, color=colour, alpha=0.2, linewidth=0)


def draw_profile(axes: Axes, axis: str, profiles: Mapping[str, np.ndarray]) -> None:
    """Each lesion's total variation, as `(depths, seeds)`, along the way from the start to a reward."""
    for (label, values), colour in zip(profiles.items(), ("contrast", "trained"), strict=False):
        draw_band(axes, values, COLOURS[colour], label)
        axes.set_xticks(range(len(values)))
    axes.set(
        xlabel=f"{axis} on the path to the reward", ylabel="total variation from the intact policy", ylim=(0, None)
    )
