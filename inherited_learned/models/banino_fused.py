"""The gradients of the arena's network by compiled kernels, on a CPU. They go to the stock modules' parameters."""

import numpy as np
import torch
from torch import Tensor

from inherited_learned.envs.arena import (
    HEADING_CELLS,
    HEADING_CONCENTRATION,
    PLACE_CELLS,
    PLACE_CENTRES,
    PLACE_WIDTH,
    PREFERRED_HEADINGS,
    Paths,
    cell_codes,
)
from inherited_learned.kernels import arena as kernels
from inherited_learned.kernels.lanes import WIDTH
from inherited_learned.models.banino import BaninoNetwork
from inherited_learned.models.fused import as_array, draw_seed

_CENTRES = np.ascontiguousarray(PLACE_CENTRES.T, dtype=np.float32)
# A head-direction cell is a place cell on the unit circle. Cells that are far away fill the rest of the lanes.
_FAR, _DIRECTION_WIDTH = 1000.0, HEADING_CONCENTRATION**-0.5
_DIRECTIONS = np.full((2, WIDTH), _FAR, dtype=np.float32)
_DIRECTIONS[:, :HEADING_CELLS] = np.cos(PREFERRED_HEADINGS), np.sin(PREFERRED_HEADINGS)


def is_supported(model: BaninoNetwork) -> bool:
    """Whether the kernels can run this network: on a CPU, with an LSTM that fills whole lanes."""
    return model.head.weight.is_cpu and model.core.hidden_size % WIDTH == 0


@torch.no_grad()
def set_gradients(model: BaninoNetwork, inputs: np.ndarray, paths: Paths, precision: torch.dtype) -> float:
    """Set the gradients of the paths' mean loss, and return the sum of their losses, in nats a step.

    Products over all steps at once are made in `precision`. The recurrence and the loss are always float32.
    """
    (count, steps, _), hidden = inputs.shape, model.core.hidden_size
    w_input, w_state, bias, fixed_bias = model.core.parameters()
    first_codes = torch.from_numpy(cell_codes(paths.position[:, 0], paths.heading[:, 0]))
    weights = np.column_stack([as_array(each) for each in (w_state, w_input, bias + fixed_bias)])
    joined, cells = torch.empty(steps + 1, count, weights.shape[1]), torch.empty(steps + 1, count, hidden)
    joined[0, :, :hidden], cells[0] = model.start(first_codes).chunk(2, dim=1)
    joined[:-1, :, hidden:-1] = torch.from_numpy(inputs).transpose(0, 1)
    joined[..., -1] = 1
    gates = torch.empty(steps, count, 4 * hidden)
    kernels.lstm_forward(joined.numpy(), _panels(weights.T), cells.numpy(), gates.numpy())

    loss, d_states = _through_head(model, joined[1:, :, :hidden].flatten(0, 1).to(precision), paths)

    d_first = torch.zeros(2, count, hidden)
    d_states = d_states.view(steps, count, hidden)
    kernels.lstm_backward(d_states.numpy(), _panels(as_array(w_state)), cells.numpy(), gates.numpy(), *d_first.numpy())
    d_weights = gates.flatten(0, 1).to(precision).T @ joined[:-1].flatten(0, 1).to(precision)
    for parameter, columns in ((w_state, slice(hidden)), (w_input, slice(hidden, -1)), (bias, -1)):
        parameter.grad = d_weights[:, columns].float().contiguous()
    d_start = d_first.transpose(0, 1).flatten(1)
    model.start.weight.grad, model.start.bias.grad = d_start.T @ first_codes, d_start.sum(dim=0)
    return loss / steps


def _panels(matrix: np.ndarray) -> np.ndarray:
    panels = torch.empty(matrix.shape[1] // WIDTH, len(matrix), WIDTH).numpy()  # which PyTorch aligns
    kernels.fill_panels(matrix, panels)
    return panels


def _through_head(model: BaninoNetwork, states: Tensor, paths: Paths) -> tuple[float, Tensor]:
    """Set the gradients of the layers above the LSTM. Returns the summed loss, and the states' gradient."""
    rate, seed = model.dropout.p, draw_seed()
    linear = (model.linear.weight / (1 - rate)).to(states.dtype)
    head = model.head.weight.to(states.dtype)
    units = _dropped(states @ linear.T, rate, seed)
    loss, d_logits = _loss((units @ head.T).float().add_(model.head.bias), paths)
    model.head.bias.grad = d_logits.sum(dim=0)
    d_logits = d_logits.to(states.dtype)
    d_units = _dropped(d_logits @ head, rate, seed)
    model.head.weight.grad = (d_logits.T @ units).float()
    model.linear.weight.grad = (d_units.T @ states).float().div_(1 - rate)
    return loss, (d_units @ linear).float()


def _loss(logits: Tensor, paths: Paths) -> tuple[float, Tensor]:
    """The cross-entropy summed over rows, and the gradient of its mean, which takes the place of `logits`."""
    place, heading = np.split(logits.numpy(), [PLACE_CELLS], axis=1)
    loss = _cross_entropy(place, _time_first(paths.position[:, 1:]), _CENTRES, PLACE_WIDTH)
    angle, filled = _time_first(paths.heading[:, 1:]), np.full((len(logits), WIDTH), -_FAR, dtype=np.float32)
    filled[:, :HEADING_CELLS] = heading
    loss += _cross_entropy(filled, np.column_stack([np.cos(angle), np.sin(angle)]), _DIRECTIONS, _DIRECTION_WIDTH)
    heading[:] = filled[:, :HEADING_CELLS]
    return loss, logits


def _cross_entropy(logits: np.ndarray, position: np.ndarray, centres: np.ndarray, width: float) -> float:
    drives = np.empty(logits.shape, dtype=np.float32)
    kernels.place_drives(position, centres, width, drives)
    return kernels.soft_cross_entropy(logits, drives, 1 / len(logits))


def _dropped(units: Tensor, rate: float, seed: int) -> Tensor:
    """In place. NumPy has no bfloat16, but zero has the same bits as a whole number."""
    bits = units.view(torch.int16 if units.dtype == torch.bfloat16 else torch.int32)
    kernels.drop(bits.numpy().ravel(), rate, seed)
    return units


def _time_first(values: np.ndarray) -> np.ndarray:
    return values.swapaxes(0, 1).reshape(-1, *values.shape[2:]).astype(np.float32)
