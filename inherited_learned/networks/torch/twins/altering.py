"""Changes to a twin's weights, in place, that make it a stronger baseline."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from inherited_learned.errors import InputError, suggest
from inherited_learned.networks.torch.contents import (
    bare_name,
    is_weight,
    registered_tensors,
    same_values,
    tensors_of,
)
from inherited_learned.networks.torch.twins.resets import pruning_masks


@torch.no_grad()
def match_sizes(twin: nn.Module, model: nn.Module) -> None:
    """Give each weight tensor the mean and SD of the model's, and so its norm. Each gate's block counts as a tensor."""
    theirs, gates = tensors_of(model), _gates_of(twin)
    for name, weight in tensors_of(twin).items():
        trained = _values_in(theirs, name)
        is_dense = weight.layout == torch.strided and (weight.is_floating_point() or weight.is_complex())
        if not (is_weight(weight) and is_dense) or trained is None or trained.shape != weight.shape:
            continue
        if same_values(weight, trained):  # a part that was never trained
            continue
        blocks = (each.detach().chunk(gates.get(id(weight), 1)) if each.ndim else [each] for each in (weight, trained))
        for own, wanted in zip(*blocks, strict=True):
            _match(own, wanted.to(own))


@torch.no_grad()
def scale_weights(twin: nn.Module, word: str, gain: float) -> None:
    """Multiply each parameter or buffer whose name contains `word`."""
    tensors, masks = registered_tensors(twin), pruning_masks(twin)
    chosen = [tensor for name, tensor in tensors.items() if word in name and name not in masks]
    if not chosen:
        square = [name for name, each in tensors.items() if each.ndim == 2 and each.shape[0] == each.shape[1]]
        hint = f"The square ones are {', '.join(square[:5])}." if square else suggest(word, tensors)
        raise InputError(f"No weight's name contains {word!r}: set recurrent=. {hint}")
    for tensor in chosen:
        tensor.mul_(gain)


@torch.no_grad()
def keep_parts(twin: nn.Module, model: nn.Module, parts: Sequence[str]) -> None:
    """Give the twin the model's values in these submodules or tensors, and so in whatever is tied to them."""
    ours, theirs = twin.state_dict(keep_vars=True), model.state_dict()
    for part in parts:
        names = [name for name in theirs if f"{name}.".startswith((f"{part}.", f"{bare_name(part)}."))]
        if not names:
            known = [*(name for name, _ in model.named_modules() if name), *theirs]
            raise InputError(f"The model has no weights in {part!r}. {suggest(part, known)}")
        if missing := [name for name in names if name not in ours]:
            raise InputError(f"The twins have no {missing[0]}, as the trained network has. Prune both, or neither.")
        for name in names:
            if isinstance(ours[name], Tensor):
                ours[name].copy_(theirs[name])


def _match(block: Tensor, trained: Tensor) -> None:
    """Zeros that the twin has by design, as where a mask forbids a connection, stay if the trained block has them."""
    if not block.numel():
        return
    if (block == block.flatten()[0]).all():  # a constant has no random pattern to scale
        block.copy_(torch.randn(block.shape, dtype=block.dtype))
    absent = (block == 0) & (trained == 0)
    free = ~absent if absent.any() else ...
    values = block[free]
    sd, mean = torch.std_mean(values, correction=0)
    wanted_sd, wanted_mean = torch.std_mean(trained[free], correction=0)
    factor = wanted_sd / sd if sd > 0 else 0.0
    block[free] = values.sub_(mean).mul_(factor).add_(wanted_mean)


def _gates_of(network: nn.Module) -> dict[int, int]:
    """By a tensor's identity, how many gates lie stacked in it, for PyTorch's own layers."""
    gates = {}
    for module in network.modules():
        for name, weight in module.named_parameters(recurse=False):
            if isinstance(module, nn.RNNBase | nn.RNNCellBase) and ("_ih" in name or "_hh" in name):
                gates[id(weight)] = max(len(weight) // module.hidden_size, 1)
            elif isinstance(module, nn.MultiheadAttention) and name.startswith("in_proj"):
                gates[id(weight)] = 3
    return gates


def _values_in(tensors: dict[str, Tensor], name: str) -> Tensor | None:
    """Those of a twin's tensor in the trained network, which may have been pruned where the twin was not."""
    if f"{name}_orig" in tensors and f"{name}_mask" in tensors:
        return tensors[f"{name}_orig"] * tensors[f"{name}_mask"]
    return tensors.get(name)
