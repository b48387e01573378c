"""One layer of a user's module, as the audit sees it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import nn

from inherited_learned.data.episodes import Edit, Episodes
from inherited_learned.networks.network import LayerBatch, Network, Played
from inherited_learned.networks.torch.capture.replayer import Replayer, layers_by_batch, replay_layers
from inherited_learned.networks.torch.closed_loop import Evaluate, play_with


@dataclass(frozen=True, eq=False)
class Layers:
    """One set of weights, and the layers that are read from it."""

    build: Callable[[], nn.Module]  # gives the same module each time; a large one is not held in between
    replayers: Sequence[Replayer]


class LayerNetwork(Network):
    """Only copies of the module run."""

    def __init__(self, layers: Layers, replayer: Replayer, words: str, evaluate: Evaluate | None = None) -> None:
        self.words, self.layer, self.score = words, replayer.layer, replayer.score
        self.can_edit, self.propagates, self.can_play = replayer.can_lesion, replayer.propagates, evaluate is not None
        self._layers, self._replayer, self._evaluate = layers, replayer, evaluate

    def trace(self, episodes: Episodes, edit: Edit | None = None) -> Played:
        """The whole model runs."""
        return self._replayer.trace(self._layers.build(), episodes, edit, self._initial(episodes))

    def states(self, episodes: Episodes) -> np.ndarray:
        """The model runs only as far as this layer."""
        return replay_layers([self._replayer], self._layers.build(), episodes, self._initial(episodes))[0]

    def play(self, edit: Edit | None) -> np.ndarray:
        """By the user's `evaluate`."""
        assert self._evaluate is not None
        return play_with(self._evaluate, self._layers.build(), self._replayer, edit)

    def model(self) -> nn.Module:
        """The audit's own copy."""
        return self._layers.build()

    def call(self) -> tuple[Any, ...]:
        """With the layer, and the way to call the model."""
        return self.model(), self.layer, self._replayer.given_forward, self._replayer.initial

    @property
    def origin(self) -> object:
        """Its weights."""
        return self._layers

    def batches(self, episodes: Episodes) -> Iterator[LayerBatch]:
        """The model runs as far as the last of the layers."""
        replayers = self._layers.replayers
        for rows, parts in layers_by_batch(replayers, self._layers.build(), episodes, self._initial(episodes)):
            yield rows, {replayer.layer: part for replayer, part in zip(replayers, parts, strict=True)}

    def _initial(self, episodes: Episodes) -> np.ndarray | None:
        return None if self._replayer.initial is None else episodes.initial_state
