"""A label's three answers in a few words each, for the table that opens a page."""

import math
from typing import NamedTuple

from inherited_learned.auditing.baselines.altered import MATCHED
from inherited_learned.auditing.report.records import Finding
from inherited_learned.auditing.report.text import number, with_interval
from inherited_learned.auditing.report.uses import ANSWERS

_BESIDE_MATCHED = {"higher": "do worse", "same": "do as well", "lower": "do better", "inconclusive": "may do as well"}


class Answers(NamedTuple):
    """Was it there before training, how much could be known, and is it used? Each is some short lines."""

    before: list[str]
    knowable: list[str]
    use: list[str]


def answers_of(finding: Finding) -> Answers:
    """The first line of the last two is the answer, and the others qualify it."""
    effects = finding.effects
    before = [
        f"{number(effects.inherited.value)} before, and a change of {with_interval(effects.learned, signed=True)}"
    ]
    if MATCHED in finding.against and finding.verdict in ("learned", "both"):
        before.append(f"Untrained weights of the trained size {_BESIDE_MATCHED[finding.against[MATCHED].verdict]}.")
    if finding.flips and finding.noisy:
        before.append(f"With read-out noise: {finding.noisy.verdict}.")
    use = [ANSWERS[finding.use.verdict]]
    if not math.isnan(finding.use.effect.value):
        use.append(f"A swap's effect is {with_interval(finding.use.effect)}.")
    return Answers(before, _knowable(finding), use)


def _knowable(finding: Finding) -> list[str]:
    if not finding.ceiling:
        return ["Not asked"]
    could = f"At least {number(max(finding.rungs[rung].score.value for rung in (finding.ceiling, 'trained')))}"
    if finding.shares is None:
        return [could]
    inherited, learned, left = (number(100 * each.value, 0) for each in vars(finding.shares).values())
    return [could, f"{inherited}% inherited, {learned}% learned and {left}% left."]
