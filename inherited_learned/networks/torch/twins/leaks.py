"""The direct test that a twin is untrained: no trained weight or running statistic affects its states.

The twin is run while every tensor that PyTorch reads is recorded, by whatever route it came. It is then run again for
each one that may come from training, with other values handed to the operations in its place. Nothing is written to.
"""

import traceback
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from inherited_learned.errors import InputError
from inherited_learned.networks.torch.capture.replayer import differ
from inherited_learned.networks.torch.contents import arrays_of, listed, overlap, same_values, span, tensors_of
from inherited_learned.networks.torch.copying import copy_of
from inherited_learned.networks.torch.placement import HALF
from inherited_learned.networks.torch.twins.weights import Origin, TrainedWeights, Twin, fingerprint, fixed_weights

StatesOf = Callable[[nn.Module], np.ndarray]  # runs the very module that it is given on a few episodes
Copy = Callable[[nn.Module], nn.Module]  # gives a copy to run, which may share the weights
_OURS = (str(Path(torch.__file__).parent), str(Path(__file__).parent))
_TRIED_SINGLY = 6  # each try is a run of the twin
_IF_FROZEN = "or, if it was never trained, name it in frozen=[...]."
_FIXES = {
    Origin.RESET: (
        "Cannot re-initialise {names}: no reset_parameters() covers it. Pass untrained= with the step-0 weights or a "
        f"function that builds a new network; {_IF_FROZEN}"
    ),
    Origin.STEP_ZERO: (
        "The step-0 weights do not cover {names}, so a twin would keep its trained value. Before training, register it "
        "as a parameter, buffer or submodule, and call a lazy model once. Failing that, pass only untrained=, with a "
        f"function that builds a new network; {_IF_FROZEN}"
    ),
    Origin.FACTORY: (
        "The factory's networks have the trained values of {names}. It must build every part anew and load no "
        f"checkpoint; {_IF_FROZEN}"
    ),
}


class Holder(Enum):
    """Whose a tensor is."""

    TRAINED = auto()
    TWIN = auto()
    NEITHER = auto()


@dataclass(frozen=True)
class Source:
    """A tensor that was there before the run, and that the run read."""

    holder: Holder
    name: str
    tensor: Tensor = field(compare=False)
    place: str = field(compare=False)  # the user's line that first read it


def require_untrained(twin: Twin, trained: TrainedWeights, states_of: StatesOf, copy: Copy) -> list[str]:
    """Refuse a twin whose states depend on training. Gives what else it takes from the trained network, for a note."""
    states, sources = _traced(copy(twin.network), trained, states_of)

    def matter(altered: Collection[Source]) -> bool:
        return bool(altered) and differ(states, _traced(copy(twin.network), trained, states_of, altered)[0])

    suspects = _suspects(sources, twin, trained)
    if matter(suspects):
        leaks = list(islice((each for each in suspects if matter([each])), _TRIED_SINGLY))
        raise InputError(_refusal(leaks or suspects, twin, trained))
    _require_fresh_arrays(twin, trained, states_of)
    taken = [each for each in sources if each not in suspects and _is_taken(each, twin, trained)]
    taken = [each for each in taken if fingerprint(each.tensor)]
    groups = [[each] for each in taken] if len(taken) <= _TRIED_SINGLY else [taken]
    return [each.name for group in groups if matter(group) for each in group]


def require_nothing_trained(twin: Twin, trained: TrainedWeights) -> None:
    """Without episodes to run it on, refuse a twin that so much as holds a tensor which may come from training."""
    tensors = tensors_of(twin.network)
    trained_values = _trained_values(twin, trained)
    buffers = {name for name, each in twin.network.named_buffers() if each.is_floating_point() and fingerprint(each)}
    unknown = twin.copied & (trained.learnt | buffers) - trained.declared - trained.fixed
    loaded = {
        name
        for name in tensors.keys() & trained.learnt - trained.fixed
        if _fingerprints(tensors[name], trained) & trained_values
    }
    if names := sorted(unknown | loaded):
        fix = _FIXES[twin.origin].replace("the step-0 weights or ", "")
        raise InputError(fix.format(names=listed(names)))


def unmoved_statistics(
    network: nn.Module, trained: TrainedWeights, states_of: StatesOf, estimated: Collection[str]
) -> list[str]:
    """The running statistics that training moved, that are still constants in a twin, and that its states depend on."""
    if not (names := trained.running - set(estimated)):
        return []
    ours, theirs = _held(network), _held(trained.models[0])
    unmoved = [
        name
        for name in sorted(names & ours.keys() & theirs.keys())
        if ours[name].is_floating_point() and len(ours[name].unique()) == 1
        if not same_values(ours[name], theirs[name])
    ]
    if not unmoved:
        return []
    altered = copy_of(network)
    held = _held(altered)
    for name in unmoved:
        if overlap(span(held[name]), span(ours[name])):  # it could not be copied, so it must not be written to
            return unmoved
        held[name].copy_(_other_values(held[name]))
    return unmoved if differ(states_of(copy_of(network)), states_of(altered)) else []


def _held(network: nn.Module) -> dict[str, Tensor]:
    """Its tensors, and views of those arrays that PyTorch can view."""
    arrays = {name: each for name, each in arrays_of(network).items() if each.flags.carray}
    tensors = {name: tensor.detach() for name, tensor in tensors_of(network).items()}
    return {name: torch.from_numpy(array) for name, array in arrays.items()} | tensors


def _require_fresh_arrays(twin: Twin, trained: TrainedWeights, states_of: StatesOf) -> None:
    """Running statistics may be held in NumPy, where no read can be traced. They are changed in a copy instead."""
    own = arrays_of(twin.network)
    for name, values in arrays_of(trained.models[0]).items():
        if name not in trained.learnt or name not in own or not np.array_equal(own[name], values):
            continue
        if np.isin(values, (0, 1)).all():  # as running statistics begin
            continue
        if own[name] is not values:
            altered = copy_of(twin.network)
            array = arrays_of(altered)[name]
            array[...] = _other_values(torch.tensor(array)).numpy()
            if not differ(states_of(copy_of(twin.network)), states_of(altered)):
                continue
        raise InputError(_FIXES[twin.origin].format(names=name))


class _Reads(TorchDispatchMode):
    """Records the tensors that operations read and that no operation made, and alters some of them on their way in."""

    def __init__(self, held: list[tuple[Holder, str, range]], altered: Collection[Source]) -> None:
        super().__init__()
        self.held, self.altered = held, altered
        self.sources: dict[range, Source] = {}
        self.made: set[int] = set()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        from_python = func is torch.ops.aten.lift_fresh.default  # as `torch.tensor` and `from_numpy` call it
        args, kwargs = tree_map_only(Tensor, lambda each: self._read(each, from_python), (args, kwargs or {}))
        result = func(*args, **kwargs)
        given = {_storage(each) for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)}
        self.made |= {_storage(each) for each in tree_leaves(result) if isinstance(each, Tensor)} - given
        return result

    def _read(self, tensor: Tensor, from_python: bool) -> Tensor:
        if not tensor.is_floating_point() or _storage(tensor) in self.made or not (memory := span(tensor)):
            return tensor
        if memory not in self.sources:
            owners = [(holder, name) for holder, name, held in self.held if overlap(memory, held)]
            owners += [(each.holder, each.name) for held, each in self.sources.items() if overlap(memory, held)]
            if from_python and not owners:
                self.made.add(_storage(tensor))
                return tensor
            place = _users_line()
            holder, name = owners[0] if owners else (Holder.NEITHER, f"a tensor of shape {tuple(tensor.shape)}{place}")
            self.sources[memory] = Source(holder, name, tensor, place)
        if self.sources[memory] not in self.altered:
            return tensor
        other = _other_values(tensor)
        self.made.add(_storage(other))
        return other


def _traced(
    network: nn.Module, trained: TrainedWeights, states_of: StatesOf, altered: Collection[Source] = ()
) -> tuple[np.ndarray, list[Source]]:
    own = tensors_of(network)  # held until the end, so that no new tensor takes the address of one
    held = [(Holder.TRAINED, name, span(tensor)) for name, tensor in trained.tensors]
    held += [(Holder.TWIN, name, span(tensor)) for name, tensor in own.items()]
    with _Reads(held, altered) as reads:
        states = states_of(network)
    return states, list(reads.sources.values())


def _suspects(sources: list[Source], twin: Twin, trained: TrainedWeights) -> list[Source]:
    """The sources that hold the results of training, or seem to."""
    changing = trained.learnt - trained.fixed
    weights = [(name, tensor) for name, tensor in trained.tensors if name in changing]
    trained_values = _trained_values(twin, trained)
    read = {each.name for each in sources}
    unread = {_size(name, tensor) for name, tensor in weights if name not in read}
    switched_off = not any(tensor.requires_grad for _, tensor in trained.tensors)

    def is_suspect(source: Source) -> bool:
        name, tensor = source.name, source.tensor
        if name in trained.declared or name in trained.fixed:
            return False
        if source.holder is Holder.NEITHER:
            if tensor.requires_grad or (switched_off and isinstance(tensor, nn.Parameter)):
                return True
        elif source.holder is Holder.TRAINED or name in twin.copied:
            # A model that reads a tensor, and never a weight of that size, has cached what it made of the weight.
            cached = _size(name, tensor) in unread and fingerprint(tensor)
            if name in changing or name in trained.computed or cached:
                return True
        return bool(_fingerprints(tensor, trained) & trained_values)

    return list(dict.fromkeys(filter(is_suspect, sources)))


def _trained_values(twin: Twin, trained: TrainedWeights) -> set[bytes]:
    """The fingerprints that this twin may not have."""
    values = trained.fingerprints
    if twin.origin is Origin.FACTORY:  # it may say for itself that a part is fixed
        fixed = fixed_weights(twin.network) - twin.copied - trained.following
        values = {(name, value) for name, value in values if name not in fixed}
    else:  # training may have left a weight as it began
        own = tensors_of(twin.network)
        values = values - {(name, value) for name in own for value in _fingerprints(own[name], trained)}
    return {value for _, value in values if value}


def _fingerprints(tensor: Tensor, trained: TrainedWeights) -> set[bytes]:
    """As it is, and as the trained model would hold it, if that was rounded to half precision."""
    halves = {each.dtype for _, each in trained.tensors if each.dtype in HALF}
    return {fingerprint(tensor), *(fingerprint(tensor.to(dtype)) for dtype in halves)}


def _is_taken(source: Source, twin: Twin, trained: TrainedWeights) -> bool:
    if source.name in trained.declared:
        return False
    if source.holder is not Holder.TWIN or source.name in twin.copied:
        return True
    fixed = [tensor for name, tensor in trained.tensors if name == source.name and name in trained.fixed]
    return twin.origin is Origin.FACTORY and any(same_values(source.tensor, tensor) for tensor in fixed)


def _refusal(leaks: list[Source], twin: Twin, trained: TrainedWeights) -> str:
    first = leaks[0]
    names = listed([each.name for each in leaks if each.holder is first.holder])
    if first.holder is Holder.TRAINED:
        return (
            f"A twin's states depend on the trained model's own {names}{first.place}. Reach it through self, or "
            f"through the model that forward= is given, and not through another variable; {_IF_FROZEN}"
        )
    if first.holder is Holder.NEITHER:
        return (
            f"A twin's states depend on {first.name}, which may have been trained and is no part of the model. Make "
            "it a submodule or parameter, and reach it through self; or, if it was never trained, call "
            "requires_grad_(False) on it."
        )
    if first.name in trained.learnt or twin.origin is Origin.FACTORY:
        return _FIXES[twin.origin].format(names=names)
    return (
        f"A twin's states depend on {names}, which the model seems to have computed from its trained weights and kept. "
        "Clear it before the audit, or compute it at each call, or pass only untrained=, with a function that builds "
        "a new network; or, if training had no part in it, name it in frozen=[...]."
    )


def _size(name: str, tensor: Tensor) -> tuple[str, ...] | tuple[int, ...]:
    """A matrix's shape in any order. Vectors are often alike by chance, so a vector's includes its owner's name."""
    return tuple(sorted(tensor.shape)) if tensor.ndim > 1 else (name.rpartition(".")[0], str(tensor.numel()))


def _other_values(tensor: Tensor) -> Tensor:
    """Neither a multiple nor a shift, which a normalisation would undo; and a variance stays positive."""
    if tensor.layout != torch.strided:
        return tensor * 2
    wave = torch.arange(1, tensor.numel() + 1).sin().view(tensor.shape).to(tensor)
    return torch.empty_like(tensor).copy_(tensor * (1.5 + wave / 2) + (1 - wave) / 4)


def _storage(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr() if tensor.layout == torch.strided else id(tensor)


def _users_line() -> str:
    frames = [frame for frame in traceback.extract_stack() if not frame.filename.startswith(_OURS[0])]
    while frames and frames[-1].filename == __file__:
        frames.pop()
    frame = frames[-1]
    if frame.filename.startswith(_OURS):
        return ""
    code = f": {frame.line}" if frame.line else ""
    return f" (read in {frame.name}, line {frame.lineno} of {Path(frame.filename).name}{code})"
