"""Which latents of several networks are the same variable, judged by their values on the same trials."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from inherited_learned.analysis.latents import correlations, strength_within


class Member(NamedTuple):
    """One latent of a set that match."""

    network: int
    latent: int  # from 0
    r: float  # with the set's first member, over all trials
    strength: float  # |r|, or the mean |r| within sessions if that is higher


def matching_sets(latents: Sequence[np.ndarray], sessions: Sequence[np.ndarray], least: float) -> list[list[Member]]:
    """Every latent, in sets with at most one of each network, the largest sets first.

    The latents of each two networks are paired one to one, for the largest total strength. The latent with the most
    partners of strength `least` or more begins a set, and takes them with it. That is repeated on the rest.

    Args:
        latents: each network's `(trials, open latents)`.
        sessions: masks of the trials, between which a code may change its sign.
        least: the weakest match.
    """
    network = np.repeat(np.arange(len(latents)), [each.shape[1] for each in latents])
    if not len(network):
        return []
    number, joined = np.arange(len(network)) - np.searchsorted(network, network), np.column_stack(latents)
    columns = {str(k): values for k, values in enumerate(joined.T)}
    r = np.nan_to_num(correlations(joined, columns))
    strength = np.fmax(np.abs(r), strength_within(joined, columns, sessions))
    partners = np.eye(len(network), dtype=bool)
    for first in range(len(latents)):
        for second in range(first):
            rows, others = np.flatnonzero(network == first), np.flatnonzero(network == second)
            block = strength[np.ix_(rows, others)]
            i, j = linear_sum_assignment(np.where(block >= least, block, 0), maximize=True)
            partners[rows[i], others[j]] = partners[others[j], rows[i]] = block[i, j] >= least
    sets, left = [], np.ones(len(network), dtype=bool)
    while left.any():
        free = partners & left
        centre = max(np.flatnonzero(left), key=lambda k: (free[k].sum(), strength[k, free[k]].sum()))
        members = [centre, *(k for k in np.flatnonzero(free[centre]) if k != centre)]
        sets.append([Member(int(network[k]), int(number[k]), r[centre, k], strength[centre, k]) for k in members])
        left[members] = False
    return sets
