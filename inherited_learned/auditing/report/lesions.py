"""What each lesion did, in words."""

import math

from inherited_learned.auditing.report.records import LesionEffect, Setup

_MOST_VARIANCE = 0.5  # beyond this share, a random subspace of equal variance overlaps the lesion too much to compare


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
    elif lesion.variance_share > _MOST_VARIANCE:
        reading = "holds most of the variance, so random controls of that size remove much the same, and say little"
    else:
        reading = "harms less than its controls" if excess.low > margin else "not clearly worse than its controls"
    ratio = lesion.control_variance_share / max(lesion.variance_share, 1e-12)
    if "controls" in reading and not 0.5 <= ratio <= 2:
        reading += f", which remove {'more' if ratio > 1 else 'less'} variance"
    if lesion.remaining is not None and lesion.remaining.value > setup.smallest_effect:
        reading += "; the erasure is incomplete"
    return reading


def _margin(lesion: LesionEffect, setup: Setup) -> float:
    """A score has no scale of its own, so what matters is a share of the harm that losing all the states does."""
    return setup.smallest_effect * abs(lesion.without_states)


def _harmless(lesion: LesionEffect, setup: Setup) -> bool:
    worst = lesion.change.value if math.isnan(lesion.change.low) else lesion.change.low
    return worst >= -_margin(lesion, setup)
