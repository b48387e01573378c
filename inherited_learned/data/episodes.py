"""The project's one data type: ragged sequences, held as flat arrays plus offsets."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from inherited_learned.data.arrays import checked_groups, checked_observations, entries_of, flatten
from inherited_learned.data.cells import is_missing, is_number
from inherited_learned.errors import InputError

UNSCORED = -1


@dataclass(frozen=True, eq=False, repr=False)
class Episodes:
    """Episode `i` is rows `offsets[i]:offsets[i + 1]` of every per-step array."""

    observations: np.ndarray  # (steps, features) float32, or float64 to keep whole numbers above 2**24 exact
    offsets: np.ndarray  # (episodes + 1,)
    actions: np.ndarray | None = None  # (steps,), UNSCORED where there is nothing to predict
    labels: Mapping[str, np.ndarray] = field(default_factory=dict)  # each (steps, ...)
    groups: np.ndarray | None = None  # (episodes,): the mouse or participant
    feature_names: tuple[str, ...] | None = None  # from a file: `speed`, or `cue=left` for a category
    action_names: tuple[str, ...] | None = None  # the response that each code stands for

    @classmethod
    def from_arrays(
        cls,
        observations: Sequence[ArrayLike],
        actions: Sequence[ArrayLike] | None = None,
        labels: Mapping[str, Sequence[ArrayLike]] | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Build from lists with one entry an episode.

        Observations are `(steps, features)` or `(steps,)`. Actions are whole numbers from 0, or text that is coded in
        sorted order; a negative, NaN or None action is not scored. A label's entry has one row a step, or is a single
        value or a `(1, width)` vector for the whole episode. Arrays, tensors and series may stand for any list.
        """
        entries = entries_of("observations", observations)
        rows = [checked_observations(entry, episode) for episode, entry in enumerate(entries)]
        if not rows:
            raise InputError("There are no episodes: pass a list with one array of observations for each.")
        for episode, entry in enumerate(rows):
            if entry.shape[1] != rows[0].shape[1]:
                raise InputError(f"Episode {episode} has {entry.shape[1]} features; episode 0 has {rows[0].shape[1]}.")
        lengths = [len(entry) for entry in rows]
        if labels is not None and not hasattr(labels, "items"):
            raise InputError('labels must map each name to its values, as in {"depth": [...]}.')
        named = () if labels is None else labels.items()
        codes, action_names = (None, None) if actions is None else _coded_actions(actions, lengths)
        return cls(
            observations=np.concatenate(rows),
            offsets=offsets_of(lengths),
            actions=codes,
            labels={name: flatten(f"label {name!r}", values, lengths, vectors=True) for name, values in named},
            groups=None if groups is None else checked_groups(groups, len(rows)),
            action_names=action_names,
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        features = self.observations.shape[1]
        return f"Episodes({len(self)} episodes, {self.steps} steps, {features} features, labels={list(self.labels)})"

    @property
    def steps(self) -> int:
        """The number of steps in all the episodes."""
        return int(self.offsets[-1])

    @property
    def lengths(self) -> np.ndarray:
        """(episodes,): the number of steps in each."""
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
        """The actions, or an `InputError` if there are none."""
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
    """The first row of each episode with these lengths, and then the total."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`(table, codes)` with `table[codes] == rows`, numbered in order of first appearance."""
    # Adding zero turns -0.0 into 0.0, which would differ as bytes.
    contiguous = np.ascontiguousarray(rows + rows.dtype.type(0))
    seen: dict[bytes, int] = {}
    as_bytes = contiguous.view(f"V{contiguous.itemsize * contiguous.shape[1]}").ravel().tolist()
    codes = np.array([seen.setdefault(row, len(seen)) for row in as_bytes], dtype=np.int64)
    return contiguous[np.unique(codes, return_index=True)[1]], codes


def _coded_actions(actions: Sequence[ArrayLike], lengths: list[int]) -> tuple[np.ndarray, tuple[str, ...] | None]:
    values = flatten("actions", actions, lengths)
    if values.size != len(values) or values.dtype.kind not in "biufU":
        raise InputError("actions must be one whole number or one word a step. For one-hot rows, pass their argmax.")
    values = values.ravel()

    def refuse(bad: np.ndarray, fix: str) -> InputError:
        row, offsets = int(np.argmax(bad)), offsets_of(lengths)
        episode = int(np.searchsorted(offsets, row, side="right")) - 1
        step = row - offsets[episode]
        return InputError(f"Episode {episode} has the action {values[row].item()!r} at step {step}. {fix}")

    if values.dtype.kind == "U":
        words, places = np.unique(values, return_inverse=True)
        given = np.array([not is_missing(word) or (word == "-" and "+" in words) for word in words.tolist()])
        numeric = np.array([is_number(word) for word in words.tolist()])
        if numeric.any():  # as text, 10 would be coded before 2
            raise refuse(numeric[places], "Pass numbers as numbers, not as text.")
        return np.where(given, np.cumsum(given) - 1, UNSCORED)[places], tuple(words[given].tolist())
    codes = np.where(values >= 0, values.astype(np.float64), UNSCORED)
    bad = (codes != np.round(codes)) | (codes >= 2**53)
    if bad.any():
        raise refuse(bad, "Actions must be one whole number a step, from 0 (negative or NaN where there is none).")
    if np.unique(values[values == values]).tolist() == [-1, 1]:
        warnings.warn(
            "The actions are -1 and 1, and -1 is not scored. If it is a response, use 0 for it.", stacklevel=3
        )
    return codes.astype(np.int64), None
