"""Figures 3 to 6 of Zhu and Kimmel, the update rules, the penalty sweep and the comparison on real people."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from inherited_learned.auditing.report.style import COLOURS
from inherited_learned.papers.captions import caption_of, notice
from inherited_learned.papers.disrnn.people_tables import DATA_SETS, PIPELINE
from inherited_learned.papers.disrnn.tables import (
    AGENT,
    BANDIT,
    HELD_OUT,
    OPEN,
    PENALTY_SCALES,
    REVERSAL,
    at_penalty,
)
from inherited_learned.reports.baselines import all_baselines, baselines_for
from inherited_learned.reports.estimates import interval_of
from inherited_learned.reports.folds import Folds, folds_of
from inherited_learned.reports.plots import new_figure, set_caption
from inherited_learned.reports.results import Missing, Results, Sample, Setup, command_for
from inherited_learned.tasks.choices.figures import run as choice_plots

_AGENTS, _PEOPLE = COLOURS["contrast"], COLOURS["trained"]
_OTHER_PEOPLE = "The people are those of fitzgerald2017, whose task has two stimuli and noisy feedback."


def _people_caption(folds: Folds) -> str:
    return caption_of(folds.sample([0]), _OTHER_PEOPLE).replace("n=", "People, folds: n=", 1)


def likelihoods(results: Results, where: str) -> tuple[Figure, str]:
    """Figure 3: training against held-out likelihood, for agents and for people."""
    title, names = "DisRNN Figure 3: Training against held-out likelihood", ("train/likelihood", HELD_OUT)
    agents, folds = results.sample(*((REVERSAL, name) for name in (*names, AGENT))), folds_of(results, PIPELINE)
    if isinstance(agents, Missing) or folds is None:
        return notice(title, Missing(command_for(REVERSAL, PIPELINE)), where)
    text = f"Agents, seeds: {caption_of(agents, _people_caption(folds))} The paper does not define its human ceiling."
    figure = new_figure(title, text, (6.5, 6.5))
    axes = figure.subplots()
    people = np.array([[run.metrics[name] for run in folds.runs] for name in names])
    axes.axline((0.7, 0.7), slope=1, color="0.8", linewidth=1)
    axes.plot(*people, "o", color=_PEOPLE, alpha=0.3, label="people: each fold")
    axes.plot(*people.mean(axis=1), "o", color=_PEOPLE, markersize=9, label="people: mean of the folds")
    axes.plot(*agents.values[:2], "o", color=_AGENTS, label="simulated agents: each seed")
    axes.axhline(agents.values[2].mean(), linestyle="--", color=_AGENTS, label="their ceiling")
    limits = min(people.min(), agents.values.min()) - 0.01, max(people.max(), agents.values.max()) + 0.01
    axes.set(xlabel="normalised likelihood, training", ylabel="held out", xlim=limits, ylim=limits)
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(0, 0.9))
    return figure, ""


def encounters(results: Results, where: str) -> tuple[Figure, str]:
    """Figure 4: accuracy at each encounter with a stimulus within a block."""
    title = "DisRNN Figure 4: Learning within blocks"
    agents, folds = results.sample((REVERSAL, "accuracy/data/encounter_1")), folds_of(results, PIPELINE)
    if isinstance(agents, Missing) or folds is None:
        return notice(title, Missing(command_for(REVERSAL, PIPELINE)), where)
    text = f"Bands are 95% intervals over held-out agents or people. {_people_caption(folds)}"
    figure = new_figure(title, "Agents: " + caption_of(agents, text, one_seed=True), (10, 4.4))
    panels = ("Simulated agents", agents.runs[0].metrics, _AGENTS), ("People", folds.accuracies(), _PEOPLE)
    for axes, (label, metrics, colour) in zip(figure.subplots(1, 2, sharey=True), panels, strict=True):
        choice_plots.draw_accuracy(axes, metrics, "encounter_", colour)
        axes.set(title=label, xlabel="encounter with a stimulus in a block", ylabel="accuracy")
        axes.legend(frameon=False, loc="lower right")
    return figure, ""


def inference(results: Results, where: str) -> tuple[Figure, str]:
    """Figure 5: accuracy on inference trials, across blocks and sessions."""
    title = "DisRNN Figure 5: Inference trials, across blocks and sessions"
    if isinstance(found := results.sample((REVERSAL, "accuracy/data/inference")), Missing):
        return notice(title, found, where)
    text = "Bands are 95% intervals over held-out agents. Block 2 follows a session's first switch."
    figure = new_figure(title, caption_of(found, text, one_seed=True), (11, 3.8))
    choice_plots.draw_inference(figure, found.runs[0].metrics, _AGENTS)
    return figure, ""


Draw = Callable[[str, str, Mapping[str, np.ndarray]], Figure]


def _of_one_network(title: str, setup: Setup, draw: Draw, results: Results, where: str) -> tuple[Figure, str]:
    found = results.sample((setup, "latent_1/choice_sigma"))
    if isinstance(found, Missing) or "sigma/latent" not in (arrays := found.runs[0].load_arrays()):
        return notice(title, found, where)
    return draw(title, caption_of(found, "", one_seed=True).strip(), arrays), ""


def penalties(results: Results, where: str) -> tuple[Figure, str]:
    """Held-out likelihood against the number of open latents, at each scale of the penalties."""
    title = "Likelihood against open latents, on the Q-learner"
    samples = [results.sample(*((at_penalty(k), name) for name in (OPEN, HELD_OUT, AGENT))) for k in PENALTY_SCALES]
    found = [sample for sample in samples if isinstance(sample, Sample)]
    if len(found) < len(samples):
        return notice(title, next(sample for sample in samples if isinstance(sample, Missing)), where)
    captions = " ".join(dict.fromkeys(caption_of(sample, "").strip() for sample in found))
    figure = new_figure(title, f"{captions} Each dot is a seed, moved a little to the side.")
    axes = figure.subplots()
    for k, (scale, sample) in enumerate(zip(PENALTY_SCALES, found, strict=True)):
        aside = 0.06 * (k - 1.5) + np.linspace(-0.02, 0.02, len(sample.runs))
        axes.plot(sample.values[0] + aside, sample.values[1], "os^D"[k], label=f"penalties × {scale:g}", alpha=0.7)
    axes.axhline(found[0].values[2].mean(), linestyle="--", color="0.4", label="the agent")
    axes.set(xlabel="open latents", ylabel="held-out normalised likelihood")
    axes.locator_params(axis="x", integer=True)
    axes.legend(frameon=False, loc="lower right")
    return figure, ""


def people(results: Results, where: str) -> tuple[Figure, str]:
    """Each real participant's held-out likelihood under each model."""
    title = "Real people: Held-out likelihood"
    figure, captions = new_figure(title, size=(11, 4.8)), []
    among = all_baselines(results)
    for axes, (name, model, setups) in zip(figure.subplots(1, 2, width_ratios=(5, 3)), DATA_SETS.values(), strict=True):
        scores: dict[str, dict[str, float]] = {}
        for label, setup in setups.items():
            if (folds := folds_of(results, setup)) is None or not folds.by_participant():
                return notice(title, Missing(command_for(setup)), where)
            if baselines := baselines_for(folds, among):
                scores.setdefault("Best baseline", baselines.best())
            else:
                scores.setdefault(model, folds.by_participant("reference/cognitive/"))
            scores[label] = folds.by_participant()
            captions.append(caption_of(folds.sample([0]), "").strip().replace("n=", "Folds: n=", 1))
        for place, each in enumerate(scores.values()):
            values = np.array([*each.values()])
            axes.plot(
                place + np.linspace(-0.2, 0.2, len(values)), values, ".", color=COLOURS["untrained"], markersize=4
            )
            axes.plot([place, place], interval_of(values) or [np.nan] * 2, color="black")
            axes.plot(place, values.mean(), "ko")
        axes.axhline(0.5, color="0.6", linestyle="--", linewidth=0.8)
        axes.set_xticks(range(len(scores)), [label.replace(", ", ",\n") for label in scores])
        axes.set_title(name, fontsize=10)
        axes.set_ylabel("normalised likelihood")
    text = f"{' '.join(dict.fromkeys(captions))} Dots are participants, with their mean and its 95% interval."
    set_caption(figure, text)
    return figure, ""


DISRNN_FIGURES: dict[str, Callable[[Results, str], tuple[Figure, str]]] = {
    "disrnn_figure_3": likelihoods,
    "disrnn_figure_4": encounters,
    "disrnn_figure_5": inference,
    **{
        name: partial(_of_one_network, title, setup, draw)
        for name, title, setup, draw in (
            ("disrnn_figure_6a", "DisRNN Figure 6a: Bottlenecks", REVERSAL, choice_plots.bottlenecks_figure),
            ("disrnn_figure_6b", "DisRNN Figure 6b: Latents through the task", REVERSAL, choice_plots.courses_figure),
            ("disrnn_rules_reversal", "Update rules in the reversal task", REVERSAL, choice_plots.rules_figure),
            ("disrnn_rules_bandit", "Update rules found in the Q-learner", BANDIT, choice_plots.rules_figure),
        )
    },
    "disrnn_penalties": penalties,
    "disrnn_people": people,
}
