"""Find padding in states that were saved as if every step were real. A probe would read it, and score it."""

from collections.abc import Sequence

import numpy as np

from inherited_learned.data.episodes import Episodes
from inherited_learned.data.observations import parts_of
from inherited_learned.errors import InputError

_FEWEST_EPISODES = 3  # fewer may end in a silent step by chance
_NEARLY_ALL = 4  # blank steps at one end, for each one elsewhere


def require_unpadded(networks: Sequence[np.ndarray], episodes: Episodes, scored: np.ndarray) -> None:
    """Refuse `(steps, units)` states if a step that the `(steps,)` mask `scored` has is padding.

    A step is *blank* if all its units are 0, or one negative number. Blank steps are padding if nearly all lie at the
    ends of episodes, or at their starts. A network that falls silent does so elsewhere too.
    """
    for number, states in enumerate(networks):
        for value in _blank_values(states, episodes):
            padding = _padding(_rows_of(value, states), episodes) & scored
            padded = np.unique(episodes.episode_index[padding])
            if len(padded) >= _FEWEST_EPISODES:
                raise InputError(
                    f"The states of trained network {number} look padded: every unit is {value:g} at {padding.sum():,} "
                    f"steps at the ends of {len(padded):,} episodes (the first is {padded[0]}). Give the episodes "
                    "their true lengths (in a file, as an array 'lengths' or 'attention_mask'), or mask those steps. "
                    f"If they are real, add {1 - value:g} to all the states, which changes no probe's score."
                )


def _blank_values(states: np.ndarray, episodes: Episodes) -> list[float]:
    """Those that fill the first or the last step of enough episodes."""
    edges = states[np.union1d(episodes.offsets[:-1], episodes.offsets[1:] - 1)]
    blank = (edges == edges[:, :1]).all(axis=1) & (edges[:, 0] <= 0)
    values, counts = np.unique(edges[blank, 0], return_counts=True)
    return values[counts >= _FEWEST_EPISODES].tolist()


def _rows_of(value: float, values: np.ndarray) -> np.ndarray:
    """(steps,) mask of those that hold nothing else."""
    return (values == value).reshape(len(values), -1).all(axis=1)


def _padding(blank: np.ndarray, episodes: Episodes) -> np.ndarray:
    """(steps,) mask: the blank steps that lie as padding does."""
    clock, index, starts = episodes.clock, episodes.episode_index, episodes.offsets[:-1]
    first = np.minimum.reduceat(np.where(blank, episodes.steps, clock), starts)
    last = np.maximum.reduceat(np.where(blank, -1, clock), starts)
    used = last >= 0
    blank = blank & used[index]
    leading, trailing = blank & (clock < first[index]), blank & (clock > last[index])
    between = blank & ~leading & ~trailing
    # Starts that are all blank alike are the initial state.
    if not used.any() or np.ptp(first[used]) == 0 or _waits_for_input(leading, episodes):
        leading = np.zeros_like(blank)
    for side, other in ((trailing, leading), (leading, trailing)):
        if side.sum() > _NEARLY_ALL * (between.sum() + other.sum()):
            return side
    return np.zeros_like(blank)


def _waits_for_input(leading: np.ndarray, episodes: Episodes) -> bool:
    """A network with no biases stays at 0 until its first input. Its input is then 0 at some later steps too."""
    silent = np.all([_rows_of(0, part) for part in parts_of(episodes.observations).values()], axis=0)
    return bool(silent[leading].all() and silent[~leading].any() and not silent.all())
