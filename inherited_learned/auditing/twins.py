"""Untrained twins of a user's module: its step-0 weights, a factory's networks, or generic resets."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import psutil
import torch
from torch import nn
from torch.nn.parameter import is_lazy

from inherited_learned.auditing.capture import Replayer, joint_trial
from inherited_learned.auditing.contents import bare_name, listed, registered_tensors, same_values, tensors_of
from inherited_learned.auditing.copying import copy_of, restored
from inherited_learned.auditing.hooks import seeded
from inherited_learned.auditing.leaks import require_untrained
from inherited_learned.auditing.libraries import library_factory
from inherited_learned.auditing.resets import pruning_masks, reset_copy, shuffle
from inherited_learned.auditing.step_zero import at_step_zero, lazy_names, placed_like, require_alike
from inherited_learned.auditing.weights import Origin, TrainedWeights, Twin
from inherited_learned.errors import InputError, suggest

_ENOUGH_GIVEN = 3  # with this many sets of step-0 weights, their own spread is used
_SPARE_COPIES = 2
_FIX = "Pass untrained= with the step-0 weights or a function that builds a new network"
_GENERIC = (
    "The twins are generic resets, which may not be how this network was initialised; a better initialisation can "
    f"hold what they do not. {_FIX}."
)


@dataclass(frozen=True, eq=False)
class Twins:
    """The untrained networks of one audit, and what its report must say of them."""

    models: list[nn.Module]
    starts: list[nn.Module]  # each trained network with its own step-0 weights; or none
    origin: str
    step_zero: int  # as in Subjects
    provisional: str
    notes: list[str]


def twins_of(
    models: Sequence[nn.Module],
    trained: TrainedWeights,
    replayers: Sequence[Replayer],
    untrained: Any,
    start: Any,
    count: int,
) -> Twins:
    """The twins that `untrained` describes, each kind tested for leaks. Without it, `start` takes its place.

    `models` are the audit's copies of the networks in `trained`. The test covers the layer of every replayer.
    """
    replayer = replayers[0]
    model, seed = models[0], replayer.seed
    factory, entries = _sorted_out(untrained)
    drawn = count if factory or len(entries) < _ENOUGH_GIVEN else 0
    _require_memory(model, drawn + len(entries) + len(_as_list(start)))
    starts = _starts(start, models, trained)
    given = [_given(entry, model, trained, seed, index) for index, entry in enumerate(entries)]
    if any(_same(first.network, second.network) for first, second in combinations(given, 2)):
        raise InputError("untrained= holds the same weights twice. Give each set once.")
    if not factory and not given:  # several networks may have been trained from one start
        given = [each for at, each in enumerate(starts) if not any(_same(each.network, b.network) for b in starts[:at])]
    origins = [f"{len(given)} with the step-0 weights"] if given else []
    how_many, kept, notes = count if given else "all", trained.declared, []
    fresh: list[Twin] = []
    if factory:
        fresh = _built(factory, model, trained, replayer, count)
        origins.append(f"{how_many} from the network's own initialiser")
    elif len(given) < _ENOUGH_GIVEN and (library := library_factory(model)):
        with suppress(InputError, TypeError):  # a model that was altered after it was built gets generic resets
            fresh, factory = _built(library[0], model, trained, replayer, count), library[0]
            origins.append(f"{how_many} {library[1]}")
    if not factory and len(given) < _ENOUGH_GIVEN:
        kept |= trained.fixed
        fresh = [_reset(given[0] if given else None, model, trained, seed, index) for index in range(count)]
        origins.append(f"{how_many} by generic re-initialisation")
        masks = [] if given else [name for name in pruning_masks(model) if name not in kept]
        if masks:
            notes.append(
                f"Pruning may have followed training, so the twins' masks are drawn at random: {listed(masks)}."
            )
        if constant := [name for name, _ in model.named_buffers() if name not in {*kept, *trained.learnt, *masks}]:
            notes.append(f"The generic twins keep these buffers: {listed(constant)}.")
    for twin in fresh:
        _take(twin.network, model, kept)
    if kept and fresh:
        notes.append(f"The fresh twins keep these frozen parts of the trained network: {listed(sorted(kept))}.")
    tested = dict.fromkeys([*starts, *given, *fresh[:2]])
    taken = {name for twin in tested for name in require_untrained(twin, trained, joint_trial(replayers))}
    if fresh and not factory:  # these have a note already
        taken -= {*kept, *dict(model.named_buffers())}
    if taken:
        notes.append(
            f"The twins' states depend on these tensors of the trained network, which are taken to be constants: "
            f"{listed(sorted(taken))}. If training changed one, the twins are not untrained."
        )
    if fresh and _same(fresh[0].network, fresh[1].network):
        fix = "The factory must not fix its own seed; it may take one as its argument." if factory else f"{_FIX}."
        raise InputError(f"The fresh twins all have the same weights. {fix}")
    if any(_same(twin.network, network, registered_tensors) for twin in (*given, *starts) for network in models):
        notes.append("The step-0 weights are the trained weights: was it trained, and were they saved before that?")
    return Twins(
        models=[twin.network for twin in given + fresh],
        starts=[twin.network for twin in starts],
        origin=" and ".join(origins),
        step_zero=len(given) if fresh and not factory else 0,
        provisional="" if factory or given else _GENERIC,
        notes=notes,
    )


def with_gain(twin: nn.Module, gain: float, recurrent: str) -> nn.Module:
    """A copy in which every parameter or buffer whose name contains `recurrent` is multiplied by `gain`."""
    tuned = copy_of(twin)
    tensors, masks = registered_tensors(tuned), pruning_masks(tuned)
    if not (chosen := [tensor for name, tensor in tensors.items() if recurrent in name and name not in masks]):
        raise InputError(f"No weight's name contains {recurrent!r}: set recurrent=. {suggest(recurrent, tensors)}")
    for tensor in chosen:
        tensor.detach().mul_(gain)
    return tuned


def _require_memory(model: nn.Module, networks: int) -> None:
    """All the untrained networks are held at once, and making one takes room for a few more."""
    each = sum(weights.nbytes for weights in model.parameters() if weights.is_cpu and not is_lazy(weights))
    if (needed := each * (networks + _SPARE_COPIES)) > (free := psutil.virtual_memory().available):
        most = free // each - _SPARE_COPIES
        fix = f"Use at most {most}, with twins=" if most >= 2 else "Save each network's states, and use audit_states"
        raise InputError(
            f"The model's weights take {each / 1e9:.2f} GB, so {networks} untrained networks need {needed / 1e9:.1f} "
            f"GB, and {free / 1e9:.1f} GB of memory is free. {fix}."
        )


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def _starts(start: Any, models: Sequence[nn.Module], trained: TrainedWeights) -> list[Twin]:
    entries = _as_list(start)
    if start is not None and len(entries) != len(models):
        raise InputError(f"start= takes one set of step-0 weights for each model: {len(models)}, not {len(entries)}.")
    for entry in entries:
        if not isinstance(entry, nn.Module | Mapping):
            fix = "A factory goes in untrained=." if callable(entry) else "Load a file with torch.load first."
            raise InputError(f"start= takes a state dict or a module, not a {type(entry).__name__}. {fix}")
    return [at_step_zero(entry, model, trained) for entry, model in zip(entries, models, strict=False)]


def _sorted_out(untrained: Any) -> tuple[Callable[..., Any] | None, list[Any]]:
    """The factory, if there is one, and the sets of step-0 weights."""
    factories, weights = [], []
    for entry in _as_list(untrained):
        if isinstance(entry, nn.Module | Mapping):
            weights.append(entry)
        elif callable(entry):
            factories.append(entry)
        else:
            raise InputError(f"untrained= takes a state dict, a module or a factory, not a {type(entry).__name__}.")
    if len(factories) > 1:
        raise InputError("untrained= takes one factory, alone or in a list with step-0 weights.")
    return next(iter(factories), None), weights


def _given(entry: Any, model: nn.Module, trained: TrainedWeights, seed: int, index: int) -> Twin:
    """A twin with step-0 weights. Those that a lazy layer had not yet drawn are drawn now."""
    twin = at_step_zero(entry, model, trained)
    lazy = lazy_names(entry)
    if not (unset := {name for name in twin.copied - trained.declared if bare_name(name) in lazy}):
        return twin
    with seeded(seed, 2, index):
        network, left = reset_copy(twin.network, unset)
    return replace(twin, network=network, copied=twin.copied - unset | left)


def _built(
    factory: Callable[..., Any], model: nn.Module, trained: TrainedWeights, replayer: Replayer, count: int
) -> list[Twin]:
    parameters = inspect.signature(factory).parameters.values()
    needed = [p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    if len(needed) > 1 or (needed and isinstance(factory, type) and needed != ["seed"]):
        raise InputError(f"The factory needs {', '.join(needed)}. Wrap it: untrained=lambda: Network(...).")
    twins = []
    with restored(trained.models) as changed:
        for index in range(count):
            with seeded(replayer.seed, 1, index) as drawn:
                built = factory(*[drawn] * len(needed))
            if not isinstance(built, nn.Module):
                raise InputError(f"What the factory returned is a {type(built).__name__}, not a torch.nn.Module.")
            network = copy_of(built, trained.models)
            require_alike(network, model, "What the factory returned")
            replayer.materialise(placed_like(network, model), index)
            require_alike(network, model, "What the factory returned")
            twins.append(Twin(network, Origin.FACTORY, frozenset(trained.shared_with(tensors_of(built).items()))))
        if names := changed():
            raise InputError(
                f"The factory changed the trained model's {listed(names)}, now put back. It must build every part "
                "anew, or work on a copy.deepcopy of it."
            )
    return twins


def _reset(given: Twin | None, model: nn.Module, trained: TrainedWeights, seed: int, index: int) -> Twin:
    """A generic reset of the step-0 weights if there are some, and otherwise of the trained model."""
    names = trained.learnt - trained.fixed
    with seeded(seed, 1, index):
        network, left = reset_copy(given.network if given else model, names)
        tensors = registered_tensors(network)
        # What no reset covers gets its own step-0 values in a new order.
        masks = [name for name in pruning_masks(network) if name not in trained.declared]
        shuffled = [name for name in tensors if name in left] if given else masks
        for name in shuffled:
            shuffle(tensors[name])
    drawn = names - left
    copied = given.copied if given else frozenset(tensors_of(network).keys() - set(masks))
    return Twin(network, Origin.RESET, copied - drawn)


@torch.no_grad()
def _take(twin: nn.Module, model: nn.Module, names: frozenset[str]) -> None:
    """Give the twin the model's values of the named tensors."""
    ours, theirs = tensors_of(twin), tensors_of(model)
    for name in names & theirs.keys():
        unpruned = name.removesuffix("_orig")
        if name in ours and not same_values(ours[name], theirs[name]):
            ours[name].copy_(theirs[name])
        elif name not in ours and unpruned in ours:
            ours[unpruned].copy_(theirs[name] * theirs[f"{unpruned}_mask"])


def _same(first: nn.Module, second: nn.Module, held: Callable[[nn.Module], Mapping[str, Any]] = tensors_of) -> bool:
    ours, theirs = held(first), held(second)
    return all(same_values(ours[name], theirs[name]) for name in ours.keys() & theirs.keys())
