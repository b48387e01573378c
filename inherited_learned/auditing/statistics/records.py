"""What an audit found about a statistic, as plain records."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Contrast:
    """The trained networks' mean, less that of some untrained ones. What is unknown is NaN.

    Attributes:
        verdict: `higher`, `lower`, `same` or `inconclusive`.
        untrained: the level that it is compared with.
        difference: trained less untrained.
        low: the lower end of the difference's interval.
        high: its upper end.
        smallest_effect: the least difference that matters.
        reason: why the verdict is `inconclusive`.
    """

    verdict: str
    untrained: float = math.nan
    difference: float = math.nan
    low: float = math.nan
    high: float = math.nan
    smallest_effect: float = math.nan
    reason: str = ""

    @property
    def interval(self) -> tuple[float, float]:
        """Of the difference."""
        return self.low, self.high


@dataclass(frozen=True)
class ShuffleTest:
    """One network's statistic against shuffles of its own states.

    Attributes:
        value: the statistic of the states as they are.
        mean: its mean over the shuffles.
        low: the least of the shuffles.
        high: the greatest.
    """

    value: float
    mean: float
    low: float
    high: float

    @property
    def verdict(self) -> str:
        """`higher` or `lower` than every shuffle, or else `within` their range."""
        return "higher" if self.value > self.high else "lower" if self.value < self.low else "within"


@dataclass(frozen=True, kw_only=True)
class StatisticResult(Contrast):
    """One statistic. The comparison is with the networks' own starts if they were given, or else with the twins.

    It has the fields of a `Contrast` too, such as `verdict` and `difference`.

    Attributes:
        name: as it was given.
        trained: the mean of `each`.
        each: the value for each trained network.
        twins: the value for each twin.
        starts: the value for each trained network's start, if those were given.
        level: of the interval, such as 0.95.
        against_twins: the `Contrast` with the twins, where the main one is with the starts.
        shuffle: the `ShuffleTest` of the first trained network.
        untrained_shuffle: that of its start, or of a twin.
        failure: for which network the function failed, and how.
        provisional: why `higher` or `lower` is not yet safe; or empty.
    """

    name: str
    trained: float
    each: tuple[float, ...]
    twins: tuple[float, ...]
    starts: tuple[float, ...]
    level: float
    against_twins: Contrast | None = None
    shuffle: ShuffleTest | None = None
    untrained_shuffle: ShuffleTest | None = None
    failure: str = ""
    provisional: str = ""
