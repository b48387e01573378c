"""The default probe for numbers and vectors: ridge regression that chooses how far to whiten.

Each principal axis is divided by its variance v to a power p, and the weights then get one L2 penalty. That shrinks
the least-squares weight along an axis by v / (v + penalty × v^2p). With p = ½ every axis counts alike, so a faint trace
is read as well as a strong one. With p = 0 the faint axes are ignored first, which is better when rows are few.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from inherited_learned.analysis.design import Design
from inherited_learned.analysis.subspaces import affine, row_blocks

INNER_FOLDS = 5
FULL_WHITENING = 0.5
POWERS: tuple[float, ...] = (FULL_WHITENING, 0.25, 0.0)
_STEPS_A_DECADE = 3
_WORTH_HAVING = 2e-3  # of the label's variance: what less whitening must gain to be chosen
_A_TIE = 1e-4  # of the label's variance: among penalties so close, the strongest is chosen
BY_CHANCE = 3.0  # nats, over all the held-out rows: what a weaker penalty may gain by chance
ROWS_TO_WHITEN = 2  # for each axis. With fewer, the faintest variances are too small by chance, and noise explodes.
WIDE, PLENTY_OF_ROWS, _PLENTY_OF_EPISODES = 300, 7500, 80
_FAINTEST_APART = 1e-12  # of the largest variance; a fainter axis of some folds may be only rounding


class Shrinkage(NamedTuple):
    """How a probe is regularised."""

    power: float
    penalty: float  # with variances as shares of the largest; for ridge regression, on the mean squared error


@dataclass(frozen=True, eq=False)
class RidgeProbe:
    """A fitted linear map from features to numbers."""

    mean: np.ndarray  # (features,)
    weights: np.ndarray  # (features, outputs)
    intercept: np.ndarray  # (outputs,)
    limits: tuple[np.ndarray, np.ndarray]  # the range of the training values
    shrinkage: Shrinkage
    inner_loss: float = np.nan  # on the inner folds, as a share of the values' variance

    def predict(self, features: np.ndarray) -> np.ndarray:
        """(steps, outputs). Whitened states have far outliers, and unclipped, one of them would set the whole score."""
        return np.clip(affine(features, self.mean, self.weights) + self.intercept, *self.limits)

    def linear_map(self) -> np.ndarray:
        """(features + 1, outputs): the weights, and then the intercepts."""
        return np.vstack([self.weights, self.intercept - self.mean @ self.weights])


@dataclass(frozen=True, eq=False)
class _Spectrum:
    """The principal components of some of a design's rows, in its unwhitened coordinates."""

    count: float
    mean: np.ndarray
    variances: np.ndarray
    axes: np.ndarray

    @classmethod
    def of(cls, gram: np.ndarray) -> Self:
        count = gram[-1, -1]
        mean = gram[-1, :-1] / count
        variances, axes = np.linalg.eigh(gram[:-1, :-1] / count - np.outer(mean, mean))
        kept = variances > 1e-15
        return cls(count, mean, variances[kept], axes[:, kept])

    def solve(self, cross: np.ndarray, choices: list[Shrinkage]) -> np.ndarray:
        """(rank + 1, choices, outputs). The last row is the intercept, which is not penalised."""
        level = cross[-1] / self.count
        along = self.axes.T @ (cross[:-1] / self.count - np.outer(self.mean, level))
        powers, penalties = np.transpose(choices)
        variances = self.variances[:, None]
        shrunk = along[:, None] / (variances + penalties * variances ** (2 * powers))[:, :, None]
        weights = np.tensordot(self.axes, shrunk, 1)
        return np.concatenate([weights, [level - np.tensordot(self.mean, weights, 1)]])


@dataclass(frozen=True, eq=False)
class InnerFolds:
    """A whitened design's episodes, dealt into folds. Each fold is whitened without its own rows, as new ones are."""

    design: Design
    episodes: np.ndarray  # (steps,)
    fold: np.ndarray  # (steps,)
    grams: list[np.ndarray]  # of each fold's rows
    others: list[_Spectrum]  # of all rows but each judging fold's; none if there is only one episode
    for_transfer: bool = False  # whether its probes will be tested on states with other variances

    @classmethod
    def of(cls, design: Design, episodes: np.ndarray) -> Self:
        """`episodes` names each step's episode. This does the costly part, which all labels can share."""
        names, index = np.unique(episodes, return_inverse=True)
        fold = (np.random.default_rng(0).permutation(len(names)) % INNER_FOLDS)[index]
        judges = fold.max() + 1 if len(names) > 1 else 0
        if design.rank >= WIDE and len(fold) >= PLENTY_OF_ROWS and len(names) >= _PLENTY_OF_EPISODES:
            fold, judges = np.minimum(fold, 1), 1  # one fold can judge, and each further one costs the width cubed
        grams = [_moments(design, np.flatnonzero(fold == k)) for k in range(fold.max() + 1)]
        whole = np.sum(grams, axis=0)
        return cls(design, index, fold, grams, [_Spectrum.of(whole - gram) for gram in grams[:judges]])

    @cached_property
    def whole(self) -> _Spectrum:
        """Of all the rows. The design has found it already."""
        rank = self.design.rank
        return _Spectrum(len(self.fold), np.zeros(rank), self.design.variances, np.eye(rank))

    @property
    def few_rows(self) -> bool:
        """Whether the design's faintest variances are too small by chance."""
        return len(self.fold) < ROWS_TO_WHITEN * self.design.rank

    def whitened_without(self, fold: int) -> Design:
        """All the steps, on the axes of those outside one fold. Its features are the design's own rows."""
        design, others = self.design, self.others[fold]
        sizes, kept = np.sqrt(design.variances), others.variances > _FAINTEST_APART
        mean, basis = others.mean / sizes, sizes[:, None] * others.axes[:, kept] / np.sqrt(others.variances[kept])
        rows = affine(design.rows[:, :-1], mean, basis, intercept=True)
        return Design(mean, basis, others.variances[kept], rows, design.codes)

    def crosses(self, values: np.ndarray) -> list[np.ndarray]:
        """Each fold's sum of products between its rows and `values`, which is `(steps, outputs)`."""
        return [_moments(self.design, np.flatnonzero(self.fold == k), values) for k in range(len(self.grams))]

    def choose(self, crosses: list[np.ndarray], total: float) -> tuple[Shrinkage, float]:
        """What has the least error on the held-out folds, and that error as a share of `total`.

        `total` is the centred values' sum of squares.
        """
        faintest, powers = self.design.variances.min(initial=1), POWERS[1:] if self.few_rows else POWERS
        if self.for_transfer:
            powers = POWERS[2:]
        choices = [Shrinkage(p, penalty) for p in powers for penalty in _penalties(p, faintest)]
        errors, whole = np.zeros(len(choices)), np.sum(crosses, axis=0)
        for others, gram, cross in zip(self.others, self.grams, crosses, strict=False):
            path = others.solve(whole - cross, choices)
            errors += (path * (np.tensordot(gram, path, 1) - 2 * cross[:, None])).sum(axis=(0, 2))
        if self.others:
            errors /= np.mean(self.fold < len(self.others))  # as if every row had been held out
        errors += [total * _WORTH_HAVING * (choice.power != FULL_WHITENING) for choice in choices]
        best = choices[errors.argmin()]
        tie = total * _A_TIE
        if self.for_transfer:  # a faint axis that helps here by chance would do great harm where it is strong
            tie += 2 * BY_CHANCE * (total + errors.min()) / len(self.fold)
        tied = errors <= errors.min() + tie
        chosen = next(choice for choice in compress(choices, tied) if choice.power == best.power)
        return chosen, 1 + float(errors.min()) / (total or 1)


def fit_ridge(inner: InnerFolds, values: np.ndarray, *, shrinkage: Shrinkage | None = None) -> RidgeProbe:
    """`values` is `(steps, outputs)`. Unless it is given, the shrinkage is chosen on the inner folds."""
    design, centre = inner.design, values.mean(axis=0)
    crosses = inner.crosses(values - centre)
    inner_loss = np.nan
    if shrinkage is None:
        shrinkage, inner_loss = inner.choose(crosses, float(((values - centre) ** 2).sum()))
    weights = inner.whole.solve(np.sum(crosses, axis=0), [shrinkage])[:, 0]
    unwhitened = design.basis * np.sqrt(design.variances)
    limits = values.min(axis=0), values.max(axis=0)
    return RidgeProbe(design.mean, unwhitened @ weights[:-1], centre + weights[-1], limits, shrinkage, inner_loss)


def _penalties(power: float, faintest: float) -> np.ndarray:
    """From one that silences the strongest axis to one that spares the faintest."""
    weakest = np.log10(faintest) * (1 - 2 * power) - 4
    return 10.0 ** np.arange(3, weakest, -1 / _STEPS_A_DECADE)


def _moments(design: Design, steps: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
    """The products of the unwhitened rows with `values`, or with themselves, summed over some steps."""
    sums = np.zeros((design.rank + 1, design.rank + 1 if values is None else values.shape[1]))
    for block in (steps[each] for each in row_blocks(len(steps), design.rank)):
        rows = design.rows.take(design.codes[block], axis=0).astype(np.float64)
        sums += rows.T @ (rows if values is None else values[block])
    scale = np.sqrt(np.append(design.variances, 1))
    return sums * scale[:, None] * (scale if values is None else 1)
