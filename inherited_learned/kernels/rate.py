"""Compiled passes through time for the rate network. `models/rate_fused.py` wraps them for autograd.

Both take a packed batch, with `sizes[t]` sequences running at time `t`. The units are a whole number of lanes.
"""

from typing import Any

import numpy as np

from inherited_learned.kernels.arithmetic import F, fill_normal, inlined, lean_kernel, multiply, tanh
from inherited_learned.kernels.lanes import WIDTH, larger, put, spread, take, where_negative


@lean_kernel
def rate_forward(
    sizes: np.ndarray,
    kept: float,
    noise_sd: float,
    is_relu: bool,
    seed: int,
    noise: np.ndarray,  # scratch: (sequences, units) of zeros
    flat_noise: np.ndarray,  # the same memory, with one axis
    inputs: np.ndarray,  # (steps, features)
    w_input: np.ndarray,  # (features, units)
    w_recurrent: np.ndarray,  # (from, to)
    state: np.ndarray,  # (sequences, units): comes in as the initial state and leaves as the final one
    states: np.ndarray,  # out: (steps, units)
    rates: np.ndarray,  # (sequences + steps, units): comes in with the initial state's, and gets the rest
) -> None:
    """x′ = kept × x + f(x) `w_recurrent` + u `w_input` + noise."""
    sequences, units = state.shape
    first, before = 0, 0  # the first row of this time in `states`, and that of the time before it in `rates`
    for count in sizes:
        if noise_sd:
            fill_normal(seed, first * units // 2, flat_noise[: count * units])
        multiply(rates[before : before + count], w_recurrent, states[first:], False)
        multiply(inputs[first : first + count], w_input, states[first:], True)
        for i in range(count):
            for j in range(0, units, WIDTH):
                new = F(kept) * take(state, i, j) + take(states, first + i, j) + F(noise_sd) * take(noise, i, j)
                put(state, i, j, new)
                put(states, first + i, j, new)
                put(rates, sequences + first + i, j, larger(new, F(0)) if is_relu else tanh(new))
        before = sequences + first
        first += count


@inlined
def _through(gradient: Any, rate: Any, is_relu: bool) -> Any:
    """From the gradient of a rate to that of its current."""
    if is_relu:
        return where_negative(spread(F(0)) - rate, gradient, spread(F(0)))
    return gradient * (F(1) - rate * rate)


@lean_kernel
def rate_backward(
    sizes: np.ndarray,
    kept: float,
    is_relu: bool,
    pull: float,  # each rate's gradient gains this multiple of the rate
    inputs: np.ndarray,
    w_recurrent: np.ndarray,  # (to, from)
    w_output: np.ndarray,  # (outputs, units)
    rates: np.ndarray,
    d_states: np.ndarray,  # (steps, units), or no rows if there is none
    d_outputs: np.ndarray,  # (steps, outputs)
    d_rate: np.ndarray,  # scratch: (sequences, units) of zeros
    d_state: np.ndarray,  # comes in as the final state's gradient and leaves as the initial state's
    d_w_input: np.ndarray,  # these three are added to
    d_w_recurrent: np.ndarray,
    d_w_output: np.ndarray,
) -> None:
    """The gradients of `rate_forward` and of its read-out, back through time."""
    sequences, units = d_state.shape
    first, later = len(inputs), 0  # `later` sequences go on to the next time
    for t in range(len(sizes) - 1, -1, -1):
        count = sizes[t]
        first -= count
        now, given = rates[sequences + first :], d_outputs[first : first + count]
        multiply(given, w_output, d_rate, True)
        multiply(given.T, now, d_w_output, True)
        for i in range(count):
            leak = F(kept) if i < later else F(1)
            for j in range(0, units, WIDTH):
                rate = take(now, i, j)
                g = leak * take(d_state, i, j) + _through(take(d_rate, i, j) + F(pull) * rate, rate, is_relu)
                if len(d_states):
                    g = g + take(d_states, first + i, j)
                put(d_state, i, j, g)
        previous = rates[sequences + first - sizes[t - 1] :] if t else rates
        multiply(inputs[first : first + count].T, d_state, d_w_input, True)
        multiply(d_state[:count].T, previous, d_w_recurrent, True)
        multiply(d_state[:count], w_recurrent, d_rate, False)
        later = count
    for i in range(sequences):
        for j in range(0, units, WIDTH):
            put(d_state, i, j, F(kept) * take(d_state, i, j) + _through(take(d_rate, i, j), take(rates, i, j), is_relu))
