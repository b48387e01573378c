"""Bring a network's steps into line with what was recorded: single steps, or averages by condition and time.

A *cell* is one thing that both have a response to: a step, a condition, or a condition in one bin of time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from inherited_learned.auditing.timeline import Timeline
from inherited_learned.data.arrays import as_array
from inherited_learned.data.episodes import Episodes, has_value
from inherited_learned.errors import InputError, suggest

NO_CONDITION = -1


@dataclass(frozen=True, eq=False)
class Cells:
    """`weights @ states` gives the network's response in each."""

    weights: sparse.csr_array  # (cells, steps); a row is empty if the network has no step for it
    condition: np.ndarray | None  # (cells,); or None, if they are to be held out as the audit's episodes are
    time: np.ndarray  # (cells,): the number of each one's step, or of its bin

    @classmethod
    def of_steps(cls, rows: np.ndarray, clock: np.ndarray, condition: np.ndarray | None) -> Self:
        """One for each of these flat steps. `clock` has the times of all the steps."""
        places = np.arange(len(rows)), rows
        weights = sparse.csr_array((np.ones(len(rows), dtype=np.float32), places), (len(rows), len(clock)))
        return cls(weights, condition, clock[rows])

    def __len__(self) -> int:
        return self.weights.shape[0]

    @property
    def is_covered(self) -> np.ndarray:
        """(cells,) mask of those for which the network has a step."""
        return np.diff(self.weights.indptr) > 0

    @property
    def rows(self) -> np.ndarray:
        """(cells,): one step of each."""
        return self.weights.indices[self.weights.indptr[:-1]]

    def select(self, chosen: np.ndarray) -> Self:
        """By a mask."""
        condition = None if self.condition is None else self.condition[chosen]
        return replace(self, weights=self.weights[np.flatnonzero(chosen)], condition=condition, time=self.time[chosen])


@dataclass(frozen=True, eq=False)
class Layout:
    """How averaged recordings are laid out. `il.statistics.encoding` describes each field."""

    conditions: str | None = None
    order: Sequence[Any] | None = None
    times: Any = None
    time: Timeline | None = None
    smoothing: float = 0.0

    def __post_init__(self) -> None:
        if self.order is not None and self.conditions is None:
            raise InputError("order= lists the values of a label. Name that label in conditions=.")
        if self.times is None:
            if self.smoothing:
                raise InputError("smoothing= is for recordings in bins of time. Give their centres in times=.")
            return
        if not isinstance(self.time, Timeline):
            raise InputError("times= needs the network's own time too, as in time=il.Timeline(0.02, 's').")
        times = as_array(self.times)
        if times.ndim != 1 or times.dtype.kind not in "iuf" or len(times) < 2 or not (np.diff(times) > 0).all():
            raise InputError("times= must be the centres of two or more bins, in rising order.")
        if np.ptp(times) < self.time.step / 2:
            raise InputError(
                f"times= spans {np.ptp(times):g}, and one step of the network lasts {self.time.step:g}. Give both in "
                "the same unit."
            )

    @property
    def bins(self) -> int:
        """Of time, in each condition."""
        return 1 if self.times is None else len(self.times)

    def clock(self, episodes: Episodes) -> np.ndarray:
        """(steps,): each step's number, from any event."""
        return (self.time or Timeline()).steps(episodes)

    def label(self, episodes: Episodes) -> np.ndarray:
        """(steps,): the one that gives the conditions."""
        name = str(self.conditions)
        if not isinstance(self.conditions, str) or name not in episodes.labels:
            raise InputError(f"conditions= must name one label of the episodes. {suggest(name, episodes.labels)}")
        if episodes.labels[name][0].size > 1:
            raise InputError(f"Label {name!r} has several columns. Give each condition one number or name.")
        return episodes.labels[name].ravel()

    def codes(self, episodes: Episodes) -> tuple[np.ndarray, int]:
        """Each step's condition, as its place in the recordings, and how many places there are."""
        if self.conditions is None:
            return episodes.episode_index, len(episodes)
        values = self.label(episodes)
        known = has_value(values)
        found, dense = np.unique(values[known], return_inverse=True)
        if self.order is None and (values.dtype.kind == "U" or not np.array_equal(found, np.arange(len(found)))):
            raise InputError(
                f"The values of {self.conditions!r} are not 0, 1, 2 and so on, so say in which order the recordings "
                f"have them, as in order={found[:3].tolist()}."
            )
        order = found if self.order is None else as_array(list(self.order))
        if order.dtype.kind == "f" and values.dtype.kind == "f":  # which may have been stored with fewer digits
            order, found = order.astype(np.float32), found.astype(np.float32)
        place = {value: at for at, value in enumerate(order.tolist())}
        if len(place) < len(order):
            raise InputError("The recordings name a condition twice. Give repeats along an axis, with repeats=True.")
        if missing := [value for value in place if value not in found.tolist()]:
            hint = f"Its values include {found[:5].tolist()}."
            raise InputError(
                f"The recordings have the condition {missing[0]!r}, and {self.conditions!r} has not. {hint}"
            )
        codes = np.full(episodes.steps, NO_CONDITION)
        codes[known] = np.array([place.get(value, NO_CONDITION) for value in found.tolist()])[dense]
        return codes, len(order)

    def cells(self, episodes: Episodes, mask: np.ndarray) -> Cells:
        """Each condition in each bin, with the bins running fastest. A condition's steps are averaged."""
        codes, count = self.codes(episodes)
        rows = np.flatnonzero(mask & (codes != NO_CONDITION))
        if not len(rows):
            raise InputError("Its mask leaves no step.")
        clock = np.zeros(len(rows), dtype=np.int64) if self.times is None else self.clock(episodes)[rows]
        span = int(np.ptp(clock)) + 1
        moment = codes[rows] * span + clock - clock.min()  # a condition at one step
        sizes = np.bincount(moment, minlength=count * span)
        weights = sparse.csr_array((1 / sizes[moment], (moment, rows)), (count * span, episodes.steps))
        if self.times is not None:
            steps = np.arange(clock.min(), clock.max() + 1)
            binned = [sparse.csr_array(self._binning(steps, each > 0)) for each in sizes.reshape(count, span)]
            weights = sparse.csr_array(sparse.block_diag(binned)) @ weights
        condition = None if self.conditions is None else np.repeat(np.arange(count), self.bins)
        return Cells(weights.astype(np.float32), condition, np.tile(np.arange(self.bins), count))

    def _binning(self, steps: np.ndarray, is_present: np.ndarray) -> np.ndarray:
        """(bins, steps): a step counts in a bin by their overlap. A bin that is under half covered gets nothing."""
        assert self.time is not None
        centres, length = as_array(self.times).astype(np.float64), self.time.step
        middles = (centres[1:] + centres[:-1]) / 2
        edges = np.concatenate([[2 * centres[0] - middles[0]], middles, [2 * centres[-1] - middles[-1]]])
        at = steps * length
        overlap = np.minimum(edges[1:, None], at + length / 2) - np.maximum(edges[:-1, None], at - length / 2)
        overlap = np.where(is_present & (overlap > 1e-9 * length), overlap, 0)
        covered = overlap.sum(axis=1, keepdims=True)
        weights = overlap / np.where(covered >= 0.499 * np.diff(edges)[:, None], covered, np.inf)
        if not self.smoothing:
            return weights
        gaps = (at[:, None] - at) / self.smoothing
        kernel = np.exp(-(gaps**2) / 2) * (is_present & (np.abs(gaps) <= 4))
        return weights @ (kernel / kernel.sum(axis=1, keepdims=True).clip(min=1e-300))

    def require_covered(self, cells: Cells, is_recorded: np.ndarray) -> None:
        """Refuse recordings from a time, or a condition, for which the network has no step."""
        if len(lacking := np.flatnonzero(is_recorded & ~cells.is_covered)):
            place, time = divmod(int(lacking[0]), self.bins)
            when = "" if self.times is None else f" at the time {as_array(self.times)[time]:g}"
            raise InputError(
                f"The network has no step for the recordings' condition {place} (counted from 0){when}. Check time= "
                "and the mask, or make those recordings NaN."
            )
