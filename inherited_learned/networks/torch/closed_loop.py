"""Hand a user's `evaluate` function copies of a network, intact or lesioned."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from inherited_learned.data.episodes import Edit
from inherited_learned.errors import InputError
from inherited_learned.networks.scores import checked_returns
from inherited_learned.networks.torch.capture.hooks import eagerly, seeded
from inherited_learned.networks.torch.capture.replayer import Replayer

Evaluate = Callable[[nn.Module], Any]  # plays with the model that it is given, and returns one score an episode


@dataclass(frozen=True, eq=False)
class Audited:
    """A trained network, and how its audit runs it."""

    model: nn.Module
    replayer: Replayer

    def copy(self, edit: Edit) -> nn.Module:
        """A copy of the network, in which the audited layer's states go through `edit` at every call."""
        return self.replayer.lesioned(self.model, edit)

    def last_states(self, run: Callable[[nn.Module], Any]) -> np.ndarray:
        """`(units,)`: the layer's states at the last step that `run` takes with an intact copy; or empty."""
        last = np.zeros(0)

        def listen(states: np.ndarray, rows: np.ndarray) -> np.ndarray:
            nonlocal last
            last = states[-1].copy()
            return states

        run(self.copy(listen))
        return last


_in_play: dict[int, Audited] = {}  # by the id of each copy that an `evaluate` has now


def audited_as(network: Any) -> Audited | None:
    """What the network is a copy of, if `play_with` has handed it out. So `gym_returns` learns of `forward=`."""
    return _in_play.get(id(network))


def play_with(evaluate: Evaluate, model: nn.Module, replayer: Replayer, lesion: Edit | None) -> np.ndarray:
    """`(episodes,)` scores. Every call gets a new copy of the model, and the global generators in the same state."""
    ran = False

    def edit(states: np.ndarray, rows: np.ndarray) -> np.ndarray:
        nonlocal ran
        ran = True
        return states if lesion is None else lesion(states, rows)

    audited = Audited(model, replayer)
    network = audited.copy(edit)
    _in_play[id(network)] = audited
    try:
        with seeded(replayer.seed, 4), eagerly(), replayer.as_audited(network), torch.no_grad():
            returned = evaluate(network)
    finally:
        del _in_play[id(network)]
    if not ran:
        raise InputError(
            f"evaluate never ran layer {replayer.layer!r} of the model that it was given, so no lesion could act. "
            "Play with its argument, and not with a model from outside."
        )
    return checked_returns(returned)
