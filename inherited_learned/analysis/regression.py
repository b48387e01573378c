"""The default probe for numbers and vectors: ridge regression on a whitened design."""

from dataclasses import dataclass

import numpy as np

from inherited_learned.analysis.probes import Design
from inherited_learned.analysis.subspaces import affine

_INNER_FOLDS = 5
_PENALTIES = 10.0 ** np.arange(3, -8.5, -0.5)  # a step, and strongest first, so that a tie goes to the simpler fit
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True, eq=False)
class RidgeProbe:
    mean: np.ndarray  # (features,)
    weights: np.ndarray  # (features, outputs)
    intercept: np.ndarray  # (outputs,)
    limits: tuple[np.ndarray, np.ndarray]  # the range of the training values
    penalty: float  # on the mean squared error

    def predict(self, features: np.ndarray) -> np.ndarray:
        """(steps, outputs). Whitened states have far outliers, and unclipped, one of them would set the whole score."""
        return np.clip(affine(features, self.mean, self.weights) + self.intercept, *self.limits)


def fit_ridge(design: Design, values: np.ndarray, episodes: np.ndarray, *, penalty: float | None = None) -> RidgeProbe:
    """`values` is `(steps, outputs)`. The penalty is chosen by cross-validation over whole training episodes."""
    names, index = np.unique(episodes, return_inverse=True)
    fold = (np.random.default_rng(0).permutation(len(names)) % _INNER_FOLDS)[index]
    centre = values.mean(axis=0)
    parts = [_moments(design, values - centre, np.flatnonzero(fold == k)) for k in np.unique(fold)]
    gram, cross = (np.sum(moments, axis=0) for moments in zip(*parts, strict=True))
    if penalty is None:
        errors = np.zeros(len(_PENALTIES))
        for held_gram, held_cross in parts if len(parts) > 1 else []:
            path = _path(gram - held_gram, cross - held_cross, _PENALTIES)
            errors += (path * (held_gram @ path - 2 * held_cross)).sum(axis=(1, 2))
        penalty = float(_PENALTIES[errors.argmin()])
    (weights,) = _path(gram, cross, np.array([penalty]))
    limits = values.min(axis=0), values.max(axis=0)
    return RidgeProbe(design.mean, design.basis @ weights[:-1], centre + weights[-1], limits, penalty)


def _moments(design: Design, values: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    width = design.rows.shape[1]
    gram, cross = np.zeros((width, width)), np.zeros((width, values.shape[1]))
    for start in range(0, len(steps), _ROWS_AT_ONCE):
        block = steps[start : start + _ROWS_AT_ONCE]
        rows = design.rows[design.codes[block]].astype(np.float64)
        gram += rows.T @ rows
        cross += rows.T @ values[block]
    return gram, cross


def _path(gram: np.ndarray, cross: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """(penalties, rank + 1, outputs). The last row is the intercept, which is not penalised."""
    count = gram[-1, -1]
    mean, level = gram[-1, :-1] / count, cross[-1] / count
    variances, axes = np.linalg.eigh(gram[:-1, :-1] / count - np.outer(mean, mean))
    along = axes.T @ (cross[:-1] / count - np.outer(mean, level))
    weights = axes @ (along / (variances.clip(min=0) + penalties[:, None])[:, :, None])
    return np.concatenate([weights, (level - mean @ weights)[:, None]], axis=1)
