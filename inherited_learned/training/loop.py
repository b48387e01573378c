"""Behavioural cloning, one epoch at a time.

An epoch's order, dropout masks and learning rate depend only on the seed and the epoch's number. Weights, optimiser
state and that number are therefore all that a run needs to continue exactly.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError
from inherited_learned.models.batch import Batcher
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.models.model import Model
from inherited_learned.models.replay import replay
from inherited_learned.models.seeding import seed_others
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


def make_optimizer(model: Model, weight_decay: float = 0.0) -> torch.optim.Optimizer:
    """Adam. Its weight decay adds that multiple of each parameter to the clipped gradient."""
    # A sigma near zero has a huge gradient. With Adam's usual memory of that, a bottleneck takes far longer to close.
    memory = 0.99 if isinstance(model, DisRNN) else 0.999
    return torch.optim.Adam(model.parameters(), betas=(0.9, memory), weight_decay=weight_decay, fused=True)


def train(
    model: Model,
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
    device = model.device
    batcher = Batcher.of(settings.sequences(episodes), device)
    held_out = Batcher.of(settings.sequences(validation), device)
    wanted = torch.from_numpy(targets).to(device)
    for epoch in range(epochs_done, settings.epochs):
        begin_phase(model, optimizer, epoch, settings.epochs)
        lr = optimizer.param_groups[0]["lr"] = cosine(settings.lr, epoch, settings.epochs)
        order = start_epoch(seed, epoch).permutation(len(batcher.episodes))
        losses = [
            update(model, optimizer, batcher, wanted, chosen, settings.chunk_length, settings.clip_norm)
            for chosen in np.split(order, range(settings.batch_size, len(order), settings.batch_size))
        ]
        metrics = Losses.mean_of(losses) | {"train/lr": lr}
        if (epoch + 1) % settings.validate_every == 0 or epoch + 1 == settings.epochs:
            scores = score_policy(replay(model, held_out).probabilities, validation)
            metrics |= {f"val/{name}": value for name, value in scores.items()}
        yield require_sane(metrics, epoch)


def start_epoch(seed: int, epoch: int) -> np.random.Generator:
    """Seed the global generators for this epoch, and return one for all else."""
    rng = np.random.default_rng([seed, epoch])
    torch.manual_seed(drawn := int(rng.integers(2**62)))
    seed_others(drawn)
    return rng


def require_sane(metrics: dict[str, float], epoch: int) -> dict[str, float]:
    """The metrics, unless they show that training has diverged."""
    for name, value in metrics.items():
        if name.endswith("_bits") and not abs(value) < _DIVERGED_BITS:
            raise Diverged(f"Training diverged in epoch {epoch + 1}: {name} is {value:.3g}. Lower train.lr.")
    return metrics


def cosine(lr: float, epoch: int, epochs: int) -> float:
    """The learning rate in this epoch, annealed from `lr` towards zero."""
    return lr * (1 + math.cos(math.pi * epoch / epochs)) / 2


def begin_phase(
    model: Model, optimizer: torch.optim.Optimizer, epoch: int, epochs: int, *, warm_up: bool = True
) -> None:
    """Set the model's mode for this epoch. Adam starts afresh after a DisRNN's warm-up, and with a later phase."""
    model.train()
    warm = 0
    if isinstance(model, DisRNN):
        warm = int(model.settings.warmup * epochs + 1e-9) if warm_up else 0
        model.noiseless = epoch < warm
    if epoch == warm and (warm or not warm_up):
        optimizer.state.clear()


class Losses(NamedTuple):
    """Summed over a batch, in nats."""

    choices: float
    penalty: float
    scored: int

    @staticmethod
    def mean_of(batches: "Sequence[Losses]") -> dict[str, float]:
        """An epoch's metrics, in bits for each scored step."""
        choices, penalty, scored = map(sum, zip(*batches, strict=True))
        bits = {"train/loss_bits": choices} | ({"train/penalty": penalty} if penalty else {})
        return {name: total / max(scored, 1) / math.log(2) for name, total in bits.items()}


def update(
    model: Model,
    optimizer: torch.optim.Optimizer,
    batcher: Batcher,
    targets: torch.Tensor,
    chosen: np.ndarray,
    chunk_length: int | None,
    clip_norm: float,
) -> Losses:
    """One optimiser step on a batch's cross-entropy and penalty, over its number of scored steps."""
    episodes, parameters = batcher.episodes, list(model.parameters())
    for parameter in parameters:
        parameter.grad = None
    longest, scored = episodes.lengths[chosen].max(), int(batcher.scored[chosen].sum())
    carry, total, charged = None, 0.0, 0.0
    for start in range(0, longest, chunk_length or longest):
        batch = batcher.batch(chosen, start, start + (chunk_length or longest))
        trace, penalty = model.penalised(batch, carry)
        # Actions first: log_softmax is many times slower along a short last axis.
        wanted = targets.index_select(0, batch.rows).T.contiguous()
        loss = -(wanted * trace.logits.T.contiguous().log_softmax(dim=0)).sum()
        (loss if penalty is None else loss + penalty).backward(loss.new_tensor(1 / max(scored, 1)))
        carry, total = trace.carry.detach(), total + loss.item()
        charged += 0 if penalty is None else penalty.item()
    _clip([parameter.grad for parameter in parameters if parameter.grad is not None], clip_norm)
    optimizer.step()
    return Losses(total, charged, scored)


def _clip(gradients: list[torch.Tensor], limit: float) -> None:
    """As `clip_grad_norm_`, whose bookkeeping takes a tenth of a small network's update."""
    norm = float(torch.cat([gradient.ravel() for gradient in gradients]).norm())
    for gradient in gradients if not norm <= limit else ():
        gradient.mul_(limit / (norm + 1e-6))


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
