"""Which of a network's tensors training can have changed, and a twin's record of where its own came from."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Self

import torch
from torch import Tensor, nn

from inherited_learned.auditing.contents import (
    arrays_of,
    bare_name,
    contents,
    is_weight,
    overlap,
    same_values,
    span,
    tensors_of,
)
from inherited_learned.auditing.copying import copy_of, shared_state_restored
from inherited_learned.errors import InputError, suggest

Trial = Callable[[nn.Module], Any]  # runs the very module that it is given on a few episodes
_RUNNING = ("running", "moving_", "num_batches_tracked")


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


@dataclass(frozen=True, eq=False)
class TrainedWeights:
    """The user's trained networks, and their tensors sorted by name into kinds."""

    models: Sequence[nn.Module]  # the user's own objects, which are only read
    tensors: Sequence[tuple[str, Tensor]]  # of all the models
    learnt: frozenset[str]  # weights and running statistics, less those that are declared
    declared: frozenset[str]  # named in frozen=
    fixed: frozenset[str]  # weights that need no gradient
    computed: frozenset[str]  # kept from a call: results of autograd, and states that are carried on

    @classmethod
    def of(cls, models: Sequence[nn.Module], frozen: Sequence[str], trial: Trial) -> Self:
        """Sort the tensors of the first model, whose names the others share."""
        tensors = tensors_of(models[0])
        names = [*tensors, *arrays_of(models[0])]
        declared = _declared(names, frozen)
        weights = {name for name, tensor in tensors.items() if is_weight(tensor)}
        running = {name for name in names if name.rpartition(".")[2].lstrip("_").startswith(_RUNNING)}
        computed = {name for name, tensor in tensors.items() if not tensor.is_leaf}
        if set(names) - weights:
            carried = _changed_by_call(models[0], trial)
            running |= _changed_by_call(models[0], trial, training=True) - carried
            computed |= {name for name in carried & tensors.keys() if len(tensors[name].unique()) > 1}
        return cls(
            models=models,
            tensors=[entry for model in models for entry in tensors_of(model).items()],
            learnt=frozenset((weights | running) - declared),
            declared=frozenset(declared),
            fixed=frozenset(fixed_weights(models[0])),
            computed=frozenset(computed),
        )

    def shared_with(self, tensors: Iterable[tuple[str, Any]]) -> list[str]:
        """The names of those tensors that share memory with a trained weight or running statistic."""
        spans = [span(tensor) for name, tensor in self.tensors if name in self.learnt - self.fixed]
        theirs = {name: span(tensor) for name, tensor in tensors if isinstance(tensor, Tensor)}
        return [name for name, memory in theirs.items() if any(overlap(memory, other) for other in spans)]


def fixed_weights(model: nn.Module) -> set[str]:
    """Those that need no gradient. If none needs one, all were switched off after training, which declares nothing."""
    weights = {name: tensor for name, tensor in tensors_of(model).items() if is_weight(tensor)}
    if not any(parameter.requires_grad for parameter in list(model.parameters()) or weights.values()):
        return set()
    return {name for name, tensor in weights.items() if not tensor.requires_grad}


def _declared(names: Iterable[str], frozen: Sequence[str]) -> set[str]:
    declared = set[str]()
    for part in map(str, [frozen] if isinstance(frozen, str) else frozen):
        found = [name for name in names if f"{name}.".startswith(f"{part}.")]
        found = found or [name for name in names if f"{name}.".startswith(f"{bare_name(part)}.")]
        if not found:
            raise InputError(f"frozen= names {part!r}, which the model lacks. {suggest(part, names)}")
        declared.update(found)
    return declared


def _changed_by_call(model: nn.Module, trial: Trial, *, training: bool = False) -> set[str]:
    """A running statistic, whatever it is called, is a tensor that a call changes in training mode alone."""
    network = copy_of(model)
    theirs = {id(value) for _, value in contents(model)}
    for _, value in contents(network):
        if isinstance(value, nn.Module) and id(value) not in theirs:
            value.training = training
    before = _values(network)
    with shared_state_restored(model):
        with suppress(Exception):  # in training mode a model may need more than its inputs, such as targets
            trial(network)
        after = _values(network)
    return {name for name in before.keys() & after.keys() if not same_values(before[name], after[name])}


def _values(model: nn.Module) -> dict[str, Tensor]:
    arrays = {name: torch.from_numpy(array.astype(float, order="C")) for name, array in arrays_of(model).items()}
    return arrays | {name: tensor.detach().clone() for name, tensor in tensors_of(model).items()}
