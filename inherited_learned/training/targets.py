"""What a policy is trained to output, and how its predictions are scored."""

from typing import NamedTuple

import numpy as np

from inherited_learned.data.actions import weighted_means
from inherited_learned.data.episodes import Episodes


class ActionScore(NamedTuple):
    """How well some probabilities predict the actions."""

    ll_bits: float  # mean log2 probability of the action taken
    accuracy: float


def empirical_policy(
    states: np.ndarray, actions: np.ndarray, shape: tuple[int, int], *, pseudocount: float = 1.0
) -> np.ndarray:
    """(states, actions): Laplace-smoothed frequencies of the scored actions."""
    counts = np.full(shape, float(pseudocount))
    np.add.at(counts, (states[actions >= 0], actions[actions >= 0]), 1)
    return counts / counts.sum(axis=1, keepdims=True)


def soft_targets(episodes: Episodes, target: str, shape: tuple[int, int], *, pseudocount: float = 1.0) -> np.ndarray:
    """(steps, actions): the distribution to match at each step, all zero where the action is not scored.

    `actions` is the action taken. `state_policy` is the paper's Eq. 1: the empirical policy at the true node.
    """
    actions = episodes.require_actions()
    if target == "actions":
        targets = np.eye(shape[1])[actions]
    else:
        nodes = episodes.labels["node"]
        targets = empirical_policy(nodes, actions, shape, pseudocount=pseudocount)[nodes]
    return (targets * (actions >= 0)[:, None]).astype(np.float32)


def has_junction(episodes: Episodes) -> bool:
    """Whether these are a T-maze's episodes, with a step at which the cue calls for a turn."""
    return {"node", "cue", "cued_action"} <= episodes.labels.keys() and episodes.labels["cued_action"].max() >= 0


def junction_accuracy(probabilities: np.ndarray, cued: np.ndarray) -> float:
    """How often the likeliest action is the cued one, where there is one. Each cue counts alike, so chance is 1/2."""
    chosen = probabilities.argmax(axis=1)
    return float(np.mean([(chosen[cued == action] == action).mean() for action in np.unique(cued[cued >= 0])]))


def score_outputs(outputs: np.ndarray, episodes: Episodes) -> dict[str, float]:
    """The fit to the actions, by their weights: that of a policy, or for amounts the squared error and R²."""
    if not episodes.is_continuous:
        return score_policy(outputs, episodes)
    weights, targets = episodes.action_weights().astype(np.float64), np.nan_to_num(episodes.require_actions())
    means = weighted_means(targets, weights)
    error, at_chance = ((weights * (each - targets) ** 2).sum() for each in (outputs, means))
    return {"loss": float(error / weights.sum()), "r2": float(1 - error / at_chance)}


def score_policy(probabilities: np.ndarray, episodes: Episodes) -> dict[str, float]:
    """Its `ActionScore`, and in a T-maze its accuracy at the junction."""
    scores = score_actions(probabilities, episodes.require_actions(), episodes.weights)._asdict()
    if has_junction(episodes):
        scores["junction_accuracy"] = junction_accuracy(probabilities, episodes.labels["cued_action"])
    return scores


def score_actions(probabilities: np.ndarray, actions: np.ndarray, weights: np.ndarray | None = None) -> ActionScore:
    """Always on the actions really taken, whatever the training target was."""
    scored = actions >= 0 if weights is None else (actions >= 0) & (weights > 0)
    probabilities, actions = probabilities[scored], actions[scored]
    weights = None if weights is None else weights[scored].astype(np.float64)
    with np.errstate(divide="ignore"):
        bits = np.log2(probabilities[np.arange(len(actions)), actions])
    hits = probabilities.argmax(axis=1) == actions
    return ActionScore(float(np.average(bits, weights=weights)), float(np.average(hits, weights=weights)))
