"""Ways to remember a network's values without holding a second copy of them in memory."""

import os
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import psutil
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from inherited_learned.errors import InputError
from inherited_learned.networks.torch.contents import arrays_of, tensors_of

Snapshot = Callable[[], Tensor]  # gives a tensor as it was
_LARGE = 8_000_000  # weights


def is_large(model: nn.Module) -> bool:
    """Whether it has so many weights that few copies of it should be held at once."""
    return sum(each.numel() for each in model.parameters() if not is_lazy(each)) > _LARGE


def checksums(model: nn.Module) -> dict[str, Any]:
    """Of each tensor and array that it holds, so that networks can be compared without being held at once."""
    arrays = {name: _checksum(array) for name, array in arrays_of(model).items()}
    return arrays | {name: _checksum(_as_array(tensor)) for name, tensor in tensors_of(model).items()}


def differing(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[str]:
    """The names that have one checksum in the first, and another in the second."""
    return [name for name in first if name in second and first[name] != second[name]]


@contextmanager
def snapshots(models: Sequence[nn.Module]) -> Iterator[list[tuple[Tensor, Snapshot]]]:
    """Of each of their tensors. A large model's wait in a file with no name, which cannot outlive the process."""
    with ExitStack() as files:
        taken = []
        for model in models:
            tensors, file = list(tensors_of(model).values()), None
            try:
                if is_large(model):
                    file = files.enter_context(TemporaryFile(buffering=0))
                taken += [(tensor, _snapshot(tensor, file)) for tensor in tensors]
            except OSError:  # there is no room on the disk
                if file:
                    file.close()
                taken += [(tensor, _snapshot(tensor, None)) for tensor in tensors]
        yield taken


def _snapshot(tensor: Tensor, file: IO[bytes] | None) -> Snapshot:
    is_plain = type(tensor) in (Tensor, nn.Parameter) and tensor.layout == torch.strided and tensor.is_floating_point()
    if file is None or not is_plain or tensor.numel() < 2:
        clone = tensor.detach().clone()
        return lambda: clone
    offset = file.seek(0, os.SEEK_END)
    tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().tofile(file)
    return partial(_read, file, offset, tensor.shape, tensor.dtype, tensor.device)


def _read(file: IO[bytes], offset: int, shape: torch.Size, dtype: torch.dtype, device: torch.device) -> Tensor:
    file.seek(offset)
    values = torch.from_numpy(np.fromfile(file, np.uint8, shape.numel() * dtype.itemsize))
    return values.view(dtype).view(shape).to(device)


def _checksum(array: np.ndarray) -> tuple[tuple[int, ...], int]:
    return array.shape, zlib.crc32(np.ascontiguousarray(array).data)


def _as_array(tensor: Tensor) -> np.ndarray:
    tensor = tensor.detach().cpu().to_dense()
    if tensor.is_quantized or (tensor.is_floating_point() and tensor.element_size() < 4):
        tensor = tensor.dequantize() if tensor.is_quantized else tensor.float()
    return tensor.numpy(force=True)


def require_room_for_twins(model: nn.Module, count: int) -> None:
    """Those of a model that is not large are all held at once."""
    each = 0 if is_large(model) else sum(tensor.nbytes for tensor in model.parameters() if not is_lazy(tensor))
    if each * count > (free := psutil.virtual_memory().available):
        raise InputError(
            f"{count} untrained networks need {each * count / 1e9:.1f} GB, and {free / 1e9:.1f} GB of memory is free. "
            f"Ask for at most {free // each}, with twins=."
        )
