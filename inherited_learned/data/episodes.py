"""The project's one data type: ragged sequences, held as flat arrays plus offsets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from inherited_learned.errors import InputError

UNSCORED = -1


@dataclass(frozen=True, eq=False, repr=False)
class Episodes:
    """Episode `i` is rows `offsets[i]:offsets[i + 1]` of every per-step array."""

    observations: np.ndarray  # (steps, features) float32
    offsets: np.ndarray  # (episodes + 1,)
    actions: np.ndarray | None = None  # (steps,), UNSCORED where there is nothing to predict
    labels: Mapping[str, np.ndarray] = field(default_factory=dict)  # each (steps, ...)
    groups: np.ndarray | None = None  # (episodes,): the mouse or participant

    @classmethod
    def from_arrays(
        cls,
        observations: Sequence[ArrayLike],
        actions: Sequence[ArrayLike] | None = None,
        labels: Mapping[str, Sequence[ArrayLike]] | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Build from lists with one entry an episode.

        Observations are `(steps, features)` or `(steps,)`. Actions are whole numbers from 0; a negative or NaN action
        is not scored. A label's entry has one row a step, or is a single value for the whole episode.
        """
        rows = [_checked_observations(entry, episode) for episode, entry in enumerate(observations)]
        if not rows:
            raise InputError("There are no episodes: pass a list with one array of observations for each.")
        for episode, entry in enumerate(rows):
            if entry.shape[1] != rows[0].shape[1]:
                raise InputError(f"Episode {episode} has {entry.shape[1]} features; episode 0 has {rows[0].shape[1]}.")
        lengths = [len(entry) for entry in rows]
        if groups is not None and np.shape(groups) != (len(rows),):
            raise InputError(f"groups needs one value for each of the {len(rows)} episodes.")
        return cls(
            observations=np.concatenate(rows),
            offsets=offsets_of(lengths),
            actions=None if actions is None else _checked_actions(_flatten("actions", actions, lengths)),
            labels={name: _flatten(f"label {name!r}", entries, lengths) for name, entries in (labels or {}).items()},
            groups=None if groups is None else np.asarray(groups),
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        features = self.observations.shape[1]
        return f"Episodes({len(self)} episodes, {self.steps} steps, {features} features, labels={list(self.labels)})"

    @property
    def steps(self) -> int:
        return int(self.offsets[-1])

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def episode_index(self) -> np.ndarray:
        """(steps,): the episode that each step belongs to."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def clock(self) -> np.ndarray:
        """(steps,): each step's number within its episode, from 0."""
        return np.arange(self.steps) - np.repeat(self.offsets[:-1], self.lengths)

    def require_actions(self) -> np.ndarray:
        if self.actions is None:
            raise InputError("These episodes have no actions: pass actions= when you build them.")
        return self.actions

    def rows_of(self, episodes: np.ndarray) -> np.ndarray:
        """The flat rows of the given episodes, in their order."""
        lengths = self.lengths[episodes]
        return np.arange(lengths.sum()) + np.repeat(self.offsets[episodes] - offsets_of(lengths)[:-1], lengths)

    def select(self, episodes: ArrayLike) -> Self:
        """The episodes picked by an array of indices or by a mask."""
        chosen = np.arange(len(self))[np.asarray(episodes)]
        rows = self.rows_of(chosen)
        return replace(
            self,
            observations=self.observations[rows],
            offsets=offsets_of(self.lengths[chosen]),
            actions=None if self.actions is None else self.actions[rows],
            labels={name: values[rows] for name, values in self.labels.items()},
            groups=None if self.groups is None else self.groups[chosen],
        )

    def chunked(self, length: int) -> Self:
        """The same steps, with long episodes cut into pieces of at most `length` steps."""
        starts = np.flatnonzero(self.clock % length == 0)
        groups = None if self.groups is None else self.groups[self.episode_index[starts]]
        return replace(self, offsets=np.append(starts, self.steps), groups=groups)


def offsets_of(lengths: ArrayLike) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`(table, codes)` with `table[codes] == rows`, numbered in order of first appearance."""
    # Adding zero turns -0.0 into 0.0, which would differ as bytes.
    contiguous = np.ascontiguousarray(rows + rows.dtype.type(0))
    seen: dict[bytes, int] = {}
    as_bytes = contiguous.view(f"V{contiguous.itemsize * contiguous.shape[1]}").ravel().tolist()
    codes = np.array([seen.setdefault(row, len(seen)) for row in as_bytes], dtype=np.int64)
    return contiguous[np.unique(codes, return_index=True)[1]], codes


def _checked_observations(entry: ArrayLike, episode: int) -> np.ndarray:
    try:
        values = np.asarray(entry, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"The observations of episode {episode} are not an array of numbers: {error}") from error
    if values.ndim not in (1, 2) or values.size == 0:
        raise InputError(f"The observations of episode {episode} have shape {values.shape}; use (steps, features).")
    values = values.reshape(len(values), -1)
    bad = np.flatnonzero(~np.isfinite(values).all(axis=1))
    if len(bad):
        raise InputError(f"Episode {episode} has a NaN or infinite observation at step {bad[0]}: fill or drop it.")
    return values


def _flatten(name: str, entries: Sequence[ArrayLike], lengths: list[int]) -> np.ndarray:
    if len(entries) != len(lengths):
        raise InputError(f"There are {len(lengths)} episodes, but {len(entries)} entries in {name}.")
    parts: list[np.ndarray] = []
    for episode, (entry, length) in enumerate(zip(entries, lengths, strict=True)):
        values = np.full(length, entry) if np.ndim(entry) == 0 else np.asarray(entry)
        if len(values) != length:
            raise InputError(f"Episode {episode} has {length} steps, but {len(values)} values in {name}.")
        if parts and values.shape[1:] != parts[0].shape[1:]:
            raise InputError(f"Episode {episode} and episode 0 differ in the width of {name}.")
        parts.append(values)
    return np.concatenate(parts)


def _checked_actions(values: np.ndarray) -> np.ndarray:
    if values.ndim == 1 and values.dtype.kind in "biuf":
        values = np.where(values >= 0, values, UNSCORED)
        if np.isfinite(values).all() and (values == np.round(values)).all():
            return values.astype(np.int64)
    raise InputError("actions must be one whole number a step, from 0 (negative or NaN where there is none).")
