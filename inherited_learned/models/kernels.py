"""Numba kernels for float32 arrays on one thread: the policy head, and the arithmetic that `scans.py` uses.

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
def tanh(x: np.float32) -> np.float32:
    """A minimax rational fit on [-9, 9], good to 2e-8 before rounding. Unlike libm's tanh, it vectorises."""
    x = F(9) if x > F(9) else x
    x = F(-9) if x < F(-9) else x
    u = x * x
    above = F(1) + u * (F(0.1338032098) + u * (F(3.494762342e-3) + u * (F(2.05961461e-5) + u * F(1.333813763e-8))))
    below = F(1) + u * (F(0.467136384) + u * (F(2.587380731e-2) + u * (F(3.284310926e-4) + u * F(7.769492295e-7))))
    return x * above / below


@njit(inline="always", **_OPTIONS)
def sigmoid(x: np.float32) -> np.float32:
    return F(0.5) + F(0.5) * tanh(F(0.5) * x)


@kernel
def multiply(rows: np.ndarray, weights: np.ndarray, out: np.ndarray, count: int) -> None:
    """`out[:count] = rows[:count] @ weights`, in blocks that take OpenBLAS's small-matrix path if they can."""
    block = _SMALL_PRODUCT // weights.size // 4 * 4
    block = block if block >= 16 else count
    for start in range(0, count, block):
        stop = min(start + block, count)
        np.dot(rows[start:stop], weights, out[start:stop])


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
