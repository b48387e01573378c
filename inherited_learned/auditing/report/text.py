"""An audit in words: a sentence for each variable, its caveats, and a methods paragraph."""

import math
from collections.abc import Sequence

from inherited_learned.auditing.report.records import Estimate, Finding, LesionEffect, Setup

RUNGS = {
    "chance": "chance",
    "clock": "step number",
    "input": "current input",
    "recent": "recent inputs",
    "untrained": "untrained twins",
    "trained": "trained",
    "untrained_noisy": "twins, noisy read-out",
    "trained_noisy": "trained, noisy read-out",
}
_EXPLANATIONS = {
    "clock": "The step number alone",
    "input": "The current input alone",
    "recent": "A linear reading of the last {window} inputs",
}


def number(value: float, digits: int = 2, *, signed: bool = False) -> str:
    if math.isnan(value):
        return "–"
    return f"{round(value, digits) + 0.0:{'+' * signed}.{digits}f}".replace("-", "−")


def with_interval(estimate: Estimate, digits: int = 2, *, signed: bool = False) -> str:
    value, low, high = (number(each, digits, signed=signed) for each in (estimate.value, estimate.low, estimate.high))
    return value if math.isnan(estimate.low) else f"{value} [{low}, {high}]"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def scale_of(finding: Finding) -> str:
    return "share of its entropy" if finding.classes else "R²"


def level_of(setup: Setup, tests: int) -> str:
    return f"{100 * (1 - 2 * setup.alpha / tests):.3g}%"


def sentence(finding: Finding) -> str:
    effects, name = finding.effects, f"'{finding.label}'"
    trained, twins = (number(finding.rungs[stage].score.value) for stage in ("trained", "untrained"))
    scores = f"The trained states score {trained} and the untrained twins {twins} ({scale_of(finding)})"
    gain = with_interval(effects.learned, signed=True)
    if effects.verdict == "inconclusive":
        return f"The audit cannot tell for {name}: {effects.reason}. {scores}."
    if effects.verdict == "absent":
        return f"Neither the trained network nor its twins hold {name} to any extent that matters. {scores}."
    if effects.verdict == "inherited":
        return f"{name} was there before training, which added nothing that matters. {scores}, a change of {gain}."
    if effects.verdict == "reduced":
        return f"Training made {name} harder to decode. {scores}, a change of {gain}."
    assert effects.share is not None
    share = f"{effects.share.value:.0%} [{effects.share.low:.0%}, {effects.share.high:.0%}]"
    lead = (
        f"Training put {name} there"
        if effects.verdict == "learned"
        else f"{name} is partly inherited and partly learned"
    )
    return f"{lead}{', provisionally' * bool(finding.provisional)}. {scores}, a gain of {gain}; {share} is inherited."


def caveats(finding: Finding, setup: Setup) -> list[str]:
    remarks = [f"Provisional. {finding.provisional}"] if finding.provisional else []
    trained, smallest = finding.rungs["trained"].score, setup.smallest_effect
    if trained.low > smallest:
        matching = {name: rung.score.value for name, rung in finding.rungs.items()}
        matching = {name: value for name, value in matching.items() if value >= max(trained.value - smallest, smallest)}
        if simplest := next((name for name in _EXPLANATIONS if name in matching), None):
            subject = _EXPLANATIONS[simplest].format(window=setup.window)
            remarks.append(f"{subject} can explain the trained score: it reaches {number(matching[simplest])}.")
        tuned = [name for name in matching if name.startswith("gain ×")]
        if tuned and finding.verdict in ("learned", "both"):
            remarks.append(f"An untrained twin with recurrent {tuned[0]} does as well: {number(matching[tuned[0]])}.")
    if finding.verdict == "learned" and finding.effects.inherited.high > smallest:
        remarks.append(f"The twins' score may still matter: {with_interval(finding.effects.inherited)}.")
    if finding.verdict == "inherited" and finding.effects.learned.low < -smallest:
        remarks.append("Training may have reduced it.")
    if finding.flips and finding.noisy:
        noisy = (number(finding.rungs[f"{stage}_noisy"].score.value) for stage in ("trained", "untrained"))
        remarks.append(
            f"With read-out noise the verdict is '{finding.noisy.verdict}': "
            "the trained states then score {} and the twins {}.".format(*noisy)
        )
    return [*remarks, *finding.notes]


def lesion_name(lesion: LesionEffect, setup: Setup) -> str:
    return lesion.name + f" (network {lesion.network})" * (setup.trained > 1)


def lesion_reading(lesion: LesionEffect, setup: Setup) -> str:
    """Equal variance is what makes the controls fair, so a poor match is said too."""
    excess = lesion.excess
    if math.isnan(excess.low):
        return f"too few {setup.unit}s to tell"
    # A score has no scale of its own, so what matters is a share of the harm that losing all the states does.
    margin = setup.smallest_effect * abs(lesion.without_states)
    if (lesion.change.value if math.isnan(lesion.change.low) else lesion.change.low) >= -margin:
        reading = "does no harm that matters"
    elif excess.high < -margin and lesion.change.value < -margin:
        reading = "harms more than its controls"
    else:
        reading = "harms less than its controls" if excess.low > margin else "not clearly worse than its controls"
        if lesion.variance_share > 0.5:
            reading = "holds most of the variance, so its controls remove much of it too and say little"
    if "controls" in reading and not 0.5 <= lesion.control_variance_share / max(lesion.variance_share, 1e-12) <= 2:
        reading += (
            f", which remove {'more' if lesion.control_variance_share > lesion.variance_share else 'less'} variance"
        )
    return reading + _qualified(lesion, setup)


def _qualified(lesion: LesionEffect, setup: Setup) -> str:
    incomplete = lesion.remaining is not None and lesion.remaining.value > setup.smallest_effect
    overshoots = lesion.change.value < 1.25 * lesion.without_states < 0
    beyond = "; it harms more than holding all states at their mean, so it may drive them out of their usual range"
    return "; the erasure is incomplete" * incomplete + beyond * overshoots


def methods(setup: Setup, findings: Sequence[Finding], *, lesions: Sequence[LesionEffect]) -> str:
    unit, rungs = setup.unit, findings[0].rungs
    baselines = [
        words
        for rung, words in (
            ("clock", "the step number"),
            ("input", "the current input"),
            ("recent", f"the last {setup.window} inputs"),
        )
        if rung in rungs
    ]
    split = f"by {setup.folds}-fold cross-validation over" if setup.folds > 1 else "on a held-out part of the"
    parts = [
        f"We audited {setup.subject} in {counted(setup.trained, 'trained network')} with inherited-learned "
        f"{setup.version} (seed {setup.seed}), on {counted(setup.episodes, 'episode')} "
        f"({counted(setup.steps, 'step')}).",
        f"Each variable was decoded from the trained states, from {counted(setup.twins, 'untrained twin')} "
        f"({setup.twin_origin}), and from {' and '.join(filter(None, [', '.join(baselines[:-1]), baselines[-1]]))}.",
        f"Probes were linear, and were tested {split} {counted(setup.units, unit)}, each kept whole. Features were "
        f"whitened on the training {unit}s, and the L2 penalty was chosen on inner held-out {unit}s.",
    ]
    if any(finding.classes for finding in findings):
        parts.append("Classes were read by logistic regression and scored as held-out information over their entropy.")
    if any(not finding.classes for finding in findings):
        angles = " (angles as their cosine and sine)" * any(finding.kind == "angle" for finding in findings)
        parts.append(f"Continuous variables{angles} were read by ridge regression and scored as held-out R².")
    corrected = f", Bonferroni-corrected for {len(findings)} variables" * (len(findings) > 1)
    spread = " with the spread between twins, as a t prediction interval" if setup.twins > 1 else " only"
    parts.append(
        f"Scores were floored at chance. The twins' mean score counts as inherited, and the trained score less that as "
        f"learned. The interval of the learned part uses a bootstrap over {unit}s ({setup.resamples:,} resamples)"
        f"{spread}. Verdicts are one-sided tests against a smallest effect of {setup.smallest_effect:g} at "
        f"α = {setup.alpha:g}{corrected}, which corresponds to {level_of(setup, len(findings))} intervals."
    )
    if setup.readout_noise:
        parts.append(
            f"The comparison was repeated with Gaussian read-out noise of {setup.readout_noise:g} times the "
            "states' root-mean-square SD."
        )
    if findings[0].conditional:
        parts.append(
            "The conditional gain (Hewitt et al. 2021) is what states add to a probe that already has the "
            "step number, the input and one twin's states."
        )
    if lesions:
        used = {each.method for each in lesions}
        erased = ", or erased a variable with LEACE (Belrose et al. 2023)" * (used != {"components"})
        erased += " or, where that amplified the states, with an orthogonal projection" * ("orthogonal" in used)
        carried = "and were carried to the next" if setup.propagates else "but were not carried to the next"
        parts.append(
            f"Lesions projected leading principal components to their mean{erased}. They acted at every step of an "
            f"open-loop replay of held-out {unit}s, {carried}. Each was compared with {len(lesions[0].controls)} "
            f"random subspaces of the nearest variance, by {setup.measure}."
        )
    if any(finding.provisional for finding in findings):
        parts.append("Credit for learning is provisional, as the twins may not represent the network's initialisation.")
    return " ".join(parts)
