"""Untrained twins of a user's module: its step-0 weights, a factory's networks, or generic resets."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from inherited_learned.auditing.hooks import copy_of, seeded
from inherited_learned.errors import InputError, suggest

_ENOUGH_GIVEN = 3  # with this many sets of step-0 weights, their own spread is used
_NAMES_LISTED = 6
_FIX = "Pass untrained= with the step-0 weights or a function that builds a new network"
_GENERIC = (
    "The twins are generic resets, which may not be how this network was initialised; a better initialisation can "
    f"hold what they do not. {_FIX}."
)


@dataclass(frozen=True, eq=False)
class Twins:
    models: list[nn.Module]
    origin: str
    step_zero: int  # as in Subjects
    provisional: str
    notes: list[str]


def starts_of(trained: Sequence[nn.Module], start: Any) -> list[nn.Module]:
    """Each trained network with its own step-0 weights; or none, if `start` is None."""
    if start is None:
        return []
    entries = list(start) if isinstance(start, list | tuple) else [start]
    if len(entries) != len(trained):
        raise InputError(f"start= takes one set of step-0 weights for each model: {len(trained)}, not {len(entries)}.")
    for entry in entries:
        if not isinstance(entry, nn.Module | Mapping):
            raise InputError(
                f"start= takes a state dict or a module, not a {type(entry).__name__}. A factory goes in untrained=."
            )
    return [_at_step_zero(entry, model, trained) for entry, model in zip(entries, trained, strict=True)]


def twins_of(
    trained: Sequence[nn.Module],
    untrained: Any,
    frozen: Sequence[str],
    count: int,
    seed: int,
    starts: Sequence[nn.Module] = (),
) -> Twins:
    """The twins that `untrained` describes. Without it, the `starts` serve as its step-0 weights."""
    model = trained[0]
    entries = [] if untrained is None else list(untrained) if isinstance(untrained, list | tuple) else [untrained]
    factories = [entry for entry in entries if callable(entry) and not isinstance(entry, nn.Module)]
    given = [_at_step_zero(entry, model, trained) for entry in entries if not any(entry is each for each in factories)]
    if not entries:  # several networks may have been trained from one start
        given = [each for index, each in enumerate(starts) if not any(_same(each, other) for other in starts[:index])]
    if len(factories) > 1:
        raise InputError("untrained= takes one factory, alone or in a list with step-0 weights.")
    kept, notes = _matching(model, frozen), []
    origins = [f"{len(given)} with the step-0 weights"] * bool(given)
    fresh: list[nn.Module] = []
    if factories:
        fresh = [_built(factories[0], model, seed, index) for index in range(count)]
        origins.append(f"{count if given else 'all'} from the network's own initialiser")
    elif len(given) < _ENOUGH_GIVEN:
        fixed = [name for name, parameter in model.named_parameters() if not parameter.requires_grad]
        # If no parameter needs a gradient, they were all switched off after training, and that declares nothing.
        kept |= set(fixed if len(fixed) < len(list(model.parameters())) else [])
        fresh = [_reset(given[0] if given else model, kept, bool(given), seed, index) for index in range(count)]
        origins.append(f"{count if given else 'all'} by generic re-initialisation")
        constant = [name for name, _ in model.named_buffers() if name not in kept and not _is_running(name)]
        notes += [f"The generic twins keep these buffers: {_listed(constant)}."] if constant else []
    for twin in fresh:
        with torch.no_grad():
            for name, tensor in _tensors(twin).items():
                if name in kept:
                    tensor.copy_(_tensors(model)[name])
    if kept and fresh:
        notes.append(f"The fresh twins keep these frozen parts of the trained network: {_listed(sorted(kept))}.")
    if any(_same(twin, other) for index, twin in enumerate(given) for other in given[:index]):
        raise InputError("untrained= holds the same weights twice. Give each set once.")
    if fresh and _same(fresh[0], fresh[1]):
        fix = "The factory must not fix its own seed; it may take one as its argument." if factories else f"{_FIX}."
        raise InputError(f"The fresh twins all have the same weights. {fix}")
    if any(_same(twin, network) for twin in (*given, *starts) for network in trained):
        notes.append("The step-0 weights are the trained weights: was it trained, and were they saved before that?")
    generic = not factories and bool(fresh)
    provisional = "" if entries or starts else _GENERIC
    return Twins(given + fresh, " and ".join(origins), len(given) * generic, provisional, notes)


def with_gain(twin: nn.Module, gain: float, recurrent: str) -> nn.Module:
    """A copy in which every parameter or buffer whose name contains `recurrent` is multiplied by `gain`."""
    tuned = copy_of(twin)
    tensors = _tensors(tuned)
    if not (chosen := [tensor for name, tensor in tensors.items() if recurrent in name]):
        raise InputError(f"No weight's name contains {recurrent!r}: set recurrent=. {suggest(recurrent, tensors)}")
    for tensor in chosen:
        tensor.detach().mul_(gain)
    return tuned


def require_alike(other: Any, model: nn.Module, what: str) -> None:
    if not isinstance(other, nn.Module):
        raise InputError(f"{what} is a {type(other).__name__}, not a torch.nn.Module. For arrays, use audit_states.")
    ours, theirs = ({name: tuple(p.shape) for name, p in each.named_parameters()} for each in (model, other))
    for name in sorted(ours.keys() | theirs.keys()):
        if ours.get(name) != theirs.get(name):
            raise InputError(
                f"{what} is not the same architecture: its {name} is {theirs.get(name, 'missing')}, and the "
                f"model's is {ours.get(name, 'missing')}."
            )


def _tensors(model: nn.Module) -> dict[str, Tensor]:
    return dict(model.named_parameters()) | dict(model.named_buffers())


def _same(first: nn.Module, second: nn.Module) -> bool:
    def contents(model: nn.Module) -> list[Tensor]:
        loose = [value for module in model.modules() for value in vars(module).values() if isinstance(value, Tensor)]
        return [*_tensors(model).values(), *loose]

    return all(torch.equal(a.cpu(), b.cpu()) for a, b in zip(contents(first), contents(second), strict=False))


def _matching(model: nn.Module, frozen: Sequence[str]) -> set[str]:
    names, kept = list(_tensors(model)), set[str]()
    for part in [frozen] if isinstance(frozen, str) else frozen:
        if not (found := [name for name in names if f"{name}.".startswith(f"{part}.")]):
            raise InputError(f"frozen= names {part!r}, which the model lacks. {suggest(str(part), names)}")
        kept.update(found)
    return kept


def _at_step_zero(entry: Any, model: nn.Module, trained: Sequence[nn.Module]) -> nn.Module:
    if not isinstance(entry, nn.Module | Mapping):
        raise InputError(f"untrained= takes a state dict, a module or a factory, not a {type(entry).__name__}.")
    weights = entry.state_dict() if isinstance(entry, nn.Module) else entry
    live = {p.data_ptr() for each in trained for p in each.parameters() if p.requires_grad and p.numel()}
    if any(isinstance(tensor, Tensor) and tensor.data_ptr() in live for tensor in weights.values()):
        raise InputError(
            "The step-0 weights share their memory with the trained model, so training changed them too. "
            "Save them with copy.deepcopy(model.state_dict())."
        )
    if isinstance(entry, nn.Module):
        require_alike(entry, model, "The untrained network")
        return _placed_like(copy_of(entry), model)
    twin = copy_of(model)
    try:
        twin.load_state_dict(entry)
    except RuntimeError as error:
        raise InputError(f"The step-0 weights do not fit the model. {' '.join(str(error).split())}") from error
    return twin


def _built(factory: Callable[..., Any], model: nn.Module, seed: int, index: int) -> nn.Module:
    parameters = inspect.signature(factory).parameters.values()
    needed = [p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    if len(needed) > 1 or (needed and isinstance(factory, type) and needed != ["seed"]):
        raise InputError(f"The factory needs {', '.join(needed)}. Wrap it: untrained=lambda: Network(...).")
    with seeded(seed, 1, index) as drawn:
        twin = factory(*[drawn] * len(needed))
    require_alike(twin, model, "What the factory returned")
    return _placed_like(copy_of(twin), model)


def _placed_like(twin: nn.Module, model: nn.Module) -> nn.Module:
    like = next(model.parameters(), None)
    return twin if like is None else twin.to(like.device, like.dtype)


def _is_running(name: str) -> bool:
    return name.rpartition(".")[2].startswith(("running", "num_batches_tracked"))


@torch.no_grad()
def _reset(source: nn.Module, kept: set[str], at_step_zero: bool, seed: int, index: int) -> nn.Module:
    """What must change is first filled with NaN, so that nothing trained can slip through a partial reset."""
    twin, before = copy_of(source), _tensors(source)
    learnt = {*dict(twin.named_parameters()), *filter(_is_running, before)} - kept
    for name, tensor in _tensors(twin).items():
        if name in learnt and tensor.is_floating_point():
            tensor.fill_(torch.nan)
    with seeded(seed, 1, index):
        for module in reversed(list(twin.modules())):  # children first, as when they were built
            reset = getattr(module, "reset_parameters", None) or getattr(module, "_reset_parameters", None)
            with suppress(TypeError):  # there is none, or it needs arguments
                reset()  # type: ignore[misc]
        left = {name: tensor for name, tensor in _tensors(twin).items() if name in learnt and tensor.isnan().any()}
        if at_step_zero:  # its own values, in a new order
            for name, tensor in left.items():
                tensor.copy_(before[name].flatten()[torch.randperm(tensor.numel())].view(tensor.shape))
            return twin
    loose = [
        f"{path}.{name}".lstrip(".")
        for path, module in source.named_modules()
        for name, value in vars(module).items()
        if isinstance(value, Tensor) and value.is_leaf and value.requires_grad
    ]
    if left or loose:
        raise InputError(
            f"Cannot re-initialise {_listed([*left, *loose])}: no reset_parameters() covers it. {_FIX}; "
            "or, if it was never trained, name it in frozen=[...]."
        )
    return twin


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMES_LISTED]) + f" and {len(names) - _NAMES_LISTED} more" * (len(names) > _NAMES_LISTED)
