"""All that the audit's engine knows of a model."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from inherited_learned.data.episodes import Edit, Episodes

Score = Callable[[np.ndarray, Episodes], ArrayLike]  # from flat outputs to one value a step, or one in all
LayerBatch = tuple[np.ndarray | slice, Mapping[str, np.ndarray]]  # flat step numbers, and each layer's states there
_TRIAL_EPISODES = 4


def trial_episodes(episodes: Episodes) -> Episodes:
    """The first few, on which to find out quickly how a network behaves."""
    return episodes.select(np.arange(min(len(episodes), _TRIAL_EPISODES)))


class Played(NamedTuple):
    """What a network did on some episodes."""

    states: np.ndarray  # (steps, units)
    outputs: np.ndarray | None  # (steps, outputs)


class Network:
    """One layer of one model, or one set of features. A subclass defines `trace`, and whatever else it can do."""

    words = "the network"  # for messages, such as "untrained twin 3"
    layer = ""
    can_edit = False  # whether an edit of its states reaches its outputs, or its play
    propagates = False  # whether later steps go on from edited states
    can_play = False
    score: Score | None = None  # of its outputs, if the user or their form says which

    def trace(self, episodes: Episodes, edit: Edit | None = None) -> Played:
        """Its states and outputs. The same episodes get the same noise, whatever the edit."""
        raise NotImplementedError

    def states(self, episodes: Episodes) -> np.ndarray:
        """`(steps, units)`, by the quickest way."""
        return self.trace(episodes).states

    def play(self, edit: Edit | None) -> np.ndarray:
        """`(episodes,)` scores of episodes that it plays itself, so that an edit changes what it sees next."""
        raise NotImplementedError

    def model(self) -> Any:
        """The user's own object, to be read and not changed; or None, if there are only states."""
        return None

    def call(self) -> tuple[Any, ...] | None:
        """The fields of an `il.statistics.Network`, for a statistic that runs the model; or None if none can."""
        return None

    @property
    def origin(self) -> object:
        """What it has in common with the other layers of its model, whose states `batches` gives in the same pass."""
        return self

    def batches(self, episodes: Episodes) -> Iterator[LayerBatch]:
        """The states of all those layers, some steps at a time."""
        yield slice(None), {self.layer: self.states(episodes)}


class Recorded(Network):
    """States that were computed elsewhere, or features that need no network. They cannot be run again."""

    def __init__(self, words: str, make: Callable[[], np.ndarray]) -> None:
        self.words, self._make = words, make

    def trace(self, episodes: Episodes, edit: Edit | None = None) -> Played:
        """The episodes must be those that it was recorded in."""
        return Played(self._make(), None)
