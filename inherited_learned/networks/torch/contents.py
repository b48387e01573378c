"""Everything that a module holds, by name: registered or not, and in lists, helper objects and closures too."""

import dis
import inspect
import io
import logging
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from torch import Tensor, nn, strided
from torch.nn.parameter import is_lazy

# These belong to the process, and not to a model: they are neither searched nor copied.
SHARED = (type, ModuleType, logging.Logger, io.IOBase, type(threading.Lock()), type(threading.RLock()))
_SCALARS = (str, bytes, int, float, complex, np.generic, type(None))
_WRAPPER_NAMES = ("_orig_mod", "module")
_NAMES_LISTED = 6


def unwrapped(value: Any) -> Any:
    """The module inside any wrappers of `torch.compile`, `DataParallel` and `DistributedDataParallel`."""
    if not isinstance(value, nn.Module):
        return value
    if "_orig_mod" in value._modules:
        return unwrapped(value._orig_mod)
    for wrapper in (nn.DataParallel, nn.parallel.DistributedDataParallel):
        if isinstance(value, wrapper) and type(value).forward is wrapper.forward:
            return unwrapped(value.module)
    return value


def uncompiled(function: FunctionType) -> Any:
    """What `torch.compile` made this function from, or None if it did not make it."""
    made_by_compile = function.__globals__.get("__name__", "").startswith("torch._dynamo")
    return getattr(function, "_torchdynamo_orig_callable", None) if made_by_compile else None


def bare_name(name: str) -> str:
    """A dotted name without the parts that wrappers add."""
    return ".".join(part for part in name.split(".") if part not in _WRAPPER_NAMES)


def contents(root: Any) -> Iterator[tuple[str, Any]]:
    """Each object that `root` leads to, once, with a dotted name. What is registered has its name in the state dict."""
    seen: dict[int, Any] = {}
    registered, others = deque([("", root)]), deque[tuple[str, Any]]()
    while registered or others:
        name, value = (registered or others).popleft()
        if isinstance(value, _SCALARS) or id(value) in seen:
            continue
        seen[id(value)] = value
        yield name, value
        if unwrapped(value) is not value:
            registered.appendleft((name, unwrapped(value)))
            others.extend(_named(name, [*value._forward_pre_hooks.items(), *value._forward_hooks.items()]))
            continue
        if isinstance(value, nn.Module):
            registered.extend(_named(name, [*value._parameters.items(), *value._buffers.items()]))
            registered.extend(_named(name, value._modules.items()))
        others.extend(_named(name, _members(value)))


def tensors_of(model: nn.Module) -> dict[str, Tensor]:
    """Every tensor that the model holds, apart from those of lazy layers that have not run."""
    return {name: value for name, value in contents(model) if isinstance(value, Tensor) and not is_lazy(value)}


def arrays_of(model: nn.Module) -> dict[str, np.ndarray]:
    """Every NumPy array of real numbers that the model holds."""
    return {name: each for name, each in contents(model) if isinstance(each, np.ndarray) and each.dtype.kind == "f"}


def registered_tensors(model: nn.Module) -> dict[str, Tensor]:
    """The parameters and buffers, apart from those of lazy layers that have not run."""
    return {name: each for name, each in (*model.named_parameters(), *model.named_buffers()) if not is_lazy(each)}


def is_weight(value: Any) -> bool:
    """Whether an optimiser could have trained it."""
    return isinstance(value, nn.Parameter) or (isinstance(value, Tensor) and value.is_leaf and value.requires_grad)


def span(tensor: Tensor) -> range:
    """The addresses of the memory that holds a tensor's values. MPS gives none, so there they are made up."""
    if is_lazy(tensor) or not tensor.numel():
        return range(0)
    if tensor.layout != strided:
        return range(id(tensor), id(tensor) + 1)
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    if tensor.is_mps:  # a storage's pointer tells it from others, but does not say where its values lie
        first = (tensor.untyped_storage().data_ptr() << 64) + int(tensor.storage_offset()) * tensor.element_size()
    else:
        first = tensor.data_ptr()
    return range(first, first + (last + 1) * tensor.element_size())


def overlap(first: range, second: range) -> bool:
    """Whether two spans of memory have an address in common."""
    return max(first.start, second.start) < min(first.stop, second.stop)


def same_values(first: Tensor, second: Tensor) -> bool:
    """Exact equality, wherever the tensors live, with NaN equal to NaN."""
    first, second = first.detach().cpu().to_dense(), second.detach().cpu().to_dense()
    if first.dtype == second.dtype and first.equal(second):
        return True
    return first.shape == second.shape and bool(((first == second) | (first.isnan() & second.isnan())).all())


def closure_of(function: FunctionType) -> dict[str, Any]:
    """The variables that a function closes over, apart from those that are still unset."""
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            variables[name] = cell.cell_contents
    return variables


def global_parts(function: FunctionType) -> dict[str, Any]:
    """The modules, tensors and bound methods among the global variables that a function names."""
    codes = [function.__code__]
    for code in codes:
        codes.extend(constant for constant in code.co_consts if isinstance(constant, CodeType))
    named = {name: function.__globals__.get(name) for code in codes for name in code.co_names}
    return {
        name: value
        for name, value in named.items()
        if isinstance(value.__self__ if isinstance(value, MethodType) else value, nn.Module | Tensor)
        and name in _loaded_globals(codes)
    }


def listed(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    more = len(names) - _NAMES_LISTED
    return ", ".join(names[:_NAMES_LISTED]) + (f" and {more} more" if more > 0 else "")


def _loaded_globals(codes: Sequence[CodeType]) -> set[str]:
    return {step.argval for code in codes for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}


def _named(owner: str, members: Iterable[tuple[Any, Any]]) -> list[tuple[str, Any]]:
    return [(f"{owner}.{key}".strip("."), value) for key, value in members if not isinstance(value, _SCALARS)]


def _members(value: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, (*SHARED, Tensor, np.ndarray)):
        return ()
    if isinstance(value, MethodType):
        return [("", value.__self__), ("", value.__func__ if getattr(value, "__closure__", None) else None)]
    if isinstance(value, partial):
        return [("", value.func), *enumerate(value.args), *value.keywords.items()]
    if isinstance(value, FunctionType):
        if original := uncompiled(value):
            return [("", original)]
        variables = closure_of(value) | global_parts(value) | (value.__kwdefaults__ or {})
        return [*variables.items(), *enumerate(value.__defaults__ or ()), *vars(value).items()]
    members = list(getattr(value, "__dict__", {}).items())
    if isinstance(value, dict):
        members += [(key if isinstance(key, str | int) else at, each) for at, (key, each) in enumerate(value.items())]
    elif isinstance(value, list | tuple | set | frozenset | deque):
        members += enumerate(value)
    elif hasattr(type(value), "__slots__"):
        slots = inspect.getmembers(type(value), inspect.ismemberdescriptor)
        members += [(name, getattr(value, name, None)) for name, _ in slots]
    return members
