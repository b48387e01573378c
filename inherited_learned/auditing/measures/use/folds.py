"""One label's code, fitted outside each fold in which it is to be swapped."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inherited_learned.auditing.measures.use.code import Code, Seen
from inherited_learned.auditing.measures.use.context import POOLED, STRATA, Context, Variable
from inherited_learned.auditing.measures.use.holding import CLOCK, DETERMINED, Sample, ways_to_hold
from inherited_learned.auditing.measures.use.questions import Question
from inherited_learned.auditing.report.records import Use
from inherited_learned.auditing.splits.split import Split, deal
from inherited_learned.auditing.targets import Target
from inherited_learned.data.episodes import Episodes

_ENOUGH_UNITS = 100  # further folds are swapped only until so many episodes or groups have been held out
_DRAWS = 6  # of the noise in a pattern
_ROWS_COMPARED, _ROWS_FITTED, _ROWS_CHECKED = 2000, 30_000, 4000
# A step has massive activations if it is so many times as long as the median one, chiefly in that share of the units.
_MASSIVE, _FEW_UNITS = 3.0, 0.02


@dataclass(frozen=True, eq=False)
class Fitter:
    """One network's states, on one split."""

    episodes: Episodes
    split: Split
    states: np.ndarray  # (steps, units), of all the episodes
    seed: int
    may_be_massive: bool

    def fittings(self, question: Question, others: Sequence[Target]) -> list["Fitting"]:
        """One for each way to hold `others` fixed. The label must be scored on both sides of some fold."""
        steps = question.steps
        if self.may_be_massive:
            steps = _without_massive(steps, self.states, question.target, self.split)
        rows = _sample(np.flatnonzero(steps), _ROWS_COMPARED, self.seed)
        sample = Sample(question.target, rows, self._signs[rows])
        return [self._fitting(question, steps, sample, each) for each in ways_to_hold(sample, others, self.episodes)]

    def _fitting(self, question: Question, steps: np.ndarray, sample: Sample, held: Sequence[Target]) -> "Fitting":
        split, fixed = self.split, []
        for other in held:  # where one that goes with the label has no value, a swap would change it too
            known, narrower = sample.where_known(other), steps & other.scored
            if len(known.rows) and split.folds(narrower):
                fixed.append(other)
                if len(known.rows) < len(sample.rows) and known.left_by_regression([other]) < 1 - DETERMINED:
                    steps = narrower
        folds, units = list[int](), 0
        for _, test in split.folds(steps):
            if units < _ENOUGH_UNITS:
                folds.append(int(split.fold[test[0]]))
                units += len(np.unique(split.unit[test]))
        training = _sample(np.flatnonzero(steps & (split.fold != folds[0])), _ROWS_FITTED, self.seed)
        context = Context.of([Variable(each, split.unit) for each in fixed], self.episodes, training, self._signs)
        variable = Variable(question.target, split.unit)
        return Fitting(
            self.episodes, split, self.states, self.seed, question, variable, steps, tuple(fixed), context, tuple(folds)
        )

    @cached_property
    def _signs(self) -> np.ndarray:
        """(steps, draws): 1 in a random half of each fold's episodes or groups, and -1 in the rest."""
        signs = np.zeros((self.episodes.steps, _DRAWS), dtype=np.int8)
        for fold in np.unique(self.split.fold):
            steps = np.flatnonzero(self.split.fold == fold)
            units = np.unique(self.split.inner_units(steps), return_inverse=True)[1]
            signs[steps] = 2 * np.column_stack([deal(units, 2, self.seed + draw) for draw in range(_DRAWS)]) - 1
        return signs


@dataclass(frozen=True, eq=False)
class Fitting:
    """All that is known of a label before the network is run with a swap."""

    episodes: Episodes
    split: Split
    states: np.ndarray  # (steps, units), of all the episodes
    seed: int
    question: Question
    variable: Variable
    steps: np.ndarray  # a mask of those at which it is swapped
    fixed: tuple[Target, ...]  # the labels that are held fixed
    context: Context
    folds: tuple[int, ...]

    def held(self, place: int) -> np.ndarray:
        """A mask of all the steps of the fold at this place in `folds`."""
        return self.split.fold == self.folds[place]

    def described(self) -> Use:
        """What is swapped, with no verdict yet."""
        question = self.question
        return Use(
            "untested",
            held_fixed=tuple(each.name for each in self.fixed if each.name != CLOCK),
            not_held=tuple(each.name for each in question.others if each not in self.fixed),
            across_times=not self.context.is_timed,
            period=question.period,
            left_out=float(1 - self.steps.sum() / question.steps.sum()),
            directions=self.codes[0].directions,
        )

    @property
    def units(self) -> int:
        """In how many episodes or groups it is swapped."""
        return len(np.unique(self.split.unit[self.steps & np.isin(self.split.fold, self.folds)]))

    @cached_property
    def codes(self) -> list[Code]:
        """For each of the folds."""
        found = []
        for fold in self.folds:
            rows = _sample(np.flatnonzero(self.steps & (self.split.fold != fold)), _ROWS_FITTED, self.seed)
            found.append(Code.fit(self.variable, self.context, self.states[rows], rows))
        return found

    @cached_property
    def seen(self) -> Seen:
        """The first fold, by the code that was fitted outside it."""
        rows = _sample(np.flatnonzero(self.steps & self.held(0)), _ROWS_CHECKED, self.seed)
        return self.codes[0].seen(self.states[rows], rows)

    @cached_property
    def room(self) -> float:
        """The share of the label's variance that the step number and the held classes leave for a swap."""
        fitted = self.codes[0].fitted
        columns = self.variable.columns(fitted.rows)
        within, whole = (np.square(self.context.centred(columns, fitted.rows, each)).sum() for each in (STRATA, POOLED))
        if np.square(fitted.label).sum() <= DETERMINED * within:  # as when a few groups are fitted exactly
            return 0.0
        return min(float(within / whole), 1.0)


def _sample(rows: np.ndarray, most: int, seed: int) -> np.ndarray:
    return rows if len(rows) <= most else np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))


def _without_massive(steps: np.ndarray, states: np.ndarray, target: Target, split: Split) -> np.ndarray:
    """A transformer gives some tokens a few huge values (Sun et al. 2024), which would swamp any label's code.

    Those steps stay in if the label's own variance lies chiefly in them.
    """
    lengths = np.sqrt(np.einsum("ij,ij->i", states, states, dtype=np.float64))
    long = np.flatnonzero(steps & (lengths > _MASSIVE * np.median(lengths)))
    few = max(round(_FEW_UNITS * states.shape[1]), 1)
    largest = np.sort(np.square(states[long], dtype=np.float64), axis=1)[:, -few:].sum(axis=1)
    ordinary = steps.copy()
    ordinary[long[largest > lengths[long] ** 2 / 2]] = False
    if np.array_equal(ordinary, steps) or not split.folds(ordinary):
        return steps
    kept, whole = (target.columns(np.flatnonzero(each)) for each in (ordinary, steps))
    return ordinary if len(kept) * kept.var(axis=0).sum() > len(whole) * whole.var(axis=0).sum() / 2 else steps
