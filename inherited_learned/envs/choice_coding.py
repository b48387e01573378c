"""How a trial of a choice task becomes a network's inputs, and a cognitive model's reward."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from inherited_learned.data.choices import AFTER, INPUT, LARGEST_INPUT
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.outcomes import After

UNIT = "unit/"  # the prefix of the labels that hold rewards on the cognitive models' scale, where that is another


@dataclass(frozen=True)
class Coding:
    """A network gets the last trial's choice, reward and other outcomes, and this trial's stimulus and inputs."""

    responses: tuple[str, ...]
    stimuli: tuple[str, ...] = ()  # of all sessions
    misses: bool = False  # whether an input says that the last trial was missed
    inputs: tuple[str, ...] = ()  # further ones, each held by a label
    # The repr is part of a task's digest, which these must leave as it is.
    after: tuple[After, ...] = field(default=(), repr=False)
    scales: tuple[float, ...] = field(default=(), repr=False)  # each input's divisor; empty if all are 1
    reward_range: tuple[float, float] | None = field(default=None, repr=False)  # a cognitive model's 0 and 1

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """From its fields as JSON holds them, with lists for tuples."""
        given: dict[str, Any] = {key: tuple(each) if isinstance(each, list) else each for key, each in stored.items()}
        given["after"] = tuple(After(name, tuple(values), gaps) for name, values, gaps in given.get("after", ()))
        return cls(**given)

    @property
    def names(self) -> tuple[str, ...]:
        """One for each input."""
        before = [*(f"last choice {name}" for name in _columns(self.responses)), "last reward"]
        before += ["last missed"] if self.misses else []
        for name, values, gaps in self.after:
            before += [f"last {name} {value}" for value in _columns(values)] if values else [f"last {name}"]
            before += [f"last {name} missing"] if gaps else []
        return (*before, *(f"stimulus {name}" for name in _columns(self.stimuli)), *self.inputs)

    @property
    def divisors(self) -> np.ndarray:
        """(inputs,): the observations times these are in the user's units."""
        return np.array(self.scales or [1.0] * len(self.names))

    def with_input_scales(self, training: Episodes) -> Self:
        """An input that goes beyond ±10 is divided by its mean size where it is not 0, or by a tenth of its largest."""
        sizes = np.abs(np.column_stack(replace(self, scales=())._known_after_and_before(training)))
        largest = sizes.max(axis=0).astype(np.float64)
        if largest.max() <= LARGEST_INPUT:
            return self
        usual = sizes.sum(axis=0, dtype=np.float64) / np.maximum((sizes > 0).sum(axis=0), 1)
        scales = np.where(largest > LARGEST_INPUT, np.maximum(usual, largest / LARGEST_INPUT), 1)
        return replace(self, scales=tuple(scales.tolist()))

    def with_reward_range(self, training: Episodes) -> Self:
        """Where rewards leave the range from 0 to 1, the lowest stands for 0 and the highest for 1."""
        rewards = training.labels["reward"][training.require_actions() >= 0]
        low, high = float(rewards.min()), float(rewards.max())
        if low >= 0 and high <= 1:
            return self
        return replace(self, reward_range=(low, high) if low < high else (min(low, 0.0), max(high, 0.0)))

    def to_unit(self, rewards: np.ndarray) -> np.ndarray:
        """From the user's units to the cognitive models' scale."""
        low, high = self.reward_range or (0, 1)
        return (np.asarray(rewards, dtype=np.float64) - low) / (high - low)

    def from_unit(self, rewards: np.ndarray) -> np.ndarray:
        """The inverse of `to_unit`. It serves for learned values too."""
        low, high = self.reward_range or (0, 1)
        return low + (high - low) * np.asarray(rewards, dtype=np.float64)

    def feedback(self, choice: np.ndarray, reward: np.ndarray, after: np.ndarray | None = None) -> np.ndarray:
        """The first inputs of the trials that follow these. `after` is `(trials, columns)`, as in `Trials`."""
        missed = choice < 0
        columns = [_one_hot(choice, self.responses), np.where(missed, 0, reward)]
        columns += [missed] if self.misses else []
        for column, given in zip(self.after, () if after is None else after.T, strict=True):
            values = np.where(missed, np.nan, given)
            columns.append(_one_hot(values, column.values) if column.values else np.nan_to_num(values))
            columns += [np.isnan(values) & ~missed] if column.gaps else []
        seen = np.column_stack(columns).astype(np.float32)
        return seen / np.array(self.scales[: seen.shape[1]], dtype=np.float32) if self.scales else seen

    def observed(self, episodes: Episodes) -> Episodes:
        """With the observations that their choices, rewards and stimuli imply. A first trial has no feedback."""
        outcomes, shown = self._known_after_and_before(episodes)
        feedback = np.roll(outcomes, 1, axis=0)
        feedback[episodes.offsets[:-1]] = 0
        labels = dict(episodes.labels)
        if self.reward_range:
            labels[UNIT + "reward"] = np.where(episodes.require_actions() < 0, 0, self.to_unit(labels["reward"]))
            labels |= {UNIT + "payoffs": self.to_unit(labels["payoffs"])} if "payoffs" in labels else {}
        observations = np.column_stack([feedback, shown]).astype(np.float32, copy=False)
        return replace(
            episodes, observations=observations, labels=labels, feature_names=self.names, action_names=self.responses
        )

    def _known_after_and_before(self, episodes: Episodes) -> tuple[np.ndarray, np.ndarray]:
        labels = episodes.labels
        outcomes = self.feedback(episodes.require_actions(), labels["reward"], columns_of(episodes, AFTER))
        columns = [_one_hot(labels["shown"], self.stimuli), *(labels[INPUT + name] for name in self.inputs)]
        shown = np.column_stack(columns)
        return outcomes, shown / self.divisors[outcomes.shape[1] :] if self.scales else shown


def columns_of(episodes: Episodes, prefix: str) -> np.ndarray:
    """(trials, columns) float64: the labels with this prefix, in the order in which their key names them."""
    columns = [values for name, values in episodes.labels.items() if name.startswith(prefix)]
    return np.column_stack([np.empty((episodes.steps, 0)), *columns])


def _columns(values: tuple[str, ...]) -> tuple[str, ...]:
    """Two values share one 0/1 input, and more have one each."""
    return values if len(values) > 2 else values[1:]


def _one_hot(codes: np.ndarray, values: tuple[str, ...]) -> np.ndarray:
    return codes[:, None] == np.arange(len(values) - len(_columns(values)), len(values))
