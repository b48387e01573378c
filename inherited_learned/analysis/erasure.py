"""LEACE (Belrose et al. 2023) as a lesion: the least change to the states that leaves no covariance with a variable."""

from dataclasses import dataclass

import numpy as np
import torch

from inherited_learned.analysis.subspaces import Subspace, affine, principal_components

_NEGLIGIBLE = 1e-5  # of the largest covariance; one-hot columns sum to one, so one of theirs is only rounding


@dataclass(frozen=True, eq=False)
class Erasure:
    """Subtracts `patterns` in proportion to what `readers` find in the centred states."""

    mean: torch.Tensor  # (hidden,)
    readers: torch.Tensor  # (hidden, rank)
    patterns: torch.Tensor  # (hidden, rank)
    variance_share: float  # of the intact states' variance that it removes

    @property
    def rank(self) -> int:
        """How many directions it removes."""
        return self.readers.shape[1]

    def __call__(self, states: torch.Tensor) -> torch.Tensor:
        """The states with the variable erased."""
        return states - (states - self.mean.to(states)) @ self.readers.to(states) @ self.patterns.to(states).T


def fit_erasure(states: np.ndarray, columns: np.ndarray, *, orthogonal: bool = False) -> Erasure:
    """`columns` is `(steps, variables)`, and one-hot for classes.

    LEACE is an oblique projection, which can amplify states unlike those it was fitted to. The `orthogonal` one, along
    the same directions, erases as fully and amplifies nothing, but removes more variance.
    """
    space = principal_components(states)
    sd = np.sqrt(space.variances)
    centred = columns - columns.mean(axis=0)
    spread = centred.std(axis=0)
    covariance = affine(states, space.mean, space.axes / sd).T @ (centred / np.where(spread > 0, spread, 1))
    directions, sizes, _ = np.linalg.svd(covariance, full_matrices=False)
    directions = directions[:, sizes > _NEGLIGIBLE * sizes.max(initial=0)]
    readers, patterns = space.axes / sd @ directions, space.axes * sd @ directions
    if orthogonal:
        readers = patterns = np.linalg.qr(patterns)[0]
    share = (
        float(((patterns @ (readers.T @ space.axes * sd)) ** 2).sum() / space.variances.sum()) if space.rank else 0.0
    )
    return Erasure(torch.tensor(space.mean), torch.tensor(readers), torch.tensor(patterns), share)


def largest_rest(erasure: Erasure, space: Subspace) -> Erasure:
    """A control that spares the variable: it removes the leading components, as many, of what `erasure` leaves.

    Where the variable holds most of the variance, a random subspace of equal variance removes the variable too.
    """
    readers, patterns = erasure.readers.numpy(), erasure.patterns.numpy()
    root = space.axes * np.sqrt(space.variances)
    axes, sizes, _ = np.linalg.svd(root - patterns @ (readers.T @ root), full_matrices=False)
    axes, share = axes[:, : erasure.rank], float((sizes[: erasure.rank] ** 2).sum() / space.variances.sum())
    return Erasure(erasure.mean, torch.tensor(axes - readers @ (patterns.T @ axes)), torch.tensor(axes), share)
