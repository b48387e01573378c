"""The loss that asks states to keep the distances between nearby places: as it is defined, and a fast form.

    α mean[exp(−d² / 2σ²) (‖gᵢ − gⱼ‖ − d)²] − (1 − α) mean(g)

The first mean is over all pairs of a batch's states g, and d is their distance in space.
"""

import numpy as np
import torch
from torch import Tensor

from inherited_learned.kernels.arithmetic import multiply
from inherited_learned.kernels.lanes import WIDTH
from inherited_learned.models.distance_rnn import LEAST_LENGTH, DistanceRNN

_ROWS_AT_ONCE = 64  # of the table of pairs, which then stay in the processor's cache
_LEAST_GAP = 1e-3  # between two states; float32 products do not resolve less
_LEAST_EXPONENT = -30  # products of less would turn denormal, and very slow


def distance_loss(model: DistanceRNN, walks: Tensor, weight: float, scale: float) -> Tensor:
    """For `(walks, positions, 2)`, with α as `weight` and σ as `scale`."""
    states, places = model(walks.diff(dim=1), walks[:, 0]).flatten(0, 1), walks.flatten(0, 1)
    distances = torch.cdist(places, places, compute_mode="donot_use_mm_for_euclid_dist")
    nearness = (-(distances**2) / (2 * scale**2)).clamp(min=_LEAST_EXPONENT).exp()
    return weight * (nearness * (torch.cdist(states, states) - distances) ** 2).mean() - (1 - weight) * states.mean()


def fits_fused(model: DistanceRNN) -> bool:
    """Whether `fused_backward` takes this network."""
    weights = model.recurrent.weight
    return weights.is_cpu and weights.dtype == torch.float32 and len(weights) % WIDTH == 0


def fused_backward(model: DistanceRNN, walks: Tensor, weight: float, scale: float) -> float:
    """`distance_loss`, whose gradients it leaves in the model. It visits each pair once, and keeps no table of them."""
    first, places = model.start(walks[:, 0]), walks.transpose(0, 1).numpy()
    moves, recurrent = np.diff(places, axis=0), model.recurrent.weight.detach().numpy()
    transposed, units = model.recurrent.weight.detach().T.contiguous().numpy(), len(recurrent)
    states = np.concatenate([first.detach().numpy()[None], moves @ model.input.weight.detach().numpy().T])
    lengths = np.empty((*states.shape[:2], 1), dtype=np.float32)
    for time, now in enumerate(states):
        if time:
            multiply(states[time - 1], transposed, now, True)
        np.maximum(now, 0, out=now)
        lengths[time, :, 0] = np.maximum(np.sqrt(np.einsum("bu,bu->b", now, now)), LEAST_LENGTH)
        now /= lengths[time]
    loss, flat = _pair_loss(states.reshape(-1, units), places.reshape(-1, 2), weight, scale)
    # Going back in time, the gradient of each state becomes that of its drive.
    gradients = flat.reshape(states.shape)
    for time in reversed(range(len(states))):
        now, gradient = states[time], gradients[time]
        gradient -= now * np.einsum("bu,bu->b", now, gradient)[:, None]
        gradient *= (now > 0) / lengths[time]
        if time:
            multiply(gradient, recurrent, gradients[time - 1], True)
    later, of_recurrent = flat[len(first) :], np.zeros_like(recurrent)
    for gradient, before in zip(gradients[1:], states, strict=False):
        multiply(gradient.T, before, of_recurrent, True)
    model.recurrent.weight.grad = torch.from_numpy(of_recurrent)
    model.input.weight.grad = torch.from_numpy(later.T @ moves.reshape(-1, 2))
    first.backward(torch.from_numpy(gradients[0]))
    return loss


def _pair_loss(states: np.ndarray, places: np.ndarray, weight: float, scale: float) -> tuple[float, np.ndarray]:
    """The loss, and its gradient by the states. A block of rows is paired with itself and with all later rows."""
    count, units = states.shape
    squares, (x, y) = np.einsum("su,su->s", states, states), np.ascontiguousarray(places.T)
    pulls, sums, total = np.zeros_like(states), np.zeros_like(squares), 0.0
    for first in range(0, count, _ROWS_AT_ONCE):
        block, later = slice(first, first + _ROWS_AT_ONCE), slice(first, None)
        size = len(states[block])
        doubled, gaps = (
            np.zeros((units, _ROWS_AT_ONCE), np.float32),
            np.empty((count - first, _ROWS_AT_ONCE), np.float32),
        )
        doubled[:, :size] = -2 * states[block].T
        multiply(states[later], doubled, gaps, False)
        gaps = np.sqrt(np.maximum(gaps[:, :size] + squares[block] + squares[later, None], _LEAST_GAP**2))
        squared = (x[later, None] - x[block]) ** 2 + (y[later, None] - y[block]) ** 2
        nearness = np.exp(np.maximum(squared * (-0.5 / scale**2), _LEAST_EXPONENT))
        errors = gaps - np.sqrt(squared)
        weighted = nearness * errors
        # The pairs within the block are here in both orders, and the others in one.
        total += 2 * float(np.vdot(weighted, errors)) - float(np.vdot(weighted[:size], errors[:size]))
        slopes = weighted / gaps
        multiply(slopes, states[block], pulls[later], True)
        multiply(slopes[size:].T, states[first + size :], pulls[block], True)
        sums[later] += slopes @ np.ones(size, np.float32)
        sums[block] += np.ones(len(slopes) - size, np.float32) @ slopes[size:]
    loss = weight * total / count**2 - (1 - weight) * float(states.mean())
    return loss, (sums[:, None] * states - pulls) * (4 * weight / count**2) - (1 - weight) / states.size
