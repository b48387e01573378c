"""Fit one set of a cognitive model's parameters to many people's choices, by maximum likelihood."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from inherited_learned.data.episodes import Episodes
from inherited_learned.envs.agents import Agent
from inherited_learned.envs.choice_task import trials_of


class Fit(NamedTuple):
    """The best parameters that were found."""

    parameters: dict[str, float]
    converged: bool
    at_limits: int  # parameters that ended within a thousandth of their range of its end


def fit_agent(agent: Agent, episodes: Episodes, responses: int, *, starts: int = 5) -> Fit:
    """The best of several starts, all random: one at the defaults would flatter a test of recovery.

    The search is over the logit of each parameter's place in its range. A search within bounds jumps to a corner
    such as alpha = beta = 0, where every gradient vanishes, and stays there.
    """
    if not agent.parameters:
        return Fit({}, True, 0)
    trials = trials_of(episodes)
    scored = np.flatnonzero(trials.choice >= 0)
    low, high = np.array([(each.low, each.high) for each in agent.parameters.values()]).T

    def parameters(logits: np.ndarray) -> dict[str, float]:
        return dict(zip(agent.parameters, (low + expit(logits) * (high - low)).tolist(), strict=True))

    def loss(logits: np.ndarray) -> float:
        probabilities = agent.replay(trials, responses, **parameters(logits)).probabilities
        return -np.log(np.maximum(probabilities[scored, trials.choice[scored]], 1e-300)).mean()

    options = {"ftol": 1e-11, "gtol": 1e-6, "maxiter": 500}
    fits = [
        minimize(loss, start, method="L-BFGS-B", bounds=[(-12, 12)] * len(low), options=options)
        for start in np.random.default_rng(0).uniform(-3, 1, (starts, len(low)))
    ]
    best = min(fits, key=lambda fit: fit.fun)
    converged = any(fit.success and fit.fun < best.fun + 1e-7 for fit in fits)
    return Fit(parameters(best.x), converged, int((expit(-np.abs(best.x)) < 1e-3).sum()))
