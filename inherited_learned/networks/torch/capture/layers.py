"""What a layer's name stands for: a module or method, and after colons a part of it, as in `rnn:layer0:cell`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import nn

from inherited_learned.errors import InputError, suggest
from inherited_learned.networks.torch.contents import bare_name

_LAYERS_LISTED = 40
_STOCK_LAYERS = ("RNN", "GRU", "LSTM", "RNNCell", "GRUCell", "LSTMCell")
_PARTS = (
    "input, layerN, cell, headN, headNofM, poolN, tokenN, mean, sampleN, callN, resultN, timeN, loop, channelsfirst or "
    "channelslast"
)
_PART = re.compile(
    r"(input|cell|mean|loop|channelsfirst|channelslast)|(layer|token|head|call|result|time)(\d+)"
    r"|(pool|sample)([1-9]\d*)|head(\d+)of([1-9]\d*)"
)
# What attention modules call their number of heads, and the projection that mixes the heads' results.
_HEAD_COUNTS = ("num_heads", "num_attention_heads", "n_heads", "n_head", "nhead", "heads")
_PROJECTIONS = ("c_proj", "o_proj", "out_proj", "out_lin", "o", "wo", "proj", "to_out", "dense")


@dataclass(frozen=True)
class Reduction:
    """Which of a layer's values are its units, or how they are averaged."""

    kind: str  # "head", "pool", "token", "mean" or "sample"
    number: int = 0
    heads: int = 0


@dataclass(frozen=True)
class Layer:
    """A place in a model at which states can be read and edited."""

    path: str  # of a module, or of a method of one
    input: bool = False  # its first argument, and not its result
    unmixed: bool = False  # of an `nn.MultiheadAttention`: the heads' results, before the output projection
    depth: int | None = None  # which layer of a stacked RNN
    cell: bool = False  # an LSTM's cell state
    reduction: Reduction | None = None
    # What the user declares, where trials cannot settle it:
    call: int | None = None  # which of the calls in a pass, or in a step
    result: int | None = None  # which of the tensors that a call returns
    time_axis: int | None = None
    loop: bool = False  # whether each call is one step
    channels: str = ""  # "first" or "last", among the axes of one step's values

    @classmethod
    def of(cls, model: nn.Module, name: str) -> Self:
        """From a name that `choose_layer` has passed."""
        path, *parts = name.split(":")
        layer, module = cls(path), locate(model, path)[0]
        for part in parts:
            if not (match := _PART.fullmatch(part)):
                raise InputError(f"Layer {name!r} has no part {part!r}. After a colon may come {_PARTS}.")
            kind, number = match[1] or match[2] or match[4] or "head", int(match[3] or match[5] or match[6] or 0)
            if kind == "input":
                layer = replace(layer, input=True)
            elif kind == "cell":
                layer = replace(layer, cell=True)
            elif kind == "layer":
                layer = replace(layer, depth=number)
            elif kind == "call":
                layer = replace(layer, call=number)
            elif kind == "result":
                layer = replace(layer, result=number)
            elif kind == "time":
                layer = replace(layer, time_axis=number)
            elif kind == "loop":
                layer = replace(layer, loop=True)
            elif kind.startswith("channels"):
                layer = replace(layer, channels=kind.removeprefix("channels"))
            elif layer.reduction:
                raise InputError(f"Layer {name!r} has both {layer.reduction.kind} and {kind}. Give one of them.")
            else:
                layer = replace(layer, reduction=Reduction(kind, number, int(match[7] or 0)))
        if layer.inner:
            _require_recurrent(layer, module, name)
        if layer.reduction and layer.reduction.kind == "head":
            return layer._at_head(layer.reduction, module, name)
        return layer

    @property
    def inner(self) -> bool:
        """Whether the states are inside a stock recurrent module, which does not return them."""
        return self.cell or self.depth is not None

    def _at_head(self, head: Reduction, module: nn.Module, name: str) -> Self:
        """The heads' results lie side by side in the input of the output projection."""
        layer = self
        if not head.heads:
            inside = dict(module.named_modules())
            attention = [path for path, each in inside.items() if isinstance(each, nn.MultiheadAttention)]
            mixers = [
                path for path, each in inside.items() if path.rpartition(".")[2] in _PROJECTIONS and _is_linear(each)
            ]
            head = replace(head, heads=_head_count(module))
            if len(attention) == 1:
                layer = replace(self, path=f"{self.path}.{attention[0]}".strip("."), unmixed=True)
            elif len(mixers) == 1:
                layer = replace(self, path=f"{self.path}.{mixers[0]}".strip("."), input=True)
            # BERT's self-attention returns the heads' results, and the module after it mixes them.
            unmixed = {path for path, each in inside.items() if _is_linear(each)} == {"query", "key", "value"}
            if self.input or not head.heads or (layer is self and not unmixed):
                raise InputError(
                    f"The heads of layer {name!r} cannot be found. Name one attention module; or name its output "
                    f"projection and say how many heads there are, as in 'attention.out:input:head{head.number}of8'."
                )
        if head.number >= head.heads:
            raise InputError(f"Layer {name!r} has {head.heads} heads: choose from head0 to head{head.heads - 1}.")
        return replace(layer, reduction=head)


def choose_layer(model: nn.Module, layer: str | None, shapes: Mapping[str, str] | None = None) -> str:
    """The name of a submodule or of a method of one, with any parts. With none given, the only recurrent layer.

    `shapes` are those of the modules' results, for the list of candidates that a wrong name gets.
    """
    modules = dict(model.named_modules(remove_duplicate=False))
    if layer is None:
        recurrent = [name for name, module in model.named_modules() if _is_recurrent(module)]
        if len(recurrent) == 1:
            return _outside_torchscript(modules, recurrent[0])
        raise InputError(f"Say which layer to audit with layer=. {_candidates(modules, '', shapes or {})}")
    if not isinstance(layer, str):
        raise InputError(f"layer= takes the layer's name, such as 'rnn', and not a {type(layer).__name__}.")
    path, colon, parts = layer.partition(":")
    for name in (path, bare_name(path)):
        owner, _, method = name.rpartition(".")
        function = getattr(modules.get(owner), method, None)
        if name in modules or (owner in modules and callable(function) and not isinstance(function, nn.Module)):
            Layer.of(model, chosen := _outside_torchscript(modules, name) + colon + parts)
            return chosen
    raise InputError(f"The model has no layer {path!r}. {_candidates(modules, path, shapes or {})}")


def locate(model: nn.Module, layer: str) -> tuple[nn.Module, str]:
    """The module, and the method of it, that `layer` names."""
    path = layer.partition(":")[0]
    try:
        return model.get_submodule(path), "forward"
    except AttributeError:
        owner, _, method = path.rpartition(".")
        return model.get_submodule(owner), method


def described(model: nn.Module, name: str, reduced: str) -> str:
    """For the report. `reduced` says how the layer's values were made into units, if they were."""
    layer, (module, method) = Layer.of(model, name), locate(model, name)
    details = [type(module).__name__ + ("" if method == "forward" else f".{method}")]
    if isinstance(module, nn.RNNBase) and module.num_layers > 1 and not layer.input:
        which = "the top" if layer.depth is None else f"number {layer.depth}"
        details.append(f"{which} of its {module.num_layers} layers")
    if layer.cell:
        details.append("the cell state")
    if layer.input:
        details.append(f"the input of '{layer.path}'")
    subject = f"layer '{name}'" if name else "the network"
    return f"the states of {subject} ({', '.join(filter(None, [*details, reduced]))})"


def _candidates(modules: Mapping[str, nn.Module], wrong: str, shapes: Mapping[str, str]) -> str:
    """In a large model, those that share the most of the wrong name's path, and then the outermost."""

    def remoteness(name: str) -> tuple[int, int]:
        pairs = zip(name.split("."), wrong.split("."), strict=False)
        shared = next((at for at, (ours, theirs) in enumerate(pairs) if ours != theirs), name.count(".") + 1)
        return -min(shared, wrong.count(".")), name.count(".")

    names = [name for name in modules if name in shapes] or list(modules)
    nearest = set(sorted(names, key=remoteness)[:_LAYERS_LISTED])
    entries = [
        f"{name!r} ({type(modules[name]).__name__}) {shapes.get(name, '')}".strip() for name in names if name in nearest
    ]
    more = f", and {len(names) - len(nearest)} more" if len(names) > len(nearest) else ""
    guess = suggest(wrong, names) if more and wrong else ""
    if len(longer := [name for name in names if name.endswith(f".{wrong}")]) == 1:
        guess = f"Did you mean {longer[0]!r}?"
    return f"{guess if guess.startswith('Did') else ''} Choose from: {', '.join(entries)}{more}.".strip()


def _require_recurrent(layer: Layer, module: nn.Module, name: str) -> None:
    if layer.input:
        raise InputError(f"Layer {name!r} names both an input and a state. Give one of them.")
    if layer.cell and (not isinstance(module, nn.LSTM | nn.LSTMCell) or getattr(module, "bidirectional", False)):
        raise InputError(f"Layer {name!r} is not a one-way nn.LSTM or an nn.LSTMCell, so ':cell' cannot be read.")
    if layer.depth is not None and not isinstance(module, nn.RNNBase):
        raise InputError(f"Layer {name!r} is not an nn.RNN, GRU or LSTM. Name the lower layer's own module.")
    if isinstance(module, nn.RNNBase) and (layer.depth or 0) >= module.num_layers:
        raise InputError(f"Layer {name!r} has {module.num_layers} layers, which are numbered from layer0.")


def _head_count(module: nn.Module) -> int:
    owners = [*module.modules(), getattr(module, "config", None)]
    counts = (getattr(owner, name, None) for owner in owners for name in _HEAD_COUNTS)
    return next((count for count in counts if isinstance(count, int)), 0)


def _is_linear(module: nn.Module) -> bool:
    return getattr(getattr(module, "weight", None), "ndim", 0) == 2


def _is_recurrent(module: nn.Module) -> bool:
    if isinstance(module, torch.jit.ScriptModule):
        return module.original_name in _STOCK_LAYERS
    return isinstance(module, nn.RNNBase | nn.RNNCellBase)


def _outside_torchscript(modules: Mapping[str, nn.Module], layer: str) -> str:
    for name, module in modules.items():
        if isinstance(module, torch.jit.ScriptModule) and layer.startswith(f"{name}."):
            raise InputError(
                f"Layer {layer!r} is inside the TorchScript module {name!r}, whose inner calls cannot be seen. Put the "
                f"module that it was made from in its place, or audit its result with layer={name!r}."
            )
    return layer
