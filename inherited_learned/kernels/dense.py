"""Compiled layers of the GTrXL that treat each step alone. Widths are whole lanes, and gradients are added to."""

import numpy as np

from inherited_learned.kernels.arithmetic import BLOCK, F, add_to, lean_kernel, multiply, sigmoid, tanh
from inherited_learned.kernels.lanes import WIDTH, larger, put, spread, take, total, where_negative


@lean_kernel
def linear_forward(rows: np.ndarray, weights: np.ndarray, bias: np.ndarray, out: np.ndarray, relu: bool) -> None:
    """`rows @ weights`, or else `relu(rows @ weights + bias)`."""
    for first in range(0, len(rows), BLOCK):
        multiply(rows[first : first + BLOCK], weights, out[first:], False)
        for i in range(first, min(first + BLOCK, len(rows)) if relu else 0):
            for j in range(0, out.shape[1], WIDTH):
                put(out, i, j, larger(take(out, i, j) + take(bias, 0, j), F(0)))


@lean_kernel
def linear_backward(
    rows: np.ndarray,
    weights: np.ndarray,  # (out, in)
    out: np.ndarray,
    d_out: np.ndarray,
    scratch: np.ndarray,  # (BLOCK, out)
    d_rows: np.ndarray,  # out
    d_weights: np.ndarray,
    d_bias: np.ndarray,
    relu: bool,
) -> None:
    """The gradients of `linear_forward`."""
    zero = spread(F(0))
    for first in range(0, len(rows), BLOCK):
        given = d_out[first : first + BLOCK]
        if relu:
            for i in range(len(given)):
                for j in range(0, out.shape[1], WIDTH):
                    passed = where_negative(zero - take(out, first + i, j), take(given, i, j), zero)
                    put(scratch, i, j, passed)
                    add_to(d_bias, 0, j, passed)
            given = scratch[: len(given)]
        multiply(given.T, rows[first:], d_weights, True)
        multiply(given, weights, d_rows[first:], False)


@lean_kernel
def norm_forward(rows: np.ndarray, affine: np.ndarray, out: np.ndarray, moments: np.ndarray, floor: float) -> None:
    """Layer norm. `affine` holds its gains and shifts, and `moments` gets each row's mean and inverse SD."""
    d = rows.shape[1]
    for i in range(len(rows)):
        sums = squares = spread(F(0))
        for j in range(0, d, WIDTH):
            sums = sums + take(rows, i, j)
        mean = total(sums) / F(d)
        for j in range(0, d, WIDTH):
            squares = squares + (take(rows, i, j) - mean) * (take(rows, i, j) - mean)
        moments[i, 0], moments[i, 1] = mean, F(1) / np.sqrt(total(squares) / F(d) + F(floor))
    for i in range(len(rows)):
        for j in range(0, d, WIDTH):
            standard = (take(rows, i, j) - moments[i, 0]) * moments[i, 1]
            put(out, i, j, standard * take(affine, 0, j) + take(affine, 1, j))


@lean_kernel
def norm_backward(
    rows: np.ndarray,
    affine: np.ndarray,
    moments: np.ndarray,
    d_out: np.ndarray,
    d_rows: np.ndarray,
    d_affine: np.ndarray,
) -> None:
    """The gradients of `norm_forward`, from the moments that it saved."""
    d = rows.shape[1]
    for i in range(len(rows)):
        mean, scale = moments[i, 0], moments[i, 1]
        sums = dots = spread(F(0))
        for j in range(0, d, WIDTH):
            g, standard = take(d_out, i, j), (take(rows, i, j) - mean) * scale
            add_to(d_affine, 0, j, g * standard)
            add_to(d_affine, 1, j, g)
            sums, dots = sums + g * take(affine, 0, j), dots + g * take(affine, 0, j) * standard
        common, along = total(sums) / F(d), total(dots) / F(d) * scale
        for j in range(0, d, WIDTH):
            g = take(d_out, i, j) * take(affine, 0, j)
            put(d_rows, i, j, (g - common - (take(rows, i, j) - mean) * along) * scale)


@lean_kernel
def gate_forward(
    stream: np.ndarray,
    output: np.ndarray,
    from_output: np.ndarray,  # the three weights are (in, out)
    from_stream: np.ndarray,
    from_reset: np.ndarray,
    bias: np.ndarray,
    gates: np.ndarray,  # out: (steps, 3 width) of reset, update and candidate
    out: np.ndarray,
) -> None:
    """The GRU-like gate that mixes a sublayer's output into the residual stream."""
    d = stream.shape[1]
    for first in range(0, len(stream), BLOCK):
        x, keep, new = stream[first : first + BLOCK], gates[first:], out[first : first + BLOCK]
        multiply(output[first : first + BLOCK], from_output, keep, False)
        multiply(x, from_stream, keep, True)
        for i in range(len(x)):
            for j in range(0, d, WIDTH):
                reset = sigmoid(take(keep, i, j))
                put(keep, i, j, reset)
                put(new, i, j, reset * take(x, i, j))
                put(keep, i, d + j, sigmoid(take(keep, i, d + j) - take(bias, 0, j)))
        multiply(new, from_reset, keep[:, 2 * d :], True)
        for i in range(len(x)):
            for j in range(0, d, WIDTH):
                candidate = tanh(take(keep, i, 2 * d + j))
                put(keep, i, 2 * d + j, candidate)
                put(new, i, j, take(x, i, j) + take(keep, i, d + j) * (candidate - take(x, i, j)))


@lean_kernel
def gate_backward(
    stream: np.ndarray,
    output: np.ndarray,
    from_output: np.ndarray,  # the three weights are (out, in)
    from_stream: np.ndarray,
    from_reset: np.ndarray,
    gates: np.ndarray,
    d_out: np.ndarray,
    scratch: np.ndarray,  # (BLOCK, 3 width)
    d_stream: np.ndarray,  # out
    d_output: np.ndarray,  # out
    d_from_output: np.ndarray,
    d_from_stream: np.ndarray,
    d_from_reset: np.ndarray,
    d_bias: np.ndarray,
) -> None:
    """The gradients of `gate_forward`, from the gates that it saved."""
    d = stream.shape[1]
    for first in range(0, len(stream), BLOCK):
        x, keep, d_x, d_y = stream[first : first + BLOCK], gates[first:], d_stream[first:], d_output[first:]
        d_gates = scratch[: len(x)]
        for i in range(len(x)):
            for j in range(0, d, WIDTH):
                g, update, candidate = take(d_out, first + i, j), take(keep, i, d + j), take(keep, i, 2 * d + j)
                d_update = g * (candidate - take(x, i, j)) * update * (F(1) - update)
                put(d_gates, i, d + j, d_update)
                add_to(d_bias, 0, j, d_update * F(-1))
                put(d_gates, i, 2 * d + j, g * update * (F(1) - candidate * candidate))
                put(d_x, i, j, g * (F(1) - update))
                put(d_y, i, j, take(keep, i, j) * take(x, i, j))  # borrowed until the last product
        multiply(d_gates[:, 2 * d :].T, d_y, d_from_reset, True)
        multiply(d_gates[:, 2 * d :], from_reset, d_y, False)
        for i in range(len(x)):
            for j in range(0, d, WIDTH):
                through = take(d_y, i, j) * take(keep, i, j)
                add_to(d_x, i, j, through)
                put(d_gates, i, j, through * take(x, i, j) * (F(1) - take(keep, i, j)))
        multiply(d_gates[:, : 2 * d].T, x, d_from_stream, True)
        multiply(d_gates[:, : 2 * d], from_stream, d_x, True)
        multiply(d_gates.T, output[first:], d_from_output, True)
        multiply(d_gates, from_output, d_y, False)
