"""Features made ready for linear probes: centred, turned to their principal axes, and whitened."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from inherited_learned.analysis.subspaces import affine, principal_components, readable_components
from inherited_learned.data.episodes import distinct_rows


@dataclass(frozen=True, eq=False)
class Design:
    """Training features made ready once, for any number of labels."""

    mean: np.ndarray  # (features,)
    basis: np.ndarray  # (features, rank)
    variances: np.ndarray  # (rank,): along each axis before whitening, as a share of the largest
    rows: np.ndarray  # (distinct, rank + 1), ending in a column of ones
    codes: np.ndarray  # (steps,): each step's row

    @classmethod
    def of(cls, features: np.ndarray, *, whiten: bool) -> Self:
        """Centred and rotated to the principal axes, which changes no L2-penalised fit; and whitened if asked."""
        space = readable_components(features) if whiten else principal_components(features)
        basis = space.axes / np.sqrt(space.variances) if whiten else space.axes
        sample = features[:: max(len(features) // 4000, 1)]
        repetitive = len(distinct_rows(sample)[0]) < len(sample) / 2
        table, codes = distinct_rows(features) if repetitive else (features, np.arange(len(features)))
        shares = space.variances / space.variances.max(initial=0)
        return cls(space.mean, basis, shares, affine(table, space.mean, basis, intercept=True), codes)

    @property
    def rank(self) -> int:
        """The number of directions in which the features vary."""
        return self.basis.shape[1]

    def subset(self, steps: np.ndarray) -> Self:
        """The same axes, with some of the steps."""
        return replace(self, codes=self.codes[steps])

    def weighted(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each distinct (row, label) pair once, with its count."""
        width = labels.max() + 1
        pairs, counts = np.unique(self.codes * width + labels, return_counts=True)
        codes = pairs // width
        whole = np.array_equal(codes, np.arange(len(self.rows)))
        return self.rows if whole else self.rows[codes], pairs % width, counts
