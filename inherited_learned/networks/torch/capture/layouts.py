"""Where the episodes, the steps and the values lie in the results of a layer or a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from math import prod
from typing import NamedTuple, Self

import numpy as np
from torch import Tensor

from inherited_learned.errors import InputError

Shape = tuple[int, ...]


class Order(Enum):
    """How a result's rows are arranged, once the axes of one step's values are set aside."""

    BATCH = auto()  # (batch, time) or (batch × time,)
    TIME = auto()  # (time, batch) or (time × batch,)
    LOOP = auto()  # (batch,), once a step
    EPISODE = auto()  # (batch,), once in all


@dataclass(frozen=True)
class Layout:
    """Which calls of a layer give its states, which tensor of each, and along which axes."""

    order: Order
    axes: tuple[int, ...]  # of one step's values, counted from the end, so that a call may lack the batch axis
    shape: Shape  # the sizes of those axes
    time_axis: int | None = None  # counted from the start, if time has an axis of its own
    backwards: bool = False  # whether the last step comes first
    result: int = 0  # which of a call's tensors
    call: int = 0  # which of every `period` calls
    period: int = 1

    def values(self, result: Tensor) -> Tensor:
        """`(..., values)`, with the result's own axes of batch and time."""
        moved = self._moved(result)
        if len(self.axes) == 1:
            return moved
        return moved.flatten(-len(self.axes)) if self.axes else moved[..., None]

    def restored(self, values: Tensor, like: Tensor) -> Tensor:
        """The inverse of `values`, for the result `like`."""
        if self.axes == self._last_axes:
            return values if values.shape == like.shape else values.reshape(like.shape)
        return values.reshape(self._moved(like).shape).movedim(self._last_axes, self.axes).contiguous()

    def with_last(self, places: Sequence[int]) -> Self:
        """The same values, with these axes of `shape` moved to its end."""
        order = [place for place in range(len(self.shape)) if place not in places] + list(places)
        return replace(self, axes=tuple(self.axes[at] for at in order), shape=tuple(self.shape[at] for at in order))

    def by_episode(self, calls: Sequence[np.ndarray], batch: int, time: int, name: str) -> np.ndarray:
        """`(batch, time, width)`, from the `(..., width)` values of each call. An error speaks of them as `name`."""
        count = sum(prod(each.shape[:-1]) for each in calls)
        if count != batch * (1 if self.order is Order.EPISODE else time):
            raise InputError(f"{name} gave {count / batch:g} steps for {time} of input.")
        if self.order is Order.EPISODE:
            return calls[0].reshape(batch, 1, -1).repeat(time, axis=1)
        if self.order is Order.LOOP:
            values = np.stack([each.reshape(batch, -1) for each in calls], axis=1)
        elif self.order is Order.TIME:
            values = calls[0].reshape(time, batch, -1).swapaxes(0, 1)
        else:
            values = calls[0].reshape(batch, time, -1)
        return values[:, ::-1] if self.backwards else values

    def rows_by_call(self, rows: np.ndarray) -> Callable[[int], np.ndarray]:
        """From `(batch, time)` step numbers, a function that gives those of the next so many states to be edited.

        The states come all at once, or else a step at a time, as they do in a loop and inside a stock recurrence.
        """
        rows = rows[:, ::-1] if self.backwards else rows
        steps = iter(np.ascontiguousarray(rows.T))

        def next_rows(count: int) -> np.ndarray:
            if count == rows.size:
                return rows.ravel() if self.order is Order.BATCH else rows.T.ravel()
            step = next(steps, None)
            if step is None or len(step) != count:
                raise InputError("The layer's recurrence does not run over the episodes' steps. Name its result.")
            return step

        return next_rows

    @cached_property
    def _last_axes(self) -> tuple[int, ...]:
        return tuple(range(-len(self.axes), 0))

    def _moved(self, result: Tensor) -> Tensor:
        if self.axes == self._last_axes and result.shape[-len(self.axes) :] == self.shape:
            return result
        sizes = tuple(result.shape[axis] for axis in self.axes if -axis <= result.ndim)
        if sizes != self.shape:
            raise InputError(
                f"The layer gave {self.shape} values a step at first, and then a result of shape "
                f"{tuple(result.shape)}. Name one whose width does not depend on the length of the episode."
            )
        return result.movedim(self.axes, self._last_axes)


class Sizes(NamedTuple):
    """The shape of one tensor at each call, in a trial on `batch` episodes of `time` steps."""

    batch: int
    time: int
    shapes: Sequence[Shape]


def layouts_in(trials: Sequence[Sizes], call: int | None = None) -> list[Layout]:
    """Each layout that fits all the trials. The more they differ in size, the less can fit by coincidence.

    `call` picks one of the several calls that a pass, or each step, makes.
    """
    first, found = trials[0], []
    for loops in (True, False) if first.time > 1 else (True,):
        period = len(first.shapes) // first.time if loops else len(first.shapes)
        if any(len(each.shapes) != period * (each.time if loops else 1) for each in trials):
            continue
        if period <= (call or 0) or (call is None and period > 1):
            continue
        shapes = [set(each.shapes[call or 0 :: period]) for each in trials]
        if all(len(distinct) == 1 for distinct in shapes):
            fitting = _fitting(trials, [distinct.pop() for distinct in shapes], loops=loops)
            found += [replace(layout, call=call or 0, period=period) for layout in fitting]
    return found


def _fitting(trials: Sequence[Sizes], shapes: Sequence[Shape], *, loops: bool) -> list[Layout]:
    """From one shape for each trial. An axis of values has the same size in them all."""
    if len(set(map(len, shapes))) > 1:
        return []
    sizes, shape = list(zip(*shapes, strict=True)), shapes[0]

    def axes_with(wanted: Sequence[int]) -> list[int]:
        return [axis for axis, each in enumerate(sizes) if each == tuple(wanted)]

    options: list[tuple[Order, list[int], int | None]] = []  # the order, the axes of its rows, and that of time
    for batch_axis in axes_with([each.batch for each in trials]):
        if loops:
            options.append((Order.LOOP, [batch_axis, *_axes_of_one_step(shape, batch_axis)], None))
            continue
        for time_axis in axes_with([each.time for each in trials]):
            order = Order.BATCH if batch_axis < time_axis else Order.TIME
            options.append((order, [batch_axis, time_axis], time_axis))
        options.append((Order.EPISODE, [batch_axis], None))
    if not loops:
        for axis in axes_with([each.batch * each.time for each in trials]):
            options += [(Order.BATCH, [axis], None), (Order.TIME, [axis], None)]
    layouts = []
    for order, taken, time in options:
        rest = [axis for axis in range(len(shape)) if axis not in taken]
        if all(len(set(sizes[axis])) == 1 for axis in rest):
            layouts.append(Layout(order, tuple(at - len(shape) for at in rest), tuple(shape[at] for at in rest), time))
    return layouts


def _axes_of_one_step(shape: Shape, batch_axis: int) -> list[int]:
    """Those of size 1 that stand for time in a loop, as in `(1, batch, units)` and `(batch, 1, units)`."""
    before = [0] if batch_axis == 1 and shape[0] == 1 and len(shape) > 2 else []
    rest = [axis for axis in range(len(shape)) if axis not in (batch_axis, *before)]
    if len(rest) in (2, 4) and shape[rest[0]] == 1:  # a map keeps its single channel
        return [*before, rest[0]]
    return before
