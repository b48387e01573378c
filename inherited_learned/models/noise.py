"""Run a network with the noise that it was trained with, but without its dropout, and with its normalisation frozen.

Noise that is drawn only `if self.training` is part of the network: without it, a probe reads faint traces that the
network never had. So the modules that draw it are found by trial, and they alone are put in training mode.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from inherited_learned.models.seeding import seeded

_DROPOUTS = {
    *(functional.dropout, functional.dropout1d, functional.dropout2d, functional.dropout3d, torch.dropout),
    *(functional.alpha_dropout, functional.feature_alpha_dropout),
}

Make = Callable[[], nn.Module]  # builds the same network anew
Call = Callable[[Any], Tensor]  # runs the module that it is given on a few steps, and gives its states


class Noise(NamedTuple):
    """How a network's own noise is drawn outside training."""

    parts: tuple[str, ...] = ()  # the modules that draw it only in training mode, by name
    seed: int = 0


class _WithoutDropout(TorchFunctionMode):
    """For a module in training mode that does its dropout or its normalisation itself, and not in a submodule."""

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _DROPOUTS:
            return args[0]
        # A mask that is made by hand gets its mean, which its scaling then turns into ones.
        if func in (torch.bernoulli, Tensor.bernoulli):
            chance = args[1] if len(args) > 1 else kwargs.get("p", args[0])
            return torch.zeros_like(args[0]) + chance
        if func is Tensor.bernoulli_ and args[0].is_floating_point():
            return args[0].zero_().add_(args[1] if len(args) > 1 else kwargs.get("p", 0.5))
        if func is functional.batch_norm and args[1] is not None:
            kwargs = kwargs | {"training": False}
        if func is functional.scaled_dot_product_attention and "dropout_p" in kwargs:
            kwargs = kwargs | {"dropout_p": 0.0}
        return func(*args, **kwargs)


@contextmanager
def noise_on(module: nn.Module, parts: Sequence[str]) -> Iterator[None]:
    """Put these of its modules in training mode, but not the modules inside them."""
    chosen = [module.get_submodule(name) for name in parts]
    before = [each.training for each in chosen]
    for each in chosen:
        each.training = True
    try:
        with _WithoutDropout() if chosen else nullcontext():
            yield
    finally:
        for each, was_training in zip(chosen, before, strict=True):
            each.training = was_training


def noisy_parts(make: Make, call: Call) -> tuple[str, ...]:
    """The names of the modules that draw random numbers in training mode, other than for dropout."""
    own = [name for name, each in make().named_modules() if not type(each).__module__.startswith("torch.")]
    quiet = _generators_after(make, call, ())
    if _generators_after(make, call, own) == quiet:
        return ()
    return tuple(name for name in own if _generators_after(make, call, [name]) != quiet)


def draws_in_evaluation(make: Make, call: Call) -> bool:
    """Whether it is noisy whatever its mode."""
    return _generators_after(make, call, ()) != _generators_after(make, lambda _: torch.zeros(0), ())


def updated_by_noise(make: Make, call: Call, parts: Sequence[str]) -> list[str]:
    """The buffers that change once these parts are in training mode, as running means that are kept by hand do."""
    plain, noisy = (dict(_tried(make, call, each)[0].named_buffers()) for each in ((), parts))
    return [name for name in plain if "num_batches" not in name and not torch.equal(plain[name], noisy[name])]


def _generators_after(make: Make, call: Call, parts: Sequence[str]) -> list[float]:
    return _tried(make, call, parts)[1]


def _tried(make: Make, call: Call, parts: Sequence[str]) -> tuple[nn.Module, list[float]]:
    """A new network that has been called, and the next number of each global generator and of any that it holds."""
    tried = make().eval()
    with seeded(0), noise_on(tried, parts), torch.no_grad():
        call(tried)
        following = [torch.rand(1).item(), np.random.random(), random.random()]
    for value in (value for each in tried.modules() for value in vars(each).values()):
        if isinstance(value, torch.Generator):
            following.append(torch.rand(1, generator=value).item())
        elif isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
            following.append(value.random())
    return tried, following
