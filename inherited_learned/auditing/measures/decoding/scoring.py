"""Decode labels from one set of features, on held-out episodes, and total the losses by episode and by time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any, Protocol

import numpy as np

from inherited_learned.analysis.baselines import marginal
from inherited_learned.analysis.design import Design
from inherited_learned.analysis.estimators import fit_estimator
from inherited_learned.analysis.probes import Probe, fit_probe, inner_held_out
from inherited_learned.analysis.regression import InnerFolds, Shrinkage, fit_ridge
from inherited_learned.analysis.tables import Table, table_predictions
from inherited_learned.auditing.baselines.baseline import Learner
from inherited_learned.auditing.splits.split import Split
from inherited_learned.auditing.targets import Target
from inherited_learned.networks.arrays import spread

_UNKNOWN = Shrinkage(np.nan, np.nan)
_TEMPERATURES = 2.0 ** np.arange(-2, 3.5, 0.5)


@dataclass(frozen=True, eq=False)
class Losses:
    """Held-out bits for classes, and otherwise squared errors."""

    by_unit: np.ndarray
    by_cell: np.ndarray  # of `Split.cell`, with the predictions' confidence set anew in each bin of time
    right: np.ndarray  # for classes, at each of `Split.tested`: whether the likeliest class was the true one
    converged: bool
    training: float  # the loss on the probes' own training steps, as a share of that at chance
    rank: int  # the most directions in which a fold's training features varied
    power: float = np.nan  # for classes, the last fold's `Shrinkage`
    penalty: float = np.nan
    # (folds,): each probe's loss within its own training steps, on the inner folds, as a share of that at chance
    inner: np.ndarray = field(default_factory=lambda: np.zeros(0))
    drawn_in: str = ""  # the steps whose features blow up, if those were read as if they did not
    # If the probes were kept: their weights and intercepts, and the likeliest class or the values at `Split.tested`.
    linear_maps: np.ndarray = field(default_factory=lambda: np.zeros(0))  # (folds, features + 1, outputs)
    predicted: np.ndarray = field(default_factory=lambda: np.zeros(0))


class Classifier(Protocol):
    """A fitted probe for classes."""

    @property
    def converged(self) -> bool:
        """Whether its fit reached an optimum."""

    def probabilities(self, features: np.ndarray, classes: int) -> np.ndarray:
        """(steps, classes)."""


Fit = Callable[[InnerFolds, np.ndarray], Classifier]  # from the training features and their labels


@dataclass(eq=False)
class _Tally:
    """One label's results, as the folds come in."""

    target: Target
    steps: list[np.ndarray] = field(default_factory=list)
    predicted: list[np.ndarray] = field(default_factory=list)
    blind: list[np.ndarray] = field(default_factory=list)  # what chance predicts
    inner: list[float] = field(default_factory=list)
    linear_maps: list[np.ndarray] | None = None  # of each fold, if they are to be kept
    training_loss: float = 0.0
    training_chance: float = 0.0
    converged: bool = True
    rank: int = 0
    shrinkage: Shrinkage = _UNKNOWN


def decode(
    features: np.ndarray | None,
    targets: Sequence[Target],
    split: Split,
    *,
    tokens: np.ndarray | None = None,
    fit: Fit = fit_probe,
    keep_probes: bool = False,
) -> list[Losses]:
    """With no features or tokens this is chance: the training steps' frequencies or mean.

    Each column of `tokens` is read through a table. Beside features, the tables' evidence is more features.
    """
    tallies = [_Tally(target, linear_maps=[] if keep_probes else None) for target in targets]
    alike: dict[bytes, list[_Tally]] = {}  # labels that are scored at the same steps share their whitening
    for tally in tallies:
        alike.setdefault(tally.target.scored.tobytes(), []).append(tally)
    for members in alike.values():
        for train, test in split.folds(members[0].target.scored):
            seen, unseen = _features_of_fold(features, tokens, [each.target for each in members], train, test, split)
            design = None if seen is None else Design.of(seen, whiten=True)
            inner = InnerFolds.of(design, split.inner_units(train)) if design and design.rank else None
            for tally in members:
                target = tally.target
                blind = chance_of(target, train)
                predicted = np.tile(blind, (len(test), 1))
                if tally.linear_maps is not None and features is not None:  # until a probe is fitted
                    intercept = np.log(blind) if target.classes else blind
                    tally.linear_maps.append(np.vstack([np.zeros((features.shape[1], len(blind))), intercept]))
                at_chance = in_training = losses_of(target, train, blind).sum()
                tally.inner.append(1.0)
                if inner and np.ptp(target.values[train], axis=0).any():
                    assert unseen is not None and seen is not None
                    predict, at_seen = _fitted(tally, train, seen, inner, fit)
                    predicted[:] = predict(unseen)
                    in_training = losses_of(target, train, at_seen).sum()
                elif features is None and tokens is not None:
                    values, tally.rank = target.values[train], tokens.shape[1]
                    predicted = table_predictions(
                        tokens[train], values, len(target.classes), split.unit[train], tokens[test]
                    )
                tally.steps.append(test)
                tally.predicted.append(predicted)
                tally.blind.append(np.broadcast_to(blind, predicted.shape))
                tally.training_loss += float(in_training)
                tally.training_chance += float(at_chance)
    return [_totals(tally, split) for tally in tallies]


def decode_with(
    estimator: Any, features: np.ndarray, target: Target, split: Split, *, tokens: np.ndarray | None = None
) -> Losses:
    """By a scikit-learn estimator. It gets centred features of unit size, so that faint states are not held back.

    Nothing says what such a probe loses to few rows, so its training loss is given as its held-out one.
    """
    tally = _Tally(target)
    for train, test in split.folds(target.scored):
        seen, unseen = _features_of_fold(features, tokens, [target], train, test, split)
        assert seen is not None and unseen is not None
        blind, centre, size = chance_of(target, train), seen.mean(axis=0), spread(seen)
        predicted, inner_loss = np.tile(blind, (len(test), 1)), 1.0
        if size and np.ptp(target.values[train], axis=0).any():
            is_judged = inner_held_out(split.inner_units(train))
            probe = fit_estimator(
                estimator, (seen - centre) / size, target.values[train], len(target.classes), is_judged
            )
            predicted, inner_loss = probe.predict((unseen - centre) / size), probe.inner_loss
            tally.rank = min(seen.shape)
        tally.steps.append(test)
        tally.predicted.append(predicted)
        tally.blind.append(np.broadcast_to(blind, predicted.shape))
        tally.inner.append(inner_loss)
        tally.training_loss += float(losses_of(target, test, predicted).sum())
        tally.training_chance += float(losses_of(target, test, blind).sum())
    return _totals(tally, split)


def learnt(learner: Learner, target: Target, split: Split) -> Losses:
    """The losses of a model that is trained on the label in each fold, in place of a probe."""
    tally = _Tally(target)
    for train, test in split.folds(target.scored):
        predicted = learner(target, train, split.inner_units(train))[test]
        tally.steps.append(test)
        tally.predicted.append(predicted)
        tally.blind.append(np.broadcast_to(chance_of(target, train), predicted.shape))
    return _totals(tally, split)


def _features_of_fold(
    features: np.ndarray | None,
    tokens: np.ndarray | None,
    targets: Sequence[Target],
    train: np.ndarray,
    test: np.ndarray,
    split: Split,
) -> tuple[np.ndarray, np.ndarray] | tuple[None, None]:
    """At the training steps and at the held-out ones. A step's table lacks the labels of its own episode."""
    if features is None:
        return None, None
    if tokens is None:
        return features[train], features[test]
    seen, unseen = [features[train]], [features[test]]
    for target, column in product(targets, tokens.T):
        table = Table.of(column[train], target.values[train], len(target.classes), split.unit[train])
        scale = table.held_out.std() or 1
        seen.append(table.held_out / scale)
        unseen.append(table.look_up(column[test]) / scale)
    return np.hstack(seen), np.hstack(unseen)


def chance_of(target: Target, train: np.ndarray) -> np.ndarray:
    """What is predicted with no features: the classes' frequencies at these steps, or the mean."""
    values = target.values[train]
    return marginal(values, len(target.classes)).astype(np.float32) if target.classes else values.mean(axis=0)


def _fitted(
    tally: _Tally, train: np.ndarray, seen: np.ndarray, inner: InnerFolds, fit: Fit
) -> tuple[Callable[[np.ndarray], np.ndarray], np.ndarray]:
    """A function from features to predictions, and those for `seen`. What else the fit shows goes into the tally."""
    target, tally.rank = tally.target, max(tally.rank, inner.design.rank)
    if not target.classes:
        ridge = fit_ridge(inner, target.values[train])
        tally.inner[-1] = ridge.inner_loss
        if tally.linear_maps:
            tally.linear_maps[-1] = ridge.linear_map()
        return ridge.predict, ridge.predict(seen)
    probe = fit(inner, target.values[train])
    tally.converged &= probe.converged
    predict = partial(probe.probabilities, classes=len(target.classes))
    if not isinstance(probe, Probe):
        return predict, predict(seen)
    tally.shrinkage, tally.inner[-1] = probe.shrinkage, probe.inner_loss
    if tally.linear_maps:
        tally.linear_maps[-1] = probe.linear_map(len(target.classes))
    return predict, probe.fitted_probabilities(inner.design, len(target.classes))


def losses_of(target: Target, steps: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """(steps,): bits for classes, and otherwise squared errors."""
    truth = target.values[steps]
    if not target.classes:
        return ((predicted - truth) ** 2).sum(axis=1)
    predicted = np.broadcast_to(predicted, (len(steps), len(target.classes)))
    return -np.log2(predicted[np.arange(len(steps)), truth], dtype=np.float64)


def _totals(tally: _Tally, split: Split) -> Losses:
    target = tally.target
    steps, predicted, blind = (np.concatenate(parts) for parts in (tally.steps, tally.predicted, tally.blind))
    losses = losses_of(target, steps, predicted)
    timed = losses.copy()
    if tally.rank and np.ptp(split.time[steps]):
        for time in np.unique(split.time[steps]):
            now = np.flatnonzero(split.time[steps] == time)
            timed[now] = _rescaled_losses(target, steps[now], predicted[now], blind[now])
    totals = Losses(
        by_unit=np.bincount(split.unit[steps], losses, minlength=split.units),
        by_cell=np.bincount(split.cell[steps], timed, minlength=split.cell.max() + 1).astype(np.float32),
        right=predicted.argmax(axis=1) == target.values[steps] if target.classes else np.zeros(0, dtype=bool),
        converged=tally.converged,
        training=tally.training_loss / tally.training_chance if tally.training_chance > 0 else 1.0,
        rank=tally.rank,
        inner=np.array(tally.inner),
        **tally.shrinkage._asdict(),
    )
    if not tally.linear_maps:
        return totals
    kept = predicted.argmax(axis=1).astype(np.int16) if target.classes else predicted.astype(np.float32)
    return replace(totals, linear_maps=np.array(tally.linear_maps), predicted=kept)


def _rescaled_losses(target: Target, steps: np.ndarray, predicted: np.ndarray, blind: np.ndarray) -> np.ndarray:
    """The losses once the predictions' departures from chance are multiplied by the one factor that suits these steps.

    A probe is fitted to all times at once. If a label is held at only some, the probe is too timid there, and a network
    that holds it throughout would seem to have gained at those times too.
    """
    truth = target.values[steps]
    if not target.classes:
        departure, wanted = predicted - blind, truth - blind
        factor = max((departure * wanted).sum(), 0) / max((departure**2).sum(), 1e-300)
        return ((factor * departure - wanted) ** 2).sum(axis=1)
    # Classes first, since sums along a short last axis are slow.
    prior, evidence = (np.log(each.T, order="C") for each in (blind, predicted / blind))
    rows = np.arange(len(steps))
    best = -prior[truth, rows]
    for temperature in _TEMPERATURES.astype(np.float32):
        logits = prior + temperature * evidence
        logits -= logits.max(axis=0)
        losses = np.log(np.exp(logits).sum(axis=0)) - logits[truth, rows]
        if losses.sum() > best.sum():  # the loss is convex in the factor
            break
        best = losses
    return best / np.log(2)
