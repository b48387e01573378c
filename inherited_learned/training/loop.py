"""Behavioural cloning, one epoch at a time.

An epoch's order, dropout masks and learning rate depend only on the seed and the epoch's number. Weights, optimiser
state and that number are therefore all that a run needs to continue exactly.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError
from inherited_learned.models.batch import Batcher
from inherited_learned.models.policies import Policy
from inherited_learned.models.replay import replay
from inherited_learned.training.targets import score_policy

# Guessing among ten actions costs 3.3 bits, so a mean loss beyond this is never a slow start.
_DIVERGED_BITS = 100.0


class Diverged(InputError):
    """Training has left the range of meaningful numbers."""


@dataclass(frozen=True)
class TrainSettings:
    """The defaults are the paper's Table 10."""

    epochs: int = 200
    lr: float = 3e-4
    batch_size: int = 64
    clip_norm: float = 1.0
    chunk_length: int = 200
    carry_state: bool = False  # continue each chunk from the last one's detached state, instead of from zero
    validate_every: int = 5

    def sequences(self, episodes: Episodes) -> Episodes:
        """The stretches that the network sees from one reset to the next."""
        return episodes if self.carry_state else episodes.chunked(self.chunk_length)


def make_optimizer(model: Policy) -> torch.optim.Optimizer:
    return torch.optim.Adam(model.parameters(), fused=True)


def train(
    model: Policy,
    optimizer: torch.optim.Optimizer,
    episodes: Episodes,
    targets: np.ndarray,
    validation: Episodes,
    settings: TrainSettings,
    *,
    seed: int,
    epochs_done: int = 0,
) -> Iterator[dict[str, float]]:
    """Train in place, and yield each epoch's metrics. Between yields it is safe to checkpoint or stop."""
    device = model.embed.weight.device
    batcher = Batcher.of(settings.sequences(episodes), device)
    held_out = Batcher.of(settings.sequences(validation), device)
    wanted = torch.from_numpy(targets).to(device)
    for epoch in range(epochs_done, settings.epochs):
        lr = settings.lr * (1 + math.cos(math.pi * epoch / settings.epochs)) / 2
        optimizer.param_groups[0]["lr"] = lr
        order = start_epoch(seed, epoch).permutation(len(batcher.episodes))
        model.train()
        total = sum(
            _update(model, optimizer, batcher, wanted, order[start : start + settings.batch_size], settings)
            for start in range(0, len(order), settings.batch_size)
        )
        metrics = {"train/loss_bits": total / float(wanted.sum()) / math.log(2), "train/lr": lr}
        if (epoch + 1) % settings.validate_every == 0 or epoch + 1 == settings.epochs:
            scores = score_policy(replay(model, held_out).probabilities, validation)
            metrics |= {f"val/{name}": value for name, value in scores.items()}
        yield require_sane(metrics, epoch)


def start_epoch(seed: int, epoch: int) -> np.random.Generator:
    """Seed PyTorch's generator for this epoch, and return one for all else."""
    rng = np.random.default_rng([seed, epoch])
    torch.manual_seed(int(rng.integers(2**62)))
    return rng


def require_sane(metrics: dict[str, float], epoch: int) -> dict[str, float]:
    for name, value in metrics.items():
        if name.endswith("_bits") and not abs(value) < _DIVERGED_BITS:
            raise Diverged(f"Training diverged in epoch {epoch + 1}: {name} is {value:.3g}. Lower train.lr.")
    return metrics


def _update(
    model: Policy,
    optimizer: torch.optim.Optimizer,
    batcher: Batcher,
    targets: torch.Tensor,
    chosen: np.ndarray,
    settings: TrainSettings,
) -> float:
    """One optimiser step on the mean cross-entropy of a batch. Returns the summed loss in nats."""
    optimizer.zero_grad()
    lengths = batcher.episodes.lengths[chosen]
    carry, total = None, 0.0
    for start in range(0, lengths.max(), settings.chunk_length):
        batch = batcher.batch(chosen, start, start + settings.chunk_length)
        trace = model(batch, carry)
        # Actions first: log_softmax is many times slower along a short last axis.
        loss = -(targets[batch.rows].T * trace.logits.T.contiguous().log_softmax(dim=0)).sum()
        (loss / int(lengths.sum())).backward()
        carry, total = trace.carry.detach(), total + loss.item()
    torch.nn.utils.clip_grad_norm_(model.parameters(), settings.clip_norm)
    optimizer.step()
    return total


@contextmanager
def one_thread() -> Iterator[None]:
    """Threaded sums round differently, so a result would otherwise depend on how many cores were free."""
    import scipy.linalg  # noqa: F401  Numba calls SciPy's BLAS, which can be limited only once it is loaded.

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(before)
