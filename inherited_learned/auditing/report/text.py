"""An audit in words: a sentence for each variable, its timing, and its caveats."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from inherited_learned.auditing.baselines.altered import MATCHED
from inherited_learned.auditing.contrast import Contrast, Estimate
from inherited_learned.auditing.report.records import Finding, Rung, Setup

RUNGS = {
    "chance": "chance",
    "clock": "step number",
    "input": "current input",
    "recent": "recent inputs",
    "untrained": "untrained twins",
    "start": "its own start",
    "trained": "trained",
    "untrained_noisy": "twins, noisy read-out",
    "start_noisy": "its start, noisy read-out",
    "trained_noisy": "trained, noisy read-out",
    MATCHED: "twins of the trained size",
    "encoder_untrained": "untrained encoder's output",
    "encoder_trained": "trained encoder's output",
    "encoder_only": "only the encoder trained",
}
_PARTS = {
    "learned": "a gain",
    "reduced": "a loss",
    "none": "nothing that matters",
    "inconclusive": "too uncertain to call",
}
_BESIDE_MATCHED = {  # by the verdict against the matched twins
    "higher": "and an untrained network with weights of the trained size does not do as well",
    "same": "but an untrained network with weights of the trained size does as well",
    "lower": "but an untrained network with weights of the trained size does better",
    "inconclusive": "but an untrained network with weights of the trained size may do as well",
}
_EXPLANATIONS = {
    "clock": "The {rung} alone",
    "input": "The {rung} alone",
    "recent": "A linear reading of the last {window} inputs",
}


def rung_words(name: str, setup: Setup) -> str:
    """What a rung holds. A user's own is called by its name."""
    if setup.pool and name == "clock":
        return "length"
    if setup.pool and name == "input":
        return "bag of words" if setup.has_bag_of_words else "mean input"
    return RUNGS.get(name, name)


def shown_rungs(rungs: Mapping[str, Rung], setup: Setup) -> dict[str, Rung]:
    """Without chance, which is 0 by definition, and without a step number that never varies."""
    hidden = ("chance",) if setup.has_time else ("chance", "clock")
    return {name: rung for name, rung in rungs.items() if name not in hidden}


def number(value: float, digits: int = 2, *, signed: bool = False) -> str:
    """With a true minus sign, and a dash for NaN."""
    if math.isnan(value):
        return "–"
    return f"{round(value, digits) + 0.0:{'+' if signed else ''}.{digits}f}".replace("-", "−")


def with_interval(estimate: Estimate, digits: int = 2, *, signed: bool = False) -> str:
    """Such as `0.31 [0.28, 0.34]`."""
    value, low, high = (number(each, digits, signed=signed) for each in (estimate.value, estimate.low, estimate.high))
    return value if math.isnan(estimate.low) else f"{value} [{low}, {high}]"


def counted(count: int, noun: str) -> str:
    """Such as `1 step` or `1,200 steps`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(words: Sequence[str]) -> str:
    """Such as `a, b and c`."""
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def verdict_of(contrast: Contrast) -> str:
    """With its reason, if there is none."""
    return f"{contrast.verdict}, as {contrast.reason}" if contrast.reason else contrast.verdict


def scale_of(finding: Finding) -> str:
    """What the finding's scores are."""
    return "share of its entropy" if finding.classes else "R²"


def level_of(setup: Setup, tests: int) -> str:
    """The confidence of the two-sided intervals, as a percentage."""
    return f"{100 * (1 - 2 * setup.alpha / tests):.3g}%"


def sentence(finding: Finding) -> str:
    """The verdict, with the scores behind it."""
    effects, name, paired = finding.effects, f"'{finding.label}'", finding.against_twins is not None
    trained, before = (
        number(finding.rungs[rung].score.value) for rung in ("trained", "start" if paired else "untrained")
    )
    baseline = "the network's own start" if paired else "the untrained twins"
    scores = f"The trained states score {trained} and {baseline} {before} ({scale_of(finding)})"
    if finding.allowed_for_few_rows:
        limits = number(effects.inherited.value + effects.learned.value), number(effects.inherited.value)
        scores += "; with unlimited data that would be about {} and {}".format(*limits)
    gain = with_interval(effects.learned, signed=True)
    if effects.verdict == "inconclusive":
        return f"The audit cannot tell for {name}: {effects.reason}. {scores}, a change of {gain}."
    if effects.verdict == "absent":
        other = "its own start holds" if paired else "its twins hold"
        return f"Neither the trained network nor {other} {name} to any extent that matters. {scores}."
    if effects.verdict == "inherited":
        return f"{name} was there before training, which added nothing that matters. {scores}, a change of {gain}."
    if effects.verdict == "reduced":
        return f"Training made {name} harder to decode. {scores}, a change of {gain}."
    assert effects.share is not None
    lead = (
        f"Training put {name} there"
        if effects.verdict == "learned"
        else f"{name} is partly inherited and partly learned"
    )
    if finding.provisional:
        lead += ", provisionally"
    if MATCHED in finding.against:
        lead += f", {_BESIDE_MATCHED[finding.against[MATCHED].verdict]}"
    return f"{lead}. {scores}, a gain of {gain}; {percentages(effects.share)} is inherited."


def timing(finding: Finding, setup: Setup) -> str:
    """When in the episode training changed the score; or nothing, if no stretch of steps stands out."""
    parts = []
    for change, verb in (("learned", "raised"), ("reduced", "lowered")):
        spans = [
            f"{setup.time.span(each.first, each.last)} ({number(each.gain, signed=True)})"
            for each in finding.stretches
            if each.change == change
        ]
        if spans:
            parts.append(f"{verb} the score at {listed(spans)}")
    if not parts:
        return ""
    everywhere = all(any(each.first <= time <= each.last for each in finding.stretches) for time in finding.times)
    elsewhere = "" if everywhere else " At other steps the change is too small, or too uncertain, to count."
    return f"Training {', and '.join(parts)}.{elsewhere}"


def turning(finding: Finding, setup: Setup) -> str:
    """What probes for single times find; or nothing, if there were none."""
    if finding.across_time is None or not np.isfinite(trained := finding.across_time.scores["trained"]).any():
        return ""
    stage, baseline = ("start", "its start") if setup.paired else ("untrained", "the twins")
    own, before = (float(np.nanmean(finding.across_time.scores[each].diagonal())) for each in ("trained", stage))
    words = f"A probe for each time scores {number(own)} in the trained states, and {number(before)} in {baseline}."
    apart = trained[~np.eye(len(trained), dtype=bool)]
    if np.isfinite(apart).any():
        words += f" At other times the trained network's probes score {number(float(np.nanmean(apart)))}."
    for rung, score, whose in (("trained", own, "the trained network"), (stage, before, baseline)):
        pooled = np.array(finding.rungs[rung].over_time)[np.isfinite(trained.diagonal())]
        if score > pooled.mean() + setup.smallest_effect:
            words += f" In {whose} the code changes over time, and the verdict's one probe misses some of it."
    return words


def division(finding: Finding, setup: Setup) -> str:
    """How the learned part divides between the encoder and the recurrence; or nothing, if no encoder was named."""
    if not finding.parts:
        return ""
    encoder, recurrence = (
        f"{with_interval(part.gain, signed=True)} ({_PARTS[part.verdict]})" for part in finding.parts.values()
    )
    words = f"Training the encoder accounts for {encoder}, and training the recurrence for {recurrence}."
    offered, passed = (finding.rungs[rung].score.value for rung in ("encoder_trained", "encoder_only"))
    if finding.parts["recurrence"].verdict == "learned" and offered > passed + setup.smallest_effect:
        words += (
            f" The trained encoder's output scores {number(offered)}, of which an untrained recurrence passes on only "
            f"{number(passed)}, so some of the recurrence's part is learning to pass it on."
        )
    return words


def knowable(finding: Finding, setup: Setup) -> str:
    """How much could be known of the label, and who holds it; or nothing, if there was no ceiling."""
    if not finding.ceiling:
        return ""
    could = finding.rungs[finding.ceiling].score
    words = f"A network that is trained directly on it scores {with_interval(could)}"
    if finding.shares:
        inherited, learned, left = map(percentages, vars(finding.shares).values())
        return f"{words}. Of that, {inherited} is inherited, {learned} is learned, and {left} is left."
    held = finding.effects.inherited.value + max(finding.effects.learned.value, 0)
    if held > could.value + setup.smallest_effect:
        fix = "More episodes, or a Ceiling with more units or updates, may raise it"
        return f"{words}, which the audited states pass, so how much could be known is not settled. {fix}."
    return f"{words}."


def percentages(share: Estimate) -> str:
    """Such as `31% [28%, 34%]`."""
    value, low, high = (f"{number(100 * each, 0)}%" for each in (share.value, share.low, share.high))
    return value if math.isnan(share.low) else f"{value} [{low}, {high}]"


def baseline_words(name: str, contrast: Contrast) -> str:
    """Only the matched twins are called untrained, since a user's baseline may be anything."""
    if name == MATCHED:
        return "untrained twins with weights of the trained size"
    if name in ("clock", "input", "recent"):
        return f"the {RUNGS[name]}"
    chosen = f" ({listed(list(dict.fromkeys(contrast.chosen)))})" if contrast.chosen else ""
    return f"the baseline '{name}'{chosen}"


def caveats(finding: Finding, setup: Setup) -> list[str]:
    """What a reader should know beside the verdict."""
    remarks = [f"Provisional. {finding.provisional}"] if finding.provisional else []
    remarks += filter(
        None, [division(finding, setup), timing(finding, setup), turning(finding, setup), _beside_twins(finding, setup)]
    )
    remarks += [_against(name, each, finding) for name, each in finding.against.items() if _bears_on(name, finding)]
    remarks += filter(None, [knowable(finding, setup)])
    trained, smallest = finding.rungs["trained"].score, setup.smallest_effect
    if trained.low > smallest:
        matching = {name: rung.score.value for name, rung in finding.rungs.items()}
        matching = {name: value for name, value in matching.items() if value >= max(trained.value - smallest, smallest)}
        if simplest := next((name for name in _EXPLANATIONS if name in matching), None):
            subject = _EXPLANATIONS[simplest].format(rung=rung_words(simplest, setup), window=setup.window)
            remarks.append(f"{subject} can explain the trained score: it reaches {number(matching[simplest])}.")
    if finding.verdict == "learned" and finding.effects.inherited.high > smallest:
        remarks.append(f"The untrained score may still matter: {with_interval(finding.effects.inherited)}.")
    if finding.verdict == "inherited" and finding.effects.learned.low < -smallest:
        remarks.append("Training may have reduced it.")
    if finding.flips and finding.noisy:
        stage, baseline = ("start", "its start") if setup.paired else ("untrained", "the twins")
        after, before = (number(finding.rungs[f"{each}_noisy"].score.value) for each in ("trained", stage))
        remarks.append(
            f"With read-out noise the verdict is '{finding.noisy.verdict}': "
            f"the trained states then score {after} and {baseline} {before}."
        )
    return [*remarks, *finding.notes]


def _bears_on(baseline: str, finding: Finding) -> bool:
    """The matched twins only qualify credit, and the ceiling has a sentence of its own."""
    return baseline != finding.ceiling and (baseline != MATCHED or finding.verdict in ("learned", "both"))


def _against(name: str, contrast: Contrast, finding: Finding) -> str:
    if name not in finding.rungs:
        return f"There is no comparison with {baseline_words(name, contrast)}: {contrast.reason}."
    gain = with_interval(Estimate(contrast.difference, *contrast.interval), signed=True)
    level = number(finding.rungs[name].score.value)
    if abs(finding.rungs["trained"].score.value - finding.rungs[name].score.value - contrast.difference) > 0.005:
        gain += ", once the few rows are allowed for"
    return f"Against {baseline_words(name, contrast)} at {level}, the difference is {gain}: {verdict_of(contrast)}."


def _beside_twins(finding: Finding, setup: Setup) -> str:
    """With the network's own start as the baseline, whether another initialisation could have done as well."""
    twins = finding.against_twins
    if twins is None or finding.verdict not in ("learned", "both") or setup.twins < 2:
        return ""
    gap = f"it differs from the twins by {with_interval(twins.learned, signed=True)}"
    if twins.verdict in ("learned", "both"):
        return f"The trained score is also beyond what other initialisations give: {gap}."
    return f"Another initialisation might have scored as well without training: {gap}."
