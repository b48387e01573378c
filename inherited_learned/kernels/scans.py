"""Compiled passes through time for the GRU, the LSTM and the minGRU. `fused.py` wraps them for autograd.

All take a packed batch: `sizes` counts the sequences at each time, and `codes` gives each step's row of `inputs`.
The hidden size is a whole number of lanes.
"""

import numpy as np

from inherited_learned.kernels.arithmetic import F, add_to, lean_kernel, multiply, sigmoid, tanh
from inherited_learned.kernels.lanes import WIDTH, put, take


@lean_kernel
def gru_forward(
    sizes: np.ndarray,
    codes: np.ndarray,
    inputs: np.ndarray,  # (distinct, 3 hidden): the input's share of the reset, update and candidate gates
    weights: np.ndarray,  # (hidden, 3 hidden)
    bias: np.ndarray,  # (1, hidden): of the candidate's recurrent share
    state: np.ndarray,  # (sequences, hidden): comes in as the initial state and leaves as the final one
    states: np.ndarray,  # out: (steps, hidden)
    saved: np.ndarray,  # out: (steps, 4 hidden) for the backward scan, or scratch space for one time
) -> None:
    """A GRU over a packed batch, which has `sizes[t]` sequences running at time `t`."""
    d, first = state.shape[1], 0
    for count in sizes:
        keep = saved[first if len(saved) == len(states) else 0 :]
        multiply(state[:count], weights, keep, False)
        for i in range(count):
            code = codes[first + i]
            for j in range(0, 2 * d, WIDTH):
                put(keep, i, j, sigmoid(take(inputs, code, j) + take(keep, i, j)))
        for i in range(count):
            code = codes[first + i]
            for j in range(0, d, WIDTH):
                recurrent = take(keep, i, 2 * d + j) + take(bias, 0, j)
                candidate = tanh(take(inputs, code, 2 * d + j) + take(keep, i, j) * recurrent)
                new = candidate + take(keep, i, d + j) * (take(state, i, j) - candidate)
                put(keep, i, 2 * d + j, recurrent)
                put(keep, i, 3 * d + j, candidate)
                put(state, i, j, new)
                put(states, first + i, j, new)
        first += count


@lean_kernel
def gru_backward(
    sizes: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,  # (3 hidden, hidden)
    initial: np.ndarray,
    states: np.ndarray,
    saved: np.ndarray,
    d_states: np.ndarray,  # (steps, hidden)
    d_products: np.ndarray,  # scratch: (sequences, 3 hidden)
    d_state: np.ndarray,  # comes in as the final state's gradient and leaves as the initial state's
    d_inputs: np.ndarray,  # these three are added to
    d_weights: np.ndarray,
    d_bias: np.ndarray,
) -> None:
    """The gradients of `gru_forward`, back through time."""
    d, first = d_state.shape[1], len(codes)
    for t in range(len(sizes) - 1, -1, -1):
        count = sizes[t]
        first -= count
        previous = states[first - sizes[t - 1] :] if t else initial
        for i in range(count):
            step, code = first + i, codes[first + i]
            for j in range(0, d, WIDTH):
                reset, update = take(saved, step, j), take(saved, step, d + j)
                recurrent, candidate = take(saved, step, 2 * d + j), take(saved, step, 3 * d + j)
                g = take(d_state, i, j) + take(d_states, step, j)
                written = g * (F(1) - update)
                d_new = written * (F(1) - candidate * candidate)
                d_update = written * (take(previous, i, j) - candidate) * update
                d_recurrent = d_new * reset
                d_reset = d_recurrent * recurrent * (F(1) - reset)
                put(d_state, i, j, g * update)
                put(d_products, i, j, d_reset)
                put(d_products, i, d + j, d_update)
                put(d_products, i, 2 * d + j, d_recurrent)
                add_to(d_inputs, code, j, d_reset)
                add_to(d_inputs, code, d + j, d_update)
                add_to(d_inputs, code, 2 * d + j, d_new)
                add_to(d_bias, 0, j, d_recurrent)
        multiply(d_products[:count], weights, d_state, True)
        multiply(d_products[:count].T, previous, d_weights, True)


@lean_kernel
def lstm_forward(
    sizes: np.ndarray,
    codes: np.ndarray,
    inputs: np.ndarray,  # (distinct, 4 hidden): the input's share of the input, forget, candidate and output gates
    weights: np.ndarray,  # (hidden, 4 hidden)
    state: np.ndarray,  # (sequences, hidden): comes in as the initial state and leaves as the final one
    cell: np.ndarray,  # likewise
    states: np.ndarray,  # out: (steps, hidden)
    saved: np.ndarray,  # out: (steps, 6 hidden) of [gates, previous cell, squashed cell], or scratch space for one time
) -> None:
    """An LSTM over a packed batch, which has `sizes[t]` sequences running at time `t`."""
    d, first = state.shape[1], 0
    for count in sizes:
        keep = saved[first if len(saved) == len(states) else 0 :]
        multiply(state[:count], weights, keep, False)
        for i in range(count):
            code = codes[first + i]
            for j in range(0, 4 * d, WIDTH):
                drive = take(inputs, code, j) + take(keep, i, j)
                put(keep, i, j, tanh(drive) if 2 * d <= j < 3 * d else sigmoid(drive))
        for i in range(count):
            for j in range(0, d, WIDTH):
                before = take(cell, i, j)
                after = take(keep, i, d + j) * before + take(keep, i, j) * take(keep, i, 2 * d + j)
                squashed = tanh(after)
                new = take(keep, i, 3 * d + j) * squashed
                put(keep, i, 4 * d + j, before)
                put(keep, i, 5 * d + j, squashed)
                put(cell, i, j, after)
                put(state, i, j, new)
                put(states, first + i, j, new)
        first += count


@lean_kernel
def lstm_backward(
    sizes: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,  # (4 hidden, hidden)
    initial: np.ndarray,
    states: np.ndarray,
    saved: np.ndarray,
    d_states: np.ndarray,  # (steps, hidden)
    d_products: np.ndarray,  # scratch: (sequences, 4 hidden)
    d_state: np.ndarray,  # comes in as the final state's gradient and leaves as the initial state's
    d_cell: np.ndarray,  # likewise
    d_inputs: np.ndarray,  # these two are added to
    d_weights: np.ndarray,
) -> None:
    """The gradients of `lstm_forward`, back through time."""
    d, first = d_state.shape[1], len(codes)
    for t in range(len(sizes) - 1, -1, -1):
        count = sizes[t]
        first -= count
        for i in range(count):
            step = first + i
            for j in range(0, d, WIDTH):
                write, forget = take(saved, step, j), take(saved, step, d + j)
                candidate, show = take(saved, step, 2 * d + j), take(saved, step, 3 * d + j)
                before, squashed = take(saved, step, 4 * d + j), take(saved, step, 5 * d + j)
                g = take(d_state, i, j) + take(d_states, step, j)
                g_cell = take(d_cell, i, j) + g * show * (F(1) - squashed * squashed)
                put(d_products, i, j, g_cell * candidate * write * (F(1) - write))
                put(d_products, i, d + j, g_cell * before * forget * (F(1) - forget))
                put(d_products, i, 2 * d + j, g_cell * write * (F(1) - candidate * candidate))
                put(d_products, i, 3 * d + j, g * squashed * show * (F(1) - show))
                put(d_cell, i, j, g_cell * forget)
            for j in range(0, 4 * d, WIDTH):
                add_to(d_inputs, codes[step], j, take(d_products, i, j))
        multiply(d_products[:count], weights, d_state, False)
        multiply(d_products[:count].T, states[first - sizes[t - 1] :] if t else initial, d_weights, True)


@lean_kernel
def blend_forward(
    sizes: np.ndarray,
    codes: np.ndarray,
    gates: np.ndarray,  # (distinct, hidden)
    targets: np.ndarray,  # (distinct, hidden): each step moves the state this gate's share of the way there
    state: np.ndarray,  # comes in as the initial state and leaves as the final one
    states: np.ndarray,  # out
) -> None:
    """The minGRU's recurrence, h ← h + gate × (target − h), over a packed batch."""
    step = 0
    for count in sizes:
        for i in range(count):
            for j in range(0, state.shape[1], WIDTH):
                old = take(state, i, j)
                new = old + take(gates, codes[step], j) * (take(targets, codes[step], j) - old)
                put(state, i, j, new)
                put(states, step, j, new)
            step += 1


@lean_kernel
def blend_backward(
    sizes: np.ndarray,
    codes: np.ndarray,
    gates: np.ndarray,
    targets: np.ndarray,
    initial: np.ndarray,
    states: np.ndarray,
    d_states: np.ndarray,
    d_gates: np.ndarray,  # these two are added to
    d_targets: np.ndarray,
    d_state: np.ndarray,  # comes in as the final state's gradient and leaves as the initial state's
) -> None:
    """The gradients of `blend_forward`, back through time."""
    first = len(codes)
    for t in range(len(sizes) - 1, -1, -1):
        first -= sizes[t]
        previous = states[first - sizes[t - 1] :] if t else initial
        for i in range(sizes[t]):
            code = codes[first + i]
            for j in range(0, states.shape[1], WIDTH):
                g, gate = take(d_state, i, j) + take(d_states, first + i, j), take(gates, code, j)
                add_to(d_gates, code, j, g * (take(targets, code, j) - take(previous, i, j)))
                add_to(d_targets, code, j, g * gate)
                put(d_state, i, j, g * (F(1) - gate))
