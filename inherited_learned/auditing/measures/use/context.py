"""All that stays as it is while a label is swapped: the step number, and the other labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.cluster.vq import kmeans
from scipy.spatial.distance import cdist
from scipy.special import softmax

from inherited_learned.analysis.patterns import CAUTION, Term, fit_patterns, less_cell_means, whitener
from inherited_learned.auditing.measures.use.holding import CLOCK
from inherited_learned.auditing.splits.split import time_bins
from inherited_learned.auditing.targets import Target
from inherited_learned.data.episodes import Episodes

POOLED, CLASSES, TIME, STRATA = range(4)  # the groupings of the steps, as columns of `Context.cells`
_TIME_BINS = 48
_EPISODES_A_CELL, _EPISODES_A_STRATUM, _COVERED = 8, 6, 0.9  # so many, in the cells of that share of the steps
_FEW_VALUES = 10  # a number with no more of them sorts the steps as classes do
_BUMPS = {1: 12, 2: 32, 3: 32}  # by the number of a label's columns
_FEWEST_BUMPS, _VALUES_A_BUMP, _VALUES_CLUSTERED = 3, 16, 1000
_NO_VARIANCE, _LITTLE_VARIANCE = 1e-6, 1e-3


@dataclass(frozen=True, eq=False)
class Variable:
    """A label as features: its own columns, and bumps that tile its range, for a code that is not linear."""

    target: Target
    units: np.ndarray  # (steps,): each step's episode or group

    def columns(self, rows: np.ndarray) -> np.ndarray:
        """One-hot for classes. They are 0 where it has no value."""
        return (self.target.columns(rows) * self.target.scored[rows, None]).astype(np.float32)

    def bumps(self, rows: np.ndarray) -> np.ndarray:
        """Gaussians that sum to 1. Classes need none. A wide vector would need too many, and gets its squares."""
        if not self.target.classes and self.target.values.shape[1] not in _BUMPS:
            return np.square(self.columns(rows)[:, : self._affordable])
        centres = self._centres
        if len(centres) < _FEWEST_BUMPS:
            return np.zeros((len(rows), 0), dtype=np.float32)
        width = np.median(np.sort(cdist(centres, centres), axis=1)[:, 1]) / 2
        nearness = -cdist(self.target.values[rows], centres, "sqeuclidean") / (2 * width**2)
        return (softmax(nearness, axis=1) * self.target.scored[rows, None]).astype(np.float32)

    @cached_property
    def mean(self) -> np.ndarray:
        """Of its columns, over all the steps."""
        target = self.target
        if not target.classes:
            return target.values.mean(axis=0, dtype=np.float32)
        counts = np.bincount(target.values[target.scored], minlength=len(target.classes))
        return (counts / len(target.scored)).astype(np.float32)

    @cached_property
    def codes(self) -> np.ndarray | None:
        """`(steps,)` classes, with one more where it has no value; or None if it has too many values."""
        target = self.target
        if target.classes:
            return np.where(target.scored, target.values, len(target.classes))
        if target.values.shape[1] > 1 or len(self._distinct) > _FEW_VALUES:
            return None
        return np.unique(np.where(target.scored, target.values[:, 0], np.inf), return_inverse=True)[1]

    @cached_property
    def _some(self) -> np.ndarray:
        """A sample of the steps at which it has a value."""
        return np.random.default_rng(0).permutation(np.flatnonzero(self.target.scored))[:_VALUES_CLUSTERED]

    @cached_property
    def _distinct(self) -> np.ndarray:
        return np.unique(self.target.values[self._some], axis=0)

    @cached_property
    def _affordable(self) -> int:
        """How many bumps the data allow. A value that lasts through an episode or a group counts once."""
        seen = np.column_stack([self.units[self._some], self.target.values[self._some]])
        return len(np.unique(seen, axis=0)) // _VALUES_A_BUMP

    @cached_property
    def _centres(self) -> np.ndarray:
        if self.target.classes:
            return np.zeros(0)
        count = min(_BUMPS[self.target.values.shape[1]], self._affordable)
        if len(self._distinct) <= count or count < _FEWEST_BUMPS:
            return self._distinct[:count]
        spread = np.linspace(0, len(self._distinct) - 1, count).round().astype(int)
        return kmeans(self._distinct, self._distinct[spread], thresh=1e-3)[0]


@dataclass(frozen=True, eq=False)
class Context:
    """The steps are sorted into cells by the classes of the other labels and by time, as finely as the data allow.

    A *stratum* is a cell of both. Whatever did not go into the strata is held fixed by regression.
    """

    cells: np.ndarray  # (steps, 4): a code for each grouping
    covariates: tuple[Variable, ...]
    signs: np.ndarray  # (steps, draws): 1 in a random half of the episodes, and -1 in the other
    is_timed: bool  # whether the step number is held fixed

    @classmethod
    def of(cls, held: Sequence[Variable], episodes: Episodes, rows: np.ndarray, signs: np.ndarray) -> Self:
        """`held` has the step number among them, if that is held fixed. `rows` are the steps that will be fitted."""
        owners, pooled = episodes.episode_index[rows], np.zeros(episodes.steps, dtype=np.int64)
        classes, covariates = pooled, list(held)
        sorting = [(each.codes, each) for each in held if each.codes is not None and each.target.name != CLOCK]
        for codes, variable in sorted(sorting, key=lambda pair: (pair[0].max(), pair[1].target.name)):
            if _is_well_filled(_crossed(classes, codes)[rows], owners, _EPISODES_A_CELL):
                classes = _crossed(classes, codes)
                covariates.remove(variable)
        is_timed = any(each.target.name == CLOCK for each in held)
        time = coarse = time_bins(episodes.clock, _TIME_BINS) if is_timed else pooled
        while coarse.any() and not _is_well_filled(_crossed(classes, coarse)[rows], owners, _EPISODES_A_STRATUM):
            coarse = coarse // 2
        cells = np.column_stack([pooled, classes, time, _crossed(classes, coarse)])
        return cls(cells, tuple(covariates), signs, is_timed)

    def terms(self, columns: slice, groupings: Sequence[int]) -> list[Term]:
        """A term for each of these groupings that tells any steps apart."""
        has_classes, has_time = self._tells_apart
        useful = {POOLED: True, CLASSES: has_classes, TIME: has_time, STRATA: has_classes and has_time}
        return [Term(columns, grouping, CAUTION) for grouping in groupings if useful[grouping]]

    def modulators(self, rows: np.ndarray) -> np.ndarray:
        """`(rows, columns)`, centred: the other labels that are not in the strata. A code may scale with them."""
        found = [each for each in self.covariates if each.target.name != CLOCK]
        return _side_by_side([each.columns(rows) - each.mean for each in found], len(rows))

    def centred(self, values: np.ndarray, rows: np.ndarray, grouping: int) -> np.ndarray:
        """Less their mean in each cell."""
        return less_cell_means(values, self.cells[rows, grouping])

    def beyond(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """What is left of `(rows, columns)` values by all that is held fixed."""
        linear = _side_by_side([each.columns(rows) for each in self.covariates], len(rows))
        bumps = _side_by_side([each.bumps(rows) for each in self.covariates], len(rows))
        linear, bumps = self.centred(linear, rows, STRATA), self.centred(bumps, rows, STRATA)
        linear = linear @ whitener(linear, _NO_VARIANCE)
        bumps -= linear @ (linear.T @ bumps / len(rows))
        features = np.hstack([linear, bumps @ whitener(bumps, _LITTLE_VARIANCE)])
        straight, curved = slice(linear.shape[1]), slice(linear.shape[1], None)
        terms = [Term(straight, POOLED, 0), Term(curved, POOLED, CAUTION), *self.terms(straight, (CLASSES, TIME))]
        return fit_patterns(features, self.centred(values, rows, STRATA), self.cells[rows], terms, self.signs[rows])[1]

    @cached_property
    def _tells_apart(self) -> tuple[bool, bool]:
        return bool(self.cells[:, CLASSES].any()), bool(self.cells[:, TIME].any())


def _side_by_side(parts: Sequence[np.ndarray], rows: int) -> np.ndarray:
    return np.hstack([np.zeros((rows, 0), dtype=np.float32), *parts])


def _crossed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def _is_well_filled(cells: np.ndarray, owners: np.ndarray, least: int) -> bool:
    """Whether nearly all the steps lie in cells that many episodes visit."""
    visits = np.unique(cells * (owners.max() + 1) + owners) // (owners.max() + 1)
    return bool((np.bincount(visits)[cells] >= least).mean() >= _COVERED)
