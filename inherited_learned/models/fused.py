"""The CPU fast path as autograd functions. They use the stock modules' parameters and hold none of their own."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from inherited_learned.models import kernels, scans
from inherited_learned.models.batch import Batch


def gru_scan(gru: nn.GRU, embedded: Tensor, batch: Batch, initial: Tensor) -> tuple[Tensor, Tensor]:
    """States at every packed step, and each sequence's last. `embedded` has one row a distinct observation."""
    w_input, w_recurrent, b_input, b_recurrent = gru.parameters()
    inputs = nn.functional.linear(embedded, w_input, b_input)
    return _GRUScan.apply(inputs, w_recurrent, b_recurrent, initial, batch, torch.is_grad_enabled())


def lstm_scan(lstm: nn.LSTM, embedded: Tensor, batch: Batch, state: Tensor, cell: Tensor) -> tuple[Tensor, ...]:
    """States at every packed step, and each sequence's last state and cell."""
    w_input, w_recurrent, b_input, b_recurrent = lstm.parameters()
    inputs = nn.functional.linear(embedded, w_input, b_input + b_recurrent)
    return _LSTMScan.apply(inputs, w_recurrent, state, cell, batch, torch.is_grad_enabled())


def blend_scan(gates: Tensor, targets: Tensor, batch: Batch, initial: Tensor) -> tuple[Tensor, Tensor]:
    """`state += gate * (target - state)` at every packed step, with both looked up by the step's code."""
    return _BlendScan.apply(gates, targets, initial, batch)


def policy_head(head: nn.Sequential, states: Tensor, dropout: float) -> Tensor:
    """Dropout, then the head's linear, ReLU and linear layers."""
    seed = int(torch.randint(2**31, ())) if dropout else 0
    return _Head.apply(states, *head.parameters(), dropout, seed)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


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
        states = inputs.new_empty(steps, hidden)
        final = _copy(initial)
        ctx.buffer = inputs.new_empty(steps if needs_grad else 1, 4 * hidden)
        arrays = map(_array, (weights.T, bias, final, states, ctx.buffer))
        scans.gru_forward(_array(inputs), _array(batch.codes), batch.sizes, *arrays)
        ctx.batch = batch
        ctx.save_for_backward(weights, initial, states)
        return states, final

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_states: Tensor, d_final: Tensor) -> tuple[Tensor | None, ...]:
        weights, initial, states = ctx.saved_tensors
        saved, batch, hidden = _take_buffer(ctx), ctx.batch, weights.shape[1]
        d_initial = _copy(d_final)
        d_inputs, d_bias = saved.new_zeros(len(batch.table), 3 * hidden), saved.new_zeros(hidden)
        arrays = map(_array, (weights, initial, states, saved, d_initial, d_inputs, d_bias))
        scans.gru_backward(_array(d_states), _array(batch.codes), batch.sizes, *arrays)
        d_weights = saved[:, : 3 * hidden].T @ saved[:, 3 * hidden :]
        # In the reset and update gates the two biases are simply added, so they share a gradient.
        return d_inputs, d_weights, torch.cat([d_inputs[:, : 2 * hidden].sum(0), d_bias]), d_initial, None, None


class _LSTMScan(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weights: Tensor, initial: Tensor, cell: Tensor, batch: Batch, needs_grad: bool
    ) -> tuple[Tensor, Tensor, Tensor]:
        steps, hidden = len(batch.codes), weights.shape[1]
        states, final, cell = inputs.new_empty(steps, hidden), _copy(initial), _copy(cell)
        ctx.buffer = inputs.new_empty(steps if needs_grad else 1, 6 * hidden)
        arrays = map(_array, (weights.T, final, cell, states, ctx.buffer))
        scans.lstm_forward(_array(inputs), _array(batch.codes), batch.sizes, *arrays)
        ctx.batch = batch
        ctx.save_for_backward(weights, initial, states)
        return states, final, cell

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_states: Tensor, d_final: Tensor, d_cell: Tensor) -> tuple[Tensor | None, ...]:
        weights, initial, states = ctx.saved_tensors
        saved, batch, hidden = _take_buffer(ctx), ctx.batch, weights.shape[1]
        d_initial, d_cell, d_inputs = _copy(d_final), _copy(d_cell), saved.new_zeros(len(batch.table), 4 * hidden)
        arrays = map(_array, (weights, initial, states, saved, d_initial, d_cell, d_inputs))
        scans.lstm_backward(_array(d_states), _array(batch.codes), batch.sizes, *arrays)
        return d_inputs, saved[:, : 4 * hidden].T @ saved[:, 4 * hidden : 5 * hidden], d_initial, d_cell, None, None


class _BlendScan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gates: Tensor, targets: Tensor, initial: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        states, final = gates.new_empty(len(batch.codes), gates.shape[1]), _copy(initial)
        scans.blend_forward(*map(_array, (gates, targets, batch.codes)), batch.sizes, _array(final), _array(states))
        ctx.batch = batch
        ctx.save_for_backward(gates, targets, initial, states)
        return states, final

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_states: Tensor, d_final: Tensor) -> tuple[Tensor | None, ...]:
        gates, targets, initial, states = ctx.saved_tensors
        d_initial, d_gates, d_targets = _copy(d_final), gates.new_zeros(gates.shape), gates.new_zeros(gates.shape)
        arrays = map(_array, (initial, states, d_initial, d_gates, d_targets))
        scans.blend_backward(*map(_array, (d_states, gates, targets, ctx.batch.codes)), ctx.batch.sizes, *arrays)
        return d_gates, d_targets, d_initial, None


def _dropout(values: Tensor, rate: float, seed: int) -> Tensor:
    if not rate:
        return values
    out = values.new_empty(values.shape)
    kernels.dropout(_array(values).ravel(), rate, seed, out.numpy().ravel())
    return out


class _Head(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, states: Tensor, w_in: Tensor, b_in: Tensor, w_out: Tensor, b_out: Tensor, rate: float, seed: int
    ) -> Tensor:
        dropped = _dropout(states, rate, seed)
        ctx.buffer, ctx.mask = dropped @ w_in.T, (rate, seed)
        logits = states.new_empty(len(states), len(w_out))
        kernels.readout_forward(*map(_array, (ctx.buffer, b_in, w_out, logits)))
        ctx.save_for_backward(dropped, w_in, w_out)
        return logits.add_(b_out)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_logits: Tensor) -> tuple[Tensor | None, ...]:
        dropped, w_in, w_out = ctx.saved_tensors
        d_hidden, d_w_out, d_b_in = _take_buffer(ctx), torch.zeros_like(w_out), w_in.new_zeros(len(w_in))
        kernels.readout_backward(*map(_array, (d_logits, w_out, d_hidden, d_w_out, d_b_in)))
        d_states = _dropout(d_hidden @ w_in, *ctx.mask)
        return d_states, d_hidden.T @ dropped, d_b_in, d_w_out, d_logits.sum(0), None, None
