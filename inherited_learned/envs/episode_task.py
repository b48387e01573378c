"""A task that is nothing but episodes and their split. It can be stored in one file."""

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
class EpisodeTask(SplitEpisodes):
    """A network sees the observations, and is trained to predict the actions."""

    episodes: Episodes
    held_out: np.ndarray
    source: Source

    @property
    def actions(self) -> int:
        """How many there are to choose from."""
        return max(len(self.episodes.action_names or ()), int(self.episodes.require_actions().max()) + 1)

    @cached_property
    def digest(self) -> str:
        """Of the episodes: the same for every split."""
        return digest_of(self.episodes)

    def pack(self) -> bytes:
        """The bytes of `task.npz`."""
        names = {"feature_names": self.episodes.feature_names, "action_names": self.episodes.action_names}
        arrays = arrays_of(self.episodes) | {"held_out": self.held_out}
        return pack_arrays(arrays, {"episodes": names, "source": self.source})

    @classmethod
    def unpack(cls, arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]) -> Self:
        """The inverse of `pack`."""
        given: dict[str, Any] = {key: listed and tuple(listed) for key, listed in header["episodes"].items()}
        given |= {key: arrays.get(key) for key in ("observations", "offsets", "actions", "groups")}
        episodes = Episodes(labels=labels_in(arrays), **given)
        return cls(episodes, arrays["held_out"], header["source"])


def trainable(episodes: Episodes) -> Episodes:
    """With the types that training needs. Episodes that no policy could be trained on, or stored, are refused."""
    if episodes.actions is None:
        raise InputError("The episodes have no actions to train on. Pass actions=, with -1 at steps that have none.")
    if episodes.observations.ndim == 1:  # tokens, or a dict
        episodes = replace(episodes, observations=flat_rows(episodes.observations))
    assert episodes.actions is not None
    per_step = {"observations": episodes.observations, "actions": episodes.actions, **episodes.labels}
    for name, values in per_step.items():
        is_array = isinstance(name, str) and isinstance(values, np.ndarray) and values.dtype.kind in "biufU"
        if not (is_array and len(values) == episodes.steps):
            raise InputError(f"{name!r} is not numbers or text with one row a step. Use Episodes.from_arrays.")
    if episodes.steps > MAX_STEPS:
        raise InputError(f"The episodes have {episodes.steps:,} steps, and the limit is {MAX_STEPS:,}. Use fewer.")
    taken = np.unique(episodes.actions[episodes.actions >= 0])
    if episodes.actions.ndim != 1 or len(taken) < 2 or taken[-1] >= MAX_ACTIONS or (taken % 1).any():
        raise InputError(
            f"The actions must be whole numbers below {MAX_ACTIONS}, of which two or more occur. Recode them."
        )
    return replace(episodes, actions=np.where(episodes.actions >= 0, episodes.actions, -1).astype(np.int64))


def arrays_of(episodes: Episodes) -> dict[str, np.ndarray]:
    """Every array of some episodes, by its name in a task's file."""
    arrays = {name: getattr(episodes, name) for name in ("observations", "offsets", "actions", "groups")}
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
