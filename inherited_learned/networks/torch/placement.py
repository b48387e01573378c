"""Where the audit's copies of a model run, and in what precision: never in half precision, and never on MPS.

Half precision rounds away the faint traces that an untrained network holds, and training would get the credit for them.
MPS has no float64.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from inherited_learned.networks.torch.contents import registered_tensors, tensors_of
from inherited_learned.networks.torch.copying import answer_as_wrapped, copy_of
from inherited_learned.networks.torch.memory import is_large

HALF = (torch.float16, torch.bfloat16)
_UNFIT_DEVICES = ("mps",)
_MOVED = "_audit_moved"  # marks a copy whose code may still ask for the precision or the device that it was moved from


def audit_copy(model: nn.Module) -> nn.Module:
    """A copy with half precision made float32, and MPS the CPU. A large model's is a view of any other weights.

    So it must never be written to, and only its own copies may be run.
    """
    network = copy_of(model, share_weights=is_large(model))
    _move(network, model)
    return network


def placed_like(network: nn.Module, source: nn.Module, model: nn.Module) -> nn.Module:
    """The network, a copy of the user's `source`, with the devices and the precision of the audit's copy `model`."""
    if vars(model).get("module") is model:
        answer_as_wrapped(network)
    _move(network, source)
    if _MOVED in vars(model):
        vars(network)[_MOVED] = True
    theirs = {name.removesuffix("_orig"): tensor for name, tensor in registered_tensors(model).items()}
    for name, tensor in registered_tensors(network).items():
        like = theirs.get(name.removesuffix("_orig"), tensor)
        if (like.device, like.dtype) != (tensor.device, tensor.dtype):
            tensor.data = tensor.data.to(like)
    return network


def keep_from_rounding(model: nn.Module, tried: nn.Module, trial: Callable[[nn.Module], Any]) -> None:
    """If the audit's copy computes in half precision despite its weights, as under autocast, make it stop.

    `tried` is a copy of it to spare, and `trial` runs the very module that it is given.
    """

    def listen(module: nn.Module, inputs: Any, result: Any) -> None:
        if any(isinstance(each, Tensor) and each.dtype in HALF for each in tree_leaves((inputs, result))):
            vars(model)[_MOVED] = True

    for module in tried.modules():
        nn.Module.register_forward_hook(module, listen)
    trial(tried)


def as_placed(model: nn.Module) -> AbstractContextManager[Any]:
    """To call a copy in. If it was moved, code that asks for half precision gets float32, and for MPS the CPU."""
    return _Redirection() if _MOVED in vars(model) else nullcontext()


class _Redirection(TorchDispatchMode):
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if kwargs.get("dtype") in HALF:
            kwargs["dtype"] = torch.float32
        if getattr(kwargs.get("device"), "type", None) in _UNFIT_DEVICES:
            kwargs["device"] = torch.device("cpu")
        if not func._schema.is_mutable:  # a tensor from outside the model was not moved with it
            args, kwargs = tree_map_only(Tensor, _moved, (args, kwargs))
        return func(*args, **kwargs)


def _moved(tensor: Tensor) -> Tensor:
    if tensor.device.type in _UNFIT_DEVICES:
        tensor = tensor.cpu()
    return tensor.float() if tensor.dtype in HALF else tensor


def _move(network: nn.Module, source: nn.Module) -> None:
    """In place, apart from the tensors that could not be copied, which are still the user's."""
    theirs = {id(tensor) for tensor in tensors_of(source).values()}
    for tensor in tensors_of(network).values():
        if tensor.dtype in HALF or tensor.device.type in _UNFIT_DEVICES:
            vars(network)[_MOVED] = True
            if id(tensor) not in theirs:
                tensor.data = _moved(tensor.data)
