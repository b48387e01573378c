"""Numba kernels for float32 arrays on one thread. `fused.py` wraps them for autograd.

Inner loops run over whole rows, so that the compiler turns them into vector instructions.
"""

from typing import Any

import numpy as np
from numba import njit

# Not `fastmath=True`: that would let the compiler assume there are no NaNs, and hide a diverging run.
_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz"},
}
kernel = njit(**_OPTIONS)

F = np.float32
# OpenBLAS multiplies without first repacking the weights only while rows × inputs × outputs stays below this.
_SMALL_PRODUCT = 1_000_000


@njit(inline="always", **_OPTIONS)
def _tanh(x: np.float32) -> np.float32:
    """A minimax rational fit on [-9, 9], good to 2e-8 before rounding. Unlike libm's tanh, it vectorises."""
    x = F(9) if x > F(9) else x
    x = F(-9) if x < F(-9) else x
    u = x * x
    above = F(1) + u * (F(0.1338032098) + u * (F(3.494762342e-3) + u * (F(2.05961461e-5) + u * F(1.333813763e-8))))
    below = F(1) + u * (F(0.467136384) + u * (F(2.587380731e-2) + u * (F(3.284310926e-4) + u * F(7.769492295e-7))))
    return x * above / below


@kernel
def _multiply(rows: np.ndarray, weights: np.ndarray, out: np.ndarray, count: int) -> None:
    """`out[:count] = rows[:count] @ weights`, in blocks that take OpenBLAS's small-matrix path if they can."""
    block = _SMALL_PRODUCT // weights.size // 4 * 4
    block = block if block >= 16 else count
    for start in range(0, count, block):
        stop = min(start + block, count)
        np.dot(rows[start:stop], weights, out[start:stop])


@kernel
def gru_forward(
    inputs: np.ndarray,  # (distinct, 3 hidden): the input's share of the reset, update and candidate gates
    codes: np.ndarray,
    sizes: np.ndarray,
    weights: np.ndarray,  # (hidden, 3 hidden)
    bias: np.ndarray,
    state: np.ndarray,  # (sequences, hidden): comes in as the initial state and leaves as the final one
    states: np.ndarray,  # out: (steps, hidden)
    saved: np.ndarray,  # out: (steps, 4 hidden) for the backward scan, or one row of scratch space
) -> None:
    d = state.shape[1]
    products = np.empty((len(state), 3 * d), dtype=F)
    step = 0
    for count in sizes:
        _multiply(state, weights, products, count)
        for i in range(count):
            x, p, h, out = inputs[codes[step]], products[i], state[i], states[step]
            keep = saved[min(step, len(saved) - 1)]
            for j in range(2 * d):
                keep[j] = F(0.5) + F(0.5) * _tanh(F(0.5) * (x[j] + p[j] + bias[j]))
            reset, update, recurrent, candidate = keep[:d], keep[d : 2 * d], keep[2 * d : 3 * d], keep[3 * d :]
            x_new, p_new, bias_new = x[2 * d :], p[2 * d :], bias[2 * d :]
            for j in range(d):
                recurrent[j] = p_new[j] + bias_new[j]
            for j in range(d):
                candidate[j] = _tanh(x_new[j] + reset[j] * recurrent[j])
            for j in range(d):
                out[j] = h[j] = candidate[j] + update[j] * (h[j] - candidate[j])
            step += 1


@kernel
def gru_backward(
    d_states: np.ndarray,  # (steps, hidden)
    codes: np.ndarray,
    sizes: np.ndarray,
    weights: np.ndarray,  # (3 hidden, hidden)
    initial: np.ndarray,
    states: np.ndarray,
    saved: np.ndarray,  # overwritten with [gradient of the recurrent product, previous state]
    d_state: np.ndarray,  # comes in as the final state's gradient and leaves as the initial state's
    d_inputs: np.ndarray,  # added to
    d_bias: np.ndarray,  # added to: (hidden,), for the candidate gate alone
) -> None:
    d = d_state.shape[1]
    d_products = np.empty((len(d_state), 3 * d), dtype=F)
    through_weights = np.empty_like(d_state)
    d_new = np.empty(d, dtype=F)
    first = len(codes)
    for t in range(len(sizes) - 1, -1, -1):
        count = sizes[t]
        first -= count
        for i in range(count):
            keep, g, above, d_p = saved[first + i], d_state[i], d_states[first + i], d_products[i]
            previous = states[first - sizes[t - 1] + i] if t else initial[i]
            reset, update, recurrent, candidate = keep[:d], keep[d : 2 * d], keep[2 * d : 3 * d], keep[3 * d :]
            d_reset, d_update, d_recurrent = d_p[:d], d_p[d : 2 * d], d_p[2 * d :]
            for j in range(d):
                g[j] += above[j]
            for j in range(d):
                d_new[j] = g[j] * (F(1) - update[j]) * (F(1) - candidate[j] * candidate[j])
            for j in range(d):
                d_update[j] = g[j] * (previous[j] - candidate[j]) * update[j] * (F(1) - update[j])
            for j in range(d):
                d_recurrent[j] = d_new[j] * reset[j]
                g[j] *= update[j]
            for j in range(d):
                d_reset[j] = d_recurrent[j] * recurrent[j] * (F(1) - reset[j])
            d_x = d_inputs[codes[first + i]]
            for j in range(2 * d):
                d_x[j] += d_p[j]
            d_x_new = d_x[2 * d :]
            for j in range(d):
                d_x_new[j] += d_new[j]
                d_bias[j] += d_recurrent[j]
            for j in range(3 * d):
                keep[j] = d_p[j]
            for j in range(d):
                candidate[j] = previous[j]
        _multiply(d_products, weights, through_weights, count)
        for i in range(count):
            g, more = d_state[i], through_weights[i]
            for j in range(d):
                g[j] += more[j]


@kernel
def dropout(values: np.ndarray, rate: float, seed: int, out: np.ndarray) -> None:
    """Inverted dropout of a flat array. The mask is a hash of `seed` and the position, so it is never stored."""
    threshold, scale, u = np.uint32(rate * 2**32), F(1 / (1 - rate)), np.uint32
    for i in range(len(values)):
        x = u(u(i) * u(0x9E3779B1) + u(seed))
        x = u(u(x ^ u(x >> u(16))) * u(0x85EBCA6B))
        x = u(u(x ^ u(x >> u(13))) * u(0xC2B2AE35))
        out[i] = values[i] * (scale if u(x ^ u(x >> u(16))) >= threshold else F(0))


@kernel
def readout_forward(hidden: np.ndarray, bias: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """`hidden = relu(hidden + bias)` and `out = hidden @ weights.T`, in one pass. BLAS is slow with so few outputs."""
    for i in range(len(hidden)):
        row = hidden[i]
        for j in range(len(row)):
            value = row[j] + bias[j]
            row[j] = F(0) if value < F(0) else value
        for k in range(len(weights)):
            w, total = weights[k], F(0)
            for j in range(len(row)):
                total += row[j] * w[j]
            out[i, k] = total


@kernel
def readout_backward(
    d_out: np.ndarray, weights: np.ndarray, hidden: np.ndarray, d_weights: np.ndarray, d_bias: np.ndarray
) -> None:
    """Overwrite `hidden` with the gradient before its ReLU, and add to the two parameter gradients."""
    total = np.empty(hidden.shape[1], dtype=F)
    for i in range(len(hidden)):
        row = hidden[i]
        total[:] = 0
        for k in range(len(weights)):
            g, w, d_w = d_out[i, k], weights[k], d_weights[k]
            for j in range(len(row)):
                total[j] += g * w[j]
                d_w[j] += g * row[j]
        for j in range(len(row)):
            value = total[j]
            row[j] = value if row[j] > F(0) else F(0)
        for j in range(len(row)):
            d_bias[j] += row[j]
