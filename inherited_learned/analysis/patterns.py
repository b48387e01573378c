"""Regress states on a variable whose pattern may differ between cells, such as contexts or times.

The fit is a sum of terms, each fitted to what the earlier ones leave. Along each axis j of the states, a term's slopes
B are then multiplied by

    λⱼ = max(0, 1 − c Σ Nⱼ² / Σ Bⱼ²),

summed over the cells and features, as in James and Stein's estimator. N are the slopes that noise alone gives: those of
the residuals, with their sign turned in a random half of the episodes. So a term that is only noise vanishes, and a
faint one that is real stays whole.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

CAUTION = 3.0  # for a term that may well be only noise: it must have so many times that noise's power
_ROWS_A_SLOPE = 4  # a term whose cells hold fewer, on average, is left out


class Term(NamedTuple):
    """Some of the features, with slopes of their own in each cell of one grouping."""

    columns: slice
    grouping: int  # a column of `cells`
    caution: float  # c above; 0 is least squares


@dataclass(frozen=True, eq=False)
class Patterns:
    """A fitted sum of terms."""

    terms: tuple[Term, ...]
    slopes: tuple[np.ndarray, ...]  # for each term, (cells, features, axes)
    axes: int

    def predict(self, features: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """`(rows, axes)`. A term adds nothing in a cell that it never met."""
        predicted = np.zeros((len(features), self.axes), dtype=np.float32)
        for term, slopes in zip(self.terms, self.slopes, strict=True):
            for cell, rows in rows_by_code(cells[:, term.grouping]):
                if cell < len(slopes) and slopes[cell].any():
                    predicted[rows] += features[rows, term.columns] @ slopes[cell]
        return predicted


def fit_patterns(
    features: np.ndarray,
    states: np.ndarray,
    cells: np.ndarray,
    terms: Sequence[Term],
    signs: np.ndarray,
    *,
    floor: float = 0.0,
) -> tuple[Patterns, np.ndarray]:
    """The fit, and the `(rows, axes)` residuals that it leaves.

    Args:
        features: `(rows, features)`, centred, and with a variance of about 1 in each direction.
        states: `(rows, axes)`, centred.
        cells: `(rows, groupings)` codes from 0.
        terms: from the coarsest to the finest.
        signs: `(rows, draws)` of 1 and −1, alike within each episode.
        floor: a direction of the features that has much less variance than this, in a cell, gets no slope there.
    """
    residuals, kept, fitted = states.astype(np.float32), [], []
    for term in terms:
        chosen, groups = features[:, term.columns], list(rows_by_code(cells[:, term.grouping]))
        too_thin = term.grouping > 0 and len(chosen) < _ROWS_A_SLOPE * chosen.shape[1] * len(groups)
        if not chosen.shape[1] or too_thin:
            continue
        fitted.append(_take_out(chosen, residuals, groups, signs, floor, term.caution))
        kept.append(term)
    return Patterns(tuple(kept), tuple(fitted), states.shape[1]), residuals


def rows_by_code(codes: np.ndarray) -> Iterator[tuple[int, np.ndarray | slice]]:
    """Each code that occurs, in order, with its rows."""
    if not len(codes):
        return
    if codes.min() == codes.max():
        yield int(codes[0]), slice(None)
        return
    order = np.argsort(codes, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        yield int(codes[rows[0]]), rows


def less_cell_means(values: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """`(rows, columns)` values, centred in each of the `(rows,)` cells, as float32."""
    codes = np.unique(cells, return_inverse=True)[1]
    members = csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    means = members @ values / np.bincount(codes)[:, None]
    return (values - means[codes]).astype(np.float32)


def whitener(features: np.ndarray, least: float) -> np.ndarray:
    """`(features, rank)`: gives centred features a variance of 1, without the directions that have under `least`."""
    variances, directions = np.linalg.eigh(features.T.astype(np.float64) @ features / max(len(features), 1))
    kept = variances > least
    return (directions[:, kept] / np.sqrt(variances[kept])).astype(np.float32)


def _take_out(
    features: np.ndarray,
    residuals: np.ndarray,
    groups: Sequence[tuple[int, np.ndarray | slice]],
    signs: np.ndarray,
    floor: float,
    caution: float,
) -> np.ndarray:
    """One term's `(cells, features, axes)` slopes. What they predict is subtracted from `residuals`."""
    cells, width, draws = groups[-1][0] + 1, features.shape[1], signs.shape[1]
    parts = [(cell, features[rows], residuals[rows], signs[rows]) for cell, rows in groups]
    grams, counts = np.zeros((cells, width, width)), np.zeros((cells, 1, 1))
    for cell, inside, _, _ in parts:
        grams[cell], counts[cell] = inside.T @ inside, len(inside)
    inverses = np.linalg.solve(grams @ grams + (floor * counts + 1) ** 2 * np.eye(width), grams).astype(np.float32)

    slopes = np.zeros((cells, width, residuals.shape[1]), dtype=np.float32)
    noise = np.zeros(residuals.shape[1])
    for cell, inside, wanted, turned in parts:
        weights = inside @ inverses[cell]
        slopes[cell] = weights.T @ wanted
        if caution:
            by_draw = (turned[:, :, None] * weights[:, None, :]).reshape(len(inside), -1)
            noise += (
                len(inside) * np.square(by_draw.T @ wanted - (by_draw.T @ inside) @ slopes[cell]).sum(axis=0) / draws
            )
    signal = (counts * np.square(slopes)).sum(axis=(0, 1))
    slopes *= 1 - np.divide(caution * noise, signal, out=np.ones_like(noise), where=signal > caution * noise)
    for (cell, rows), (_, inside, _, _) in zip(groups, parts, strict=True):
        if slopes[cell].any():
            residuals[rows] -= inside @ slopes[cell]
    return slopes
