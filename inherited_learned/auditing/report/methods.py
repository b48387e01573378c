"""An audit's method, as a paragraph for a manuscript."""

from collections.abc import Iterator, Sequence

from inherited_learned.auditing.baselines.altered import MATCHED
from inherited_learned.auditing.report.records import Finding, LesionEffect, Results, Setup
from inherited_learned.auditing.report.statistics import measure_methods, statistic_methods
from inherited_learned.auditing.report.text import counted, level_of, listed, rung_words, shown_rungs
from inherited_learned.auditing.report.uses import use_methods


def methods(report: Results) -> str:
    """It names only what this audit did."""
    setup, findings = report.setup, list(report.findings.values())
    labels = [*_probes(setup, findings), *_verdicts(setup, findings)] if findings else []
    statistics = statistic_methods(report.statistics, setup.unit)
    parts = [
        *_subject(setup),
        *labels,
        *use_methods(report),
        *_lesions(setup, report.lesions),
        statistics,
        measure_methods(report.measures),
    ]
    return " ".join(filter(None, [*parts, _baselines(report)]))


def _subject(setup: Setup) -> Iterator[str]:
    yield (
        f"We audited {setup.subject} in {counted(setup.trained, 'trained network')} with inherited-learned "
        f"{setup.version} (method {setup.method_version}, seed {setup.seed}), on {counted(setup.episodes, 'episode')} "
        f"({counted(setup.steps, 'step')})."
    )
    if setup.kept:
        yield f"The twins kept the trained network's values in {listed([repr(name) for name in setup.kept])}."
    if setup.has_noise:
        yield "Every network ran with its own noise, from a fixed seed."


def _baselines(report: Results) -> str:
    contrasts = [each.against for each in report.findings.values()] + [
        each.against for each in report.compared.values()
    ]
    found = {name: contrast for each in contrasts for name, contrast in each.items()}
    ceiling = next((each.ceiling for each in report.findings.values()), "")
    words = []
    if names := [repr(name) for name in found if name not in (MATCHED, ceiling, "clock", "input", "recent")]:
        words.append(f"The trained network was compared in the same way with {listed(names)}.")
    if MATCHED in found:
        words.append(
            "To test whether the size of the weights explains a change, the trained network was compared with twins in "
            "which each weight tensor had the mean and SD of the trained one."
        )
    if tuned := [repr(name) for name, contrast in found.items() if contrast.chosen]:
        words.append(
            f"For {listed(tuned)}, the twins' recurrent weights were multiplied by a gain, which was chosen for a "
            "variable on each fold's training episodes, and for a statistic as that nearest to the trained value."
        )
    if ceiling:
        words.append(
            "What could be known was estimated from below by a GRU that was trained on each variable, from the same "
            "inputs and on the same folds, and stopped early on inner held-out episodes."
        )
    return " ".join([*words, "These further comparisons were not corrected for their number."]) if words else ""


def _probes(setup: Setup, findings: Sequence[Finding]) -> Iterator[str]:
    unit = setup.unit
    words = {rung: f"the {rung_words(rung, setup)}" for rung in ("clock", "input")}
    words = {"start": "the network's own step-0 states", **words, "recent": f"the last {setup.window} inputs"}
    rungs = shown_rungs(findings[0].rungs, setup)
    others = [words[rung] for rung in words if rung in rungs]
    yield (
        f"Each variable was decoded from the trained states, from {counted(setup.twins, 'untrained twin')} "
        f"({setup.twin_origin}){f', and from {listed(others)}' if others else ''}."
    )
    if setup.pool:
        read = "the mean of its states" if setup.pool == "mean" else f"its {setup.pool} state"
        yield f"Each episode was read once, from {read}."
    split = f"by {setup.folds}-fold cross-validation over" if setup.folds > 1 else "on a held-out part of the"
    for probe in dict.fromkeys(finding.own_probe for finding in findings if finding.own_probe):
        labels = listed([f"'{finding.label}'" for finding in findings if finding.own_probe == probe])
        yield (
            f"The probe of {labels} was scikit-learn's {probe}, on centred states of unit size, with a classifier's "
            f"confidence set on inner held-out {unit}s. It was tested {split} {counted(setup.units, unit)}."
        )
    linear = [finding for finding in findings if not finding.own_probe]
    if linear:
        yield (
            f"{'Probes' if len(linear) == len(findings) else 'The other probes'} were linear, and were tested {split} "
            f"{counted(setup.units, unit)}, each kept whole. How far to whiten the features, and the L2 penalty, were "
            f"chosen on inner held-out {unit}s."
        )
    if drifting := [f"'{finding.label}'" for finding in findings if finding.unit != unit]:
        yield f"Because of drift, neighbouring {unit}s were joined into blocks for {listed(drifting)}."
    if any(finding.classes for finding in findings):
        how = "read by logistic regression and " if any(finding.classes for finding in linear) else ""
        yield f"Classes were {how}scored as held-out information over their entropy."
    if any(not finding.classes for finding in findings):
        how = "read by ridge regression and " if any(not finding.classes for finding in linear) else ""
        yield f"Continuous variables were {how}scored as held-out R²."
    if setup.time.align:
        yield f"Time was counted from the event '{setup.time.align}'."
    if findings[0].across_time:
        yield "A linear probe was also fitted in each bin of time and tested in every other, with each bin centred."
    if any(finding.kind == "angle" for finding in findings):
        yield "Angles were read as their cosine and sine."
    if any(finding.kind == "vector" for finding in findings):
        yield "A vector's columns were standardised."


def _verdicts(setup: Setup, findings: Sequence[Finding]) -> Iterator[str]:
    baseline = "score of the network's own start" if setup.paired else "twins' mean score"
    yield "Scores were floored at chance."
    yield f"The {baseline} counts as inherited, and the trained score less that as learned."
    if allowed := [f"'{finding.label}'" for finding in findings if finding.allowed_for_few_rows]:
        yield (
            f"For {listed(allowed)}, which had few steps for each unit, each probe's loss was first replaced by the "
            "geometric mean of its training and held-out losses, which estimates its loss with unlimited data."
        )
    spread = " with the spread between twins, as a t prediction interval" if setup.twins > 1 else " only"
    yield (
        f"The interval of the learned part uses a paired bootstrap over {setup.unit}s ({setup.resamples:,} resamples)"
        f"{'' if setup.paired else spread}."
    )
    corrected = f", Bonferroni-corrected for {len(findings)} variables" if len(findings) > 1 else ""
    yield (
        f"Verdicts are one-sided tests against a smallest effect of {setup.smallest_effect:g} at "
        f"α = {setup.alpha:g}{corrected}, which corresponds to {level_of(setup, len(findings))} intervals."
    )
    if any(len(finding.times) > 1 for finding in findings):
        yield "Tests over time were also corrected for the number of bins, and the predictions were rescaled in each."
    if setup.readout_noise:
        yield (
            f"The comparison was repeated with Gaussian read-out noise of {setup.readout_noise:g} times the "
            "states' root-mean-square SD."
        )
    if findings[0].conditional:
        yield (
            "The conditional gain (Hewitt et al. 2021) is what states add to a probe that already has the "
            "step number, the input (for tokens, each label's table of them) and one twin's states."
        )
    if findings[0].parts:
        yield (
            "The learned part was split by putting the trained encoder in front of untrained weights: the encoder's "
            "part is what that adds to the untrained score, and the recurrence's is the rest."
        )
    if any(finding.provisional for finding in findings):
        yield "Some verdicts are provisional, as the twins may not represent the network's initialisation."


def _lesions(setup: Setup, lesions: Sequence[LesionEffect]) -> Iterator[str]:
    if not lesions:
        return
    erased = ", or erased a variable with LEACE (Belrose et al. 2023)" if any(each.label for each in lesions) else ""
    carried = "and were carried to the next" if setup.propagates else "but were not carried to the next"
    where = "closed-loop play" if setup.closed_loop else f"an open-loop replay of held-out {setup.unit}s"
    yield (
        f"Lesions projected leading principal components to their mean{erased}. They acted at every step of "
        f"{where}, {carried}. Each was compared with {len(lesions[0].controls)} "
        f"random subspaces of the nearest variance, by {setup.measure}."
    )
