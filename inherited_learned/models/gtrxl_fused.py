"""The GTrXL's CPU fast path as autograd functions, for widths that are whole lanes."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from inherited_learned.kernels import attention as attention_kernels
from inherited_learned.kernels import dense as dense_kernels
from inherited_learned.kernels.arithmetic import BLOCK
from inherited_learned.kernels.lanes import WIDTH
from inherited_learned.models.batch import Batch
from inherited_learned.models.fused import as_array, first_order

_ORDER = np.arange(WIDTH, dtype=np.float32)[None]


def linear(layer: nn.Linear, rows: Tensor, *, relu: bool = True) -> Tensor:
    """Only a layer with a ReLU may have a bias."""
    bias = rows.new_zeros(layer.out_features) if layer.bias is None else layer.bias
    return _Linear.apply(rows, layer.weight, bias[None], relu)


def norm(layer: nn.LayerNorm, rows: Tensor) -> Tensor:
    """As the layer norm would give."""
    return _Norm.apply(rows, torch.stack([layer.weight, layer.bias]), layer.eps)


def gate(stream: Tensor, output: Tensor, weights: list[Tensor], bias: Tensor) -> Tensor:
    """As the GTrXL's gate would give."""
    return _Gate.apply(stream, output, *weights, bias[None])


def attend(projected: Tensor, codes: Tensor, batch: Batch, biases: Tensor, ago: Tensor, heads: int) -> Tensor:
    """Each packed step attends to itself and to every earlier step of its sequence."""
    return _Attend.apply(projected, biases, ago, codes, batch, heads)


def _zeros_like(*tensors: Tensor) -> list[Tensor]:
    return [tensor.new_zeros(tensor.shape) for tensor in tensors]


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weights: Tensor, bias: Tensor, relu: bool) -> Tensor:
        out, ctx.relu = rows.new_empty(len(rows), len(weights)), relu
        dense_kernels.linear_forward(*map(as_array, (rows, weights.T, bias, out)), relu)
        ctx.save_for_backward(rows, weights, out)
        return out

    @staticmethod
    @first_order
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        rows, weights, out = ctx.saved_tensors
        found = rows.new_empty(rows.shape), *_zeros_like(weights, out[:1])
        arrays = rows, weights, out, d_out, rows.new_empty(BLOCK, len(weights)), *found
        dense_kernels.linear_backward(*map(as_array, arrays), ctx.relu)
        return *found, None


class _Norm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, affine: Tensor, floor: float) -> Tensor:
        out, moments = rows.new_empty(rows.shape), rows.new_empty(len(rows), 2)
        dense_kernels.norm_forward(*map(as_array, (rows, affine, out, moments)), floor)
        ctx.save_for_backward(rows, affine, moments)
        return out

    @staticmethod
    @first_order
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        found = d_out.new_empty(d_out.shape), d_out.new_zeros(2, d_out.shape[1])
        dense_kernels.norm_backward(*map(as_array, (*ctx.saved_tensors, d_out, *found)))
        return *found, None


class _Gate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, stream: Tensor, output: Tensor, *parameters: Tensor) -> Tensor:
        *weights, bias = parameters
        gates, out = stream.new_empty(len(stream), 3 * stream.shape[1]), stream.new_empty(stream.shape)
        dense_kernels.gate_forward(*map(as_array, (stream, output, *(w.T for w in weights), bias, gates, out)))
        ctx.save_for_backward(stream, output, *weights, gates)
        return out

    @staticmethod
    @first_order
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, ...]:
        found = *d_out.new_empty(2, *d_out.shape), *_zeros_like(*ctx.saved_tensors[2:5], d_out[:1])
        arrays = *ctx.saved_tensors, d_out, d_out.new_empty(BLOCK, 3 * d_out.shape[1]), *found
        dense_kernels.gate_backward(*map(as_array, arrays))
        return found


def _spare(matrix: Tensor) -> np.ndarray:
    return as_array(nn.functional.pad(matrix, (0, WIDTH)))


def _scratch(longest: int, d: int) -> attention_kernels.Sequence:
    # The odd sixteen keeps a column's items from crowding into a few sets of the cache.
    wide, long = d + WIDTH + 16, -(-longest // WIDTH) * WIDTH + WIDTH + 16
    shapes = (longest, wide), (longest, wide), (longest, d + wide), (2 * d, long), (longest, wide)
    return attention_kernels.Sequence(*(torch.zeros(shape).numpy() for shape in (*shapes, *[(WIDTH, long)] * 2)))


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, projected: Tensor, biases: Tensor, ago: Tensor, codes: Tensor, batch: Batch, heads: int
    ) -> Tensor:
        ctx.shape, starts = ago.shape, batch.sizes.cumsum() - batch.sizes
        arrays = as_array(projected), as_array(biases), _spare(ago), _spare(ago.T), as_array(codes)
        ctx.given = attention_kernels.Given(*arrays, starts, batch.lengths, ago.shape[1] // heads)
        out = projected.new_empty(len(codes), ago.shape[1])
        attention_kernels.attend_forward(ctx.given, _scratch(*ago.shape), _ORDER, out.numpy())
        return out

    @staticmethod
    @first_order
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        given, (longest, d) = ctx.given, ctx.shape
        found = [d_out.new_zeros(part.shape) for part in (given.projected, given.biases, given.ago_by_unit)]
        arrays = map(as_array, (d_out, *found))
        attention_kernels.attend_backward(given, _scratch(longest, d), _ORDER, _scratch(longest, d), *arrays)
        return found[0], found[1], found[2][:, :longest].T, None, None, None
