"""The compiled GRU in place of PyTorch's own, inside a user's network. On a CPU it trains several times as fast."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from inherited_learned.models.batch import Batch
from inherited_learned.models.fused import gru_scan


class CompiledGRUs(TorchFunctionMode):
    """Within it, the operation that `nn.GRU` calls runs our kernel, if it has one layer, one direction and biases.

    The module itself runs as it is, with its hooks, its parametrisations and whatever a subclass adds.
    """

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if function is torch.gru and not kwargs and _is_plain(*args):
            inputs, initial, weights, *_, batch_first = args
            return _scanned(inputs, initial, weights, batch_first=batch_first)
        return function(*args, **(kwargs or {}))


def _is_plain(inputs: Tensor, initial: Tensor, weights: Any, *options: Any) -> bool:
    """A packed sequence has two axes. Further layers or directions have more weights, and no biases fewer."""
    if inputs.ndim != 3 or not options[0] or len(weights) != 4 or torch.is_autocast_enabled("cpu"):
        return False
    return all(each.is_cpu and each.dtype == torch.float32 for each in (inputs, initial, *weights))


def _scanned(inputs: Tensor, initial: Tensor, weights: Sequence[Tensor], *, batch_first: bool) -> tuple[Tensor, Tensor]:
    if batch_first:
        inputs = inputs.transpose(0, 1)
    time, sequences, features = inputs.shape
    table, rows = inputs.reshape(-1, features), torch.arange(time * sequences)
    states, last = gru_scan(weights, table, Batch(table, rows, np.full(time, sequences), rows), initial[0])
    states = states.unflatten(0, (time, sequences)).clone()  # the kernel keeps its own, and the user may change these
    if batch_first:
        states = states.transpose(0, 1)
    return states, last[None]
