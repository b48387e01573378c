"""Find the few rows, or the one unit, that would set a whole score."""

import re
from typing import NamedTuple

import numpy as np

from inherited_learned.analysis.subspaces import row_blocks
from inherited_learned.data.episodes import Episodes

_LISTED = 5
# A label's values are suspect beyond a gap: so many times further from the median than all the others.
_GAP, _MOST_BEYOND = 4.0, 0.05
_GAP_OF_A_CODE, _MOST_CODED = 2.0, 0.4  # where they repeat a code for "missing"
_CODE = re.compile(r"-\d+|0|9{2,}(\.9+)?|-9+\.9+")
_FEWEST_OTHER_VALUES, _CONTINUOUS = 8, 30  # among so many distinct values, any far one that repeats is a code
_BLOWN = 10.0  # times the furthest that most episodes' states go from the median state
_ORDINARY_EPISODES = 0.75
_DOMINANT = 0.999  # of the variance
_SAMPLE = 4000


class Tamed(NamedTuple):
    """One network's states, or one rung's features, with any that blow up drawn in to the ordinary range."""

    states: np.ndarray
    where: str = ""  # the steps that were drawn in, in words


def stray_values(values: np.ndarray) -> np.ndarray:
    """A mask of the numbers that lie apart from all the others, as −999 does. A long tail has no such gap."""
    distance = np.abs(values - np.median(values))
    order = np.argsort(distance)
    ranked = distance[order]
    first = int(np.ceil(len(values) * (1 - _MOST_CODED)))
    for cut in first + np.flatnonzero(ranked[first:] > _GAP_OF_A_CODE * ranked[first - 1 : -1]):
        usual, beyond = len(np.unique(values[order[:cut]])), values[order[cut:]]
        if usual < _FEWEST_OTHER_VALUES:
            continue
        codes, far = np.unique(beyond), ranked[cut] > _GAP * ranked[cut - 1]
        likely = (far and usual >= _CONTINUOUS) or all(_CODE.fullmatch(f"{code:.10g}") for code in codes[:2])
        coded = likely and len(codes) <= min(len(beyond) // 2, 2)
        if coded or (far and len(beyond) <= max(_MOST_BEYOND * len(values), 1)):
            return distance >= ranked[cut]
    return np.zeros(len(values), dtype=bool)


def tamed(states: np.ndarray, episodes: Episodes) -> Tamed:
    """If an episode goes far beyond any state of most episodes, its far states move straight towards the median."""
    centre = np.median(states[:: max(len(states) // _SAMPLE, 1)], axis=0).astype(np.float64)
    distance = np.concatenate([np.linalg.norm(states[rows] - centre, axis=1) for rows in row_blocks(*states.shape)])
    peaks = np.maximum.reduceat(distance, episodes.offsets[:-1])
    ordinary = np.quantile(peaks, _ORDINARY_EPISODES, method="lower")
    far = (peaks > _BLOWN * ordinary)[episodes.episode_index] & (distance > ordinary)
    if ordinary == 0 or not far.any():
        return Tamed(states)
    states = states.copy()
    states[far] = centre + (states[far] - centre) * (ordinary / distance[far, None])
    return Tamed(states, named_steps(far, episodes))


def dominant_unit(states: np.ndarray) -> int | None:
    """The unit that holds nearly all of the variance, if there is one and others vary too."""
    variances = states[:: max(len(states) // _SAMPLE, 1)].var(axis=0, dtype=np.float64)
    lone = np.count_nonzero(variances) > 1 and variances.max() > _DOMINANT * variances.sum()
    return int(variances.argmax()) if lone else None


def named_steps(mask: np.ndarray, episodes: Episodes) -> str:
    """Such as `3 steps (episode 0 step 4, ...)`."""
    index, clock = episodes.episode_index[mask], episodes.clock[mask]
    which, places = np.unique(index), []
    for episode in which[:_LISTED]:
        places.append(f"episode {episode} {_within_episode(clock[index == episode])}")
    if len(which) > _LISTED:
        places.append(f"and {len(which) - _LISTED:,} more episodes")
    return f"{mask.sum():,} {'step' if mask.sum() == 1 else 'steps'} ({', '.join(places)})"


def _within_episode(steps: np.ndarray) -> str:
    if len(steps) == 1:
        return f"step {steps[0]}"
    if (np.diff(steps) == 1).all():
        return f"steps {steps[0]} to {steps[-1]}"
    more = " and later ones" if len(steps) > _LISTED else ""
    return f"steps {' and '.join(map(str, steps[:_LISTED]))}{more}"
