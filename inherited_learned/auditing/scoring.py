"""Decode labels from one set of features, on held-out episodes, and total the losses by episode and by time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from scipy.special import logsumexp

from inherited_learned.analysis.baselines import marginal
from inherited_learned.analysis.design import Design
from inherited_learned.analysis.probes import fit_probe
from inherited_learned.analysis.regression import InnerFolds, fit_ridge
from inherited_learned.auditing.splits import Split
from inherited_learned.auditing.targets import Target

_TEMPERATURES = 2.0 ** np.arange(-2, 3.5, 0.5)


@dataclass(frozen=True, eq=False)
class Losses:
    """Held-out bits for classes, and otherwise squared errors."""

    by_unit: np.ndarray
    by_cell: np.ndarray  # of `Split.cell`, with the predictions' confidence set anew in each bin of time
    right: int  # steps whose likeliest class was the true one
    converged: bool
    training: float  # the loss on the probes' own training steps, as a share of that at chance
    rank: int  # the most directions in which a fold's training features varied


@dataclass(eq=False)
class _Tally:
    """One label's results, as the folds come in."""

    target: Target
    steps: list[np.ndarray] = field(default_factory=list)
    predicted: list[np.ndarray] = field(default_factory=list)
    blind: list[np.ndarray] = field(default_factory=list)  # what chance predicts
    training_loss: float = 0.0
    training_chance: float = 0.0
    converged: bool = True
    rank: int = 0


def decode(
    features: np.ndarray | None, targets: Sequence[Target], split: Split, *, unusable: np.ndarray | None = None
) -> list[Losses]:
    """With no features this is chance: the training steps' frequencies or mean.

    `unusable` masks steps whose features are not to be read: no probe is fitted to them, and they score as chance does.
    """
    usable = np.ones(len(split.unit), dtype=bool) if unusable is None else ~unusable
    tallies = [_Tally(target) for target in targets]
    alike: dict[bytes, list[_Tally]] = {}  # labels that are scored at the same steps share their whitening
    for tally in tallies:
        alike.setdefault(tally.target.scored.tobytes(), []).append(tally)
    for members in alike.values():
        for train, test in split.folds(members[0].target.scored):
            fitted = train[usable[train]]
            seen = None if features is None or not len(fitted) else features[fitted]
            design = None if seen is None else Design.of(seen, whiten=True)
            inner = InnerFolds.of(design, split.unit[fitted]) if design and design.rank else None
            for tally in members:
                target = tally.target
                blind = _chance(target, train)
                predicted = np.tile(blind, (len(test), 1))
                at_chance = in_training = _losses(target, fitted, blind).sum()
                if inner and np.ptp(target.values[fitted], axis=0).any():
                    assert features is not None and seen is not None
                    predict, converged = _fit(target, fitted, inner)
                    predicted[usable[test]] = predict(features[test[usable[test]]])
                    in_training = _losses(target, fitted, predict(seen)).sum()
                    tally.converged &= converged
                    tally.rank = max(tally.rank, inner.design.rank)
                tally.steps.append(test)
                tally.predicted.append(predicted)
                tally.blind.append(np.broadcast_to(blind, predicted.shape))
                tally.training_loss += float(in_training)
                tally.training_chance += float(at_chance)
    return [_totals(tally, split) for tally in tallies]


def _chance(target: Target, train: np.ndarray) -> np.ndarray:
    values = target.values[train]
    return marginal(values, len(target.classes)).astype(np.float32) if target.classes else values.mean(axis=0)


def _fit(target: Target, train: np.ndarray, inner: InnerFolds) -> tuple[Callable[[np.ndarray], np.ndarray], bool]:
    """A function from features to predictions, and whether its fit converged."""
    if not target.classes:
        return fit_ridge(inner, target.values[train]).predict, True
    with torch.inference_mode():  # small fits are mostly bookkeeping, and this saves some
        probe = fit_probe(inner, target.values[train])
    return lambda features: probe.probabilities(features, len(target.classes)), probe.converged


def _losses(target: Target, steps: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    truth = target.values[steps]
    if not target.classes:
        return ((predicted - truth) ** 2).sum(axis=1)
    predicted = np.broadcast_to(predicted, (len(steps), len(target.classes)))
    return -np.log2(predicted[np.arange(len(steps)), truth], dtype=np.float64)


def _totals(tally: _Tally, split: Split) -> Losses:
    target = tally.target
    steps, predicted, blind = (np.concatenate(parts) for parts in (tally.steps, tally.predicted, tally.blind))
    losses = _losses(target, steps, predicted)
    timed = losses.copy()
    if tally.rank and np.ptp(split.time[steps]):
        for time in np.unique(split.time[steps]):
            now = np.flatnonzero(split.time[steps] == time)
            timed[now] = _rescaled_losses(target, steps[now], predicted[now], blind[now])
    return Losses(
        by_unit=np.bincount(split.unit[steps], losses, minlength=split.units),
        by_cell=np.bincount(split.cell[steps], timed, minlength=split.cell.max() + 1).astype(np.float32),
        right=int((predicted.argmax(axis=1) == target.values[steps]).sum()) if target.classes else 0,
        converged=tally.converged,
        training=tally.training_loss / tally.training_chance if tally.training_chance > 0 else 1.0,
        rank=tally.rank,
    )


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
    prior, evidence, rows = np.log(blind), np.log(predicted / blind), np.arange(len(steps))
    best = -prior[rows, truth]
    for temperature in _TEMPERATURES.astype(np.float32):
        logits = prior + temperature * evidence
        losses = logsumexp(logits, axis=1) - logits[rows, truth]
        if losses.sum() > best.sum():  # the loss is convex in the factor
            break
        best = losses
    return best / np.log(2)
