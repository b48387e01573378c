"""How alike two sets of responses are, and how alike noise lets them be."""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import squareform
from scipy.stats import rankdata


def distances(patterns: np.ndarray, kind: str) -> np.ndarray:
    """(n, n), between rows: 1 − Pearson's r for `correlation`, or the square of the `euclidean` distance."""
    rows = patterns.astype(np.float64)
    if kind == "correlation":
        rows -= rows.mean(axis=1, keepdims=True)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-300)
        found = 1 - rows @ rows.T
    else:
        rows -= rows.mean(axis=0)
        squares = np.square(rows).sum(axis=1)
        found = squares[:, None] + squares - 2 * rows @ rows.T
    # Rounded, so that distances which are equal stay tied when they are ranked.
    size = np.abs(found).max()
    return np.round(found / size, 11) * size if size > 1e-20 else np.zeros_like(found)


def distances_by_time(recorded: np.ndarray, pairs: np.ndarray, time: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """(n, n): what the times of two cells predict of their distance, as its mean at those times in the other folds.

    `recorded` and the mask `pairs` are `(n, n)`. `time` and `fold` are `(n,)` codes.
    """
    predicted, known = np.zeros(recorded.shape), np.where(pairs, recorded, 0)
    for first, second in combinations_with_replacement(np.unique(fold), 2):
        others = np.flatnonzero((fold != first) & (fold != second))
        members = sparse.csr_array((np.ones(len(others)), (time[others], others)), (time.max() + 1, len(time)))
        sums, counts = (members @ (members @ each).T for each in (known, pairs.astype(np.float64)))
        means = np.where(counts > 0, sums / counts.clip(min=1), sums.sum() / max(counts.sum(), 1))
        rows, columns = np.flatnonzero(fold == first), np.flatnonzero(fold == second)
        predicted[np.ix_(rows, columns)] = means[np.ix_(time[rows], time[columns])]
        predicted[np.ix_(columns, rows)] = predicted[np.ix_(rows, columns)].T
    return predicted


class RankCorrelations(NamedTuple):
    """Spearman's ρ between one matrix of distances and each subject's."""

    whole: np.ndarray  # (subjects,)
    without: np.ndarray  # (subjects, blocks): with each block of conditions left out, and the other ranks kept


def rank_correlations(
    model: np.ndarray, subjects: np.ndarray, pairs: np.ndarray, block: np.ndarray
) -> RankCorrelations:
    """`model` and the mask `pairs` are `(n, n)`, `subjects` is `(subjects, n, n)`, and `block` is `(n,)`."""
    members = sparse.csr_array((np.ones(len(block)), (block, np.arange(len(block)))))

    def sums(matrix: np.ndarray) -> np.ndarray:
        """Over all the pairs, and then over those that do not touch each block."""
        by_blocks = members @ (members @ matrix).T
        total = by_blocks.sum()
        return np.append(total, total - 2 * by_blocks.sum(axis=1) + by_blocks.diagonal())

    x = _ranked(model, pairs)
    count, of_x = sums(pairs.astype(np.float64)).clip(min=1), sums(x)
    spread_of_x, found = sums(x * x) - of_x**2 / count, []
    for subject in subjects:
        y = _ranked(subject, pairs)
        of_y = sums(y)
        spreads = spread_of_x * (sums(y * y) - of_y**2 / count)
        found.append((sums(x * y) - of_x * of_y / count) / np.sqrt(np.where(spreads > 1e-6, spreads, np.inf)))
    return RankCorrelations(np.array(found)[:, 0], np.array(found)[:, 1:])


def ceiling_of_subjects(subjects: np.ndarray, pairs: np.ndarray) -> tuple[float, float]:
    """Nili et al. (2014): each subject's mean ρ with the mean ranks of the others, and with those of all."""
    ranks = np.array([rankdata(subject[np.triu(pairs)]) for subject in subjects])
    total = ranks.sum(axis=0)
    lower, upper = ([_pearson(own, rankdata(total - less * own)) for own in ranks] for less in (1, 0))
    return float(np.mean(lower)), float(np.mean(upper))


def ceiling_of_halves(first: np.ndarray, second: np.ndarray, pairs: np.ndarray) -> float:
    """The ρ that the true distances would have with those of all the repeats: √(2r / (1 + r)), for r between halves."""
    r = max(_pearson(*(rankdata(half[np.triu(pairs)]) for half in (first, second))), 0.0)
    return float(np.sqrt(2 * r / (1 + r)))


def noise_variance(responses: np.ndarray, cell: np.ndarray) -> np.ndarray | None:
    """(channels,): the pooled variance of `(rows, channels)` within their cells; or None if no cell has two rows."""
    codes = np.unique(cell, return_inverse=True)[1]
    counts = np.bincount(codes)
    if len(counts) == len(codes):
        return None
    members = sparse.csr_array((1 / counts[codes], (codes, np.arange(len(codes)))))
    return np.square(responses - (members @ responses)[codes]).sum(axis=0) / (len(codes) - len(counts))


def _ranked(matrix: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """(n, n): centred ranks among the pairs that count, and 0 elsewhere."""
    counted = squareform(pairs, checks=False)
    ranks = np.zeros(len(counted))
    ranks[counted] = rankdata(squareform(matrix, checks=False)[counted]) - (counted.sum() + 1) / 2
    return squareform(ranks)


def _pearson(first: np.ndarray, second: np.ndarray) -> float:
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / (np.sqrt((first @ first) * (second @ second)) or 1))
