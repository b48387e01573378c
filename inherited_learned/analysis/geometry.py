"""Representational similarity: dissimilarity matrices and the Mantel test."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist, squareform
from scipy.stats import rankdata

from inherited_learned.envs.maze import Maze
from inherited_learned.kernels.mantel import permuted_products

_PERMUTATIONS_AT_ONCE = 2000


class Mantel(NamedTuple):
    """The outcome of a Mantel test."""

    rho: float  # Spearman correlation over the pairs of items
    p: float  # two-sided, counting the observed arrangement as one of the permutations


def spearman(x: np.ndarray, y: np.ndarray) -> float:
    """NaN if either is constant."""
    if len(x) < 2 or np.ptp(x) == 0 or np.ptp(y) == 0:
        return np.nan
    return float(np.corrcoef(rankdata(x), rankdata(y))[0, 1])


def mean_by(values: np.ndarray, index: np.ndarray, count: int) -> np.ndarray:
    """(count, ...) means of the rows with each index; NaN for an index that never occurs."""
    totals = np.zeros((count, *values.shape[1:]))
    np.add.at(totals, index, values.astype(np.float64))
    with np.errstate(invalid="ignore"):
        return (totals.T / np.bincount(index, minlength=count)).T


def neural_rdm(states: np.ndarray, nodes: np.ndarray, count: int) -> np.ndarray:
    """(count, count) Euclidean distances between the nodes' mean states; NaN for a node that was never visited."""
    means = mean_by(states, nodes, count)
    return cdist(means, means)


def distance_ratio(rdm: np.ndarray, classes: np.ndarray) -> float:
    """The mean distance between nodes that look alike, over that between nodes that do not. NaN without both."""
    pairs = np.isfinite(rdm) & ~np.eye(len(rdm), dtype=bool)
    alike = classes[:, None] == classes
    within, between = rdm[pairs & alike], rdm[pairs & ~alike]
    return float(within.mean() / between.mean()) if len(within) and between.any() else np.nan


def model_rdms(maze: Maze) -> dict[str, np.ndarray]:
    """The paper's four hypotheses. Where one route is longer, each extra move counts as a difference.

    Graph distance is that of the shorter direction, and nodes with no way between them are the farthest apart.
    """
    differs = maze.routes[:, None] != maze.routes[None]
    return {
        maze.axis: np.abs(maze.depth[:, None] - maze.depth[None]).astype(float),
        "graph_distance": np.minimum(np.minimum(maze.distances, maze.distances.T), maze.nodes),
        "path_hamming": differs.sum(axis=2).astype(float),
        "subtree": differs[:, :, : maze.branch_depth].any(axis=2).astype(float),
    }


def mantel(neural: np.ndarray, model: np.ndarray, *, permutations: int = 9999, seed: int = 0) -> Mantel:
    """Items with NaN on the neural diagonal are left out. Permuting items only moves ranks, so they are found once."""
    kept = np.flatnonzero(np.isfinite(neural.diagonal()))
    pairs = np.triu_indices(len(kept), k=1)
    x, y = (matrix[np.ix_(kept, kept)][pairs] for matrix in (neural, model))
    rho = spearman(x, y)
    if np.isnan(rho):
        return Mantel(np.nan, np.nan)
    first, second = (squareform(rankdata(values) - (len(values) + 1) / 2) for values in (x, y))
    rng, items = np.random.default_rng(seed), np.arange(len(kept))
    # Centred ranks are multiples of a half, so these sums are exact and ties compare as equal.
    observed, extreme = abs(permuted_products(first, second, items[None])[0]), 0
    for start in range(0, permutations, _PERMUTATIONS_AT_ONCE):
        orders = rng.permuted(np.tile(items, (min(_PERMUTATIONS_AT_ONCE, permutations - start), 1)), axis=1)
        extreme += (np.abs(permuted_products(first, second, orders)) >= observed).sum()
    return Mantel(rho, float((extreme + 1) / (permutations + 1)))
