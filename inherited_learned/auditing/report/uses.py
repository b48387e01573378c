"""Whether the network uses each label, in words."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from inherited_learned.auditing.report.records import Finding, Results, Setup, Use
from inherited_learned.auditing.report.text import counted, listed, number, with_interval

ANSWERS = {"yes": "Yes", "no": "No", "inconclusive": "Unclear", "untested": "Not tested"}
_IN_ANOTHER_FORM = (
    "The probe does not read it, so the states hold it in another form, or hold another variable that follows from it. "
    "The swap changes that too."
)


def use_of(finding: Finding, setup: Setup) -> str:
    """The answer, what was swapped, and what happened."""
    use, name = finding.use, f"'{finding.label}'"
    if use.verdict == "untested":
        return " ".join([f"Not tested: for {name}, {use.reason}.", *_tally(use)])
    subject, verb = ("the agent", "need") if setup.closed_loop else ("the network", "use")
    ending = " for its return" if setup.closed_loop else ""
    during = f" during {use.period}" if use.period else ""
    claim = {
        "yes": f"{subject} {verb}s {name}{during}{ending}",
        "no": f"{subject} does not {verb} {name}{during}{ending} to any extent that matters",
        "inconclusive": f"for {name}{during}, {use.reason}",
    }[use.verdict]
    if use.verdict == "no" and use.held_fixed:
        claim += f", beyond {_names(use.held_fixed)}"
    happened = [] if math.isnan(use.effect.value) else [f"{_swap(use, setup)} {_result(use, setup)}.", *_limits(use)]
    if use.verdict == "yes" and finding.rungs["trained"].score.value < setup.smallest_effect:
        happened.append(_IN_ANOTHER_FORM)
    return " ".join([f"{ANSWERS[use.verdict]}: {claim}.", *happened, *_tally(use)])


def unlearned(report: Results) -> list[str]:
    """A sentence for each trained network that has not learned its task."""
    found = []
    for skill in report.skills:
        if not skill.has_learned:
            which = f"Network {skill.network}: " if report.setup.trained > 1 else ""
            gain = with_interval(skill.gain, 3, signed=True)
            hint = " If its outputs do not predict the actions, pass score=." if skill.against_constant else ""
            found.append(f"{which}{skill.shortfall.capitalize()} (a difference of {gain} in its score).{hint}")
    return found


def use_methods(report: Results) -> Iterator[str]:
    """For a manuscript."""
    setup = report.setup
    if not any(math.isfinite(finding.use.effect.value) for finding in report.findings.values()):
        return
    where = f"layer {setup.swap_layer!r}" if setup.swap_layer else "the states"
    yield (
        f"To test whether a variable is used, {where} of training {setup.unit}s were regressed on it, given the step "
        "number and the other variables, with patterns that could differ between times and classes."
    )
    if setup.closed_loop:
        yield (
            "While the agent played, the part of its state that read as the variable was replaced by that of a "
            "recorded step with a random value, or as a control with the same value. The effect is the difference in "
            "return, as a share of the return lost when the states are held at their mean."
        )
    else:
        yield (
            f"In held-out {setup.unit}s, the states were then shifted to another episode's value of it. The effect is "
            "the mean squared change in the outputs, over their variance between episodes, and counted as use only if "
            "the intact outputs varied with the variable in the same direction."
        )
    yield (
        f"It was tested against {setup.smallest_effect:g}. A variable was called unused only if a nonlinear probe "
        "lost it with the swap, and the outputs did not follow it by another route."
    )


def _swap(use: Use, setup: Setup) -> str:
    source = "another step's" if use.across_times else "another episode's"
    where = f"layer {setup.swap_layer!r}" if setup.swap_layer else "the states"
    held = f", with {_names(use.held_fixed)} held fixed," if use.held_fixed else ""
    return f"Swapping it in {where} for {source} value{held}"


def _result(use: Use, setup: Setup) -> str:
    if setup.closed_loop:
        change = number(use.score_change.value, 3, signed=True)
        return (
            f"changes the mean return by {change}, a loss of {with_interval(use.effect, 3)} times that from holding "
            "the states at their mean"
        )
    moved = f"moves the outputs by {with_interval(use.effect, 3)} times their variance"
    if math.isnan(use.score_change.value):
        return moved
    return f"{moved}, and changes the behavioural score by {number(use.score_change.value, 3, signed=True)}"


def _limits(use: Use) -> Iterator[str]:
    if use.not_held:
        yield f"It could not be swapped with {_names(use.not_held)} held fixed."
    if use.left_out:
        share = max(use.left_out, 0.01)
        yield f"{share:.0%} of its steps were not swapped, for massive activations or a gap in a held label."


def _tally(use: Use) -> Iterator[str]:
    if use.each:
        counts = Counter(ANSWERS[each.verdict].lower() for each in use.each)
        answers = listed([f"{answer} in {count}" for answer, count in counts.most_common()])
        yield f"Of {counted(len(use.each), 'network')}, the answer is {answers}."


def _names(labels: Sequence[str]) -> str:
    return listed([f"'{label}'" for label in labels])
