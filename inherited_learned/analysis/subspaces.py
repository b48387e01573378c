"""Principal components, and whitening."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

_CACHED_VALUES = 2**15
# A direction with less of the largest variance than this holds only float32 rounding.
_NEGLIGIBLE = 1e-10
# Of the mean square of the units that make up a direction: a hundred times the variance that float32 rounding gives it.
_ROUNDING = 1e-13
_WIDEST_RANGE = 1e5  # of a unit's SD over the median unit's, for float64 to resolve both


@dataclass(frozen=True, eq=False)
class Subspace:
    """The principal components of some states, largest first, without those that hold no variance."""

    mean: np.ndarray  # (hidden,)
    axes: np.ndarray  # (hidden, rank), orthonormal
    variances: np.ndarray  # (rank,)

    @property
    def rank(self) -> int:
        """How many components there are."""
        return len(self.variances)

    @property
    def explained(self) -> np.ndarray:
        """Each component's share of the variance."""
        return self.variances / self.variances.sum()

    def scores(self, states: np.ndarray, components: int) -> np.ndarray:
        """(steps, components): the states along the first few."""
        return affine(states, self.mean, self.axes[:, :components])

    def share_in(self, directions: np.ndarray) -> np.ndarray:
        """The fraction of the variance along each column of `directions`."""
        return self.explained @ (self.axes.T @ directions) ** 2


def row_blocks(rows: int, width: int) -> Iterator[slice]:
    """Blocks whose float64 copies stay in the processor's cache, or else are tall enough for an efficient product."""
    size = max(_CACHED_VALUES // max(width, 1), 2 * width)
    return (slice(start, start + size) for start in range(0, rows, size))


def affine(states: np.ndarray, mean: np.ndarray, matrix: np.ndarray, *, intercept: bool = False) -> np.ndarray:
    """`(states - mean) @ matrix`, worked in float64 a block at a time and kept as float32."""
    out, matrix = np.empty((len(states), matrix.shape[1] + intercept), dtype=np.float32), np.ascontiguousarray(matrix)
    for rows in row_blocks(*states.shape):
        out[rows, : matrix.shape[1]] = _centred(states[rows], mean) @ matrix
        out[rows, matrix.shape[1] :] = 1
    return out


def _centred(states: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """In float64. Converting first is twice as fast as subtracting one type from another."""
    centred = states.astype(np.float64)
    centred -= mean
    return centred


def readable_components(states: np.ndarray) -> Subspace:
    """Every direction that holds more than rounding, however large some other unit is. For whitening.

    A unit too large to be resolved beside the others is scaled down, and the axes are then not orthonormal.
    """
    mean, covariance = _mean_and_covariance(states)
    sd = np.sqrt(covariance.diagonal())
    widest = _WIDEST_RANGE * np.quantile(sd[sd > 0], 0.5, method="lower") if sd.any() else 1.0
    scale = widest / np.maximum(sd, widest)
    variances, axes = np.linalg.eigh(covariance * np.outer(scale, scale))
    axes *= scale[:, None]
    floor = np.maximum(_ROUNDING * (mean**2 + sd**2) @ axes**2, 1e-14 * variances[-1])
    kept = np.flatnonzero(variances > floor)[::-1]
    return Subspace(mean, axes[:, kept], variances[kept])


def _mean_and_covariance(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = states.mean(axis=0, dtype=np.float64)
    covariance = np.zeros((len(mean), len(mean)))
    for rows in row_blocks(*states.shape):
        centred = _centred(states[rows], mean)
        covariance += centred.T @ centred
    return mean, covariance / max(len(states), 1)


def principal_components(states: np.ndarray) -> Subspace:
    """Of `(steps, hidden)` states."""
    mean, covariance = _mean_and_covariance(states)
    variances, axes = np.linalg.eigh(covariance)
    floor = max(_NEGLIGIBLE * variances[-1], 1e-14 * float(mean @ mean))
    kept = np.flatnonzero(variances > floor)[::-1]
    axes = axes[:, kept]
    # An eigenvector's sign is arbitrary; fix it so that figures do not flip between machines.
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(kept))])
    return Subspace(mean, axes * signs, variances[kept])
