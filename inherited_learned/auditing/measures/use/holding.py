"""Which labels can be held fixed while one is swapped.

Not those that determine it, or nothing would be left to swap. Nor those that follow from it, as the cued stimulus does
from the context, or the choice from a stimulus: to hold those would be to hide the very thing that it is used for.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from inherited_learned.analysis.patterns import CAUTION, Term, fit_patterns, less_cell_means, whitener
from inherited_learned.auditing.measures.lesions.outcomes import OpenLoop
from inherited_learned.auditing.targets import Target
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.observations import is_flat

CLOCK = "\0clock"  # the name of the step number as a label, which no other has
DETERMINED = 0.05  # the share of a label's variance that is left, below which it counts as determined
_LARGE_CLASS = 0.2  # of the steps; a label may be determined only within such a class, as in one context
_MOST_CONTEXTS, _WIDEST_INPUTS = 8, 64
_GATED = 0.1  # the share of a label's variance that depends on the inputs in another way in each context
# Labels decide a class together if either part of them leaves so many times as much of it, and at least that share.
_TOGETHER, _UNDECIDED = 2.5, 0.35
_UNRELATED = 0.98
_APART = 1000.0  # between two classes, where numbers have an SD of 1


@dataclass(frozen=True, eq=False)
class Sample:
    """The label to swap, at some of its steps."""

    target: Target
    rows: np.ndarray
    signs: np.ndarray  # (rows, draws): 1 in a random half of the episodes, and -1 in the other

    def left_by(self, others: Sequence[Target], *, in_any_class: bool = False) -> float:
        """The share of its variance that a linear function of them leaves, or any function, whichever is less.

        Any function is judged from the nearest step in another episode. Steps have no near neighbours in many
        dimensions, so each number is also tried with the classes alone. With `in_any_class`, it is the least that is
        left in all, or within any large class of one of them.
        """
        if not others:
            return 1.0
        classes, numbers = [each for each in others if each.classes], [each for each in others if not each.classes]
        tried = [[*classes, number] for number in numbers]
        if classes:
            tried.append(classes)
        if len(numbers) > 1:
            tried.append(list(others))
        return min(self.left_by_regression(others), *(self._left_by_neighbours(each, in_any_class) for each in tried))

    def is_determined_by(self, others: Sequence[Target]) -> bool:
        """In all, or within a large class of one of them."""
        return self.left_by(others, in_any_class=True) < DETERMINED

    def left_by_regression(self, others: Sequence[Target]) -> float:
        """The share of its variance that a linear function of them leaves."""
        design = np.hstack([each.columns(self.rows) * each.scored[self.rows, None] for each in others])
        return _left_by_columns(self.target.columns(self.rows), design)

    def where_known(self, other: Target) -> "Sample":
        """Only the steps at which the other label has a value."""
        known = other.scored[self.rows]
        return replace(self, rows=self.rows[known], signs=self.signs[known])

    def _left_by_neighbours(self, others: Sequence[Target], in_any_class: bool) -> float:
        half = self.signs[:, 0] > 0
        if half.all() or not half.any():
            return 1.0
        places = np.column_stack([_coordinates(each, self.rows) for each in others])
        nearest = self.rows[half][KDTree(places[half]).query(places[~half])[1]]
        values = self.target.columns(self.rows[~half])
        errors = np.square(values - self.target.columns(nearest)).sum(axis=1) / 2
        overall = values.var(axis=0).sum()
        if not overall:
            return 1.0
        shares = [errors.mean() / overall]
        for part in _large_classes(others, self.rows[~half]) if in_any_class else ():
            if (variance := values[part].var(axis=0).sum()) > DETERMINED * overall:
                shares.append(errors[part].mean() / variance)
        return float(min(shares))


def clock_target(clock: np.ndarray) -> Target:
    """The step number, as one more label to hold fixed."""
    values = (clock - clock.mean()) / (clock.std() or 1.0)
    return Target(CLOCK, "number", values[:, None], np.ones(len(clock), dtype=bool))


def ways_to_hold(sample: Sample, others: Sequence[Target], episodes: Episodes) -> list[list[Target]]:
    """The largest sets of `others` that can be held, with the step number among them if it can be. Mostly one.

    Where several determine the label only together, as a value and a difference do the other value, any one may go.
    Numbers go before classes, which also tell the contexts apart, and the step number last.
    """
    held = [each for each in _not_gated(sample, others, episodes) if not _is_decided_by(sample, each, others)]
    held.append(clock_target(episodes.clock))
    if not sample.is_determined_by(held):
        return [held]
    held = [each for each in held if not sample.is_determined_by([each])]
    while sample.is_determined_by(held):
        needed = [each for each in held if not sample.is_determined_by(_without(held, [each]))]
        labels = [each for each in needed or held if each.name != CLOCK]
        let_go = [each for each in labels if not each.classes] or labels or held
        are_its_parts = all(replace(sample, target=each).is_determined_by([sample.target]) for each in let_go)
        if needed and not are_its_parts:
            return [_without(held, [each]) for each in let_go]
        held = _without(held, let_go)
    return [held]


def without_own_choice(others: Sequence[Target], outcome: OpenLoop, held: np.ndarray) -> list[list[Target]]:
    """`others`, less any that is what the network chose at the end of each episode, even where that was wrong.

    Such a label could also be a misleading input that the network follows, which must stay. The inputs tell which it
    is, and where they cannot be read, both lists are given. `held` masks the steps of the outcome's episodes.
    """
    episodes, counted = outcome.replays.episodes, np.flatnonzero(outcome.scoring.counted)
    if not (outcome.scoring.chooses and any(each.classes for each in others)):
        return [list(others)]
    is_last = np.diff(episodes.episode_index[counted], append=-1) != 0
    chosen, rows = outcome.compared(outcome.replays.outputs())[is_last].argmax(axis=1), counted[is_last]
    mistakes, steps = np.sum(chosen != episodes.require_actions()[rows]), np.flatnonzero(held)[rows]

    def is_the_choice(label: Target) -> bool:
        if not 0 < len(label.classes) <= 2 * len(np.unique(chosen)):
            return False
        table = np.zeros((len(label.classes), chosen.max() + 1))
        np.add.at(table, (label.values[steps], chosen), 1)
        return bool(np.ptp(chosen) and mistakes > 1 + 4 * (len(rows) - table.max(axis=1).sum()))

    choices, inputs = list(filter(is_the_choice, others)), _inputs_so_far(episodes, rows)
    if not choices:
        return [list(others)]
    if inputs is None or 2 * inputs.shape[1] > len(rows):
        return [_without(others, choices), list(others)]
    return [_without(others, [each for each in choices if _left_by_columns(each.columns(steps), inputs) > DETERMINED])]


def _is_decided_by(sample: Sample, other: Target, others: Sequence[Target]) -> bool:
    """Whether a class follows from the swapped label and the rest together, but from neither alone."""
    rest, known = _without(others, [other]), replace(sample.where_known(other), target=other)
    if not (other.classes and rest and len(known.rows)):
        return False
    if known.left_by_regression([sample.target]) > _UNRELATED:  # which spares the slow search among many labels
        return False
    least = max(_TOGETHER * known.left_by([sample.target, *rest]), _UNDECIDED)
    if least >= 1 or known.left_by(rest) < least or known.left_by([sample.target]) < least:
        return False
    return not sample.is_determined_by(others)  # or else it is unclear which follows from which


def _not_gated(sample: Sample, others: Sequence[Target], episodes: Episodes) -> list[Target]:
    """Those of `others` that follow from the inputs in the same way in each class of the swapped label.

    Only the inputs can tell a context from what it selects, since in the states either is a function of the other.
    """
    target, rows = sample.target, sample.rows
    is_context = others and 0 < len(target.classes) <= _MOST_CONTEXTS
    if not is_context or (inputs := _inputs_so_far(episodes, rows)) is None:
        return list(others)
    cells = np.column_stack([np.zeros(len(rows), dtype=int), target.values[rows]])
    features = less_cell_means(inputs, cells[:, 1])
    features /= np.where(features.any(axis=0), features.std(axis=0), 1)
    features = features @ whitener(features, DETERMINED)
    kept = []
    for other in others:
        values = less_cell_means(other.columns(rows) * other.scored[rows, None], cells[:, 1])
        alike = fit_patterns(features, values, cells, [Term(slice(None), 0, 0)], sample.signs)[1]
        by_class = fit_patterns(features, alike, cells, [Term(slice(None), 1, CAUTION)], sample.signs)[1]
        if alike.var(axis=0).sum() - by_class.var(axis=0).sum() <= _GATED * values.var(axis=0).sum():
            kept.append(other)
    return kept


def _inputs_so_far(episodes: Episodes, rows: np.ndarray) -> np.ndarray | None:
    """The inputs at these steps, with their sums and means so far; or None, unless they are a few numbers a step."""
    inputs = episodes.observations
    if not is_flat(inputs) or inputs.shape[1] > _WIDEST_INPUTS:
        return None
    totals, clock = inputs.cumsum(axis=0, dtype=np.float64), episodes.clock[rows]
    sums = totals[rows] - totals[rows - clock] + inputs[rows - clock]
    return np.hstack([inputs[rows], sums, sums / (clock[:, None] + 1)])


def _left_by_columns(values: np.ndarray, design: np.ndarray) -> float:
    design, centred = design - design.mean(axis=0), values - values.mean(axis=0)
    slopes = np.linalg.lstsq(design.T @ design, design.T @ centred, rcond=1e-10)[0]
    return float(np.square(centred - design @ slopes).sum() / max(np.square(centred).sum(), 1e-12))


def _without(labels: Sequence[Target], some: Sequence[Target]) -> list[Target]:
    return [each for each in labels if each not in some]


def _coordinates(target: Target, rows: np.ndarray) -> np.ndarray:
    """In which steps of different classes, or with and without a value, lie far apart."""
    values = target.values[rows] * (_APART if target.classes else 1.0)
    return np.column_stack([values, _APART * target.scored[rows]])


def _large_classes(others: Sequence[Target], rows: np.ndarray) -> Iterator[np.ndarray]:
    """A mask of each."""
    for each in others:
        if each.classes:
            codes = each.values[rows]
            for code in np.flatnonzero(np.bincount(codes) >= _LARGE_CLASS * len(rows)):
                yield codes == code
