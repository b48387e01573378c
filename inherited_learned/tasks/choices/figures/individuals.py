"""The participants' embeddings as a table and a figure, and the fit to a measured signal."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from inherited_learned.analysis.findings import metric_word
from inherited_learned.auditing.report.style import COLOURS
from inherited_learned.reports.plots import new_figure
from inherited_learned.tasks.choices.study.individuals import TRAIT

_SIGNAL_ROWS = {
    "task": ("the task's variables", "input"),
    "cognitive": ("with the cognitive model's", "clock"),
    "untrained": ("with untrained twins' states", "untrained"),
    "trained": ("with the trained states", "trained"),
    "head": ("the network's own head", "contrast"),
}
_MOST_KINDS = 10  # of a text column, that get a colour each


def traits_in(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The columns with one value for each participant, by name."""
    return {name.removeprefix(TRAIT): values for name, values in arrays.items() if name.startswith(TRAIT)}


def embedding_table(arrays: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """A row for each participant. `learned` is 0 for those whose embedding is inferred."""
    own = {"participant": arrays["embedding/participants"], "learned": arrays["embedding/learned"].astype(int)}
    own |= {f"embedding_{k}": values for k, values in enumerate(arrays["embedding/vectors"].T, start=1)}
    own |= {"main_axis": arrays["embedding/main_axis"]}
    traits = {f"file_{name}" if name in own else name: values for name, values in traits_in(arrays).items()}
    return pd.DataFrame(own | traits)


def embedding_figure(
    title: str, metrics: Mapping[str, float], arrays: Mapping[str, np.ndarray], against: str
) -> Figure:
    """The main axis against a column, and the two dimensions that vary most. With no column, all are one group."""
    vectors, learned, along = (arrays[f"embedding/{name}"] for name in ("vectors", "learned", "main_axis"))
    trait = arrays[TRAIT + against] if against else np.full(len(along), "all")
    caption = (
        "Circles are learned in training; triangles are inferred from a held-out participant's choices. "
        f"Open dimensions: {metrics['embedding/open_dimensions']:.0f} of {vectors.shape[1]}."
    )
    figure = new_figure(title, caption, (10, 4.4))
    panels = figure.subplots(1, min(vectors.shape[1], 2), squeeze=False)[0]
    if trait.dtype.kind == "U":
        kinds, codes = np.unique(np.where(trait == "", "n/a", trait), return_inverse=True)
        x = codes + np.random.default_rng(0).uniform(-0.15, 0.15, len(codes))
        few = len(kinds) <= _MOST_KINDS
        colours = {"c": codes % _MOST_KINDS, "cmap": "tab10", "vmin": -0.5, "vmax": _MOST_KINDS - 0.5}
        panels[0].set_xticks(range(len(kinds)), kinds, rotation=0 if few else 90)
    else:
        x, colours = trait, {"c": trait, "cmap": "viridis", "vmin": np.nanmin(trait), "vmax": np.nanmax(trait)}
    _scatter(panels[0], x, along, learned, colours)
    panels[0].set(xlabel=against, ylabel="main axis of the embedding")
    panels[0].set_title(_association(metrics, f"embedding/{metric_word(against)}"), fontsize=9)
    if len(panels) > 1:
        first, second = np.argsort(-vectors.var(axis=0))[:2]
        _scatter(panels[1], vectors[:, first], vectors[:, second], learned, colours)
        panels[1].set(xlabel=f"embedding {first + 1}", ylabel=f"embedding {second + 1}")
        panels[1].set_aspect("equal", adjustable="datalim")
    return figure


def signal_figure(title: str, intervals: str, metrics: Mapping[str, float]) -> Figure:
    """The share of the held-out signal's variance that each set of variables explains."""
    regression = "All but the head are one regression, which always has the task's variables."
    caption = f"{intervals} n = {metrics['signal/n']:.0f}. {regression}"
    figure = new_figure(title, caption, (8, 3.4))
    axes = figure.subplots()
    for key, (label, colour) in _SIGNAL_ROWS.items():
        if (r2 := metrics.get(f"signal/{key}/r2")) is not None:
            margin = metrics.get(f"signal/{key}/r2_high", r2) - r2
            axes.errorbar(r2, label, xerr=margin, marker="o", color=COLOURS[colour], capsize=3)
    axes.axvline(0, color="0.6", linestyle="--", linewidth=0.8)
    axes.set(xlabel="R² of the signal")
    axes.margins(y=0.15)
    axes.invert_yaxis()
    return figure


def _scatter(axes: Axes, x: np.ndarray, y: np.ndarray, learned: np.ndarray, colours: dict) -> None:
    for chosen, marker in ((learned, "o"), (~learned, "^")):
        style = colours | {"c": colours["c"][chosen]}
        axes.scatter(x[chosen], y[chosen], marker=marker, edgecolors="0.2", linewidths=0.5, plotnonfinite=True, **style)


def _association(metrics: Mapping[str, float], stem: str) -> str:
    for key, name in (("rho", "Spearman's ρ"), ("epsilon_squared", "Kruskal-Wallis ε²")):
        if f"{stem}/{key}" in metrics:
            value, p, n = (metrics[f"{stem}/{part}"] for part in (key, "p", "n"))
            return f"{name} = {value:.2f}, p = {p:.2g}, n = {n:.0f}"
    return ""
