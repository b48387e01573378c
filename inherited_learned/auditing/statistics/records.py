"""What an audit found about a statistic, as plain records."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Contrast:
    """The trained networks' mean, less that of some untrained ones. What is unknown is NaN."""

    verdict: str  # "higher", "lower", "same" or "inconclusive"
    untrained: float = math.nan  # the level that it is compared with
    difference: float = math.nan
    low: float = math.nan
    high: float = math.nan
    smallest_effect: float = math.nan
    reason: str = ""  # why the verdict is `inconclusive`

    @property
    def interval(self) -> tuple[float, float]:
        """Of the difference."""
        return self.low, self.high


@dataclass(frozen=True)
class ShuffleTest:
    """One network's statistic against shuffles of its own states."""

    value: float
    mean: float
    low: float  # the least of the shuffles
    high: float

    @property
    def verdict(self) -> str:
        """`higher` or `lower` than every shuffle, or else `within` their range."""
        return "higher" if self.value > self.high else "lower" if self.value < self.low else "within"


@dataclass(frozen=True, kw_only=True)
class StatisticResult(Contrast):
    """One statistic. The comparison is with the networks' own starts if they were given, or else with the twins."""

    name: str
    trained: float  # the mean of `each`
    each: tuple[float, ...]  # one for each trained network
    twins: tuple[float, ...]
    starts: tuple[float, ...]  # one for each trained network, or none
    level: float  # of the interval, such as 0.95
    against_twins: Contrast | None = None  # where the comparison above is with the starts
    shuffle: ShuffleTest | None = None  # of the first trained network
    untrained_shuffle: ShuffleTest | None = None  # of its start, or of a twin
    failure: str = ""  # for which network the function failed, and how
    provisional: str = ""  # why `higher` or `lower` is not yet safe
