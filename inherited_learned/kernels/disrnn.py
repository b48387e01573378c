"""The DisRNN's compiled passes, on `WIDTH` sequences at a time. `disrnn_fused.py` wraps them for autograd.

The backward passes repeat each forward step and redraw its noise, so that only the latents are ever stored. That is
faster than reading a trial's thousands of activations back from memory.
"""

from typing import NamedTuple

import numpy as np

from inherited_learned.kernels.arithmetic import F, fill_normal, inlined, lean_kernel, sigmoid, tanh
from inherited_learned.kernels.lanes import TILE, WIDTH, add_dots, load, spread, store, where_negative

LEAK = F(0.01)
CAP = F(2)  # a latent moves towards a target within ±CAP

Layers = tuple[np.ndarray, np.ndarray, np.ndarray]  # first, hidden and last: each (networks, layers, ...)


class Networks(NamedTuple):
    """Residual networks behind bottlenecks. Every width is padded with zeros to a multiple of `TILE`."""

    gains: np.ndarray  # (networks, inputs)
    sigmas: np.ndarray  # (networks, inputs)
    weights: Layers  # (..., inputs + 1, outputs), with the bias as the last row
    seed: int  # of the noise, or -1 for none


class Gradients(NamedTuple):
    """Added to. Those with a last axis of `WIDTH` have still to be summed over it."""

    gains: np.ndarray  # (networks, inputs, WIDTH)
    sigmas: np.ndarray
    tiles: Layers  # (..., inputs / TILE × outputs / TILE, TILE²)
    biases: Layers  # (..., outputs, WIDTH)


class Scratch(NamedTuple):
    """One network at one step. Each array ends in an axis of `WIDTH`, and starts as zeros."""

    inputs: np.ndarray
    noise: np.ndarray
    noisy: np.ndarray
    stream: np.ndarray  # (layers + 1, width)
    drive: np.ndarray  # (layers, width): what each hidden layer's activation is applied to
    outputs: np.ndarray
    d_inputs: np.ndarray
    d_noisy: np.ndarray
    d_stream: np.ndarray  # (width,)
    d_through: np.ndarray  # (width,)
    d_outputs: np.ndarray
    latents: np.ndarray  # (networks,): the new latents, or their gradient


@inlined
def _affine(rows: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    bias = weights[len(rows)]
    for j in range(0, len(out), TILE):
        a, b, c, d = spread(bias[j]), spread(bias[j + 1]), spread(bias[j + 2]), spread(bias[j + 3])
        for k in range(len(rows)):
            x, w = load(rows, k), weights[k]
            a, b, c, d = a + x * w[j], b + x * w[j + 1], c + x * w[j + 2], d + x * w[j + 3]
        store(out, j, a)
        store(out, j + 1, b)
        store(out, j + 2, c)
        store(out, j + 3, d)


@inlined
def _add_gradients(rows: np.ndarray, d_out: np.ndarray, tiles: np.ndarray, d_bias: np.ndarray) -> None:
    tile = 0
    for i in range(0, len(rows), TILE):
        for j in range(0, len(d_out), TILE):
            add_dots(tiles, tile, rows, i, d_out, j)
            tile += 1
    for j in range(len(d_out)):
        store(d_bias, j, load(d_bias, j) + load(d_out, j))


@lean_kernel
def _forward(nets: Networks, net: int, step: int, s: Scratch) -> None:
    """From `s.inputs` to `s.outputs`. `step` is the packed step in the first lane, and picks the noise."""
    first, hidden, last = nets.weights
    if nets.seed >= 0:
        fill_normal(nets.seed, (step * len(first) + net) * s.noise.size, s.noise.reshape(s.noise.size))
    for c in range(len(s.inputs)):
        store(s.noisy, c, load(s.inputs, c) * nets.gains[net, c] + load(s.noise, c) * nets.sigmas[net, c])
    _affine(s.noisy, first[net, 0], s.stream[0])
    for layer in range(len(s.drive)):
        below, drive, above = s.stream[layer], s.drive[layer], s.stream[layer + 1]
        _affine(below, hidden[net, layer], drive)
        for j in range(len(drive)):
            x = load(drive, j)
            store(above, j, load(below, j) + where_negative(x, x * LEAK, x))
    _affine(s.stream[len(s.drive)], last[net, 0], s.outputs)


@lean_kernel
def _backward(nets: Networks, transposed: Layers, net: int, s: Scratch, found: Gradients) -> None:
    """From `s.d_outputs`, after `_forward`. Adds to `s.d_inputs`."""
    _add_gradients(s.stream[len(s.drive)], s.d_outputs, found.tiles[2][net, 0], found.biases[2][net, 0])
    _affine(s.d_outputs, transposed[2][net, 0], s.d_stream)
    for layer in range(len(s.drive) - 1, -1, -1):
        drive = s.drive[layer]
        for j in range(len(drive)):
            g = load(s.d_stream, j)
            store(drive, j, where_negative(load(drive, j), g * LEAK, g))
        _add_gradients(s.stream[layer], drive, found.tiles[1][net, layer], found.biases[1][net, layer])
        _affine(drive, transposed[1][net, layer], s.d_through)
        for j in range(len(drive)):
            store(s.d_stream, j, load(s.d_stream, j) + load(s.d_through, j))
    _add_gradients(s.noisy, s.d_stream, found.tiles[0][net, 0], found.biases[0][net, 0])
    _affine(s.d_stream, transposed[0][net, 0], s.d_noisy)
    d_gains, d_sigmas = found.gains[net], found.sigmas[net]
    for c in range(len(s.inputs)):
        g = load(s.d_noisy, c)
        store(d_gains, c, load(d_gains, c) + g * load(s.inputs, c))
        store(d_sigmas, c, load(d_sigmas, c) + g * load(s.noise, c))
        store(s.d_inputs, c, load(s.d_inputs, c) + g * nets.gains[net, c])


@inlined
def _into_lanes(values: np.ndarray, first: int, count: int, rows: np.ndarray) -> None:
    for lane in range(count):
        for c in range(values.shape[1]):
            rows[c, lane] = values[first + lane, c]


@inlined
def _out_of_lanes(rows: np.ndarray, first: int, count: int, values: np.ndarray) -> None:
    for lane in range(count):
        for c in range(values.shape[1]):
            values[first + lane, c] = rows[c, lane]


@inlined
def _observe(table: np.ndarray, codes: np.ndarray, first: int, count: int, rows: np.ndarray) -> None:
    for lane in range(count):
        observation = table[codes[first + lane]]
        for c in range(len(observation)):
            rows[c, lane] = observation[c]


@inlined
def _clear(rows: np.ndarray) -> None:
    for c in range(len(rows)):
        store(rows, c, spread(F(0)))


@lean_kernel
def update_forward(
    nets: Networks,  # one for each latent; their inputs are the observation and then the latents
    table: np.ndarray,
    codes: np.ndarray,
    starts: np.ndarray,  # (time + 1,): the first packed step at each time
    initial: np.ndarray,  # (sequences, latents)
    states: np.ndarray,  # (steps, latents): comes in as the latent bottleneck's noise, and the latents are added to it
    s: Scratch,
) -> None:
    """Run the update networks through time, and leave each step's latents in `states`."""
    before, gates, targets = s.inputs[table.shape[1] :], s.outputs[0], s.outputs[1]
    for block in range(0, len(initial), WIDTH):
        _into_lanes(initial, block, min(WIDTH, len(initial) - block), before)
        for t in range(len(starts) - 1):
            first, count = starts[t] + block, min(WIDTH, starts[t + 1] - starts[t] - block)
            if count <= 0:
                break
            _observe(table, codes, first, count, s.inputs)
            for net in range(len(s.latents)):
                _forward(nets, net, first, s)
                old, new = before[net], s.latents[net]
                for lane in range(WIDTH):
                    new[lane] = old[lane] + sigmoid(gates[lane]) * (CAP * tanh(targets[lane] / CAP) - old[lane])
            for lane in range(count):
                for net in range(len(s.latents)):
                    before[net, lane] = states[first + lane, net] = states[first + lane, net] + s.latents[net, lane]


@lean_kernel
def update_backward(
    nets: Networks,
    transposed: Layers,  # as the weights, but from outputs to inputs and with biases of zero
    table: np.ndarray,
    codes: np.ndarray,
    starts: np.ndarray,
    initial: np.ndarray,
    states: np.ndarray,
    d_states: np.ndarray,  # what reaches each state through later steps is added to it
    d_initial: np.ndarray,  # out
    d_observations: np.ndarray,  # out: (steps, features), or with no columns if it is not wanted
    s: Scratch,
    found: Gradients,
) -> None:
    """The gradients of `update_forward`, back through time."""
    before, d_before = s.inputs[table.shape[1] :], s.d_inputs[table.shape[1] :]
    gates, targets, d_gates, d_targets = s.outputs[0], s.outputs[1], s.d_outputs[0], s.d_outputs[1]
    for block in range(0, len(initial), WIDTH):
        _clear(s.d_inputs)
        _clear(s.latents)  # lanes whose sequence has ended then add nothing to any gradient
        for t in range(len(starts) - 2, -1, -1):
            first, count = starts[t] + block, min(WIDTH, starts[t + 1] - starts[t] - block)
            if count <= 0:
                continue
            _observe(table, codes, first, count, s.inputs)
            _into_lanes(states if t else initial, starts[t - 1] + block if t else block, count, before)
            for lane in range(count):
                for net in range(len(s.latents)):
                    s.latents[net, lane] = d_states[first + lane, net] + d_before[net, lane]
            _out_of_lanes(s.latents, first, count, d_states)
            _clear(s.d_inputs)
            for net in range(len(s.latents)):
                _forward(nets, net, first, s)
                old, d_old, d_new = before[net], d_before[net], s.latents[net]
                for lane in range(WIDTH):
                    gates[lane] = sigmoid(gates[lane])
                for lane in range(WIDTH):
                    targets[lane] = tanh(targets[lane] / CAP)
                for lane in range(WIDTH):
                    d_gates[lane] = d_new[lane] * (CAP * targets[lane] - old[lane]) * gates[lane] * (F(1) - gates[lane])
                for lane in range(WIDTH):
                    d_targets[lane] = d_new[lane] * gates[lane] * (F(1) - targets[lane] * targets[lane])
                for lane in range(WIDTH):
                    d_old[lane] += d_new[lane] * (F(1) - gates[lane])
                _backward(nets, transposed, net, s, found)
            _out_of_lanes(s.d_inputs, first, count, d_observations)
        _out_of_lanes(d_before, block, min(WIDTH, len(initial) - block), d_initial)


@lean_kernel
def head_forward(nets: Networks, states: np.ndarray, logits: np.ndarray, s: Scratch) -> None:
    """One network on every step. Here the lanes are successive rows."""
    for first in range(0, len(states), WIDTH):
        count = min(WIDTH, len(states) - first)
        _into_lanes(states, first, count, s.inputs)
        _forward(nets, 0, first, s)
        _out_of_lanes(s.outputs, first, count, logits)


@lean_kernel
def head_backward(
    nets: Networks,
    transposed: Layers,
    states: np.ndarray,
    d_logits: np.ndarray,
    d_states: np.ndarray,  # out
    s: Scratch,
    found: Gradients,
) -> None:
    """The gradients of `head_forward`."""
    for first in range(0, len(states), WIDTH):
        count = min(WIDTH, len(states) - first)
        _clear(s.d_outputs)
        _clear(s.d_inputs)
        _into_lanes(states, first, count, s.inputs)
        _into_lanes(d_logits, first, count, s.d_outputs)
        _forward(nets, 0, first, s)
        _backward(nets, transposed, 0, s, found)
        _out_of_lanes(s.d_inputs, first, count, d_states)
