"""Multinomial logistic regression, fitted to convergence.

Plain L-BFGS needs thousands of passes when classes are rare or nearly separable, as maze nodes are. Here it starts
from each class's own block of the Hessian, which brings that down to tens. On whitened axes each block is roughly a
multiple of the identity. That is tried first with few classes, and in a wide layer, whose blocks cost hundreds of
passes.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from inherited_learned.analysis.regression import WIDE
from inherited_learned.analysis.softmax_passes import AlongClasses, AlongRows, passes_over
from inherited_learned.kernels.softmax import divide_along, lower_squares, sampled_rows
from inherited_learned.models.fused import as_array, widened

_MAX_ITERATIONS = 500
# The rest set the speed of convergence, not its end point.
_HISTORY = 12
_REFRESH_EVERY = 15
_DRAWS_A_FEATURE = 12
_GROUP_TIGHTNESS = 0.6
_MAX_GROUPS = 16
_DAMPING = 8.0
_FEW_CLASSES, _CHEAP_STEPS, _CHEAP_REFRESH_EVERY = 12, 40, 5
_MOST_CHEAP_STEPS = 300
_BLOCK_COST = 40  # of measuring a block and finding its axes, in units of its width cubed

Direction = Callable[[Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class SoftmaxFit:
    """The weights that a fit ended with, and how it got there."""

    weights: np.ndarray  # (classes, features + 1); the last column is the intercept
    iterations: int
    converged: bool


def fit_softmax(
    design: np.ndarray,
    labels: np.ndarray,
    classes: int,
    penalty: float | np.ndarray,
    *,
    counts: np.ndarray | None = None,
    start: np.ndarray | None = None,
    tolerance: float = 2e-5,
    passes: AlongClasses | AlongRows | None = None,
) -> SoftmaxFit:
    """Minimise the summed cross-entropy plus `penalty / 2` times the squared weights, the intercepts excepted.

    `design` is `(rows, features + 1)` float32 and ends in a column of ones. `counts` says how often each row occurs.
    The penalty is one number, or one for each feature. Several fits to the same rows can share their `passes`.
    It stops once each of the last three steps, and the next, gains less than `tolerance` of a blind guess's loss.
    """
    repeats = torch.ones(len(labels)) if counts is None else torch.from_numpy(counts).float()
    penalties = torch.from_numpy(np.append(np.broadcast_to(penalty, design.shape[1] - 1), 0.0))
    design, labels = np.ascontiguousarray(design), np.ascontiguousarray(labels)
    passes = passes or passes_over(design, labels, as_array(repeats), classes)
    problem = _Problem(torch.from_numpy(design), torch.from_numpy(labels), repeats, penalties, passes)
    # From a cold start the curvature changes quickly, so it is soon measured again.
    refresh_at = 4 if start is None else 0
    if start is None:
        start = np.zeros((classes, design.shape[1]))
        start[:, -1] = np.log(np.bincount(labels, counts, minlength=classes) + 0.5)
    weights = torch.from_numpy(start).double()
    loss, gradient = problem.evaluate(weights)
    history: deque[_Move] = deque(maxlen=_HISTORY)
    recent, enough = deque([loss], maxlen=4), tolerance * np.log(max(classes, 2)) * float(repeats.sum())
    cheap_steps = _cheap_steps(len(design), design.shape[1], classes) if np.ndim(penalty) else 0
    curvature: _Curvature | _Diagonal
    for iteration in range(_MAX_ITERATIONS):
        if iteration < cheap_steps:
            if iteration % _CHEAP_REFRESH_EVERY == 0:
                curvature = problem.diagonal(weights)
        elif iteration % _REFRESH_EVERY == refresh_at or iteration == cheap_steps:
            curvature = problem.curvature(weights)
        direction = -_two_loop(gradient, history, curvature.inverse(gradient))
        promise = -float((gradient * direction).sum())
        if iteration >= 3 and promise < enough and recent[0] - loss < 3 * enough:
            return SoftmaxFit(weights.numpy(), iteration, converged=True)
        size = 1.0
        while not (trial := problem.evaluate(weights + size * direction))[0] < loss - 1e-4 * size * promise:
            size /= 3
            if not promise * size > 0.01 * enough:  # what is left to gain is lost in float32 rounding
                return SoftmaxFit(weights.numpy(), iteration, converged=bool(promise < 10 * enough))
        step, change = size * direction, trial[1] - gradient
        if (bend := float((step * change).sum())) > 0:
            history.append(_Move(step.numpy(), change.numpy(), bend))
        weights, (loss, gradient) = weights + step, trial
        recent.append(loss)
    return SoftmaxFit(weights.numpy(), _MAX_ITERATIONS, converged=False)


def _cheap_steps(rows: int, width: int, classes: int) -> int:
    """How many steps to take before the blocks are measured. In a wide layer, as many as cost what those would."""
    if width >= WIDE:
        return int(np.clip(_BLOCK_COST * width**2 / rows, _CHEAP_STEPS, _MOST_CHEAP_STEPS))
    return _CHEAP_STEPS if classes <= _FEW_CLASSES else 0


class _Move(NamedTuple):
    """An earlier step, and how it changed the gradient. In NumPy, whose small operations are several times quicker."""

    step: np.ndarray
    change: np.ndarray
    bend: float  # their inner product


def _two_loop(gradient: Tensor, history: deque[_Move], precondition: Direction) -> Tensor:
    """The L-BFGS estimate of the inverse Hessian, times `gradient`."""
    shares, rest = [], gradient.numpy()
    for step, change, bend in reversed(history):
        shares.append(np.vdot(step, rest) / bend)
        rest = rest - shares[-1] * change
    direction = precondition(torch.from_numpy(rest)).numpy()
    if history:
        _, change, bend = history[-1]
        direction *= bend / np.vdot(change, precondition(torch.from_numpy(change)).numpy())
    for (step, change, bend), share in zip(history, reversed(shares), strict=True):
        direction += (share - np.vdot(change, direction) / bend) * step
    return torch.from_numpy(direction)


@dataclass(frozen=True, eq=False)
class _Curvature:
    """A Hessian block for each class, and one for each group of classes that are confused with each other.

    Moving such a group together changes few predictions, so it has far less curvature than its members suggest.
    """

    groups: Tensor  # (groups, classes): how each group's step is shared among the classes
    values: Tensor  # (blocks, width)
    axes: Tensor  # (blocks, width, width), with an axis in each row

    def inverse(self, gradient: Tensor) -> Direction:
        # Whitened states have far outliers, whose logits an undamped step would overshoot. The damping fades with
        # the gradient.
        damped = self.values + _DAMPING * self._shares(gradient).norm(dim=1, keepdim=True)

        def apply(vector: Tensor) -> Tensor:
            steps = torch.zeros(damped.shape)
            divide_along(*map(as_array, (self.axes, damped, self._shares(vector), steps)))
            direction = steps[: len(vector)] + self.groups.T @ steps[len(vector) :].double()
            # Adding one vector to every class changes no prediction, so never move that way.
            return direction - direction.mean(dim=0)

        return apply

    def _shares(self, vector: Tensor) -> Tensor:
        return torch.cat([vector, self.groups @ vector]).float()


@dataclass(frozen=True, eq=False)
class _Diagonal:
    """The Hessian's diagonal, if each class's uncertain rows vary as much as all rows do."""

    values: Tensor  # (classes, width)

    def inverse(self, gradient: Tensor) -> Direction:
        def apply(vector: Tensor) -> Tensor:
            direction = vector / self.values
            return direction - direction.mean(dim=0)

        return apply


@dataclass(frozen=True, eq=False)
class _Problem:
    design: Tensor
    labels: Tensor
    counts: Tensor
    penalty: Tensor  # (features + 1,)
    passes: AlongClasses | AlongRows

    @cached_property
    def leverage(self) -> Tensor:
        return torch.linalg.vector_norm(self.design, dim=1).square_()

    @cached_property
    def sizes(self) -> Tensor:
        return self.counts * self.leverage

    @cached_property
    def picked(self) -> Tensor:
        width = self.design.shape[1]
        return widened(torch.zeros(_DRAWS_A_FEATURE * width, width))

    def evaluate(self, weights: Tensor) -> tuple[float, Tensor]:
        (loss, gradient), pull = self.passes.cross_entropy(weights), self.penalty * weights
        return loss + float((pull * weights).sum()) / 2, gradient + pull

    def diagonal(self, weights: Tensor) -> _Diagonal:
        chances = self.passes.chances(weights)
        spread = (chances * (1 - chances)) @ self.counts * len(weights) / max(len(weights) - 1, 1)
        return _Diagonal(spread[:, None] + self.penalty + 1e-6)

    def curvature(self, weights: Tensor) -> _Curvature:
        chances = self.passes.chances(weights)
        groups = _loose_groups(chances[:, ::4].contiguous(), self.counts[::4].contiguous())
        of_groups = groups.square() @ chances - (groups @ chances).square_()
        right = chances.gather(0, self.labels[None])
        of_classes = chances.addcmul_(chances, chances, value=-1)
        # A row whose own class looks unlikely has no local curvature, yet pulls hard. Use its secant instead.
        of_classes.scatter_(0, self.labels[None], (1 - right) ** 2 / (1e-6 - right.log()))
        blocks = torch.stack([self._block(row) for row in (*of_classes, *of_groups)])
        least = float(self.penalty[:-1].min()) if len(self.penalty) > 1 else 1.0
        blocks.diagonal(dim1=1, dim2=2).add_((self.penalty - least).clamp(min=0))
        values, axes = torch.linalg.eigh(blocks)
        values = values.clamp_(min=1e-6 * values[:, -1:]) + least
        return _Curvature(groups.double(), values, axes.mT.contiguous())

    def _block(self, spread: Tensor) -> Tensor:
        """The lower half of the sum over rows of spread × x xᵀ, from a sample that favours the largest terms."""
        width = self.design.shape[1]
        block, picked = torch.zeros(width, self.picked.shape[1]), self.picked.numpy()
        count = sampled_rows(*map(as_array, (self.design, spread, self.sizes, self.leverage)), picked)
        lower_squares(picked[:count], block.numpy())
        return block[:, :width]


def _loose_groups(chances: Tensor, counts: Tensor) -> Tensor:
    """(groups, classes) orthonormal rows: the flattest directions of the confusion between classes."""
    confusion = ((chances * counts) @ chances.T).double().fill_diagonal_(0)
    scale = (confusion.sum(dim=1) + 1e-9).rsqrt()
    tightness, vectors = torch.linalg.eigh(scale[:, None] * confusion * scale)
    loose = (vectors * scale[:, None])[:, tightness > _GROUP_TIGHTNESS].flip(1)[:, :_MAX_GROUPS]
    return torch.linalg.qr(loose)[0].T.float()
