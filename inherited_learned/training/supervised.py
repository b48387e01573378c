"""Supervised training on episodes, by the usual loss or a user's own."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from inherited_learned.data.episodes import Episodes
from inherited_learned.models.batch import Batcher
from inherited_learned.models.model import Model
from inherited_learned.models.replay import replay
from inherited_learned.training.examples import Examples, ForwardPass, Loss
from inherited_learned.training.loop import Losses, Metrics, Objective, clip_norm
from inherited_learned.training.settings import TrainSettings
from inherited_learned.training.targets import score_outputs

Score = Callable[[np.ndarray, Episodes], float]  # a task's own, of the flat outputs on some episodes
_VALIDATED_AT_ONCE = 256  # episodes, for a user's loss


class Lesson(NamedTuple):
    """The episodes of one update."""

    examples: Examples
    chosen: np.ndarray


class Supervised(Objective[Model, TrainSettings]):
    """An epoch is one pass through the training episodes, in a new order."""

    def __init__(
        self,
        model: Model,
        settings: TrainSettings,
        episodes: Episodes,
        validation: Episodes,
        *,
        distributions: np.ndarray | None = None,
        loss: Loss | None = None,
        score: Score | None = None,
    ) -> None:
        """`distributions` are as in `Examples.of`, and `score` gives `val/score`."""
        super().__init__(model, settings)
        self.is_in_bits = not (episodes.is_continuous or loss)
        self._episodes, self._distributions, self._validation = episodes, distributions, validation
        self._loss, self._score = loss, score

    def batches(self, epoch: int, rng: np.random.Generator) -> Iterator[Lesson]:
        """Of `batch_size` sequences."""
        order, size = rng.permutation(len(self._examples.batcher.episodes)), self.settings.batch_size
        for chosen in np.split(order, range(size, len(order), size)):
            yield Lesson(self._examples, chosen)

    def backward(self, batch: Lesson) -> Losses:
        """Through each chunk in turn."""
        losses = lesson_losses(self.model, batch, self.settings.chunk_length, self._loss)
        clip_norm(self.model, self.settings.clip_norm)
        return losses

    def validate(self) -> Metrics:
        """The fit to the actions, the task's own score and a user's own loss, as far as there are any."""
        outputs, metrics = replay(self.model, self._held_out).outputs, Metrics()
        if self._validation.actions is not None:
            metrics |= score_outputs(outputs, self._validation)
        if self._score:
            metrics["score"] = self._score(outputs, self._validation)
        if self._loss:
            metrics["loss"] = self._held_out_loss()
        return metrics

    @cached_property
    def _examples(self) -> Examples:
        batcher = Batcher.of(self.settings.sequences(self._episodes), self.model.device)
        return Examples.of(batcher, self.model.actions, self._distributions)

    @cached_property
    def _held_out(self) -> Batcher:
        return Batcher.of(self.settings.sequences(self._validation), self.model.device)

    @torch.no_grad()
    def _held_out_loss(self) -> float:
        examples, count = Examples.of(self._held_out, self.model.actions), len(self._held_out.episodes)
        parts = np.array_split(np.arange(count), -(-count // _VALIDATED_AT_ONCE))
        with self.model.analysed():
            losses = [
                lesson_losses(self.model, Lesson(examples, each), self.settings.chunk_length, self._loss)
                for each in parts
            ]
        return sum(each.total for each in losses) / sum(each.weight for each in losses)


def lesson_losses(model: Model, lesson: Lesson, chunk_length: int | None, own: Loss | None = None) -> Losses:
    """A batch's loss and penalty. Unless gradients are off, it also adds those of their mean to the parameters'.

    The state goes on from one chunk to the next, and the gradient stops at its edge. A user's `own` loss is called for
    each chunk, which counts by its steps.
    """
    examples, chosen = lesson
    lengths = examples.batcher.episodes.lengths[chosen]
    longest, steps = int(lengths.max()), int(lengths.sum())
    count = steps if own else float(examples.counts[chosen].sum())
    chunk_length = chunk_length if chunk_length and model.has_carry else longest
    carry, total, charged = None, 0.0, 0.0
    for start in range(0, longest, chunk_length):
        batch = examples.batcher.batch(chosen, start, start + chunk_length)
        trace, penalty = model.penalised(batch, carry)
        if own:
            loss = len(batch.rows) * own(ForwardPass(model, examples, batch, trace))
        else:
            loss = examples.summed_loss(trace.logits, batch.rows)
        if penalty is not None and model.averages_penalty:
            penalty = penalty * (count / steps)
        if torch.is_grad_enabled():
            (loss if penalty is None else loss + penalty).backward(loss.new_tensor(1 / (count or 1)))
        carry, total = trace.carry.detach(), total + loss.item()
        charged += 0 if penalty is None else penalty.item()
    return Losses(total, charged, count)
