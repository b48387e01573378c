"""Maximise a cognitive model's likelihood times a Gaussian prior, by damped Fisher scoring.

One pass for each parameter gives both the gradient and the curvature, so a fit takes tens of steps. The search is over
the logit of each parameter's place in its range. A search within bounds jumps to a corner such as alpha = beta = 0,
where every gradient vanishes, and stays there.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from inherited_learned.data.trial_arrays import Trials
from inherited_learned.envs.agents import Agent
from inherited_learned.kernels.choosing import Pass, Play

LEAST_PROBABILITY = 1e-300
_DIFFERENCE, _LONGEST_STEP, _LARGEST_LOGIT, _MOST_DAMPING = 1e-6, 2.0, 12.0, 1e8


class Expansion(NamedTuple):
    """A log-likelihood near one point."""

    point: np.ndarray
    value: float
    gradient: np.ndarray
    information: np.ndarray  # Fisher's, given each trial's history


class Prior(NamedTuple):
    """Independent Gaussians on the logits."""

    mean: np.ndarray
    variance: np.ndarray

    def penalty(self, point: np.ndarray) -> float:
        """Its negative log density, less a constant."""
        return float(((point - self.mean) ** 2 / self.variance).sum() / 2)


class Maximum(NamedTuple):
    """Where a search ended."""

    at: Expansion
    converged: bool


@dataclass(frozen=True, eq=False)
class Likelihood:
    """A model as a function of a point: the logits of its `free` parameters. The others keep their defaults."""

    agent: Agent
    responses: int
    free: tuple[str, ...]

    def parameters(self, point: np.ndarray) -> dict[str, float]:
        """All of them, by name."""
        return dict(zip(self.agent.parameters, self._values(point[None])[0].tolist(), strict=True))

    def point(self, values: np.ndarray) -> np.ndarray:
        """From the values of the free parameters."""
        low, high = self.ranges
        return logit((values - low) / (high - low))

    @cached_property
    def ranges(self) -> np.ndarray:
        """(2, free): the lows and the highs."""
        return np.array([self.agent.parameters[name][1:] for name in self.free], dtype=np.float64).reshape(-1, 2).T

    def probabilities(self, points: np.ndarray, trials: Trials) -> np.ndarray:
        """(points, trials, responses)."""
        found = np.empty((len(points), len(trials.choice), self.responses))
        variables, play = np.empty((len(trials.choice), self._variables)), self._given_choices
        for values, out in zip(self._values(points), found, strict=True):
            self.agent.kernel(values, trials, play, Pass(out, variables))
        return found

    def value(self, point: np.ndarray, parts: Sequence[Trials]) -> float:
        """The log-likelihood of the choices in all the parts."""
        return sum(log_likelihood(self.probabilities(point[None], part)[0], part.choice) for part in parts)

    def expansion(self, point: np.ndarray, parts: Sequence[Trials]) -> Expansion:
        """The same with its derivatives, by forward differences."""
        size = len(point)
        value, gradient, information = 0.0, np.zeros(size), np.zeros((size, size))
        points = point + _DIFFERENCE * np.eye(size + 1, size, k=-1)
        for part in parts:
            found, scored = self.probabilities(points, part), part.choice >= 0
            centre, slopes = found[0], found[1:]
            value += log_likelihood(centre, part.choice)
            root = np.sqrt(np.maximum(centre, LEAST_PROBABILITY))
            slopes -= centre
            slopes *= scored[:, None] / (_DIFFERENCE * root)
            slopes = slopes.reshape(size, centre.size)
            gradient += slopes @ ((part.choice[:, None] == np.arange(self.responses)) / root).ravel()
            information += slopes @ slopes.T
        return Expansion(point, value, gradient, information)

    def _values(self, points: np.ndarray) -> np.ndarray:
        (low, high), (defaults, places) = self.ranges, self._defaults_and_places
        values = defaults.repeat(len(points), axis=0)
        values[:, places] = low + expit(points) * (high - low)
        return values

    @cached_property
    def _defaults_and_places(self) -> tuple[np.ndarray, np.ndarray]:
        names, defaults = list(self.agent.parameters), [each.default for each in self.agent.parameters.values()]
        return np.array([defaults], dtype=np.float64), np.array([names.index(name) for name in self.free], dtype=int)

    @cached_property
    def _variables(self) -> int:
        return len(self.agent.variable_names(self.responses))

    @cached_property
    def _given_choices(self) -> Play:
        return Play(np.empty((0, self.responses)), np.empty(0))


def log_likelihood(probabilities: np.ndarray, choice: np.ndarray) -> float:
    """Summed over the trials that were not missed."""
    scored = np.flatnonzero(choice >= 0)
    return float(np.log(np.maximum(probabilities[scored, choice[scored]], LEAST_PROBABILITY)).sum())


def maximise(
    model: Likelihood, parts: Sequence[Trials], start: np.ndarray, prior: Prior, *, tolerance: float, steps: int
) -> Maximum:
    """It has converged once a further step promises, or gives, less than `tolerance` nats."""
    here, damping = model.expansion(start, parts), 1e-3
    for _ in range(steps):
        gradient = here.gradient - (here.point - prior.mean) / prior.variance
        # Near the end of a range the information vanishes, and the bend of the logistic function is what is left.
        bend = np.abs(here.gradient * np.tanh(here.point / 2))
        curvature = here.information + np.diag(1 / prior.variance + bend)
        scale = np.diag(curvature.diagonal())
        if (pinned := (np.abs(here.point) >= _LARGEST_LOGIT) & (gradient * here.point > 0)).any():
            gradient, curvature = gradient * ~pinned, np.where(pinned | pinned[:, None], scale, curvature)
        if gradient @ np.linalg.solve(curvature + 1e-9 * scale, gradient) / 2 < tolerance:
            return Maximum(here, True)
        height, gain = here.value - prior.penalty(here.point), 0.0
        while not gain > 0:
            if damping > _MOST_DAMPING:
                return Maximum(here, False)
            step = np.linalg.solve(curvature + damping * scale, gradient).clip(-_LONGEST_STEP, _LONGEST_STEP)
            point = (here.point + step).clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)
            gain = model.value(point, parts) - prior.penalty(point) - height
            promised = step @ gradient - step @ curvature @ step / 2
            damping = max(
                damping * (0.2 if gain > 0.6 * abs(promised) else 1 if gain > 0.2 * abs(promised) else 4), 1e-9
            )
        here = model.expansion(point, parts)
    return Maximum(here, False)
