"""The DisRNN's CPU fast path as autograd functions. A network comes as its gains, its sigmas and its six weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from inherited_learned.kernels import disrnn as kernels
from inherited_learned.kernels.arithmetic import fill_normal
from inherited_learned.kernels.lanes import TILE, WIDTH
from inherited_learned.models.batch import Batch
from inherited_learned.models.fused import as_array, draw_seed, first_order


def update_scan(batch: Batch, initial: Tensor, jitter: Tensor, network: Sequence[Tensor], *, noisy: bool) -> Tensor:
    """The latents at every packed step. `jitter` is added to each step's before they are carried on."""
    return _Update.apply(batch, draw_seed() if noisy else -1, batch.table, initial, jitter, *network)


def head_outputs(states: Tensor, network: Sequence[Tensor], *, noisy: bool) -> Tensor:
    """As a single network, such as that of the choice, would give for each row."""
    return _Head.apply(draw_seed() if noisy else -1, states, *network)


def normal(rows: int, columns: int) -> Tensor:
    """Standard normal draws, seeded from PyTorch's generator."""
    values = torch.empty(rows * columns + rows * columns % 2)
    fill_normal(draw_seed(), 0, values.numpy())
    return values[: rows * columns].view(rows, columns)


def _padded(size: int) -> int:
    return -(-size // TILE) * TILE


def _zeros(*shape: int) -> np.ndarray:
    return torch.zeros(shape).numpy()  # PyTorch aligns it to a cache line, as NumPy does not


def _layer(weights: np.ndarray, biases: np.ndarray | None) -> np.ndarray:
    inputs, outputs = weights.shape[2:]
    layer = np.zeros((*weights.shape[:2], _padded(inputs) + 1, _padded(outputs)), dtype=np.float32)
    layer[:, :, :inputs, :outputs] = weights
    layer[:, :, -1, :outputs] = 0 if biases is None else biases
    return layer


class _Laid:
    """A network laid out for the kernels, with their scratch space."""

    def __init__(self, network: Sequence[Tensor], seed: int) -> None:
        gains, sigmas, *parts = map(as_array, network)
        self.weights, count, inputs = parts[::2], len(gains), _padded(gains.shape[1])
        first, hidden, last = map(_layer, self.weights, parts[1::2])
        channels = np.zeros((2, count, inputs), dtype=np.float32)
        channels[:, :, : gains.shape[1]] = gains, sigmas
        self.nets = kernels.Networks(channels[0], channels[1], (first, hidden, last), seed)
        layers, width, outputs = hidden.shape[1], first.shape[3], last.shape[3]
        rows = [inputs] * 3 + [(layers + 1) * width, layers * width, outputs] + [inputs] * 2 + [width] * 2 + [outputs]
        pieces = np.split(_zeros(sum(rows) + count, WIDTH), np.cumsum(rows))
        pieces[3:5] = pieces[3].reshape(layers + 1, width, WIDTH), pieces[4].reshape(layers, width, WIDTH)
        self.scratch = kernels.Scratch(*pieces)

    def transposed(self) -> tuple[np.ndarray, ...]:
        return tuple(_layer(weights.swapaxes(2, 3), None) for weights in self.weights)

    def no_gradients(self) -> kernels.Gradients:
        shapes = [layer.shape for layer in self.nets.weights]
        tiles: Any = tuple(_zeros(a, b, (inputs - 1) * outputs // TILE**2, TILE**2) for a, b, inputs, outputs in shapes)
        biases: Any = tuple(_zeros(a, b, outputs, WIDTH) for a, b, _, outputs in shapes)
        gains, sigmas = _zeros(2, *self.nets.gains.shape, WIDTH)
        return kernels.Gradients(gains, sigmas, tiles, biases)

    def gradients(self, found: kernels.Gradients) -> list[Tensor]:
        """In the order and shapes in which the network came."""
        parts = [lanes.sum(axis=-1)[:, : self.weights[0].shape[2]] for lanes in (found.gains, found.sigmas)]
        for weights, tiles, biases in zip(self.weights, found.tiles, found.biases, strict=True):
            a, b, inputs, outputs = weights.shape
            grid = tiles.reshape(a, b, _padded(inputs) // TILE, _padded(outputs) // TILE, TILE, TILE).swapaxes(3, 4)
            parts += [grid.reshape(a, b, _padded(inputs), _padded(outputs))[:, :, :inputs, :outputs]]
            parts += [biases.sum(axis=-1)[:, :, :outputs]]
        return [torch.from_numpy(part.copy()) for part in parts]


def _steps(batch: Batch) -> tuple[np.ndarray, ...]:
    return as_array(batch.table), as_array(batch.codes), np.append(0, batch.sizes.cumsum())


class _Update(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, batch: Batch, seed: int, table: Tensor, initial: Tensor, jitter: Tensor, *network: Tensor
    ) -> Tensor:
        laid, states = _Laid(network, seed), jitter.clone(memory_format=torch.contiguous_format)
        kernels.update_forward(laid.nets, *_steps(batch), as_array(initial), states.numpy(), laid.scratch)
        ctx.batch, ctx.laid = batch, laid
        ctx.save_for_backward(initial, states, *network)
        return states

    @staticmethod
    @first_order
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor | None, ...]:
        (initial, states, *_), laid = ctx.saved_tensors, ctx.laid
        d_states, d_initial = d_states.clone(memory_format=torch.contiguous_format), initial.new_empty(initial.shape)
        table, learned = ctx.batch.table, ctx.needs_input_grad[2]
        d_seen = states.new_empty(len(states), table.shape[1] if learned else 0)
        arrays, found = map(as_array, (initial, states, d_states, d_initial, d_seen)), laid.no_gradients()
        kernels.update_backward(laid.nets, laid.transposed(), *_steps(ctx.batch), *arrays, laid.scratch, found)
        d_table = torch.zeros_like(table).index_add_(0, ctx.batch.codes, d_seen) if learned else None
        return None, None, d_table, d_initial, d_states, *laid.gradients(found)


class _Head(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, seed: int, states: Tensor, *network: Tensor) -> Tensor:
        ctx.laid, logits = _Laid(network, seed), states.new_empty(len(states), network[-1].shape[-1])
        kernels.head_forward(ctx.laid.nets, as_array(states), logits.numpy(), ctx.laid.scratch)
        ctx.save_for_backward(states, *network)
        return logits

    @staticmethod
    @first_order
    def backward(ctx: Any, d_logits: Tensor) -> tuple[Tensor | None, ...]:
        states, laid = ctx.saved_tensors[0], ctx.laid
        d_states, found = states.new_empty(states.shape), laid.no_gradients()
        arrays = map(as_array, (states, d_logits, d_states))
        kernels.head_backward(laid.nets, laid.transposed(), *arrays, laid.scratch, found)
        return None, d_states, *laid.gradients(found)
