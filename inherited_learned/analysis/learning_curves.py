"""Accuracy around a task's hidden switches: within blocks, across blocks and across sessions."""

from typing import NamedTuple

import numpy as np

from inherited_learned.data.episodes import Episodes

ENCOUNTERS = 5
MOST_SESSIONS, MOST_BLOCKS = 8, 16  # that get values of their own


class Places(NamedTuple):
    """Where each trial stands. All count from 0."""

    session: np.ndarray
    block: np.ndarray  # within its session
    in_block: np.ndarray
    encounter: np.ndarray  # with its stimulus, within its block
    inference: np.ndarray  # mask: a first encounter after a switch, other than the trial that reveals it


class Mean(NamedTuple):
    """Over participants or agents, each of whom counts once."""

    mean: float
    se: float
    n: int


def places_of(episodes: Episodes) -> Places:
    """Where each trial lies in its session and its block."""
    session, context, stimulus = (episodes.labels[name].astype(np.int64) for name in ("session", "context", "stimulus"))
    new_session = (episodes.clock == 0) | (session != np.roll(session, 1))
    new_block = new_session | (context != np.roll(context, 1))
    steps, blocks = np.arange(episodes.steps), new_block.cumsum()
    block = blocks - np.maximum.accumulate(blocks * new_session)
    in_block = steps - np.maximum.accumulate(steps * new_block)
    key = blocks * (stimulus.max() + 1) + stimulus
    order, encounter = np.argsort(key, kind="stable"), np.empty_like(steps)
    encounter[order] = steps - np.searchsorted(key[order], key[order])
    return Places(session, block, in_block, encounter, (block > 0) & (in_block > 0) & (encounter == 0))


def curves(correct: np.ndarray, episodes: Episodes, *, inference: bool) -> dict[str, Mean]:
    """`correct` is each trial's outcome or its probability. Missed trials are left out. Each group counts once."""
    at, scored, owner = places_of(episodes), episodes.require_actions() >= 0, episodes.episode_index
    if episodes.groups is not None:
        owner = np.unique(episodes.groups, return_inverse=True)[1][owner]
    people = owner.max() + 1

    def each(mask: np.ndarray, values: np.ndarray = correct) -> np.ndarray:
        rows = np.flatnonzero(mask & scored)
        with np.errstate(invalid="ignore"):
            return np.bincount(owner[rows], values[rows], people) / np.bincount(owner[rows], minlength=people)

    def slope(x: np.ndarray, mask: np.ndarray) -> np.ndarray:
        centred = x - each(mask, x)[owner]
        with np.errstate(invalid="ignore"):
            return each(mask, centred * correct) / each(mask, centred**2)

    found = {f"encounter_{k + 1}": each(at.encounter == k) for k in range(ENCOUNTERS)}
    found["within_blocks"] = slope(at.encounter, at.encounter < ENCOUNTERS)
    if inference:
        found["inference"] = each(at.inference)
        found["across_blocks"], found["across_sessions"] = (
            slope(at.block, at.inference),
            slope(at.session, at.inference),
        )
        for session in range(min(at.session.max() + 1, MOST_SESSIONS)):
            for block in range(1, min(at.block.max() + 1, MOST_BLOCKS)):
                here = at.inference & (at.session == session) & (at.block == block)
                found[f"session_{session + 1}/block_{block + 1}"] = each(here)
    return {name: mean_over(values[~np.isnan(values)]) for name, values in found.items() if not np.isnan(values).all()}


def mean_over(values: np.ndarray) -> Mean:
    """Of one value for each participant or agent."""
    n = len(values)
    return Mean(float(values.mean()), float(values.std(ddof=1) / np.sqrt(n)) if n > 1 else np.nan, n)
