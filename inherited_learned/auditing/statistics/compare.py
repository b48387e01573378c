"""From the measurements of trained and untrained networks to an interval and a verdict."""

from collections.abc import Mapping, Sequence

import numpy as np

from inherited_learned.auditing.evidence import FEWEST_UNITS, between, t_interval
from inherited_learned.auditing.statistics.measure import Measurement, Measurements
from inherited_learned.auditing.statistics.records import Contrast, ShuffleTest, StatisticResult
from inherited_learned.auditing.statistics.statistic import Statistic

RELATIVE_EFFECT = 0.05  # of a statistic's size, if it has no smallest effect of its own
_FEWEST_EFFECTIVE_UNITS = 4
_TWINS_TO_SEPARATE = 4  # with fewer, their spread is too uncertain to stand in for any of the sampling error
_ROUNDING = 1e-6  # of a statistic's size: float32 states do not fix it any better


def compare_statistics(
    statistics: Mapping[str, Statistic],
    trained: Sequence[Measurements],
    starts: Sequence[Measurements],
    twins: Sequence[Measurements],
    tail: float,
    *,
    unit: str = "episode",
    step_zero: int = 0,
    provisional: str = "",
) -> dict[str, StatisticResult]:
    """By name. `tail` is the chance of a false `higher`, and also that of a false `lower`, for each statistic.

    starts: one for each trained network, which makes the comparison paired; or none.
    unit: what is sampled, such as "episode" or "group".
    step_zero, provisional: as in `Subjects`.
    """
    results = {}
    for name, statistic in statistics.items():
        own, before, fresh = ([network[name] for network in each] for each in (trained, starts, twins))
        failures = _failure(own, "trained network"), _failure(before, "the start of network"), _failure(fresh, "twin")
        main = against_twins = Contrast("inconclusive", reason=failures[0] or failures[2])
        if not main.reason:
            level, like = _level_and_spread(fresh, step_zero)
            main = against_twins = _contrast(own, level, like, statistic, tail, unit)
        if before and (failure := failures[0] or failures[1]):
            main = Contrast("inconclusive", reason=failure)
        elif before:
            main = _contrast(own, before, None, statistic, tail, unit)
        results[name] = StatisticResult(
            **vars(main),
            name=name,
            trained=float(_values(own).mean()),
            each=tuple(_values(own).tolist()),
            twins=tuple(_values(fresh).tolist()),
            starts=tuple(_values(before).tolist()),
            level=1 - 2 * tail,
            against_twins=against_twins if before else None,
            shuffle=_shuffle_test(own),
            untrained_shuffle=_shuffle_test([*before, *fresh]),
            failure=next(filter(None, failures), ""),
            provisional=provisional if not before and main.verdict in ("higher", "lower") else "",
        )
    return results


def _contrast(
    trained: Sequence[Measurement],
    untrained: Sequence[Measurement],
    like: Sequence[Measurement] | None,
    statistic: Statistic,
    tail: float,
    unit: str,
) -> Contrast:
    """`like` give the spread between initialisations. None says that `untrained` are the networks' own starts."""
    after, before = _values(trained), _values(untrained)
    level, difference = float(before.mean()), float(after.mean() - before.mean())
    size = float(max(abs(level), abs(after.mean())))
    smallest = RELATIVE_EFFECT * size if statistic.smallest_effect is None else float(statistic.smallest_effect)

    def declined(reason: str) -> Contrast:
        return Contrast("inconclusive", level, difference, smallest_effect=smallest, reason=reason)

    units = trained[0].units
    if not len(trained[0].halves) or units < _FEWEST_EFFECTIVE_UNITS:
        return declined(f"a verdict needs {FEWEST_UNITS} {unit}s, with the steps spread among them")
    halves = np.mean([each.halves for each in trained], axis=0) - np.mean([each.halves for each in untrained], axis=0)
    halves = halves[np.isfinite(halves).all(axis=1)]
    if len(halves) < max(statistic.splits / 2, 2):
        cause = next(each.failure for each in (*trained, *untrained) if each.failure)
        return declined(f"its interval needs it on half of the {unit}s, and there it failed: {cause.rstrip('.')}")
    # Two disjoint halves are independent, have the same bias, and have twice the variance of the whole.
    sampling = float(np.mean(np.diff(halves) ** 2)) / 4, 1 / (1 / len(halves) + 1 / (units - 1))
    if like is None:
        twins, seeds = (0.0, 1.0), between(after - before, 1 / len(after))
    else:
        twins = between(_values(like), weight := 1 / len(after) + 1 / len(before))
        # The twins differ partly by the luck of the episodes, which the halves have counted already.
        sampling = max(sampling[0] - min(weight * _luck(like), twins[0]), 0.0), sampling[1]
        further = between(after, 1.0)[0] - between(_values(like), 1.0)[0]
        seeds = max(further, 0.0) / len(after), max(len(after) - 1, 1)
    # In units of the statistic's size, since `t_interval` takes a tiny variance for none.
    scale = size or 1.0
    terms = [(variance / scale**2, freedom) for variance, freedom in (sampling, twins, seeds)]
    width = t_interval(0.0, terms, tail).high * scale
    # A bias in proportion to 1 / episodes is twice as large in the halves, so this is where unlimited data would lead.
    trend = difference - float(halves.mean())
    low, high = difference + min(trend, 0) - width, difference + max(trend, 0) + width
    margin = max(smallest, _ROUNDING * size)
    if low > margin or high < -margin:
        return Contrast("higher" if low > margin else "lower", level, difference, low, high, smallest)
    if -margin <= low and high <= margin:
        return Contrast("same", level, difference, low, high, smallest)
    if abs(trend) > width / 2:
        cause = f"the difference depends on the amount of data. Give more {unit}s"
    elif twins[0] > max(sampling[0], seeds[0]):
        cause = "the twins differ among themselves. With the network's own step-0 weights as start=, that drops out"
    elif seeds[0] > sampling[0]:
        cause = "the trained seeds differ. Give more of them, or audit each alone"
    else:
        cause = f"it varies with the sample of {unit}s. Give more of them"
        cause += ", or more starts to a search for fixed points" if statistic.needs_network else ""
    reason = f"the interval spans the smallest effect that matters, chiefly because {cause}"
    return Contrast("inconclusive", level, difference, low, high, smallest, reason)


def _luck(twins: Sequence[Measurement]) -> float:
    """The part of the variance between twins that comes from the sample of episodes."""
    gaps = np.diff([each.halves for each in twins])[..., 0]
    gaps = gaps[:, np.isfinite(gaps).all(axis=0)]
    return float(gaps.var(axis=0, ddof=1).mean()) / 4 if len(twins) >= _TWINS_TO_SEPARATE and gaps.size else 0.0


def _level_and_spread(
    twins: Sequence[Measurement], step_zero: int
) -> tuple[Sequence[Measurement], Sequence[Measurement]]:
    """If the twins with the user's own step-0 weights stand apart from the generic resets, they alone set the level."""
    given, resets = twins[:step_zero], twins[step_zero:]
    if given and resets:
        gap = abs(float(_values(given).mean() - _values(resets).mean()))
        if t_interval(gap, [between(_values(resets), 1 / len(given) + 1 / len(resets))], 0.025).low > 0:
            return given, max(given, resets, key=lambda some: between(_values(some), 1.0)[0])
    return twins, twins


def _shuffle_test(networks: Sequence[Measurement]) -> ShuffleTest | None:
    """Of the first network that was shuffled. There is none if the shuffle leaves the statistic as it was."""
    for each in networks:
        if len(nulls := each.shuffled) and np.isfinite(nulls).all():
            if np.allclose(nulls, each.value, rtol=100 * _ROUNDING, atol=0):
                return None
            return ShuffleTest(each.value, float(nulls.mean()), float(nulls.min()), float(nulls.max()))
    return None


def _failure(networks: Sequence[Measurement], kind: str) -> str:
    failed = (f"it failed for {kind} {n}: {each.failure}" for n, each in enumerate(networks) if np.isnan(each.value))
    return next(failed, "").rstrip(".")


def _values(networks: Sequence[Measurement]) -> np.ndarray:
    return np.array([each.value for each in networks], dtype=float)
