"""Figures 1 to 6 of "Not All Structure Is Learned". Each is drawn from one group of runs."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from inherited_learned.analysis.findings import RUNGS, STAGES
from inherited_learned.papers.captions import caption_of, cite, notice, shared_legend
from inherited_learned.papers.mazes.pooled import MODELS, pooled_rsa
from inherited_learned.papers.mazes.tables import RADIAL_PROBES
from inherited_learned.reports.cells import RADIAL, TREE, TREE_RANDOM
from inherited_learned.reports.estimates import interval_of
from inherited_learned.reports.plots import draw_bars, draw_profile, draw_states, new_figure
from inherited_learned.reports.results import Results, Sample, Setup

_TREE_DEPTHS = range(7)


class FigureSpec(NamedTuple):
    """A figure's title, the runs and metrics that it needs, and the function that draws it."""

    title: str
    setup: Setup
    metrics: list[str]
    draw: Callable[[str, Sample, dict[str, np.ndarray]], Figure | None]  # None if the stored arrays lack something


def states_figure(
    title: str,
    found: Sample,
    values: dict[str, np.ndarray],
    *,
    method: str,
    colour_by: dict[str, str],
    paper: str,
    axis: str = "depth",
) -> Figure | None:
    """One seed's hidden states, projected by `method` and coloured by each variable."""
    arrays = found.runs[0].load_arrays()
    if any(f"{method}/{stage}" not in arrays for stage in STAGES):
        return None
    ours = " and ".join(f"{values[f'pc1_rho/{stage}'][0]:.2f}" for stage in STAGES)
    steps = len(arrays["sample/class"])
    text = f"{steps} validation steps. PC1–{axis} ρ, untrained and trained: {ours} (the paper: {paper})."
    figure = new_figure(title, caption_of(found, text, one_seed=True), (8.5, 0.8 + 3.3 * len(colour_by)))
    draw_states(figure, arrays, method, colour_by)
    return figure


def _similarity(title: str, found: Sample, values: dict[str, np.ndarray]) -> Figure:
    text = "Bars are means, dots are seeds, and lines are Student's 95% intervals."
    figure = new_figure(title, caption_of(found, text))
    axes = figure.subplots()
    bars = {stage: [values[f"rsa/{key}/{stage}"] for key in MODELS] for stage in STAGES}
    places = draw_bars(axes, [label for label, _ in MODELS.values()], bars)
    for stage in STAGES:
        for place, sample in zip(places[stage], bars[stage], strict=True):
            if interval := interval_of(sample):
                axes.plot([place, place], interval, color="black")
        if pooled := pooled_rsa(tuple(found.runs), stage):
            axes.plot(places[stage] - 0.1, [test.rho for test in pooled.values()], "k_", label="pooled")
    cite(axes, places["trained"] + 0.1, [paper for _, paper in MODELS.values()])
    axes.axhline(0, color="black", linewidth=0.6)
    axes.set(ylabel="Mantel ρ with the neural RDM")
    shared_legend(figure)
    return figure


def _dissociation(title: str, found: Sample, values: dict[str, np.ndarray]) -> Figure:
    text = "Mean ± SD. In the paper the PC1 lesion peaks at the leaf, and the profiles cross between depths 3 and 4."
    figure = new_figure(title, caption_of(found, text))
    axes = figure.subplots()
    profiles = {
        label: np.array([values[f"lesion/{key}/trained/tv_path_{depth}"] for depth in _TREE_DEPTHS])
        for key, label in (("pc1", "PC1 lesion"), ("pcs2_4", "PCs 2–4 lesion"))
    }
    cite(axes, np.array([_TREE_DEPTHS[-1]]), ["0.54"])
    draw_profile(axes, "depth", profiles)
    shared_legend(figure)
    return figure


def _radial(title: str, found: Sample, values: dict[str, np.ndarray]) -> Figure:
    figure = new_figure(title, caption_of(found, "Bars are means and dots are seeds."), (12, 4.2))
    first, *panels = figure.subplots(1, 3, sharey=True, width_ratios=(1, 4, 4))
    places = draw_bars(first, ["PC1–radius ρ"], {stage: [values[f"pc1_rho/{stage}"]] for stage in STAGES})
    cite(first, np.concatenate(list(places.values())), ["0.82", "0.862"])
    first.set(ylim=(0, 1), ylabel="ρ, or held-out accuracy")
    titles = ("Paper probe (our reconstruction)", "Default probe")
    for axes, protocol, name in zip(panels, ("paper_probe", "probe"), titles, strict=True):
        bars = {rung: [values[f"{protocol}/{key}/{rung}"] for key in RADIAL_PROBES] for rung in RUNGS}
        places = draw_bars(axes, [label for label, _ in RADIAL_PROBES.values()], bars)
        axes.set(title=name)
        for index, rung in enumerate(RUNGS if protocol == "paper_probe" else ()):
            cite(axes, places[rung], [paper[index] for _, paper in RADIAL_PROBES.values()])
    shared_legend(figure)
    return figure


_RHO = [f"pc1_rho/{stage}" for stage in STAGES]
_PICTURED = [*_RHO, "rsa/nodes"]  # the last comes only with a full analysis, which also makes the embeddings
FIGURES = {
    "figure_1": FigureSpec(
        "Figure 1: Hidden states in the tree, before and after training",
        TREE,
        _PICTURED,
        partial(
            states_figure,
            method="tsne",
            colour_by={"class": "observation class", "depth": "depth"},
            paper="0.865 and 0.890",
        ),
    ),
    "figure_2": FigureSpec(
        "Figure 2: Representational similarity in the tree",
        TREE,
        [f"rsa/{key}/{stage}" for key in MODELS for stage in STAGES],
        _similarity,
    ),
    "figure_3": FigureSpec(
        "Figure 3: Hidden states in the tree under the random encoding",
        TREE_RANDOM,
        _PICTURED,
        partial(states_figure, method="pca", colour_by={"depth": "depth"}, paper="0.07 and 0.03"),
    ),
    "figure_4": FigureSpec(
        "Figure 4: Where lesions distort the policy, from the root to the water",
        TREE,
        [f"lesion/{key}/trained/tv_path_{depth}" for key in ("pc1", "pcs2_4") for depth in _TREE_DEPTHS],
        _dissociation,
    ),
    "figure_5": FigureSpec(
        "Figure 5: Hidden states in the radial maze, before and after training",
        RADIAL,
        _PICTURED,
        partial(
            states_figure, method="tsne", colour_by={"class": "observation class"}, paper="0.82 and 0.86", axis="radius"
        ),
    ),
    "figure_6": FigureSpec(
        "Figure 6: Inherited and learned structure in the radial maze",
        RADIAL,
        [
            *_RHO,
            *(f"{how}/{key}/{rung}" for how in ("paper_probe", "probe") for key in RADIAL_PROBES for rung in RUNGS),
        ],
        _radial,
    ),
}


def draw_figure(spec: FigureSpec, results: Results, where: str) -> tuple[Figure, str]:
    """The figure, or a notice in its place and the command that would make it."""
    found = results.sample(*((spec.setup, metric) for metric in spec.metrics))
    if isinstance(found, Sample) and (
        figure := spec.draw(spec.title, found, dict(zip(spec.metrics, found.values, strict=True)))
    ):
        return figure, ""
    return notice(spec.title, found, where)
