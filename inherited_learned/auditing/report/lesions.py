"""Lesions in words: what each did, and whether the network uses each variable."""

import math
from collections.abc import Sequence

from inherited_learned.auditing.report.records import Finding, LesionEffect, Setup
from inherited_learned.auditing.report.text import number

_MOST_VARIANCE = 0.5  # beyond this share, a random subspace of equal variance overlaps the lesion too much to compare
_OVERSHOOT = 1.25
_NO_USE = 0.002  # of the intact score: with less harm from losing all the states, the network has no use for them


def lesion_name(lesion: LesionEffect, setup: Setup) -> str:
    """With its network, if there are several."""
    return f"{lesion.name} (network {lesion.network})" if setup.trained > 1 else lesion.name


def lesion_reading(lesion: LesionEffect, setup: Setup) -> str:
    """A few words. Equal variance is what makes the controls fair, so a poor match is said too."""
    excess, margin = lesion.excess, _margin(lesion, setup)
    if math.isnan(excess.low):
        return f"too few {setup.lesion_unit}s to tell"
    if _harmless(lesion, setup):
        reading = "does no harm that matters"
    elif excess.high < -margin and lesion.change.value < -margin:
        reading = "harms more than its controls"
    elif lesion.beyond_rest and _beyond_the_rest(lesion, setup):
        rest = number(lesion.change.value - lesion.beyond_rest.value, 3, signed=True)
        reading = f"harms more than removing the largest directions that it leaves, which gives {rest}"
    elif lesion.variance_share > _MOST_VARIANCE:
        reading = "holds most of the variance, so random controls of that size remove much the same, and say little"
    else:
        reading = "harms less than its controls" if excess.low > margin else "not clearly worse than its controls"
    ratio = lesion.control_variance_share / max(lesion.variance_share, 1e-12)
    if "controls" in reading and not 0.5 <= ratio <= 2:
        reading += f", which remove {'more' if ratio > 1 else 'less'} variance"
    if lesion.remaining is not None and lesion.remaining.value > setup.smallest_effect:
        reading += "; the erasure is incomplete"
    return reading + _overshoot(lesion)


def use_of(finding: Finding, lesions: Sequence[LesionEffect], setup: Setup) -> str:
    """One sentence that says whether the network uses a variable."""
    name = f"'{finding.label}'"
    own = [lesion for lesion in lesions if lesion.label == finding.label]
    if not setup.measure:
        return f"Not tested: no lesions were made, so nothing shows whether the network uses {name}."
    if not own and max(finding.rungs["trained"].each) < setup.smallest_effect:
        return f"Not tested: the probe finds too little of {name} in the trained states to erase it."
    if not own:
        return f"Not tested: {name} could not be erased, for the reason in the notes."
    answers = [_answer(lesion, finding, setup) for lesion in own]
    if setup.trained == 1:
        return "{}: {}.".format(*answers[0])
    words = [word for word, _ in answers] + ["Not tested"] * (setup.trained - len(own))
    counts = ", ".join(f"{word.lower()} in {words.count(word)}" for word in dict.fromkeys(words))
    return f"Of the {setup.trained} networks, {counts}; in network {own[0].network}, {answers[0][1]}."


def _answer(lesion: LesionEffect, finding: Finding, setup: Setup) -> tuple[str, str]:
    """`Yes`, `No` or `Unclear`, and why."""
    name, margin = f"'{finding.label}'", _margin(lesion, setup)
    if math.isnan(lesion.excess.low):
        return "Unclear", f"there are too few {setup.lesion_unit}s to tell what erasing {name} does"
    before, after, lost = (number(lesion.intact + each, 3) for each in (0, lesion.change.value, lesion.without_states))
    change = f"takes the {'mean return' if setup.closed_loop else 'behavioural score'} from {before} to {after}"
    uses = f"the agent needs {name} for its return" if setup.closed_loop else f"the network uses {name}"
    fall, since = f"erasing {name} {change}", f"{uses}, since erasing it {change}, which is worse than"
    if lesion.without_states >= -_NO_USE * abs(lesion.intact):
        return (
            "No",
            f"the network scores as well with all these states held still, so it uses neither {name} nor any other",
        )
    held = finding.rungs["trained"].each[lesion.network]
    survives = lesion.remaining is not None and lesion.remaining.value > max(setup.smallest_effect, held / 2)
    if _harmless(lesion, setup):
        if survives:
            return (
                "Unclear",
                f"erasing {name} does no harm that matters, but most of it can still be decoded afterwards",
            )
        return "No", f"{fall}, which is little beside the {lost} that losing all the states gives"
    still = ", and most of it can still be decoded afterwards" if survives else ""
    if lesion.change.high >= -margin:
        advice = still or f"; more {setup.lesion_unit}s would tell"
        return "Unclear", f"{fall}, but its interval allows a harm too small to matter{advice}"
    if lesion.excess.high < -margin:
        return "Yes", f"{since} a random lesion of that size{_overshoot(lesion)}"
    if _beyond_the_rest(lesion, setup):
        return "Yes", f"{since} losing the largest other directions{_overshoot(lesion)}"
    return "Unclear", f"{fall}, but that is not clearly worse than removing other directions{still}"


def _overshoot(lesion: LesionEffect) -> str:
    """A warning, if the harm is more than the loss of information can explain."""
    if lesion.change.value < _OVERSHOOT * lesion.without_states < 0:
        return "; it harms more than holding all states at their mean, so it may drive them out of their usual range"
    return ""


def _margin(lesion: LesionEffect, setup: Setup) -> float:
    """A score has no scale of its own, so what matters is a share of the harm that losing all the states does."""
    return setup.smallest_effect * abs(lesion.without_states)


def _harmless(lesion: LesionEffect, setup: Setup) -> bool:
    worst = lesion.change.value if math.isnan(lesion.change.low) else lesion.change.low
    return worst >= -_margin(lesion, setup)


def _beyond_the_rest(lesion: LesionEffect, setup: Setup) -> bool:
    """Where a variable holds most of the variance, random controls remove it too, and this comparison stands in."""
    rest, margin = lesion.beyond_rest, _margin(lesion, setup)
    if rest is None or lesion.change.value >= -margin or lesion.excess.low > margin:
        return False
    return (rest.value if math.isnan(rest.high) else rest.high) < -margin
