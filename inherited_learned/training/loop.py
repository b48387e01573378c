"""The one training loop. An `Objective` says what each kind of task trains on, and by what loss.

An epoch's batches, noise and learning rate depend only on the seed and the epoch's number. Weights, optimiser state
and that number are therefore all that a run needs to continue exactly.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import nn

from inherited_learned.errors import InputError
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.models.seeding import seed_others
from inherited_learned.training.settings import Training

# Guessing among ten actions costs 3.3 bits, so a mean loss beyond this is never a slow start.
_DIVERGED_BITS = 100.0
_SCORES = ("val/score", "val/return", "val/r2", "val/accuracy")  # the first that a run has is what `stop_at` is for

ModelT = TypeVar("ModelT", bound=nn.Module)
SettingsT = TypeVar("SettingsT", bound=Training)
Metrics = dict[str, float]


class Diverged(InputError):
    """Training has left the range of meaningful numbers."""


class Losses(NamedTuple):
    """Summed over a batch. An epoch's loss is the sum of the totals over the sum of the weights."""

    total: float
    penalty: float
    weight: float


class Objective(Generic[ModelT, SettingsT]):
    """What one network is trained on. A subclass defines `batches`, `backward` and `validate`.

    Attributes:
        model: the network, on its device.
        settings: the keys under `train`.

    Examples:
        >>> run = il.load_run("radial-random-gru-seed0")
        >>> run.kind.objective(run.model()).validate()["ll_bits"] < 0
        True
    """

    is_in_bits = False  # whether the loss is a cross-entropy in nats, which is reported in bits

    def __init__(self, model: ModelT, settings: SettingsT) -> None:
        self.model, self.settings = model, settings

    @property
    def epochs(self) -> int:
        """In all."""
        return self.settings.epochs

    def begin_epoch(self, optimizer: torch.optim.Optimizer, epoch: int) -> Metrics:
        """Set the learning rate, by default on a cosine schedule."""
        return begin_annealed(self.model, optimizer, self.settings.lr, epoch, self.epochs)

    def batches(self, epoch: int, rng: np.random.Generator) -> Iterable[Any]:
        """One for each update. Each is asked for only after the update before it."""
        raise NotImplementedError

    def backward(self, batch: Any) -> Losses:
        """Give the parameters their gradients, clipped if they are to be."""
        raise NotImplementedError

    def end_epoch(self, epoch: int) -> Metrics:
        """Any further metrics. It comes before validation, and may change the weights."""
        return {}

    def validates(self, epoch: int) -> bool:
        """Whether this epoch, counted from 0, ends with a validation."""
        return (epoch + 1) % self.settings.validate_every == 0 or epoch + 1 == self.epochs

    def validate(self) -> Metrics:
        """The held-out scores, by their names after `val/`."""
        raise NotImplementedError


def train(
    objective: Objective,
    optimizer: torch.optim.Optimizer,
    *,
    seed: int,
    epochs_done: int = 0,
    stop_at: float | None = None,
) -> Iterator[Metrics]:
    """Train in place, and yield each epoch's metrics. Between yields it is safe to checkpoint or stop."""
    for epoch in range(epochs_done, objective.epochs):
        objective.model.train()
        schedule, losses = objective.begin_epoch(optimizer, epoch), []
        for batch in objective.batches(epoch, start_epoch(seed, epoch)):
            losses.append(update(objective, optimizer, batch))
        metrics = _require_sane(_means(losses, in_bits=objective.is_in_bits), epoch) | schedule
        metrics |= objective.end_epoch(epoch)
        if objective.validates(epoch):
            metrics |= {f"val/{name}": value for name, value in objective.validate().items()}
        if stop_at is not None:
            metrics["train/updates"] = (epoch + 1) * len(losses)
        yield _require_sane(metrics, epoch)
        if has_reached(metrics, stop_at):
            return


def update(objective: Objective, optimizer: torch.optim.Optimizer, batch: Any) -> Losses:
    """One step of the optimiser."""
    for group in optimizer.param_groups:  # as `zero_grad`, without its bookkeeping
        for parameter in group["params"]:
            parameter.grad = None
    losses = objective.backward(batch)
    optimizer.step()
    return losses


def score_name(metrics: Iterable[str]) -> str:
    """Of the validation score among these metrics; or empty."""
    return next((name for name in _SCORES if name in metrics), "")


def has_reached(metrics: Metrics, stop_at: float | None) -> bool:
    """Whether an epoch has a validation score, and that meets the criterion."""
    return stop_at is not None and metrics.get(score_name(metrics), -math.inf) >= stop_at


def make_optimizer(model: nn.Module, weight_decay: float = 0.0) -> torch.optim.Optimizer:
    """Adam. Its weight decay adds that multiple of each parameter to the clipped gradient."""
    # A sigma near zero has a huge gradient. With Adam's usual memory of that, a bottleneck takes far longer to close.
    memory = 0.99 if isinstance(model, DisRNN) else 0.999
    is_fusable = all(parameter.is_floating_point() for parameter in model.parameters())
    return torch.optim.Adam(model.parameters(), betas=(0.9, memory), weight_decay=weight_decay, fused=is_fusable)


def start_epoch(seed: int, epoch: int) -> np.random.Generator:
    """Seed the global generators for this epoch, and return one for all else."""
    rng = np.random.default_rng([seed, epoch])
    torch.manual_seed(drawn := int(rng.integers(2**62)))
    seed_others(drawn)
    return rng


def begin_annealed(
    model: nn.Module, optimizer: torch.optim.Optimizer, lr: float, epoch: int, epochs: int, *, is_first: bool = True
) -> Metrics:
    """Begin an epoch of a phase in which the rate falls from `lr` towards zero, along a cosine.

    Adam starts afresh with a later phase, and after a DisRNN's warm-up, which only the first phase has.
    """
    warm = 0
    if isinstance(model, DisRNN):
        warm = int(model.settings.warmup * epochs + 1e-9) if is_first else 0
        model.noiseless = epoch < warm
    if epoch == warm and (warm or not is_first):
        optimizer.state.clear()
    optimizer.param_groups[0]["lr"] = lr * (1 + math.cos(math.pi * epoch / epochs)) / 2
    return {"train/lr": optimizer.param_groups[0]["lr"]}


def clip_norm(model: nn.Module, limit: float) -> None:
    """As `clip_grad_norm_`, whose bookkeeping takes a tenth of a small network's update."""
    gradients = [parameter.grad for parameter in model.parameters() if parameter.grad is not None]
    norm = float(torch.cat([gradient.ravel() for gradient in gradients]).norm()) if gradients else 0.0
    if not norm <= limit:
        for gradient in gradients:
            gradient.mul_(limit / (norm + 1e-6))


def _means(batches: Sequence[Losses], *, in_bits: bool) -> Metrics:
    total, penalty, count = map(sum, zip(*batches, strict=True))
    sums = {"train/loss_bits" if in_bits else "train/loss": total} | ({"train/penalty": penalty} if penalty else {})
    return {name: value / (count or 1) / (math.log(2) if in_bits else 1) for name, value in sums.items()}


def _require_sane(metrics: Metrics, epoch: int) -> Metrics:
    for name, value in metrics.items():
        limit = _DIVERGED_BITS if name.endswith("_bits") else math.inf
        if name.endswith(("_bits", "/loss")) and not abs(value) < limit:
            raise Diverged(f"Training diverged in epoch {epoch + 1}: {name} is {value:.3g}. Lower train.lr.")
    return metrics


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
