"""The shuffles that papers test their statistics against. Each gives new states for the same episodes."""

from collections.abc import Callable

import numpy as np

from inherited_learned.analysis.tuning import shifted_rows
from inherited_learned.data.episodes import Episodes

Shuffle = Callable[[np.ndarray, Episodes, np.random.Generator], np.ndarray]


def shuffled_steps(states: np.ndarray, episodes: Episodes, rng: np.random.Generator) -> np.ndarray:
    """The steps in a random order, which is the same as shuffling the labels."""
    return rng.permutation(states)


def shuffled_units(states: np.ndarray, episodes: Episodes, rng: np.random.Generator) -> np.ndarray:
    """Each unit's steps in an order of its own. The variances stay, and the correlations go."""
    return rng.permuted(states, axis=0)


def shifted_recording(states: np.ndarray, episodes: Episodes, rng: np.random.Generator) -> np.ndarray:
    """All the steps moved round in a circle, by 5% to 95% of their number."""
    return np.roll(states, round(rng.uniform(0.05, 0.95) * len(states)), axis=0)


def shifted_episodes(states: np.ndarray, episodes: Episodes, rng: np.random.Generator) -> np.ndarray:
    """Each episode's steps moved round in a circle, by an amount of its own."""
    return states[shifted_rows(episodes.lengths, rng)]
