"""Networks with the weights that a user saved before training, as a state dict or as a module."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from inherited_learned.errors import InputError
from inherited_learned.networks.torch.capture.hooks import seeded
from inherited_learned.networks.torch.contents import bare_name, contents, registered_tensors, tensors_of
from inherited_learned.networks.torch.copying import copy_of
from inherited_learned.networks.torch.placement import placed_like
from inherited_learned.networks.torch.twins.resets import pruning_masks, reset_copy
from inherited_learned.networks.torch.twins.weights import Origin, TrainedWeights, Twin


def at_step_zero(entry: nn.Module | Mapping[str, Any], model: nn.Module, trained: TrainedWeights) -> Twin:
    """A network like `model` with these weights. Where those of a lazy layer are still unset, it keeps the model's."""
    weights = entry.state_dict() if isinstance(entry, nn.Module) else entry
    if shared := trained.shared_with(weights.items()):
        raise InputError(
            f"The step-0 weights share their memory with the trained model ({shared[0]} does), so training changed "
            "them too. Save them with copy.deepcopy(model.state_dict())."
        )
    if isinstance(entry, nn.Module) and not lazy_names(entry):
        network = copy_of(entry, trained.models)
        require_alike(network, model, "The untrained network")
        copied = frozenset(trained.shared_with(tensors_of(entry).items()))
        return Twin(placed_like(network, entry, model), Origin.STEP_ZERO, copied)
    network = copy_of(model)
    weights = _renamed(weights, network)
    unset = {name for name, value in weights.items() if isinstance(value, Tensor) and is_lazy(value)}
    own = network.state_dict()
    _load(
        network,
        {**weights, **{name: own[name] for name in unset & own.keys()}},
        "The step-0 weights do not fit the model.",
    )
    loaded = {name for name in registered_tensors(network) if name in own} - unset
    tied = {id(tensor) for name, tensor in registered_tensors(network).items() if name in loaded}
    copied = frozenset(name for name, tensor in tensors_of(network).items() if id(tensor) not in tied)
    return Twin(network, Origin.STEP_ZERO, copied)


def drawn_at_step_zero(entry: Any, model: nn.Module, trained: TrainedWeights, seed: int, index: int) -> Twin:
    """Like `at_step_zero`, but the weights that a lazy layer had not yet drawn are drawn now."""
    twin = at_step_zero(entry, model, trained)
    lazy = lazy_names(entry)
    if not (unset := {name for name in twin.copied - trained.declared if bare_name(name) in lazy}):
        return twin
    with seeded(seed, 2, index):
        network, left = reset_copy(twin.network, unset)
    return replace(twin, network=network, copied=twin.copied - unset | left)


def with_weights(model: nn.Module, weights: Mapping[str, Any], what: str) -> nn.Module:
    """A copy with a state dict loaded. Of weights that are tied, one is enough, as in a safetensors file."""
    network = copy_of(model)
    _load(network, _renamed(weights, network), f"{what} does not fit the model.")
    return network


def lazy_names(entry: nn.Module | Mapping[str, Any]) -> set[str]:
    """The tensors of lazy layers that have not run, and so have no values."""
    held = contents(entry) if isinstance(entry, nn.Module) else entry.items()
    return {bare_name(name) for name, value in held if isinstance(value, Tensor) and is_lazy(value)}


def require_alike(other: nn.Module, model: nn.Module, what: str) -> None:
    """Refuse a network whose parameters differ from the model's in name or shape. Pruning makes no difference."""
    ours, theirs = _shapes(model), _shapes(other)
    for name in sorted(ours.keys() | theirs.keys()):
        shapes = theirs.get(name, "missing"), ours.get(name, "missing")
        if shapes[0] != shapes[1] and ("missing" in shapes or None not in shapes):
            raise InputError(
                f"{what} is not the same architecture: its {name} is {shapes[0]}, and the model's is {shapes[1]}."
            )


def _load(network: nn.Module, weights: Mapping[str, Any], misfit: str) -> None:
    own = network.state_dict(keep_vars=True)
    by_tensor = {id(own[name]): value for name, value in weights.items() if name in own}
    tied = {name: by_tensor[id(tensor)] for name, tensor in own.items() if id(tensor) in by_tensor}
    try:
        network.load_state_dict({**tied, **weights})
    except RuntimeError as error:
        raise InputError(f"{misfit} {' '.join(str(error).split())}") from error


def _shapes(model: nn.Module) -> dict[str, tuple[int, ...] | None]:
    pruned = {mask.removesuffix("_mask") + "_orig" for mask in pruning_masks(model)}
    return {
        name.removesuffix("_orig") if name in pruned else name: None if is_lazy(weight) else tuple(weight.shape)
        for name, weight in model.named_parameters()
    }


def _renamed(weights: Mapping[str, Any], network: nn.Module) -> Mapping[str, Any]:
    """Under the network's own names, whichever of the two was wrapped, and if it was pruned only later."""
    names = network.state_dict().keys()
    if weights.keys() == names:
        return weights
    by_bare_name = {bare_name(name): name for name in names}
    renamed = {by_bare_name.get(bare_name(str(name)), str(name)): value for name, value in weights.items()}
    for mask in pruning_masks(network):
        weight = mask.removesuffix("_mask")
        for name in [name for name in renamed if bare_name(name) == bare_name(weight)]:
            renamed[f"{weight}_orig"] = renamed.pop(name)
            renamed[mask] = torch.ones_like(renamed[f"{weight}_orig"])
    return renamed
