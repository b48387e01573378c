"""Which labels can be held fixed while one is swapped.

Not those that determine it, or nothing would be left to swap. Nor those that are worked out with its help, as the cued
stimulus is with the context: to hold those would be to hide the very thing that it is used for.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from inherited_learned.analysis.patterns import CAUTION, Term, fit_patterns, less_cell_means, whitener
from inherited_learned.auditing.targets import Target
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.observations import is_flat

CLOCK = "\0clock"  # the name of the step number as a label, which no other has
_DETERMINED = 0.05  # the share of a label's variance that is left, below which it counts as determined
_LARGE_CLASS = 0.2  # of the steps; a label may be determined only within such a class, as in one context
_MOST_CONTEXTS, _WIDEST_INPUTS = 8, 64
_GATED = 0.1  # the share of a label's variance that depends on the inputs in another way in each context
_APART = 1000.0  # between two classes, where numbers have an SD of 1


@dataclass(frozen=True, eq=False)
class _Sample:
    """The label to swap, at some of its steps."""

    rows: np.ndarray
    values: np.ndarray  # (rows, columns)
    half: np.ndarray  # (rows,) mask of one half of the episodes

    def is_determined_by(self, others: Sequence[Target]) -> bool:
        """By a linear function of them, or by any function, which is judged from the nearest step in another episode.

        Steps have no near neighbours in many dimensions, so each number is also tried with the classes alone.
        """
        if not others:
            return False
        classes, numbers = [each for each in others if each.classes], [each for each in others if not each.classes]
        tried = [[*classes, number] for number in numbers] + [classes] * bool(classes)
        tried += [list(others)] * (len(numbers) > 1)
        return self._left_by_regression(others) < _DETERMINED or any(map(self._neighbours_agree, tried))

    def _left_by_regression(self, others: Sequence[Target]) -> float:
        design = np.hstack([each.columns(self.rows) * each.scored[self.rows, None] for each in others])
        design, centred = design - design.mean(axis=0), self.values - self.values.mean(axis=0)
        slopes = np.linalg.lstsq(design.T @ design, design.T @ centred, rcond=1e-10)[0]
        return float(((centred - design @ slopes) ** 2).sum() / max((centred**2).sum(), 1e-12))

    def _neighbours_agree(self, others: Sequence[Target]) -> bool:
        if self.half.all() or not self.half.any():
            return False
        places = np.column_stack([_coordinates(each, self.rows) for each in others])
        nearest = KDTree(places[self.half]).query(places[~self.half])[1]
        values = self.values[~self.half]
        errors = ((values - self.values[self.half][nearest]) ** 2).sum(axis=1) / 2
        overall = values.var(axis=0).sum()
        for part in _parts(others, self.rows[~self.half]):
            variance = values[part].var(axis=0).sum()
            if variance > _DETERMINED * overall and errors[part].mean() < _DETERMINED * variance:
                return True
        return False


def clock_target(clock: np.ndarray) -> Target:
    """The step number, as one more label to hold fixed."""
    values = (clock - clock.mean()) / (clock.std() or 1.0)
    return Target(CLOCK, "number", values[:, None], np.ones(len(clock), dtype=bool))


def not_gated(
    target: Target, others: Sequence[Target], episodes: Episodes, rows: np.ndarray, signs: np.ndarray
) -> list[Target]:
    """Those of `others` that follow from the inputs in the same way in each class of `target`, at these steps.

    Only the inputs can tell a context from what it selects, since in the states either is a function of the other.
    They are read linearly, with their sums and means so far, and only if they are a few numbers a step.
    """
    inputs = episodes.observations
    if (
        not (others and 0 < len(target.classes) <= _MOST_CONTEXTS and is_flat(inputs))
        or inputs.shape[1] > _WIDEST_INPUTS
    ):
        return list(others)
    totals, clock = inputs.cumsum(axis=0, dtype=np.float64), episodes.clock[rows]
    sums = totals[rows] - totals[rows - clock] + inputs[rows - clock]
    cells = np.column_stack([np.zeros(len(rows), dtype=int), target.values[rows]])

    def within_classes(values: np.ndarray) -> np.ndarray:
        centred = less_cell_means(values, cells[:, 1])
        return centred / (np.sqrt(centred.var(axis=0).sum()) or 1.0)

    parts = [inputs[rows], sums, sums / (clock[:, None] + 1)]
    features = np.hstack([within_classes(column[:, None]) for column in np.hstack(parts).T])
    features = features @ whitener(features, _DETERMINED)
    kept = []
    for other in others:
        values = within_classes(other.columns(rows) * other.scored[rows, None])
        alike = fit_patterns(features, values, cells, [Term(slice(None), 0, 0)], signs[rows])[1]
        by_class = fit_patterns(features, alike, cells, [Term(slice(None), 1, CAUTION)], signs[rows])[1]
        if alike.var(axis=0).sum() - by_class.var(axis=0).sum() < _GATED:
            kept.append(other)
    return kept


def fixable(target: Target, others: Sequence[Target], rows: np.ndarray, half: np.ndarray) -> list[Target]:
    """Those of `others` that leave `target` free to vary at these steps. Their order makes no difference.

    Where several determine it only together, as two stimuli do their match, all of those are let go: the numbers
    first, since the classes also tell the contexts apart, and the step number last.
    """
    sample, held = _Sample(rows, target.columns(rows), half), list(others)
    if not sample.is_determined_by(held):
        return held
    held = [each for each in held if not sample.is_determined_by([each])]
    while sample.is_determined_by(held):
        needed = [each for each in held if not sample.is_determined_by([rest for rest in held if rest is not each])]
        needed = needed or held
        labels = [each for each in needed if each.name != CLOCK]
        let_go = [each for each in labels if not each.classes] or labels or needed
        held = [each for each in held if each not in let_go]
    return held


def _coordinates(target: Target, rows: np.ndarray) -> np.ndarray:
    """In which steps of different classes, or with and without a value, lie far apart."""
    values = target.values[rows] * (_APART if target.classes else 1.0)
    return np.column_stack([values, _APART * target.scored[rows]])


def _parts(others: Sequence[Target], rows: np.ndarray) -> Iterator[np.ndarray]:
    """Masks of all the steps, and of each large class of these labels."""
    yield np.ones(len(rows), dtype=bool)
    for each in others:
        if each.classes:
            codes = each.values[rows]
            for code in np.flatnonzero(np.bincount(codes) >= _LARGE_CLASS * len(rows)):
                yield codes == code
