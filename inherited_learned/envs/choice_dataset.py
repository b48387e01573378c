"""A choice task is trials, the inputs that a network gets on each, and their split. It can be stored in one file."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple, Self

import numpy as np

from inherited_learned.data.cells import is_missing, number
from inherited_learned.data.choices import AFTER, INPUT, KEPT, OWN, SIGNAL
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.files import pack_arrays
from inherited_learned.data.trial_arrays import Trials
from inherited_learned.envs.choice_coding import UNIT, Coding, columns_of
from inherited_learned.envs.episode_dataset import Source, SplitEpisodes, labels_in
from inherited_learned.errors import InputError

MAX_TRIALS, MAX_VALUES = 4_000_000, 100_000_000  # the second is trials × inputs


class ChoiceData(NamedTuple):
    """What a choice environment returns. Its episodes have a `ChoiceDataset`'s labels, and need no observations."""

    episodes: Episodes
    coding: Coding
    source: Source
    rng: np.random.Generator | None = None  # if the choices are yet to be made: what `env.agent` draws them from
    any_scale: bool = False  # whether inputs beyond ±10 are to be scaled down for the network


def require_size(trials: int, inputs: int, fix: str) -> None:
    """Refuse a task that would not fit in memory."""
    if trials > MAX_TRIALS or trials * inputs > MAX_VALUES:
        limits = f"{MAX_TRIALS:,} trials, and {MAX_VALUES:,} trials × inputs"
        raise InputError(f"That makes {trials:,} trials. The limits are {limits}. {fix}")


@dataclass(frozen=True, eq=False)
class ChoiceDataset(SplitEpisodes):
    """Every trial has the labels `reward`, `session`, `stimulus` (within its session) and `shown` (in `stimuli`).

    Where they are known it has `context`, the `correct` response, the stimulus's `pair` and each response's `payoffs`.
    A measured `signal` has NaN for its gaps. Rewards are in the user's units, and `coding` holds their scales.
    """

    coding: Coding
    episodes: Episodes
    held_out: np.ndarray  # (episodes,) mask of the validation episodes
    source: Source
    agent: str | None = None  # the one that made the choices, with its default parameters
    split_by: str = "group"  # or "episode", if a participant's episodes are on both sides of the split by design

    @cached_property
    def units(self) -> np.ndarray:
        """(episodes,): the name of what each counts as in a split or an interval: its participant, or itself."""
        groups = self.episodes.groups
        if groups is None:
            return np.arange(1, len(self.episodes) + 1).astype(str)
        if self.split_by != "episode":
            return groups
        counts = {name: count(1) for name in groups.tolist()}
        return np.array([f"{name}_{next(counts[name])}" for name in groups.tolist()])

    @cached_property
    def traits(self) -> dict[str, np.ndarray]:
        """The columns in `env.keep` and `env.labels` that have one value for each participant, each `(episodes,)`."""
        if self.episodes.groups is None:
            return {}
        owners = np.unique(self.episodes.groups, return_inverse=True)[1]
        rows = owners[self.episodes.episode_index]
        columns = {name: values for name, values in self.episodes.labels.items() if name.startswith((KEPT, OWN))}
        found = {name.partition("/")[2]: _one_for_each(rows, values) for name, values in columns.items()}
        return {name: values[owners] for name, values in found.items() if values is not None}

    @property
    def scale_metrics(self) -> dict[str, float]:
        """The scales that are in use, by their names among a run's metrics."""
        metrics = dict(zip(("scale/reward/low", "scale/reward/high"), self.coding.reward_range or (), strict=False))
        for name, divisor in zip(self.coding.names, self.coding.scales, strict=False):
            if divisor != 1:
                metrics["scale/divisor/" + re.sub(r"[^\w-]+", "_", name)[:100]] = divisor
        return metrics

    @cached_property
    def digest(self) -> str:
        """Of the behaviour alone: the same for every split and file format."""
        digest = hashlib.sha256(repr((self.coding, self.source)).encode())
        if self.coding.after:
            digest.update(repr(self.coding.after).encode())
        for name, values in sorted(self._arrays().items()):
            text = values.dtype.kind == "U"
            digest.update(
                name.encode() + ("\0".join(values.tolist()).encode() if text else values.astype("<f8").tobytes())
            )
        return digest.hexdigest()[:16]

    def pack(self) -> bytes:
        """The bytes of `task.npz`."""
        header = {"choices": vars(self.coding), "source": self.source, "agent": self.agent, "split_by": self.split_by}
        return pack_arrays(self._arrays() | {"held_out": self.held_out}, header)

    @classmethod
    def unpack(cls, arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]) -> Self:
        """The inverse of `pack`."""
        actions = arrays["actions"].astype(np.int64)
        bare = Episodes(np.empty((0, 0)), arrays["offsets"], actions, labels_in(arrays), arrays.get("groups"))
        coding, split_by = Coding.from_json(header["choices"]), header.get("split_by", "group")
        return cls(coding, coding.observed(bare), arrays["held_out"], header["source"], header["agent"], split_by)

    def _arrays(self) -> dict[str, np.ndarray]:
        episodes = self.episodes
        arrays = {"offsets": episodes.offsets, "actions": episodes.require_actions().astype(np.int8)}
        arrays |= {f"label/{name}": values for name, values in episodes.labels.items() if not name.startswith(UNIT)}
        return arrays if episodes.groups is None else arrays | {"groups": episodes.groups}


def _one_for_each(owners: np.ndarray, values: np.ndarray) -> np.ndarray | None:
    """Each owner's one value, gaps aside: numbers with NaN, or else text with "". None if an owner has several."""
    kinds, codes = np.unique(values, return_inverse=True)
    words = [str(kind) for kind in kinds.tolist()]
    known = np.array([not is_missing(word) for word in words])[codes]
    own = np.full(owners.max() + 1, len(words))
    own[owners[known]] = codes[known]
    if not known.any() or (own[owners] != codes)[known].any():
        return None
    texts = [[*words, ""][code] for code in own.tolist()]
    numbers = [number(text, ".") if text else np.nan for text in texts]
    return np.array(texts if None in numbers else numbers)


def trials_of(episodes: Episodes) -> Trials:
    """As the cognitive models take them."""
    labels = episodes.labels
    whole = (labels["session"], labels["stimulus"], episodes.require_actions())
    session, stimulus, choice = (values.astype(np.int64) for values in whole)
    reward, raw = (values.astype(np.float64) for values in (_on_unit_scale(episodes, "reward"), labels["reward"]))
    after, inputs = columns_of(episodes, AFTER), columns_of(episodes, INPUT)
    return Trials(episodes.offsets, session, stimulus, choice, reward, raw, after, inputs)


def with_choices(
    episodes: Episodes, choice: np.ndarray, reward: np.ndarray, coding: Coding, after: np.ndarray | None = None
) -> Episodes:
    """The same schedules, with other choices made on them. `reward` and `after` are as in `Trials`."""
    labels = {**episodes.labels, "reward": np.where(choice < 0, 0, coding.from_unit(reward)).astype(np.float32)}
    if after is not None:
        pairs = zip(coding.after, after.T, strict=True)
        labels |= {AFTER + column.name: values.astype(np.float32) for column, values in pairs}
    if SIGNAL in labels:  # it was measured with the choices that were really made
        labels[SIGNAL] = np.full_like(labels[SIGNAL], np.nan)
    return coding.observed(replace(episodes, actions=choice, labels=labels))


def payoffs_of(episodes: Episodes) -> np.ndarray:
    """(trials, responses), on the scale of `Trials.reward`. If they were not recorded, exactly one of two paid."""
    if "payoffs" in episodes.labels:
        return _on_unit_scale(episodes, "payoffs")
    chosen = episodes.require_actions()[:, None] == np.arange(2)
    return (chosen == (_on_unit_scale(episodes, "reward")[:, None] > 0)).astype(np.int8)


def _on_unit_scale(episodes: Episodes, name: str) -> np.ndarray:
    return episodes.labels.get(UNIT + name, episodes.labels[name])
