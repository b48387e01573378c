"""Solve F(h) = h from many starts at once, for a map F of `(rows, units)` states that treats each row alone."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

Map = Callable[[Tensor], Tensor]

_MOST_ITERATIONS, _MOST_TRIES, _CORRECTIONS = 100, 6, 3
_FIRST_DAMPING, FINAL_DAMPING, _LEAST_DAMPING, _STALLED = 1e-2, 1e-12, 1e-14, 0.999
_ROWS_AT_ONCE, _ENTRIES_AT_ONCE = 1024, 2**23


def jacobians(step: Map, states: Tensor) -> Tensor:
    """(rows, units, units): ∂Fᵢ/∂hⱼ, by plain backward passes, which every differentiable layer supports.

    Few states are repeated, so that one pass gives several rows of each Jacobian.
    """
    count, units = states.shape
    copies = min(max(_ROWS_AT_ONCE // count, 1), units)
    with torch.enable_grad():
        repeated = states.detach().repeat(copies, 1).requires_grad_()
        after, rows = step(repeated), []
        for chosen in torch.eye(units + -units % copies, units, dtype=states.dtype).split(copies):
            (gradient,) = torch.autograd.grad(after, repeated, chosen.repeat_interleave(count, 0), retain_graph=True)
            rows.append(gradient.unflatten(0, (copies, count)))
    return torch.cat(rows)[:units].transpose(0, 1)


@torch.no_grad()
def descend(
    step: Map, starts: Tensor, tolerance: float, limit: float = np.inf, damping: float = _FIRST_DAMPING
) -> tuple[Tensor, Tensor]:
    """Where Levenberg–Marquardt steps on F(h) − h end, and the speeds there. `limit` bounds a step's length."""
    ends = [_descend(step, part, tolerance, limit, damping) for part in batches(starts)]
    return torch.cat([states for states, _ in ends]), torch.cat([speeds for _, speeds in ends])


def batches(states: Tensor) -> tuple[Tensor, ...]:
    """Parts whose Jacobians fit in memory."""
    return states.split(max(_ENTRIES_AT_ONCE // states.shape[1] ** 2, 1))


def _descend(step: Map, starts: Tensor, tolerance: float, limit: float, first_damping: float) -> tuple[Tensor, Tensor]:
    if not len(starts):
        return starts, starts[:, 0]
    states, residuals = starts.clone(), step(starts) - starts
    speeds, identity = residuals.norm(dim=1), torch.eye(starts.shape[1], dtype=torch.float64)
    damping, active = torch.full((len(starts),), first_damping, dtype=torch.float64), speeds >= tolerance
    for _ in range(_MOST_ITERATIONS):
        if not len(rows := active.nonzero()[:, 0]):
            break
        slopes = jacobians(step, states[rows]) - identity
        normal, before, left = slopes.mT @ slopes, speeds[rows], torch.arange(len(rows))
        free = damping[rows] > _LEAST_DAMPING  # so that a slow direction is still waiting for its turn
        for attempt in range(_MOST_TRIES):
            now = rows[left]
            factor = torch.linalg.cholesky_ex(normal[left] + damping[now, None, None] * identity).L
            trial, residual, gradients = states[now], residuals[now], slopes[left].mT
            # Further steps with the same factor cost little, and bend the path along a curved valley.
            for _ in range(_CORRECTIONS):
                move = torch.cholesky_solve(gradients @ residual.double()[..., None], factor)[..., 0].to(trial)
                trial = trial - move * (limit / move.norm(dim=1, keepdim=True)).clamp(max=1)
                residual = step(trial) - trial
                speed = residual.norm(dim=1)
                better = (speed < speeds[now]) & (speeds[now] >= tolerance)
                moved = now[better]
                states[moved], residuals[moved], speeds[moved] = trial[better], residual[better], speed[better]
            failed = speeds[now] >= before[left]
            damping[now] = (damping[now] * torch.where(failed, 10.0, 0.1)).clamp(min=_LEAST_DAMPING / 2)
            free[left] &= attempt == 0 and ~failed
            if not len(left := left[failed]):
                break
        active[rows] = (speeds[rows] >= tolerance) & (free | (speeds[rows] < _STALLED * before))
    return states, speeds
