"""Fixed points drawn over the trajectories, in the principal components of the visited states."""

from typing import Any, Protocol

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from inherited_learned.analysis.fixed_points import Line
from inherited_learned.auditing.measures.statistics.labels import columns_of
from inherited_learned.auditing.report.style import COLOURS
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError

_MOST_STEPS, _MOST_CLASSES = 3000, 10
_MARKS: dict[str, dict[str, Any]] = {
    "stable": {"marker": "o", "color": "black", "s": 45},
    "marginal": {"marker": "s", "facecolor": "none", "edgecolor": "black", "s": 45},
    "unstable": {"marker": "x", "color": COLOURS["contrast"], "s": 40},
    "attracting line": {"marker": ".", "color": "black", "s": 12},
    "unstable line": {"marker": ".", "color": COLOURS["contrast"], "s": 12},
}


class _Found(Protocol):
    @property
    def points(self) -> np.ndarray: ...
    @property
    def eigenvalues(self) -> np.ndarray: ...
    @property
    def lines(self) -> tuple[Line, ...]: ...
    @property
    def visited(self) -> np.ndarray: ...
    @property
    def episodes(self) -> Episodes: ...
    @property
    def stable(self) -> np.ndarray: ...
    @property
    def unstable(self) -> np.ndarray: ...


def draw_fixed_points(found: _Found, colour_by: str | None) -> Figure:
    """The first component against the second and the third, and the eigenvalues in the complex plane."""
    centre = found.visited.mean(axis=0)
    variances, axes = np.linalg.eigh((found.visited - centre).T @ (found.visited - centre))
    basis = np.pad(axes[:, ::-1], [(0, 0), (0, 2)])[:, :3]
    shares = np.pad(variances[::-1].clip(min=0) / (variances.sum() or 1), (0, 2))
    others = (1, 2) if len(centre) > 2 else (1,)
    figure = Figure(figsize=(4 * len(others) + 4, 4.8), layout="constrained")
    figure.suptitle(str(found), fontsize=10, wrap=True)
    *panels, spectrum = figure.subplots(1, len(others) + 1)
    for panel, other in zip(panels, others, strict=True):
        plane = basis[:, [0, other]]
        _draw_trajectories(panel, (found.visited - centre) @ plane, found.episodes, colour_by, key=other == others[-1])
        for kind, (points, _) in _by_kind(found).items():
            panel.scatter(*((points - centre) @ plane).T, label=kind, zorder=3, **_MARKS[kind])
        panel.set(xlabel=f"PC1 ({shares[0]:.0%})", ylabel=f"PC{other + 1} ({shares[other]:.0%})")
    circle = np.exp(1j * np.linspace(0, 2 * np.pi, 200))
    spectrum.plot(circle.real, circle.imag, color="0.7", linewidth=1)
    for kind, (_, values) in reversed(_by_kind(found).items()):
        spectrum.scatter(values.real, values.imag, alpha=0.6, **_MARKS[kind] | {"s": 12})
    spectrum.set(xlabel="eigenvalue, real part", ylabel="imaginary part")
    spectrum.set_aspect("equal", adjustable="datalim")
    handles, names = panels[-1].get_legend_handles_labels()
    if handles:
        figure.legend(handles, names, loc="outside lower center", ncols=min(len(names), 7), frameon=False)
    return figure


def _by_kind(found: _Found) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The points and eigenvalues of each kind that occurs."""
    masks = {"stable": found.stable, "marginal": ~found.stable & (found.unstable == 0), "unstable": found.unstable > 0}
    kinds = {kind: (found.points[mask], found.eigenvalues[mask]) for kind, mask in masks.items() if mask.any()}
    for kind, attracts in (("attracting line", True), ("unstable line", False)):
        if lines := [line for line in found.lines if (line.unstable == 0) == attracts]:
            kinds[kind] = np.vstack([line.points for line in lines]), np.vstack([line.eigenvalues for line in lines])
    return kinds


def _draw_trajectories(panel: Axes, places: np.ndarray, episodes: Episodes, label: str | None, *, key: bool) -> None:
    """Of the first few episodes. Each step has the colour of the label where it ends."""
    ends = np.flatnonzero(episodes.clock > 0)[:_MOST_STEPS]

    def draw(steps: np.ndarray, **style: Any) -> LineCollection:
        lines = LineCollection(list(np.stack([places[steps - 1], places[steps]], axis=1)), linewidths=0.6, **style)
        panel.add_collection(lines)
        panel.autoscale_view()
        return lines

    if label is None:
        draw(ends, color=COLOURS["untrained"], alpha=0.4)
        return
    values, known = columns_of(episodes, label)
    if values.shape[1] != 1:
        raise InputError(f"Label {label!r} has {values.shape[1]} values a step. Colour by one that has a single value.")
    draw(ends[~known[ends]], color="0.85")
    ends, values = ends[known[ends]], values[:, 0]
    classes = np.unique(values[known])
    if values.dtype.kind == "U" or len(classes) <= _MOST_CLASSES:
        for index, value in enumerate(classes):
            name = f"{label} = {value}" if index < _MOST_CLASSES else None
            draw(ends[values[ends] == value], color=colormaps["tab10"](index % _MOST_CLASSES), alpha=0.6, label=name)
    else:
        lines = draw(ends, array=values[ends], cmap="viridis", norm=Normalize(classes[0], classes[-1]))
        if key:
            panel.figure.colorbar(lines, ax=panel, label=label)
