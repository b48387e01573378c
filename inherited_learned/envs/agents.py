"""Cognitive models of choice. One pass over the trials either scores the choices made or makes its own.

A missed trial teaches a model nothing. docs/disrnn-methods.md has the equations.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inherited_learned.envs.choice_task import Trials
from inherited_learned.kernels import agents as kernels
from inherited_learned.kernels.agents import Pass, Play


class Parameter(NamedTuple):
    default: float
    low: float  # the range of a fit
    high: float


@dataclass(frozen=True)
class Agent:
    title: str
    kernel: Callable[[np.ndarray, Trials, Play, Pass], None]
    parameters: Mapping[str, Parameter]
    variables: tuple[str, ...] = ()  # none: one value for each response

    def variable_names(self, responses: int) -> tuple[str, ...]:
        return self.variables or tuple(f"q_{k}" for k in range(responses))

    def replay(self, trials: Trials, responses: int, **parameters: float) -> Pass:
        """The model's predictions of the choices that were made."""
        return self._run(trials, Play(np.empty((0, responses)), np.empty(0)), parameters)

    def play(self, trials: Trials, payoffs: np.ndarray, rng: np.random.Generator, **parameters: float) -> Trials:
        """The same trials with the model's own choices and their rewards. Missed trials stay missed."""
        played = trials._replace(choice=trials.choice.copy(), reward=trials.reward.copy())
        self._run(played, Play(payoffs.astype(np.float64), rng.random(len(payoffs))), parameters)
        return played

    def _run(self, trials: Trials, play: Play, given: Mapping[str, float]) -> Pass:
        if unknown := set(given) - set(self.parameters):
            raise TypeError(f"{self.title} has no parameter {', '.join(sorted(unknown))}.")
        steps, responses = len(trials.choice), play.payoffs.shape[1]
        out = Pass(np.empty((steps, responses)), np.empty((steps, len(self.variable_names(responses)))))
        values = np.array([given.get(name, each.default) for name, each in self.parameters.items()], dtype=np.float64)
        self.kernel(values, trials, play, out)
        return out


def _share(default: float) -> Parameter:
    return Parameter(default, 0.0, 1.0)


_LAPSE = Parameter(0.06, 1e-4, 1.0)
AGENTS = {
    "q_learning": Agent(
        "Q-learning", kernels.q_learning, {"alpha": _share(0.3), "beta": Parameter(3, 0, 30), "initial": _share(0.5)}
    ),
    "actor_critic": Agent(
        "Actor-critic",
        kernels.actor_critic,
        {"alpha_actor": Parameter(1, 0, 10), "alpha_critic": _share(0.3), "forgetting": _share(0.05)},
        ("value", "preference"),
    ),
    "filter": Agent(
        "Bayesian filter",
        kernels.bayesian_filter,
        {
            "hazard": Parameter(0.1, 1e-4, 0.5),
            "reliability": Parameter(0.8, 0.5, 0.9999),
            "temperature": Parameter(0.3, 0.01, 3),
            "lapse": _LAPSE,
        },
        ("belief",),
    ),
    "sr": Agent(
        "Successor representation",
        kernels.successor,
        {
            "alpha": Parameter(0.04, 0, 0.5),
            "gamma": Parameter(0.5, 0, 0.99),
            "eta": _share(0.7),
            "kappa": _share(0.75),
            "beta": Parameter(9, 0, 50),
            "alpha_q": _share(0.7),
            "beta_q": Parameter(0.7, 0, 10),
            "lapse": _LAPSE,
        },
        ("drive",),
    ),
}
