"""Fit cognitive models to a choice task's training episodes, and score them on the trials that score its network."""

import logging
from collections.abc import Mapping

import numpy as np

from inherited_learned.analysis.findings import BASELINE_FITS, Findings, metric_word, prefixed
from inherited_learned.envs.agents import Agent
from inherited_learned.envs.choice_dataset import ChoiceDataset, trials_of
from inherited_learned.training import shrinkage
from inherited_learned.training.cognitive import Pooled, fit_pooled
from inherited_learned.training.fisher_scoring import log_likelihood

log = logging.getLogger(__name__)

FEWEST_PARTICIPANTS = 4  # in training, from whom to estimate how people differ


def score_baseline(task: ChoiceDataset, name: str, agent: Agent) -> Findings:
    """Pooled, and for each participant if there are enough. It is empty if the model does not apply to the task."""
    trials, responses = trials_of(task.episodes), len(task.coding.responses)
    if agent.unmet_need_of(trials, task.coding):
        return Findings({})
    pooled = fit_pooled(agent, trials_of(task.train), responses)
    fit, size = pooled.fit, len(pooled.model.free)
    if not fit.converged:
        log.warning("the fit of the baseline %s did not converge", name)
    metrics = prefixed("parameter", {key: fit.parameters[key] for key in pooled.model.free})
    metrics |= prefixed("parameter", agent.in_user_units(fit.parameters, task.coding))
    metrics |= {"converged": fit.converged, "at_limits": fit.at_limits}
    metrics |= prefixed("pooled", _scores(task, agent.replay(trials, responses, **fit.parameters).probabilities, size))
    arrays, groups = dict[str, np.ndarray](), task.episodes.groups
    if size and groups is not None and len(np.unique(groups[~task.held_out])) >= FEWEST_PARTICIPANTS:
        predicted, arrays = _individually(task, pooled)
        metrics |= prefixed("individual", _scores(task, predicted, 2 * size))
    return Findings(prefixed(f"baseline/{name}", metrics), {f"baseline/{name}/{k}": v for k, v in arrays.items()})


def with_the_best(each: Mapping[str, Findings]) -> Findings:
    """All the baselines' findings, by name, and the held-out likelihood of the fit with the best training score."""
    metrics = {name: value for found in each.values() for name, value in found.metrics.items()}
    fits = [f"baseline/{name}/{fit}" for name in each for fit in BASELINE_FITS]
    if fits := [fit for fit in fits if f"{fit}/training_score" in metrics]:
        best = max(fits, key=lambda fit: metrics[f"{fit}/training_score"])
        metrics["reference/best_baseline/likelihood"] = metrics[f"{best}/likelihood"]
    return Findings(metrics, {name: values for found in each.values() for name, values in found.arrays.items()})


def _individually(task: ChoiceDataset, pooled: Pooled) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Each trial's probabilities, and each participant's parameters from all their trials.

    Someone on both sides of the split has their training episodes taken first, so no held-out trial informs those.
    """
    episodes, trials, model = task.episodes, trials_of(task.episodes), pooled.model
    names = np.unique(np.asarray(episodes.groups))
    training, held_out = (
        [episodes.rows_of(np.flatnonzero((episodes.groups == name) & side)) for name in names]
        for side in (~task.held_out, task.held_out)
    )
    prior = shrinkage.population(pooled, [trials.take(rows) for rows in training if len(rows)])
    predicted, parameters = np.empty((episodes.steps, model.responses)), []
    for known, new in zip(training, held_out, strict=True):
        rows = np.concatenate([known, new])
        predicted[rows], point = shrinkage.predict_ahead(pooled, prior, trials.take(rows), len(known))
        parameters.append(model.parameters(point))
    arrays = {f"parameter/{name}": np.array([own[name] for own in parameters]) for name in model.free}
    return predicted, arrays | {"participants": names}


def _scores(task: ChoiceDataset, predicted: np.ndarray, size: int) -> dict[str, float]:
    """The training score charges a nat for each of the `size` numbers that were fitted, as Akaike's criterion does."""
    episodes, choice = task.episodes, task.episodes.require_actions()

    def likelihood(chosen: np.ndarray, charge: int = 0) -> float:
        rows = episodes.rows_of(np.flatnonzero(chosen))
        scored = (choice[rows] >= 0).sum()
        return np.exp((log_likelihood(predicted[rows], choice[rows]) - charge) / scored) if scored else np.nan

    scores = {"likelihood": likelihood(task.held_out), "training_score": likelihood(~task.held_out, size)}
    for name in np.unique(task.units[task.held_out]) if episodes.groups is not None else ():
        scores[f"group_{metric_word(name)}/likelihood"] = likelihood((task.units == name) & task.held_out)
    return scores
