"""For how long a line of slow states holds, found by running the map on them."""

import math

import numpy as np
import torch
from scipy.spatial.distance import pdist
from torch import Tensor

from inherited_learned.analysis.descent import Map

_MOST_POINTS = 64
_FIRST_LEG, _MOST_STEPS = 32, 4096
_HARDLY = 100  # times the most steps: a line that is on course to hold for so long is not run further


def lifetime(step: Map, points: Tensor, longest: float, rounding: float) -> float:
    """The steps after which the `(points, units)` of a line have lost it, or `longest` if they hold until then.

    They have lost it when it has shrunk to 1/e of its length, or when the typical point has travelled the whole length,
    as on a ring that turns. A line that outlasts the run is taken to go on as it did in the run's second half. A move
    that is shorter than `rounding` is none.
    """
    states = _sample(points)
    first = _lengths(states)
    if not first.all():
        return longest
    travelled = np.zeros(len(states))
    lost, time, end = np.zeros(3), 0, _FIRST_LEG  # each loss reaches 1 when the line is lost
    while True:
        lost_before, start = lost, time
        while time < end:
            after = step(states)
            moves = (after - states).norm(dim=1).numpy()
            travelled += np.where(moves > rounding, moves, 0)
            states, time = after, time + 1
            shrunk = -np.log((_lengths(states) / first).clip(min=math.exp(-2)))
            previous, lost = lost, np.append(shrunk, np.median(travelled) / first[0])
            if not np.isfinite(lost).all():
                return float(time)
            if lost.max() >= 1:
                worst = lost.argmax()
                return min(time - float((lost[worst] - 1) / (lost[worst] - previous[worst])), longest)
            if time >= longest:
                return longest
        rates = (lost - lost_before) / (time - start)
        left = ((1 - lost[rates > 0]) / rates[rates > 0]).min(initial=np.inf)
        if time >= _MOST_STEPS or (time > _FIRST_LEG and left > _HARDLY * _MOST_STEPS):
            return min(time + float(left), longest)
        end *= 2


def _lengths(states: Tensor) -> np.ndarray:
    """The greatest distance between two states, and the mean one, which a few stragglers do not keep up."""
    distances = pdist(states.double().numpy())
    return np.array([distances.max(), distances.mean()]) if len(distances) else np.zeros(2)


def _sample(points: Tensor) -> Tensor:
    """Some of the points, with the line's two ends among them."""
    if len(points) <= _MOST_POINTS:
        return points
    end = int((points - points[0]).norm(dim=1).argmax())
    other_end = int((points - points[end]).norm(dim=1).argmax())
    chosen = np.random.default_rng(0).permutation(len(points))[: _MOST_POINTS - 2]
    return points[torch.from_numpy(np.unique([end, other_end, *chosen]))]
