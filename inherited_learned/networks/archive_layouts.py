"""Where the episodes are in the arrays of a file: end to end, or padded to one length."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from inherited_learned.data.episodes import offsets_of
from inherited_learned.errors import InputError

Roles = Mapping[str, np.ndarray | None]  # the arrays that are no labels, by their roles


@dataclass(frozen=True, eq=False)
class Layout:
    """The episodes of a file, and how its arrays lie."""

    lengths: np.ndarray
    time: int | None  # the length to which arrays are padded; None if the states are flat
    time_first: bool
    real: np.ndarray | None = None  # (episodes, time) mask of the steps that are no padding, unless they come first

    @property
    def offsets(self) -> np.ndarray:
        """The first row of each episode, and then the total."""
        return offsets_of(self.lengths)

    def by_step(self, array: np.ndarray) -> np.ndarray | None:
        """One row a step, from a flat or a padded array; or None."""
        time = self.time or self.lengths.max()
        padded = array.swapaxes(0, 1) if self.time_first and array.ndim > 1 else array
        if padded.shape[:2] == (len(self.lengths), time):
            return padded[np.arange(time) < self.lengths[:, None] if self.real is None else self.real]
        return array if array.shape[:1] == (self.offsets[-1],) else None

    def per_step(self, array: np.ndarray) -> np.ndarray | None:
        """As `by_step`, but the array may also have one value or vector an episode."""
        values = self.by_step(array)
        if values is None and array.ndim in (1, 2) and len(array) == len(self.lengths):
            # As wide as an episode is long, give or take a step: that is a label out of step, and not a vector.
            if array.ndim == 2 and array.shape[1] > 3 and abs(array.shape[1] - (self.time or self.lengths.max())) <= 1:
                return None
            values = array.repeat(self.lengths, axis=0)
        return values if values is None or values.shape[1:] != (1,) else values[:, 0]

    def required(self, name: str, array: np.ndarray | None, fix: str = "") -> np.ndarray | None:
        """As `per_step`, but an array that does not fit is refused."""
        if array is None or (values := self.per_step(array)) is not None:
            return None if array is None else values
        raise self.misfit(name, array, fix)

    def networks(self, name: str, array: np.ndarray) -> list[np.ndarray]:
        """One network's states, or those of several along a first axis."""
        for stack in ([array], array):
            found = [self.by_step(each) for each in stack] if array.ndim > 1 else []
            if found and all(each is not None and each.ndim == 2 for each in found):
                return [each for each in found if each is not None]
        raise self.misfit(name, array, "")

    def misfit(self, name: str, array: np.ndarray, fix: str) -> InputError:
        """The error for an array of the wrong shape."""
        order = " If time is the states' first axis, add time_first=true." if self.time and not self.time_first else ""
        return InputError(
            f"The array {name!r} has shape {array.shape}, which does not fit {len(self.lengths)} episodes of up to "
            f"{self.time or self.lengths.max()} steps ({self.offsets[-1]} in all).{order}{fix}"
        )


def marked_lengths(shape: tuple[int, ...], roles: Roles, time_first: bool | None) -> np.ndarray | None:
    """Each episode's length, if an array marks them. `shape` is that of the states, which need not have been read."""
    rows = shape[-2]
    flat = len(shape) == 2 or shape[0] != rows  # or else an id for each episode would pass for one a step
    real = _real_steps(roles, time_first)
    if real is not None:
        lengths = real.sum(axis=1)
    elif roles["lengths"] is not None:
        lengths = _whole("lengths", roles["lengths"])
    elif roles["offsets"] is not None:
        marks = roles["offsets"]
        is_flags = marks.dtype == bool or (marks.size == rows > 2 and np.isin(marks, (0, 1)).all())
        marks = _whole("offsets", np.flatnonzero(marks) if is_flags else marks)
        first, last = [0] * int(marks[0] != 0), [rows] * int(marks[-1] != rows)
        lengths = np.diff(np.concatenate([first, marks, last])).astype(int)
    elif (
        roles["episode"] is not None
        and roles["episode"].size == rows
        and roles["episode"].shape[:1] == (rows,)
        and flat
    ):
        lengths = _runs(roles["episode"].ravel(), roles["groups"])
    else:
        return None
    if lengths.min() < 1:
        raise InputError(f"Episode {lengths.argmin()} has {lengths.min()} steps. Check lengths or offsets.")
    return lengths


def layout_of(states: np.ndarray, roles: Roles, time_first: bool | None) -> Layout:
    """From the trained states, and the arrays that mark the episodes."""
    rows = states.shape[-2]
    lengths, real = marked_lengths(states.shape, roles, time_first), _real_steps(roles, time_first)
    if lengths is not None and lengths.sum() == rows and states.ndim < 4:
        return Layout(lengths, None if real is None else real.shape[1], bool(time_first), real)
    if states.ndim == 2:
        cause = "nothing marks their episodes" if lengths is None else f"the episodes add up to {lengths.sum()} steps"
        raise InputError(f"The states have {rows} rows, but {cause}. Save lengths, offsets or episode to match.")
    padded = _by_episode(states, time_first)
    count, time = padded.shape[:2]
    if lengths is None:  # rows of NaN at the end are padding
        lengths = time - np.isnan(padded).all(axis=2)[:, ::-1].argmin(axis=1)
    if len(lengths) != count or lengths.max() > time or (real is not None and real.shape[1] != time):
        raise InputError(
            f"There are {len(lengths)} episodes of up to {lengths.max()} steps, but the states have shape "
            f"{states.shape}. Save (episodes, time, units), or say which axis is first with time_first=."
        )
    if time_first is None and _looks_time_first(padded):
        raise InputError(
            "The states change smoothly along their first axis and not their second, as if time came first. "
            "Say which it is with time_first=true or time_first=false."
        )
    return Layout(lengths, time, bool(time_first), real)


def could_be_lengths(array: np.ndarray, shape: tuple[int, ...], time_first: bool | None) -> bool:
    """Whether it could give the episodes' lengths for states of this shape."""
    if array.dtype.kind not in "iuf" or not array.size or array.size != max(array.shape, default=0):
        return False
    if (array % 1 != 0).any() or array.min() < 1:
        return False
    if array.sum() == shape[-2]:
        return True
    if len(shape) == 2:
        return False
    count, time = shape[-3:-1][:: -1 if time_first else 1]
    return array.size == count and array.max() <= time


def are_borne_out(lengths: np.ndarray, states: np.ndarray, time_first: bool | None) -> bool:
    """Whether the states end where these lengths say: they add up to the rows, or the steps beyond hold one value."""
    if lengths.sum() == states.shape[-2]:
        return True
    padded = _by_episode(states, time_first)
    beyond = padded[np.arange(padded.shape[1]) >= lengths.reshape(-1, 1)]
    return len(np.unique(beyond)) <= 1


def _by_episode(states: np.ndarray, time_first: bool | None) -> np.ndarray:
    """The first network's `(episodes, time, units)`."""
    padded = states[0] if states.ndim == 4 else states
    return padded.swapaxes(0, 1) if time_first else padded


def _real_steps(roles: Roles, time_first: bool | None) -> np.ndarray | None:
    mask = roles["attention_mask"]
    if mask is None:
        return None
    if mask.ndim != 2 or not mask.size or not np.isin(mask, (0, 1)).all():
        raise InputError("attention_mask must be (episodes, time), with 1 at each real step and 0 at padding.")
    return (mask.T if time_first else mask).astype(bool)


def _looks_time_first(states: np.ndarray) -> bool:
    """Read the wrong way round, every held-out "episode" would have near copies among the training ones."""
    values = np.nan_to_num(states[:200, :200].astype(np.float64), posinf=0, neginf=0)
    values -= values.mean(axis=0)
    values -= values.mean(axis=1, keepdims=True)
    first, second = (values[1:] * values[:-1]).sum(), (values[:, 1:] * values[:, :-1]).sum()
    return bool(first > max(second, 0) + 0.2 * (values**2).sum())


def _whole(name: str, array: np.ndarray) -> np.ndarray:
    if (
        array.dtype.kind not in "iuf"
        or array.size != max(array.shape, default=1)
        or not array.size
        or (array % 1).any()
    ):
        raise InputError(f"{name} must be a list of whole numbers.")
    return array.ravel().astype(np.int64)


def _runs(ids: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """The lengths of the runs of one id. Ids may start again in each group."""
    keys = [ids] + ([groups.ravel()] if groups is not None and groups.size == len(ids) else [])
    starts = np.flatnonzero(np.concatenate([[True], np.any([key[1:] != key[:-1] for key in keys], axis=0)]))
    seen = set()
    for start in starts:
        if (key := tuple(column[start].item() for column in keys)) in seen or key[0] != key[0]:
            raise InputError(f"Episode {key[0]} starts again, or is unnamed, at row {start}. Keep its rows together.")
        seen.add(key)
    return np.diff(np.append(starts, len(ids)))
