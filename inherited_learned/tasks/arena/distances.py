"""Train the box's network to keep distances."""

from typing import Annotated

import numpy as np
import torch
from torch import Tensor

from inherited_learned.components.options import Flag, Fraction, Positive, whole
from inherited_learned.envs.box import BoxDataset, simulate_walks
from inherited_learned.models.distance_rnn import DistanceRNN
from inherited_learned.tasks.arena.distance_loss import distance_loss, fits_fused, fused_backward
from inherited_learned.training.loop import Losses, Metrics, Objective
from inherited_learned.training.settings import Training

_VALIDATION_BATCHES = 4


class DistanceSettings(Training):
    """The keys under `train` for `env=box`. The loss is over all pairs of a batch's states."""

    batch_size: Annotated[int, whole(1, 1024)] = 64
    epoch_walks: Annotated[int, whole(1, 100_000)]
    distance_weight: Fraction  # α
    distance_scale: Positive  # σ
    fused: Flag

    @property
    def terms(self) -> tuple[float, float]:
        """As the loss takes them."""
        return self.distance_weight, self.distance_scale


class Distances(Objective[DistanceRNN, DistanceSettings]):
    """On fresh walks in every epoch."""

    def __init__(self, model: DistanceRNN, settings: DistanceSettings, task: BoxDataset) -> None:
        super().__init__(model, settings)
        self.task = task

    def begin_epoch(self, optimizer: torch.optim.Optimizer, epoch: int) -> Metrics:
        """The rate is constant."""
        optimizer.param_groups[0]["lr"] = self.settings.lr
        return {}

    def batches(self, epoch: int, rng: np.random.Generator) -> tuple[Tensor, ...]:
        """Of `batch_size` walks."""
        own = np.random.default_rng([self.task.data_seed, *rng.integers(2**32, size=2)])
        return self._split(simulate_walks(self.settings.epoch_walks, own))

    def backward(self, batch: Tensor) -> Losses:
        """The gradient is not clipped."""
        if self.settings.fused and fits_fused(self.model):
            return Losses(fused_backward(self.model, batch, *self.settings.terms), 0.0, 1)
        loss = distance_loss(self.model, batch, *self.settings.terms)
        loss.backward()
        return Losses(loss.item(), 0.0, 1)

    @torch.no_grad()
    def validate(self) -> Metrics:
        """On the first few batches of the held-out walks."""
        batches = self._split(self.task.walks)[:_VALIDATION_BATCHES]
        return {
            "loss": float(np.mean([distance_loss(self.model, each, *self.settings.terms).item() for each in batches]))
        }

    def _split(self, walks: np.ndarray) -> tuple[Tensor, ...]:
        return torch.from_numpy(walks).to(self.model.input.weight).split(self.settings.batch_size)
