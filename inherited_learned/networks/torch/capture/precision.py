"""The floating-point type in which a model gets its inputs. Token ids must never be rounded on the way."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy
from torch.utils._python_dispatch import TorchDispatchMode

from inherited_learned.data.observations import parts_of
from inherited_learned.errors import InputError


def first_weight(model: nn.Module) -> Tensor:
    """A tensor with the model's device and precision."""
    tensors = (*model.parameters(), *model.buffers())
    return next((each for each in tensors if not is_lazy(each) and each.is_floating_point()), torch.zeros(1))


@contextmanager
def without_cudnn() -> Iterator[None]:
    """By default cuDNN rounds float32 to three digits (TF32), which would hide the faint traces that a probe reads."""
    before, torch.backends.cudnn.enabled = torch.backends.cudnn.enabled, False
    try:
        yield
    finally:
        torch.backends.cudnn.enabled = before


def input_type(
    observations: np.ndarray, model: nn.Module, run: Callable[[torch.dtype], Any]
) -> tuple[torch.dtype, list[str]]:
    """The type to use, and any note for the report. `run` tries the model on inputs of a type.

    It is the model's own, if that holds the inputs exactly. Otherwise they are left alone, if the model allows.
    """
    own = first_weight(model).dtype
    floats = [part for part in parts_of(observations).values() if part.dtype.kind == "f"]
    if all(own.itemsize >= part.itemsize for part in floats):
        return own, []
    inputs = torch.from_numpy(np.hstack([part.reshape(len(part), -1) for part in floats]))
    rounded = (inputs.to(own) != inputs).any(dim=0)
    if not rounded.any():
        return own, []
    try:
        run(inputs.dtype)
    except (RuntimeError, ValueError):
        pass
    else:
        return inputs.dtype, []
    with _Conversions() as conversions:
        run(own)
    name = str(own).removeprefix("torch.")
    whole = (rounded & (inputs == inputs.round()).all(dim=0)).nonzero()
    if len(whole) and conversions.to_integers:
        raise InputError(
            f"The model needs {name} inputs, which would round the whole numbers in feature {int(whole[0])}. Pass a "
            f"forward= that takes ids with .long(), and converts only the other features with .to({own})."
        )
    return own, [f"The model takes only {name} inputs, so it gets them rounded to that precision."]


class _Conversions(TorchDispatchMode):
    """Notices when floating-point numbers are made integers, as ids are."""

    to_integers = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func is torch.ops.aten._to_copy.default and args[0].is_floating_point():
            self.to_integers |= result.dtype in (torch.int32, torch.int64)
        return result
