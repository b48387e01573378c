"""What a task without hidden switches still shows of behaviour: when a choice is repeated, and what it earns."""

import numpy as np

from inherited_learned.analysis.learning_curves import Mean, mean_over
from inherited_learned.data.episodes import Episodes

MOST_REPEATS = 8
_NEIGHBOURS = 5  # on each side of a trial, from whose rewards one is drawn


def habits(
    episodes: Episodes, choice: np.ndarray, high: np.ndarray, probabilities: np.ndarray, owners: np.ndarray
) -> dict[str, Mean]:
    """How likely the last response to the same stimulus is repeated, by its reward and by how often it was made.

    Args:
        episodes: the schedules.
        choice: (trials,), negative where missed. A missed trial is passed over.
        high: (trials,) mask of the high rewards.
        probabilities: (trials, responses); one-hot for recorded choices.
        owners: (trials,): the number of the participant, or whatever else counts once.
    """
    cells = episodes.episode_index * (int(episodes.labels["shown"].max()) + 1) + episodes.labels["shown"]
    order = np.argsort(cells, kind="stable")
    order = order[choice[order] >= 0]
    follows = np.append(False, np.diff(cells[order]) == 0)
    repeats = follows & np.append(False, np.diff(choice[order]) == 0)
    places = np.arange(len(order))
    in_a_row = 1 + places - np.maximum.accumulate(np.where(repeats, 0, places))
    last = np.flatnonzero(follows) - 1
    before, now = order[last], order[last + 1]
    stays = probabilities[now, choice[before]]
    masks = {"stay_after_low": ~high[before], "stay_after_high": high[before]}
    masks |= {f"stay_after_{k}": in_a_row[last] == k for k in range(1, MOST_REPEATS + 1)}
    return {name: mean_by_owner(stays[mask], owners[now[mask]]) for name, mask in masks.items() if mask.any()}


def mean_by_owner(values: np.ndarray, owners: np.ndarray) -> Mean:
    """The mean of the owners' own means."""
    codes = np.unique(owners, return_inverse=True)[1]
    return mean_over(np.bincount(codes, values) / np.bincount(codes))


def resampled_payoffs(episodes: Episodes, responses: int, rng: np.random.Generator) -> np.ndarray:
    """(trials, responses): the reward that was earned, and for each other response one that it earned nearby.

    That is drawn from the nearest trials of the episode with the same stimulus, and the same response and context.
    Where the right response is known, being as right or as wrong stands for those two. If the episode has no such
    trial, any episode's will do.
    """
    labels, choice = episodes.labels, episodes.require_actions()
    shown, steps, stimuli = labels["shown"].astype(np.int64), episodes.steps, int(labels["shown"].max()) + 1
    options = np.tile(np.arange(responses), (steps, 1))
    if "correct" in labels:
        kinds = (options == labels["correct"][:, None]).astype(np.int64)
    else:
        kinds = options + responses * labels.get("context", 0 * shown).astype(np.int64)[:, None]
    made, count = np.flatnonzero(choice >= 0), kinds.max() + 1
    payoffs = np.full((steps, responses), np.nan)
    payoffs[made, choice[made]] = labels["reward"][made]
    for cells, reach in (
        ((episodes.episode_index * stimuli + shown)[:, None] * count + kinds, _NEIGHBOURS),
        (shown[:, None] * count + kinds, steps),
        (kinds, steps),
        (0 * kinds, steps),
    ):
        known = np.sort(cells[made, choice[made]] * steps + made)  # by cell, and then by trial
        rows, columns = np.nonzero(np.isnan(payoffs))
        start = cells[rows, columns] * steps
        first, here, stop = (np.searchsorted(known, start + offset) for offset in (0, rows, steps))
        low, high = np.maximum(first, here - reach), np.minimum(stop, here + reach)
        found = low < high
        payoffs[rows[found], columns[found]] = labels["reward"][known[rng.integers(low[found], high[found])] % steps]
    return payoffs
