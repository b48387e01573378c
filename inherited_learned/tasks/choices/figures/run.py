"""Pieces of the choice tasks' figures, and the figures that one such run keeps."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from inherited_learned.analysis.findings import metric_word
from inherited_learned.analysis.habits import MOST_REPEATS
from inherited_learned.auditing.report.style import COLOURS, image_of
from inherited_learned.reports.plots import new_figure
from inherited_learned.tasks.choices.figures.bottleneck_graph import graph_figure
from inherited_learned.tasks.choices.figures.individuals import embedding_figure, signal_figure, traits_in

Metrics = Mapping[str, float]
Arrays = Mapping[str, np.ndarray]

SOURCES: dict[str, tuple[str, dict[str, Any]]] = {
    "data": ("data", {"marker": "o"}),
    "predicted": ("network's prediction", {"marker": "o", "linestyle": "--", "markerfacecolor": "white"}),
    "played": ("network playing alone", {"marker": "x", "linestyle": ":"}),
}
BOTTLENECK_NOTE = "Dark channels are open. Latents run from the most open to the most closed."
RULE_NOTE = "A line is a kind of trial, named by the open inputs that are not 0. Other latents are at their medians."
_PLAYING_NOTE = (
    "Where the data does not say what another response would have paid, the playing network gets a reward that it "
    "earned on a nearby trial."
)
_MOST_COURSES, _ENLARGED, _MOST_TRAITS = 10, 64, 4


def draw_accuracy(
    axes: Axes, metrics: Metrics, stem: str, colour: str, label: str = "", kind: str = "accuracy"
) -> None:
    """The values named `stem` and a number, with 95% intervals over participants, agents or episodes."""
    for source, (words, style) in SOURCES.items():
        prefix = f"{kind}/{source}/{stem}"
        if x := sorted(int(name[len(prefix) :]) for name in metrics if re.fullmatch(rf"{prefix}\d+", name)):
            mean, se = (np.array([metrics.get(f"{prefix}{k}{end}", np.nan) for k in x]) for end in ("", "/se"))
            axes.plot(x, mean, color=colour, markersize=4, linewidth=1.2, label=label + words, **style)
            axes.fill_between(x, mean - 1.96 * se, mean + 1.96 * se, color=colour, alpha=0.15, linewidth=0)
            axes.set_xticks(x)
    axes.axhline(0.5, color="0.6", linestyle="--", linewidth=0.8)


def draw_inference(figure: Figure, metrics: Metrics, colour: str) -> None:
    """Accuracy on inference trials against the block, with a panel for each session."""
    sessions = sorted({found[1] for name in metrics if (found := re.match(r"accuracy/data/session_(\d+)/", name))})
    panels = figure.subplots(1, len(sessions), sharey=True, squeeze=False)[0]
    for axes, session in zip(panels, sessions, strict=True):
        draw_accuracy(axes, metrics, f"session_{session}/block_", colour)
        axes.set(title=f"Session {session}", xlabel="block", ylim=(0, 1))
    panels[0].set_ylabel("accuracy on inference trials")
    panels[-1].legend(frameon=False, loc="lower right", fontsize=8)


def habits_figure(title: str, intervals: str, metrics: Metrics) -> Figure:
    """The chance of repeating a response, and the mean reward, in the data and in the network."""
    caption = (
        f"{intervals} A repeat is of the last response to the same stimulus, and a high reward is one above the mean. "
        f"{_PLAYING_NOTE}"
    )
    figure = new_figure(title, caption, (11, 4))
    by_reward, by_run, earned = figure.subplots(1, 3, width_ratios=(2, 3, 1))
    colours = {"data": "0.15", "predicted": COLOURS["trained"], "played": COLOURS["contrast"]}
    for shift, (source, (words, style)) in enumerate(SOURCES.items(), start=-1):
        for axes, names in (
            (by_reward, ["stay_after_low", "stay_after_high"]),
            (by_run, [f"stay_after_{k}" for k in range(1, MOST_REPEATS + 1)]),
            (earned, ["reward"]),
        ):
            stems = [f"habits/{source}/{name}" for name in names]
            mean, se = (np.array([metrics.get(stem + end, np.nan) for stem in stems]) for end in ("", "/se"))
            if not np.isnan(mean).all():
                x = np.arange(1, len(names) + 1) + 0.06 * shift
                axes.errorbar(x, mean, 1.96 * se, color=colours[source], markersize=4, label=words, **style)
    by_reward.set(xlabel="last reward", ylabel="chance of a repeat", xlim=(0.6, 2.4))
    by_reward.set_xticks([1, 2], ["low", "high"])
    by_run.set(xlabel="times in a row that the last response was made")
    by_run.sharey(by_reward)
    by_run.legend(frameon=False, fontsize=8)
    earned.set(ylabel="mean reward", xticks=[], xlim=(0.8, 1.2))
    return figure


def path_figure(title: str, metrics: Metrics) -> Figure:
    """What each penalty of a path costs on the inner held-out data, and how many latents it leaves."""
    caption = (
        "Bars are one standard error of the difference from the best. The largest penalty whose bar reaches 0 is "
        "chosen, and ringed."
    )
    figure = new_figure(title, caption)
    axes = figure.subplots()
    stages = range(1, 1 + sum(bool(re.fullmatch(r"path/\d+/scale", name)) for name in metrics))
    scales, shortfall, se, opened = (
        [metrics[f"path/{k}/{name}"] for k in stages] for name in ("scale", "shortfall", "shortfall_se", "open_latents")
    )
    axes.axhline(0, color="0.6", linestyle="--", linewidth=0.8)
    axes.errorbar(stages, shortfall, se, marker="o", color=COLOURS["trained"], capsize=3)
    chosen = scales.index(metrics["path/chosen_scale"])
    axes.plot(stages[chosen], shortfall[chosen], "o", markersize=14, fillstyle="none", color=COLOURS["contrast"])
    axes.set_xticks(stages, [f"× {scale:g}\n{count:.0f} open" for scale, count in zip(scales, opened, strict=True)])
    axes.set(xlabel="penalties, and open latents", ylabel="shortfall in log-likelihood, nats a trial")
    return figure


def bottlenecks_figure(title: str, caption: str, arrays: Arrays) -> Figure:
    """How open each bottleneck of a DisRNN is: those of its latents, its choice and its updates."""
    figure = new_figure(title, f"{caption} {BOTTLENECK_NOTE}".strip(), (10, 5))
    latents = [f"latent {k + 1}" for k in range(len(arrays["sigma/latent"]))]
    inputs = [*arrays["inputs"], *latents]
    panels = figure.subplots(1, 3, sharey=True, width_ratios=[1, 1, len(inputs)])
    for axes, name in zip(panels, ("latent", "choice", "update"), strict=True):
        sigma = arrays[f"sigma/{name}"].reshape(len(latents), -1)
        image = axes.imshow(1 - sigma, cmap="Oranges", vmin=0, vmax=1, aspect="auto")
        axes.set_xticks([0], [f"{name} bottleneck"], rotation=90, fontsize=8)
    panels[2].set_title("What each latent's update reads", fontsize=9)
    panels[0].set_yticks(range(len(latents)), latents, fontsize=8)
    panels[2].set_xticks(range(len(inputs)), inputs, rotation=90, fontsize=8)
    panels[2].axvline(len(inputs) - len(latents) - 0.5, color="0.3", linewidth=0.8)
    figure.colorbar(image, ax=panels, label="1 − σ")
    return figure


def _draw_course(axes: Axes, arrays: Arrays, index: int, shown: slice) -> Axes:
    """One latent with the variable that it follows most closely, on whose axes that is drawn."""
    r, names = np.nan_to_num(arrays["course/r"][index]), arrays["course/names"].tolist()
    best, variables, beside = np.abs(r).argmax(), arrays["course/variables"][:, shown], axes.twinx()
    trials = np.arange(1, len(arrays["course/latents"]) + 1)[shown]
    if "context" in names:
        odd, across = variables[names.index("context")] % 2, beside.get_xaxis_transform()
        beside.fill_between(trials, odd, step="mid", color="0.92", linewidth=0, transform=across)
    beside.step(trials, variables[best], where="mid", color=COLOURS["clock"], linewidth=0.8)
    beside.set_ylabel(f"{names[best].replace('_', ' ')}\nr = {r[best]:.2f}", color=COLOURS["contrast"], fontsize=8)
    beside.set_yticks([])
    beside.yaxis.set_inverted(r[best] < 0)
    axes.plot(trials, arrays["course/latents"][shown, index], color=COLOURS["trained"], linewidth=1)
    axes.set(zorder=beside.get_zorder() + 1, facecolor="none")
    return beside


def courses_figure(title: str, caption: str, arrays: Arrays) -> Figure:
    """The latents through one held-out episode, each beside the variable that it follows best."""
    rows = min(arrays["course/latents"].shape[1], _MOST_COURSES)
    note = (
        "The first held-out episode, and its end enlarged. Orange is the variable that a latent follows best over all "
        "held-out trials, upside down where r < 0."
    )
    if "context" in arrays["course/names"]:
        note += " Grey marks the context."
    figure = new_figure(title, f"{caption} {note}".strip(), (12, 1.5 + 1.05 * rows))
    panels = figure.subplots(rows, 2, sharex="col", sharey="row", squeeze=False, width_ratios=(3, 2))
    for index, (whole, end) in enumerate(panels):
        _draw_course(whole, arrays, index, slice(None)).set_ylabel("")
        _draw_course(end, arrays, index, slice(-_ENLARGED, None))
        whole.set_ylabel(f"latent {index + 1}", color=COLOURS["trained"], fontsize=8)
    for axes in panels[-1]:
        axes.set_xlabel("trial")
    return figure


def rules_figure(title: str, caption: str, arrays: Arrays) -> Figure:
    """Each latent's value after a trial against its value before, for each kind of trial."""
    count = sum(name.startswith("rule_") and name.endswith("/after") for name in arrays)
    columns = min(count, 4)
    rows = -(-count // columns)
    figure = new_figure(title, f"{caption} {RULE_NOTE}".strip(), (max(3.6 * columns, 7), 0.8 + 3.6 * rows))
    for number in range(1, count + 1):
        axes = figure.add_subplot(rows, columns, number)
        before, after, trials, other = (
            arrays[f"rule_{number}/{name}"] for name in ("before", "after", "trials", "other")
        )
        axes.plot(before, before, color="0.8", linewidth=3)
        for level, style in zip(after[::-1], ("-", "--"), strict=False):
            for line, trial, colour in zip(level, trials, colormaps["tab10"](range(10)), strict=False):
                axes.plot(before, line, style, color=colour, linewidth=1.2, label=str(trial) if style == "-" else None)
        axes.set(xlabel=f"latent {number} before the trial", ylabel="after")
        axes.set_title(f"latent {other} high (solid) or low (dashed)" if len(after) > 1 else "", fontsize=8)
        axes.legend(fontsize=6, framealpha=0.6)
    return figure


def choice_figures(
    name: str, curves: Sequence[Metrics], metrics: Metrics, arrays: Arrays, over: str
) -> dict[str, bytes]:
    """PNG images by name: as many as the analysis has the values for. `over` names what the intervals count."""
    figures = {"training": _training(name, curves, metrics)}
    intervals = f"Held-out choices, with 95% intervals over {over}."
    if "accuracy/data/encounter_1" in metrics:
        figures["encounters"] = new_figure(name, intervals)
        draw_accuracy(axes := figures["encounters"].subplots(), metrics, "encounter_", COLOURS["trained"])
        axes.set(xlabel="encounter with a stimulus in a block", ylabel="accuracy")
        axes.legend(frameon=False)
    if "accuracy/data/inference" in metrics:
        figures["inference"] = new_figure(name, intervals, (11, 3.6))
        draw_inference(figures["inference"], metrics, COLOURS["trained"])
    if "sigma/latent" in arrays:
        figures["bottlenecks"] = bottlenecks_figure(name, "", arrays)
    if "rule_1/after" in arrays:
        figures |= {"latents": courses_figure(name, "", arrays), "update_rules": rules_figure(name, "", arrays)}
    if len(arrays.get("latent_names", ())):
        figures["graph"] = graph_figure(name, arrays)
    if "habits/data/reward" in metrics:
        figures["habits"] = habits_figure(name, intervals, metrics)
    if "path/chosen_scale" in metrics:
        figures["penalty_path"] = path_figure(name, metrics)
    if "signal/n" in metrics:
        figures["signal"] = signal_figure(name, intervals, metrics)
    if "embedding/vectors" in arrays:
        for trait in list(traits_in(arrays))[:_MOST_TRAITS] or [""]:
            key = f"embedding_{metric_word(trait)}" if trait else "embedding"
            figures[key] = embedding_figure(name, metrics, arrays, trait)
    return {key: image_of(figure, "png") for key, figure in figures.items()}


def _training(name: str, curves: Sequence[Metrics], metrics: Metrics) -> Figure:
    figure = new_figure(name)
    axes = figure.subplots()
    batches = [2 ** -entry["train/loss_bits"] for entry in curves]
    axes.plot(range(1, len(curves) + 1), batches, color=COLOURS["untrained"], label="training batches")
    points = [(epoch, entry["val/likelihood"]) for epoch, entry in enumerate(curves, 1) if "val/likelihood" in entry]
    axes.plot(*zip(*points, strict=True), ".-", color=COLOURS["trained"], label="held out")
    for key, label in (("agent", "the generating agent"), ("cognitive", "the cognitive model")):
        if f"reference/{key}/likelihood" in metrics:
            axes.axhline(metrics[f"reference/{key}/likelihood"], linestyle="--", color=COLOURS["clock"], label=label)
    axes.set(xlabel="epoch", ylabel="normalised likelihood")
    axes.legend(frameon=False)
    return figure
