"""Which axes of a map are space, to be pooled, and which are its channels."""

from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from inherited_learned.data.observations import parts_of
from inherited_learned.errors import InputError
from inherited_learned.networks.torch.capture.hooks import tap, tensors_in
from inherited_learned.networks.torch.capture.layers import Layer, Reduction
from inherited_learned.networks.torch.capture.layouts import Layout
from inherited_learned.networks.torch.capture.trials import Trials
from inherited_learned.networks.torch.capture.units import is_pooled

_CONVOLUTIONS = (torch.conv2d, torch.conv3d, torch.conv_transpose2d, torch.conv_transpose3d)
_MOVING_AXES = ("permute", "transpose", "movedim", "moveaxis", "swapaxes", "swapdims", "einsum", "__get__")


def arranged_for(reduction: Reduction | None, layout: Layout, layer: Layer, trials: Trials) -> Layout:
    """With the axes as `Units` reduces them: a map's rows and columns last, and tokens first."""
    count = len(layout.shape)
    if reduction and reduction.kind in ("token", "mean") and layer.channels == "first":
        return layout.with_last([0])
    if not is_pooled(layout.shape, reduction) or count < 3 or layer.channels == "first":
        return layout
    if layer.channels == "last":
        return layout.with_last([count - 3, count - 2])
    if _is_convolved(trials, layout):
        return layout
    growing = _growing_axes(trials, layout)
    if not 2 <= len(growing) < count:
        name = trials.replayer.layer
        raise InputError(
            f"Layer {name!r} gives a map of shape {layout.shape} to be pooled, and no trial shows which axis holds its "
            f"channels. Name '{name}:channelsfirst' or '{name}:channelslast'."
        )
    return layout.with_last(growing[-2:])


class _Convolved(TorchFunctionMode):
    """Marks what a convolution takes and gives, whose channels PyTorch puts first, and what keeps their axes."""

    def __init__(self) -> None:
        super().__init__()
        self.marked = WeakIdKeyDictionary()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if not isinstance(result, Tensor) or result.ndim < 4:
            return result
        if func in _CONVOLUTIONS and args:
            self.marked[args[0]] = self.marked[result] = True
        elif getattr(func, "__name__", "") not in _MOVING_AXES:
            maps = [each.shape for each in tensors_in(args) if each in self.marked]
            if any(shape[-3] == result.shape[-3] or shape[-2:] == result.shape[-2:] for shape in maps):
                self.marked[result] = True
        return result


def _is_convolved(trials: Trials, layout: Layout) -> bool:
    replayer, heard = trials.replayer, list[Tensor]()
    network = replayer.copy(trials.model)
    tap(network, replayer.layer, hear=lambda result: heard.append(tensors_in(result)[layout.result]), layout=layout)
    with _Convolved() as convolved:
        replayer.call(network, *replayer.examples())
    return heard[0] in convolved.marked


def _growing_axes(trials: Trials, layout: Layout) -> list[int]:
    """Those of the layer's shape that grow when an axis of an image is doubled. The model may fail after the layer."""
    replayer, shapes = trials.replayer, list[torch.Size]()
    inputs, which = replayer.examples()
    for name, part in parts_of(inputs).items():
        for axis in range(2, part.ndim) if part.ndim > 3 else ():
            network = replayer.copy(trials.model)
            tap(
                network,
                replayer.layer,
                hear=lambda result: shapes.append(tensors_in(result)[layout.result].shape),
                layout=layout,
            )
            with suppress(Exception):
                replayer.call(network, _with_part(inputs, name, part.repeat(2, axis=axis)), which)
    shapes = [shape for shape in shapes if len(shape) >= -min(layout.axes)]
    return [at for at, axis in enumerate(layout.axes) if any(shape[axis] != layout.shape[at] for shape in shapes)]


def _with_part(inputs: np.ndarray, name: str, part: np.ndarray) -> np.ndarray:
    if not name:
        return part
    parts = parts_of(inputs) | {name: part}
    records = np.empty(inputs.shape, dtype=[(key, each.dtype, each.shape[2:]) for key, each in parts.items()])
    for key, each in parts.items():
        records[key] = each
    return records
