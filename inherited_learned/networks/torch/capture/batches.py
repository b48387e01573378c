"""Which episodes share a call of the model, and the inputs of such a batch."""

from collections.abc import Iterator
from enum import IntEnum

import numpy as np

from inherited_learned.data.episodes import Episodes


class Batching(IntEnum):
    """From the slow, obvious way to the fastest."""

    ALONE = 0  # one episode a call
    EQUAL = 1  # episodes of one length
    PADDED = 2  # any episodes, with zeros after the shorter ones


def batches(lengths: np.ndarray, batching: Batching, steps_at_once: int) -> Iterator[np.ndarray]:
    """The episodes of each batch, the longest first."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        count = 1 if batching is Batching.ALONE else max(steps_at_once // lengths[order[0]], 1)
        batch = order[:count]
        if batching is Batching.EQUAL:
            batch = batch[lengths[batch] == lengths[batch[0]]]
        yield batch
        order = order[len(batch) :]


def padded(episodes: Episodes, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `(batch, time, ...)` inputs of these episodes, and their `(batch, time)` flat step numbers, -1 at padding."""
    starts, ends = episodes.offsets[batch, None], episodes.offsets[batch + 1, None]
    rows = starts + np.arange((ends - starts).max())
    running = rows < ends
    inputs = np.zeros((*rows.shape, *episodes.observations.shape[1:]), episodes.observations.dtype)
    inputs[running] = episodes.observations[rows[running]]
    return inputs, np.where(running, rows, -1)


def unpadded(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`(steps, width)`, from `(batch, time, width)` values and the step numbers that `padded` gives."""
    if values.flags.c_contiguous:  # several times faster than a mask
        return values.reshape(rows.size, -1).take(np.flatnonzero(rows >= 0), axis=0)
    return values[rows >= 0]
