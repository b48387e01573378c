"""Train the arena's network as Banino et al. (2018) did. Like `loop.py`, it continues exactly from any epoch's end."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from inherited_learned.envs.arena import (
    HEADING_CONCENTRATION,
    PLACE_CELLS,
    PLACE_CENTRES,
    PLACE_WIDTH,
    PREFERRED_HEADINGS,
    ArenaTask,
    Paths,
    cell_codes,
    simulate_paths,
)
from inherited_learned.kernels.arena import rms_prop
from inherited_learned.models.banino import BaninoNetwork
from inherited_learned.models.banino_fused import is_supported, set_gradients
from inherited_learned.training.cuda_graphs import RecordedUpdate
from inherited_learned.training.loop import require_sane, start_epoch

VALIDATION_PATHS = 500
_PATHS_AT_ONCE = 50

Learn = Callable[[Paths, list[slice]], float]  # makes an update on each batch, and returns the sum of the paths' losses


@dataclass(frozen=True)
class PathSettings:
    """The defaults are theirs: 300,000 updates in all."""

    epochs: int = 3000
    epoch_paths: int = 1000
    batch_size: int = 10
    lr: float = 1e-5
    clip_value: float = 1e-5  # of each element of the gradient
    validate_every: int = 5
    fused: bool = False  # compiled kernels on a CPU, which draw other dropout masks than PyTorch does
    bfloat16: bool = False  # those kernels, with the largest products in bfloat16

    @property
    def compiled(self) -> bool:
        """Whether a CPU runs our kernels."""
        return self.fused or self.bfloat16


class RMSProp(torch.optim.Optimizer):
    """TensorFlow 1's, with momentum 0.9. Its epsilon lies under the root, where it is as large as a clipped gradient.

    PyTorch's own would therefore take other steps.
    """

    def __init__(
        self, parameters: Iterable[Tensor], lr: float, weight_decay: float = 0.0, *, fused: bool = False
    ) -> None:
        super().__init__(parameters, {"lr": lr})
        self.weight_decay, self.fused = weight_decay, fused

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """One update, from the gradients as they are."""
        for group in self.param_groups:
            moved = [parameter for parameter in group["params"] if parameter.grad is not None]
            self.make_state(moved)
            squares, momenta = ([self.state[parameter][name] for parameter in moved] for name in ("square", "momentum"))
            self._move(moved, [parameter.grad for parameter in moved], squares, momenta, group["lr"])

    def make_state(self, parameters: Iterable[Tensor]) -> None:
        """Start the running averages of those that have none."""
        for parameter in parameters:
            if not self.state[parameter]:
                self.state[parameter].update(square=torch.ones_like(parameter), momentum=torch.zeros_like(parameter))

    def _move(
        self, weights: list[Tensor], gradients: Any, squares: list[Tensor], momenta: list[Tensor], lr: float
    ) -> None:
        if self.fused and weights[0].is_cpu:
            for tensors in zip(weights, map(Tensor.contiguous, gradients), squares, momenta, strict=True):
                rms_prop(*(tensor.detach().view(-1).numpy() for tensor in tensors), lr, self.weight_decay)
            return
        # On a GPU, each of these is one kernel for all the tensors.
        if self.weight_decay:
            gradients = torch._foreach_add(gradients, weights, alpha=self.weight_decay)
        torch._foreach_lerp_(squares, torch._foreach_mul(gradients, gradients), 0.1)
        # The floor is far below epsilon, and keeps a weight that is never used from turning denormal.
        torch._foreach_clamp_min_(squares, 1e-30)
        torch._foreach_mul_(momenta, 0.9)
        torch._foreach_addcdiv_(momenta, gradients, torch._foreach_sqrt(torch._foreach_add(squares, 1e-10)), lr)
        torch._foreach_sub_(weights, momenta)


def train_on_paths(
    model: BaninoNetwork,
    optimizer: torch.optim.Optimizer,
    task: ArenaTask,
    settings: PathSettings,
    *,
    seed: int,
    epochs_done: int = 0,
) -> Iterator[dict[str, float]]:
    """Train in place on fresh paths, and yield each epoch's metrics."""
    learn = (_by_graph if model.head.weight.is_cuda else _by_steps)(model, optimizer, task, settings)
    for epoch in range(epochs_done, settings.epochs):
        draw = start_epoch(seed, epoch).integers(2**32, size=2)
        paths = simulate_paths(settings.epoch_paths, np.random.default_rng([task.data_seed, *draw]))
        model.train()
        starts = range(0, settings.epoch_paths, settings.batch_size)
        total = learn(paths, [slice(start, start + settings.batch_size) for start in starts])
        metrics = {"train/loss_bits": total / settings.epoch_paths / math.log(2)}
        if (epoch + 1) % settings.validate_every == 0 or epoch + 1 == settings.epochs:
            metrics |= {f"val/{name}": value for name, value in validate(model, task).items()}
        yield require_sane(metrics, epoch)


def _by_steps(model: BaninoNetwork, optimizer: torch.optim.Optimizer, task: ArenaTask, settings: PathSettings) -> Learn:
    def update(paths: Paths, inputs: np.ndarray) -> float:
        optimizer.zero_grad()
        if settings.compiled and is_supported(model):
            precision = torch.bfloat16 if settings.bfloat16 else torch.float32
            loss = set_gradients(model, inputs, paths, precision)
        else:
            loss = _stock_gradients(model, *_tensors(model, task, paths)).item()
        for parameter in model.parameters():  # in one pass, where `clip_grad_value_` takes two
            if parameter.grad is not None:
                parameter.grad.clamp_(-settings.clip_value, settings.clip_value)
        optimizer.step()
        return loss

    def learn(paths: Paths, batches: list[slice]) -> float:
        inputs = task.inputs(paths)
        return sum(update(paths.part(batch), inputs[batch]) for batch in batches)

    return learn


def _by_graph(model: BaninoNetwork, optimizer: torch.optim.Optimizer, task: ArenaTask, settings: PathSettings) -> Learn:
    assert isinstance(optimizer, RMSProp)
    optimizer.make_state(parameter for parameter in model.parameters() if parameter.requires_grad)
    recorded: dict[int, RecordedUpdate] = {}  # by the size of the batch, since an epoch's last may be smaller

    def clipped_gradients(inputs: Tensor, codes: Tensor) -> Tensor:
        optimizer.zero_grad()
        loss = _stock_gradients(model, inputs, codes)
        torch.nn.utils.clip_grad_value_(model.parameters(), settings.clip_value)
        return loss

    def update(*batch: Tensor) -> Tensor:
        if (size := len(batch[0])) not in recorded:
            recorded[size] = RecordedUpdate.of(clipped_gradients, optimizer, batch)
        return recorded[size](*batch)

    def learn(paths: Paths, batches: list[slice]) -> float:
        inputs, codes = _tensors(model, task, paths)
        return torch.stack([update(inputs[batch], codes[batch]) for batch in batches]).double().sum().item()

    return learn


def _stock_gradients(model: BaninoNetwork, inputs: Tensor, codes: Tensor) -> Tensor:
    """Those of the paths' mean loss. Returns the sum of their losses."""
    loss = _predict(model, inputs, codes)[1]
    loss.mean().backward()
    return loss.detach().sum()


@torch.no_grad()
def validate(model: BaninoNetwork, task: ArenaTask) -> dict[str, float]:
    """Without dropout. The position is read as the mean of the place cells' centres, weighted by their probability."""
    paths, losses, errors = task.paths.part(slice(VALIDATION_PATHS)), [], []
    model.eval()
    for start in range(0, len(paths.heading), _PATHS_AT_ONCE):
        part = paths.part(slice(start, start + _PATHS_AT_ONCE))
        predicted, loss = _predict(model, *_tensors(model, task, part))
        decoded = predicted[..., :PLACE_CELLS].exp().cpu().numpy() @ PLACE_CENTRES
        losses.append(loss.cpu().numpy())
        errors.append(np.linalg.norm(decoded - part.position[:, 1:], axis=2))
    return {
        "loss_bits": float(np.concatenate(losses).mean() / math.log(2)),
        "position_error_m": float(np.concatenate(errors).mean()),
    }


def _tensors(model: BaninoNetwork, task: ArenaTask, paths: Paths) -> tuple[Tensor, Tensor]:
    """The paths' inputs and cell codes, where the model is."""
    device = model.head.weight.device
    codes = codes_on(device, paths) if device.type == "cuda" else torch.from_numpy(cell_codes(*paths)).to(device)
    return torch.from_numpy(task.inputs(paths)).to(device), codes


def codes_on(device: torch.device, paths: Paths) -> Tensor:
    """`cell_codes`, worked out on a GPU. A CPU takes longer over them than the GPU does over the training."""
    position, centres, directions = (
        torch.from_numpy(each).to(device) for each in (paths.position, PLACE_CENTRES, PREFERRED_HEADINGS)
    )
    place = (position @ centres.T - centres.square().sum(dim=1) / 2) / PLACE_WIDTH**2
    heading = HEADING_CONCENTRATION * (torch.from_numpy(paths.heading).to(device)[..., None] - directions).cos()
    return torch.cat([place.softmax(dim=-1).float(), heading.softmax(dim=-1).float()], dim=-1)


def _predict(model: BaninoNetwork, inputs: Tensor, codes: Tensor) -> tuple[Tensor, Tensor]:
    """The log-probabilities, and each path's mean cross-entropy in nats, summed over the two kinds of cell."""
    predicted = model(inputs, codes[:, 0])
    return predicted, -(codes[:, 1:] * predicted).sum(dim=2).mean(dim=1)
