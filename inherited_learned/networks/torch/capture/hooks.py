"""Listen to one layer of a module, and edit what it gives. Only copies are tapped, so the user's own never changes."""

import copy
import random
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import fields, is_dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence

from inherited_learned.models import seeding
from inherited_learned.models.model import StateEdit
from inherited_learned.networks.torch.capture.layers import Layer, locate
from inherited_learned.networks.torch.capture.layouts import Layout
from inherited_learned.networks.torch.capture.recurrence import InnerTap, Recurrence
from inherited_learned.networks.torch.contents import listed

Hear = Callable[[Any], None]  # is given the layer's result at each call, and must copy what it keeps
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
    model: nn.Module,
    name: str,
    *,
    edit: StateEdit | None = None,
    hear: Hear | None = None,
    layout: Layout | None = None,
    stepwise: bool = False,
) -> None:
    """Edit the layer's states at each call, and then tell `hear` of its result. A model may be tapped at many layers.

    `layout` says which calls count, and which tensor is edited; by default every call, and the first tensor.
    With `stepwise`, the edit is made inside the layer's stock recurrence.
    """
    layer, index = Layer.of(model, name), layout.result if layout else 0
    if layout and layout.period > 1:
        edit, hear = _at_one_call(edit, hear, layout)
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
        result = _edited(result, index, edit) if edit else result
        if hear:
            hear(result)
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


def hooked_parts(model: nn.Module) -> list[str]:
    """The modules on which the user has put forward hooks. Weight norm's and the like are PyTorch's own."""
    names = [
        repr(name) if name else "the model"
        for name, module in model.named_modules()
        if any(map(_is_users, (*module._forward_pre_hooks.values(), *module._forward_hooks.values())))
    ]
    everywhere = nn.modules.module._global_forward_hooks or nn.modules.module._global_forward_pre_hooks
    return [*names, "every module"] if everywhere else names


def hook_notes(model: nn.Module, twins: Iterable[nn.Module]) -> list[str]:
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
    """The first tensor in a result: see `tensors_in`."""
    return next(map(_unpacked, _leaves(result)), None)


def tensors_in(result: Any) -> list[Tensor]:
    """In order, from tuples, lists, dicts and dataclasses. A packed sequence is padded to `(batch, time, ...)`."""
    if isinstance(result, Tensor):
        return [result]
    return [_unpacked(leaf) for leaf in _leaves(result)]


def _entries(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, tuple | list):
        return dict(enumerate(value))
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in fields(value)}
    return {}


def _leaves(result: Any) -> Iterator[Tensor | PackedSequence]:
    if isinstance(result, Tensor | PackedSequence):
        yield result
    else:
        for entry in _entries(result).values():
            yield from _leaves(entry)


def _unpacked(leaf: Tensor | PackedSequence) -> Tensor:
    return pad_packed_sequence(leaf, batch_first=True)[0] if isinstance(leaf, PackedSequence) else leaf


def _edited(result: Any, index: int, edit: StateEdit) -> Any:
    """A cell may return its state twice, or a slice of it as its output. Those follow the edit."""
    if isinstance(result, Tensor):
        return edit(result)
    old = list(_leaves(result))[index]
    new: Any = edit(_unpacked(old))
    if isinstance(old, PackedSequence):
        by_length = new if old.sorted_indices is None else new[old.sorted_indices]
        running = torch.arange(len(new)) < old.batch_sizes[:, None]
        new = old._replace(data=by_length.transpose(0, 1)[running])

    def swapped(value: Any) -> Any:
        if value is old:
            return new
        if isinstance(value, Tensor) and value._base is old and value._base.is_contiguous():
            whole = new.contiguous()
            return whole.as_strided(value.shape, value.stride(), whole.storage_offset() + value.storage_offset())
        if isinstance(value, Tensor | PackedSequence) or not _entries(value):
            return value
        if isinstance(value, tuple | list):
            return getattr(value, "_make", type(value))([swapped(entry) for entry in value])
        changed = copy.copy(value)
        for key, entry in _entries(value).items():
            if isinstance(value, dict):
                changed[key] = swapped(entry)
            elif not isinstance(value, Mapping):
                object.__setattr__(changed, key, swapped(entry))  # a dataclass may be frozen
        return changed

    return swapped(result)


def _at_one_call(edit: StateEdit | None, hear: Hear | None, layout: Layout) -> tuple[StateEdit | None, Hear]:
    """Both act only at the layout's own call. A call is over when its result is heard."""
    count = 0

    def edit_one(states: Tensor) -> Tensor:
        return edit(states) if edit and count % layout.period == layout.call else states

    def hear_one(result: Any) -> None:
        nonlocal count
        wanted = count % layout.period == layout.call
        count += 1
        if hear and wanted:
            hear(result)

    return edit_one if edit else None, hear_one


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
