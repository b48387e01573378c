"""A data set that is nothing but episodes and their split. It can be stored in one file."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from inherited_learned.data.episodes import Episodes
from inherited_learned.data.files import pack_arrays
from inherited_learned.data.observations import flat_rows
from inherited_learned.errors import InputError

# "real" is the published data, checked by hash; "custom" is any other file.
Source = Literal["real", "custom", "simulated"]
MAX_STEPS, MAX_ACTIONS = 2_000_000, 256
_ARRAYS = ("observations", "offsets", "actions", "groups", "weights")


class SplitEpisodes:
    """The two sides of a task's split."""

    episodes: Episodes
    held_out: np.ndarray  # (episodes,) mask of the validation episodes

    @cached_property
    def train(self) -> Episodes:
        """The episodes that a network learns from."""
        return self.episodes.select(~self.held_out)

    @cached_property
    def validation(self) -> Episodes:
        """The held-out episodes."""
        return self.episodes.select(self.held_out)


@dataclass(frozen=True, eq=False)
class EpisodeDataset(SplitEpisodes):
    """A network sees the observations, and is trained to predict the actions."""

    episodes: Episodes
    held_out: np.ndarray
    source: Source
    kind: str = "episodes"  # of the task, by which its file is known

    @property
    def actions(self) -> int:
        """How many outputs a network needs: one for each action to choose from, or for each amount."""
        actions = self.episodes.require_actions()
        if self.episodes.is_continuous:
            return actions.shape[1]
        return max(len(self.episodes.action_names or ()), int(actions.max()) + 1)

    @cached_property
    def digest(self) -> str:
        """Of the episodes: the same for every split."""
        return digest_of(self.episodes)

    def pack(self) -> bytes:
        """The bytes of `task.npz`."""
        names = {"feature_names": self.episodes.feature_names, "action_names": self.episodes.action_names}
        arrays = arrays_of(self.episodes) | {"held_out": self.held_out}
        return pack_arrays(arrays, {self.kind: names, "source": self.source})

    @classmethod
    def unpack(cls, arrays: Mapping[str, np.ndarray], header: Mapping[str, Any], kind: str = "episodes") -> Self:
        """The inverse of `pack`."""
        given: dict[str, Any] = {key: listed and tuple(listed) for key, listed in header[kind].items()}
        given |= {key: arrays.get(key) for key in _ARRAYS}
        episodes = Episodes(labels=labels_in(arrays), **given)
        return cls(episodes, arrays["held_out"], header["source"], kind)


def trainable(episodes: Episodes) -> Episodes:
    """With the types that training needs. Episodes that no network could be trained on, or stored, are refused."""
    if episodes.observations.ndim == 1:  # tokens, or a dict
        episodes = replace(episodes, observations=flat_rows(episodes.observations))
    given = {"actions": episodes.actions, "weights": episodes.weights}
    per_step = {"observations": episodes.observations} | {
        name: each for name, each in given.items() if each is not None
    }
    for name, values in (*per_step.items(), *episodes.labels.items()):
        is_array = isinstance(name, str) and isinstance(values, np.ndarray) and values.dtype.kind in "biufU"
        if not (is_array and len(values) == episodes.steps):
            raise InputError(f"{name!r} is not numbers or text with one row a step. Use Episodes.from_arrays.")
    if episodes.steps > MAX_STEPS:
        raise InputError(f"The episodes have {episodes.steps:,} steps, and the limit is {MAX_STEPS:,}. Use fewer.")
    if (actions := episodes.actions) is None:
        return episodes
    if episodes.is_continuous:
        if actions.ndim > 2 or actions.shape[1] > MAX_ACTIONS:
            raise InputError(f"The actions have the shape {actions.shape}. Give up to {MAX_ACTIONS} numbers a step.")
        return replace(episodes, actions=actions.astype(np.float32, copy=False))
    if actions.max() >= MAX_ACTIONS or (actions[actions >= 0] % 1).any():
        raise InputError(
            f"The actions must be whole numbers below {MAX_ACTIONS}. Recode them, or pass continuous=True."
        )
    return replace(episodes, actions=np.where(actions >= 0, actions, -1).astype(np.int64))


def arrays_of(episodes: Episodes) -> dict[str, np.ndarray]:
    """Every array of some episodes, by its name in a task's file."""
    arrays = {name: getattr(episodes, name) for name in _ARRAYS}
    arrays |= {f"label/{name}": values for name, values in episodes.labels.items()}
    return {name: values for name, values in arrays.items() if values is not None}


def labels_in(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The labels among the arrays of a task's file."""
    return {name.removeprefix("label/"): values for name, values in arrays.items() if name.startswith("label/")}


def digest_of(episodes: Episodes) -> str:
    """A hash of all that some episodes hold."""
    digest = hashlib.sha256()
    for name, values in sorted(arrays_of(episodes).items()):
        digest.update(repr((name, values.dtype.str, values.shape)).encode() + values.tobytes())
    return digest.hexdigest()[:16]
