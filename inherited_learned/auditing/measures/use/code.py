"""A label's code: how the states differ with its value, when all else that is known is the same."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from inherited_learned.analysis.patterns import CAUTION, Patterns, Term, fit_patterns, whitener
from inherited_learned.analysis.subspaces import principal_components
from inherited_learned.auditing.measures.use.context import CLASSES, POOLED, STRATA, TIME, Context, Variable

_UNIDENTIFIED = 0.02  # a feature of which the context leaves much less than this gets no pattern
_LEAST_VARIANCES = (1e-6, 2e-3, 1e-2)  # of the label's columns, its bumps and its products, for a direction to count
_MOST_PRODUCTS = 64
_RIDGE = 0.01


class Seen(NamedTuple):
    """Some steps, with all that the context explains taken out."""

    rows: np.ndarray
    label: np.ndarray  # (rows, columns)
    features: np.ndarray  # (rows, features), whitened
    states: np.ndarray  # (rows, axes)
    own_part: np.ndarray  # (rows, axes): what the features predict of those


@dataclass(frozen=True, eq=False)
class Code:
    """The label's features are its columns, its bumps, and the columns' products with the other labels.

    Attributes:
        variable: the label.
        context: what is held fixed.
        mixing: `(raw features, features)`, which whitens each of the three kinds, and takes out the earlier kinds.
        kinds: the features of each kind.
        axes: `(units, axes)`, the states' principal axes, along which the patterns are shrunk.
        patterns: from the features to the states along those axes.
        fitted: the training steps.
    """

    variable: Variable
    context: Context
    mixing: np.ndarray
    kinds: tuple[slice, ...]
    axes: np.ndarray
    patterns: Patterns
    fitted: Seen

    @classmethod
    def fit(cls, variable: Variable, context: Context, states: np.ndarray, rows: np.ndarray) -> Self:
        """From the `(rows, units)` states at some training steps."""
        raw, columns = _raw(variable, rows), _width(variable)
        axes = principal_components(context.centred(states, rows, STRATA)).axes.astype(np.float32)
        left, along = _beyond(context, raw, states, axes, rows)
        modulators = context.modulators(rows)
        free = _with_products(left, columns, modulators)
        whole = _with_products(raw - raw.mean(axis=0), columns, modulators)
        mixing, kinds = _mixing(free, whole - whole.mean(axis=0), (0, columns, raw.shape[1], free.shape[1]))
        features = free @ mixing
        patterns, residuals = fit_patterns(
            features, along, context.cells[rows], _terms(context, kinds), context.signs[rows], floor=_UNIDENTIFIED
        )
        fitted = Seen(rows, left[:, :columns], features, along, along - residuals)
        return cls(variable, context, mixing, kinds, axes, patterns, fitted)

    def seen(self, states: np.ndarray, rows: np.ndarray) -> Seen:
        """Of the `(rows, units)` states at other steps than it was fitted to."""
        left, along = _beyond(self.context, _raw(self.variable, rows), states, self.axes, rows)
        features = self._features(left, rows)
        own_part = self.patterns.predict(features, self.context.cells[rows])
        return Seen(rows, left[:, : _width(self.variable)], features, along, own_part)

    def changes(self, rows: np.ndarray, donors: np.ndarray) -> np.ndarray:
        """`(rows, features)`: how the features change when each step takes its donor's value."""
        return self._features(_raw(self.variable, donors) - _raw(self.variable, rows), rows)

    def shifts(self, changes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """`(rows, units)`: how the states change with that."""
        return self.patterns.predict(changes, self.context.cells[rows]) @ self.axes.T

    def regressed(self, values: np.ndarray, changes: np.ndarray, rows: np.ndarray) -> Patterns:
        """Any `(rows, units)` values as a function of the changes, with the code's own terms."""
        terms = [term._replace(caution=0) for term in self.patterns.terms]
        return fit_patterns(changes, values, self.context.cells[rows], terms, self.context.signs[rows])[0]

    def reader(self, states: np.ndarray) -> np.ndarray:
        """`(units, units)`: `difference @ reader` is the part of a difference between states that reads as the label.

        It is the Wiener filter (S + Σ)⁻¹S, with S the covariance of the label's part of the training `states`, and Σ
        that of the rest.
        """
        own = self.fitted.own_part.astype(np.float64) @ self.axes.T
        rest = states - own
        rest -= rest.mean(axis=0)
        signal, noise = own.T @ own, rest.T @ rest
        ridge = _RIDGE * min(np.trace(signal), np.trace(signal + noise) / len(signal)) or 1.0
        return np.linalg.solve(signal + noise + ridge * np.eye(len(signal)), signal).astype(np.float32)

    @cached_property
    def directions(self) -> np.ndarray:
        """`(columns, units)`: the linear pattern over all the cells, in the units of the user's label."""
        target, columns = self.variable.target, _width(self.variable)
        if not self.patterns.terms or self.patterns.terms[0].columns != self.kinds[0]:
            return np.zeros((columns, len(self.axes)))
        found = self.mixing[:columns, self.kinds[0]] @ self.patterns.slopes[0][0] @ self.axes.T
        return found / np.where(target.scale, target.scale, np.inf).reshape(-1, 1)

    def _features(self, raw: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return _with_products(raw, _width(self.variable), self.context.modulators(rows)) @ self.mixing


def _width(variable: Variable) -> int:
    return len(variable.target.classes) or variable.target.values.shape[1]


def _raw(variable: Variable, rows: np.ndarray) -> np.ndarray:
    return np.hstack([variable.columns(rows), variable.bumps(rows)])


def _beyond(
    context: Context, raw: np.ndarray, states: np.ndarray, axes: np.ndarray, rows: np.ndarray
) -> list[np.ndarray]:
    """What the context leaves of the label's raw features, and of the states along the axes."""
    along = context.centred(states, rows, POOLED) @ axes
    return np.hsplit(context.beyond(np.hstack([raw, along]), rows), [raw.shape[1]])


def _with_products(raw: np.ndarray, columns: int, modulators: np.ndarray) -> np.ndarray:
    if columns * modulators.shape[1] > _MOST_PRODUCTS:
        return raw
    products = raw[:, :columns, None] * modulators[:, None, :]
    return np.hstack([raw, products.reshape(len(raw), columns * modulators.shape[1])])


def _mixing(free: np.ndarray, whole: np.ndarray, edges: tuple[int, ...]) -> tuple[np.ndarray, tuple[slice, ...]]:
    """The kinds become uncorrelated in what the context leaves `free`, and white over the label's `whole` range."""
    identity, kinds = np.eye(edges[-1], dtype=np.float32), []
    mixing = identity[:, :0]
    for (first, last), least in zip(pairwise(edges), _LEAST_VARIANCES, strict=True):
        earlier = free @ mixing
        gram = earlier.T @ earlier + _UNIDENTIFIED * len(free) * np.eye(mixing.shape[1], dtype=np.float32)
        own = identity[:, first:last] - mixing @ np.linalg.solve(gram, earlier.T @ free[:, first:last])
        own = own @ whitener(whole @ own, least)
        kinds.append(slice(mixing.shape[1], mixing.shape[1] + own.shape[1]))
        mixing = np.hstack([mixing, own])
    return mixing, tuple(kinds)


def _terms(context: Context, kinds: tuple[slice, ...]) -> list[Term]:
    columns, bumps, products = kinds
    pooled = [Term(columns, POOLED, 1), Term(bumps, POOLED, CAUTION), Term(products, POOLED, CAUTION)]
    by_cell = context.terms(columns, (CLASSES, TIME, STRATA))
    return [*pooled, *by_cell, *context.terms(bumps, (CLASSES, TIME)), *context.terms(products, (CLASSES, TIME))]
