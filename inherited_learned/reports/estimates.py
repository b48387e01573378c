"""Means and their differences, over seeds or participants, with Student's intervals and tests."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
from scipy.special import stdtr, stdtrit


@dataclass(frozen=True)
class Mean:
    """A mean, or a difference of two. With one value, or with values that are all alike, there is no interval."""

    value: float
    n: int
    sd: float | None = None
    interval: tuple[float, float] | None = None  # 95%
    p: float | None = None  # two-sided, against zero


def mean_of(values: Iterable[float]) -> Mean | None:
    """None if there are no values. One infinite value makes the mean infinite, and it then has no spread."""
    values = [float(value) for value in values]
    if not all(map(math.isfinite, values)):
        return Mean(sum(values), len(values))
    if len(values) < 2:
        return Mean(values[0], 1) if values else None
    n, mean = len(values), fmean(values)
    # What is left of a constant after rounding is no spread.
    has_spread = max(values) - min(values) > 1e-12 * max(map(abs, values))
    sd = math.dist(values, [mean] * n) / math.sqrt(n - 1) if has_spread else 0.0
    return _tested(Mean(mean, n, sd), sd / math.sqrt(n), n - 1)


def interval_of(values: Iterable[float]) -> tuple[float, float] | None:
    """Student's 95% interval of the mean; None for one value, or for values that are all alike."""
    mean = mean_of(values)
    return mean.interval if mean else None


def welch(first: Mean, second: Mean) -> Mean:
    """The second less the first, for independent samples whose variances may differ."""
    difference = Mean(second.value - first.value, min(first.n, second.n))
    if first.sd is None or second.sd is None or not (first.sd or second.sd):
        return difference
    one, other = first.sd**2 / first.n, second.sd**2 / second.n
    freedom = (one + other) ** 2 / (one**2 / (first.n - 1) + other**2 / (second.n - 1))
    return _tested(difference, math.sqrt(one + other), freedom)


def _tested(mean: Mean, error: float, freedom: float) -> Mean:
    if not error:
        return mean
    half, p = float(stdtrit(freedom, 0.975)) * error, 2 * float(stdtr(freedom, -abs(mean.value) / error))
    return replace(mean, interval=(mean.value - half, mean.value + half), p=p)


def holm(p: Sequence[float]) -> list[float]:
    """Holm's correction: the k-th smallest of m values times m − k + 1, and never less than the one before."""
    order, corrected = np.argsort(p), np.empty(len(p))
    corrected[order] = np.maximum.accumulate(np.array(p)[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return corrected.tolist()
