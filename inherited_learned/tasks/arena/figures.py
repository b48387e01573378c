"""Pictures of a run in the arena or the box: its best units, and its training."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure, SubFigure

from inherited_learned.auditing.report.style import COLOURS, image_of
from inherited_learned.reports.plots import new_figure

SOURCES = {
    "untrained": "Untrained network",
    "zero_state": "Untrained network, from a zero state",
    "trained": "Trained network",
    "no_network": "Random tiles, no network",
}


def arena_figures(
    name: str, curves: Sequence[Mapping[str, float]], metrics: Mapping[str, float], arrays: Mapping[str, np.ndarray]
) -> dict[str, bytes]:
    """The PNG files that a run in the arena keeps, by name."""
    return _with_units(name, {"training": _training(name, curves, metrics)} if curves else {}, arrays)


def box_figures(name: str, curves: Sequence[Mapping[str, float]], arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
    """The PNG files that a run in the box keeps, by name."""
    axes = (figure := new_figure(name)).subplots()
    for key, label in (("train/loss", "training"), ("val/loss", "validation")):
        points = [(epoch, entry[key]) for epoch, entry in enumerate(curves, start=1) if key in entry]
        axes.plot(*zip(*points, strict=True), ".-", label=label)
    axes.set(xlabel="epoch", ylabel="loss")
    axes.legend(frameon=False)
    return _with_units(name, {"training": figure}, arrays)


def _with_units(name: str, figures: dict[str, Figure], arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
    if shown := [(label, key, arrays) for key, label in SOURCES.items() if f"{key}/maps" in arrays]:
        figures["best_units"] = best_units(name, "", shown)
    return {key: image_of(figure, "png") for key, figure in figures.items()}


def best_units(title: str, caption: str, rows: Sequence[tuple[str, str, Mapping[str, np.ndarray]]]) -> Figure:
    """Each row is a label, a key of `SOURCES` and a run's arrays."""
    caption += "The highest-scoring units: rate maps, with mean-form gridness, above their autocorrelograms."
    figure = new_figure(title, caption, (11, 0.8 + 2.7 * len(rows)))
    for panel, (label, key, arrays) in zip(figure.subfigures(len(rows), squeeze=False)[:, 0], rows, strict=True):
        panel.suptitle(label, fontsize=10, x=0.01, ha="left", fontweight="bold")
        _draw_units(panel, key, arrays)
    return figure


def _draw_units(panel: SubFigure, key: str, arrays: Mapping[str, np.ndarray]) -> None:
    maps, scores = arrays[f"{key}/maps"], arrays[f"{key}/mean"]
    grid = panel.add_gridspec(2, len(maps) + 1, width_ratios=[*[1] * len(maps), 2.6])
    for column, score in enumerate(np.sort(scores)[::-1][: len(maps)]):
        above, below = (panel.add_subplot(grid[row, column]) for row in range(2))
        above.imshow(maps[column], origin="lower", cmap="viridis")
        below.imshow(arrays[f"{key}/autocorrelograms"][column], origin="lower", cmap="RdBu_r", vmin=-1, vmax=1)
        above.set_title(f"{score:.2f}", fontsize=9)
        above.set_axis_off()
        below.set_axis_off()
    axes, null = panel.add_subplot(grid[:, -1]), arrays[f"{key}/mean/null"]
    edges = np.histogram_bin_edges(np.concatenate([scores, null, [-0.5, 1.2]]), 40).tolist()
    axes.hist(scores, edges, density=True, color=COLOURS["untrained"], label="all units")
    axes.hist(null, edges, density=True, histtype="step", color=COLOURS["contrast"], label="tiles permuted")
    axes.set(xlabel="gridness", yticks=[])
    axes.legend(frameon=False, fontsize=8)


def _training(name: str, curves: Sequence[Mapping[str, float]], metrics: Mapping[str, float]) -> Figure:
    figure = new_figure(name)
    panels = figure.subplots(1, 2)
    for axes, key, label in zip(
        panels, ("loss_bits", "position_error_m"), ("loss, bits", "position error, m"), strict=True
    ):
        history = [{f"val/{key}": metrics.get(f"reference/untrained/{key}", np.nan)}, *curves]
        points = [(epoch, entry[f"val/{key}"]) for epoch, entry in enumerate(history) if f"val/{key}" in entry]
        axes.plot(*zip(*points, strict=True), ".-", label="this network")
        axes.set(xlabel="epoch", ylabel=f"validation {label}")
    for key, colour in (("centre", "input"), ("start", "clock")):
        if (error := metrics.get(f"reference/{key}/position_error_m")) is not None:
            panels[1].axhline(error, linestyle="--", color=COLOURS[colour], label=f"always the {key}")
    panels[1].legend(framealpha=1)
    return figure
