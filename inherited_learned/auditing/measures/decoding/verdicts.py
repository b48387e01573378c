"""From intervals to a verdict, or to the reason why there is none and what would settle it."""

from dataclasses import dataclass

import numpy as np

from inherited_learned.auditing.contrast import FEWEST_UNITS, Estimate, level_and_spread, side_of
from inherited_learned.auditing.measures.decoding.evidence import Comparison, Evidence
from inherited_learned.auditing.report.records import Effects, Part

# To call a label absent takes this many independent values for each 1 / smallest effect, and more in a wide layer.
# With fewer, a probe finds nothing, and does so very consistently, even where an effect of that size is there.
_VALUES_FOR_ABSENCE, _VALUES_A_ROOT_UNIT = 5, 1.2
_AMPLE_ROWS_A_UNIT = 50
_MOST_GROWTH_QUOTED = 30
CHANGES = {"higher": "learned", "lower": "reduced", "same": "none", "inconclusive": "inconclusive"}  # by a gain's side


@dataclass(frozen=True)
class Supply:
    """How much data one label has, against how much its probes need."""

    unit: str  # "episode", "group" or "block"
    independent: float  # values of the label: its steps over their design effect
    rows: int  # the fewest steps to which a probe was fitted
    independent_rows: float  # the independent values among those
    rank: int  # the most directions in which any network's states vary


def against_twins(evidence: Evidence, trained: list[int], twins: list[int], own: int, smallest: float) -> Comparison:
    """With the twins that set the level, and those that set the spread. The first `own` have step-0 weights."""
    level, spread = ([twins[at] for at in some] for some in level_and_spread(evidence.scores[twins], own, smallest))
    return Comparison(trained, level, None if level == twins else spread)


def judge(evidence: Evidence, comparison: Comparison, supply: Supply, smallest: float) -> Effects:
    """The first rule that holds gives the verdict. `smallest` is the least difference in score that matters."""
    whole, inherited = evidence.level(comparison.trained), evidence.level(comparison.untrained, comparison.like)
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
    if inherited.low > smallest and learned.high < smallest and learned.value > -smallest:
        return Effects("inherited", inherited, learned)
    found = max(
        evidence.plain.level(comparison.trained).high, evidence.plain.level(comparison.untrained, comparison.like).high
    )
    if max(found, whole.value, inherited.value) < smallest:
        needed = max(_VALUES_FOR_ABSENCE, _VALUES_A_ROOT_UNIT * np.sqrt(supply.rank)) / smallest
        if supply.independent < needed:
            return declined(
                f"no probe found it, but it has about {supply.independent:.0f} independent values, and to show its "
                f"absence from {supply.rank} dimensions takes {needed:.0f}. Give more {unit}s"
            )
        if supply.rows < 2 * supply.rank:
            return declined(f"no probe found it, but {_few_rows(supply)}")
        return Effects("absent", inherited, learned)
    cause = _cause(evidence, comparison, supply, smallest)
    return declined(f"an interval spans the smallest effect that matters{cause}")


def judge_part(gain: Estimate, smallest: float) -> Part:
    """Whether one share of the learned part matters. Without an interval it is `inconclusive`."""
    return Part(CHANGES[side_of(gain, smallest)], gain)


def _cause(evidence: Evidence, comparison: Comparison, supply: Supply, smallest: float) -> str:
    """What chiefly widens the interval that is in the way, and what would narrow it."""
    learned = evidence.gain(comparison)
    if learned.high < smallest and learned.value > -smallest:  # so the gain is settled, and the level is not
        allowance = float(evidence.added[comparison.untrained].mean())
        if allowance > smallest / 2:
            return f", chiefly because {_few_rows(supply)}"
        return f". {_more(evidence.level(comparison.untrained, comparison.like), supply, smallest)}"
    sampling, twins, seeds = (variance for variance, _ in evidence.errors(comparison))
    allowance = evidence.allowance_error(comparison)[0]
    allowance += evidence.missed(comparison.untrained if learned.value > smallest else comparison.trained)[0]
    noisy_probes = float(evidence.added[comparison.untrained].mean()) ** 2 > 4 * twins
    if allowance > max(sampling, twins, seeds) or (twins > max(sampling, seeds) and noisy_probes):
        return f", chiefly because {_few_rows(supply)}"
    if twins > max(sampling, seeds):
        fix = "Pass the network's own step-0 weights as start=, so that this spread drops out"
        return f", chiefly because the twins differ among themselves. {fix}"
    if seeds > sampling:
        return ", chiefly because the trained seeds differ. Give more of them, or audit each alone"
    return f". {_more(learned, supply, smallest)}"


def _few_rows(supply: Supply) -> str:
    growth = max(_AMPLE_ROWS_A_UNIT * supply.rank / (2 * supply.independent_rows), 2)
    return (
        f"each probe has only about {supply.independent_rows:,.0f} independent steps for {supply.rank:,} "
        f"dimensions. Give about {growth:.0f} times as many {supply.unit}s; folds=5 helps a little"
    )


def _more(estimate: Estimate, supply: Supply, smallest: float) -> str:
    half = max(estimate.high - estimate.value, estimate.value - estimate.low)
    growth = (half / max(abs(abs(estimate.value) - smallest), 1e-9)) ** 2
    if growth > _MOST_GROWTH_QUOTED:
        return f"The estimate is so near it that only very many more {supply.unit}s would settle on which side it lies"
    return f"If the estimate holds, about {max(np.ceil(growth), 2):.0f} times as many {supply.unit}s would settle it"
