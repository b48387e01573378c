"""The baseline models' passes over the trials. Each fills `out`; envs/baselines.py has the equations.

A kernel allocates its model's memory, and hands it to a loop that cannot allocate and is faster for that.
"""

import numpy as np

from inherited_learned.data.trial_arrays import Trials
from inherited_learned.kernels import choosing
from inherited_learned.kernels.choosing import Pass, Play, favour, respond, rewarded, softmax
from inherited_learned.kernels.compiling import compiler

_kernel = compiler([choosing.__file__])
_lean = compiler([choosing.__file__], _nrt=False)


@_kernel
def forgetting(parameters: np.ndarray, trials: Trials, play: Play, out: Pass) -> None:
    """Q-learning in which every value drifts back to its start, and the last response has a bonus."""
    _forget(parameters, trials, play, out, np.empty((trials.stimulus.max() + 1, out.probabilities.shape[1])))


@_lean
def _forget(parameters: np.ndarray, trials: Trials, play: Play, out: Pass, values: np.ndarray) -> None:
    alpha, beta, initial, decay, perseveration = parameters
    stimuli, responses = values.shape
    for episode in range(len(trials.offsets) - 1):
        last = -1
        for t in range(trials.offsets[episode], trials.offsets[episode + 1]):
            if t == trials.offsets[episode] or trials.session[t] != trials.session[t - 1]:
                values[:], last = initial, -1
            s, logits = trials.stimulus[t], out.probabilities[t]
            for k in range(responses):
                out.variables[t, k] = values[s, k]
                logits[k] = beta * values[s, k] + perseveration * (k == last)
            softmax(logits, 1.0, logits)
            if respond(t, trials, play, out):
                last = trials.choice[t]
                values[s, last] += alpha * (trials.reward[t] - values[s, last])
                for other in range(stimuli):
                    for k in range(responses):
                        values[other, k] += decay * (initial - values[other, k])


@_kernel
def gql(parameters: np.ndarray, trials: Trials, play: Play, out: Pass) -> None:
    """A fast and a slow trace of each response's rewards, two of its being chosen, and their products."""
    _trace(parameters, trials, play, out, np.empty((trials.stimulus.max() + 1, out.probabilities.shape[1], 4)))


@_lean
def _trace(parameters: np.ndarray, trials: Trials, play: Play, out: Pass, traces: np.ndarray) -> None:
    phi, phi_ratio, chi, chi_ratio, beta_fast, beta_slow, kappa_fast, kappa_slow, c_ff, c_fs, c_sf, c_ss = parameters
    responses = traces.shape[1]
    for episode in range(len(trials.offsets) - 1):
        for t in range(trials.offsets[episode], trials.offsets[episode + 1]):
            if t == trials.offsets[episode] or trials.session[t] != trials.session[t - 1]:
                traces[:] = 0
            own, logits = traces[trials.stimulus[t]], out.probabilities[t]
            for k in range(responses):
                q_fast, q_slow, h_fast, h_slow = own[k, 0], own[k, 1], own[k, 2], own[k, 3]
                logits[k] = beta_fast * q_fast + beta_slow * q_slow
                logits[k] += h_fast * (kappa_fast + c_ff * q_fast + c_fs * q_slow)
                logits[k] += h_slow * (kappa_slow + c_sf * q_fast + c_ss * q_slow)
                for kind in range(4):
                    out.variables[t, 4 * k + kind] = own[k, kind]
            softmax(logits, 1.0, logits)
            if respond(t, trials, play, out):
                for k in range(responses):
                    chosen = 1.0 * (k == trials.choice[t])
                    own[k, 0] += phi * (chosen * trials.reward[t] - own[k, 0])
                    own[k, 1] += phi * phi_ratio * (chosen * trials.reward[t] - own[k, 1])
                    own[k, 2] += chi * (chosen - own[k, 2])
                    own[k, 3] += chi * chi_ratio * (chosen - own[k, 3])


@_kernel
def context(parameters: np.ndarray, trials: Trials, play: Play, out: Pass) -> None:
    """Hold the odds that all right responses are reversed, and for each stimulus those of its first right response."""
    _infer(parameters, trials, play, out, np.empty(trials.stimulus.max() + 1))


@_lean
def _infer(parameters: np.ndarray, trials: Trials, play: Play, out: Pass, mapping: np.ndarray) -> None:
    hazard, reliability, decay, beta, perseveration, lapse = parameters
    for episode in range(len(trials.offsets) - 1):
        flipped, last = 0.0, 0
        for t in range(trials.offsets[episode], trials.offsets[episode + 1]):
            if t == trials.offsets[episode] or trials.session[t] != trials.session[t - 1]:
                mapping[:], flipped, last = 0.5, 0.0, 0
            s = trials.stimulus[t]
            second = _agreement(mapping[s], 1 - flipped)  # the probability that response 1 is right now
            out.variables[t, 0], out.variables[t, 1] = flipped, mapping[s]
            favour(1, beta * (2 * second - 1) + perseveration * last, lapse, out.probabilities[t])
            if respond(t, trials, play, out):
                last = 2 * trials.choice[t] - 1
                fit = reliability if rewarded(t, trials) == 1 else 1 - reliability  # of the feedback, if 1 is right
                evidence = _agreement(second, fit)
                flipped, mapping[s] = (
                    flipped * _agreement(1 - mapping[s], fit) / evidence,
                    mapping[s] * _agreement(1 - flipped, fit) / evidence,
                )
                for other in range(len(mapping)):
                    mapping[other] += decay * (0.5 - mapping[other])
            flipped += hazard * (1 - 2 * flipped)


@_lean
def _agreement(first: float, second: float) -> float:
    """The probability that two independent events both happen, or that neither does."""
    return first * second + (1 - first) * (1 - second)


@_kernel
def two_step(parameters: np.ndarray, trials: Trials, play: Play, out: Pass) -> None:
    """Mix cached values of the two first responses with those of the states that each usually leads to."""
    _plan(parameters, trials, play, out, np.empty(2), np.empty((2, 2)))


@_lean
def _plan(parameters: np.ndarray, trials: Trials, play: Play, out: Pass, first: np.ndarray, second: np.ndarray) -> None:
    """`parameters` ends with the share of common transitions. `trials.after` has the state, and any second choice."""
    alpha_first, alpha_second, eligibility, weight, beta, perseveration, common = parameters
    chooses_again = trials.after.shape[1] > 1
    for episode in range(len(trials.offsets) - 1):
        last, straight = 0, 0  # `straight` counts how much more often response k has led to state k than not
        for t in range(trials.offsets[episode], trials.offsets[episode + 1]):
            if t == trials.offsets[episode] or trials.session[t] != trials.session[t - 1]:
                first[:], second[:], last, straight = 0.5, 0.5, 0, 0
            gap = second[1, 0] - second[0, 0]
            if chooses_again:
                gap = max(second[1, 0], second[1, 1]) - max(second[0, 0], second[0, 1])
            free, based = first[1] - first[0], np.sign(straight) * (2 * common - 1) * gap
            out.variables[t, 0], out.variables[t, 1] = free, based
            logits = out.probabilities[t]
            logits[0], logits[1] = 0.0, beta * (weight * based + (1 - weight) * free) + perseveration * last
            softmax(logits, 1.0, logits)
            if not respond(t, trials, play, out):
                continue
            choice, state, again = trials.choice[t], trials.after[t, 0], trials.after[t, 1] if chooses_again else 0.0
            last = 2 * choice - 1
            if np.isnan(state):
                continue
            straight += 1 if state == choice else -1
            if not np.isnan(again):
                value = second[int(state), int(again)]
                first[choice] += alpha_first * (value - first[choice] + eligibility * (trials.reward[t] - value))
                second[int(state), int(again)] += alpha_second * (trials.reward[t] - value)


@_lean
def logistic(parameters: np.ndarray, trials: Trials, play: Play, out: Pass) -> None:
    """`parameters` is a bias, and then for each lag: choice, reward, and those two if the stimulus was another."""
    lags, responses = len(parameters) // 4, out.probabilities.shape[1]
    for episode in range(len(trials.offsets) - 1):
        start = trials.offsets[episode]
        for t in range(trials.offsets[episode], trials.offsets[episode + 1]):
            if t > start and trials.session[t] != trials.session[t - 1]:
                start = t
            logits = out.probabilities[t]
            for k in range(responses):
                logits[k] = parameters[0] if responses == 2 and k == 1 else 0.0
            for lag in range(min(lags, t - start)):
                then = t - 1 - lag
                if trials.choice[then] >= 0:
                    at = 1 + 4 * lag + 2 * (trials.stimulus[then] != trials.stimulus[t])
                    logits[trials.choice[then]] += parameters[at] + parameters[at + 1] * (2 * trials.reward[then] - 1)
            for k in range(1, responses):
                out.variables[t, k - 1] = logits[k] - logits[0]
            softmax(logits, 1.0, logits)
            respond(t, trials, play, out)
