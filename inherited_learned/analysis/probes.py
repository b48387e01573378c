"""Linear probes for classes: the scale-free default, and our reconstruction of the paper's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from scipy.special import softmax

from inherited_learned.analysis.design import Design
from inherited_learned.analysis.regression import BY_CHANCE, FULL_WHITENING, InnerFolds, Shrinkage
from inherited_learned.analysis.softmax import SoftmaxFit, fit_softmax
from inherited_learned.analysis.softmax_passes import passes_over
from inherited_learned.analysis.subspaces import affine
from inherited_learned.data.splits import hold_out_fraction

INNER_FRACTION = 0.2
# Penalties are on the summed loss, and are tried in powers of ten.
_FIRST_DECADE, _MOST_DECADES = 2, 6
_WORTH_HAVING = 2e-3  # nats a step; a penalty that gains less on the inner episodes ends the search
_SEARCH_TOLERANCE = 1e-4
_ENOUGH_STEPS, _ENOUGH_EPISODES = 200, 16  # to judge a penalty by; inner folds are added until there are so many
_MANY_CLASSES = 12  # beyond this, each fit is so slow that one inner fold must do
_SHORT_ROW = 32
_HEAVIEST = 100  # times the steps: a penalty that silences an axis


@dataclass(frozen=True, eq=False)
class Probe:
    """A fitted linear map from features to the logits of classes."""

    mean: np.ndarray  # (features,)
    basis: np.ndarray  # (features, rank)
    seen: np.ndarray  # the classes that occurred in training
    steps: int  # how many steps it was trained on
    shrinkage: Shrinkage  # its penalty is on the summed loss
    fit: SoftmaxFit
    inner_loss: float = np.nan  # of a ridge regression for the one-hot labels, as in `RidgeProbe`

    @property
    def converged(self) -> bool:
        """Whether the fit reached its optimum."""
        return self.fit.converged

    def probabilities(self, features: np.ndarray, classes: int) -> np.ndarray:
        """(steps, classes)."""
        weights = self.fit.weights
        logits = affine(features, self.mean, self.basis @ weights[:, :-1].T) + weights[:, -1].astype(np.float32)
        return over_all_classes(_chances(logits), self.seen, classes, self.steps)

    def linear_map(self, classes: int) -> np.ndarray:
        """(features + 1, classes): the logits' weights, and then intercepts, which are −∞ for a class not seen."""
        weights = self.basis @ self.fit.weights[:, :-1].T
        whole = np.zeros((len(weights) + 1, classes))
        whole[-1] = -np.inf
        whole[:, self.seen] = np.vstack([weights, self.fit.weights[:, -1] - self.mean @ weights])
        return whole

    def fitted_probabilities(self, design: Design, classes: int) -> np.ndarray:
        """The same, at the steps of the design that it was fitted to. Those are whitened already."""
        logits = design.rows @ self.fit.weights.T.astype(np.float32)
        return over_all_classes(_chances(logits), self.seen, classes, self.steps)[design.codes]


@torch.inference_mode()  # small fits are mostly bookkeeping, and this saves some
def fit_probe(inner: InnerFolds, labels: np.ndarray, *, shrinkage: Shrinkage | None = None) -> Probe:
    """The default probe: logistic regression, whose whitening and penalty are chosen on inner held-out episodes.

    How far to whiten is taken from ridge regression on the one-hot labels, where every choice can be tried at once.
    """
    seen, labels = np.unique(labels, return_inverse=True)
    design, start, inner_loss = inner.design, None, np.nan
    if shrinkage is None:
        shares = np.bincount(labels) / len(labels)
        one_hot = (np.eye(len(seen)) - shares).astype(np.float32)[labels]
        ridge, inner_loss = inner.choose(inner.crosses(one_hot), len(labels) * float(1 - shares @ shares))
        penalty, start = _choose_penalty(inner, labels, len(seen), ridge)
        shrinkage = Shrinkage(ridge.power, penalty)
    rows, targets, counts = design.weighted(labels)
    fit = fit_softmax(rows, targets, len(seen), _by_axis(design, *shrinkage), counts=counts, start=start)
    return Probe(design.mean, design.basis, seen, len(labels), shrinkage, fit, inner_loss)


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
        yield Probe(design.mean, design.basis, seen, len(labels), Shrinkage(0, penalty), fit)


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
    """The states, plus independent Gaussian noise in every unit."""
    noisy = rng.standard_normal(states.shape, dtype=np.float32)
    noisy *= sd
    noisy += states
    return noisy


def _chances(logits: np.ndarray) -> np.ndarray:
    """The softmax of each row. Sums along short rows are slow, so those are laid out by columns."""
    return softmax(np.asfortranarray(logits) if logits.shape[1] < _SHORT_ROW else logits, axis=1)


def _by_axis(design: Design, power: float, penalty: float) -> np.ndarray:
    """The penalties on whitened axes that equal one penalty on axes divided by their variance to `power`."""
    return np.minimum(penalty * design.variances ** (2 * power - 1), _HEAVIEST * len(design.codes))


def _choose_penalty(
    inner: InnerFolds, labels: np.ndarray, classes: int, ridge: Shrinkage
) -> tuple[float, np.ndarray | None]:
    """Walk towards weaker penalties while they help, or else stronger ones. Also gives weights to start from."""
    # Where the code is weak, this penalty shrinks as the ridge's does. A strong code wants less than it.
    first = round(np.log10(ridge.penalty * len(labels) / classes))
    if ridge.power == FULL_WHITENING:
        first = max(first, min(_FIRST_DECADE, round(np.log10(len(labels) / 100))))
    if not inner.others:
        return 10.0**first, None
    # Not on a subsample: with noisy states the best penalty falls a hundredfold between 30,000 and 120,000 steps.
    # With few rows, new ones lie far out on the faint axes. Rows that helped to set those axes would not show that.
    designs, splits, apart = [], [], inner.few_rows and ridge.power > 0
    for fold, held in enumerate(islice(_judging_folds(inner), 1 if classes > _MANY_CLASSES else None)):
        designs.append(design := inner.whitened_without(fold) if apart else inner.design)
        splits.append((design.subset(~held).weighted(labels[~held]), design.subset(held).weighted(labels[held])))
    passes = [passes_over(rows, targets, counts, classes) for (rows, targets, counts), _ in splits]
    judged = sum(test[2].sum() for _, test in splits)
    worth_having = _WORTH_HAVING + (BY_CHANCE / judged if inner.for_transfer else 0)
    losses: dict[int, float] = {}
    weights: dict[int, list[np.ndarray | None]] = {}

    def attempt(decade: int, starts: list[np.ndarray | None]) -> float:
        total, weights[decade] = 0.0, []
        for fold, ((rows, targets, counts), (test, truth, repeats)) in enumerate(splits):
            penalty = _by_axis(designs[fold], ridge.power, 10.0**decade)
            fit = fit_softmax(
                rows,
                targets,
                classes,
                penalty,
                counts=counts,
                start=starts[fold],
                tolerance=_SEARCH_TOLERANCE,
                passes=passes[fold],
            )
            chances = _chances(test @ fit.weights.T.astype(np.float32))
            total -= np.log(chances[np.arange(len(truth)), truth] + 1 / (len(labels) * classes)) @ repeats
            weights[decade].append(fit.weights)
        losses[decade] = total / judged
        return losses[decade]

    best = first
    attempt(first, [None] * len(splits))
    for step in (-1, 1):
        while abs(best - first) < _MOST_DECADES and attempt(best + step, weights[best]) < losses[best] - worth_having:
            best += step
        if best != first:
            break
    chosen = 10.0 ** (best + _refinement([losses.get(best + k, np.nan) for k in (-1, 0, 1)]))
    return chosen, None if apart else weights[best][0]


def _judging_folds(inner: InnerFolds) -> Iterator[np.ndarray]:
    """Masks of the inner folds, as few as will judge a penalty well."""
    for fold in range(len(inner.others)):
        yield inner.fold == fold
        used = inner.fold <= fold
        if used.sum() >= _ENOUGH_STEPS and len(np.unique(inner.episodes[used])) >= _ENOUGH_EPISODES:
            return


def _refinement(losses: list[float]) -> float:
    """How far from the middle of three evenly spaced losses their parabola is least, if going there is worth it."""
    slope, bend = (losses[2] - losses[0]) / 2, losses[0] + losses[2] - 2 * losses[1]
    if bend > 0 and slope**2 / (2 * bend) > _WORTH_HAVING:
        return float(np.clip(-slope / bend, -0.5, 0.5))
    return 0.0
