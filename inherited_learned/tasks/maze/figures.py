"""The figures that one run keeps in its folder and in MLflow."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from inherited_learned.analysis.findings import LABELS, RUNGS, STAGES
from inherited_learned.auditing.report.style import COLOURS, image_of
from inherited_learned.reports.plots import draw_bars, draw_profile, draw_states, new_figure


def run_figures(
    name: str,
    axis: str,
    curves: Sequence[Mapping[str, float]],
    metrics: Mapping[str, float],
    arrays: Mapping[str, np.ndarray],
) -> dict[str, bytes]:
    """PNG images by name: as many as the analysis has the values for."""
    figures = {"training": _training(name, curves, metrics)}
    if all(f"tsne/{stage}" in arrays for stage in STAGES):
        first_row = {"cue": "cue"} if "sample/cue" in arrays else {"class": "observation class"}
        for method in ("tsne", "pca"):
            figures[method] = new_figure(name, size=(8, 7))
            draw_states(figures[method], arrays, method, {**first_row, "depth": axis})
    labels = [
        label
        for label in LABELS
        if all(f"{protocol}/{label}/{rung}" in metrics for rung in RUNGS for protocol in ("probe", "paper_probe"))
    ]
    if labels:
        figures["probes"] = new_figure(name, size=(11, 4.2))
        panels = figures["probes"].subplots(1, 2, sharey=True)
        for axes, protocol, title in zip(panels, ("paper_probe", "probe"), ("Paper", "Default"), strict=True):
            bars = {rung: [np.array([metrics[f"{protocol}/{label}/{rung}"]]) for label in labels] for rung in RUNGS}
            draw_bars(axes, [label.replace("_", "\n") for label in labels], bars)
            axes.set(title=f"{title} probe", ylabel="held-out accuracy", ylim=(0, 1))
        figures["probes"].legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    depths = range(arrays["sample/depth"].max() + 1 if "sample/depth" in arrays else 0)
    profiles = {
        label: np.array([[metrics.get(f"lesion/{key}/trained/tv_path_{depth}", np.nan)] for depth in depths])
        for key, label in (("pc1", "PC1 lesion"), ("pcs2_4", "PCs 2–4 lesion"))
        if depths and f"lesion/{key}/trained/tv" in metrics
    }
    if profiles:
        figures["lesions"] = new_figure(name)
        draw_profile(axes := figures["lesions"].subplots(), axis, profiles)
        axes.legend(frameon=False)
    return {key: image_of(figure, "png") for key, figure in figures.items()}


def _training(name: str, curves: Sequence[Mapping[str, float]], metrics: Mapping[str, float]) -> Figure:
    figure = new_figure(name)
    left, right = figure.subplots(1, 2)
    left.plot(range(1, len(curves) + 1), [entry["train/loss_bits"] for entry in curves], ".-", markersize=2)
    left.set(xlabel="epoch", ylabel="training loss, bits a decision")
    points = [(epoch, entry["val/ll_bits"]) for epoch, entry in enumerate(curves, start=1) if "val/ll_bits" in entry]
    right.plot(*zip(*points, strict=True), ".-", label="this network")
    for key, label, colour in (("memoryless", "memoryless", "input"), ("full_state", "true node known", "clock")):
        if f"reference/{key}/ll_bits" in metrics:
            right.axhline(metrics[f"reference/{key}/ll_bits"], linestyle="--", color=COLOURS[colour], label=label)
    right.set(xlabel="epoch", ylabel="validation LL, bits a decision")
    right.legend(loc="lower right", framealpha=1)
    return figure
