"""Episodes with their targets, made ready for a loss; and what a user's own loss is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from inherited_learned.errors import InputError
from inherited_learned.models.batch import Batch, Batcher
from inherited_learned.models.model import Model, Trace
from inherited_learned.models.whole import WholeNetwork


@dataclass(frozen=True, eq=False)
class Examples:
    """The loss is Σ w × cross-entropy over Σ w for classes, and Σ w (output − target)² over Σ w for amounts."""

    batcher: Batcher
    targets: Tensor  # (steps, outputs). For classes, a distribution times its step's weight; zeros if there are none.
    weights: Tensor  # (steps,) for classes, and (steps, outputs) for amounts

    @classmethod
    def of(cls, batcher: Batcher, outputs: int, distributions: np.ndarray | None = None) -> Self:
        """`distributions` stand in for the actions, as `(steps, outputs)` that are zero where those are not scored."""
        episodes = batcher.episodes
        if episodes.actions is None:
            targets, weights = np.zeros((episodes.steps, outputs)), np.zeros(episodes.steps)
        elif episodes.is_continuous:
            targets, weights = np.nan_to_num(episodes.actions), episodes.action_weights()
        else:
            weights = episodes.action_weights()
            targets = episodes.actions[:, None] == np.arange(outputs) if distributions is None else distributions
            targets = targets * weights[:, None]
        device = batcher.table.device
        return cls(batcher, *(torch.as_tensor(each, dtype=torch.float32, device=device) for each in (targets, weights)))

    @cached_property
    def counts(self) -> np.ndarray:
        """(episodes,): the sum of each one's weights."""
        by_step = self.weights.cpu().numpy().reshape(len(self.weights), -1).sum(axis=1, dtype=np.float64)
        return np.add.reduceat(by_step, self.batcher.episodes.offsets[:-1])

    def summed_loss(self, outputs: Tensor, rows: Tensor) -> Tensor:
        """Of the outputs at these flat steps, before it is divided by the weights."""
        targets = self.targets.index_select(0, rows)
        if self.batcher.episodes.is_continuous:
            return (self.weights.index_select(0, rows) * (outputs - targets).square()).sum()
        # Actions first: log_softmax is many times slower along a short last axis.
        return -(targets.T.contiguous() * outputs.T.contiguous().log_softmax(dim=0)).sum()


@dataclass(frozen=True, eq=False)
class ForwardPass:
    """One batch as the network has just run it, for a loss of your own. Tensors are `(batch, time, ...)`.

    Shorter episodes are padded with zeros at their end, which `mask` marks. Training makes it, and you read its
    properties.

    Examples:
        >>> def quiet(run: il.ForwardPass, penalty: float):
        ...     return run.loss + penalty * run.states[run.mask].square().mean()
    """

    _model: Model
    _examples: Examples
    _batch: Batch
    _trace: Trace

    @property
    def network(self) -> nn.Module:
        """That which is being trained, for a penalty on its weights."""
        return self._model.network if isinstance(self._model, WholeNetwork) else self._model

    @cached_property
    def mask(self) -> Tensor:
        """`(batch, time)`: true at the real steps."""
        return self._batch.padded(torch.ones_like(self._batch.rows, dtype=torch.bool))

    @cached_property
    def inputs(self) -> Tensor:
        """The observations, as flat rows."""
        return self._batch.padded(self._batch.table[self._batch.codes])

    @cached_property
    def outputs(self) -> Tensor:
        """The logits, or the amounts."""
        return self._batch.padded(self._trace.logits)

    @cached_property
    def states(self) -> Tensor:
        """Those that the audit reads."""
        if not self._trace.states.shape[1]:
            raise InputError("The loss cannot be given this layer's states. As `layer`, name a plain submodule.")
        return self._batch.padded(self._trace.states)

    @cached_property
    def targets(self) -> Tensor:
        """The episodes' actions: `(batch, time)` classes with −1 for none, or `(batch, time, outputs)` amounts."""
        episodes = self._examples.batcher.episodes
        return self._of_steps(np.nan_to_num(episodes.require_actions()))

    @cached_property
    def weights(self) -> Tensor:
        """In the shape of `targets`, with 0 where there is none."""
        return self._of_steps(self._examples.batcher.episodes.action_weights())

    @cached_property
    def labels(self) -> dict[str, Tensor]:
        """Those that are numbers, as floats with NaN for their gaps."""
        labels = self._examples.batcher.episodes.labels.items()
        return {name: self._of_steps(each).float() for name, each in labels if each.dtype.kind in "biuf"}

    @cached_property
    def loss(self) -> Tensor:
        """The usual one: the weighted mean cross-entropy in nats, or squared error."""
        self._examples.batcher.episodes.require_actions()
        rows = self._batch.rows
        return self._examples.summed_loss(self._trace.logits, rows) / self._examples.weights[rows].sum().clamp(
            min=1e-30
        )

    def _of_steps(self, values: np.ndarray) -> Tensor:
        rows = self._batch.rows
        return self._batch.padded(torch.from_numpy(values[rows.cpu().numpy()]).to(rows.device))


Loss = Callable[[ForwardPass], Tensor]  # a user's own: one number, the mean over the batch
