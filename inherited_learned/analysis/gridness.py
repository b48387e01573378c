"""Rate maps, spatial autocorrelograms and gridness, scored as the code published by Banino et al. (2018) does."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal, sparse

from inherited_learned.envs.arena import HALF_SIDE, square_of

_INNER_RADIUS, _OUTER_RADII = 0.2, np.linspace(0.4, 1.0, 10)  # as shares of the number of bins
_RING_FLOOR = 1e-5
_NO_VARIANCE = 1e-9  # of a standardised map's overlap; below this is rounding


class Gridness(NamedTuple):
    """Each is (units,), from the unit's best ring. Cα is the correlation with the autocorrelogram turned by α°."""

    mean: np.ndarray  # (C60 + C120) / 2 − (C30 + C90 + C150) / 3: the default of their code
    minmax: np.ndarray  # min(C60, C120) − max(C30, C90, C150): the form in their paper, and never the larger


def rate_maps(position: np.ndarray, activity: np.ndarray, bins: int) -> np.ndarray:
    """(units, bins, bins) mean of `activity`, which is `(samples, units)`. Rows run north. Unvisited bins are 0."""
    where = square_of(position, bins)
    shares = (1 / np.bincount(where)[where]).astype(activity.dtype)
    averaging = sparse.csc_array((shares, where, np.arange(len(where) + 1)), shape=(bins * bins, len(where)))
    return np.asarray(averaging @ activity, dtype=np.float64).T.reshape(-1, bins, bins)


def autocorrelograms(maps: np.ndarray) -> np.ndarray:
    """(units, 2 bins − 1, 2 bins − 1): Pearson's r over the overlap of a map and its shifted self, or else 0."""
    centred, spread = maps - maps.mean(axis=(1, 2), keepdims=True), maps.std(axis=(1, 2), keepdims=True)
    scaled = centred / np.where(spread > 1e-7 * np.abs(maps).max(axis=(1, 2), keepdims=True), spread, np.inf)
    ones = np.ones((1, *maps.shape[1:]))

    def summed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return signal.fftconvolve(first, second[:, ::-1, ::-1], axes=(1, 2))

    overlap = summed(ones, ones).round()
    mean = summed(scaled, ones) / overlap
    variance = summed(scaled**2, ones) / overlap - mean**2
    variance[variance < _NO_VARIANCE] = np.inf
    # The shifted copy's statistics are those of the opposite shift.
    covariance = summed(scaled, scaled) / overlap - mean * mean[:, ::-1, ::-1]
    return covariance / np.sqrt(variance * variance[:, ::-1, ::-1])


def gridness(correlograms: np.ndarray) -> Gridness:
    """Each unit's score in both forms, from its autocorrelogram."""
    bins = (correlograms.shape[1] + 1) // 2
    radius = np.hypot(*(np.indices(correlograms.shape[1:]) - (bins - 1))).ravel()[:, None]
    rings = (radius > _INNER_RADIUS * bins) & (radius <= _OUTER_RADII * bins)
    averaging, flat = rings / rings.sum(axis=0), correlograms.reshape(len(correlograms), -1)
    mean = flat @ averaging
    variance = flat**2 @ averaging - mean**2 + _RING_FLOOR
    by_30, by_60 = (ndimage.rotate(correlograms, angle, axes=(1, 2), reshape=False) for angle in (30, 60))
    agreement = []
    # A quarter turn needs no interpolation, and gives 90°, 120° and 150°.
    for rotated in (by_30, by_60, *(np.rot90(each, axes=(1, 2)) for each in (correlograms, by_30, by_60))):
        turned = rotated.reshape(flat.shape)
        # Both factors are centred on the unturned ring's mean, so this is not quite Pearson's r.
        agreement.append(((flat * turned) @ averaging - mean * (turned @ averaging)) / variance)
    peaks, troughs = np.array(agreement[1::2]), np.array(agreement[::2])
    return Gridness(
        (peaks.mean(axis=0) - troughs.mean(axis=0)).max(axis=1), (peaks.min(axis=0) - troughs.max(axis=0)).max(axis=1)
    )


def permute_tiles(position: np.ndarray, across: int, rng: np.random.Generator) -> np.ndarray:
    """Cut the arena into `across` × `across` tiles and lay them anew, each with the samples that lie on it.

    A rate map keeps its values and its grain, and loses any order among the tiles.
    """
    corners = np.stack(np.divmod(np.arange(across**2), across)[::-1], axis=1) * 2 * HALF_SIDE / across
    inside = position.clip(-HALF_SIDE + 1e-9, HALF_SIDE - 1e-9)
    return inside + (rng.permutation(corners) - corners)[square_of(inside, across)]
