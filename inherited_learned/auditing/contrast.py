"""The one comparison: a difference between networks, its interval, and where that lies against the smallest effect.

With k trained networks and n untrained ones, the difference of their means has the variance

    sampling + s² (1/k + 1/n) + further / k,

where s² is the variance between the untrained networks, and `further` any excess of the trained ones' over that. So
the interval is one of prediction: it asks whether training did more than another initialisation could have. If each
trained network is paired with its own start, the spread between those differences takes the place of both terms.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

FEWEST_UNITS = 8  # episodes or groups, for a verdict
FEWEST_EFFECTIVE_UNITS = 4
SPANS_BECAUSE = "the interval spans the smallest effect that matters, chiefly because"
_TWINS_TO_SEPARATE = 4  # with fewer, their spread is too uncertain to stand in for any of the sampling variance

Term = tuple[float, float]  # a variance and its degrees of freedom


@dataclass(frozen=True)
class Estimate:
    """A number with its interval, whose ends are NaN where there are too few episodes for one.

    Attributes:
        value: the estimate.
        low: the lower end.
        high: the upper end.
    """

    value: float
    low: float = np.nan
    high: float = np.nan

    def clipped(self, low: float = 0.0, high: float = 1.0) -> "Estimate":
        """With the value and both ends kept within a range."""
        return Estimate(*np.clip([self.value, self.low, self.high], low, high).tolist())


@dataclass(frozen=True)
class Contrast:
    """The trained networks' mean, less that of a baseline. What is unknown is NaN.

    Attributes:
        verdict: `higher`, `lower`, `same` or `inconclusive`.
        untrained: the baseline's level, whatever its networks are.
        difference: trained less that.
        low: the lower end of the difference's interval.
        high: its upper end.
        smallest_effect: the least difference that matters.
        reason: why the verdict is `inconclusive`.
        chosen: for a tuned baseline, the rungs that it stands for: one for each fold, or one in all.
    """

    verdict: str
    untrained: float = math.nan
    difference: float = math.nan
    low: float = math.nan
    high: float = math.nan
    smallest_effect: float = math.nan
    reason: str = ""
    chosen: tuple[str, ...] = ()

    @property
    def interval(self) -> tuple[float, float]:
        """Of the difference."""
        return self.low, self.high


@dataclass(frozen=True, eq=False)
class Reading:
    """One number from one network, with its sampling variance.

    Attributes:
        value: the number.
        deviations: `(draws,)`, whose mean square is its sampling variance. They come from the same draws of the
            episodes in every network, so the deviations of a difference are the difference of the deviations.
        freedom: the degrees of freedom of that variance.
        correction: a factor on it, for a bootstrap of few episodes.
        sources: if the draws are of several things, such as conditions and then subjects, how many are of each.

    Examples:
        >>> right = il.Reading.of_ratio([1, 0, 1, 1], 1, units=[0, 0, 1, 2])
        >>> right.value, right.freedom
        (0.75, 2.0)
    """

    value: float
    deviations: np.ndarray
    freedom: float
    correction: float = 1.0
    sources: tuple[int, ...] = ()

    @classmethod
    def of_ratio(cls, parts: ArrayLike, wholes: ArrayLike, units: ArrayLike) -> Self:
        """Σ parts / Σ wholes, with its variance by the delta method.

        Args:
            parts: one value a step. With `wholes=1` the reading is their mean.
            wholes: likewise, or one number. For an R², `parts` is each step's squared error at chance less the
                model's, and `wholes` that at chance.
            units: the episode or group of each step. Units are taken to be independent, and their steps not.
        """
        unit = np.unique(np.asarray(units), return_inverse=True)[1]
        above, below = (np.bincount(unit, np.broadcast_to(each, unit.shape)) for each in (parts, wholes))
        ratio, count = float(above.sum() / below.sum()), len(above)
        if count < 2:
            return cls(ratio, np.full(1, np.nan), 0.0)
        return cls(ratio, (above - ratio * below) / below.mean() / math.sqrt(count - 1), count - 1.0)


class Errors(NamedTuple):
    """The parts of a difference's variance."""

    sampling: Term  # of the episodes
    twins: Term  # the spread between the baseline's networks
    seeds: Term  # any further spread of the trained networks


def t_interval(value: float, terms: Sequence[Term], tail: float) -> Estimate:
    """For a sum of independent errors, with Welch and Satterthwaite's degrees of freedom. `tail` is for each side."""
    if any(np.isnan(variance) for variance, _ in terms):
        return Estimate(value)
    total = sum(variance for variance, _ in terms)
    if total <= 0:
        return Estimate(value, value, value)
    freedom = 1 / sum((variance / total) ** 2 / min(df, 1e6) for variance, df in terms if variance > 0)
    half = float(-stdtrit(freedom, tail) * np.sqrt(total))
    return Estimate(value, value - half, value + half)


def between(values: np.ndarray, weight: float) -> Term:
    """`weight` times the variance between networks, or between controls."""
    return (float(values.var(ddof=1)) * weight, len(values) - 1) if len(values) > 1 else (0.0, 1)


def effective_units(weights: np.ndarray) -> float:
    """Kish's count: fewer than there are, if a few hold most of the weight."""
    return float(weights.sum() ** 2 / (weights**2).sum()) if weights.any() else 0.0


def values_of(readings: Sequence[Reading]) -> np.ndarray:
    """(networks,)."""
    return np.array([reading.value for reading in readings], dtype=float)


def sampling_of(readings: Sequence[Reading], less: Sequence[Reading] = (), times: float = 1.0) -> Term:
    """The sampling variance of the mean of `readings`, less `times` the mean of others. Failed draws are left out."""
    deviations = np.mean([each.deviations for each in readings], axis=0)
    if less:
        deviations = deviations - times * np.mean([each.deviations for each in less], axis=0)
    known = deviations[np.isfinite(deviations)]
    variance = float(np.mean(known**2)) * readings[0].correction if len(known) else math.nan
    if (sizes := readings[0].sources) and variance > 0:  # Satterthwaite's, from each source's share of the variance
        shares = np.add.reduceat(deviations**2, np.cumsum([0, *sizes[:-1]])) / (deviations**2).sum()
        return variance, float(1 / (shares**2 / (np.array(sizes) - 1)).sum())
    return variance, min(each.freedom for each in (*readings, *less))


def errors_of(
    trained: Sequence[Reading], baseline: Sequence[Reading], *, paired: bool, like: Sequence[Reading] | None = None
) -> Errors:
    """The terms of the formula above. `like` give the spread between initialisations, if `baseline` do not."""
    after, sampling = values_of(trained), sampling_of(trained, baseline)
    if paired:
        return Errors(sampling, (0.0, 1), between(after - values_of(baseline), 1 / len(after)))
    like = like or baseline
    weight = 1 / len(trained) + 1 / len(baseline)
    (twins, twin_freedom), (seeds, seed_freedom) = between(values_of(like), 1.0), between(after, 1.0)
    # The twins differ partly by the luck of the episodes, which the sampling variance has counted already.
    counted_twice = min(weight * min(_luck(like), twins), sampling[0])
    return Errors(
        (sampling[0] - counted_twice, sampling[1]),
        (weight * twins, twin_freedom),
        (max(seeds - twins, 0.0) / len(after), seed_freedom),
    )


def side_of(difference: Estimate, smallest: float) -> str:
    """`higher`, `lower` or `same` if the whole interval says so, and otherwise `inconclusive`."""
    if difference.low > smallest:
        return "higher"
    if difference.high < -smallest:
        return "lower"
    if -smallest <= difference.low and difference.high <= smallest:
        return "same"
    return "inconclusive"


def contrast_of(
    level: float, difference: Estimate, smallest: float, errors: Errors, unit: str, *, of_twins: bool
) -> Contrast:
    """With its verdict, or with what chiefly keeps it from having one. `unit` is what was sampled."""
    verdict, reason = side_of(difference, smallest), ""
    if math.isnan(difference.low):
        reason = f"a verdict needs {FEWEST_UNITS} {unit}s, with the steps spread among them"
    elif verdict == "inconclusive":
        reason = f"{SPANS_BECAUSE} {_chief_cause(errors, unit, of_twins=of_twins)}"
    return Contrast(verdict, level, difference.value, difference.low, difference.high, smallest, reason)


def level_and_spread(values: np.ndarray, step_zero: int, smallest: float) -> tuple[list[int], list[int]]:
    """Which twins set the untrained level, and which the spread, by their numbers.

    The first `step_zero` have the user's own weights and the rest are generic resets. If the two kinds disagree, the
    resets are not the user's initialisation, and must not pull the level towards them.
    """
    everyone = list(range(len(values)))
    given, resets = everyone[:step_zero], everyone[step_zero:]
    if given and resets:
        gap = abs(float(values[given].mean() - values[resets].mean()))
        apart = t_interval(gap, [between(values[resets], 1 / len(given) + 1 / len(resets))], 0.025)
        if apart.low > 0 and gap > smallest / 4:
            return given, max(given, resets, key=lambda some: between(values[some], 1.0)[0])
    return everyone, everyone


def _luck(twins: Sequence[Reading]) -> float:
    """The part of the variance between twins that comes from the sample of episodes."""
    deviations = np.array([each.deviations for each in twins])
    deviations = deviations[:, np.isfinite(deviations).all(axis=0)]
    if len(twins) < _TWINS_TO_SEPARATE or not deviations.size:
        return 0.0
    return float(deviations.var(axis=0, ddof=1).mean())


def _chief_cause(errors: Errors, unit: str, *, of_twins: bool) -> str:
    sampling, twins, seeds = (variance for variance, _ in errors)
    if twins > max(sampling, seeds) and not of_twins:
        return "the baseline's networks differ among themselves"
    if twins > max(sampling, seeds):
        return "the twins differ among themselves. With the network's own step-0 weights as start=, that drops out"
    if seeds > sampling:
        return "the trained seeds differ. Give more of them, or audit each alone"
    return f"it varies with the sample of {unit}s. Give more of them"
