"""Compiled passes over the rows of a softmax regression. Classes lie along the lanes, padded with impossible ones."""

import numpy as np

from inherited_learned.kernels.arithmetic import BLOCK, F, exp, inlined, lean_kernel, multiply
from inherited_learned.kernels.lanes import WIDTH, larger, largest, put, spread, take, total, widest_vectors


@inlined
def _normalise(logits: np.ndarray, i: int, count: np.float32) -> np.float32:
    """Turns row `i` into `count` times its probabilities, and returns its log-sum-exp."""
    top, sums = take(logits, i, 0), spread(F(0))
    for j in range(WIDTH, logits.shape[1], WIDTH):
        top = larger(top, take(logits, i, j))
    peak = largest(top)
    for j in range(0, logits.shape[1], WIDTH):
        odds = exp(take(logits, i, j) - peak)
        put(logits, i, j, odds)
        sums = sums + odds
    whole = total(sums)
    for j in range(0, logits.shape[1], WIDTH):
        put(logits, i, j, take(logits, i, j) * (count / whole))
    return peak + np.log(whole)


@lean_kernel
def cross_entropy(
    design: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,  # (features, classes)
    logits: np.ndarray,  # scratch: (BLOCK, classes)
    gradient: np.ndarray,  # out
) -> float:
    """The loss summed over the rows, each weighted by its count. Its gradient is left in `gradient`."""
    loss = 0.0
    for first in range(0, len(labels), BLOCK):
        rows = design[first : first + BLOCK]
        multiply(rows, weights, logits, False)
        for i in range(len(rows)):
            label, count = labels[first + i], counts[first + i]
            right = logits[i, label]
            loss += float(_normalise(logits, i, count) - right) * count
            logits[i, label] -= count
        multiply(rows.T, logits, gradient, first > 0)
    return loss


@lean_kernel
def chances_by_class(design: np.ndarray, weights: np.ndarray, logits: np.ndarray, out: np.ndarray) -> None:
    """`out` is (classes, rows), without the padding."""
    for first in range(0, len(design), BLOCK):
        rows = design[first : first + BLOCK]
        multiply(rows, weights, logits, False)
        for i in range(len(rows)):
            _normalise(logits, i, F(1))
        for k in range(len(out)):
            for i in range(len(rows)):
                out[k, first + i] = logits[i, k]


@lean_kernel
def sampled_rows(
    design: np.ndarray, spreads: np.ndarray, sizes: np.ndarray, leverage: np.ndarray, picked: np.ndarray
) -> int:
    """Fills `picked` with scaled rows whose squares sum to about that of spread × x xᵀ, and returns their number.

    `sizes` is each row's count times its `leverage`. Draws are evenly spaced along spread × size.
    """
    whole = 0.0
    for i in range(len(spreads)):
        whole += max(spreads[i], F(0)) * sizes[i]
    share, due, found = whole / len(picked), 0.0, 0
    for start in range(0, len(spreads), WIDTH):
        stop, ahead = min(start + WIDTH, len(spreads)), 0.0
        for i in range(start, stop):
            ahead += max(spreads[i], F(0)) * sizes[i]
        if not due + ahead > share / 2:
            due += ahead
            continue
        for i in range(start, stop):
            due += max(spreads[i], F(0)) * sizes[i]
            if due > share / 2 and found < len(picked):
                drawn = np.floor(due / share + 0.5) * share
                scale = F(np.sqrt(drawn / leverage[i]))
                for j in range(design.shape[1]):
                    picked[found, j] = design[i, j] * scale
                due, found = due - drawn, found + 1
    return found


@lean_kernel
def lower_squares(rows: np.ndarray, out: np.ndarray) -> None:
    """Adds `rows.T @ rows` to `out`, at least on and below the diagonal."""
    for first in range(0, len(rows), BLOCK):
        block = rows[first : first + BLOCK]
        for j in range(0, len(out), WIDTH):
            multiply(block[:, j : len(out)].T, block[:, j : j + WIDTH], out[j:, j:], True)


@lean_kernel
def divide_along(axes: np.ndarray, values: np.ndarray, vectors: np.ndarray, out: np.ndarray) -> None:
    """Adds each vector, divided by its block's values along that block's axes, which are rows."""
    widest_vectors()
    for block in range(len(axes)):
        vector, found = vectors[block], out[block]
        for k in range(len(vector)):
            axis, along = axes[block, k], F(0)
            for j in range(len(axis)):
                along += axis[j] * vector[j]
            along /= values[block, k]
            for j in range(len(axis)):
                found[j] += along * axis[j]
