"""Listen to one layer of a module, and edit what it gives. Only copies are tapped, so the user's own never changes."""

import copy
import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from inherited_learned.errors import InputError, describe
from inherited_learned.models import seeding
from inherited_learned.models.model import StateEdit

_LAYERS_LISTED = 40


def copy_of(model: nn.Module) -> nn.Module:
    """In evaluation mode. Activity left on a module by its last call is detached, since deepcopy refuses it."""
    memo: dict[int, Any] = {}
    pending = [vars(module) for module in model.modules()]
    for value in pending:
        if isinstance(value, Tensor) and not value.is_leaf:
            memo[id(value)] = value.detach().clone()
        elif isinstance(value, dict | list | tuple):
            pending.extend(value.values() if isinstance(value, dict) else value)
    try:
        return copy.deepcopy(model, memo).eval()
    except (TypeError, RuntimeError) as error:
        fix = "Remove the attribute that holds it, or pass its states to audit_states."
        raise InputError(f"The model cannot be copied ({describe(error)}). {fix}") from error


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


def choose_layer(model: nn.Module, layer: str | None) -> str:
    """The name of a submodule, or of a method of one. With none given, the only recurrent layer."""
    modules = dict(model.named_modules(remove_duplicate=False))
    if layer is None:
        recurrent = [name for name, module in model.named_modules() if isinstance(module, nn.RNNBase | nn.RNNCellBase)]
        if len(recurrent) == 1:
            return recurrent[0]
    elif isinstance(layer, str):
        owner, _, method = layer.rpartition(".")
        if layer in modules or (owner in modules and callable(getattr(type(modules[owner]), method, None))):
            return layer
    else:
        raise InputError(f"layer= takes the layer's name, such as 'rnn', and not a {type(layer).__name__}.")
    names = [f"{name!r} ({type(module).__name__})" for name, module in modules.items()]
    listed = ", ".join(names[:_LAYERS_LISTED]) + ", ..." * (len(names) > _LAYERS_LISTED)
    cause = "Say which layer to audit with layer=." if layer is None else f"The model has no layer {layer!r}."
    raise InputError(f"{cause} Choose from: {listed}.")


def locate(model: nn.Module, layer: str) -> tuple[nn.Module, str]:
    """The module, and the method of it, that `layer` names."""
    try:
        return model.get_submodule(layer), "forward"
    except AttributeError:
        owner, _, method = layer.rpartition(".")
        return model.get_submodule(owner), method


def tap(model: nn.Module, layer: str, edit: StateEdit | None) -> list[Tensor | None]:
    """The list that will collect the layer's result at each call, after any edit."""
    module, method = locate(model, layer)
    call, heard = getattr(module, method), list[Tensor | None]()
    if edit and method == "forward" and type(module) in (nn.RNN, nn.GRU, nn.LSTM) and not module.bidirectional:
        call, edit = partial(_stepwise, call, bool(module.batch_first), edit), None

    def listening(*args: Any, **kwargs: Any) -> Any:
        result = call(*args, **kwargs)
        result = result if edit is None else _edited(result, edit)
        states = first_tensor(result)
        heard.append(None if states is None else states.clone())  # a later layer may work in place
        return result

    setattr(module, method, listening)
    # With a hook on any part of it, a transformer block calls its parts, rather than one fused kernel.
    module.register_forward_hook(lambda *_: None)
    return heard


def first_tensor(result: Any) -> Tensor | None:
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


def _stepwise(call: Callable[..., Any], batch_first: bool, edit: StateEdit, input: Any, hx: Any = None) -> Any:
    """Run a stock recurrent module a step at a time, with its top layer's state edited before it is carried on."""
    if isinstance(input, PackedSequence):
        return _edited(call(input, hx), edit)
    axis, outputs = int(batch_first and input.ndim == 3), []
    for step in input.split(1, dim=axis):
        hx = call(step, hx)[1]
        hidden = hx[0] if isinstance(hx, tuple) else hx
        hidden[-1] = edit(hidden[-1])
        outputs.append(hidden[-1])
    return torch.stack(outputs, dim=axis), hx
