"""A DisRNN's open bottlenecks as a graph, from its inputs through its latents to what it predicts."""

import textwrap
from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from inherited_learned.analysis.latents import open_edges
from inherited_learned.auditing.report.style import COLOURS
from inherited_learned.reports.plots import new_figure

_NOTE = (
    "An arrow is an open bottleneck, and is thicker the less noise it has. Orange arrows join latents. A latent keeps "
    "its own value through its gate, so that needs no arrow; ↺ marks one whose update also reads it."
)
_COLUMNS = {"input": 0.0, "latent": 1.0, "output": 2.0}
_FACES = {"input": "#EEEEEE", "latent": "#D6EAF8", "output": "#FCE9C4"}


def graph_figure(title: str, arrays: Mapping[str, np.ndarray]) -> Figure:
    """Each latent is labelled with what it follows. Inputs that nothing reads are left out."""
    edges, follows = open_edges(arrays), arrays["latent_names"]
    labels = {("latent", str(k)): f"latent {k}" for k in range(1, len(follows) + 1)}
    for node, name in zip(labels, follows, strict=True):
        loop = " ↺" if (node, node) in edges else ""
        words, _, strength = str(name).rpartition(" (")
        labels[node] += f"{loop}\n{textwrap.fill(words, 30)}\n({strength}"
    ends = [("output", "choice"), *(node for edge in edges for node in edge if node[0] != "latent")]
    labels |= {node: textwrap.fill(node[1], 26) for node in ends}
    columns = [[node for node in labels if node[0] == kind] for kind in _COLUMNS]
    figure = new_figure(title, _NOTE, (10, 2.2 + max(0.45 * len(columns[0]), 0.9 * len(follows))))
    axes = figure.subplots()
    axes.set(xlim=(-0.4, 2.3), ylim=(1, 0))
    axes.set_axis_off()
    places = {node: (_COLUMNS[node[0]], (k + 0.5) / len(nodes)) for nodes in columns for k, node in enumerate(nodes)}
    boxes = {}
    for node, place in places.items():
        box = {"boxstyle": "round", "facecolor": _FACES[node[0]], "edgecolor": "0.4"}
        boxes[node] = axes.text(*place, labels[node], ha="center", va="center", fontsize=8, bbox=box).get_bbox_patch()
    figure.draw_without_rendering()  # gives the boxes their sizes, at which the arrows end
    for (source, target), sigma in edges.items():
        if source == target:
            continue
        is_between = source[0] == target[0]
        bend = 0.7 if is_between else 0.25 if (source[0], target[0]) == ("input", "output") else 0
        arrow = FancyArrowPatch(
            places[source],
            places[target],
            patchA=boxes[source],
            patchB=boxes[target],
            connectionstyle=f"arc3,rad={bend}",
            arrowstyle="-|>",
            mutation_scale=12,
            linewidth=float(np.clip(-0.6 * np.log(sigma), 0.4, 2.4)),
            color=COLOURS["contrast"] if is_between else "0.35",
            alpha=0.8,
            clip_on=False,
        )
        axes.add_patch(arrow)
    return figure
