"""Cross-temporal decoding: a probe is fitted in each bin of time, and tested in every other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inherited_learned.analysis.design import Design
from inherited_learned.analysis.probes import fit_probe
from inherited_learned.analysis.regression import InnerFolds, fit_ridge
from inherited_learned.auditing.baselines.baseline import STAGES
from inherited_learned.auditing.measures.decoding.scoring import chance_of, losses_of
from inherited_learned.auditing.measures.measure import Measure, Traced
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.report.records import AcrossTime
from inherited_learned.auditing.splits.screening import Screened
from inherited_learned.auditing.splits.split import Split
from inherited_learned.auditing.targets import Target

_FEWEST_ROWS = 8  # to fit a probe to
_ROUNDING = 1e-10  # of a unit's squared mean: so that one which varies only by rounding is not blown up


class Generalisation(NamedTuple):
    """Of one label in one network. Each is `(fitted in, tested in)`, and NaN where the label does not vary."""

    scores: np.ndarray
    accuracy: np.ndarray


class AcrossTimeDecoding(Measure):
    """Its reading is a `Generalisation` for each label."""

    in_threads = True

    def __init__(self, plan: Plan, screened: Screened) -> None:
        self.plan, self.screened = plan, screened

    def applies_to(self, traced: Traced) -> bool:
        """The trained networks, their starts and the twins."""
        return traced.baseline in STAGES

    def read(self, traced: Traced) -> list[Generalisation]:
        """On the folds of the label's own probes."""
        features = traced.features()
        return [generalisation(features, target, self.screened.for_label(target)) for target in self.plan.targets]


def generalisation(features: np.ndarray, target: Target, split: Split) -> Generalisation:
    """In each bin the states, and a label that is no class, are first centred on that bin's training steps.

    So what is tested is whether the label lies along the same directions, and not whether all the states have moved.
    Each unit is scaled by its SD over all the bins, and the probes do not whiten. One that did would give a large
    weight by chance to a direction that is faint in its own bin, and would then fail wherever that direction is strong.
    """
    bins = np.unique(split.time[split.tested(target.scored)])
    losses, at_chance, hits, counts = np.zeros((4, len(bins), len(bins)))
    for train, test in split.folds(target.scored):
        fitted, tested = ([rows[split.time[rows] == time] for time in bins] for rows in (train, test))
        usable = [at for at, rows in enumerate(fitted) if _can_fit(target, rows)]
        centres = {at: features[fitted[at]].mean(axis=0) for at in usable}
        blinds = {at: chance_of(target, fitted[at]) for at in usable}
        variance = sum(features[fitted[at]].var(axis=0) for at in usable)
        spread = np.sqrt(variance + _ROUNDING * features[train].mean(axis=0) ** 2)
        scale = 1 / np.where(spread > 0, spread, np.inf)
        probes = {at: _probe(features[fitted[at]] * scale, target, fitted[at], split) for at in usable}
        for column in (at for at in usable if len(tested[at])):
            rows = tested[column]
            centred = features[rows] - centres[column]
            at_chance[usable, column] += losses_of(target, rows, blinds[column]).sum()
            counts[usable, column] += len(rows)
            for row, predict in probes.items():
                predicted = predict((centred + centres[row]) * scale)
                if target.classes:
                    hits[row, column] += (predicted.argmax(axis=1) == target.values[rows]).sum()
                else:
                    predicted = predicted - blinds[row] + blinds[column]
                losses[row, column] += losses_of(target, rows, predicted).sum()
    with np.errstate(invalid="ignore", divide="ignore"):
        return Generalisation((1 - losses / at_chance).clip(min=0), hits / counts)


def across_time_of(target: Target, by_rung: Mapping[str, Sequence[Generalisation]]) -> AcrossTime:
    """The means over each rung's networks."""
    scores = {rung: np.mean([each.scores for each in networks], axis=0) for rung, networks in by_rung.items()}
    accuracy = {rung: np.mean([each.accuracy for each in networks], axis=0) for rung, networks in by_rung.items()}
    return AcrossTime(scores, accuracy if target.classes else {})


def _can_fit(target: Target, rows: np.ndarray) -> bool:
    return len(rows) >= _FEWEST_ROWS and bool(np.ptp(target.values[rows], axis=0).any())


def _probe(seen: np.ndarray, target: Target, rows: np.ndarray, split: Split) -> Callable[[np.ndarray], np.ndarray]:
    design = Design.of(seen, whiten=True)
    if not design.rank:
        return lambda states: np.tile(chance_of(target, rows), (len(states), 1))
    inner = replace(InnerFolds.of(design, split.inner_units(rows)), for_transfer=True)
    if not target.classes:
        return fit_ridge(inner, target.values[rows]).predict
    probe = fit_probe(inner, target.values[rows])
    return lambda states: probe.probabilities(states, len(target.classes))
