"""Train the arena's network as Banino et al. (2018) did."""

import math
from collections.abc import Iterable, Iterator
from typing import Annotated

import numpy as np
import torch
from pydantic import AfterValidator
from torch import Tensor

from inherited_learned.components.options import Count, Flag, Positive, whole
from inherited_learned.envs.arena import PLACE_CELLS, PLACE_CENTRES, ArenaDataset, Paths, cell_codes, simulate_paths
from inherited_learned.kernels.arena import rms_prop
from inherited_learned.models.banino import BaninoNetwork
from inherited_learned.models.banino_fused import is_supported, set_gradients
from inherited_learned.training.loop import Losses, Metrics, Objective
from inherited_learned.training.settings import Training

VALIDATION_PATHS = 500
_PATHS_AT_ONCE = 50


_OnOrUnset = Annotated[Flag | None, AfterValidator(lambda on: on or None)]


class PathSettings(Training):
    """The keys under `train`: on fresh paths, or not at all. The defaults are theirs, with 300,000 updates in all."""

    epochs: Annotated[int, whole(0, 100_000)] = 3000
    epoch_paths: Annotated[int, whole(1, 20_000)] = 1000
    batch_size: Count = 10
    lr: Positive = 1e-5
    clip_value: Positive = 1e-5  # of each element of the gradient
    fused: _OnOrUnset = None  # compiled kernels on a CPU, which draw other dropout masks than PyTorch does
    bfloat16: _OnOrUnset = None  # those kernels, with the largest products in bfloat16

    @property
    def compiled(self) -> bool:
        """Whether a CPU runs our kernels."""
        return bool(self.fused or self.bfloat16)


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
            for parameter in group["params"]:
                if parameter.grad is not None:
                    self._move(parameter, parameter.grad, group["lr"])

    def _move(self, parameter: Tensor, gradient: Tensor, lr: float) -> None:
        state = self.state[parameter]
        if not state:
            state.update(square=torch.ones_like(parameter), momentum=torch.zeros_like(parameter))
        if self.fused and parameter.is_cpu:
            tensors = parameter, gradient.contiguous(), state["square"], state["momentum"]
            rms_prop(*(tensor.detach().view(-1).numpy() for tensor in tensors), lr, self.weight_decay)
            return
        if self.weight_decay:
            gradient = gradient.add(parameter, alpha=self.weight_decay)
        # The floor is far below epsilon, and keeps a weight that is never used from turning denormal.
        state["square"].lerp_(gradient.square(), 0.1).clamp_(min=1e-30)
        state["momentum"].mul_(0.9).addcdiv_(gradient, (state["square"] + 1e-10).sqrt_(), value=lr)
        parameter.sub_(state["momentum"])


class PathIntegration(Objective[BaninoNetwork, PathSettings]):
    """The cross-entropy of the place and head-direction cells, on fresh paths in every epoch."""

    is_in_bits = True

    def __init__(self, model: BaninoNetwork, settings: PathSettings, task: ArenaDataset) -> None:
        super().__init__(model, settings)
        self.task = task

    def begin_epoch(self, optimizer: torch.optim.Optimizer, epoch: int) -> Metrics:
        """The rate is constant."""
        return {}

    def batches(self, epoch: int, rng: np.random.Generator) -> Iterator[Paths]:
        """Of `batch_size` paths."""
        count, size = self.settings.epoch_paths, self.settings.batch_size
        paths = simulate_paths(count, np.random.default_rng([self.task.data_seed, *rng.integers(2**32, size=2)]))
        return (paths.part(slice(start, start + size)) for start in range(0, count, size))

    def backward(self, batch: Paths) -> Losses:
        """Each element of the gradient is clipped."""
        total, limit = _set_gradients(self.model, self.task, batch, self.settings), self.settings.clip_value
        for gradient in (each.grad for each in self.model.parameters() if each.grad is not None):
            gradient.clamp_(-limit, limit)  # `clip_grad_value_` takes two passes
        return Losses(total, 0.0, len(batch.heading))

    def validate(self) -> Metrics:
        """The loss, and the error in position."""
        return validate(self.model, self.task)


def _set_gradients(model: BaninoNetwork, task: ArenaDataset, paths: Paths, settings: PathSettings) -> float:
    """Those of the paths' mean loss. Returns the sum of their losses."""
    if settings.compiled and is_supported(model):
        return set_gradients(model, task.inputs(paths), paths, torch.bfloat16 if settings.bfloat16 else torch.float32)
    loss = _predict(model, task, paths)[1]
    loss.mean().backward()
    return loss.sum().item()


@torch.no_grad()
def validate(model: BaninoNetwork, task: ArenaDataset) -> dict[str, float]:
    """Without dropout. The position is read as the mean of the place cells' centres, weighted by their probability."""
    paths, losses, errors = task.paths.part(slice(VALIDATION_PATHS)), [], []
    model.eval()
    for start in range(0, len(paths.heading), _PATHS_AT_ONCE):
        part = paths.part(slice(start, start + _PATHS_AT_ONCE))
        predicted, loss = _predict(model, task, part)
        decoded = predicted[..., :PLACE_CELLS].exp().cpu().numpy() @ PLACE_CENTRES
        losses.append(loss.cpu().numpy())
        errors.append(np.linalg.norm(decoded - part.position[:, 1:], axis=2))
    return {
        "loss_bits": float(np.concatenate(losses).mean() / math.log(2)),
        "position_error_m": float(np.concatenate(errors).mean()),
    }


def _predict(model: BaninoNetwork, task: ArenaDataset, paths: Paths) -> tuple[Tensor, Tensor]:
    """The log-probabilities, and each path's mean cross-entropy in nats, summed over the two kinds of cell."""
    device = model.head.weight.device
    codes = torch.from_numpy(cell_codes(*paths)).to(device)
    predicted = model(torch.from_numpy(task.inputs(paths)).to(device), codes[:, 0])
    return predicted, -(codes[:, 1:] * predicted).sum(dim=2).mean(dim=1)
