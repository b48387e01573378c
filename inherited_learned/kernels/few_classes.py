"""The passes of `softmax.py` for few classes, which would leave most lanes empty. Here the rows lie along the lanes.

The design is cut into panels, each `(features, PANEL)`. Weights are relative to the first class, which so needs none.
"""

import numpy as np

from inherited_learned.kernels.arithmetic import F, exp, inlined, lean_kernel, multiply
from inherited_learned.kernels.lanes import WIDTH, larger, prefetch, put, spread, take, total

PANEL = 8 * WIDTH
_RIGHT, _PEAK, _MASS = range(3)  # the rows of `notes`: each row's own class's logit, its largest, and its summed odds


@lean_kernel
def fill_panels(design: np.ndarray, panels: np.ndarray) -> None:
    """`panels[p, j, i] = design[p * PANEL + i, j]`, and zero beyond the last row."""
    for number in range(len(panels)):
        rows, panel = design[number * PANEL : (number + 1) * PANEL], panels[number]
        for first in range(0, PANEL, WIDTH // 2):  # which fills one cache line at a time
            for j in range(len(panel)):
                for i in range(first, first + WIDTH // 2):
                    panel[j, i] = rows[i, j] if i < len(rows) else F(0)


@inlined
def _logits(weights: np.ndarray, panel: np.ndarray, logits: np.ndarray) -> None:
    multiply(weights, panel, logits[1:], False)
    for i in range(0, PANEL, WIDTH):
        put(logits, 0, i, spread(F(0)))


@inlined
def _exponentiate(logits: np.ndarray, notes: np.ndarray) -> None:
    """Turns logits into odds against the likeliest class."""
    for i in range(0, PANEL, WIDTH):
        peak, mass = spread(F(0)), spread(F(0))
        for k in range(1, len(logits)):
            peak = larger(take(logits, k, i), peak)
        for k in range(len(logits)):
            odds = exp(take(logits, k, i) - peak)
            put(logits, k, i, odds)
            mass = mass + odds
        put(notes, _PEAK, i, peak)
        put(notes, _MASS, i, mass)


@lean_kernel
def cross_entropy(
    panels: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray,  # (1, panels × PANEL), with zero beyond the last row
    weights: np.ndarray,  # (classes - 1, features)
    logits: np.ndarray,  # scratch: (classes, PANEL)
    notes: np.ndarray,  # scratch: (3, PANEL)
    gradient: np.ndarray,  # added to: as `weights`, in float64
) -> float:
    """The loss summed over the rows, each weighted by its count."""
    loss = 0.0
    for number in range(len(panels)):
        panel, first = panels[number], number * PANEL
        own = labels[first : first + PANEL]
        _logits(weights, panel, logits)
        for i in range(len(own)):
            notes[_RIGHT, i] = logits[own[i], i]
        _exponentiate(logits, notes)
        for i in range(0, PANEL, WIDTH):
            scale = take(counts, 0, first + i) / take(notes, _MASS, i)
            for k in range(1, len(logits)):
                put(logits, k, i, take(logits, k, i) * scale)
        for i in range(len(own)):
            count = counts[0, first + i]
            loss += float(notes[_PEAK, i] - notes[_RIGHT, i] + np.log(notes[_MASS, i])) * count
            logits[own[i], i] -= count
        for j in range(len(panel)):
            for i in range(0, PANEL, WIDTH // 2):  # the next panel, or its product would wait for the memory
                prefetch(panel, len(panel) + j, i)
            for k in range(len(weights)):
                dot = spread(F(0))
                for i in range(0, PANEL, WIDTH):
                    dot = dot + take(logits, k + 1, i) * take(panel, j, i)
                gradient[k, j] += total(dot)
    return loss


@lean_kernel
def chances_by_class(
    panels: np.ndarray, weights: np.ndarray, logits: np.ndarray, notes: np.ndarray, out: np.ndarray
) -> None:
    """`out` is (classes, panels × PANEL)."""
    for number in range(len(panels)):
        _logits(weights, panels[number], logits)
        _exponentiate(logits, notes)
        for k in range(len(logits)):
            for i in range(0, PANEL, WIDTH):
                put(out, k, number * PANEL + i, take(logits, k, i) / take(notes, _MASS, i))
