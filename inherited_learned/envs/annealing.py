"""Search for observation classes with a given correlation to depth and a given diversity of transitions."""

import math

import numpy as np
import scipy  # which loads `stats` on first use: that takes a second

from inherited_learned.envs.maze import Maze
from inherited_learned.errors import InputError

_SWAPS = 60_000
_TOLERANCE = 0.03  # of a correlation; missing by this costs as much as missing by one triple
_HOTTEST, _COLDEST = 2.0, 0.05


def anneal_classes(maze: Maze, classes: int, correlation: float, triples: int, rng: np.random.Generator) -> np.ndarray:
    """(nodes,) classes of equal size, found by swapping two nodes at a time.

    Both the class number's rank correlation with depth and the correlation ratio come within 0.03 of `correlation`.
    The second rules out classes that tell the depth but are numbered out of order.
    """
    if classes < 2:
        raise InputError("encoding=graded needs at least two classes. Raise encoding.classes.")
    assignment = rng.permutation(np.arange(maze.nodes) % classes)
    sizes, depth, order = np.bincount(assignment), _unit(scipy.stats.rankdata(maze.depth)), np.zeros(classes)
    order[assignment] = _unit(scipy.stats.rankdata(assignment))

    def misses() -> tuple[float, float, int, int]:
        totals = np.bincount(assignment, depth)
        kinds = (assignment[:, None] * maze.actions + np.arange(maze.actions)) * classes + assignment[maze.transitions]
        uses = np.bincount(kinds.ravel())
        extra = int(np.count_nonzero(uses)) - triples
        # With too many triples, count the moves that use the surplus ones: that falls by degrees, and `extra` does not.
        distance = int(np.sort(uses)[:-triples].sum()) if extra > 0 else -extra
        rho, ratio = float(totals @ order), math.sqrt(totals**2 @ (1 / sizes))
        return rho - correlation, ratio - correlation, extra, distance

    cost = math.inf
    swaps = rng.integers(maze.nodes, size=(_SWAPS, 2))
    for pair, allowed in zip(
        swaps, np.geomspace(_HOTTEST, _COLDEST, _SWAPS) * rng.exponential(size=_SWAPS), strict=True
    ):
        assignment[pair] = assignment[pair[::-1]]
        rho, ratio, extra, distance = misses()
        if max(abs(rho), abs(ratio)) <= _TOLERANCE and not extra:
            return assignment
        trial = (abs(rho) + abs(ratio)) / _TOLERANCE + distance
        if trial <= cost + allowed:
            cost = trial
        else:
            assignment[pair] = assignment[pair[::-1]]
    rho, _, extra, _ = misses()
    raise InputError(
        f"No classes were found with encoding.correlation={correlation} and encoding.triples={triples}. The search "
        f"ended at {correlation + rho:.2f} and {triples + extra}: ask for values nearer to those."
    )


def _unit(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean()
    return centred / np.linalg.norm(centred)
