"""For each step that is swapped, the step of a training episode whose value it takes."""

import numpy as np

from inherited_learned.analysis.patterns import rows_by_code
from inherited_learned.auditing.measures.use.context import CLASSES, STRATA, Context
from inherited_learned.data.episodes import Episodes


def drawn_from(pool: np.ndarray, rows: np.ndarray, codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each of `rows`, a random step of `pool` that has its code; or the step itself, if there is none."""
    pool = pool[np.argsort(codes[pool], kind="stable")]
    first, end = (np.searchsorted(codes[pool], codes[rows], side=side) for side in ("left", "right"))
    chosen = first + (rng.random(len(rows)) * (end - first)).astype(int)
    return np.where(end > first, pool[chosen.clip(max=len(pool) - 1)], rows)


def donors_of(
    rows: np.ndarray, pool: np.ndarray, context: Context, episodes: Episodes, rng: np.random.Generator
) -> np.ndarray:
    """From a step's own stratum. A donor is followed while its classes fit, so that the new value moves naturally."""
    owner, classes = episodes.episode_index, context.cells[:, CLASSES]
    donors = drawn_from(pool, rows, context.cells[:, STRATA], rng)
    in_pool = np.zeros(episodes.steps, dtype=bool)
    in_pool[pool] = True
    lead = np.zeros(len(episodes), dtype=int)  # for each episode, its donor's row less its own
    followed = np.full(len(episodes), -1)
    for _, now in rows_by_code(episodes.clock[rows]):
        own = rows[now]
        onward = (own + lead[owner[own]]).clip(0, episodes.steps - 1)
        fits = in_pool[onward] & (owner[onward] == followed[owner[own]]) & (classes[onward] == classes[own])
        donors[now] = np.where(fits, onward, donors[now])
        lead[owner[own]], followed[owner[own]] = donors[now] - own, owner[donors[now]]
    return donors
