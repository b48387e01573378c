"""A choice task is trials, the inputs that a network gets on each, and their split. It can be stored in one file."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from inherited_learned.data.choices import INPUT
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.files import pack_arrays
from inherited_learned.data.trial_arrays import Trials as Trials
from inherited_learned.envs.episode_task import Source, SplitEpisodes, labels_in
from inherited_learned.errors import InputError

MAX_TRIALS, MAX_VALUES = 4_000_000, 100_000_000  # the second is trials × inputs


@dataclass(frozen=True)
class Coding:
    """How a trial becomes a network's inputs: the last trial's choice and reward, and this trial's stimulus."""

    responses: tuple[str, ...]
    stimuli: tuple[str, ...] = ()  # of all sessions
    misses: bool = False  # whether an input says that the last trial was missed
    inputs: tuple[str, ...] = ()  # further ones, each held by a label

    @property
    def names(self) -> tuple[str, ...]:
        """One for each input."""
        before = [*(f"last choice {name}" for name in _columns(self.responses)), "last reward"]
        shown = [f"stimulus {name}" for name in _columns(self.stimuli)]
        missed = ["last missed"] if self.misses else []
        return (*before, *missed, *shown, *self.inputs)

    def feedback(self, choice: np.ndarray, reward: np.ndarray) -> np.ndarray:
        """The first inputs of the trials that follow these."""
        missed = choice < 0
        columns = [_one_hot(choice, self.responses), np.where(missed, 0, reward)]
        return np.column_stack([*columns, missed] if self.misses else columns).astype(np.float32)

    def observed(self, episodes: Episodes) -> Episodes:
        """With the observations that their choices, rewards and stimuli imply. A first trial has no feedback."""
        labels = episodes.labels
        feedback = np.roll(self.feedback(episodes.require_actions(), labels["reward"]), 1, axis=0)
        feedback[episodes.offsets[:-1]] = 0
        columns = [feedback, _one_hot(labels["shown"], self.stimuli), *(labels[INPUT + name] for name in self.inputs)]
        observations = np.column_stack(columns).astype(np.float32, copy=False)
        return replace(episodes, observations=observations, feature_names=self.names, action_names=self.responses)


def _columns(values: tuple[str, ...]) -> tuple[str, ...]:
    """Two values share one 0/1 input, and more have one each."""
    return values if len(values) > 2 else values[1:]


def _one_hot(codes: np.ndarray, values: tuple[str, ...]) -> np.ndarray:
    return codes[:, None] == np.arange(len(values) - len(_columns(values)), len(values))


class ChoiceData(NamedTuple):
    """What a choice environment returns. Its episodes have a `ChoiceTask`'s labels, and need no observations."""

    episodes: Episodes
    coding: Coding
    source: Source
    rng: np.random.Generator | None = None  # if the choices are yet to be made: what `env.agent` draws them from


def require_size(trials: int, inputs: int, fix: str) -> None:
    """Refuse a task that would not fit in memory."""
    if trials > MAX_TRIALS or trials * inputs > MAX_VALUES:
        limits = f"{MAX_TRIALS:,} trials, and {MAX_VALUES:,} trials × inputs"
        raise InputError(f"That makes {trials:,} trials. The limits are {limits}. {fix}")


@dataclass(frozen=True, eq=False)
class ChoiceTask(SplitEpisodes):
    """Every trial has the labels `reward`, `session`, `stimulus` (within its session) and `shown` (in `stimuli`).

    Where they are known it has `context`, the `correct` response, the stimulus's `pair` and each response's `payoffs`.
    """

    coding: Coding
    episodes: Episodes
    held_out: np.ndarray  # (episodes,) mask of the validation episodes
    source: Source
    agent: str | None = None  # the one that made the choices, with its default parameters

    @cached_property
    def digest(self) -> str:
        """Of the behaviour alone: the same for every split and file format."""
        digest = hashlib.sha256(repr((self.coding, self.source)).encode())
        for name, values in sorted(self._arrays().items()):
            text = values.dtype.kind == "U"
            digest.update(
                name.encode() + ("\0".join(values.tolist()).encode() if text else values.astype("<f8").tobytes())
            )
        return digest.hexdigest()[:16]

    def pack(self) -> bytes:
        """The bytes of `task.npz`."""
        header = {"choices": vars(self.coding), "source": self.source, "agent": self.agent}
        return pack_arrays(self._arrays() | {"held_out": self.held_out}, header)

    @classmethod
    def unpack(cls, arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]) -> Self:
        """The inverse of `pack`."""
        listed: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in header["choices"].items()}
        actions = arrays["actions"].astype(np.int64)
        bare = Episodes(np.empty((0, 0)), arrays["offsets"], actions, labels_in(arrays), arrays.get("groups"))
        coding = Coding(**listed)
        return cls(coding, coding.observed(bare), arrays["held_out"], header["source"], header["agent"])

    def _arrays(self) -> dict[str, np.ndarray]:
        episodes = self.episodes
        arrays = {"offsets": episodes.offsets, "actions": episodes.require_actions().astype(np.int8)}
        arrays |= {f"label/{name}": values for name, values in episodes.labels.items()}
        return arrays if episodes.groups is None else arrays | {"groups": episodes.groups}


def trials_of(episodes: Episodes) -> Trials:
    """As the cognitive models take them."""
    labels = episodes.labels
    whole = (labels["session"], labels["stimulus"], episodes.require_actions())
    session, stimulus, choice = (values.astype(np.int64) for values in whole)
    return Trials(episodes.offsets, session, stimulus, choice, labels["reward"].astype(np.float64))


def with_choices(episodes: Episodes, choice: np.ndarray, reward: np.ndarray, coding: Coding) -> Episodes:
    """The same schedules, with other choices made on them."""
    return coding.observed(
        replace(episodes, actions=choice, labels={**episodes.labels, "reward": reward.astype(np.float32)})
    )


def payoffs_of(episodes: Episodes) -> np.ndarray:
    """(trials, responses). Where they were not recorded, exactly one of two responses is taken to have paid."""
    if "payoffs" in episodes.labels:
        return episodes.labels["payoffs"]
    chosen = episodes.require_actions()[:, None] == np.arange(2)
    return (chosen == (episodes.labels["reward"][:, None] > 0)).astype(np.int8)
