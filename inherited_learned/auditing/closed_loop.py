"""Hand a user's `evaluate` function copies of a network, intact or lesioned, and check what it returns."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from inherited_learned.auditing.arrays import as_array
from inherited_learned.auditing.capture import Replayer
from inherited_learned.auditing.hooks import eagerly, seeded
from inherited_learned.errors import InputError
from inherited_learned.models.model import StateEdit

Evaluate = Callable[[nn.Module], Any]  # plays with the model that it is given, and returns one score an episode


def play_with(evaluate: Evaluate, model: nn.Module, replayer: Replayer, lesion: StateEdit | None) -> np.ndarray:
    """`(episodes,)` scores. Every call gets a new copy of the model, and the global generators in the same state."""
    ran = False

    def edit(states: Tensor) -> Tensor:
        nonlocal ran
        ran = True
        return states if lesion is None else lesion(states)

    network = replayer.lesioned(model, edit)
    with seeded(replayer.seed, 4), eagerly(), torch.no_grad():
        returned = evaluate(network)
    if not ran:
        raise InputError(
            f"evaluate never ran layer {replayer.layer!r} of the model that it was given, so no lesion could act. "
            "Play with its argument, and not with a model from outside."
        )
    return _checked(returned)


def _checked(returned: Any) -> np.ndarray:
    fix = "Return a list with one number for each episode that was played."
    if isinstance(returned, tuple) and len(returned) == 2:  # such as a mean and an SD, or returns and lengths
        raise InputError(f"evaluate returned a pair. {fix}")
    scores = as_array(returned)
    scores = scores[:, 0] if scores.shape[1:] == (1,) else scores
    if scores.dtype.kind not in "biuf" or scores.ndim != 1 or not len(scores):
        raise InputError(f"evaluate returned a {type(returned).__name__} of shape {scores.shape}. {fix}")
    return scores.astype(np.float64)
