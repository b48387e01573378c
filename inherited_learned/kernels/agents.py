"""The cognitive models' passes over the trials. Each fills `out`; docs/method/choices.md has the equations."""

import numpy as np

from inherited_learned.data.trial_arrays import Trials
from inherited_learned.kernels import choosing
from inherited_learned.kernels.choosing import Pass, Play, favour, respond, rewarded, softmax
from inherited_learned.kernels.compiling import compiler

_kernel = compiler([choosing.__file__])
# It cannot allocate, and so need not count references to each view of an array.
_lean = compiler([choosing.__file__], _nrt=False)


@_kernel
def q_learning(parameters: np.ndarray, trials: Trials, play: Play, out: Pass) -> None:
    """Move the chosen response's value towards its reward. Each stimulus and session has its own values."""
    _learn_values(parameters, trials, play, out, np.empty((trials.stimulus.max() + 1, out.probabilities.shape[1])))


@_lean
def _learn_values(parameters: np.ndarray, trials: Trials, play: Play, out: Pass, values: np.ndarray) -> None:
    alpha, beta, initial = parameters
    for episode in range(len(trials.offsets) - 1):
        for t in range(trials.offsets[episode], trials.offsets[episode + 1]):
            if t == trials.offsets[episode] or trials.session[t] != trials.session[t - 1]:
                values[:] = initial
            q = values[trials.stimulus[t]]
            for k in range(len(q)):
                out.variables[t, k] = q[k]
            softmax(q, beta, out.probabilities[t])
            if respond(t, trials, play, out):
                q[trials.choice[t]] += alpha * (trials.reward[t] - q[trials.choice[t]])


@_kernel
def actor_critic(parameters: np.ndarray, trials: Trials, play: Play, out: Pass) -> None:
    """Move two leaky preferences along the policy gradient, scaled by a critic's prediction error."""
    alpha_actor, alpha_critic, forgetting = parameters
    for episode in range(len(trials.offsets) - 1):
        theta, value = np.zeros(2), 0.5
        for t in range(trials.offsets[episode], trials.offsets[episode + 1]):
            out.variables[t, 0], out.variables[t, 1] = value, theta[1] - theta[0]
            softmax(theta, 1.0, out.probabilities[t])
            if respond(t, trials, play, out):
                error = trials.reward[t] - value
                for k in range(2):
                    step = alpha_actor * error * ((k == trials.choice[t]) - out.probabilities[t, k])
                    theta[k] = (1 - forgetting) * theta[k] + step
                value += alpha_critic * error


@_kernel
def bayesian_filter(parameters: np.ndarray, trials: Trials, play: Play, out: Pass) -> None:
    """In state 0 the better response has the stimulus's number, and in state 1 the other."""
    hazard, reliability, temperature, lapse = parameters
    for episode in range(len(trials.offsets) - 1):
        belief = 0.5
        for t in range(trials.offsets[episode], trials.offsets[episode + 1]):
            if t > trials.offsets[episode] and trials.session[t] != trials.session[t - 1]:
                belief = 0.5
            out.variables[t, 0] = belief
            favour(1 - trials.stimulus[t], (2 * belief - 1) / temperature, lapse, out.probabilities[t])
            if respond(t, trials, play, out):
                fit = reliability if rewarded(t, trials) != trials.stimulus[t] else 1 - reliability
                belief = belief * fit / (belief * fit + (1 - belief) * (1 - fit))
            belief += hazard * (1 - 2 * belief)


@_kernel
def successor(parameters: np.ndarray, trials: Trials, play: Play, out: Pass) -> None:
    """Learn which stimulus and outcome follow which, and add that prediction to a value for each stimulus."""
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
            favour(int(anchors[s] != 1), drive, lapse, out.probabilities[t])
            out.variables[t, 0] = -drive if anchors[s] == 1 else drive
            if respond(t, trials, play, out):
                if anchors[s] < 0:
                    anchors[s] = rewarded(t, trials)
                flipped = int(rewarded(t, trials) != anchors[s])
                state = 2 * s + flipped
                for x in range(len(trace)):
                    if before >= 0:
                        target = (1 - gamma) * (x == state) + gamma * successors[state, x]
                        successors[before, x] += alpha * (target - successors[before, x])
                    trace[x] += eta * ((x == state) - trace[x])
                q[s] += alpha_q * (2 * flipped - 1 - q[s])
                before = state
