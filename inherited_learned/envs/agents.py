"""Cognitive models of choice. One pass over the trials either scores the choices made or makes its own.

A missed trial teaches a model nothing. docs/method/choices.md has the equations.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inherited_learned.data.trial_arrays import Trials
from inherited_learned.envs.choice_coding import Coding
from inherited_learned.kernels import agents as kernels
from inherited_learned.kernels.choosing import Pass, Play


class Parameter(NamedTuple):
    """One of a model's free parameters."""

    default: float
    low: float  # the range of a fit
    high: float


class Need(NamedTuple):
    """Something that a model asks of a task."""

    words: str
    is_met: Callable[[int, int, np.ndarray], bool]  # by the numbers of responses and stimuli, and the rewards


@dataclass(frozen=True)
class Agent:
    """A cognitive model."""

    title: str
    kernel: Callable[[np.ndarray, Trials, Play, Pass], None]
    parameters: Mapping[str, Parameter]
    variable_names: Callable[[int], tuple[str, ...]]  # by the number of responses
    needs: tuple[Need, ...] = ()
    one_response_pays: bool = False  # whether it takes each trial to reward exactly one of two responses
    graded: bool = False  # whether that response may pay different amounts
    check: Callable[[Trials, Coding], str | None] | None = None  # gives a further need that the trials do not meet
    reward_levels: tuple[str, ...] = ()  # the parameters that are amounts of reward, such as a starting value
    reward_weights: tuple[str, ...] = ()  # those that multiply an amount of reward, such as an inverse temperature

    def in_user_units(self, parameters: Mapping[str, float], coding: Coding) -> dict[str, float]:
        """Where rewards were rescaled: the parameters that depend on their unit, converted back."""
        if coding.reward_range is None:
            return {}
        low, high = coding.reward_range
        found = {name: float(coding.from_unit(np.array(parameters[name]))) for name in self.reward_levels}
        found |= {name: parameters[name] / (high - low) for name in self.reward_weights}
        return {f"{name}/in_user_units": value for name, value in found.items()}

    def unmet_need(self, responses: int, stimuli: int, rewards: np.ndarray) -> str | None:
        """The first thing that it needs and such a task lacks."""
        needs = self.needs
        if self.one_response_pays:
            needs = (TWO_RESPONSES, _NOTHING_IF_WRONG if self.graded else BINARY_REWARDS, *needs)
        return next((need.words for need in needs if not need.is_met(responses, stimuli, rewards)), None)

    def unmet_need_of(self, trials: Trials, coding: Coding, rewards: np.ndarray | None = None) -> str | None:
        """The same for these trials. If they are yet to be played, `rewards` are all that they could bring."""
        if rewards is None:
            rewards = trials.reward.clip(0, 1)  # a held-out one may lie beyond all those that gave the scale
        need = self.unmet_need(len(coding.responses), trials.stimulus.max() + 1, rewards)
        return need or (self.check(trials, coding) if self.check else None)

    def replay(self, trials: Trials, responses: int, **parameters: float) -> Pass:
        """The model's predictions of the choices that were made."""
        return self._run(trials, Play(np.empty((0, responses)), np.empty(0)), parameters)

    def play(self, trials: Trials, payoffs: np.ndarray, rng: np.random.Generator, **parameters: float) -> Trials:
        """The same trials with the model's own choices and their rewards. Missed trials stay missed."""
        return self.play_on(trials, Play(payoffs.astype(np.float64), rng.random(len(payoffs))), parameters)

    def play_on(self, trials: Trials, play: Play, parameters: Mapping[str, float]) -> Trials:
        """The same, with the draws given, and in a two-step task the state that each response would lead to."""
        played = trials._replace(choice=trials.choice.copy(), reward=trials.reward.copy(), after=trials.after.copy())
        self._run(played, play, parameters)
        return played

    def _run(self, trials: Trials, play: Play, given: Mapping[str, float]) -> Pass:
        if unknown := set(given) - set(self.parameters):
            raise TypeError(f"{self.title} has no parameter {', '.join(sorted(unknown))}.")
        steps, responses = len(trials.choice), play.payoffs.shape[1]
        out = Pass(np.empty((steps, responses)), np.empty((steps, len(self.variable_names(responses)))))
        values = np.array([given.get(name, each.default) for name, each in self.parameters.items()], dtype=np.float64)
        self.kernel(values, trials, play, out)
        return out


def share(default: float) -> Parameter:
    """A parameter from 0 to 1."""
    return Parameter(default, 0.0, 1.0)


LAPSE = Parameter(0.06, 1e-4, 1.0)
TWO_RESPONSES = Need("two responses", lambda responses, _, __: responses == 2)
BINARY_REWARDS = Need("rewards of 0 and 1", lambda _, __, rewards: np.unique(rewards).tolist() == [0, 1])
UNIT_REWARDS = Need("rewards from 0 to 1", lambda _, __, rewards: 0 <= rewards.min() <= rewards.max() <= 1)
STIMULI = Need("a task with stimuli, as in env.stimulus", lambda _, stimuli, __: stimuli > 1)
_NOTHING_IF_WRONG = Need(
    "one lowest reward for all wrong responses, on 5% of the trials or more",
    lambda _, __, rewards: 0.05 <= (rewards == 0).mean() < 1,
)


def q_learning() -> Agent:
    """Learns a value for each stimulus and response."""
    parameters = {"alpha": share(0.3), "beta": Parameter(3, 0, 30), "initial": share(0.5)}
    return Agent(
        "Q-learning",
        kernels.q_learning,
        parameters,
        lambda n: tuple(f"q_{k}" for k in range(n)),
        (UNIT_REWARDS,),
        reward_levels=("initial",),
        reward_weights=("beta",),
    )


def actor_critic() -> Agent:
    """Learns a preference between two responses, against a running value."""
    parameters = {"alpha_actor": Parameter(1, 0, 10), "alpha_critic": share(0.3), "forgetting": share(0.05)}
    needs = TWO_RESPONSES, UNIT_REWARDS, Need("a task with no stimuli", lambda _, stimuli, __: stimuli == 1)
    return Agent(
        "Actor-critic",
        kernels.actor_critic,
        parameters,
        lambda _: ("value", "preference"),
        needs,
        reward_weights=("alpha_actor",),
    )


def bayesian_filter() -> Agent:
    """Infers which of two hidden states holds."""
    parameters = {
        "hazard": Parameter(0.1, 1e-4, 0.5),
        "reliability": Parameter(0.8, 0.5, 0.9999),
        "temperature": Parameter(0.3, 0.01, 3),
        "lapse": LAPSE,
    }
    needs = (Need("one or two stimuli in a session", lambda _, stimuli, __: stimuli <= 2),)
    return Agent(
        "Bayesian filter", kernels.bayesian_filter, parameters, lambda _: ("belief",), needs, one_response_pays=True
    )


def successor_representation() -> Agent:
    """Learns which outcomes follow one another, and so infers a reversal from another stimulus."""
    parameters = {
        "alpha": Parameter(0.04, 0, 0.5),
        "gamma": Parameter(0.5, 0, 0.99),
        "eta": share(0.7),
        "kappa": share(0.75),
        "beta": Parameter(9, 0, 50),
        "alpha_q": share(0.7),
        "beta_q": Parameter(0.7, 0, 10),
        "lapse": LAPSE,
    }
    needs = (STIMULI,)
    return Agent(
        "Successor representation", kernels.successor, parameters, lambda _: ("drive",), needs, one_response_pays=True
    )
