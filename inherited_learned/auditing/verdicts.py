"""From losses by episode to intervals, and from intervals to a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from inherited_learned.auditing.report.records import Effects, Estimate

RESAMPLES = 1000
FEWEST_UNITS = 8
_FEWEST_EFFECTIVE_UNITS = 4
# To call a label absent takes this many independent values for each 1 / smallest effect. With fewer, a probe finds
# nothing, and does so very consistently, even where an effect of that size is there.
_VALUES_FOR_ABSENCE = 5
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
    freedom = total**2 / sum(variance**2 / df for variance, df in terms) if terms else 1
    half = float(stats.t.isf(tail, freedom) * np.sqrt(total))
    return Estimate(value, value - half, value + half)


def between(values: np.ndarray, weight: float) -> Term:
    """`weight` times the variance between networks, or between controls."""
    return (float(values.var(ddof=1)) * weight, len(values) - 1) if len(values) > 1 else (0.0, 1)


def effective_units(weights: np.ndarray) -> float:
    """Kish's count: fewer than there are, if a few hold most of the weight."""
    return float(weights.sum() ** 2 / (weights**2).sum()) if weights.any() else 0.0


@dataclass(frozen=True, eq=False)
class Evidence:
    """One label's losses. A reading is one network or baseline, and is named by its column."""

    chance: np.ndarray  # (units,), of those in which the label was scored
    losses: np.ndarray  # (units, readings)
    tail: float
    seed: int

    @cached_property
    def raw(self) -> np.ndarray:
        """(readings,): scores before the floor at chance."""
        return 1 - self.losses.sum(axis=0) / max(self.chance.sum(), 1e-300)

    @property
    def scores(self) -> np.ndarray:
        return self.raw.clip(min=0)

    @property
    def enough(self) -> bool:
        return len(self.chance) >= FEWEST_UNITS and effective_units(self.chance) >= _FEWEST_EFFECTIVE_UNITS

    @cached_property
    def resampled(self) -> np.ndarray:
        """(RESAMPLES, readings). Not floored, since the floor would hide how little is known."""
        if not self.enough:
            return np.full((RESAMPLES, len(self.raw)), np.nan)
        sums = resampled_sums(np.column_stack([self.losses, self.chance]), self.seed)
        return 1 - sums[:, :-1] / sums[:, -1:].clip(min=1e-300)

    def sampling(self, draws: np.ndarray) -> Term:
        count = max(len(self.chance), 2)
        return float(draws.var()) * count / (count - 1), effective_units(self.chance) - 1

    def draws(self, readings: Sequence[int]) -> np.ndarray:
        return self.resampled[:, readings].mean(axis=1)

    def level(self, readings: Sequence[int], like: Sequence[int] | None = None) -> Estimate:
        """The mean score of some networks. Those of `like`, by default the same, give the spread between networks."""
        value = float(self.scores[readings].mean())
        terms = [self.sampling(self.draws(readings)), between(self.scores[like or readings], 1 / len(readings))]
        # If every network is below chance, the interval stands where they are, and is floored afterwards.
        around = t_interval(value or float(self.raw[readings].mean()), terms, self.tail).clipped()
        return Estimate(value, around.low, around.high)

    def gain_terms(self, first: Sequence[int], second: Sequence[int], like: Sequence[int]) -> tuple[Term, Term, Term]:
        """Sampling; the twins' spread, which makes it a prediction interval; and any further spread of `first`."""
        twins = between(self.scores[like], 1.0)
        seeds = between(self.scores[first], 1.0)
        return (
            self.sampling(self.draws(first) - self.draws(second)),
            (twins[0] * (1 / len(first) + 1 / len(second)), twins[1]),
            (max(seeds[0] - twins[0], 0.0) / len(first), seeds[1]),
        )

    def gain(self, first: Sequence[int], second: Sequence[int], like: Sequence[int] | None = None) -> Estimate:
        value = float(self.scores[first].mean() - self.scores[second].mean())
        return t_interval(value, self.gain_terms(first, second, like or second), self.tail).clipped(-1, 1)

    def share(self, trained: Sequence[int], twins: Sequence[int], like: Sequence[int]) -> Estimate:
        """Twins over trained, with an interval by the delta method."""
        whole = float(self.scores[trained].mean())
        ratio = float(self.scores[twins].mean()) / whole
        terms = [
            self.sampling((self.draws(twins) - ratio * self.draws(trained)) / whole),
            between(self.scores[like] / whole, 1 / len(twins)),
            between(self.scores[trained] * ratio / whole, 1 / len(trained)),
        ]
        return t_interval(ratio, terms, self.tail).clipped()


def baseline(evidence: Evidence, twins: list[int], own: int, smallest: float) -> tuple[list[int], list[int]]:
    """The twins that set the level, and those that set the spread.

    The first `own` have the user's step-0 weights and the rest are generic resets. If the two kinds disagree, the
    resets are not the user's initialisation, and must not pull the level towards them.
    """
    given, resets = twins[:own], twins[own:]
    if given and resets:
        gap = float(evidence.scores[given].mean() - evidence.scores[resets].mean())
        apart = t_interval(abs(gap), [between(evidence.scores[resets], 1 / own + 1 / len(resets))], 0.025)
        if apart.low > 0 and abs(gap) > smallest / 4:
            return given, max(given, resets, key=lambda some: between(evidence.scores[some], 1.0)[0])
    return twins, twins


def judge(
    evidence: Evidence,
    trained: list[int],
    twins: list[int],
    like: list[int],
    *,
    smallest: float,
    independent: float,
    unit: str,
) -> Effects:
    """`independent` is how many independent values of the label the episodes hold."""
    whole, inherited, learned = (
        evidence.level(trained),
        evidence.level(twins, like),
        evidence.gain(trained, twins, like),
    )
    if not evidence.enough:
        count = len(evidence.chance)
        few = f"it is scored in {count} held-out {unit}{'s' * (count != 1)}, and a verdict needs {FEWEST_UNITS}"
        reason = few if count < FEWEST_UNITS else f"nearly all of its variation lies in a few {unit}s"
        return Effects("inconclusive", inherited, learned, reason=reason)
    if learned.low > smallest:
        verdict = "both" if inherited.value >= smallest else "learned"
        return Effects(verdict, inherited, learned, evidence.share(trained, twins, like))
    if learned.high < -smallest:
        return Effects("reduced", inherited, learned)
    if inherited.low > smallest and learned.high < smallest:
        return Effects("inherited", inherited, learned)
    sampling, spread, seeds = (variance for variance, _ in evidence.gain_terms(trained, twins, like))
    if whole.high < smallest and inherited.high < smallest:
        if independent >= (needed := _VALUES_FOR_ABSENCE / smallest):
            return Effects("absent", inherited, learned)
        reason = (
            f"no probe found it, but it has about {independent:.0f} independent values, and absence needs {needed:.0f}"
        )
    elif spread > max(sampling, seeds):
        reason = "an interval spans the smallest effect that matters, chiefly because the twins differ among themselves"
    elif seeds > sampling:
        reason = "an interval spans the smallest effect that matters, chiefly because the trained seeds differ"
    else:
        reason = f"an interval spans the smallest effect that matters, and more {unit}s would narrow it"
    return Effects("inconclusive", inherited, learned, reason=reason)
