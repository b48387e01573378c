"""Compiled passes through time for the GRU, the LSTM and the minGRU. `fused.py` wraps them for autograd.

All take a packed batch: `sizes` counts the sequences at each time, and `codes` gives each step's row of `inputs`.
"""

import numpy as np

from inherited_learned.models.kernels import F, kernel, multiply, sigmoid, tanh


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
        multiply(state, weights, products, count)
        for i in range(count):
            x, p, h, out = inputs[codes[step]], products[i], state[i], states[step]
            keep = saved[min(step, len(saved) - 1)]
            for j in range(2 * d):
                keep[j] = sigmoid(x[j] + p[j] + bias[j])
            reset, update, recurrent, candidate = keep[:d], keep[d : 2 * d], keep[2 * d : 3 * d], keep[3 * d :]
            x_new, p_new, bias_new = x[2 * d :], p[2 * d :], bias[2 * d :]
            for j in range(d):
                recurrent[j] = p_new[j] + bias_new[j]
            for j in range(d):
                candidate[j] = tanh(x_new[j] + reset[j] * recurrent[j])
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
        multiply(d_products, weights, through_weights, count)
        for i in range(count):
            g, more = d_state[i], through_weights[i]
            for j in range(d):
                g[j] += more[j]


@kernel
def lstm_forward(
    inputs: np.ndarray,  # (distinct, 4 hidden): the input's share of the input, forget, candidate and output gates
    codes: np.ndarray,
    sizes: np.ndarray,
    weights: np.ndarray,  # (hidden, 4 hidden)
    state: np.ndarray,  # (sequences, hidden): comes in as the initial state and leaves as the final one
    cell: np.ndarray,  # likewise
    states: np.ndarray,  # out: (steps, hidden)
    saved: np.ndarray,  # out: (steps, 6 hidden) of [gates, previous cell, squashed cell], or one row of scratch space
) -> None:
    d = state.shape[1]
    products = np.empty((len(state), 4 * d), dtype=F)
    step = 0
    for count in sizes:
        multiply(state, weights, products, count)
        for i in range(count):
            x, p, h, c, out = inputs[codes[step]], products[i], state[i], cell[i], states[step]
            keep = saved[min(step, len(saved) - 1)]
            write, forget, candidate, show = keep[:d], keep[d : 2 * d], keep[2 * d : 3 * d], keep[3 * d : 4 * d]
            before, squashed = keep[4 * d : 5 * d], keep[5 * d :]
            for j in range(4 * d):
                p[j] += x[j]
            for j in range(2 * d):
                keep[j] = sigmoid(p[j])
            p_candidate, p_show = p[2 * d : 3 * d], p[3 * d :]
            for j in range(d):
                candidate[j] = tanh(p_candidate[j])
            for j in range(d):
                show[j] = sigmoid(p_show[j])
            for j in range(d):
                before[j] = c[j]
            for j in range(d):
                c[j] = forget[j] * before[j] + write[j] * candidate[j]
            for j in range(d):
                squashed[j] = tanh(c[j])
            for j in range(d):
                out[j] = h[j] = show[j] * squashed[j]
            step += 1


@kernel
def lstm_backward(
    d_states: np.ndarray,  # (steps, hidden)
    codes: np.ndarray,
    sizes: np.ndarray,
    weights: np.ndarray,  # (4 hidden, hidden)
    initial: np.ndarray,
    states: np.ndarray,
    saved: np.ndarray,  # overwritten with [gradient of the recurrent product, previous state, ...]
    d_state: np.ndarray,  # comes in as the final state's gradient and leaves as the initial state's
    d_cell: np.ndarray,  # likewise
    d_inputs: np.ndarray,  # added to
) -> None:
    d = d_state.shape[1]
    d_products = np.empty((len(d_state), 4 * d), dtype=F)
    first = len(codes)
    for t in range(len(sizes) - 1, -1, -1):
        count = sizes[t]
        first -= count
        for i in range(count):
            keep, g, g_cell, above, d_p = saved[first + i], d_state[i], d_cell[i], d_states[first + i], d_products[i]
            previous = states[first - sizes[t - 1] + i] if t else initial[i]
            write, forget, candidate, show = keep[:d], keep[d : 2 * d], keep[2 * d : 3 * d], keep[3 * d : 4 * d]
            before, squashed = keep[4 * d : 5 * d], keep[5 * d :]
            d_write, d_forget, d_candidate, d_show = d_p[:d], d_p[d : 2 * d], d_p[2 * d : 3 * d], d_p[3 * d :]
            for j in range(d):
                g[j] += above[j]
            for j in range(d):
                d_show[j] = g[j] * squashed[j] * show[j] * (F(1) - show[j])
            for j in range(d):
                g_cell[j] += g[j] * show[j] * (F(1) - squashed[j] * squashed[j])
            for j in range(d):
                d_write[j] = g_cell[j] * candidate[j] * write[j] * (F(1) - write[j])
            for j in range(d):
                d_forget[j] = g_cell[j] * before[j] * forget[j] * (F(1) - forget[j])
            for j in range(d):
                d_candidate[j] = g_cell[j] * write[j] * (F(1) - candidate[j] * candidate[j])
            for j in range(d):
                g_cell[j] *= forget[j]
            d_x = d_inputs[codes[first + i]]
            for j in range(4 * d):
                d_x[j] += d_p[j]
                keep[j] = d_p[j]
            for j in range(d):
                before[j] = previous[j]
        multiply(d_products, weights, d_state, count)


@kernel
def blend_forward(
    gates: np.ndarray,  # (distinct, hidden)
    targets: np.ndarray,  # (distinct, hidden): each step moves the state this gate's share of the way there
    codes: np.ndarray,
    sizes: np.ndarray,
    state: np.ndarray,  # comes in as the initial state and leaves as the final one
    states: np.ndarray,  # out
) -> None:
    step = 0
    for count in sizes:
        for i in range(count):
            z, target, h, out = gates[codes[step]], targets[codes[step]], state[i], states[step]
            for j in range(len(h)):
                out[j] = h[j] = h[j] + z[j] * (target[j] - h[j])
            step += 1


@kernel
def blend_backward(
    d_states: np.ndarray,
    gates: np.ndarray,
    targets: np.ndarray,
    codes: np.ndarray,
    sizes: np.ndarray,
    initial: np.ndarray,
    states: np.ndarray,
    d_state: np.ndarray,  # comes in as the final state's gradient and leaves as the initial state's
    d_gates: np.ndarray,  # added to
    d_targets: np.ndarray,  # added to
) -> None:
    first = len(codes)
    for t in range(len(sizes) - 1, -1, -1):
        first -= sizes[t]
        for i in range(sizes[t]):
            code, g, above = codes[first + i], d_state[i], d_states[first + i]
            z, target, d_z, d_target = gates[code], targets[code], d_gates[code], d_targets[code]
            previous = states[first - sizes[t - 1] + i] if t else initial[i]
            for j in range(len(g)):
                g[j] += above[j]
            for j in range(len(g)):
                d_z[j] += g[j] * (target[j] - previous[j])
            for j in range(len(g)):
                d_target[j] += g[j] * z[j]
                g[j] *= F(1) - z[j]
