"""Multinomial logistic regression, fitted to convergence.

Plain L-BFGS needs thousands of passes when classes are rare or nearly separable, as maze nodes are. Here it starts
from each class's own block of the Hessian, which brings that down to tens.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

_ROWS_AT_ONCE = 1024  # keeps a block of logits in cache between the forward and backward products
_LOWEST_LOGIT = -30.0  # products of anything smaller become denormal, and a hundred times slower
_MAX_ITERATIONS = 500
# The next six set the speed of convergence, not its end point.
_HISTORY = 12
_REFRESH_EVERY = 15
_DRAWS_A_FEATURE = 12
_GROUP_TIGHTNESS = 0.6
_MAX_GROUPS = 16
_DAMPING = 8.0

Direction = Callable[[Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class SoftmaxFit:
    weights: np.ndarray  # (classes, features + 1); the last column is the intercept
    iterations: int
    converged: bool


def fit_softmax(
    design: np.ndarray,
    labels: np.ndarray,
    classes: int,
    penalty: float,
    *,
    counts: np.ndarray | None = None,
    start: np.ndarray | None = None,
    tolerance: float = 2e-5,
) -> SoftmaxFit:
    """Minimise the summed cross-entropy plus `penalty / 2` times the squared weights, the intercepts excepted.

    `design` is `(rows, features + 1)` float32 and ends in a column of ones. `counts` says how often each row occurs.
    It stops once each of the last three steps, and the next, gains less than `tolerance` of a blind guess's loss.
    """
    repeats = torch.ones(len(labels)) if counts is None else torch.from_numpy(counts).float()
    problem = _Problem(torch.from_numpy(design), torch.from_numpy(labels), repeats, penalty)
    # From a cold start the curvature changes quickly, so it is soon measured again.
    refresh_at = 4 if start is None else 0
    if start is None:
        start = np.zeros((classes, design.shape[1]))
        start[:, -1] = np.log(np.bincount(labels, counts, minlength=classes) + 0.5)
    weights = torch.from_numpy(start).double()
    loss, gradient = problem.evaluate(weights)
    history: deque[tuple[Tensor, Tensor]] = deque(maxlen=_HISTORY)
    recent, enough = deque([loss], maxlen=4), tolerance * np.log(max(classes, 2)) * float(repeats.sum())
    for iteration in range(_MAX_ITERATIONS):
        if iteration % _REFRESH_EVERY == refresh_at or iteration == 0:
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
        if (step * change).sum() > 0:
            history.append((step, change))
        weights, (loss, gradient) = weights + step, trial
        recent.append(loss)
    return SoftmaxFit(weights.numpy(), _MAX_ITERATIONS, converged=False)


def _two_loop(gradient: Tensor, history: deque[tuple[Tensor, Tensor]], precondition: Direction) -> Tensor:
    """The L-BFGS estimate of the inverse Hessian, times `gradient`."""
    shares = []
    for step, change in reversed(history):
        shares.append((step * gradient).sum() / (step * change).sum())
        gradient = gradient - shares[-1] * change
    direction = precondition(gradient)
    if history:
        step, change = history[-1]
        direction *= (step * change).sum() / (change * precondition(change)).sum()
    for (step, change), share in zip(history, reversed(shares), strict=True):
        direction += (share - (change * direction).sum() / (step * change).sum()) * step
    return direction


@dataclass(frozen=True, eq=False)
class _Curvature:
    """A Hessian block for each class, and one for each group of classes that are confused with each other.

    Moving such a group together changes few predictions, so it has far less curvature than its members suggest.
    """

    moves: Tensor  # (blocks, classes): how each block's step is shared among the classes
    values: Tensor  # (blocks, width)
    axes: Tensor  # (blocks, width, width)

    def inverse(self, gradient: Tensor) -> Direction:
        # Whitened states have far outliers, whose logits an undamped step would overshoot. The damping fades with
        # the gradient.
        damped = self.values + _DAMPING * (self.moves @ gradient).float().norm(dim=1, keepdim=True)

        def apply(vector: Tensor) -> Tensor:
            along = ((self.moves @ vector).float()[:, None] @ self.axes) / damped[:, None]
            direction = self.moves.T @ (along @ self.axes.mT)[:, 0].double()
            # Adding one vector to every class changes no prediction, so never move that way.
            return direction - direction.mean(dim=0)

        return apply


@dataclass(frozen=True, eq=False)
class _Problem:
    design: Tensor
    labels: Tensor
    counts: Tensor
    penalty: float

    @cached_property
    def leverage(self) -> Tensor:
        return torch.linalg.vector_norm(self.design, dim=1).square_()

    def blocks(self, weights: Tensor) -> Iterator[tuple[slice, Tensor]]:
        """Logits as `(classes, rows)`, so that reductions run along the long axis, with their maximum at zero."""
        single = weights.float()
        for start in range(0, len(self.labels), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            logits = single @ self.design[rows].T
            yield rows, logits.sub_(logits.amax(dim=0))

    def evaluate(self, weights: Tensor) -> tuple[float, Tensor]:
        gradient = self.penalty * weights
        gradient[:, -1] = 0
        loss = float((gradient * weights).sum()) / 2
        for rows, logits in self.blocks(weights):
            labels, counts = self.labels[None, rows], self.counts[rows]
            right = logits.gather(0, labels)[0]
            total = logits.clamp_(min=_LOWEST_LOGIT).exp_().sum(dim=0)
            loss += float(((total.log() - right) * counts).sum(dtype=torch.float64))
            gradient += logits.mul_(counts / total).scatter_add_(0, labels, -counts[None]) @ self.design[rows]
        return loss, gradient

    def curvature(self, weights: Tensor) -> _Curvature:
        chances = torch.empty(len(weights), len(self.labels))
        for rows, logits in self.blocks(weights):
            chances[:, rows] = logits.clamp_(min=_LOWEST_LOGIT).exp_().div_(logits.sum(dim=0))
        groups = _loose_groups(chances[:, ::4], self.counts[::4])
        of_groups = groups.square() @ chances - (groups @ chances).square_()
        right = chances.gather(0, self.labels[None])
        of_classes = chances.addcmul_(chances, chances, value=-1)
        # A row whose own class looks unlikely has no local curvature, yet pulls hard. Use its secant instead.
        of_classes.scatter_(0, self.labels[None], (1 - right) ** 2 / (1e-6 - right.log()))
        values, axes = torch.linalg.eigh(torch.stack([self._block(row) for row in (*of_classes, *of_groups)]))
        values = values.clamp_(min=1e-6 * values[:, -1:]) + self.penalty
        return _Curvature(torch.cat([torch.eye(len(weights)), groups]).double(), values, axes)

    def _block(self, spread: Tensor) -> Tensor:
        """The sum over rows of spread × x xᵀ, from an evenly spaced sample that favours the largest terms."""
        cumulative = (spread.clamp(min=0) * self.counts * self.leverage).cumsum(dim=0, dtype=torch.float64)
        draws = _DRAWS_A_FEATURE * self.design.shape[1]
        share = float(cumulative[-1]) / draws
        marks = (torch.arange(draws, dtype=torch.float64) + 0.5) * share
        drawn = torch.searchsorted(cumulative, marks).clamp_(max=len(spread) - 1)
        drawn, times = drawn.unique_consecutive(return_counts=True)
        picked = self.design[drawn].mul_((times / self.leverage[drawn]).sqrt_()[:, None])
        return picked.T @ picked * share


def _loose_groups(chances: Tensor, counts: Tensor) -> Tensor:
    """(groups, classes) orthonormal rows: the flattest directions of the confusion between classes."""
    confusion = ((chances * counts) @ chances.T).double().fill_diagonal_(0)
    scale = (confusion.sum(dim=1) + 1e-9).rsqrt()
    tightness, vectors = torch.linalg.eigh(scale[:, None] * confusion * scale)
    loose = (vectors * scale[:, None])[:, tightness > _GROUP_TIGHTNESS].flip(1)[:, :_MAX_GROUPS]
    return torch.linalg.qr(loose)[0].T.float()
