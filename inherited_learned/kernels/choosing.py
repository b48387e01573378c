"""What all the cognitive models' kernels share: their arguments, and how they turn values into a choice."""

from typing import NamedTuple

import numpy as np

from inherited_learned.data.trial_arrays import Trials
from inherited_learned.kernels.compiling import compiler

_lean = compiler(_nrt=False)


class Pass(NamedTuple):
    """What a model gives as it goes through the trials."""

    probabilities: np.ndarray  # (trials, responses), before each choice
    variables: np.ndarray  # (trials, variables): what the model holds at that moment


class Play(NamedTuple):
    """What a model needs to make choices of its own."""

    payoffs: np.ndarray  # (trials, responses): the reward that each would bring
    draws: np.ndarray  # (trials,) uniform; empty where the choices are given
    reached: np.ndarray = np.empty((0, 0))  # (trials, responses): the second-stage state that each would lead to


@_lean
def respond(t: int, trials: Trials, play: Play, out: Pass) -> bool:
    """Make trial `t`'s choice, if the model is playing. Returns whether there is one."""
    if len(play.draws) and trials.choice[t] >= 0:
        choice, total = 0, out.probabilities[t, 0]
        while choice < play.payoffs.shape[1] - 1 and play.draws[t] >= total:
            choice += 1
            total += out.probabilities[t, choice]
        trials.choice[t], trials.reward[t] = choice, play.payoffs[t, choice]
        if len(play.reached):
            trials.after[t, 0] = play.reached[t, choice]
    return trials.choice[t] >= 0


@_lean
def softmax(values: np.ndarray, scale: float, out: np.ndarray) -> None:
    """Of `scale * values`, for a scale from 0 up. `out` may be `values`."""
    top, total = values[0], 0.0
    for value in values:
        top = max(top, value)
    for k in range(len(values)):
        out[k] = np.exp(scale * (values[k] - top)) if values[k] != top else 1.0
        total += out[k]
    for k in range(len(values)):
        out[k] /= total


@_lean
def favour(response: int, drive: float, lapse: float, out: np.ndarray) -> None:
    """Give one of two responses the log odds `drive`, but guess on a share `lapse` of the trials."""
    out[response] = lapse / 2 + (1 - lapse) * (1 + np.tanh(drive / 2)) / 2
    out[1 - response] = 1 - out[response]


@_lean
def rewarded(t: int, trials: Trials) -> int:
    """Which of two responses the feedback points to."""
    return trials.choice[t] if trials.reward[t] > 0 else 1 - trials.choice[t]
