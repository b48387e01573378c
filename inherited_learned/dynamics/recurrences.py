"""One step of a network's memory at a constant input, as a map of flat states, and the states that it visits.

Nothing is assumed of a layer's signature. Its state is whatever it is given back of its own last result.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map, tree_unflatten

from inherited_learned.analysis.descent import Map
from inherited_learned.errors import InputError, describe
from inherited_learned.models.batch import single_step
from inherited_learned.models.model import Model
from inherited_learned.models.policies import CorePolicy
from inherited_learned.networks.torch.capture.layers import locate
from inherited_learned.networks.torch.capture.replayer import Replayer
from inherited_learned.networks.torch.copying import copy_of

CONSTANT_STEPS = 2  # with which every sequence ends
_TRIALS = (2, 5), (3, 7)  # batch and time; an axis that changes so between them is that one
_WHOLE_STEP = "Put the whole update in one module or method, step(x, state) -> state, and name that as layer=."


class Recurrence(NamedTuple):
    """`step` is in float64 if the network allows, and `visited` is of its type."""

    step: Map
    visited: Tensor  # (sequences, time, units)


class _Call(NamedTuple):
    given: Any  # (args, kwargs)
    result: Any


class _WithoutAutocast(TorchFunctionMode):
    """Undoes a model's own `torch.autocast`. A map that rounds to three digits stands still wherever it is slow."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        device = next((name for name in ("cpu", "cuda") if torch.is_autocast_enabled(name)), None)
        if device is None:
            return func(*args, **(kwargs or {}))
        with torch.autocast(device, enabled=False):
            return func(*args, **(kwargs or {}))


def policy_recurrence(policy: Model, inputs: np.ndarray) -> Recurrence:
    """Of a run's own network, whose state is its carry. `inputs` are `(sequences, time, features)`."""
    model: Any = _on_cpu(policy, torch.float64)
    model.silence()
    if isinstance(model, CorePolicy):
        if model.layout.noisy:
            raise InputError("This core draws noise outside training, so it has no fixed points. Switch that off.")
        model.layout = replace(model.layout, dtypes=[torch.float64] * len(model.layout.dtypes))
    carries = [model.initial_carry(len(inputs))]
    for rows in torch.from_numpy(inputs).double().unbind(dim=1):
        carries.append(model.run(single_step(rows), carries[-1])[1])
        if carries[-1].ndim != 2 or carries[-1] is carries[-2]:
            raise InputError(f"A {type(policy).__name__} has no recurrent state, and so no fixed points.")

    def step(states: Tensor) -> Tensor:
        return model.run(single_step(rows[:1], torch.zeros(len(states), dtype=torch.int64)), states)[1]

    return Recurrence(step, torch.stack(carries[1:], dim=1))


def layer_recurrence(model: nn.Module, replayer: Replayer, inputs: np.ndarray, which: np.ndarray) -> Recurrence:
    """Of one layer. `inputs` are `(sequences, time, ...)` from the episodes `which`, and end in the constant input."""
    name, trials = f"Layer {replayer.layer!r}", []
    for batch, time in _TRIALS:
        rows = np.arange(batch) % len(inputs)
        trials.append(_heard(model, replayer, _trial_inputs(inputs[rows], time), which[rows]))
    counts, calls = [len(each) for each in trials], _heard(model, replayer, inputs, which)
    if counts == [1, 1]:
        first, second = (tree_leaves(each[0].given)[0] for each in trials)
        axis = _axis(first, second, [time for _, time in _TRIALS])
        if axis is None and _axis(first, second, [time - CONSTANT_STEPS for _, time in _TRIALS]) is not None:
            raise InputError(
                f"{name} never gets the constant input, since the model takes such steps for padding. Pass input= with "
                "what it sees during a delay, or a forward= that does not drop them."
            )
        *trials, calls = (_step_by_step(model, replayer.layer, each[0], axis) for each in (*trials, calls))
    elif counts != [time for _, time in _TRIALS]:
        raise InputError(
            f"{name} ran {counts[0]} times in {_TRIALS[0][1]} steps, not once or once a step. {_WHOLE_STEP}"
        )
    wiring = _Wiring.of(calls, trials, name)
    before, visited = wiring.state_in(calls[-1]), torch.stack([wiring.state_out(each.result) for each in calls], dim=1)
    if not visited.isfinite().all():
        raise InputError(f"{name} has states that are NaN or infinite. Drop those episodes, or mend the cause.")
    try:
        step, dtype = wiring.step(model, replayer.layer, torch.float64), torch.float64
        after = step(before.flip(0).to(dtype))
    except RuntimeError:  # it makes tensors of its own type
        step, dtype = wiring.step(model, replayer.layer, torch.float32), torch.float32
        after = step(before.flip(0).to(dtype))
    if _differ(after.flip(0), visited[:, -1]):
        raise InputError(
            f"{name} gives another result for the same input and state: it draws noise, mixes the batch, or keeps "
            f"memory in an attribute. Switch any noise off outside training. {_WHOLE_STEP}"
        )
    with torch.enable_grad():
        if not step(before.to(dtype).requires_grad_()).requires_grad:
            raise InputError(f"{name} passes no gradient from one state to the next. Remove its detach or no_grad.")
    return Recurrence(step, visited.to(dtype))


@dataclass(frozen=True, eq=False)
class _Wiring:
    """Where the state lies among the leaves of a layer's arguments and of its result."""

    call: _Call  # one at the constant input
    sources: dict[int, int]  # for each argument that is state, the result that it comes from
    batch_axes: Sequence[int | None]  # of each argument

    @classmethod
    def of(cls, calls: Sequence[_Call], trials: Sequence[Sequence[_Call]], name: str) -> "_Wiring":
        given = [tree_leaves(call.given) for each in (*trials, calls) for call in each[1:]]
        results = [tree_leaves(call.result) for each in (*trials, calls) for call in each[:-1]]
        sizes = [batch for batch, _ in _TRIALS]
        pairs = zip(*(tree_leaves(each[-1].given) for each in trials), strict=True)
        axes = [_axis(first, second, sizes) for first, second in pairs]
        sources = {
            place: source
            for place, axis in enumerate(axes)
            for source in range(len(results[0]) if axis is not None else 0)
            if all(_is_copy(now[place], last[source]) for now, last in zip(given, results, strict=True))
        }
        if not sources:
            raise InputError(f"{name} is not given its own last result back, unchanged. {_WHOLE_STEP}")
        if len(sources) > 1 and not all(any(now[place].any() for now in given) for place in sources):
            raise InputError(
                f"{name} stays at 0 in these episodes, so its state cannot be told. Give ones that move it."
            )
        for each in (*trials, calls):
            last = zip(*(tree_leaves(call.given) for call in each[-CONSTANT_STEPS:]), axes, strict=True)
            if not all(place in sources or _is_constant(*values) for place, values in enumerate(last)):
                raise InputError(
                    f"{name} gets an input that varies while the model's is constant, so there is memory, feedback or "
                    f"noise outside it. {_WHOLE_STEP}"
                )
        return cls(calls[-1], sources, axes)

    def state_in(self, call: _Call) -> Tensor:
        leaves = tree_leaves(call.given)
        return torch.cat([self._rows(leaves[place], place) for place in self.sources], dim=1)

    def state_out(self, result: Any) -> Tensor:
        leaves = tree_leaves(result)
        return torch.cat([self._rows(leaves[source], place) for place, source in self.sources.items()], dim=1)

    def step(self, model: nn.Module, layer: str, dtype: torch.dtype) -> Map:
        function = _function(_on_cpu(model, dtype), layer)
        leaves, structure = tree_flatten(self.call.given)
        leaves = [each.to(dtype) if isinstance(each, Tensor) and each.is_floating_point() else each for each in leaves]
        rows = {at: leaves[at].movedim(axis, 0)[0] for at, axis in enumerate(self.batch_axes) if axis is not None}

        def step(states: Tensor) -> Tensor:
            parts = states.split([rows[place].numel() for place in self.sources], dim=1)
            batch = {place: row.expand(len(states), *row.shape) for place, row in rows.items()}
            batch |= {at: part.reshape(batch[at].shape) for at, part in zip(self.sources, parts, strict=True)}
            given = list(leaves)
            for place, value in batch.items():  # copies, since a layer may work in place
                given[place] = value.movedim(0, self._axis(place)).clone(memory_format=torch.contiguous_format)
            args, kwargs = tree_unflatten(given, structure)
            return self.state_out(function(*args, **kwargs))

        return step

    def _axis(self, place: int) -> int:
        return self.batch_axes[place] or 0

    def _rows(self, value: Tensor, place: int) -> Tensor:
        """`(batch, values)`, from a tensor that holds what the argument at this place does."""
        shape, axis = tree_leaves(self.call.given)[place].shape, self._axis(place)
        rows = value.reshape(*shape[:axis], -1, *shape[axis + 1 :]).movedim(axis, 0)
        return rows.reshape(len(rows), -1)


def _trial_inputs(inputs: np.ndarray, time: int) -> np.ndarray:
    """So many steps, which also end in the constant input. They vary, or a zero input could pass for a zero state."""
    early = inputs[:, np.arange(time - CONSTANT_STEPS) % inputs.shape[1]]
    if early.dtype.kind == "f" and (early == inputs[0, -1]).all():
        early += np.random.default_rng(0).random(early.shape)
    return np.concatenate([early, inputs[:, -CONSTANT_STEPS:]], axis=1)


def _on_cpu(model: nn.Module, dtype: torch.dtype | None = None) -> nn.Module:
    """A copy that needs no gradients. It is moved by PyTorch's own method, since a model's `to` may be any function."""
    network = copy_of(model)
    nn.Module.to(network, device="cpu", dtype=dtype)
    nn.Module.requires_grad_(network, False)
    return network


def _function(model: nn.Module, layer: str) -> Callable[..., Any]:
    """With any hooks on a module, since weight norm makes its weights in one."""
    module, method = locate(model, layer)
    return module if method == "forward" else getattr(module, method)


def _heard(model: nn.Module, replayer: Replayer, inputs: np.ndarray, which: np.ndarray) -> list[_Call]:
    """Every call of the layer, in a copy of the model."""
    module, method = locate(model := copy_of(model), replayer.layer)
    function, calls = getattr(module, method), []

    def kept(values: Any) -> Any:
        return tree_map(keep, values, is_leaf=lambda value: isinstance(value, PackedSequence))

    def keep(value: Any) -> Any:
        if isinstance(value, PackedSequence):
            value = pad_packed_sequence(value, batch_first=getattr(module, "batch_first", False))[0]
        return value.detach().cpu().clone() if isinstance(value, Tensor) else value

    def listening(*args: Any, **kwargs: Any) -> Any:
        given, result = kept((args, kwargs)), function(*args, **kwargs)
        calls.append(_Call(given, kept(result)))
        return result

    vars(module)[method] = listening
    try:
        with _WithoutAutocast():
            replayer.call(model, inputs, which)
    except Exception as error:
        raise InputError(
            f"The model failed on a batch of shape (batch, time, ...) = {inputs.shape}: {describe(error)}. For another "
            "signature, pass forward=lambda model, x: ..."
        ) from error
    return calls


def _step_by_step(model: nn.Module, layer: str, whole: _Call, axis: int | None) -> list[_Call]:
    """A layer that took a whole sequence, called once for each step, as `nn.GRU` can be."""
    refusal = f"Layer {layer!r} takes whole sequences, but not as core(x, state) -> (states, state) does"
    (args, kwargs), function, calls = whole.given, _function(_on_cpu(model), layer), list[_Call]()
    if axis is None or not args or not isinstance(whole.result, tuple | list) or len(whole.result) != 2:
        raise InputError(f"{refusal}. {_WHOLE_STEP}")
    rest = args[1:]
    try:
        for step in args[0].split(1, dim=axis):
            with _WithoutAutocast():
                calls.append(_Call(((step, *rest), kwargs), function(step, *rest, **kwargs)))
            rest, kwargs = (calls[-1].result[1],), {}
        states = torch.cat([call.result[0] for call in calls], dim=axis)
    except Exception as error:
        raise InputError(f"{refusal} ({describe(error)}). {_WHOLE_STEP}") from error
    if _differ(states, whole.result[0]):
        raise InputError(f"{refusal}: step by step it gives other states. It may be bidirectional, or draw noise.")
    return calls


def _axis(first: Any, second: Any, sizes: Sequence[int]) -> int | None:
    """The one that has these two sizes in the two trials."""
    pairs = zip(getattr(first, "shape", ()), getattr(second, "shape", ()), strict=False)
    return next((axis for axis, pair in enumerate(pairs) if pair == tuple(sizes)), None)


def _is_copy(given: Tensor, result: Any) -> bool:
    if not (isinstance(result, Tensor) and given.is_floating_point() and given.numel() == result.numel()):
        return False
    return torch.allclose(given.ravel(), result.ravel().to(given), rtol=0, atol=0, equal_nan=True)


def _is_constant(earlier: Any, later: Any, batch_axis: int | None) -> bool:
    if not isinstance(later, Tensor):
        return not isinstance(later, int | float) or earlier == later
    first = later if batch_axis is None else later.narrow(batch_axis, 0, 1).expand_as(later)
    return not (_differ(earlier, first) or _differ(later, first))


def _differ(first: Tensor, second: Tensor) -> bool:
    """By more than the rounding of the second's type."""
    share = max(1e-4, 4 * torch.finfo(second.dtype).eps) if second.is_floating_point() else 0
    if first.shape != second.shape:
        return True
    return bool((first.double() - second.double()).abs().max() > share * second.double().abs().max())
