"""Find the few rows, or the one unit, that would set a whole score."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from inherited_learned.data.episodes import Episodes

_LISTED = 5
# A label's values are suspect beyond a gap: so many times further from the median than all the others.
_GAP, _MOST_BEYOND = 4.0, 0.02
_GAP_OF_A_CODE, _MOST_CODED = 2.0, 0.4  # where they repeat one whole number, as a code for "missing" is
_FEWEST_OTHER_VALUES = 8
_BLOWN = 10.0  # times the furthest that most episodes' states go from the median state
_ORDINARY_EPISODES = 0.75
_DOMINANT = 0.999  # of the variance
_ROWS_AT_ONCE, _SAMPLE = 8192, 4000


@dataclass(frozen=True, eq=False)
class Wild:
    """The steps at which one network's states, or one rung's features, blow up."""

    steps: np.ndarray  # (steps,) mask
    words: str

    @classmethod
    def of(cls, states: np.ndarray, episodes: Episodes, name: str) -> Self | None:
        """None if there are no such steps."""
        steps = blown_up(states, episodes)
        return cls(steps, f"{name} blows up at {named_steps(steps, episodes)}") if steps.any() else None


def stray_values(values: np.ndarray) -> np.ndarray:
    """A mask of the numbers that lie apart from all the others, as −999 does. A long tail has no such gap."""
    distance = np.abs(values - np.median(values))
    order = np.argsort(distance)
    ranked = distance[order]
    first = int(np.ceil(len(values) * (1 - _MOST_CODED)))
    for cut in first + np.flatnonzero(ranked[first:] > _GAP_OF_A_CODE * ranked[first - 1 : -1]):
        usual, beyond = values[order[:cut]], values[order[cut:]]
        if len(np.unique(usual)) < _FEWEST_OTHER_VALUES:
            continue
        coded = len(np.unique(beyond)) <= min(len(beyond) // 2, 2) and not (beyond % 1).any()
        wild = ranked[cut] > _GAP * ranked[cut - 1] and len(beyond) <= max(_MOST_BEYOND * len(values), 1)
        if coded or wild:
            return distance >= ranked[cut]
    return np.zeros(len(values), dtype=bool)


def blown_up(states: np.ndarray, episodes: Episodes) -> np.ndarray:
    """(steps,) mask of states that are far beyond any in most episodes, and of the steps that lead up to them."""
    centre = np.median(states[:: max(len(states) // _SAMPLE, 1)], axis=0).astype(np.float64)
    blocks = np.array_split(states, -(-len(states) // _ROWS_AT_ONCE))
    distance = np.concatenate([np.linalg.norm(block - centre, axis=1) for block in blocks])
    peaks = np.maximum.reduceat(distance, episodes.offsets[:-1])
    ordinary = np.quantile(peaks, _ORDINARY_EPISODES, method="lower")
    if ordinary == 0:
        return np.zeros(len(states), dtype=bool)
    return (peaks > _BLOWN * ordinary)[episodes.episode_index] & (distance > 1.5 * ordinary)


def dominant_unit(states: np.ndarray) -> int | None:
    """The unit that holds nearly all of the variance, if there is one and others vary too."""
    variances = states[:: max(len(states) // _SAMPLE, 1)].var(axis=0, dtype=np.float64)
    lone = np.count_nonzero(variances) > 1 and variances.max() > _DOMINANT * variances.sum()
    return int(variances.argmax()) if lone else None


def named_steps(mask: np.ndarray, episodes: Episodes) -> str:
    """Such as `3 steps (episode 0 step 4, ...)`, with an episode's steps as a range if there are several."""
    index, clock = episodes.episode_index[mask], episodes.clock[mask]
    which, places = np.unique(index), []
    for episode in which[:_LISTED]:
        first, last = clock[index == episode][[0, -1]]
        places.append(f"episode {episode} " + (f"step {first}" if first == last else f"steps {first} to {last}"))
    if len(which) > _LISTED:
        places.append(f"and {len(which) - _LISTED:,} more episodes")
    return f"{mask.sum():,} {'step' if mask.sum() == 1 else 'steps'} ({', '.join(places)})"
