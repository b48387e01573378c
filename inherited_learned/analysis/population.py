"""The geometry of a population: its dimension, its likeness to another, and how it arranges a task's conditions.

States are `(steps, units)`. `condition` numbers each step's condition from 0, and a *dichotomy* is a mask of the
conditions that puts them on two sides. No result changes if the states are rotated, moved or scaled.
"""

from collections.abc import Sequence
from itertools import combinations, permutations, product
from math import comb

import numpy as np

from inherited_learned.analysis.tuning import tuning_curves

_MOST_DICHOTOMIES = 500
_RESOLVED = 1e-15  # the least share of the largest variance that float64 can tell from none
_TIE = 1e-6  # of a read-out whose targets are ±1


def participation_ratio(states: np.ndarray) -> float:
    """(Σλ)² / Σλ² over the eigenvalues of the covariance: k for k equal variances. NaN if nothing varies."""
    gram = _smaller_gram(_centred(states))
    return float(np.trace(gram) ** 2 / (gram**2).sum()) if gram.any() else np.nan


def linear_cka(first: np.ndarray, second: np.ndarray) -> float:
    """‖XᵀY‖² / (‖XᵀX‖ ‖YᵀY‖), with centred columns and Frobenius norms. NaN if either is constant."""
    x, y = _centred(first), _centred(second)
    scale = np.linalg.norm(_smaller_gram(x)) * np.linalg.norm(_smaller_gram(y))
    return float(((x.T @ y) ** 2).sum() / scale) if scale else np.nan


def held_out_error(states: np.ndarray, values: np.ndarray, fold: np.ndarray, noise: float = 0.0) -> float:
    """The mean squared error of least squares for `(steps, columns)` values, with each of two folds held out in turn.

    Each unit first gets normal noise of `noise` times its own SD, so with noise a rotation does change the result.
    """
    centred = _centred(states)
    scaled = centred / np.where(centred.any(axis=0), centred.std(axis=0), 1)
    if noise:
        scaled += noise * np.random.default_rng(0).standard_normal(scaled.shape)
    design, total = np.column_stack([scaled, np.ones(len(scaled))]), 0.0
    for held in (fold == 0, fold == 1):
        fitted = design[~held]
        slopes = np.linalg.lstsq(fitted.T @ fitted, fitted.T @ values[~held], rcond=_RESOLVED)[0]
        total += np.square(design[held] @ slopes - values[held]).sum()
    return total / values.size


def dichotomies(count: int) -> np.ndarray:
    """(dichotomies, count): the balanced ones, which are 35 for 8 conditions. Of more than 500, a fixed sample."""
    half = count // 2
    if comb(count, half) // (2 - count % 2) > _MOST_DICHOTOMIES:
        return np.random.default_rng(0).permuted(np.tile(np.arange(count) < half, (_MOST_DICHOTOMIES, 1)), axis=1)
    sides = [side for side in combinations(range(count), half) if count % 2 or 0 in side]
    return np.array([np.isin(np.arange(count), side) for side in sides])


def parallelism(states: np.ndarray, condition: np.ndarray, dichotomy: np.ndarray) -> float:
    """The mean cosine between the vectors that join the two sides' centroids, under the best pairing of them."""
    centroids = tuning_curves(_centred(states), condition)[0]
    few, many = sorted((centroids[dichotomy], centroids[~dichotomy]), key=len)
    joins = (few[:, None] - many).reshape(-1, centroids.shape[1])
    lengths = np.linalg.norm(joins, axis=1, keepdims=True)
    directions = joins / np.where(lengths > _TIE * lengths.max(), lengths, np.inf)
    pairings = np.array(list(permutations(range(len(many)), len(few)))) + len(many) * np.arange(len(few))
    first, second = np.triu_indices(len(few), k=1)
    return float((directions @ directions.T)[pairings[:, first], pairings[:, second]].mean(axis=1).max())


def cross_condition_accuracy(
    states: np.ndarray,
    condition: np.ndarray,
    fold: np.ndarray,
    dichotomy: np.ndarray,
    penalty: float,
    pairs: Sequence[tuple[int, int]] | None = None,
) -> float:
    """How well a classifier tells the sides of two conditions that it never saw, averaged over such `pairs`.

    By default these are all pairs with one condition from each side. It is fitted in one fold and tested in the other.
    """
    pairs = pairs or list(product(np.flatnonzero(dichotomy).tolist(), np.flatnonzero(~dichotomy).tolist()))
    signs, scores = np.where(dichotomy, 1.0, -1.0)[:, None], []
    for fitted, tested in _folds(states, condition, fold):
        means, moments = _moments(fitted)
        for pair in pairs:
            seen = ~np.isin(np.arange(len(dichotomy)), pair)
            weights = seen / np.where(dichotomy, seen[dichotomy].sum(), seen[~dichotomy].sum()) / 2
            slopes, offsets = _classifiers(means, moments, weights, signs, penalty)
            scores += [_accuracy((tested[each] @ slopes + offsets) * signs[each]) for each in pair]
    return float(np.mean(scores))


def dichotomy_accuracies(states: np.ndarray, condition: np.ndarray, fold: np.ndarray, penalty: float) -> np.ndarray:
    """The held-out accuracy for each of the `dichotomies`. Their mean is the shattering dimensionality.

    The two sides count equally, so that chance is a half with an odd number of conditions too.
    """
    count = int(condition.max()) + 1
    sides, scores = dichotomies(count).T, []
    signs = np.where(sides, 1.0, -1.0)
    shares = 0.5 / np.where(sides, sides.sum(axis=0), (~sides).sum(axis=0))
    for fitted, tested in _folds(states, condition, fold):
        means, moments = _moments(fitted)
        slopes = _classifiers(means, moments, np.full(count, 1 / count), signs, penalty)[0]
        midway = (shares * (means @ slopes)).sum(axis=0)
        each = [_accuracy((rows @ slopes - midway) * sign) for rows, sign in zip(tested, signs, strict=True)]
        scores.append((shares * each).sum(axis=0))
    return np.mean(scores, axis=0)


def _folds(states: np.ndarray, condition: np.ndarray, fold: np.ndarray) -> list[list[list[np.ndarray]]]:
    """Each condition's states in folds 0 and 1, and then in folds 1 and 0."""
    centred = _centred(states)
    parts = [[centred[(fold == side) & (condition == each)] for each in range(condition.max() + 1)] for side in (0, 1)]
    return [parts, parts[::-1]]


def _moments(by_condition: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    means = np.array([rows.mean(axis=0) for rows in by_condition])
    return means, np.array([rows.T @ rows / len(rows) for rows in by_condition])


def _classifiers(
    means: np.ndarray, moments: np.ndarray, weights: np.ndarray, signs: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Ridge regression on each column of `signs`, with a weight for each condition.

    The penalty is a share of the total variance, so directions with much less than that share are not read.
    """
    centre = weights @ means
    covariance = np.tensordot(weights, moments, axes=1) - np.outer(centre, centre)
    ridge = penalty * np.trace(covariance) + _TIE**2  # the states have a mean square of 1
    slopes = np.linalg.solve(covariance + ridge * np.eye(len(centre)), (means - centre).T * weights @ signs)
    return slopes, weights @ signs - centre @ slopes


def _accuracy(margins: np.ndarray) -> np.ndarray:
    """A tie counts as a half."""
    return np.where(np.abs(margins) < _TIE, 0.5, margins > 0).mean(axis=0)


def _centred(states: np.ndarray) -> np.ndarray:
    """In float64, with a mean square of 1; or all 0."""
    centred = states.astype(np.float64) - states[0]
    centred -= centred.mean(axis=0)
    return centred / (np.linalg.norm(centred) / np.sqrt(centred.size) or 1)


def _smaller_gram(rows: np.ndarray) -> np.ndarray:
    """XᵀX and XXᵀ have the same eigenvalues, apart from zeros."""
    return rows.T @ rows if len(rows) >= rows.shape[1] else rows @ rows.T
