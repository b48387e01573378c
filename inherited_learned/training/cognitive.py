"""Fit one set of a cognitive model's parameters to many people's choices, by maximum likelihood."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from inherited_learned.data.episodes import Episodes
from inherited_learned.data.trial_arrays import Trials
from inherited_learned.envs.agents import Agent
from inherited_learned.envs.choice_dataset import trials_of
from inherited_learned.training.fisher_scoring import Expansion, Likelihood, Maximum, Prior, maximise

STARTS = 16
_SAMPLE = 8000  # trials, in whole episodes, on which the starts are tried; a pass takes as many at a time
_FOLLOWED = 5  # the starts that are taken further, after a few steps from each
_FLAT = 1e4  # the variance of a prior that only keeps a logit finite


class Fit(NamedTuple):
    """The best parameters that were found."""

    parameters: dict[str, float]
    converged: bool
    at_limits: int  # parameters that ended within a thousandth of their range of its end


class Pooled(NamedTuple):
    """A fit, in the terms of the search."""

    model: Likelihood
    best: Maximum

    @property
    def fit(self) -> Fit:
        """In the model's own terms."""
        point = self.best.at.point
        return Fit(self.model.parameters(point), self.best.converged, int((expit(-np.abs(point)) < 1e-3).sum()))


def fit_agent(agent: Agent, episodes: Episodes, responses: int, *, starts: int = STARTS) -> Fit:
    """One set of parameters for all the episodes. One that has no effect on them keeps its default."""
    return fit_pooled(agent, trials_of(episodes), responses, starts=starts).fit


def fit_pooled(agent: Agent, trials: Trials, responses: int, *, starts: int = STARTS) -> Pooled:
    """The best of many random starts: these likelihoods often have several peaks."""
    rng = np.random.default_rng(0)
    parts = _parts(trials, rng)
    model = _with_effective_parameters(agent, responses, parts, rng)
    prior = Prior(np.zeros(len(model.free)), np.full(len(model.free), _FLAT))

    def climbed(points: Iterable[np.ndarray], on: Sequence[Trials], steps: int) -> list[Expansion]:
        ends = [maximise(model, on, point, prior, tolerance=0.01, steps=steps).at for point in points]
        return sorted(ends, key=lambda end: -end.value)

    tried = climbed([_start(model, rng) for _ in range(starts)], parts[:1], 12)
    first, *others = climbed([end.point for end in tried[:_FOLLOWED]], parts[:1], 40)
    # What comes second on the sample may come first on all the trials.
    rivals = [end for end in others if 0.5 < first.value - end.value < 0.01 * abs(first.value)][:1]
    if rivals and len(parts) > 1:
        first = climbed([first.point, rivals[0].point], parts, 10)[0]
    return Pooled(model, maximise(model, parts, first.point, prior, tolerance=1e-4, steps=80))


def _parts(trials: Trials, rng: np.random.Generator) -> list[Trials]:
    """The episodes, shuffled and cut into parts of about equal size."""
    episodes = rng.permutation(len(trials.offsets) - 1)
    count = min(max(len(trials.choice) // _SAMPLE, 1), len(episodes))
    return [
        trials.take(np.concatenate([np.arange(*trials.offsets[k : k + 2]) for k in part]))
        for part in np.array_split(episodes, count)
    ]


def _start(model: Likelihood, rng: np.random.Generator) -> np.ndarray:
    """Scattered widely around the defaults, or within ±1 for a weight that may have either sign."""
    (low, high), defaults = model.ranges, np.array([model.agent.parameters[name].default for name in model.free])
    point = model.point(defaults).clip(-4, 4) + rng.uniform(-3, 3, len(low))
    near_zero = model.point(rng.uniform(np.clip(-1, low, high), np.clip(1, low, high)))
    return np.where((low < 0) & (high > 0), near_zero, point)


def _with_effective_parameters(
    agent: Agent, responses: int, parts: Sequence[Trials], rng: np.random.Generator
) -> Likelihood:
    """Free are those whose change alters some prediction. The weight of other stimuli, in a bandit, is not."""
    whole = Likelihood(agent, responses, tuple(name for name, each in agent.parameters.items() if each.low < each.high))
    point, idle = _start(whole, rng), np.arange(len(whole.free))
    for part in parts:
        for shift in (3, -3):
            found = whole.probabilities(np.vstack([point, point + shift * np.eye(len(point))[idle]]), part)
            idle = idle[(found[1:] == found[0]).all(axis=(1, 2))]
    return Likelihood(agent, responses, tuple(name for k, name in enumerate(whole.free) if k not in idle))
