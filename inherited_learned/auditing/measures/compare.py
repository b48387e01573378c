"""From a statistic's or a user's measure's value in each network to its contrasts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inherited_learned.auditing.baselines.baseline import START, TRAINED, TWINS
from inherited_learned.auditing.contrast import (
    SPANS_BECAUSE,
    Contrast,
    Estimate,
    Reading,
    contrast_of,
    errors_of,
    level_and_spread,
    t_interval,
    values_of,
)
from inherited_learned.auditing.measures.grounds import Grounds
from inherited_learned.auditing.report.records import ShuffleTest, StatisticResult
from inherited_learned.auditing.splits.split import Split

RELATIVE_EFFECT = 0.05  # of a statistic's size, if it has no smallest effect of its own
_ROUNDING = 1e-6  # of a statistic's size: float32 states do not fix it any better
_WORDS = {TRAINED: "trained network", START: "the start of network", TWINS: "twin"}  # before their numbers


class Measurement(NamedTuple):
    """One number of one network. Whatever failed is NaN, and `failure` is the first cause."""

    reading: Reading
    on_halves: np.ndarray = np.zeros(0)  # (splits,): its mean on the two halves of the episodes, if that was taken
    shuffled: np.ndarray = np.zeros(0)
    failure: str = ""


Measurements = Mapping[str, Sequence[Measurement]]  # by rung, one for each network


def failed(cause: str) -> Measurement:
    """One that could not be taken."""
    return Measurement(Reading(math.nan, np.zeros(0), 0.0), failure=cause)


def makes_a_claim(measured: Measurements, grounds: Grounds) -> bool:
    """One that failed makes none, so it need not widen the others' intervals."""
    return not (_failure(measured, TRAINED) or _failure(measured, grounds.reference))


def compare(
    name: str, measured: Measurements, smallest: float | None, grounds: Grounds, split: Split, tail: float
) -> StatisticResult:
    """`tail` is the chance of a false `higher`, and also that of a false `lower`."""

    def against(rung: str) -> Contrast:
        if failure := grounds.why_lost(rung) or _failure(measured, TRAINED) or _failure(measured, rung):
            return Contrast("inconclusive", reason=failure)
        if candidates := grounds.candidates(rung):  # to differ from a tuned reservoir is to differ from its nearest
            contrasts = {each: against(each) for each in candidates}
            nearest = min(candidates, key=lambda each: np.nan_to_num(abs(contrasts[each].difference), nan=np.inf))
            return replace(contrasts[nearest], chosen=(nearest,))
        baseline = like = measured[rung]
        if grounds.lacks_spread(rung, len(baseline)):
            like = [each for each in measured[TWINS] if not each.failure] or like
        if rung == TWINS:
            values = _values(baseline)
            chosen = level_and_spread(values, grounds.step_zero, _smallest(smallest, abs(values.mean())))
            baseline, like = ([baseline[at] for at in some] for some in chosen)
        paired, of_twins = grounds.cohort(rung).paired, rung == TWINS
        found = _contrast(measured[TRAINED], baseline, like, smallest, tail, split.name, paired, of_twins)
        return grounds.allowed(found, rung, split.doubt)

    main, starts = against(grounds.reference), measured.get(START, [])
    others = [rung for rung in measured if rung not in _WORDS and not grounds.cohort(rung).is_altered]
    others += [rung for rung in grounds.contrasted if not (rung in others or grounds.cohort(rung).is_features)]
    return StatisticResult(
        **vars(main),
        name=name,
        trained=float(_values(measured[TRAINED]).mean()),
        each=tuple(_values(measured[TRAINED]).tolist()),
        twins=tuple(_values(measured[TWINS]).tolist()),
        starts=tuple(_values(starts).tolist()),
        level=1 - 2 * tail,
        against_twins=against(TWINS) if starts else None,
        against={rung: against(rung) for rung in others},
        shuffle=_shuffle_test(measured[TRAINED][0]),
        untrained_shuffle=_shuffle_test(measured[grounds.reference][0]),
        failure=next(filter(None, (_failure(measured, rung) for rung in _WORDS)), ""),
        provisional=grounds.provisional_if(credited=main.verdict in ("higher", "lower")),
    )


def _contrast(
    trained: Sequence[Measurement],
    untrained: Sequence[Measurement],
    like: Sequence[Measurement],
    smallest: float | None,
    tail: float,
    unit: str,
    paired: bool,
    of_twins: bool,
) -> Contrast:
    """`like` give the spread between initialisations."""
    after, level = float(_values(trained).mean()), float(_values(untrained).mean())
    difference, size = after - level, max(abs(level), abs(after))
    smallest, both = _smallest(smallest, size), (*trained, *untrained)
    worked = np.isfinite([each.reading.deviations for each in both]).all(axis=0)
    if (cause := next((each.failure for each in both if each.failure), "")) and worked.sum() < max(worked.size / 2, 2):
        reason = f"its interval needs it on half of the {unit}s, and there it failed: {cause.rstrip('.')}"
        return Contrast("inconclusive", level, difference, smallest_effect=smallest, reason=reason)
    errors = errors_of(_readings(trained), _readings(untrained), paired=paired, like=_readings(like))
    width, trend = t_interval(0.0, errors, tail).high, 0.0
    if len(trained[0].on_halves):
        # A bias in proportion to 1 / episodes is twice as large in the halves, so unlimited data would lead this far.
        first, second = (np.mean([each.on_halves[worked] for each in side]) for side in (trained, untrained))
        trend = difference - float(first - second)
    interval = Estimate(difference, difference + min(trend, 0) - width, difference + max(trend, 0) + width)
    contrast = contrast_of(level, interval, max(smallest, _ROUNDING * size), errors, unit, of_twins=of_twins)
    if contrast.verdict == "inconclusive" and abs(trend) > width / 2:
        cause = f"the difference depends on the amount of data. Give more {unit}s"
        contrast = replace(contrast, reason=f"{SPANS_BECAUSE} {cause}")
    return replace(contrast, smallest_effect=smallest)


def _smallest(given: float | None, size: float) -> float:
    return RELATIVE_EFFECT * size if given is None else float(given)


def _shuffle_test(measured: Measurement) -> ShuffleTest | None:
    """There is none if the shuffle leaves the statistic as it was."""
    nulls, value = measured.shuffled, measured.reading.value
    if not len(nulls) or not np.isfinite(nulls).all() or np.allclose(nulls, value, rtol=100 * _ROUNDING, atol=0):
        return None
    return ShuffleTest(value, float(nulls.mean()), float(nulls.min()), float(nulls.max()))


def _failure(measured: Measurements, rung: str) -> str:
    for number, each in enumerate(measured.get(rung, ())):
        if math.isnan(each.reading.value):
            return f"it failed for {_WORDS.get(rung, f'{rung!r}, network')} {number}: {each.failure}".rstrip(".")
    return ""


def _readings(networks: Sequence[Measurement]) -> list[Reading]:
    return [each.reading for each in networks]


def _values(networks: Sequence[Measurement]) -> np.ndarray:
    return values_of(_readings(networks))
