"""The rate network's compiled pass through time, as an autograd function."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from inherited_learned.kernels.rate import rate_backward, rate_forward
from inherited_learned.models.fused import as_array, draw_seed, first_order, widened


class RateStep(NamedTuple):
    """The constants of one step."""

    kept: float  # 1 − α
    noise_sd: float
    is_relu: bool


class RateScan(NamedTuple):
    """What one pass through a packed batch gives."""

    states: Tensor  # (steps, units)
    outputs: Tensor  # (steps, outputs), without their bias
    squared_rates: Tensor  # summed over the steps and the units
    final: Tensor  # (sequences, units)


def rate_scan(
    step: RateStep,
    sizes: np.ndarray,
    inputs: Tensor,
    w_input: Tensor,
    w_recurrent: Tensor,
    w_output: Tensor,
    initial: Tensor,
) -> RateScan:
    """x′ = kept × x + `w_recurrent` f(x) + `w_input` u + noise. The inputs get no gradient."""
    units = initial.shape[1]
    wide = widened(w_input.T), widened(widened(w_recurrent.T).T), widened(w_output), widened(initial)
    states, outputs, squares, final = _RateScan.apply(step, sizes, units, inputs, *wide)
    if states.shape[1] == units:
        return RateScan(states, outputs, squares, final)
    return RateScan(states[:, :units], outputs, squares, final[:, :units])


class _RateScan(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        step: RateStep,
        sizes: np.ndarray,
        units: int,
        inputs: Tensor,
        w_input: Tensor,
        w_recurrent: Tensor,
        w_output: Tensor,
        initial: Tensor,
    ) -> tuple[Tensor, ...]:
        final = initial.clone(memory_format=torch.contiguous_format)
        count, width = final.shape
        states, rates = final.new_empty(len(inputs), width), final.new_empty(count + len(inputs), width)
        rates[:count] = final.relu() if step.is_relu else final.tanh()
        seed, noise = draw_seed() if step.noise_sd else 0, np.zeros((count, width), dtype=np.float32)
        arrays = map(as_array, (inputs, w_input, w_recurrent.T, final, states, rates))
        rate_forward(sizes, *step, seed, noise, noise.ravel(), *arrays)
        ctx.step, ctx.sizes = step, sizes
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(inputs, w_recurrent, w_output, rates)
        real = rates[count:, :units].reshape(-1)
        return states, rates[count:] @ w_output.T, real @ real, final

    @staticmethod
    @first_order
    def backward(
        ctx: Any, d_states: Tensor | None, d_outputs: Tensor | None, d_squares: Tensor | None, d_final: Tensor | None
    ) -> tuple[Tensor | None, ...]:
        inputs, w_recurrent, w_output, rates = ctx.saved_tensors
        count, width = int(ctx.sizes[0]), rates.shape[1]
        d_initial = rates.new_zeros(count, width)
        if d_final is not None:
            d_initial += d_final
        given = (
            rates[:0] if d_states is None else d_states,
            rates.new_zeros(len(inputs), len(w_output)) if d_outputs is None else d_outputs,
        )
        found = [rates.new_zeros(rows, width) for rows in (inputs.shape[1], width, len(w_output))]
        arrays = inputs, w_recurrent, w_output, rates, *given, rates.new_zeros(count, width), d_initial, *found
        pull = 0.0 if d_squares is None else 2 * float(d_squares)
        rate_backward(ctx.sizes, ctx.step.kept, ctx.step.is_relu, pull, *map(as_array, arrays))
        return None, None, None, None, *found, d_initial
