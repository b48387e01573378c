"""Passes over the rows of a softmax regression, by whichever kernels suit its number of classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from inherited_learned.kernels import few_classes, softmax
from inherited_learned.kernels.arithmetic import BLOCK
from inherited_learned.kernels.few_classes import PANEL
from inherited_learned.models.fused import widened

MOST_ALONG_ROWS = 12  # classes; beyond this, laying the classes along the lanes is faster
_ROWS_AT_ONCE = 64 * BLOCK  # are summed in float32


@dataclass(frozen=True, eq=False)
class AlongClasses:
    """For many classes. Weights are `(classes, width)` float64 here and below."""

    design: np.ndarray
    labels: np.ndarray
    counts: np.ndarray

    def cross_entropy(self, weights: Tensor) -> tuple[float, Tensor]:
        """Summed over the rows, with its gradient."""
        loss, gradient, laid = 0.0, torch.zeros_like(weights), self._laid_out(weights)
        part = torch.empty(laid[0].shape)
        for start in range(0, len(self.labels), _ROWS_AT_ONCE):
            rows = (array[start : start + _ROWS_AT_ONCE] for array in (self.design, self.labels, self.counts))
            loss += softmax.cross_entropy(*rows, *laid, part.numpy())
            gradient += part.T[: len(weights)]
        return loss, gradient

    def chances(self, weights: Tensor) -> Tensor:
        """(classes, rows)."""
        chances = torch.empty(len(weights), len(self.labels))
        softmax.chances_by_class(self.design, *self._laid_out(weights), chances.numpy())
        return chances

    @staticmethod
    def _laid_out(weights: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """The weights as the kernels take them, and scratch space."""
        laid = widened(weights.float().T).contiguous()
        laid[-1, len(weights) :] = -1e30
        return laid.numpy(), torch.empty(BLOCK, laid.shape[1]).numpy()


@dataclass(frozen=True, eq=False)
class AlongRows:
    """For few classes."""

    panels: np.ndarray
    labels: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, design: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> Self:
        """With a copy of the design, cut into panels."""
        panels = torch.empty(-(-len(design) // PANEL), design.shape[1], PANEL).numpy()  # which PyTorch aligns
        few_classes.fill_panels(design, panels)
        return cls(panels, labels, np.pad(counts, (0, -len(counts) % PANEL))[None])

    def cross_entropy(self, weights: Tensor) -> tuple[float, Tensor]:
        """Summed over the rows, with its gradient."""
        gradient = np.zeros(weights.shape)
        loss = few_classes.cross_entropy(self.panels, self.labels, self.counts, *self._laid_out(weights), gradient[1:])
        gradient[0] = -gradient.sum(axis=0)
        return loss, torch.from_numpy(gradient)

    def chances(self, weights: Tensor) -> Tensor:
        """(classes, rows)."""
        chances = torch.empty(len(weights), self.counts.size)
        few_classes.chances_by_class(self.panels, *self._laid_out(weights), chances.numpy())
        return chances[:, : len(self.labels)]

    @staticmethod
    def _laid_out(weights: Tensor) -> tuple[np.ndarray, ...]:
        """The weights as the kernels take them, and scratch space."""
        relative = np.ascontiguousarray((weights[1:] - weights[0]).numpy(), dtype=np.float32)
        return relative, *(torch.empty(rows, PANEL).numpy() for rows in (len(weights), 3))


def passes_over(design: np.ndarray, labels: np.ndarray, counts: np.ndarray, classes: int) -> AlongClasses | AlongRows:
    """`design` is float32."""
    design, labels = np.ascontiguousarray(design), np.ascontiguousarray(labels)
    counts = np.ascontiguousarray(counts, dtype=np.float32)
    return (AlongRows.of if 1 < classes <= MOST_ALONG_ROWS else AlongClasses)(design, labels, counts)
