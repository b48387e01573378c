"""Any scikit-learn estimator as a probe."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.base import clone
from sklearn.multioutput import MultiOutputRegressor

from inherited_learned.analysis.probes import over_all_classes

_LEAST_PROBABILITY = 1e-4  # that a classifier is taken to mean when it says 0
_LOG_FACTORS = (-6.0, 4.0)


class EstimatorProbe(NamedTuple):
    """A fitted estimator."""

    predict: Callable[[Any], np.ndarray]  # from features to `(steps, classes)` probabilities, or `(steps, columns)`
    inner_loss: float  # on the training steps that were set aside, as a share of that at chance


def fit_estimator(
    estimator: Any, features: Any, values: np.ndarray, classes: int, is_judged: np.ndarray
) -> EstimatorProbe:
    """`classes` is 0 for amounts. It is fitted to all the rows, after a first fit without those that are judged.

    A classifier is scored by its probabilities, and many are far too sure. So its logits are multiplied by the one
    factor that suits the judged rows best.
    """
    has_both_parts = is_judged.any() and (~is_judged).any() and np.ptp(values[~is_judged], axis=0).any()
    if not classes:
        inner_loss = 1.0
        if has_both_parts:
            errors = _regressed(estimator, features[~is_judged], values[~is_judged])(features[is_judged])
            at_chance = np.square(values[is_judged] - values[~is_judged].mean(axis=0)).sum()
            inner_loss = float(np.square(errors - values[is_judged]).sum() / (at_chance or 1))
        return EstimatorProbe(_regressed(estimator, features, values), inner_loss)
    factor, inner_loss = 1.0, 1.0
    if has_both_parts:
        factor, inner_loss = _confidence(estimator, features, values, is_judged)
    fitted = clone(estimator).fit(features, values)

    def predict(unseen: Any) -> np.ndarray:
        chances = softmax(factor * _logits(fitted, unseen), axis=1).astype(np.float32)
        return over_all_classes(chances, fitted.classes_, classes, len(values))

    return EstimatorProbe(predict, inner_loss)


def _regressed(estimator: Any, features: Any, values: np.ndarray) -> Callable[[Any], np.ndarray]:
    """Its predictions are kept within the range of the training values, as the default probe's are."""
    if values.shape[1] == 1:
        fitted = clone(estimator).fit(features, values[:, 0])
    else:
        fitted = MultiOutputRegressor(estimator).fit(features, values)
    return lambda unseen: fitted.predict(unseen).reshape(-1, values.shape[1]).clip(values.min(0), values.max(0))


def _confidence(estimator: Any, features: Any, labels: np.ndarray, is_judged: np.ndarray) -> tuple[float, float]:
    """The best factor on the logits, and the loss with it."""
    fitted = clone(estimator).fit(features[~is_judged], labels[~is_judged])
    rows = np.flatnonzero(is_judged & np.isin(labels, fitted.classes_))
    if not len(rows):
        return 1.0, 1.0
    logits, truth = _logits(fitted, features[rows]), np.searchsorted(fitted.classes_, labels[rows])
    # One imagined step of doubt keeps a few rows that are all right from asking for certainty.
    wanted = (len(rows) * np.eye(logits.shape[1])[truth] + 1 / logits.shape[1]) / (len(rows) + 1)
    best = minimize_scalar(
        lambda log_factor: -(wanted * log_softmax(np.exp(log_factor) * logits, axis=1)).sum(),
        bounds=_LOG_FACTORS,
        method="bounded",
    )
    shares = np.bincount(labels) / len(labels)
    return float(np.exp(best.x)), float(best.fun / -np.log(shares[labels[rows]]).sum())


def _logits(fitted: Any, features: Any) -> np.ndarray:
    """(steps, the classes that it met)."""
    if hasattr(fitted, "predict_proba"):
        return np.log(fitted.predict_proba(features).astype(np.float64).clip(min=_LEAST_PROBABILITY))
    if hasattr(fitted, "decision_function"):
        margins = fitted.decision_function(features).astype(np.float64)
        return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
    return (fitted.predict(features)[:, None] == fitted.classes_).astype(np.float64)
