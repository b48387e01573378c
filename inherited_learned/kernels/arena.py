"""Compiled parts of an update of the arena's network: the LSTM, dropout, the loss, and the optimiser's step."""

import numpy as np

from inherited_learned.kernels.arithmetic import WIDE_REGISTERS, F, exp, kernel, lean_kernel, sigmoid, tanh
from inherited_learned.kernels.lanes import (
    WIDTH,
    hashed,
    largest,
    put,
    spread,
    take,
    tile_product,
    total,
    widest_vectors,
)

_ROWS = 10 if WIDE_REGISTERS else 2  # the published batch is ten paths, whose sums then stay in the registers
_tile = tile_product(_ROWS, WIDTH)


@lean_kernel
def fill_panels(matrix: np.ndarray, panels: np.ndarray) -> None:
    """So that `hstack(panels)` is the matrix."""
    for number in range(len(panels)):
        for i in range(len(matrix)):
            for j in range(WIDTH):
                panels[number, i, j] = matrix[i, number * WIDTH + j]


@lean_kernel
def _multiply(rows: np.ndarray, panels: np.ndarray, out: np.ndarray) -> None:
    """`out = rows @ hstack(panels)`. Each panel is one lane wide, so its items are read in order."""
    for number in range(len(panels)):
        for i in range(0, len(rows), _ROWS):
            _tile(rows, panels[number], out[:, number * WIDTH :], i, 0, False)


@lean_kernel
def lstm_forward(
    joined: np.ndarray,  # (steps + 1, paths, hidden + more): the state before each step, and then its inputs
    panels: np.ndarray,  # the weights from those to the input, forget, candidate and output gates
    cells: np.ndarray,  # (steps + 1, paths, hidden)
    gates: np.ndarray,  # out: (steps, paths, 4 hidden)
) -> None:
    """An LSTM over paths of one length. It fills in the states and the cells that follow the first."""
    d = cells.shape[2]
    for t in range(len(gates)):
        now = gates[t]
        _multiply(joined[t], panels, now)
        for i in range(len(now)):
            for j in range(0, 4 * d, WIDTH):
                put(now, i, j, tanh(take(now, i, j)) if 2 * d <= j < 3 * d else sigmoid(take(now, i, j)))
        for i in range(len(now)):
            for j in range(0, d, WIDTH):
                cell = take(now, i, d + j) * take(cells[t], i, j) + take(now, i, j) * take(now, i, 2 * d + j)
                put(cells[t + 1], i, j, cell)
                put(joined[t + 1], i, j, take(now, i, 3 * d + j) * tanh(cell))


@lean_kernel
def lstm_backward(
    d_states: np.ndarray,  # (steps, paths, hidden)
    panels: np.ndarray,  # the weights from the gates back to the state
    cells: np.ndarray,
    gates: np.ndarray,  # overwritten with the gradient of what drove them
    d_state: np.ndarray,  # comes in as zero, and leaves as the initial state's gradient
    d_cell: np.ndarray,  # likewise
) -> None:
    """The gradients of `lstm_forward`, back through time."""
    d = cells.shape[2]
    for t in range(len(gates) - 1, -1, -1):
        now = gates[t]
        for i in range(len(now)):
            for j in range(0, d, WIDTH):
                write, forget = take(now, i, j), take(now, i, d + j)
                candidate, show = take(now, i, 2 * d + j), take(now, i, 3 * d + j)
                squashed = tanh(take(cells[t + 1], i, j))
                g = take(d_state, i, j) + take(d_states[t], i, j)
                g_cell = take(d_cell, i, j) + g * show * (F(1) - squashed * squashed)
                put(now, i, j, g_cell * candidate * write * (F(1) - write))
                put(now, i, d + j, g_cell * take(cells[t], i, j) * forget * (F(1) - forget))
                put(now, i, 2 * d + j, g_cell * write * (F(1) - candidate * candidate))
                put(now, i, 3 * d + j, g * squashed * show * (F(1) - show))
                put(d_cell, i, j, g_cell * forget)
        _multiply(now, panels, d_state)


@kernel
def drop(values: np.ndarray, rate: float, seed: int) -> None:
    """Zero a share of a flat array of any type, in place. The mask is a hash of `seed` and the position."""
    threshold = np.uint32(rate * 2**32)
    widest_vectors()
    for i in range(len(values)):
        values[i] = values[i] if hashed(i, seed) >= threshold else 0


@lean_kernel
def place_drives(position: np.ndarray, centres: np.ndarray, width: float, out: np.ndarray) -> None:
    """`out[i, j] = −|position[i] − centres[:, j]|² / 2 width²`, for cells that fill whole lanes."""
    scale = F(-0.5 / width**2)
    for i in range(len(position)):
        for j in range(0, centres.shape[1], WIDTH):
            east, north = take(centres, 0, j) - position[i, 0], take(centres, 1, j) - position[i, 1]
            put(out, i, j, (east * east + north * north) * scale)


@lean_kernel
def _exponentiate(values: np.ndarray, i: int) -> tuple[np.float32, np.float32]:
    """Replace row `i` with exp(row − its largest value). Returns that value, and the new row's sum."""
    highest, sums = F(-np.inf), spread(F(0))
    for j in range(0, values.shape[1], WIDTH):
        highest = max(highest, largest(take(values, i, j)))
    for j in range(0, values.shape[1], WIDTH):
        raised = exp(take(values, i, j) - highest)
        put(values, i, j, raised)
        sums = sums + raised
    return highest, total(sums)


@lean_kernel
def soft_cross_entropy(logits: np.ndarray, drives: np.ndarray, weight: float) -> float:
    """The cross-entropy of softmax(logits) against softmax(drives), summed over rows of whole lanes.

    `logits` is overwritten with `weight` times the gradient, and `drives` is used up.
    """
    loss = 0.0
    for i in range(len(logits)):
        share, matched = F(1) / _exponentiate(drives, i)[1], spread(F(0))
        for j in range(0, logits.shape[1], WIDTH):
            matched = matched + take(drives, i, j) * take(logits, i, j)
        highest, mass = _exponentiate(logits, i)
        loss += highest + np.log(mass) - total(matched) * share
        for j in range(0, logits.shape[1], WIDTH):
            put(logits, i, j, take(logits, i, j) * (F(weight) / mass) - take(drives, i, j) * (F(weight) * share))
    return loss


@kernel
def rms_prop(
    weights: np.ndarray, gradient: np.ndarray, square: np.ndarray, momentum: np.ndarray, lr: float, decay: float
) -> None:
    """One step of `training.path_integration.RMSProp` on flat arrays, in place."""
    widest_vectors()
    for i in range(len(weights)):
        pull = gradient[i] + F(decay) * weights[i]
        square[i] = max(square[i] + F(0.1) * (pull * pull - square[i]), F(1e-30))
        momentum[i] = F(0.9) * momentum[i] + F(lr) * pull / np.sqrt(square[i] + F(1e-10))
        weights[i] -= momentum[i]
