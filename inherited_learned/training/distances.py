"""Train the box's network to keep distances. Like `loop.py`, it continues exactly from any epoch's end."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from inherited_learned.envs.box import BoxTask, simulate_walks
from inherited_learned.models.distance_rnn import DistanceRNN
from inherited_learned.training.distance_loss import distance_loss, fits_fused, fused_backward
from inherited_learned.training.loop import Diverged, start_epoch

_VALIDATION_BATCHES = 4


@dataclass(frozen=True)
class DistanceSettings:
    """The keys under `train` for `env=box`."""

    epochs: int
    epoch_walks: int
    batch_size: int
    lr: float
    validate_every: int
    distance_weight: float  # α
    distance_scale: float  # σ
    fused: bool

    @property
    def terms(self) -> tuple[float, float]:
        """As the loss takes them."""
        return self.distance_weight, self.distance_scale


def train_on_walks(
    model: DistanceRNN,
    optimizer: torch.optim.Optimizer,
    task: BoxTask,
    settings: DistanceSettings,
    *,
    seed: int,
    epochs_done: int = 0,
) -> Iterator[dict[str, float]]:
    """Train in place on fresh walks, and yield each epoch's metrics."""
    optimizer.param_groups[0]["lr"] = settings.lr
    for epoch in range(epochs_done, settings.epochs):
        draw = start_epoch(seed, epoch).integers(2**32, size=2)
        walks = simulate_walks(settings.epoch_walks, np.random.default_rng([task.data_seed, *draw]))
        losses = []
        for batch in _batches(model, walks, settings):
            optimizer.zero_grad()
            losses.append(_backward(model, batch, settings))
            optimizer.step()
        if not np.isfinite(losses).all():
            raise Diverged(f"Training diverged in epoch {epoch + 1}: the loss is not finite. Lower train.lr.")
        metrics = {"train/loss": float(np.mean(losses))}
        if (epoch + 1) % settings.validate_every == 0 or epoch + 1 == settings.epochs:
            metrics["val/loss"] = validation_loss(model, task, settings)
        yield metrics


@torch.no_grad()
def validation_loss(model: DistanceRNN, task: BoxTask, settings: DistanceSettings) -> float:
    """On the first few batches of the held-out walks."""
    batches = _batches(model, task.walks, settings)[:_VALIDATION_BATCHES]
    return float(np.mean([distance_loss(model, batch, *settings.terms).item() for batch in batches]))


def _backward(model: DistanceRNN, walks: Tensor, settings: DistanceSettings) -> float:
    if settings.fused and fits_fused(model):
        return fused_backward(model, walks, *settings.terms)
    loss = distance_loss(model, walks, *settings.terms)
    loss.backward()
    return loss.item()


def _batches(model: DistanceRNN, walks: np.ndarray, settings: DistanceSettings) -> tuple[Tensor, ...]:
    return torch.from_numpy(walks).to(model.input.weight).split(settings.batch_size)
