"""Cognitive models of choice. One pass over the trials either scores the choices made or makes its own.

A missed trial teaches a model nothing. docs/disrnn-methods.md has the equations.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inherited_learned.envs.choice_task import Trials
from inherited_learned.kernels.compiling import compiler

_kernel = compiler()
_lean = compiler(_nrt=False)  # cannot allocate, and so need not count references to each view of an array


class Pass(NamedTuple):
    probabilities: np.ndarray  # (trials, responses), before each choice
    variables: np.ndarray  # (trials, variables): what the model holds at that moment


class _Play(NamedTuple):
    payoffs: np.ndarray  # (trials, responses): the reward that each would bring
    draws: np.ndarray  # (trials,) uniform; empty where the choices are given


@_lean
def _respond(t: int, trials: Trials, play: _Play, out: Pass) -> bool:
    """Make trial `t`'s choice, if the model is playing. Returns whether there is one."""
    if len(play.draws) and trials.choice[t] >= 0:
        choice, total = 0, out.probabilities[t, 0]
        while choice < play.payoffs.shape[1] - 1 and play.draws[t] >= total:
            choice += 1
            total += out.probabilities[t, choice]
        trials.choice[t], trials.reward[t] = choice, play.payoffs[t, choice]
    return trials.choice[t] >= 0


@_lean
def _softmax(values: np.ndarray, scale: float, out: np.ndarray) -> None:
    top, total = values[0], 0.0
    for value in values:
        top = max(top, value)
    for k in range(len(values)):
        out[k] = np.exp(scale * (values[k] - top))
        total += out[k]
    for k in range(len(values)):
        out[k] /= total


@_lean
def _favour(response: int, drive: float, lapse: float, out: np.ndarray) -> None:
    out[response] = lapse / 2 + (1 - lapse) * (1 + np.tanh(drive / 2)) / 2
    out[1 - response] = 1 - out[response]


@_lean
def _rewarded(t: int, trials: Trials) -> int:
    """Which of two responses the feedback points to."""
    return trials.choice[t] if trials.reward[t] > 0 else 1 - trials.choice[t]


@_kernel
def _q_learning(parameters: np.ndarray, trials: Trials, play: _Play, out: Pass) -> None:
    _learn_values(parameters, trials, play, out, np.empty((trials.stimulus.max() + 1, out.probabilities.shape[1])))


@_lean
def _learn_values(parameters: np.ndarray, trials: Trials, play: _Play, out: Pass, values: np.ndarray) -> None:
    alpha, beta, initial = parameters
    for episode in range(len(trials.offsets) - 1):
        for t in range(trials.offsets[episode], trials.offsets[episode + 1]):
            if t == trials.offsets[episode] or trials.session[t] != trials.session[t - 1]:
                values[:] = initial
            q = values[trials.stimulus[t]]
            for k in range(len(q)):
                out.variables[t, k] = q[k]
            _softmax(q, beta, out.probabilities[t])
            if _respond(t, trials, play, out):
                q[trials.choice[t]] += alpha * (trials.reward[t] - q[trials.choice[t]])


@_kernel
def _actor_critic(parameters: np.ndarray, trials: Trials, play: _Play, out: Pass) -> None:
    alpha_actor, alpha_critic, forgetting = parameters
    for episode in range(len(trials.offsets) - 1):
        theta, value = np.zeros(2), 0.5
        for t in range(trials.offsets[episode], trials.offsets[episode + 1]):
            out.variables[t, 0], out.variables[t, 1] = value, theta[1] - theta[0]
            _softmax(theta, 1.0, out.probabilities[t])
            if _respond(t, trials, play, out):
                error = trials.reward[t] - value
                for k in range(2):
                    step = alpha_actor * error * ((k == trials.choice[t]) - out.probabilities[t, k])
                    theta[k] = (1 - forgetting) * theta[k] + step
                value += alpha_critic * error


@_kernel
def _filter(parameters: np.ndarray, trials: Trials, play: _Play, out: Pass) -> None:
    """In state 0 the better response has the stimulus's number, and in state 1 the other."""
    hazard, reliability, temperature, lapse = parameters
    for episode in range(len(trials.offsets) - 1):
        belief = 0.5
        for t in range(trials.offsets[episode], trials.offsets[episode + 1]):
            if t > trials.offsets[episode] and trials.session[t] != trials.session[t - 1]:
                belief = 0.5
            out.variables[t, 0] = belief
            _favour(1 - trials.stimulus[t], (2 * belief - 1) / temperature, lapse, out.probabilities[t])
            if _respond(t, trials, play, out):
                fit = reliability if _rewarded(t, trials) != trials.stimulus[t] else 1 - reliability
                belief = belief * fit / (belief * fit + (1 - belief) * (1 - fit))
            belief += hazard * (1 - 2 * belief)


@_kernel
def _successor(parameters: np.ndarray, trials: Trials, play: _Play, out: Pass) -> None:
    alpha, gamma, eta, kappa, beta, alpha_q, beta_q, lapse = parameters
    stimuli = trials.stimulus.max() + 1
    successors, trace = np.empty((2 * stimuli, 2 * stimuli)), np.empty(2 * stimuli)
    q, anchors, before = np.empty(stimuli), np.empty(stimuli, np.int64), -1
    for episode in range(len(trials.offsets) - 1):
        successors[:] = 0
        for t in range(trials.offsets[episode], trials.offsets[episode + 1]):
            if t == trials.offsets[episode] or trials.session[t] != trials.session[t - 1]:
                successors *= kappa
                trace[:], q[:], anchors[:], before = 0, 0, -1, -1
            s, expected = trials.stimulus[t], 0.0
            for x in range(len(trace)):
                expected += trace[x] * (successors[x, 2 * s + 1] - successors[x, 2 * s])
            drive = (stimuli * beta * expected + beta_q * q[s]) * (anchors[s] >= 0)
            _favour(int(anchors[s] != 1), drive, lapse, out.probabilities[t])
            out.variables[t, 0] = -drive if anchors[s] == 1 else drive
            if _respond(t, trials, play, out):
                if anchors[s] < 0:
                    anchors[s] = _rewarded(t, trials)
                flipped = int(_rewarded(t, trials) != anchors[s])
                state = 2 * s + flipped
                for x in range(len(trace)):
                    if before >= 0:
                        target = (1 - gamma) * (x == state) + gamma * successors[state, x]
                        successors[before, x] += alpha * (target - successors[before, x])
                    trace[x] += eta * ((x == state) - trace[x])
                q[s] += alpha_q * (2 * flipped - 1 - q[s])
                before = state


class Parameter(NamedTuple):
    default: float
    low: float  # the range of a fit
    high: float


@dataclass(frozen=True)
class Agent:
    title: str
    kernel: Callable[[np.ndarray, Trials, _Play, Pass], None]
    parameters: Mapping[str, Parameter]
    variables: tuple[str, ...] = ()  # none: one value for each response

    def variable_names(self, responses: int) -> tuple[str, ...]:
        return self.variables or tuple(f"q_{k}" for k in range(responses))

    def replay(self, trials: Trials, responses: int, **parameters: float) -> Pass:
        """The model's predictions of the choices that were made."""
        return self._run(trials, _Play(np.empty((0, responses)), np.empty(0)), parameters)

    def play(self, trials: Trials, payoffs: np.ndarray, rng: np.random.Generator, **parameters: float) -> Trials:
        """The same trials with the model's own choices and their rewards. Missed trials stay missed."""
        played = trials._replace(choice=trials.choice.copy(), reward=trials.reward.copy())
        self._run(played, _Play(payoffs.astype(np.float64), rng.random(len(payoffs))), parameters)
        return played

    def _run(self, trials: Trials, play: _Play, given: Mapping[str, float]) -> Pass:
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
        "Q-learning", _q_learning, {"alpha": _share(0.3), "beta": Parameter(3, 0, 30), "initial": _share(0.5)}
    ),
    "actor_critic": Agent(
        "Actor-critic",
        _actor_critic,
        {"alpha_actor": Parameter(1, 0, 10), "alpha_critic": _share(0.3), "forgetting": _share(0.05)},
        ("value", "preference"),
    ),
    "filter": Agent(
        "Bayesian filter",
        _filter,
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
        _successor,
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
