"""Generic re-initialisation: each module's own `reset_parameters()`, also under weight norm, pruning and the like."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize
from torch.nn.utils.parametrizations import _SpectralNorm
from torch.nn.utils.prune import BasePruningMethod
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm

from inherited_learned.networks.torch.contents import contents, overlap, span, tensors_of
from inherited_learned.networks.torch.copying import copy_of

_POWER_ITERATIONS = 15  # as PyTorch makes when spectral norm is first applied


@torch.no_grad()
def reset_copy(source: nn.Module, names: Collection[str]) -> tuple[nn.Module, set[str]]:
    """A copy with the named tensors drawn afresh, and the names of those that no reset covers, which are unchanged.

    They are first filled with NaN, so that nothing trained can slip through a partial reset.
    """
    twin, before = copy_of(source), tensors_of(source)
    theirs = {id(value) for _, value in contents(source)}
    modules = [value for _, value in contents(twin) if isinstance(value, nn.Module) and id(value) not in theirs]
    wanted = {name for name in names if name in before}
    own = {name: tensor for name, tensor in tensors_of(twin).items() if id(tensor) not in theirs and name in before}
    drawn = {name: tensor for name, tensor in own.items() if name in wanted and tensor.is_floating_point()}
    shapes = {module: _derived_weights(module) for module in modules}
    for tensor in drawn.values():
        tensor.fill_(torch.nan)
    registered = _children_first(twin)
    for module in [*(each for each in reversed(modules) if each not in registered), *registered]:
        _reset(module, shapes[module])
    after = tensors_of(twin)  # a reset may put a new tensor in an old one's place
    left = {name for name in wanted if name not in own or name not in after or after[name].isnan().any()}
    spans = [span(after[name]) for name in wanted - left]
    for name, tensor in after.items():
        is_view = any(overlap(span(tensor), memory) for memory in spans)
        if name in own and not is_view and tensor.shape == before[name].shape and 0 not in tensor.stride():
            tensor.copy_(before[name])
    return twin, left


def pruning_masks(model: nn.Module) -> list[str]:
    """The names of the masks that `torch.nn.utils.prune` has added."""
    return [
        f"{path}.{hook._tensor_name}_mask".lstrip(".")
        for path, module in model.named_modules()
        for hook in module._forward_pre_hooks.values()
        if isinstance(hook, BasePruningMethod)
    ]


def power_vectors(model: nn.Module) -> set[str]:
    """The names of the vectors with which spectral norm follows a weight's largest singular value."""
    names = set()
    for path, module in model.named_modules():
        own = ["_u", "_v"] if isinstance(module, _SpectralNorm) else []
        for hook in module._forward_pre_hooks.values():
            own += [f"{hook.name}_u", f"{hook.name}_v"] if isinstance(hook, SpectralNorm) else []
        names |= {f"{path}.{name}".lstrip(".") for name in own}
    return names


@torch.no_grad()
def shuffle(tensor: Tensor) -> None:
    """Put a tensor's values in a random order that owes nothing to their present one."""
    tensor.copy_(tensor.flatten().sort().values[torch.randperm(tensor.numel())].view(tensor.shape))


def _children_first(model: nn.Module) -> list[nn.Module]:
    """As when they were built, so that a parent's reset has the last word."""
    return list(model.modules())[::-1]


def _derived_weights(module: nn.Module) -> dict[str, Tensor]:
    """The weights that the module computes from others before it uses them."""
    names = list(module.parametrizations) if parametrize.is_parametrized(module) else []  # type: ignore[arg-type]
    for hook in module._forward_pre_hooks.values():
        if isinstance(hook, WeightNorm | SpectralNorm):
            names.append(hook.name)
        elif isinstance(hook, BasePruningMethod):
            names.append(hook._tensor_name)
    return {name: getattr(module, name) for name in names}


def _reset(module: nn.Module, derived: dict[str, Tensor]) -> None:
    plain = _with_plain_weights(module, derived) if derived else module
    reset = getattr(plain, "reset_parameters", None) or getattr(plain, "_reset_parameters", None)
    with suppress(TypeError):  # there is none, or it needs arguments
        reset()  # type: ignore[misc]
    for name in derived:
        weight = getattr(plain, name).detach()
        if weight.isnan().any():
            continue
        if parametrize.is_parametrized(module, name):
            _set_parametrized(module.parametrizations[name], weight)  # type: ignore[index]
        else:
            _set_hooked(module, name, weight)


def _with_plain_weights(module: nn.Module, derived: dict[str, Tensor]) -> nn.Module:
    """A stand-in that shares the module's other parts, and has an ordinary parameter for each derived weight."""
    plain: nn.Module = object.__new__(parametrize.type_before_parametrizations(module))
    vars(plain).update({name: value for name, value in vars(module).items() if name not in derived})
    plain._modules = {name: child for name, child in module._modules.items() if name != "parametrizations"}
    blank = {name: nn.Parameter(torch.full_like(weight, torch.nan)) for name, weight in derived.items()}
    plain._parameters = module._parameters | blank
    return plain


def _set_parametrized(chain: Any, weight: Tensor) -> None:
    """As `register_parametrization` does: through each `right_inverse`, where there is one."""
    value: Any = weight
    for step in reversed(chain):
        if hasattr(step, "right_inverse"):
            with suppress(NotImplementedError):
                value = step.right_inverse(value)
    for original, part in zip(chain.parameters(recurse=False), [value] if chain.is_tensor else value, strict=False):
        original.copy_(part)
    for step in chain:
        if isinstance(step, _SpectralNorm) and weight.ndim > 1:
            for vector in step.buffers():
                vector.normal_()
            step.train()
            for _ in range(_POWER_ITERATIONS):
                chain()
            step.eval()


def _set_hooked(module: nn.Module, name: str, weight: Tensor) -> None:
    for hook in module._forward_pre_hooks.values():
        if isinstance(hook, WeightNorm) and hook.name == name:
            getattr(module, f"{name}_v").copy_(weight)
            getattr(module, f"{name}_g").copy_(torch.norm_except_dim(weight, 2, hook.dim))
        elif isinstance(hook, BasePruningMethod) and hook._tensor_name == name:
            getattr(module, f"{name}_orig").copy_(weight)
        elif isinstance(hook, SpectralNorm) and hook.name == name:
            getattr(module, f"{name}_orig").copy_(weight)
            getattr(module, f"{name}_u").normal_()
            getattr(module, f"{name}_v").normal_()
            for _ in range(_POWER_ITERATIONS):
                hook.compute_weight(module, do_power_iteration=True)
