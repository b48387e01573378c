"""Run a policy over recorded episodes, and return flat arrays in the episodes' own order."""

from typing import NamedTuple

import numpy as np
import torch

from inherited_learned.data.episodes import Episodes
from inherited_learned.models.batch import Batcher
from inherited_learned.models.model import Model, StateEdit

_SEQUENCES_AT_ONCE = 128
_SEQUENCES_STEPWISE = 512  # a step costs about the same for few sequences as for many


class Replay(NamedTuple):
    """A network's states and policy at every step."""

    states: np.ndarray  # (steps, hidden)
    probabilities: np.ndarray  # (steps, actions) float64


@torch.no_grad()
def replay(model: Model, episodes: Episodes | Batcher, *, lesion: StateEdit | None = None) -> Replay:
    """Each episode starts from the initial state, without dropout. A lesion acts at every step."""
    batcher = episodes if isinstance(episodes, Batcher) else Batcher.of(episodes, model.device)
    states = torch.empty(batcher.episodes.steps, model.hidden_size)
    logits = torch.empty(len(states), model.actions)
    by_length = np.argsort(-batcher.episodes.lengths, kind="stable")
    at_once = _SEQUENCES_AT_ONCE if lesion is None or not model.propagates else _SEQUENCES_STEPWISE
    was_training = model.training
    model.eval()
    try:
        for start in range(0, len(by_length), at_once):
            batch = batcher.batch(by_length[start : start + at_once])
            packed = model(batch)[:2] if lesion is None else model.lesioned(batch, lesion)
            states[batch.rows.cpu()], logits[batch.rows.cpu()] = (part.cpu() for part in packed)
    finally:
        model.train(was_training)
    return Replay(states.numpy(), logits.double().softmax(dim=1).numpy())
