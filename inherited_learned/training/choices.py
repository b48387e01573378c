"""Training on choices. An epoch is a fixed number of updates, so that its length does not depend on the data's."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from inherited_learned.data.episodes import Episodes
from inherited_learned.models.batch import Batch, Batcher
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.models.disrnn_subjects import owners_of, with_embeddings
from inherited_learned.models.model import Model, Trace
from inherited_learned.models.replay import replay
from inherited_learned.training.loop import Losses, begin_phase, cosine, start_epoch, update
from inherited_learned.training.signals import Signal
from inherited_learned.training.targets import score_actions


@dataclass(frozen=True)
class Phase:
    """A stretch of training on one set of episodes, with a cosine schedule and a fresh optimiser."""

    epochs: range  # counted from the start of the run
    lr: float
    epoch_steps: int
    batch_size: int
    clip_norm: float
    path_scale: float = 1.0  # multiplies a DisRNN's penalties


class Objective(Model):
    """A DisRNN with what its loss needs besides the observations: whose each step is, and the signal there."""

    def __init__(self, network: DisRNN, episodes: Episodes, signal: Signal | None) -> None:
        super().__init__(network.hidden_size, network.actions)
        self.network = network
        self.owners = torch.from_numpy(owners_of(network, episodes)[episodes.episode_index]).to(network.device)
        self.signal = signal and [torch.from_numpy(part).to(network.device) for part in signal]

    def penalised(self, batch: Batch, carry: torch.Tensor | None = None) -> tuple[Trace, torch.Tensor | None]:
        """The penalty includes that of the embedding, and the signal's loss."""
        network, extra = self.network, self.network.initial.new_zeros(())
        if network.subjects is not None:
            batch, extra = network.embedded(batch, self.owners.index_select(0, batch.rows))
        trace, penalty = network.penalised(batch, carry)
        if self.signal:
            outcomes, values = (part.index_select(0, batch.rows) for part in self.signal)
            inputs = torch.cat([network.with_subject(trace.states, batch), outcomes], dim=1)
            if len(known := values.isfinite().nonzero()[:, 0]):
                extra = extra + network.signal_loss(inputs.index_select(0, known), values.index_select(0, known))
        return trace, extra if penalty is None else penalty + extra


def train_phase(
    model: Model,
    optimizer: torch.optim.Optimizer,
    episodes: Episodes,
    phase: Phase,
    *,
    seed: int,
    epochs_done: int,
    signal: Signal | None = None,
) -> Iterator[dict[str, float]]:
    """Train in place, through whole episodes drawn with replacement. Only a run's first phase has a warm-up."""
    batcher, first = Batcher.of(episodes, model.device), phase.epochs.start
    wanted = torch.from_numpy(episodes.require_actions()[:, None] == np.arange(model.actions)).float().to(model.device)
    trained = model
    if isinstance(model, DisRNN):
        model.path_scale = phase.path_scale
        trained = Objective(model, episodes, signal) if signal or model.subject_size else model
    for epoch in range(max(first, epochs_done), phase.epochs.stop):
        begin_phase(model, optimizer, epoch - first, len(phase.epochs), warm_up=not first)
        lr = optimizer.param_groups[0]["lr"] = cosine(phase.lr, epoch - first, len(phase.epochs))
        batches = start_epoch(seed, epoch).integers(len(episodes), size=(phase.epoch_steps, phase.batch_size))
        losses = [update(trained, optimizer, batcher, wanted, chosen, None, phase.clip_norm) for chosen in batches]
        yield Losses.mean_of(losses) | {"train/lr": lr}


def likelihood(probabilities: np.ndarray, episodes: Episodes) -> float:
    """The normalised likelihood: the geometric mean of the probabilities of the scored choices."""
    return math.pow(2, score_actions(probabilities, episodes.require_actions()).ll_bits)


def predicted_choices(model: Model, batcher: Batcher) -> np.ndarray:
    """(trials, responses): the network's probabilities, with the participants' embeddings if it has any."""
    episodes = with_embeddings(model, batcher.episodes)
    return replay(model, batcher if episodes is batcher.episodes else episodes).probabilities


def score_choices(model: Model, batcher: Batcher) -> dict[str, float]:
    """The network's log-likelihood, accuracy and normalised likelihood."""
    score = score_actions(predicted_choices(model, batcher), batcher.episodes.require_actions())
    return score._asdict() | {"likelihood": math.pow(2, score.ll_bits)}
