"""What single units are tuned to. States are `(steps, units)`, and `bins` numbers each step's class or bin from 0."""

import numpy as np
from scipy import sparse
from scipy.special import xlogy

_SHIFTS = 19  # so that a unit above them all has a p of 0.05


def tuning_curves(states: np.ndarray, bins: np.ndarray, count: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The mean state in each of at least `count` bins, which is 0 where there is no step; and each bin's steps."""
    sizes = np.bincount(bins, minlength=count)
    averaging = sparse.csc_array((1 / sizes[bins], bins, np.arange(len(bins) + 1)), shape=(len(sizes), len(bins)))
    return averaging @ states, sizes


def as_rates(states: np.ndarray) -> np.ndarray:
    """In float64. A unit that goes below zero is measured from its lowest value."""
    return states.astype(np.float64) - states.min(axis=0).clip(max=0)


def information(rates: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """(units,): Skaggs's Σ pᵢ (rᵢ / r̄) log₂(rᵢ / r̄), in bits. It is NaN for a unit that is always 0."""
    curves, sizes = tuning_curves(rates, bins)
    occupancy = sizes / sizes.sum()
    with np.errstate(invalid="ignore"):
        relative = curves / (occupancy @ curves)
    return occupancy @ xlogy(relative, relative) / np.log(2)


def explained_variance(states: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """(units,): the adjusted R² of a one-way analysis of variance. It is 0 for a constant unit."""
    centred = states - states.mean(axis=0, dtype=np.float64)
    curves, sizes = tuning_curves(centred, bins)
    total = np.einsum("su,su->u", centred, centred)
    share = np.divide(sizes @ curves**2, total, out=np.zeros_like(total), where=np.ptp(states, axis=0) > 0)
    spare = len(bins) - np.count_nonzero(sizes)
    return (1 - (1 - share) * (len(bins) - 1) / spare).clip(min=0) if spare else np.full_like(total, np.nan)


def quantile_bins(values: np.ndarray, most: int) -> np.ndarray:
    """A bin for each distinct value, if there are at most `most`; or else about so many bins of equal counts.

    A value that would fill a bin, such as the zero of a rare reward, gets one to itself. The others share the rest.
    """
    _, rank, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(counts) <= most:
        return rank
    alone = counts * most >= len(values)
    shared = np.where(alone, 0, counts)
    quantile = (np.cumsum(shared) - shared / 2) * (most - alone.sum()) // shared.sum()
    opens_a_bin = (np.diff(quantile) > 0) | alone[1:] | alone[:-1]
    return np.concatenate([[0], np.cumsum(opens_a_bin)])[rank]


def shifted_rows(lengths: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The flat rows of episodes with these lengths, each episode moved round in a circle by a random amount."""
    first, length = np.repeat(np.cumsum(lengths) - lengths, lengths), np.repeat(lengths, lengths)
    return first + (np.arange(len(first)) - first + np.repeat(rng.integers(lengths), lengths)) % length


def time_cells(states: np.ndarray, bins: np.ndarray, lengths: np.ndarray, reliability: float) -> np.ndarray:
    """(units,) mask: more information on the time than under any shift, and a like curve in two sets of episodes.

    The sets are dealt at random, since odd and even episodes differ in a task whose conditions alternate.
    """
    rng, rates = np.random.default_rng(0), as_rates(states)
    shifted = [information(rates, bins[shifted_rows(lengths, rng)]) for _ in range(_SHIFTS)]
    above = information(rates, bins) > np.max(shifted, axis=0)
    count, side = int(bins.max()) + 1, np.repeat(rng.permutation(len(lengths)) % 2, lengths)
    curves, sizes = tuning_curves(rates, side * count + bins, 2 * count)
    both = curves.reshape(2, count, -1)[:, sizes.reshape(2, count).all(axis=0)]
    first, second = both - both.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=0)
    return above & ((first * second).sum(axis=0) > reliability * norms) & (np.ptp(states, axis=0) > 0)
