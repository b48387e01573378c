"""From losses by episode to scores and their intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from inherited_learned.auditing.contrast import (
    FEWEST_EFFECTIVE_UNITS,
    FEWEST_UNITS,
    Errors,
    Estimate,
    Reading,
    between,
    effective_units,
    errors_of,
    sampling_of,
    t_interval,
)

RESAMPLES = 1000
_MOST_UNITS_A_ROW = 4  # a true score h, spread over d units, gives a held-out score of about h² n / d
_MOST_DRAWN = 2000  # more units are first summed in so many lots, which leaves the variance of their total as it is


def resampled_sums(columns: np.ndarray, seed: int) -> np.ndarray:
    """(RESAMPLES, columns): the totals of `(units, columns)` over bootstrap samples of the units."""
    if len(columns) <= _MOST_DRAWN:
        return _draws(len(columns), seed) @ columns
    lot = np.random.default_rng(seed).permutation(len(columns)) % _MOST_DRAWN
    mean = columns.mean(axis=0)
    lots = np.column_stack([np.bincount(lot, column) for column in (columns - mean).T])
    return _draws(_MOST_DRAWN, seed) @ lots + len(columns) * mean


@lru_cache(maxsize=2)
def _draws(count: int, seed: int) -> np.ndarray:
    """(RESAMPLES, units): how often each unit is in each sample. Every label and bin of time asks for the same."""
    draws = np.random.default_rng(seed).integers(count, size=(RESAMPLES, count)) + count * np.arange(RESAMPLES)[:, None]
    return np.bincount(draws.ravel(), minlength=RESAMPLES * count).reshape(RESAMPLES, count).astype(np.float64)


class Comparison(NamedTuple):
    """Which readings are set against which, by their columns."""

    trained: Sequence[int]
    untrained: Sequence[int]
    like: Sequence[int] | None = None  # those that give the spread between twins, if they are not `untrained`
    paired: bool = False  # whether each untrained network is the trained one's own start


@dataclass(frozen=True, eq=False)
class Evidence:
    """One label's losses. A reading is one network or baseline, and is named by its column."""

    chance: np.ndarray  # (units,), of those in which the label was scored
    losses: np.ndarray  # (units, readings)
    tail: float
    seed: int
    allowance: np.ndarray | None = None  # (readings,): added to each score, for what its probe loses to few rows
    limits: np.ndarray | None = None  # (readings,): the least score that each probe can tell from none

    @cached_property
    def added(self) -> np.ndarray:
        """(readings,): the allowance, or zeros."""
        return np.zeros(self.losses.shape[1]) if self.allowance is None else self.allowance

    @cached_property
    def raw(self) -> np.ndarray:
        """(readings,): scores before the floor at chance."""
        return 1 - self.losses.sum(axis=0) / max(self.chance.sum(), 1e-300) + self.added

    @cached_property
    def plain(self) -> "Evidence":
        """The held-out scores as they are, with no allowance for few rows."""
        return replace(self, allowance=None, limits=None)

    @property
    def scores(self) -> np.ndarray:
        """(readings,), floored at chance."""
        return self.raw.clip(min=0)

    @property
    def enough(self) -> bool:
        """Whether there are units enough for an interval."""
        return len(self.chance) >= FEWEST_UNITS and effective_units(self.chance) >= FEWEST_EFFECTIVE_UNITS

    @cached_property
    def deviations(self) -> np.ndarray:
        """(RESAMPLES, readings), of the bootstrap. Not floored, since the floor would hide how little is known."""
        if not self.enough:
            return np.full((RESAMPLES, len(self.raw)), np.nan)
        sums = resampled_sums(np.column_stack([self.losses, self.chance]), self.seed)
        scores = 1 - sums[:, :-1] / sums[:, -1:].clip(min=1e-300)
        return scores - scores.mean(axis=0)

    def readings(self, columns: Sequence[int]) -> list[Reading]:
        """Those scores, each with its sampling variance."""
        count, freedom, scores = max(len(self.chance), 2), effective_units(self.chance) - 1, self.scores
        return [Reading(scores[at], self.deviations[:, at], freedom, count / (count - 1)) for at in columns]

    def level(self, readings: Sequence[int], like: Sequence[int] | None = None) -> Estimate:
        """The mean score of some networks. Those of `like`, by default the same, give the spread between networks."""
        value = float(self.scores[readings].mean())
        terms = [sampling_of(self.readings(readings)), between(self.scores[like or readings], 1 / len(readings))]
        # If every network is below chance, the interval stands where they are, and is floored afterwards.
        interval = t_interval(value or float(self.raw[readings].mean()), terms, self.tail)
        return Estimate(value, interval.low, np.maximum(interval.high, self.limit(readings))).clipped()

    def errors(self, comparison: Comparison) -> Errors:
        """The terms of the gain's variance that every contrast has."""
        trained, untrained, like, paired = comparison
        spread = self.readings(like) if like else None
        return errors_of(self.readings(trained), self.readings(untrained), paired=paired, like=spread)

    def gain(self, comparison: Comparison) -> Estimate:
        """The trained networks' mean score, less the untrained ones'."""
        trained, untrained = comparison.trained, comparison.untrained
        after, before = float(self.scores[trained].mean()), float(self.scores[untrained].mean())
        gain = t_interval(after - before, self.errors(comparison), self.tail)
        if comparison.paired and np.array_equal(self.losses[:, trained], self.losses[:, untrained]):
            return gain  # an unchanged network: whatever is missed, is missed twice
        low, high = gain.low, gain.high
        if self.allowance is not None:  # it may take a difference away, but not make one that the probes did not show
            plain = self.plain.gain(comparison)
            low, high = np.minimum(low, max(plain.low, 0)), np.maximum(high, min(plain.high, 0))
        low, high = np.minimum(low, after - self.limit(untrained)), np.maximum(high, self.limit(trained) - before)
        return Estimate(gain.value, low, high).clipped(-1, 1)

    def limit(self, readings: Sequence[int]) -> float:
        """What these networks may hold unseen."""
        return 0.0 if self.limits is None else float(self.limits[readings].mean())

    def share(self, comparison: Comparison) -> Estimate:
        """Untrained over trained, with an interval by the delta method."""
        trained, twins, like, _ = comparison
        whole = float(self.scores[trained].mean())
        ratio = float(self.scores[twins].mean()) / whole
        sampling, freedom = sampling_of(self.readings(twins), self.readings(trained), ratio)
        terms = [
            (sampling / whole**2, freedom),
            between(self.scores[like or twins] / whole, 1 / len(twins)),
            between(self.scores[trained] * ratio / whole, 1 / len(trained)),
        ]
        share = t_interval(ratio, terms, self.tail)
        return replace(share, high=np.maximum(share.high, self.limit(twins) / whole)).clipped()


def allowance_for(held_out: np.ndarray, training: np.ndarray) -> np.ndarray:
    """How much more each probe would score with unlimited rows, from its two losses as shares of those at chance.

    A probe with f effective parameters on n rows fits noise: its training loss is the best possible times 1 − f/n, and
    its held-out loss is that best over 1 − f/n. So the best is their geometric mean.
    """
    score = 1 - held_out
    # A probe that finds next to nothing has only overfitted, and its training loss says nothing about the label.
    most = np.sqrt(_MOST_UNITS_A_ROW * score.clip(min=0)) - score
    return np.minimum(held_out - np.sqrt(held_out * training), most).clip(min=0)


def detection_limits(ranks: np.ndarray, rows: float) -> np.ndarray:
    """The least score that probes of so many directions, on so many independent rows, can tell from none.

    A share h of a label raises the fit to n rows by h, where chance moves the fit of d directions by about √d / n.
    """
    return (np.sqrt(np.minimum(ranks, rows)) / rows).clip(max=1)
