"""Remove some directions from states: a lesion of a subspace, or the erasure of a variable (Belrose et al. 2023)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inherited_learned.analysis.subspaces import Subspace, affine, principal_components

_NEGLIGIBLE = 1e-5  # of the largest covariance; one-hot columns sum to one, so one of theirs is only rounding


@dataclass(frozen=True, eq=False)
class Projection:
    """h ↦ h − P Rᵀ (h − c): subtracts the patterns P, in proportion to what the readers R find in h beyond c.

    It is orthogonal where P and R are the same orthonormal directions, and otherwise oblique.
    """

    centre: np.ndarray  # (units,)
    readers: np.ndarray  # (units, rank)
    patterns: np.ndarray  # (units, rank)

    @property
    def rank(self) -> int:
        """How many directions it removes."""
        return self.readers.shape[1]

    def __call__(self, states: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """`(n, units)` states, projected. It acts alike at every step, so as an `Edit` it ignores `rows`."""
        centre, readers, patterns = self._double if states.dtype == np.float64 else self._single
        with np.errstate(over="ignore", invalid="ignore"):  # a lesion that blows the states up is reported as such
            return states - (states - centre) @ readers @ patterns

    def residuals(self, states: np.ndarray) -> np.ndarray:
        """The projected states less the centre, worked out in float64, so that rounding leaves no trace to read."""
        return affine(states, self.centre, np.eye(len(self.centre)) - self.readers @ self.patterns.T)

    def share_of(self, space: Subspace) -> float:
        """How much it removes, as a share of the variance of the states that have these principal components."""
        return float(((self.patterns @ (self.readers.T @ space.axes)) ** 2).sum(axis=0) @ space.explained)

    @cached_property
    def _double(self) -> tuple[np.ndarray, ...]:
        return self.centre, self.readers, self.patterns.T

    @cached_property
    def _single(self) -> tuple[np.ndarray, ...]:
        return tuple(np.ascontiguousarray(each, dtype=np.float32) for each in self._double)


def lesion_along(directions: np.ndarray, space: Subspace, *, to_mean: bool) -> Projection:
    """The paper projects to zero, which also moves the mean state. Projecting to the mean removes only variation.

    `directions` is `(units, rank)`, and orthonormal.
    """
    return Projection(space.mean if to_mean else np.zeros_like(space.mean), directions, directions)


def random_directions(space: Subspace, rng: np.random.Generator, *, share: float | None = None) -> np.ndarray:
    """One random direction, or as many as come closest to holding `share` of the variance."""
    hidden = len(space.mean)
    basis = np.linalg.qr(rng.standard_normal((hidden, hidden)))[0]
    rank = 1 if share is None else 1 + np.abs(space.share_in(basis).cumsum() - share).argmin()
    return basis[:, :rank]


def fit_erasure(states: np.ndarray, columns: np.ndarray) -> Projection:
    """LEACE: the least change to the states that leaves them no covariance with the `(steps, variables)` columns.

    It is oblique, and can amplify states unlike those that it was fitted to.
    """
    space = principal_components(states)
    sd = np.sqrt(space.variances)
    centred = columns - columns.mean(axis=0)
    spread = centred.std(axis=0)
    covariance = affine(states, space.mean, space.axes / sd).T @ (centred / np.where(spread > 0, spread, 1))
    directions, sizes, _ = np.linalg.svd(covariance, full_matrices=False)
    directions = directions[:, sizes > _NEGLIGIBLE * sizes.max(initial=0)]
    return Projection(space.mean, space.axes / sd @ directions, space.axes * sd @ directions)
