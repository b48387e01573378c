"""Listen to one layer of a module, and edit what it gives. Only copies are tapped, so the user's own never changes."""

import copy
import random
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from inherited_learned.auditing.contents import listed
from inherited_learned.auditing.layers import Layer, locate
from inherited_learned.auditing.recurrence import InnerTap, Recurrence
from inherited_learned.models import seeding
from inherited_learned.models.model import StateEdit

Hear = Callable[[Tensor | None], None]  # is given the states at each call, and must copy what it keeps
_RECURRENCE = "_audit_recurrence"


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


def tap(
    model: nn.Module, name: str, *, edit: StateEdit | None = None, hear: Hear | None = None, stepwise: bool = False
) -> None:
    """Edit the layer's states at each call, and then tell `hear` of them. A model may be tapped at many layers.

    With `stepwise`, the edit is made inside the layer's stock recurrence: see `gives_its_recurrent_state`.
    """
    layer = Layer.of(model, name)
    module, method = locate(model, layer.path)
    # With a hook on any part of it, a transformer block calls its parts, rather than one fused kernel.
    nn.Module.register_forward_hook(module, lambda *_: None)
    for part in model.modules():
        if isinstance(part, nn.TransformerEncoder):  # its nested tensors have no shape to read
            part.use_nested_tensor = False
    if layer.inner:
        depth = -1 if layer.depth is None else layer.depth
        _recurrence_of(module, method).taps.append(InnerTap(depth, layer.cell, edit, hear))
        return
    if edit and stepwise:
        _recurrence_of(module, method).taps.append(InnerTap(-1, False, edit, None))
        edit = None
    call = getattr(module, method)

    def visit(result: Any) -> Any:
        result = _edited(result, edit) if edit else result
        if hear:
            hear(first_tensor(result))
        return result

    def tapped(*args: Any, **kwargs: Any) -> Any:
        if layer.input and args:
            return call(visit(args[0]), *args[1:], **kwargs)
        if layer.input:
            return call(**visit(kwargs))
        if layer.unmixed:
            return _with_heads_apart(module, lambda: visit(call(*args, **kwargs)))
        return visit(call(*args, **kwargs))

    vars(module)[method] = tapped


def gives_its_recurrent_state(model: nn.Module, name: str, run: Callable[[nn.Module], Any]) -> bool:
    """Whether the layer is an `nn.RNN`, `GRU` or `LSTM`, of any subclass, whose result is the state that it carries on.

    A subclass may transform that state before it returns it, and a lesion fitted to the one does not suit the other.
    The model is tapped, and given to `run`.
    """
    layer, (module, method) = Layer.of(model, name), locate(model, name)
    if not isinstance(module, nn.RNNBase) or module.bidirectional or layer.inner or layer.input:
        return False
    carried, heard = list[Tensor](), list[Tensor | None]()
    _recurrence_of(module, method).taps.append(InnerTap(-1, False, None, lambda each: carried.append(each.clone())))
    tap(model, name, hear=lambda each: heard.append(None if each is None else each.clone()))
    run(model)
    if not carried or any(states is None for states in heard):
        return False
    inner, outer = _sorted_by_unit(carried), _sorted_by_unit(heard)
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


def _recurrence_of(module: nn.Module, method: str) -> Recurrence:
    """All the taps inside one module share it, since each kernel can be taken apart only once."""
    if _RECURRENCE not in vars(module):
        call, recurrence = getattr(module, method), Recurrence()

        def within(*args: Any, **kwargs: Any) -> Any:
            with recurrence:
                return call(*args, **kwargs)

        vars(module).update({method: within, _RECURRENCE: recurrence})
    return vars(module)[_RECURRENCE]


def _with_heads_apart(attention: Any, call: Callable[[], Any]) -> Any:
    """`nn.MultiheadAttention` never calls its output projection, so it gets the identity, and is projected here."""
    mixer = attention.out_proj
    identity = torch.eye(len(mixer.weight)).to(mixer.weight)
    vars(attention)["out_proj"] = SimpleNamespace(weight=identity, bias=torch.zeros_like(identity[0]))
    try:
        heads, *rest = call()
    finally:
        vars(attention)["out_proj"] = mixer
    return nn.functional.linear(heads, mixer.weight, mixer.bias), *rest


def _sorted_by_unit(results: list[Any]) -> Tensor:
    """Each unit's values, whatever the order of the batch and time axes."""
    return torch.cat([each.reshape(-1, each.shape[-1]) for each in results]).double().sort(dim=0).values
