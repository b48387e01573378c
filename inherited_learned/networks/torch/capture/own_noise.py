"""The noise that a user's module draws by itself: in any mode, or only in training mode, as rate networks do."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from inherited_learned.errors import InputError
from inherited_learned.networks.torch.capture.replayer import Replayer, differ, run_layers
from inherited_learned.networks.torch.copying import shared_state_restored

_GAUSSIAN = {torch.randn, torch.randn_like, torch.normal, Tensor.normal_}


class _CountingGaussians(TorchFunctionMode):
    """Other draws in training mode are for dropout, masks and augmentation, which are no part of the network."""

    count = 0

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        self.count += func in _GAUSSIAN
        return func(*args, **(kwargs or {}))


def with_training_noise(replayer: Replayer, model: nn.Module) -> Replayer:
    """It puts in training mode just those modules that then draw Gaussian noise."""

    def tried(parts: Sequence[str]) -> tuple[int, dict[str, Tensor]]:
        network, counting = replayer.copy(model), _CountingGaussians()
        try:
            with shared_state_restored(model), counting:
                replace(replayer, noisy_parts=tuple(parts)).call(network, *replayer.examples())
        except Exception:  # in training mode a model may want its targets, and then only what it drew so far counts
            return counting.count, {}
        return counting.count, dict(network.named_buffers())

    own = [name for name, each in model.named_modules() if not type(each).__module__.startswith("torch.")]
    if not (most := tried(own)[0]):
        return replayer
    quiet, before = tried(())
    if most == quiet:
        return replayer
    parts = tuple(name for name in own if tried([name])[0] > quiet)
    after = tried(parts)[1]
    for name, value in before.items():
        if "num_batches" not in name and not torch.equal(value, after.get(name, value)):
            raise InputError(
                f"The module that draws the network's noise also updates {name} in training mode, which an audit must "
                "not do. Keep the normalisation in a submodule of its own, or pass noise=False."
            )
    return replace(replayer, noisy_parts=parts)


def marked_if_noisy(replayers: Sequence[Replayer], model: nn.Module) -> list[Replayer]:
    """Each says whether its layer is noisy. If none is, as with noise of size 0, the twins' is not turned on either."""
    noisy = noisy_layers(replayers, model)
    parts = replayers[0].noisy_parts if any(noisy) else ()
    return [replace(each, is_noisy=own, noisy_parts=parts) for each, own in zip(replayers, noisy, strict=True)]


def noisy_layers(replayers: Sequence[Replayer], model: nn.Module) -> list[bool]:
    """Whether each layer's states change with the seed."""
    first, second = (run_layers(replayers, model, *replayers[0].examples(), number) for number in (0, 1))
    return list(map(differ, first, second))
