"""Where states come to rest under a map, and whether further episodes would have led somewhere else."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor

_MOST_STEPS = 100


def run_on(step: Callable[[Tensor], Tensor], states: Tensor, slow: float) -> tuple[Tensor, Tensor]:
    """Each state after up to 100 steps, and a mask of those that stopped because a step was shorter than `slow`."""
    ends, moving = states.clone(), torch.ones(len(states), dtype=torch.bool)
    for _ in range(_MOST_STEPS):
        if not len(rows := moving.nonzero()[:, 0]):
            break
        after = step(before := ends[rows])
        ends[rows], moving[rows] = after, ~((after - before).norm(dim=1) < slow)
    return ends, ~moving


def new_places(states: Tensor, known: Tensor, distance: float, most: int) -> Tensor:
    """Up to `most` of the states, which lie `distance` from each other and from all `known` points."""
    left, chosen = states[torch.from_numpy((cdist(states, known) >= distance).all(axis=1))], [states[:0]]
    while len(left) and len(chosen) <= most:
        chosen.append(left[:1])
        left = left[(left - left[0]).norm(dim=1) >= distance]
    return torch.cat(chosen)


def unseen_basins(points: np.ndarray, ends: np.ndarray, episodes: np.ndarray, distance: float) -> float:
    """An estimate of how many stable points there are beside `points`, from where the states of `episodes` end.

    Chao's (1987) estimate of unseen species rests on those met just once or twice, here in one episode or two.
    The points that no episode reached are among the unseen, and are known already.
    """
    rows, reached = np.nonzero(cdist(ends, points) < distance)
    pairs = np.unique(np.column_stack([reached, episodes[rows]]), axis=0)
    never, once, twice = np.bincount(np.bincount(pairs[:, 0], minlength=len(points)), minlength=3)[:3]
    return float(max(once * (once - 1) / (2 * (twice + 1)) - never, 0))
