"""The project's one data type: ragged sequences, held as flat arrays plus offsets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from inherited_learned.data.actions import checked_weights, coded_actions
from inherited_learned.data.arrays import as_array, checked_groups, entries_of, flatten
from inherited_learned.data.observations import attention_masks, form_of, joined_observations, joined_tokens, unpadded
from inherited_learned.data.words import tokens_of_words
from inherited_learned.errors import InputError

# From `(n, units)` states and their `(n,)` flat step numbers to the states from which the network goes on. It may be
# given the network's own memory, so it must copy what it changes or keeps. In closed loop the step numbers are -1.
Edit = Callable[[np.ndarray, np.ndarray], np.ndarray]
_HEAD_BYTES = 8


@dataclass(frozen=True, eq=False, repr=False)
class Episodes:
    """Sequences of any lengths, such as trials or sessions, with their actions and labels.

    Build them with `from_arrays`, `from_tokens`, `from_words`, `from_samples`, `read_episodes` or `collect_episodes`.
    They lie end to end: episode `i` is rows `offsets[i]:offsets[i + 1]` of every per-step array.

    Attributes:
        observations: `(steps, features)`; or images, tokens or a dict, as `data/observations.py` holds them.
        offsets: `(episodes + 1,)`.
        actions: `(steps,)`, with −1 where none is scored; or `(steps, size)` if they are continuous.
        labels: by name, each `(steps, ...)`.
        groups: `(episodes,)`, the mouse or participant of each.
        feature_names: from a file: `speed`, or `cue=left` for a category.
        action_names: the response that each code stands for.
        timed: False for samples, which a model gets with no time axis.
        initial_state: `(episodes, ...)`. An audit puts its option of that name here, for a network's `trace` to read.
        weights: how much each step's action counts: `(steps,)`, or `(steps, size)` if the actions are continuous.

    Examples:
        >>> len(episodes), episodes.steps, episodes.labels["position"].shape
        (100, 2000, (2000, 2))
        >>> len(episodes.select(range(10))), len(episodes.chunked(5))
        (10, 400)
    """

    observations: np.ndarray
    offsets: np.ndarray
    actions: np.ndarray | None = None
    labels: Mapping[str, np.ndarray] = field(default_factory=dict)
    groups: np.ndarray | None = None
    feature_names: tuple[str, ...] | None = None
    action_names: tuple[str, ...] | None = None
    timed: bool = True
    initial_state: np.ndarray | None = None
    weights: np.ndarray | None = None

    @classmethod
    def from_arrays(
        cls,
        observations: Sequence[Any] | Mapping[str, Any],
        actions: Sequence[ArrayLike] | None = None,
        labels: Mapping[str, Sequence[ArrayLike]] | None = None,
        groups: ArrayLike | None = None,
        *,
        weights: Sequence[ArrayLike] | None = None,
        continuous: bool | None = None,
    ) -> Self:
        """Build from lists with one entry an episode. Arrays, tensors and series may stand for any list.

        Args:
            observations: each `(steps, features)`, `(steps,)`, or images such as `(steps, channels, height, width)`; or
                a dict of such lists. The steps at which a dict's `attention_mask` is 0 are padding, and are dropped.
            actions: whole numbers from 0, or text that is coded in sorted order; a negative, NaN or None action is not
                scored. Fractions and vectors are continuous actions.
            labels: by name. An episode's entry has one row a step, or is a single value or a `(1, width)` vector for
                the whole episode.
            groups: the animal or participant of each episode. A group is held out whole.
            weights: how much each action counts, in training and in the scores: numbers from 0, with one for each step
                or one for each output at each step.
            continuous: whether the actions are amounts, where their values do not show it, as with targets of −1 and 1.

        Examples:
            >>> seen = [np.zeros((5, 3)), np.ones((8, 3))]
            >>> il.Episodes.from_arrays(seen, labels={"cue": ["left", "right"]}, groups=["mouse 1", "mouse 2"]).lengths
            array([5, 8])
        """
        values, lengths = joined_observations(observations)
        if masks := attention_masks(values, lengths):
            values, lengths = values[np.concatenate(masks)], [int(mask.sum()) for mask in masks]
            actions, labels = _without_padding(actions, labels, masks)
            weights = None if weights is None else unpadded("weights", weights, masks)
        episodes = cls._of(values, lengths, None, labels, groups)
        if actions is None and weights is not None:
            raise InputError("weights= says how much each action counts, and there are none. Pass actions= too.")
        if actions is None:
            return episodes
        codes, names = coded_actions(actions, lengths, continuous=continuous, is_weighted=weights is not None)
        counts = None if weights is None else checked_weights(weights, codes, lengths)
        return replace(episodes, actions=codes, action_names=names, weights=counts)

    @classmethod
    def from_tokens(
        cls,
        ids: Sequence[ArrayLike] | Mapping[str, Any],
        actions: Sequence[ArrayLike] | None = None,
        labels: Mapping[str, Sequence[ArrayLike]] | None = None,
        groups: ArrayLike | None = None,
        *,
        attention_mask: Sequence[ArrayLike] | None = None,
    ) -> Self:
        """Build from one sequence of token ids an episode. A model gets them as int64 `(batch, time)`.

        Args:
            ids: the tokens; or what a Hugging Face tokenizer returns, which has the attention mask too.
            actions: as in `from_arrays`.
            labels: as in `from_arrays`.
            groups: as in `from_arrays`.
            attention_mask: 0 at padding, which is dropped from the ids, and from labels and actions that have it too.

        Examples:
            >>> il.Episodes.from_tokens([[7, 2, 9], [4, 1, 0]], attention_mask=[[1, 1, 1], [1, 1, 0]]).lengths
            array([3, 2])
        """
        if isinstance(ids, Mapping) and "input_ids" in ids:
            if any(as_array(types).any() for types in ids.get("token_type_ids", ())):
                raise InputError("Tokens alone would lose the token_type_ids. Pass the dict to Episodes.from_arrays.")
            attention_mask = ids.get("attention_mask") if attention_mask is None else attention_mask
            ids = ids["input_ids"]
        rows = entries_of("ids", ids)
        if attention_mask is not None:
            masks = [as_array(mask) != 0 for mask in entries_of("attention_mask", attention_mask)]
            if [mask.shape for mask in masks] != [np.shape(row) for row in rows] or not all(m.ndim for m in masks):
                raise InputError("The ids and attention_mask must both be (episodes, time), with the same shape.")
            rows = unpadded("ids", rows, masks)
            actions, labels = _without_padding(actions, labels, masks)
        return cls._of(*joined_tokens(rows), actions, labels, groups)

    @classmethod
    def from_words(
        cls,
        sentences: Sequence[Sequence[str]],
        tokenizer: Any,
        labels: Mapping[str, Sequence[Any]] | None = None,
        groups: ArrayLike | None = None,
        *,
        piece: str = "last",
    ) -> Self:
        """Build from sentences whose labels are on words. The words are joined by spaces, and then tokenized.

        Args:
            sentences: each a list of words.
            tokenizer: a Hugging Face tokenizer. Its special tokens are added, and get no word's label.
            labels: by name. A sentence's entry has one value a word, or is a single value for the whole sentence.
            groups: one for each sentence, such as its document.
            piece: which tokens of a word carry its labels: the `"last"`, the `"first"` or `"all"`. A model that reads
                from left to right has seen the whole word only at the last. docs/how-to/language.md has an example.
        """
        ids, carried = tokens_of_words(sentences, tokenizer, dict(_named(labels)), piece)
        return cls.from_tokens(ids, labels=carried, groups=groups)

    @classmethod
    def from_samples(
        cls,
        inputs: Any,
        actions: ArrayLike | None = None,
        labels: Mapping[str, ArrayLike] | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Build for a network with no time axis, which gets `(batch, ...)`. Each sample is an episode of one step.

        Args:
            inputs: `(samples, ...)`, or a dict of these.
            actions: one for each sample.
            labels: by name, one value or vector for each sample.
            groups: one for each sample.

        Examples:
            >>> len(il.Episodes.from_samples(np.zeros((50, 1, 28, 28)), labels={"digit": np.arange(50) % 10}))
            50
        """

        def one_step_each(name: str, values: Any) -> list[Any]:
            return [[value] for value in entries_of(name, values)]

        if isinstance(inputs, Mapping):
            steps: Any = {name: one_step_each(f"inputs[{name!r}]", values) for name, values in inputs.items()}
        else:
            steps = one_step_each("inputs", inputs)
        responses = None if actions is None else one_step_each("actions", actions)
        named = {name: one_step_each(f"label {name!r}", values) for name, values in _named(labels)}
        return replace(cls.from_arrays(steps, responses, named, groups), timed=False)

    @classmethod
    def _of(cls, observations: np.ndarray, lengths: list[int], actions: Any, labels: Any, groups: Any) -> Self:
        named = _named(labels)
        codes, action_names = (None, None) if actions is None else coded_actions(actions, lengths)
        return cls(
            observations=observations,
            offsets=offsets_of(lengths),
            actions=codes,
            labels={name: flatten(f"label {name!r}", values, lengths, vectors=True) for name, values in named},
            groups=None if groups is None else checked_groups(groups, len(lengths)),
            action_names=action_names,
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        form = form_of(self.observations)
        return f"Episodes({len(self)} episodes, {self.steps} steps, {form}, labels={list(self.labels)})"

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

    @property
    def is_continuous(self) -> bool:
        """Whether the actions are amounts, and not classes."""
        return self.actions is not None and self.actions.ndim > 1

    def action_weights(self) -> np.ndarray:
        """How much each action counts, in the shape of `actions`. It is 0 where there is none."""
        actions = self.require_actions()
        known = np.isfinite(actions) if self.is_continuous else actions >= 0
        if self.weights is None:
            return known.astype(np.float32)
        return known * self.weights.reshape(len(known), *[-1] * (known.ndim - 1)).astype(np.float32)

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
            initial_state=None if self.initial_state is None else self.initial_state[chosen],
            weights=None if self.weights is None else self.weights[rows],
        )

    def chunked(self, length: int) -> Self:
        """The same steps, with long episodes cut into pieces of at most `length` steps."""
        starts = np.flatnonzero(self.clock % length == 0)
        groups = None if self.groups is None else self.groups[self.episode_index[starts]]
        return replace(self, offsets=np.append(starts, self.steps), groups=groups, initial_state=None)


def has_value(label: np.ndarray) -> np.ndarray:
    """(steps,) mask of those that are no gap: neither NaN nor empty text."""
    rows = label.reshape(len(label), -1)
    return np.asarray((rows != "" if rows.dtype.kind == "U" else rows == rows).all(axis=1))


def varies(label: np.ndarray) -> bool:
    """Whether it has two values, beside its gaps."""
    known = label[has_value(label)]
    return bool((known != known[:1]).any())


def offsets_of(lengths: ArrayLike) -> np.ndarray:
    """The first row of each episode with these lengths, and then the total."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`(table, codes)` with `table[codes] == rows`, numbered in order of first appearance."""
    # Adding zero turns -0.0 into 0.0, which would differ as bytes.
    contiguous = np.ascontiguousarray(rows + rows.dtype.type(0))
    heads = contiguous.view(np.uint8)[:, :_HEAD_BYTES]
    if heads.shape[1] == _HEAD_BYTES and np.diff(np.sort(heads.copy().view(np.uint64).ravel())).all():
        return contiguous, np.arange(len(rows))  # as with most states, the first few values tell all the rows apart
    seen: dict[bytes, int] = {}
    as_bytes = contiguous.view(f"V{contiguous.itemsize * contiguous.shape[1]}").ravel().tolist()
    codes = np.array([seen.setdefault(row, len(seen)) for row in as_bytes], dtype=np.int64)
    return contiguous[np.unique(codes, return_index=True)[1]], codes


def _named(labels: Any) -> list[tuple[str, Any]]:
    if labels is not None and not hasattr(labels, "items"):
        raise InputError('labels must map each name to its values, as in {"depth": [...]}.')
    return [] if labels is None else list(labels.items())


def _without_padding(actions: Any, labels: Any, masks: Sequence[np.ndarray]) -> tuple[Any, dict[str, Any]]:
    labels = {name: unpadded(f"label {name!r}", values, masks) for name, values in _named(labels)}
    return None if actions is None else unpadded("actions", actions, masks), labels
