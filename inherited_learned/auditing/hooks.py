"""Listen to one layer of a module, and edit what it gives. Only copies are tapped, so the user's own never changes."""

import copy
import random
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence
from torch.overrides import TorchFunctionMode

from inherited_learned.auditing.contents import bare_name, listed
from inherited_learned.errors import InputError
from inherited_learned.models import seeding
from inherited_learned.models.model import StateEdit

_LAYERS_LISTED = 40
_STOCK_LAYERS = ("RNN", "GRU", "LSTM", "RNNCell", "GRUCell", "LSTMCell")
_STOCK_KERNELS = (torch.rnn_tanh, torch.rnn_relu, torch.gru, torch.lstm)


@contextmanager
def seeded(*key: int) -> Iterator[int]:
    """Seed every global generator that a model might draw from, and put each back afterwards."""
    seed = int(np.random.SeedSequence(key).generate_state(1)[0] >> 1)
    devices = list(range(torch.cuda.device_count())) if torch.cuda.is_initialized() else []
    with seeding.seeded(seed), torch.random.fork_rng(devices=devices):  # the first also keeps other threads out
        numpy_state, python_state = np.random.get_state(), random.getstate()
        try:
            if devices:
                torch.cuda.manual_seed_all(seed)
            np.random.seed(seed)
            random.seed(seed)
            yield seed
        finally:
            np.random.set_state(numpy_state)
            random.setstate(python_state)


def eagerly() -> AbstractContextManager[Any]:
    """Run compiled functions as plain Python, since each copy of a model would be compiled anew."""
    return torch.compiler.set_stance("force_eager") if "torch._dynamo" in sys.modules else nullcontext()


def choose_layer(model: nn.Module, layer: str | None) -> str:
    """The name of a submodule, or of a method of one. With none given, the only recurrent layer."""
    modules = dict(model.named_modules(remove_duplicate=False))
    if layer is None:
        recurrent = [name for name, module in model.named_modules() if _is_recurrent(module)]
        if len(recurrent) == 1:
            return _outside_torchscript(modules, recurrent[0])
    elif isinstance(layer, str):
        for name in (layer, bare_name(layer)):
            owner, _, method = name.rpartition(".")
            function = getattr(modules.get(owner), method, None)
            if name in modules or (owner in modules and callable(function) and not isinstance(function, nn.Module)):
                return _outside_torchscript(modules, name)
    else:
        raise InputError(f"layer= takes the layer's name, such as 'rnn', and not a {type(layer).__name__}.")
    names = [f"{name!r} ({type(module).__name__})" for name, module in modules.items()]
    choices = ", ".join(names if len(names) <= _LAYERS_LISTED else [*names[:_LAYERS_LISTED], "..."])
    cause = "Say which layer to audit with layer=." if layer is None else f"The model has no layer {layer!r}."
    raise InputError(f"{cause} Choose from: {choices}.")


def locate(model: nn.Module, layer: str) -> tuple[nn.Module, str]:
    """The module, and the method of it, that `layer` names."""
    try:
        return model.get_submodule(layer), "forward"
    except AttributeError:
        owner, _, method = layer.rpartition(".")
        return model.get_submodule(owner), method


def tap(model: nn.Module, layer: str, edit: StateEdit | None, *, stepwise: bool = False) -> list[Tensor | None]:
    """The list that will collect the layer's result at each call, after any edit.

    With `stepwise`, the edit is made inside the layer's stock recurrence: see `gives_its_recurrent_state`.
    """
    module, method = locate(model, layer)
    call, heard = getattr(module, method), list[Tensor | None]()

    def listening(*args: Any, **kwargs: Any) -> Any:
        with _Recurrence(edit) if edit and stepwise else nullcontext():
            result = call(*args, **kwargs)
        if edit and not stepwise:
            result = _edited(result, edit)
        states = first_tensor(result)
        heard.append(None if states is None else states.clone())  # a later layer may work in place
        return result

    vars(module)[method] = listening
    # With a hook on any part of it, a transformer block calls its parts, rather than one fused kernel.
    nn.Module.register_forward_hook(module, lambda *_: None)
    return heard


def gives_its_recurrent_state(model: nn.Module, layer: str, run: Callable[[nn.Module], Any]) -> bool:
    """Whether the layer is an `nn.RNN`, `GRU` or `LSTM`, of any subclass, whose result is the state that it carries on.

    A subclass may transform that state before it returns it, and a lesion fitted to the one does not suit the other.
    The model is tapped, and given to `run`.
    """
    module, method = locate(model, layer)
    if not isinstance(module, nn.RNNBase):
        return False
    call, recurrence = getattr(module, method), _Recurrence(None)

    def watched(*args: Any, **kwargs: Any) -> Any:
        with recurrence:
            return call(*args, **kwargs)

    vars(module)[method] = watched
    heard = tap(model, layer, None)
    run(model)
    if not recurrence.results or any(states is None for states in heard):
        return False
    inner, outer = _sorted_by_unit(recurrence.results), _sorted_by_unit(heard)
    return inner.shape == outer.shape and torch.allclose(inner, outer, rtol=0, atol=0, equal_nan=True)


def hooked_parts(model: nn.Module) -> list[str]:
    """The modules on which the user has put forward hooks. Weight norm's and the like are PyTorch's own."""
    names = [
        repr(name) if name else "the model"
        for name, module in model.named_modules()
        if any(map(_is_users, (*module._forward_pre_hooks.values(), *module._forward_hooks.values())))
    ]
    everywhere = nn.modules.module._global_forward_hooks or nn.modules.module._global_forward_pre_hooks
    return [*names, "every module"] if everywhere else names


def hook_notes(model: nn.Module, twins: list[nn.Module]) -> list[str]:
    """What the report says of the user's own hooks."""
    if not (parts := hooked_parts(model)):
        return []
    note = (
        f"Your own forward hooks are active, on {listed(parts)}. They run in the audit, and may change its results; "
        "the states are read before any hook on the layer's own result."
    )
    if any(hooked_parts(twin) != parts for twin in twins):
        note += " Some twins lack them: register them in the factory too, or remove them from the model."
    return [note]


def first_tensor(result: Any) -> Tensor | None:
    """The first tensor in a result, which may be packed, or nested in tuples, lists and dicts."""
    if isinstance(result, PackedSequence):
        return pad_packed_sequence(result, batch_first=True)[0]
    if isinstance(result, tuple | list | Mapping) and len(result):
        return first_tensor(next(iter(result.values() if isinstance(result, Mapping) else result)))
    return result if isinstance(result, Tensor) else None


def _edited(result: Any, edit: StateEdit) -> Any:
    """A cell may return its state twice, as its output and as its memory. Both are then edited."""
    if isinstance(result, PackedSequence):
        return result._replace(data=edit(result.data))
    if isinstance(result, tuple | list) and isinstance(result[0], PackedSequence):
        return (_edited(result[0], edit), *result[1:])
    old = first_tensor(result)
    assert old is not None
    new = edit(old)

    def swapped(value: Any) -> Any:
        if isinstance(value, dict):
            changed = copy.copy(value)
            for key, entry in value.items():
                changed[key] = swapped(entry)
            return changed
        if isinstance(value, tuple | list):
            return getattr(value, "_make", type(value))([swapped(entry) for entry in value])
        return new if value is old else value

    return swapped(result)


def _is_users(hook: Any) -> bool:
    return not str(getattr(hook, "__module__", "")).startswith("torch.")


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


def _sorted_by_unit(results: list[Any]) -> Tensor:
    """Each unit's values, whatever the order of the batch and time axes."""
    return torch.cat([each.reshape(-1, each.shape[-1]) for each in results]).double().sort(dim=0).values


class _Recurrence(TorchFunctionMode):
    """Meets the kernel that a stock recurrent module calls, and keeps its results or runs it a step at a time."""

    def __init__(self, edit: StateEdit | None) -> None:
        super().__init__()
        self.edit, self.results = edit, list[Tensor]()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # The arguments are (inputs, state, weights, ..., bidirectional, batch_first). Packed inputs have two axes.
        if func not in _STOCK_KERNELS or kwargs or args[0].ndim != 3 or args[-2]:
            return func(*args, **(kwargs or {}))
        if self.edit is None:
            result = func(*args)
            self.results.append(result[0].clone())
            return result
        inputs, state, *settings = args
        axis, outputs = int(args[-1]), []
        for step in inputs.split(1, dim=axis):
            _, hidden, *cell = func(step, state, *settings)
            hidden[-1] = self.edit(hidden[-1])  # the top layer's, before it is carried on
            outputs.append(hidden[-1])
            state = (hidden, *cell) if cell else hidden
        return torch.stack(outputs, dim=axis), hidden, *cell
