"""From losses by episode to scores and their intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from inherited_learned.auditing.report.records import Estimate

RESAMPLES = 1000
FEWEST_UNITS = 8
_FEWEST_EFFECTIVE_UNITS = 4
# The allowance for few rows is exact only for a well-tuned probe of a Gaussian label. This share of it is its SD.
_ALLOWANCE_ERROR = 0.35
_MOST_UNITS_A_ROW = 4  # a true score h, spread over d units, gives a held-out score of about h² n / d
_OVERLOOKED = 0.6
_TWINS_TO_SEPARATE = 4  # with fewer, their spread is too uncertain to stand in for any of the bootstrap's
_DRAWS_AT_ONCE = 2_000_000

Term = tuple[float, float]  # a variance and its degrees of freedom


def resampled_sums(columns: np.ndarray, seed: int) -> np.ndarray:
    """(RESAMPLES, columns): the totals of `(units, columns)` over bootstrap samples of the units."""
    rng, count, sums = np.random.default_rng(seed), len(columns), []
    at_once = max(_DRAWS_AT_ONCE // count, 1)
    for start in range(0, RESAMPLES, at_once):
        size = min(at_once, RESAMPLES - start)
        draws = rng.integers(count, size=(size, count)) + count * np.arange(size)[:, None]
        sums.append(np.bincount(draws.ravel(), minlength=size * count).reshape(size, count) @ columns)
    return np.concatenate(sums)


def t_interval(value: float, terms: Sequence[Term], tail: float) -> Estimate:
    """For a sum of independent errors, with Welch and Satterthwaite's degrees of freedom. `tail` is for each side."""
    if any(np.isnan(variance) for variance, _ in terms):
        return Estimate(value)
    terms = [term for term in terms if term[0] > 1e-30]
    total = sum(variance for variance, _ in terms)
    freedom = total**2 / sum(variance**2 / min(df, 1e6) for variance, df in terms) if terms else 1
    half = float(-stdtrit(freedom, tail) * np.sqrt(total))
    return Estimate(value, value - half, value + half)


def between(values: np.ndarray, weight: float) -> Term:
    """`weight` times the variance between networks, or between controls."""
    return (float(values.var(ddof=1)) * weight, len(values) - 1) if len(values) > 1 else (0.0, 1)


def effective_units(weights: np.ndarray) -> float:
    """Kish's count: fewer than there are, if a few hold most of the weight."""
    return float(weights.sum() ** 2 / (weights**2).sum()) if weights.any() else 0.0


class Comparison(NamedTuple):
    """Which readings are set against which, by their columns."""

    trained: Sequence[int]
    untrained: Sequence[int]
    like: Sequence[int] | None = None  # those that give the spread between twins, if they are not `untrained`
    paired: bool = False  # whether each untrained network is the trained one's own start


class Errors(NamedTuple):
    """The parts of a gain's variance."""

    sampling: Term  # of the episodes
    twins: Term  # their spread, which makes the interval one of prediction
    seeds: Term  # any further spread of the trained networks
    allowance: Term  # for few rows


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
        return len(self.chance) >= FEWEST_UNITS and effective_units(self.chance) >= _FEWEST_EFFECTIVE_UNITS

    @cached_property
    def resampled(self) -> np.ndarray:
        """(RESAMPLES, readings). Not floored, since the floor would hide how little is known."""
        if not self.enough:
            return np.full((RESAMPLES, len(self.raw)), np.nan)
        sums = resampled_sums(np.column_stack([self.losses, self.chance]), self.seed)
        return 1 - sums[:, :-1] / sums[:, -1:].clip(min=1e-300)

    def level(self, readings: Sequence[int], like: Sequence[int] | None = None) -> Estimate:
        """The mean score of some networks. Those of `like`, by default the same, give the spread between networks."""
        value = float(self.scores[readings].mean())
        terms = [
            self._sampling(self._draws(readings)),
            between(self.scores[like or readings], 1 / len(readings)),
            _allowance_term(self.added[readings].mean()),
        ]
        # If every network is below chance, the interval stands where they are, and is floored afterwards.
        centre = value or float(self.raw[readings].mean())
        low, high = (t_interval(centre, each, self.tail).clipped() for each in (terms, [*terms, self.missed(readings)]))
        return Estimate(value, low.low, high.high)

    def errors(self, comparison: Comparison) -> Errors:
        """What the gain's interval is made of."""
        first, second, like, paired = comparison
        sampling = self._sampling(self._draws(first) - self._draws(second))
        allowance = _allowance_term(self.added[first].mean() - self.added[second].mean())
        if paired:
            seeds = between(self.scores[first] - self.scores[second], 1 / len(first))
            return Errors(sampling, (0.0, 1), seeds, allowance)
        twins, seeds = between(self.scores[like or second], 1.0), between(self.scores[first], 1.0)
        weight = 1 / len(first) + 1 / len(second)
        # The twins differ partly by the luck of the episodes, which the bootstrap has counted already.
        draws = self.resampled[:, like or second]
        luck = 0.0
        if draws.shape[1] >= _TWINS_TO_SEPARATE:
            luck = float((draws - draws.mean(axis=0)).var(axis=1, ddof=1).mean())
        return Errors(
            (sampling[0] - min(weight * min(luck, twins[0]), sampling[0]), sampling[1]),
            (weight * twins[0], twins[1]),
            (max(seeds[0] - twins[0], 0.0) / len(first), seeds[1]),
            allowance,
        )

    def gain(self, comparison: Comparison) -> Estimate:
        """The trained networks' mean score, less the untrained ones'."""
        trained, untrained = comparison.trained, comparison.untrained
        value, errors = float(self.scores[trained].mean() - self.scores[untrained].mean()), self.errors(comparison)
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
        terms = [
            self._sampling((self._draws(twins) - ratio * self._draws(trained)) / whole),
            between(self.scores[like or twins] / whole, 1 / len(twins)),
            between(self.scores[trained] * ratio / whole, 1 / len(trained)),
            _allowance_term((self.added[twins].mean() - ratio * self.added[trained].mean()) / whole),
        ]
        high = t_interval(ratio, [*terms, (self.missed(twins)[0] / whole**2, np.inf)], self.tail).high
        return replace(t_interval(ratio, terms, self.tail), high=high).clipped()

    def _sampling(self, draws: np.ndarray) -> Term:
        count = max(len(self.chance), 2)
        return float(draws.var()) * count / (count - 1), effective_units(self.chance) - 1

    def _draws(self, readings: Sequence[int]) -> np.ndarray:
        return self.resampled[:, readings].mean(axis=1)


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
