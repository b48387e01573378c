"""Which of a network's tensors training can have changed, and a twin's record of where its own came from."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any, Self

import numpy as np
from torch import Tensor, nn

from inherited_learned.errors import InputError, suggest
from inherited_learned.networks.torch.contents import (
    arrays_of,
    bare_name,
    contents,
    is_weight,
    overlap,
    same_values,
    span,
    tensors_of,
)
from inherited_learned.networks.torch.copying import shared_state_restored
from inherited_learned.networks.torch.memory import checksums, differing
from inherited_learned.networks.torch.placement import audit_copy
from inherited_learned.networks.torch.twins.resemblance import followers
from inherited_learned.networks.torch.twins.resets import power_vectors

Trial = Callable[[nn.Module], Any]  # runs the very module that it is given on a few episodes
_RUNNING = ("running", "moving_", "num_batches_tracked")
_VALUES_AT_ONCE = 2**16


class Origin(Enum):
    """How a twin was made."""

    STEP_ZERO = auto()
    FACTORY = auto()
    RESET = auto()


@dataclass(frozen=True, eq=False)
class Twin:
    """An untrained network. `copied` names the tensors that it holds only because a trained network held them."""

    network: nn.Module
    origin: Origin
    copied: frozenset[str] = frozenset()
    shuffled: frozenset[str] = frozenset()  # tensors that were not drawn, but only put in a new order


Recipe = Callable[[], Twin]  # gives the same twin at each call


@dataclass(frozen=True, eq=False)
class TrainedWeights:
    """The user's trained networks, and their tensors sorted by name into kinds."""

    models: Sequence[nn.Module]  # the user's own objects, which are only read
    tensors: Sequence[tuple[str, Tensor]]  # of all the models
    learnt: frozenset[str]  # weights and running statistics, less those that are declared
    running: frozenset[str]  # the running statistics among them
    frozen: tuple[str, ...]  # as the user named them
    declared: frozenset[str]  # the tensors of those parts
    fixed: frozenset[str]  # weights that need no gradient, and show no sign of training
    following: frozenset[str]  # weights that need no gradient, in a model where training changes such weights
    computed: frozenset[str]  # results of autograd, states that are carried on, and copies or averages of weights

    @classmethod
    def of(cls, models: Sequence[nn.Module], frozen: Sequence[str], trial: Trial | None) -> Self:
        """Sort the tensors of the first model, whose names the others share. Without a trial, nothing is run."""
        tensors = tensors_of(models[0])
        names = [*tensors, *arrays_of(models[0])]
        parts = tuple(map(str, [frozen] if isinstance(frozen, str) else frozen))
        declared = _declared(names, parts)
        weights = {name for name, tensor in tensors.items() if is_weight(tensor)}
        running = {name for name in names if name.rpartition(".")[2].lstrip("_").startswith(_RUNNING)}
        computed = {name for name, tensor in tensors.items() if not tensor.is_leaf}
        if trial and set(names) - weights:
            carried = _changed_by_call(models[0], trial)
            running |= _changed_by_call(models[0], trial, training=True) - carried
            computed |= {name for name in carried & tensors.keys() if len(tensors[name].unique()) > 1}
        elif not trial:
            running |= power_vectors(models[0])

        fixed = fixed_weights(models[0])
        trainable = [tensors[name] for name in weights - fixed]
        spans = [span(tensors[name]) for name in weights]
        others = {
            name
            for name in tensors.keys() - weights - running
            if not any(overlap(span(tensors[name]), memory) for memory in spans)  # a view is the weight itself
        }
        follow = followers({name: tensors[name] for name in (fixed | others) - declared}, trainable)
        # If one such weight is a copy or an average of a trained one, then needing no gradient declares nothing.
        following = fixed - declared if follow & fixed else set()
        return cls(
            models=models,
            tensors=[entry for model in models for entry in tensors_of(model).items()],
            learnt=frozenset((weights | running) - declared),
            running=frozenset(running - declared),
            frozen=parts,
            declared=frozenset(declared),
            fixed=frozenset(fixed - following),
            following=frozenset(following),
            computed=frozenset(computed | follow & others),
        )

    @cached_property
    def fingerprints(self) -> set[tuple[str, bytes]]:
        """Of each tensor that training can have changed, with its name."""
        return {(name, fingerprint(tensor)) for name, tensor in self.tensors if name in self.learnt - self.fixed}

    def checked_against(self, step_zero: Sequence[Recipe]) -> Self:
        """With a weight taken to be fixed only if some of the step-0 weights, where there are any, have its values."""
        if not (step_zero and self.fixed):
            return self
        unchanged = set(self.fixed & self.declared)
        for recipe in step_zero:
            before = tensors_of(recipe().network)
            for name, tensor in self.tensors:
                if name in self.fixed and (name not in before or same_values(before[name].to(tensor), tensor)):
                    unchanged.add(name)
            del before
        return replace(self, fixed=frozenset(unchanged))

    def shared_with(self, tensors: Iterable[tuple[str, Any]]) -> list[str]:
        """The names of those tensors that share memory with a trained weight or running statistic."""
        changing = self.learnt - self.fixed
        spans = [span(tensor) for name, tensor in self.tensors if name in changing]
        theirs = {name: span(tensor) for name, tensor in tensors if isinstance(tensor, Tensor)}
        return [name for name, memory in theirs.items() if any(overlap(memory, other) for other in spans)]


def fixed_weights(model: nn.Module) -> set[str]:
    """Those that need no gradient. If none needs one, all were switched off after training, which declares nothing."""
    weights = {name: tensor for name, tensor in tensors_of(model).items() if is_weight(tensor)}
    if not any(parameter.requires_grad for parameter in list(model.parameters()) or weights.values()):
        return set()
    return {name for name, tensor in weights.items() if not tensor.requires_grad}


def fingerprint(tensor: Tensor) -> bytes:
    """Of the values, in any order. Empty for zeros, ones, masks and identity matrices, which many networks share."""
    values, total, varied = tensor.detach().to_dense().cpu().flatten(), 0, False
    blocks = values.split(_VALUES_AT_ONCE) if len(values) else ()
    few = np.zeros(0)
    for block in blocks:
        sizes = block.abs().double().numpy()
        if not varied:
            few = np.union1d(few, sizes)
            varied = len(few) > 2
        # The sum of a hash of each value, which wraps around.
        bits = sizes.view(np.uint64)
        bits ^= bits >> np.uint64(29)
        bits *= np.uint64(0xBF58476D1CE4E5B9)
        bits ^= bits >> np.uint64(32)
        total += int(bits.sum())
    return f"{len(values)} {total % 2**64}".encode() if varied else b""


def _declared(names: Iterable[str], parts: Sequence[str]) -> set[str]:
    declared = set[str]()
    for part in parts:
        found = [name for name in names if f"{name}.".startswith(f"{part}.")]
        found = found or [name for name in names if f"{name}.".startswith(f"{bare_name(part)}.")]
        if not found:
            raise InputError(f"frozen= names {part!r}, which the model lacks. {suggest(part, names)}")
        declared.update(found)
    return declared


def _changed_by_call(model: nn.Module, trial: Trial, *, training: bool = False) -> set[str]:
    """A running statistic, whatever it is called, is a tensor that a call changes in training mode alone."""
    network = audit_copy(model)
    theirs = {id(value) for _, value in contents(model)}
    for _, value in contents(network):
        if isinstance(value, nn.Module) and id(value) not in theirs:
            value.training = training
    before = checksums(network)
    with shared_state_restored(model):
        with suppress(Exception):  # in training mode a model may need more than its inputs, such as targets
            trial(network)
        return set(differing(before, checksums(network)))
