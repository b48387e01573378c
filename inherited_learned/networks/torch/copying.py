"""Copies of a user's module that stand on their own, and a guard that keeps the original as it was.

`copy.deepcopy` alone will not do. It shares functions, so a closure over the original still reaches the original's
weights; it parts a parameter from its views; and it refuses a tensor that is part of an autograd graph.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import CellType, FunctionType, MethodType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from inherited_learned.errors import InputError, describe
from inherited_learned.networks.torch.contents import (
    SHARED,
    closure_of,
    contents,
    global_parts,
    is_weight,
    same_values,
    uncompiled,
    unwrapped,
)
from inherited_learned.networks.torch.memory import snapshots

Memo = dict[int, Any]  # deepcopy's: each object's copy, by the object's id
_HOOK_TABLES = ("_forward_pre_hooks", "_forward_pre_hooks_with_kwargs", "_forward_hooks", "_forward_hooks_with_kwargs")


def copy_of(model: nn.Module, instead_of: Sequence[nn.Module] = (), *, share_weights: bool = False) -> nn.Module:
    """A copy in evaluation mode, with nothing compiled or wrapped for parallel use.

    Where the model's functions refer to a part of a network in `instead_of`, they get the copy's part of that name.
    With `share_weights`, its parameters are views of the model's, which suits a model whose calls do not change them.
    """
    found = list(contents(model))
    try:
        with torch.no_grad():
            return _copy(model, found, instead_of, share_weights)
    except (TypeError, RuntimeError, copy.Error) as error:
        fix = "Remove the attribute that holds it, or pass its states to audit_states."
        raise InputError(f"The model cannot be copied ({describe(error)}). {fix}") from error


def answer_as_wrapped(bare: nn.Module) -> None:
    """Let `bare.module` be `bare`, for code that was written against the `DataParallel` around it."""
    if not hasattr(bare, "module"):
        vars(bare)["module"] = bare


@contextmanager
def restored(models: Sequence[nn.Module]) -> Iterator[None]:
    """Afterwards, undo what the user's own functions did to the models."""
    modules = [module for model in models for module in model.modules()]
    tables: list[Any] = [table for each in modules for table in (vars(each), each._parameters, each._buffers)]
    saved = [(table, dict(table)) for table in tables if isinstance(table, dict)]
    with snapshots(models) as tensors:
        try:
            yield
        finally:
            for tensor, snapshot in tensors:
                before = snapshot()
                if tensor.dtype != before.dtype or tensor.shape != before.shape:
                    tensor.data = before
                elif not same_values(tensor, before):
                    tensor.data.copy_(before)
            for table, entries in saved:
                _put_back(table, entries)


@contextmanager
def shared_state_restored(model: nn.Module) -> Iterator[None]:
    """Afterwards, put back the arrays, variables and containers that the model's functions share with its copies."""
    values = [value for _, value in contents(model) if not isinstance(value, (*SHARED, nn.Module, Tensor))]
    values += [vars(value) for value in values if isinstance(getattr(value, "__dict__", None), dict)]
    saved = [(value, value.copy()) for value in values if type(value) in (dict, list, np.ndarray)]
    cells = [
        (cell, closure_of(value)[name])
        for value in values
        if isinstance(value, FunctionType)
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        if name in closure_of(value)
    ]
    try:
        with restored([model]):
            yield
    finally:
        for cell, before in cells:
            cell.cell_contents = before
        for value, before in saved:
            if isinstance(value, dict):
                _put_back(value, before)
            elif isinstance(value, list):
                value[:] = before
            elif value.tobytes() != before.tobytes():
                value[...] = before


def _put_back(table: dict[Any, Any], entries: dict[Any, Any]) -> None:
    table.update(entries)
    for added in table.keys() - entries.keys():
        del table[added]


def _copy(model: nn.Module, found: list[tuple[str, Any]], instead_of: Sequence[nn.Module], share: bool) -> nn.Module:
    values = [value for _, value in found]
    memo: Memo = {id(value): value for value in values if isinstance(value, SHARED)}
    weights = [value for value in values if is_weight(value)] + list(model.buffers())
    memory = {_storage(weight) for weight in weights} - {0}
    memo |= _tensor_copies(values, memory, list(model.parameters()) if share else [])

    def is_part(value: Any) -> bool:
        """Only what leads to the network is copied out of a function. A list that a hook fills stays the user's."""
        return any(isinstance(each, nn.Module) or _storage(each) in memory for _, each in contents(value))

    def rebound(value: Any) -> Any:
        """What cannot be copied, such as a trainer, is shared. The test for leaks then shows whether that matters."""
        attempt = dict(memo)
        try:
            result = copy.deepcopy(value, attempt) if is_part(value) else value
        except (TypeError, RuntimeError, ValueError, copy.Error):
            return value
        memo.update(attempt)
        return result

    functions = [(value, _as_closure(value)) for value in values if _has_variables(value, is_part)]
    memo |= {id(function): _unbound(plain, is_part) for function, plain in functions}
    wrappers = [value for value in values if unwrapped(value) is not value]
    for wrapper in reversed(wrappers):  # the innermost first
        memo[id(wrapper)] = _bare_copy(wrapper, memo)
    copied = copy.deepcopy(model, memo)
    own = {name: memo[id(value)] for name, value in found if id(value) in memo}
    registered = {id(part) for part in (*model.modules(), *model.parameters(), *model.buffers())}
    for other in instead_of:
        for name, part in contents(other):
            if isinstance(part, nn.Module | Tensor) and name in own and id(part) not in registered:
                memo[id(part)] = own[name]
    for function, plain in functions:
        _bind(memo[id(function)], plain, rebound)
    for value in values:
        if isinstance(value, nn.Module) and memo.get(id(value), value) is not value:
            memo[id(value)].eval()
        if isinstance(value, torch.jit.ScriptModule) and id(value) in memo:  # its own copy forgets this
            for ours, theirs in zip(memo[id(value)].parameters(), value.parameters(), strict=True):
                ours.requires_grad_(theirs.requires_grad)
    return copied


def _bare_copy(wrapper: nn.Module, memo: Memo) -> nn.Module:
    bare = copy.deepcopy(unwrapped(wrapper), memo)
    for table in _HOOK_TABLES:
        if hooks := vars(wrapper).get(table):
            getattr(bare, table).update(copy.deepcopy(hooks, memo))
    if any(isinstance(each, nn.DataParallel | nn.parallel.DistributedDataParallel) for each in wrapper.modules()):
        answer_as_wrapped(bare)
    return bare


def _storage(value: Any) -> int:
    """Where the memory behind a tensor, or behind an array that was taken from one, begins. Otherwise 0."""
    value = _base(value)
    ordinary = type(value) in (Tensor, nn.Parameter) and value.layout == torch.strided
    return value.untyped_storage().data_ptr() if ordinary else 0


def _base(value: Any) -> Any:
    while isinstance(value, np.ndarray):
        value = value.base
    return value


def _tensor_copies(values: Sequence[Any], memory: set[int], shared: Sequence[Tensor]) -> Memo:
    """Views of a weight stay views of its copy, and results that were kept from a call leave their graph."""
    memo: Memo = {}
    storages = {address: each.untyped_storage() for each in shared if (address := _storage(each))}
    for value in values:
        if (address := _storage(value)) in memory:
            if address not in storages:
                storages[address] = _base(value).untyped_storage().clone()
            memo[id(value)] = _view_like(value, storages[address], address)
        elif isinstance(value, Tensor) and is_lazy(value):
            lazy: Any = type(value)
            memo[id(value)] = lazy(value.requires_grad, value.device, value.dtype)
        elif isinstance(value, Tensor) and (not value.is_leaf or value.layout != torch.strided):
            clone = value.detach().clone()
            memo[id(value)] = nn.Parameter(clone, value.requires_grad) if isinstance(value, nn.Parameter) else clone
    return memo


def _view_like(value: Tensor | np.ndarray, storage: torch.UntypedStorage, address: int) -> Tensor | np.ndarray:
    if isinstance(value, np.ndarray):
        buffer = torch.empty(0, dtype=torch.uint8).set_(storage).numpy()
        return np.ndarray(value.shape, value.dtype, buffer, value.ctypes.data - address, value.strides)
    view = torch.empty(0, dtype=value.dtype, device=value.device)
    view.set_(storage, value.storage_offset(), value.shape, value.stride())
    if isinstance(value, nn.Parameter):
        view = nn.Parameter(view, value.requires_grad)
    vars(view).update(vars(value))
    return view.requires_grad_(value.is_leaf and value.requires_grad)


def _has_variables(value: Any, is_part: Callable[[Any], bool]) -> bool:
    """Whether it is a function, or a method made from one, that leads to the network by a route of its own."""
    if isinstance(value, MethodType):
        return bool(getattr(value, "__closure__", None)) and is_part(value.__func__)
    return isinstance(value, FunctionType) and is_part(value)


def _as_closure(function: FunctionType | MethodType) -> Any:
    """The function itself; or, for a method or a compiled function, a plain closure over what it was made from."""
    if isinstance(function, MethodType):
        unbound, owner = function.__func__, function.__self__
        return lambda *args, **kwargs: unbound(owner, *args, **kwargs)
    original = uncompiled(function)
    return (lambda *args, **kwargs: original(*args, **kwargs)) if original else function


def _unbound(function: FunctionType, is_part: Callable[[Any], bool]) -> FunctionType:
    """A copy with empty cells for the network's parts. Those may hold the function, so they are copied later."""
    parts = {name for name, value in closure_of(function).items() if is_part(value)}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    namespace = dict(function.__globals__) if global_parts(function) else function.__globals__
    closure = tuple(CellType() if name in parts else cell for name, cell in cells)
    return FunctionType(function.__code__, namespace, function.__name__, None, closure)


def _bind(unbound: FunctionType, function: FunctionType, copied: Callable[[Any], Any]) -> None:
    for ours, theirs in zip(unbound.__closure__ or (), function.__closure__ or (), strict=True):
        if ours is not theirs:
            ours.cell_contents = copied(theirs.cell_contents)
    unbound.__globals__.update({name: copied(value) for name, value in global_parts(function).items()})
    unbound.__defaults__ = tuple(map(copied, function.__defaults__ or ()))
    unbound.__kwdefaults__ = {name: copied(value) for name, value in (function.__kwdefaults__ or {}).items()}
    vars(unbound).update({name: copied(value) for name, value in vars(function).items()})
