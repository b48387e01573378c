"""From intervals to a verdict, or to the reason why there is none and what would settle it."""

from dataclasses import dataclass

from inherited_learned.analysis.regression import ROWS_TO_WHITEN
from inherited_learned.auditing.contrast import FEWEST_UNITS, Estimate, level_and_spread, sampling_of, side_of
from inherited_learned.auditing.measures.decoding.evidence import Comparison, Evidence
from inherited_learned.auditing.report.records import Effects, Part

# Sampling alone would make this 2. More rows also make better probes, and `benchmarks.advice` finds it lower.
_GROWTH_POWER = 1.25
_LEAST_DISTANCE = 0.25  # of the interval's reach: however near the estimate lies to a threshold, the truth seldom does
CHANGES = {"higher": "learned", "lower": "reduced", "same": "none", "inconclusive": "inconclusive"}  # by a gain's side


@dataclass(frozen=True)
class Supply:
    """How much data one label has, against how much its probes need."""

    unit: str  # "episode", "group" or "block"
    rows: int  # the fewest steps to which a probe was fitted
    independent_rows: float  # those, over the label's design effect
    rank: int  # the most directions in which any network's states vary


def against_twins(evidence: Evidence, trained: list[int], twins: list[int], own: int, smallest: float) -> Comparison:
    """With the twins that set the level, and those that set the spread. The first `own` have step-0 weights."""
    level, spread = ([twins[at] for at in some] for some in level_and_spread(evidence.scores[twins], own, smallest))
    return Comparison(trained, level, None if level == twins else spread)


def judge(evidence: Evidence, comparison: Comparison, supply: Supply, smallest: float) -> Effects:
    """The first rule that holds gives the verdict. `smallest` is the least difference in score that matters."""
    inherited = evidence.level(comparison.untrained, comparison.like)
    learned, unit = evidence.gain(comparison), supply.unit

    def declined(reason: str) -> Effects:
        return Effects("inconclusive", inherited, learned, reason=reason)

    if (count := len(evidence.chance)) < FEWEST_UNITS:
        return declined(f"a verdict needs {FEWEST_UNITS} held-out {unit}s, and it is scored in {count}")
    if not evidence.enough:
        return declined(f"nearly all of its variation lies in a few {unit}s. Give more {unit}s in which it varies")
    side = side_of(learned, smallest)
    if side == "higher":
        verdict = "both" if inherited.value >= smallest else "learned"
        return Effects(verdict, inherited, learned, evidence.share(comparison))
    if side == "lower":
        return Effects("reduced", inherited, learned)
    if inherited.low > smallest and _is_settled(learned, smallest):
        return Effects("inherited", inherited, learned)
    if _could_be_absent(evidence, comparison, smallest):
        if _growth_for_absence(evidence, comparison, supply, smallest) <= 1:
            return Effects("absent", inherited, learned)
        return declined(
            f"no probe found it, but {_few_rows(supply)}. {_advice(evidence, comparison, supply, smallest)}"
        )
    return declined(
        f"an interval spans the smallest effect that matters{_cause(evidence, comparison, supply, smallest)}"
    )


def judge_part(gain: Estimate, smallest: float) -> Part:
    """Whether one share of the learned part matters. Without an interval it is `inconclusive`."""
    return Part(CHANGES[side_of(gain, smallest)], gain)


def _growth_for_absence(evidence: Evidence, comparison: Comparison, supply: Supply, smallest: float) -> float:
    """By what factor the data must grow before the probes could not have missed the smallest effect."""
    limit = max(evidence.limit(comparison.trained), evidence.limit(comparison.untrained))
    # With fewer rows, the rank is set by their number, and says too little of how many directions could hide a code.
    return max(limit / smallest, ROWS_TO_WHITEN * supply.rank / supply.rows)


def _growth_needed(evidence: Evidence, comparison: Comparison, supply: Supply, smallest: float) -> float:
    """By what factor the data must grow for an even chance of a verdict."""
    if _could_be_absent(evidence, comparison, smallest):
        return _growth_for_absence(evidence, comparison, supply, smallest)
    unsettled = evidence.gain(comparison)
    if _is_settled(unsettled, smallest):
        unsettled = evidence.level(comparison.untrained, comparison.like)
    reach = max(unsettled.high - unsettled.value, unsettled.value - unsettled.low, 1e-9)
    distance = max(abs(abs(unsettled.value) - smallest), _LEAST_DISTANCE * reach)
    return float((reach / distance) ** _GROWTH_POWER)


def _is_settled(gain: Estimate, smallest: float) -> bool:
    """Whether training added nothing that matters."""
    return gain.high < smallest and gain.value > -smallest


def _could_be_absent(evidence: Evidence, comparison: Comparison, smallest: float) -> bool:
    """Whether no probe found it, leaving aside what they may have missed."""
    sides = (comparison.trained, None), (comparison.untrained, comparison.like)
    return all(max(evidence.plain.level(*side).high, evidence.level(*side).value) < smallest for side in sides)


def _cause(evidence: Evidence, comparison: Comparison, supply: Supply, smallest: float) -> str:
    """What chiefly widens the interval that is in the way, and what would narrow it."""
    advice = _advice(evidence, comparison, supply, smallest)
    if max(evidence.added[comparison.trained].mean(), evidence.added[comparison.untrained].mean()) > smallest:
        return f", chiefly because {_few_rows(supply)}. {advice}"
    if _is_settled(evidence.gain(comparison), smallest):
        return f". {advice}"
    errors = evidence.errors(comparison)
    sampling = sampling_of(evidence.readings(comparison.trained), evidence.readings(comparison.untrained))[0]
    twins = errors.twins[0] + errors.sampling[0] - sampling  # what more episodes would leave of their spread
    if twins > max(sampling, errors.seeds[0]):
        fix = "Pass the network's own step-0 weights as start=, so that this spread drops out"
        return f", chiefly because the twins differ among themselves. {fix}"
    if errors.seeds[0] > sampling:
        return ", chiefly because the trained seeds differ. Give more of them, or audit each alone"
    return f". {advice}"


def _few_rows(supply: Supply) -> str:
    return f"each probe has only about {supply.independent_rows:,.0f} independent steps for {supply.rank:,} dimensions"


def _advice(evidence: Evidence, comparison: Comparison, supply: Supply, smallest: float) -> str:
    growth = max(_growth_needed(evidence, comparison, supply, smallest), 2)
    return f"About {growth:.0f} times as many {supply.unit}s would give an even chance of a verdict"
