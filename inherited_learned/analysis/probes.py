"""Linear probes: the scale-free default, and our reconstruction of the paper's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import softmax

from inherited_learned.analysis.softmax import SoftmaxFit, fit_softmax
from inherited_learned.analysis.subspaces import affine, principal_components
from inherited_learned.data.episodes import distinct_rows
from inherited_learned.data.splits import hold_out_fraction

INNER_FRACTION = 0.2
# Penalties are powers of ten on the summed loss of whitened features.
_FIRST_POWER, _POWERS = 2, range(-3, 8)
_WORTH_HAVING = 2e-3  # nats a step; a penalty that gains less on the inner episodes ends the search
_SEARCH_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Probe:
    mean: np.ndarray  # (features,)
    basis: np.ndarray  # (features, rank)
    seen: np.ndarray  # the classes that occurred in training
    steps: int  # how many steps it was trained on
    penalty: float
    fit: SoftmaxFit

    @property
    def converged(self) -> bool:
        return self.fit.converged

    def probabilities(self, features: np.ndarray, classes: int) -> np.ndarray:
        """(steps, classes)."""
        logits = affine(features, self.mean, self.basis, intercept=True) @ self.fit.weights.T.astype(np.float32)
        return over_all_classes(softmax(logits, axis=1), self.seen, classes, self.steps)


@dataclass(frozen=True, eq=False)
class Design:
    """Training features made ready once, for any number of labels."""

    mean: np.ndarray
    basis: np.ndarray
    rows: np.ndarray  # (distinct, rank + 1)
    codes: np.ndarray  # (steps,): each step's row

    @classmethod
    def of(cls, features: np.ndarray, *, whiten: bool) -> Self:
        """Centred and rotated to the principal axes, which changes no L2-penalised fit; and whitened if asked."""
        space = principal_components(features)
        basis = space.axes / np.sqrt(space.variances) if whiten else space.axes
        sample = features[:: max(len(features) // 4000, 1)]
        repetitive = len(distinct_rows(sample)[0]) < len(sample) / 2
        table, codes = distinct_rows(features) if repetitive else (features, np.arange(len(features)))
        return cls(space.mean, basis, affine(table, space.mean, basis, intercept=True), codes)

    def subset(self, steps: np.ndarray) -> Self:
        return replace(self, codes=self.codes[steps])

    def weighted(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each distinct (row, label) pair once, with its count."""
        width = labels.max() + 1
        pairs, counts = np.unique(self.codes * width + labels, return_counts=True)
        codes = pairs // width
        whole = np.array_equal(codes, np.arange(len(self.rows)))
        return self.rows if whole else self.rows[codes], pairs % width, counts


def fit_probe(design: Design, labels: np.ndarray, episodes: np.ndarray, *, penalty: float | None = None) -> Probe:
    """The default probe, given a whitened design: choose the penalty on inner held-out episodes, then refit on all."""
    seen, labels = np.unique(labels, return_inverse=True)
    inner = inner_held_out(episodes)
    start = None
    if penalty is None:
        power, start = _choose_penalty(design, labels, len(seen), inner) if inner.any() else (_FIRST_POWER, None)
        penalty = 10.0**power
    rows, targets, counts = design.weighted(labels)
    fit = fit_softmax(rows, targets, len(seen), penalty, counts=counts, start=start)
    return Probe(design.mean, design.basis, seen, len(labels), penalty, fit)


def probe_path(design: Design, labels: np.ndarray, inverse_penalties: Sequence[float]) -> Iterator[Probe]:
    """A probe for each fixed C, in scikit-learn's sense. With an unwhitened design this is the paper probe."""
    seen, labels = np.unique(labels, return_inverse=True)
    rows, targets, counts = design.weighted(labels)
    start = None
    for c in inverse_penalties:
        # scikit-learn fits two classes with one weight vector, which is the difference between our two.
        penalty = (2 if len(seen) == 2 else 1) / c
        fit = fit_softmax(rows, targets, len(seen), penalty, counts=counts, start=start)
        start = fit.weights
        yield Probe(design.mean, design.basis, seen, len(labels), penalty, fit)


def inner_held_out(episodes: np.ndarray) -> np.ndarray:
    """(steps,) mask of a fixed fifth of the training episodes; empty if there is only one."""
    names, index = np.unique(episodes, return_inverse=True)
    return hold_out_fraction(len(names), INNER_FRACTION, seed=0)[index] if len(names) > 1 else index < 0


def over_all_classes(chances: np.ndarray, seen: np.ndarray, classes: int, steps: int) -> np.ndarray:
    """Mix in one step's worth of the uniform distribution, so that an unseen class has a finite log-likelihood."""
    if len(seen) < classes:
        place = np.full(classes, len(seen))
        place[seen] = np.arange(len(seen))
        chances = np.pad(chances, [(0, 0), (0, 1)]).take(place, axis=1)
    return chances * np.float32(steps / (steps + 1)) + np.float32(1 / (steps + 1) / classes)


def with_readout_noise(states: np.ndarray, sd: float, rng: np.random.Generator) -> np.ndarray:
    noisy = rng.standard_normal(states.shape, dtype=np.float32)
    noisy *= sd
    noisy += states
    return noisy


def _choose_penalty(design: Design, labels: np.ndarray, classes: int, inner: np.ndarray) -> tuple[int, np.ndarray]:
    """Walk from the first penalty towards weaker ones while they help, or else towards stronger ones."""
    # Not on a subsample: with noisy states the best penalty falls a hundredfold between 30,000 and 120,000 steps.
    rows, targets, counts = design.subset(~inner).weighted(labels[~inner])
    test_rows, test_targets, test_counts = design.subset(inner).weighted(labels[inner])

    def attempt(power: int, start: np.ndarray | None) -> tuple[float, int, np.ndarray]:
        fit = fit_softmax(rows, targets, classes, 10.0**power, counts=counts, start=start, tolerance=_SEARCH_TOLERANCE)
        chances = softmax(test_rows @ fit.weights.T.astype(np.float32), axis=1)
        right = chances[np.arange(len(chances)), test_targets] + 1 / (len(labels) * classes)
        return -np.average(np.log(right), weights=test_counts), power, fit.weights

    best = attempt(_FIRST_POWER, None)
    for step in (-1, 1):
        while best[1] + step in _POWERS and (trial := attempt(best[1] + step, best[2]))[0] < best[0] - _WORTH_HAVING:
            best = trial
        if best[1] != _FIRST_POWER:
            break
    return best[1:]
