"""A paired comparison across seeds, with the first paper's effect size and test."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats

from inherited_learned.reports.estimates import interval_of

FEWEST_SEEDS = 3  # for a verdict or an effect size
_MOST_SEEDS_EXACT = 20


@dataclass(frozen=True)
class Comparison:
    """A paired difference. What cannot be computed is None, and `note` says why."""

    n: int
    mean: float
    interval: tuple[float, float] | None = None  # Student's, at 95%
    hedges_g: float | None = None  # the mean difference over the SD of the differences, corrected for bias
    p: float | None = None  # two-sided, over sign flips
    note: str = ""


def compare_paired(first: np.ndarray, second: np.ndarray) -> Comparison:
    """`first - second`, paired by position."""
    differences = np.asarray(first, dtype=float) - np.asarray(second, dtype=float)
    n, mean = len(differences), float(differences.mean())
    if n < FEWEST_SEEDS:
        return Comparison(n, mean, note=f"too few seeds: a test needs {FEWEST_SEEDS}")
    interval = interval_of(differences)
    if interval is None:
        return Comparison(n, mean, note="the same for every seed, so there is no interval or test")
    df = n - 1
    correction = math.exp(math.lgamma(df / 2) - math.lgamma((df - 1) / 2)) / math.sqrt(df / 2)
    exact = n <= _MOST_SEEDS_EXACT
    test = stats.permutation_test(
        (differences,),
        np.mean,
        permutation_type="samples",
        n_resamples=np.inf if exact else 99_999,
        batch=2**14,
        rng=np.random.default_rng(0),
    )
    note = f"p cannot fall below {2 / 2**n:.3g} with {n} seeds" if 2 / 2**n > 0.05 else ""
    g = correction * mean / float(differences.std(ddof=1))
    return Comparison(n, mean, interval, g, float(test.pvalue), note if exact else "p is from 99,999 random sign flips")
