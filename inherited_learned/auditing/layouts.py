"""Where the episodes and the steps are in a layer's or a model's result."""

from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

Shape = tuple[int, ...]


class Layout(Enum):
    """The first axes of a result."""

    BATCH = auto()  # (batch, time, ...)
    TIME = auto()  # (time, batch, ...)
    CHANNELS = auto()  # (batch, channels, time, ...), as of a convolution over time
    FLAT = auto()  # (batch × time, ...)
    FLAT_BY_TIME = auto()  # (time × batch, ...)
    LOOP = auto()  # (batch, ...), once a step
    EPISODE = auto()  # (batch, ...), once in all


def states_layouts(shapes: Sequence[Shape], batch: int, time: int) -> dict[Layout, Shape]:
    """Each layout that fits the results of a layer's calls, the likeliest first, with the shape of one step."""
    shape, found = shapes[0], {}
    if len(shapes) == time and len(shape) > 1 and (shape[0] == batch or (shape[:2] == (1, batch) and len(shape) > 2)):
        step = shape[1 if shape[0] == batch else 2 :]
        found[Layout.LOOP] = step[1:] if step[0] == 1 and len(step) in (2, 4) else step
    elif len(shapes) == 1 and len(shape) > 1 and shape[0] == batch * time:
        found = dict.fromkeys([Layout.FLAT, Layout.FLAT_BY_TIME], shape[1:])
    elif len(shapes) == 1 and len(shape) > 2:
        if shape[:2] in ((batch, time), (time, batch)):
            found[Layout.BATCH if shape[0] == batch else Layout.TIME] = shape[2:]
        if (shape[0], shape[2]) == (batch, time):
            found[Layout.CHANNELS] = (shape[1], *shape[3:])
    return found


def outputs_layouts(shape: Shape, batch: int, time: int) -> list[Layout]:
    """Each layout that fits a model's output, the likeliest first."""
    if len(shape) in (2, 3) and shape[:2] in ((batch, time), (time, batch)):
        return [Layout.BATCH if shape[0] == batch else Layout.TIME]
    if shape[:1] == (batch,) and (len(shape) < 3 or time == 1):
        return [Layout.EPISODE]
    if len(shape) == 3 and (shape[0], shape[2]) == (batch, time):
        return [Layout.CHANNELS]
    return [Layout.FLAT, Layout.FLAT_BY_TIME] if len(shape) in (1, 2) and shape[0] == batch * time else []


def batch_first(calls: Sequence[np.ndarray], layout: Layout, batch: int, time: int) -> np.ndarray:
    """`(batch, time, width)`, from the result of each call."""
    result = calls[0]
    if layout is Layout.LOOP:
        return np.stack([each.reshape(batch, -1) for each in calls], axis=1)
    if layout is Layout.EPISODE:
        return result.reshape(batch, 1, -1).repeat(time, axis=1)
    if layout is Layout.CHANNELS:
        return result.swapaxes(1, 2)
    if layout is Layout.FLAT:
        result = result.reshape(batch, len(result) // batch, -1)
    elif layout is Layout.FLAT_BY_TIME:
        result = result.reshape(len(result) // batch, batch, -1)
    result = result.reshape(*result.shape[:2], -1)
    return result if layout in (Layout.BATCH, Layout.FLAT) else result.swapaxes(0, 1)
