"""From losses by episode to scores and their intervals."""

from collections.abc import Iterator, Sequence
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
    Term,
    between,
    effective_units,
    errors_of,
    sampling_of,
    t_interval,
)

RESAMPLES = 1000
# The allowance for few rows is exact only for a well-tuned probe of a Gaussian label. This share of it is its SD.
_ALLOWANCE_ERROR = 0.35
_MOST_UNITS_A_ROW = 4  # a true score h, spread over d units, gives a held-out score of about h² n / d
_OVERLOOKED = 0.6
_DRAWS_AT_ONCE = 2_000_000


def resampled_sums(columns: np.ndarray, seed: int) -> np.ndarray:
    """(RESAMPLES, columns): the totals of `(units, columns)` over bootstrap samples of the units."""
    count = len(columns)
    blocks = _kept_draws(count, seed) if count * RESAMPLES <= _DRAWS_AT_ONCE else _draws(count, seed)
    return np.concatenate([block @ columns for block in blocks])


def _draws(count: int, seed: int) -> Iterator[np.ndarray]:
    """How often each unit is in each sample, as `(samples, units)` for some samples at a time."""
    rng, at_once = np.random.default_rng(seed), max(_DRAWS_AT_ONCE // count, 1)
    for start in range(0, RESAMPLES, at_once):
        size = min(at_once, RESAMPLES - start)
        draws = rng.integers(count, size=(size, count)) + count * np.arange(size)[:, None]
        yield np.bincount(draws.ravel(), minlength=size * count).reshape(size, count).astype(np.float64)


@lru_cache(maxsize=2)
def _kept_draws(count: int, seed: int) -> list[np.ndarray]:
    """Every label and every bin of time asks for the same ones."""
    return list(_draws(count, seed))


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
    overlooked: np.ndarray | None = None  # (readings,): the SD of the score that a probe may miss altogether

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
        return replace(self, allowance=None, overlooked=None)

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
        terms = [
            sampling_of(self.readings(readings)),
            between(self.scores[like or readings], 1 / len(readings)),
            _allowance_term(self.added[readings].mean()),
        ]
        # If every network is below chance, the interval stands where they are, and is floored afterwards.
        centre = value or float(self.raw[readings].mean())
        low, high = (t_interval(centre, each, self.tail).clipped() for each in (terms, [*terms, self.missed(readings)]))
        return Estimate(value, low.low, high.high)

    def errors(self, comparison: Comparison) -> Errors:
        """The terms of the gain's variance that every contrast has."""
        trained, untrained, like, paired = comparison
        spread = self.readings(like) if like else None
        return errors_of(self.readings(trained), self.readings(untrained), paired=paired, like=spread)

    def allowance_error(self, comparison: Comparison) -> Term:
        """The further term for few rows."""
        return _allowance_term(self.added[comparison.trained].mean() - self.added[comparison.untrained].mean())

    def gain(self, comparison: Comparison) -> Estimate:
        """The trained networks' mean score, less the untrained ones'."""
        trained, untrained = comparison.trained, comparison.untrained
        value = float(self.scores[trained].mean() - self.scores[untrained].mean())
        errors = [*self.errors(comparison), self.allowance_error(comparison)]
        if comparison.paired and np.array_equal(self.losses[:, trained], self.losses[:, untrained]):
            return t_interval(value, errors, self.tail)  # an unchanged network: whatever is missed, is missed twice
        low = t_interval(value, [*errors, self.missed(untrained)], self.tail).low
        high = t_interval(value, [*errors, self.missed(trained)], self.tail).high
        if self.allowance is not None:  # it may take a difference away, but not make one that the probes did not show
            plain = self.plain.gain(comparison)
            low, high = np.minimum(low, max(plain.low, 0)), np.maximum(high, min(plain.high, 0))
        return Estimate(value, low, high).clipped(-1, 1)

    def missed(self, readings: Sequence[int]) -> Term:
        """What these networks may hold unseen. They share the episodes and a spectrum, so it does not average out."""
        return (0.0 if self.overlooked is None else float(self.overlooked[readings].mean()) ** 2), np.inf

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
            _allowance_term((self.added[twins].mean() - ratio * self.added[trained].mean()) / whole),
        ]
        high = t_interval(ratio, [*terms, (self.missed(twins)[0] / whole**2, np.inf)], self.tail).high
        return replace(t_interval(ratio, terms, self.tail), high=high).clipped()


def allowance_for(held_out: np.ndarray, training: np.ndarray) -> np.ndarray:
    """How much more each probe would score with unlimited rows, from its two losses as shares of those at chance.

    A probe with f effective parameters on n rows fits noise: its training loss is the best possible times 1 − f/n, and
    its held-out loss is that best over 1 − f/n. So the best is their geometric mean.
    """
    score = 1 - held_out
    # A probe that finds next to nothing has only overfitted, and its training loss says nothing about the label.
    most = np.sqrt(_MOST_UNITS_A_ROW * score.clip(min=0)) - score
    return np.minimum(held_out - np.sqrt(held_out * training), most).clip(min=0)


def overlooked_by(scores: np.ndarray, ranks: np.ndarray, rows: float) -> np.ndarray:
    """The SD of the score that probes with so many independent rows cannot tell from none.

    A share h of a label that is spread over d directions raises the fit to n rows by h, where chance moves that fit
    by about √(2d) / n of what is still unexplained.
    """
    return _OVERLOOKED * (1 - scores.clip(0, 1)) * np.sqrt(2 * np.minimum(ranks, rows)) / rows


def _allowance_term(allowance: float) -> Term:
    return (_ALLOWANCE_ERROR * float(allowance)) ** 2, np.inf
