"""Figures 7 and 8 of "Not All Structure Is Learned", and pictures of its T-maze and its grid-like units."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from inherited_learned.analysis.findings import STAGES, STRETCHES
from inherited_learned.auditing.report.style import COLOURS
from inherited_learned.papers.captions import caption_of, cite, notice
from inherited_learned.papers.mazes.appendix_tables import DYNAMICS, WIDTHS, at_width, checkpoints_in
from inherited_learned.papers.mazes.figures import FigureSpec, draw_figure, states_figure
from inherited_learned.papers.mazes.grid_tables import TILED, VELOCITY
from inherited_learned.papers.mazes.tables import CLASSES
from inherited_learned.reports.cells import TMAZE, TREE
from inherited_learned.reports.plots import draw_band, new_figure, set_caption
from inherited_learned.reports.results import Missing, Results, Sample, Term
from inherited_learned.tasks.arena.figures import best_units

Line = tuple[str, Any, str, str]  # the metric, with {} for a place along the x axis; colour; style; label

_FORMATION = TREE.made_by("formation")
_FILTERS = {
    "observations": ("input", "observations"),
    "second_order": ("clock", "second order"),
    "actions": ("contrast", "with actions"),
}


def _by_stage(name: str, style: str = "o-", suffix: str = "") -> list[Line]:
    return [(name.replace("STAGE", stage), COLOURS[stage], style, stage + suffix) for stage in STAGES]


def _probes(ending: str = "") -> list[Line]:
    return [
        *_by_stage(f"probe/node/STAGE{ending}", suffix=", default probe"),
        *_by_stage(f"paper_probe/node/STAGE{ending}", "s:", ", paper probe"),
    ]


def _panel(
    axes: Axes, results: Results, lines: Sequence[Line], terms: Callable[[str], list[Term]], **labels: str
) -> list[Sample | Missing]:
    """Draws what there is, and leaves a gap where a value is missing. Returns every point's sample."""
    samples = []
    for name, colour, style, label in lines:
        found = [results.sample(term) for term in terms(name)]
        draw_band(
            axes,
            [each.values[0] if isinstance(each, Sample) else np.full(1, np.nan) for each in found],
            colour,
            style=style,
            label=label,
        )
        samples += found
    axes.set(**labels)
    return samples


def _finish(figure: Figure, samples: list[Sample | Missing], text: str, where: str) -> tuple[Figure, str]:
    """Say which runs are shown, and which are not."""
    found = [sample for sample in samples if isinstance(sample, Sample)]
    if not found:
        return notice(figure.get_suptitle(), samples[0], where)
    command = next((sample.command for sample in samples if isinstance(sample, Missing)), "")
    shown = "; ".join(dict.fromkeys(caption_of(sample, "").removesuffix(". ") for sample in found))
    gaps = f"\nSome points are missing. To add them, run {command}{where}" if command else ""
    set_caption(figure, f"{shown}. Mean ± SD. {text}{gaps}")
    for axes in figure.axes:
        if len(axes.get_legend_handles_labels()[1]) > 1:
            axes.legend(fontsize=7, framealpha=0.8, edgecolor="none")
    return figure, command


def figure_7(results: Results, where: str) -> tuple[Figure, str]:
    """How the codes form over a bout's steps, and how they depend on the hidden size."""
    figure = new_figure("Figure 7: Formation in time, and hidden size", size=(13, 8))
    top, bottom = figure.subplots(2, 3)
    first = results.sample((_FORMATION, "probe/node/trained/from_step_0"))
    starts = [
        k
        for k in STRETCHES
        if isinstance(first, Missing) or f"probe/node/trained/from_step_{k}" in first.runs[0].metrics
    ]
    filters: list[Line] = [
        (f"filter/{key}/entropy_bits/{{}}", COLOURS[colour], "o-", label) for key, (colour, label) in _FILTERS.items()
    ]
    samples = []
    for axes, lines, title, label in (
        (top[0], [*_probes("/{}"), ("probe/node/input/{}", COLOURS["input"], "o-", "input")], "a", "node accuracy"),
        (top[1], _by_stage("pc1_rho/STAGE/{}"), "b", "PC1–depth ρ"),
        (top[2], filters, "c", "entropy of the filter's belief, bits"),
    ):
        drawn = _panel(
            axes,
            results,
            lines,
            lambda name: [(_FORMATION, name.format(f"from_step_{k}")) for k in starts],
            title=f"({title})",
            ylabel=label,
            xlabel="step within the chunk",
        )
        # ρ is undefined in a stretch that keeps to one depth.
        samples += [sample for sample in drawn if isinstance(sample, Sample) or isinstance(first, Missing)]
        ends = [*(f"–{k - 1}" for k in STRETCHES[1:]), "+"]
        axes.set_xticks(range(len(starts)), [f"{k}{ends[STRETCHES.index(k)]}" for k in starts], fontsize=8)
    for column, (lines, title, label) in enumerate(
        (
            ([("val/ll_bits", COLOURS["trained"], "o-", "trained")], "d", "LL, bits a decision"),
            (_probes(), "e", "node accuracy"),
            (_by_stage("pc1_rho/STAGE"), "f", "PC1–depth ρ"),
        )
    ):
        axes = bottom[column]
        samples += _panel(
            axes,
            results,
            lines,
            lambda name: [(at_width(d), name) for d in WIDTHS],
            title=f"({title})",
            ylabel=label,
            xlabel="hidden size",
        )
        cite(axes, np.arange(len(WIDTHS)), [paper[column] for paper in WIDTHS.values()])
        axes.set_xticks(range(len(WIDTHS)), list(map(str, WIDTHS)))
    top[1].set_ylim(0, 1)
    return _finish(
        figure, samples, "In the paper ρ is flat from the first step. The paper probe is our reconstruction.", where
    )


def figure_8(results: Results, where: str) -> tuple[Figure, str]:
    """The probes and the geometry over the epochs of training."""
    figure, epochs = new_figure("Figure 8: Training dynamics", size=(13, 8)), checkpoints_in(results)
    colour, shades = COLOURS["trained"], colormaps["viridis"](np.linspace(0, 0.9, len(CLASSES)))

    def by_class(protocol: str) -> list[Line]:
        return [(f"{protocol}/node/trained/class_{k}", shades[k], "o-", CLASSES[k]) for k in range(1, len(CLASSES))]

    overall = [
        ("probe/node/trained", colour, "o-", "default probe"),
        ("paper_probe/node/trained", colour, "s:", "paper probe"),
    ]
    panels: list[tuple[Sequence[Line], str, str]] = [
        (overall, "(a)", "node accuracy"),
        ([("pc1_rho/trained", colour, "o-", "")], "(b)", "PC1–depth ρ"),
        ([("distance_ratio/trained", colour, "o-", "")], "(c)", "distance within classes / between them"),
        (by_class("paper_probe"), "By class, paper probe", "node accuracy"),
        (by_class("probe"), "By class, default probe", "node accuracy"),
        ([("val/ll_bits", colour, "o-", "")], "Likelihood", "LL, bits a decision"),
    ]
    samples = []
    for axes, (lines, title, label) in zip(figure.subplots(2, 3).flat, panels, strict=True):
        samples += _panel(
            axes,
            results,
            lines,
            lambda name: [(DYNAMICS, f"epoch_{epoch}/{name}") for epoch in epochs],
            title=title,
            ylabel=label,
            xlabel="epoch",
        )
        axes.set_xticks(range(len(epochs)), list(map(str, epochs)))
    cite(figure.axes[0], np.arange(len(epochs)), [{0: "15.8%", 200: "25.5%"}.get(epoch, "") for epoch in epochs])
    return _finish(
        figure, samples, "In the paper ρ peaks at epoch 5, and the distance ratio is least at epoch 10.", where
    )


def grid_units(results: Results, where: str) -> tuple[Figure, str]:
    """The rate maps of the most grid-like units, with no training."""
    title, rows, captions = "Section 4.2: The most grid-like units, with no training", [], []
    for label, setup, source in (
        ("Velocity", VELOCITY, "untrained"),
        ("8 × 8 tiles", TILED, "untrained"),
        ("8 × 8 tiles, no network", TILED, "no_network"),
    ):
        found = results.sample((setup, f"gridness/mean/{source}/share"))
        if isinstance(found, Missing) or f"{source}/maps" not in (arrays := found.runs[0].load_arrays()):
            return notice(title, found, where)
        rows.append((label, source, arrays))
        captions.append(caption_of(found, "", one_seed=True))
    return best_units(title, "".join(dict.fromkeys(captions)), rows), ""


_T_MAZE = FigureSpec(
    "Appendix E: Hidden states in the T-maze",
    TMAZE,
    [*(f"pc1_rho/{stage}" for stage in STAGES), "rsa/nodes"],
    partial(
        states_figure, method="pca", colour_by={"cue": "cue", "depth": "position"}, paper="no gradient", axis="position"
    ),
)
APPENDIX_FIGURES: dict[str, Callable[[Results, str], tuple[Figure, str]]] = {
    "figure_7": figure_7,
    "figure_8": figure_8,
    "figure_tmaze": partial(draw_figure, _T_MAZE),
    "figure_grid_cells": grid_units,
}
