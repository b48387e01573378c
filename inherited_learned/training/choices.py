"""Training on choices. An epoch is a fixed number of updates, so that its length does not depend on the data's."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from inherited_learned.data.episodes import Episodes
from inherited_learned.models.batch import Batcher
from inherited_learned.models.model import Model
from inherited_learned.models.replay import replay
from inherited_learned.training.loop import Losses, begin_phase, cosine, start_epoch, update
from inherited_learned.training.targets import score_actions


@dataclass(frozen=True)
class Phase:
    """A stretch of training on one set of episodes, with a cosine schedule and a fresh optimiser."""

    epochs: range  # counted from the start of the run
    lr: float
    epoch_steps: int
    batch_size: int
    clip_norm: float


def train_phase(
    model: Model, optimizer: torch.optim.Optimizer, episodes: Episodes, phase: Phase, *, seed: int, epochs_done: int
) -> Iterator[dict[str, float]]:
    """Train in place, through whole episodes drawn with replacement. Only a run's first phase has a warm-up."""
    batcher, first = Batcher.of(episodes, model.device), phase.epochs.start
    wanted = torch.from_numpy(episodes.require_actions()[:, None] == np.arange(model.actions)).float().to(model.device)
    for epoch in range(max(first, epochs_done), phase.epochs.stop):
        begin_phase(model, optimizer, epoch - first, len(phase.epochs), warm_up=not first)
        lr = optimizer.param_groups[0]["lr"] = cosine(phase.lr, epoch - first, len(phase.epochs))
        batches = start_epoch(seed, epoch).integers(len(episodes), size=(phase.epoch_steps, phase.batch_size))
        losses = [update(model, optimizer, batcher, wanted, chosen, None, phase.clip_norm) for chosen in batches]
        yield Losses.mean_of(losses) | {"train/lr": lr}


def likelihood(probabilities: np.ndarray, episodes: Episodes) -> float:
    """The normalised likelihood: the geometric mean of the probabilities of the scored choices."""
    return math.pow(2, score_actions(probabilities, episodes.require_actions()).ll_bits)


def score_choices(model: Model, batcher: Batcher) -> dict[str, float]:
    """The network's log-likelihood, accuracy and normalised likelihood."""
    score = score_actions(replay(model, batcher).probabilities, batcher.episodes.require_actions())
    return score._asdict() | {"likelihood": math.pow(2, score.ll_bits)}
