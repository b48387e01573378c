"""The CPU fast path as autograd functions. They use the stock modules' parameters and hold none of their own."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from inherited_learned.errors import InputError
from inherited_learned.kernels import arithmetic as kernels
from inherited_learned.kernels import scans
from inherited_learned.kernels.lanes import WIDTH
from inherited_learned.models.batch import Batch


def gru_scan(weights: Iterable[Tensor], embedded: Tensor, batch: Batch, initial: Tensor) -> tuple[Tensor, ...]:
    """States at every packed step, and each sequence's last.

    `weights` are the four parameters of an `nn.GRU`, and `embedded` has one row a distinct observation.
    """
    w_input, w_recurrent, b_input, b_recurrent = weights
    d = w_recurrent.shape[1]
    inputs = nn.functional.linear(embedded, w_input, b_input + nn.functional.pad(b_recurrent[: 2 * d], (0, d)))
    wide = widened(inputs, 3), widened(widened(w_recurrent.T, 3).T), widened(b_recurrent[None, 2 * d :])
    return _narrowed(_GRUScan.apply(*wide, widened(initial), batch, torch.is_grad_enabled()), d)


def lstm_scan(
    weights: Iterable[Tensor], embedded: Tensor, batch: Batch, state: Tensor, cell: Tensor
) -> tuple[Tensor, ...]:
    """States at every packed step, and each sequence's last state and cell. `weights` are those of an `nn.LSTM`."""
    w_input, w_recurrent, b_input, b_recurrent = weights
    inputs = nn.functional.linear(embedded, w_input, b_input + b_recurrent)
    wide = widened(inputs, 4), widened(widened(w_recurrent.T, 4).T), widened(state), widened(cell)
    return _narrowed(_LSTMScan.apply(*wide, batch, torch.is_grad_enabled()), w_recurrent.shape[1])


def blend_scan(gates: Tensor, targets: Tensor, batch: Batch, initial: Tensor) -> tuple[Tensor, ...]:
    """`state += gate * (target - state)` at every packed step, with both looked up by the step's code."""
    return _narrowed(_BlendScan.apply(*map(widened, (gates, targets, initial)), batch), gates.shape[1])


def policy_head(head: nn.Sequential, states: Tensor, dropout: float) -> Tensor:
    """Dropout, then the head's linear, ReLU and linear layers."""
    w_in, b_in, w_out, b_out = head.parameters()
    dropped = _Dropout.apply(states, dropout, draw_seed()) if dropout else states
    return _Head.apply(widened(dropped), widened(widened(w_in.T).T), widened(b_in[None]), widened(w_out)).add_(b_out)


def widened(matrix: Tensor, gates: int = 1) -> Tensor:
    """With zeros after each gate's columns, up to whole lanes. Units with no weights have no effect."""
    missing = -(matrix.shape[1] // gates) % WIDTH
    return nn.functional.pad(matrix.unflatten(1, (gates, -1)), (0, missing)).flatten(1) if missing else matrix


def _narrowed(matrices: tuple[Tensor, ...], width: int) -> tuple[Tensor, ...]:
    return tuple(matrix if matrix.shape[1] == width else matrix[:, :width] for matrix in matrices)


def draw_seed() -> int:
    """For a kernel's random numbers, from PyTorch's generator."""
    return int(torch.randint(2**31, ()))


def as_array(tensor: Tensor) -> np.ndarray:
    """The tensor's values, as a kernel takes them."""
    return tensor.detach().contiguous().numpy()


def first_order(backward: Callable[..., Any]) -> Callable[..., Any]:
    """For a written-out backward pass, which has no gradient itself. A penalty on its result would silently be lost."""

    @wraps(backward)
    def checked(*arguments: Any) -> Any:
        if torch.is_grad_enabled():
            raise InputError(
                "The compiled kernels have no second derivatives, which create_graph=True asks for. "
                "Set train.fused=false, or model.fused = False."
            )
        return backward(*arguments)

    return checked


def _copy(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)


def _take_buffer(ctx: Any) -> Tensor:
    """The backward pass overwrites what the forward pass saved, which halves its memory traffic."""
    buffer, ctx.buffer = ctx.buffer, None
    if buffer is None:
        raise RuntimeError("The fused path allows one backward pass for each forward pass. Set model.fused = False.")
    return buffer


class _GRUScan(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weights: Tensor, bias: Tensor, initial: Tensor, batch: Batch, needs_grad: bool
    ) -> tuple[Tensor, Tensor]:
        steps, hidden = len(batch.codes), weights.shape[1]
        states, final = inputs.new_empty(steps, hidden), _copy(initial)
        saved = inputs.new_empty(steps if needs_grad else len(final), 4 * hidden)
        scans.gru_forward(batch.sizes, *map(as_array, (batch.codes, inputs, weights.T, bias, final, states, saved)))
        ctx.batch = batch
        ctx.save_for_backward(weights, initial, states, saved)
        return states, final

    @staticmethod
    @first_order
    def backward(ctx: Any, d_states: Tensor, d_final: Tensor) -> tuple[Tensor | None, ...]:
        batch, d_initial, (count, hidden) = ctx.batch, _copy(d_final), d_final.shape
        found = [
            d_final.new_zeros(shape) for shape in ((len(batch.table), 3 * hidden), (3 * hidden, hidden), (1, hidden))
        ]
        arrays = batch.codes, *ctx.saved_tensors, d_states, d_final.new_empty(count, 3 * hidden), d_initial, *found
        scans.gru_backward(batch.sizes, *map(as_array, arrays))
        return *found, d_initial, None, None


class _LSTMScan(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weights: Tensor, initial: Tensor, cell: Tensor, batch: Batch, needs_grad: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        steps, hidden = len(batch.codes), weights.shape[1]
        states, final, cell = inputs.new_empty(steps, hidden), _copy(initial), _copy(cell)
        saved = inputs.new_empty(steps if needs_grad else len(final), 6 * hidden)
        scans.lstm_forward(batch.sizes, *map(as_array, (batch.codes, inputs, weights.T, final, cell, states, saved)))
        ctx.batch = batch
        ctx.save_for_backward(weights, initial, states, saved)
        return states, final, cell

    @staticmethod
    @first_order
    def backward(ctx: Any, d_states: Tensor, d_final: Tensor, d_cell: Tensor) -> tuple[Tensor | None, ...]:
        batch, d_carry, (count, hidden) = ctx.batch, (_copy(d_final), _copy(d_cell)), d_final.shape
        found = [d_final.new_zeros(shape) for shape in ((len(batch.table), 4 * hidden), (4 * hidden, hidden))]
        arrays = batch.codes, *ctx.saved_tensors, d_states, d_final.new_empty(count, 4 * hidden), *d_carry, *found
        scans.lstm_backward(batch.sizes, *map(as_array, arrays))
        return *found, *d_carry, None, None


class _BlendScan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gates: Tensor, targets: Tensor, initial: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        states, final = gates.new_empty(len(batch.codes), gates.shape[1]), _copy(initial)
        scans.blend_forward(batch.sizes, *map(as_array, (batch.codes, gates, targets, final, states)))
        ctx.batch = batch
        ctx.save_for_backward(gates, targets, initial, states)
        return states, final

    @staticmethod
    @first_order
    def backward(ctx: Any, d_states: Tensor, d_final: Tensor) -> tuple[Tensor | None, ...]:
        found = *d_final.new_zeros(2, *ctx.saved_tensors[0].shape), _copy(d_final)
        scans.blend_backward(ctx.batch.sizes, *map(as_array, (ctx.batch.codes, *ctx.saved_tensors, d_states, *found)))
        return *found, None


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, rate: float, seed: int) -> Tensor:
        ctx.mask, out = (rate, seed), values.new_empty(values.shape)
        kernels.dropout(as_array(values).ravel(), rate, seed, out.numpy().ravel())
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, None, None]:
        return _Dropout.apply(d_out, *ctx.mask), None, None


class _Head(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, w_in: Tensor, b_in: Tensor, w_out: Tensor) -> Tensor:
        ctx.buffer, logits = states.new_empty(states.shape), states.new_empty(len(states), len(w_out))
        kernels.head_forward(*map(as_array, (states, w_in.T, b_in, w_out, ctx.buffer, logits)))
        ctx.save_for_backward(states, w_in, w_out)
        return logits

    @staticmethod
    @first_order
    def backward(ctx: Any, d_logits: Tensor) -> tuple[Tensor, ...]:
        (states, w_in, w_out), d_states = ctx.saved_tensors, _take_buffer(ctx)
        found = [states.new_zeros(rows, len(w_in)) for rows in (len(w_in), 1, len(w_out))]
        scratch = states.new_empty(kernels.BLOCK, len(w_in))
        kernels.head_backward(*map(as_array, (d_logits, states, w_in, w_out, d_states, scratch, *found)))
        return d_states, *found
