"""Compiled relative attention within each sequence of a packed batch, for `WIDTH` queries at a time.

A head narrower than the lanes spills into the next head's columns, which that head then overwrites. So every array
here has `WIDTH` spare columns. The backward pass works the attention weights out again.
"""

from typing import NamedTuple

import numpy as np

from inherited_learned.kernels.arithmetic import F, add_to, exp, inlined, lean_kernel, multiply
from inherited_learned.kernels.lanes import WIDTH, larger, largest, put, spread, take, total, where_negative


class Given(NamedTuple):
    """The inputs of one attention layer, which the forward and backward passes share."""

    projected: np.ndarray  # (distinct, 3 width): queries, keys and values
    biases: np.ndarray  # (2, width): for content and for position
    ago: np.ndarray  # (longest, width): the distances, from the largest down to 0
    ago_by_unit: np.ndarray  # its transpose
    codes: np.ndarray
    starts: np.ndarray  # (longest,): the first packed step of each time
    lengths: np.ndarray
    size: int  # of a head


class Sequence(NamedTuple):
    """One sequence's steps, or their gradients."""

    content: np.ndarray  # (longest, width): the queries, with each bias, and scaled
    position: np.ndarray
    memory: np.ndarray  # (longest, 2 width): keys and values
    memory_by_unit: np.ndarray  # its transpose
    mixed: np.ndarray  # (longest, width): the result
    scores: np.ndarray  # (WIDTH, longest)
    by_distance: np.ndarray  # likewise


@inlined
def _whole(count: int) -> int:
    return (count + WIDTH - 1) // WIDTH * WIDTH


@lean_kernel
def _gather(given: Given, sequence: int, own: Sequence) -> None:
    d, scale, length = given.projected.shape[1] // 3, F(given.size**-0.5), given.lengths[sequence]
    for t in range(length):
        code = given.codes[given.starts[t] + sequence]
        for j in range(0, d, WIDTH):
            put(own.content, t, j, (take(given.projected, code, j) + take(given.biases, 0, j)) * scale)
            put(own.position, t, j, (take(given.projected, code, j) + take(given.biases, 1, j)) * scale)
        for j in range(0, 2 * d, WIDTH):
            put(own.memory, t, j, take(given.projected, code, d + j))
    for j in range(2 * d):
        for t in range(length):
            own.memory_by_unit[j, t] = own.memory[t, j]


@lean_kernel
def _weigh(given: Given, own: Sequence, order: np.ndarray, at: int, first: int, stop: int) -> None:
    """Leaves in `own.scores` the weights of queries `first:stop`, in the head whose columns start `at`."""
    head, span, nearest = slice(at, at + given.size), first + WIDTH, len(given.starts) - stop
    scores, zero = own.scores, spread(F(0))
    multiply(own.content[first:stop, head], own.memory_by_unit[head, :span], scores, False)
    multiply(own.position[first:stop, head], given.ago_by_unit[head, nearest : nearest + span], own.by_distance, False)
    for i in range(stop - first):
        past, top = F(i) - take(order, 0, 0), spread(F(-np.inf))
        for j in range(0, span, WIDTH):
            score = take(scores, i, j) + take(own.by_distance, i, stop - 1 - first - i + j)
            score = score if j < first else where_negative(past, spread(F(-np.inf)), score)
            put(scores, i, j, score)
            top = larger(top, score)
        peak, sums = largest(top), zero
        for j in range(0, span, WIDTH):
            weight = exp(take(scores, i, j) - peak)
            weight = weight if j < first else where_negative(past, zero, weight)
            put(scores, i, j, weight)
            sums = sums + weight
        share = F(1) / total(sums)
        for j in range(0, span, WIDTH):
            put(scores, i, j, take(scores, i, j) * share)


@lean_kernel
def attend_forward(given: Given, own: Sequence, order: np.ndarray, out: np.ndarray) -> None:
    """`order` is one row that counts the lanes."""
    d, wide = out.shape[1], _whole(given.size)
    for sequence, length in enumerate(given.lengths):
        _gather(given, sequence, own)
        for at in range(0, d, given.size):
            for first in range(0, length, WIDTH):
                stop = min(first + WIDTH, length)
                _weigh(given, own, order, at, first, stop)
                values = own.memory[:, d + at : d + at + wide]
                multiply(own.scores[: stop - first, :stop], values, own.mixed[first:, at:], False)
        for t in range(length):
            for j in range(0, d, WIDTH):
                put(out, given.starts[t] + sequence, j, take(own.mixed, t, j))


@lean_kernel
def _backward_block(
    given: Given, own: Sequence, d_own: Sequence, d_ago: np.ndarray, at: int, first: int, stop: int
) -> None:
    d, wide, count = len(d_ago), _whole(given.size), stop - first
    head, values = slice(at, at + given.size), slice(d + at, d + at + given.size)
    span, nearest, zero = first + WIDTH, len(given.starts) - stop, spread(F(0))
    d_mixed, weights = d_own.mixed[first:stop, head], own.scores[:count, :span]
    d_scores, d_by_distance = d_own.scores[:count, :span], d_own.by_distance[:count, :span]
    multiply(d_mixed, own.memory_by_unit[values, :span], d_scores, False)
    multiply(d_mixed.T, weights, d_own.memory_by_unit[values], True)
    for i in range(count):
        sums = zero
        for j in range(0, span, WIDTH):
            sums = sums + take(weights, i, j) * take(d_scores, i, j)
        mean = total(sums)
        put(d_by_distance, i, 0, zero)
        for j in range(0, span, WIDTH):
            d_score = take(weights, i, j) * (take(d_scores, i, j) - mean)
            put(d_scores, i, j, d_score)
            put(d_by_distance, i, count - 1 - i + j, d_score)
    multiply(own.content[first:stop, head].T, d_scores, d_own.memory_by_unit[head], True)
    multiply(own.position[first:stop, head].T, d_by_distance, d_ago[head, nearest:], True)
    multiply(d_scores[:, :stop], own.memory[:, at : at + wide], d_own.content[first:, at:], False)
    multiply(d_by_distance[:, :stop], given.ago[nearest:, at : at + wide], d_own.position[first:, at:], False)


@lean_kernel
def attend_backward(
    given: Given,
    own: Sequence,
    order: np.ndarray,
    d_own: Sequence,
    d_out: np.ndarray,
    d_projected: np.ndarray,  # these three are added to
    d_biases: np.ndarray,
    d_ago_by_unit: np.ndarray,
) -> None:
    """The gradients of `attend_forward`."""
    d, scale = d_out.shape[1], F(given.size**-0.5)
    for sequence, length in enumerate(given.lengths):
        _gather(given, sequence, own)
        for t in range(length):
            for j in range(0, d, WIDTH):
                put(d_own.mixed, t, j, take(d_out, given.starts[t] + sequence, j))
        for j in range(2 * d):
            for t in range(0, length, WIDTH):
                put(d_own.memory_by_unit, j, t, spread(F(0)))
        for at in range(0, d, given.size):
            for first in range(0, length, WIDTH):
                _weigh(given, own, order, at, first, min(first + WIDTH, length))
                _backward_block(given, own, d_own, d_ago_by_unit, at, first, min(first + WIDTH, length))
        for t in range(length):
            code = given.codes[given.starts[t] + sequence]
            for j in range(0, d, WIDTH):
                by_content, by_position = take(d_own.content, t, j) * scale, take(d_own.position, t, j) * scale
                add_to(d_biases, 0, j, by_content)
                add_to(d_biases, 1, j, by_position)
                add_to(d_projected, code, j, by_content + by_position)
            for j in range(2 * d):
                d_projected[code, d + j] += d_own.memory_by_unit[j, t]
