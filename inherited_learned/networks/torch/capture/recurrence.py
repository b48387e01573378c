"""Reach the states inside PyTorch's recurrent kernels: a lower layer's, the cell state, and what a step carries on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from inherited_learned.errors import InputError
from inherited_learned.models.model import StateEdit

_KERNELS = (torch.rnn_tanh, torch.rnn_relu, torch.gru, torch.lstm)


@dataclass(frozen=True, eq=False)
class InnerTap:
    """Edits one state at each step, before it is carried on, and hears its whole sequence afterwards."""

    depth: int  # which layer; -1 for the top
    cell: bool
    edit: StateEdit | None
    hear: Callable[[Tensor], None] | None


class Recurrence(TorchFunctionMode):
    """Meets the kernel that a stock recurrent module calls, and runs it a layer, or a step, at a time."""

    def __init__(self) -> None:
        super().__init__()
        self.taps: list[InnerTap] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.lstm_cell and not kwargs:
            hidden, cell = _lstm_step(args[0], args[1], func(*args), args[2:], self.taps)
            _tell(self.taps, hidden, cell)
            return hidden, cell
        if func in _KERNELS and not kwargs and args[0].ndim == 3:
            return self._layer_by_layer(func, *args)
        if func in _KERNELS and any(tap.edit for tap in self.taps):
            raise InputError("A lesion cannot act inside a recurrent layer that is given a packed sequence. Pad it.")
        return func(*args, **(kwargs or {}))

    def _layer_by_layer(self, func: Any, inputs: Tensor, state: Any, weights: Sequence[Tensor], *rest: Any) -> Any:
        biases, layers, dropout, training, bidirectional, batch_first = rest
        each, ways, finals = len(weights) // layers, 1 + bidirectional, []
        for depth in range(layers):
            taps = [tap for tap in self.taps if tap.depth % layers == depth]
            start = [part[depth * ways : (depth + 1) * ways] for part in (state if func is torch.lstm else [state])]
            own = weights[depth * each : (depth + 1) * each]

            def kernel(inputs: Tensor, start: Sequence[Tensor], own: Sequence[Tensor] = own) -> Any:
                given = tuple(start) if func is torch.lstm else start[0]
                return func(inputs, given, own, biases, 1, 0.0, training, bidirectional, batch_first)

            inputs = functional.dropout(inputs, dropout, training) if depth else inputs
            if bidirectional or not any(tap.edit or tap.cell for tap in taps):
                inputs, *final = kernel(inputs, start)
                inputs = _edited(inputs, taps, cell=False)
                _tell(taps, inputs, None)
            else:
                gates = [*own[:2], *(own[2:4] if biases else (None, None)), *own[4 if biases else 2 :]]
                inputs, final = _step_by_step(kernel, inputs, start, gates, taps, axis=int(batch_first))
            finals.append(final)
        return inputs, *map(torch.cat, zip(*finals, strict=True))


def _step_by_step(
    kernel: Any, inputs: Tensor, state: Sequence[Tensor], weights: Sequence[Any], taps: Sequence[InnerTap], axis: int
) -> tuple[Tensor, Sequence[Tensor]]:
    """One layer's hidden states, and its final state."""
    steps: list[Sequence[Tensor]] = []
    for step in inputs.split(1, dim=axis):
        after = [part[0] for part in kernel(step, state)[1:]]
        if len(after) == 2:
            steps.append(_lstm_step(step.squeeze(axis), [part[0] for part in state], after, weights, taps))
        else:
            steps.append([_edited(after[0], taps, cell=False)])
        state = [part[None].contiguous() for part in steps[-1]]
    hidden, *cell = (torch.stack(parts, dim=axis) for parts in zip(*steps, strict=True))
    _tell(taps, hidden, cell[0] if cell else None)
    return hidden, state


def _lstm_step(
    inputs: Tensor, before: Sequence[Tensor], after: Sequence[Tensor], weights: Sequence[Any], taps: Sequence[InnerTap]
) -> tuple[Tensor, Tensor]:
    """The edited hidden and cell states. The hidden state is read from the cell, so it follows an edit of that."""
    hidden, cell = after
    if any(tap.cell and tap.edit for tap in taps):
        from_input, from_hidden, input_bias, hidden_bias, *projection = weights
        cell = _edited(cell, taps, cell=True)
        gates = functional.linear(inputs, from_input, input_bias) + functional.linear(
            before[0], from_hidden, hidden_bias
        )
        hidden = gates.chunk(4, dim=-1)[3].sigmoid() * cell.tanh()
        hidden = functional.linear(hidden, projection[0]) if projection else hidden
    return _edited(hidden, taps, cell=False), cell


def _edited(states: Tensor, taps: Sequence[InnerTap], *, cell: bool) -> Tensor:
    for tap in taps:
        if tap.edit and tap.cell == cell:
            states = tap.edit(states)
    return states


def _tell(taps: Sequence[InnerTap], hidden: Tensor, cell: Tensor | None) -> None:
    for tap in taps:
        if tap.hear and (states := cell if tap.cell else hidden) is not None:
            tap.hear(states)
