"""Training on choices. An epoch is a fixed number of updates, so that its length does not depend on the data's."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from inherited_learned.data.episodes import Episodes
from inherited_learned.models.batch import Batch, Batcher
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.models.disrnn_subjects import owners_of, with_embeddings
from inherited_learned.models.model import Model, Trace
from inherited_learned.models.replay import replay
from inherited_learned.tasks.choices.settings import ChoiceTraining
from inherited_learned.tasks.choices.signals import Signal
from inherited_learned.training.examples import Examples
from inherited_learned.training.loop import Losses, Metrics, Objective, begin_annealed, clip_norm
from inherited_learned.training.supervised import Lesson, lesson_losses
from inherited_learned.training.targets import score_actions


@dataclass(frozen=True)
class Phase:
    """A stretch of training on one set of episodes, with a cosine schedule and a fresh optimiser."""

    epochs: range  # counted from the start of the run
    lr: float
    episodes: Callable[[], Episodes]  # called only if the phase is reached
    signal: Signal | None = None
    is_judged: bool = True  # by any inner held-out episodes
    path_scale: float = 1.0  # multiplies a DisRNN's penalties


Judge = Callable[[Phase, int], Metrics]  # is called after so many epochs, and may change the weights


class ChoiceObjective(Objective[Model, ChoiceTraining]):
    """The cross-entropy of the choices, in whole episodes that are drawn with replacement, through each phase."""

    is_in_bits = True

    def __init__(
        self,
        model: Model,
        settings: ChoiceTraining,
        phases: Sequence[Phase],
        validation: Episodes,
        judge: Judge | None = None,
    ) -> None:
        super().__init__(model, settings)
        self._phases, self._held_out, self._judge = phases, Batcher.of(validation, model.device), judge
        self._phase: Phase | None = None

    @property
    def epochs(self) -> int:
        """Of all the phases."""
        return self._phases[-1].epochs.stop

    def begin_epoch(self, optimizer: torch.optim.Optimizer, epoch: int) -> Metrics:
        """Only a run's first phase has a warm-up."""
        phase = self._phase_of(epoch)
        if phase is not self._phase:
            self._enter(phase)
        first = phase.epochs.start
        return begin_annealed(self.model, optimizer, phase.lr, epoch - first, len(phase.epochs), is_first=not first)

    def batches(self, epoch: int, rng: np.random.Generator) -> Iterator[Lesson]:
        """`epoch_steps` of them."""
        shape = self.settings.epoch_steps, self.settings.batch_size
        return (Lesson(self._examples, chosen) for chosen in rng.integers(len(self._examples.counts), size=shape))

    def backward(self, batch: Lesson) -> Losses:
        """Through whole episodes."""
        losses = lesson_losses(self._trained, batch, None)
        clip_norm(self.model, self.settings.clip_norm)
        return losses

    def end_epoch(self, epoch: int) -> Metrics:
        """What the judge says, and a DisRNN's open latents."""
        phase = self._phase_of(epoch)
        metrics = self._judge(phase, epoch + 1) if self._judge and phase.is_judged else {}
        return metrics | ({"disrnn/open_latents": self.model.open_latents} if isinstance(self.model, DisRNN) else {})

    def validates(self, epoch: int) -> bool:
        """Also at the end of each phase."""
        return super().validates(epoch) or epoch + 1 == self._phase_of(epoch).epochs.stop

    def validate(self) -> Metrics:
        """The fit to the held-out choices."""
        return score_choices(self.model, self._held_out)

    def _phase_of(self, epoch: int) -> Phase:
        return next(phase for phase in self._phases if epoch in phase.epochs)

    def _enter(self, phase: Phase) -> None:
        model, episodes = self.model, phase.episodes()
        self._phase, self._trained = phase, model
        self._examples = Examples.of(Batcher.of(episodes, model.device), model.actions)
        if isinstance(model, DisRNN):
            model.path_scale = phase.path_scale
            if phase.signal or model.subject_size:
                self._trained = Personalised(model, episodes, phase.signal)


class Personalised(Model):
    """A DisRNN with what its loss needs besides the observations: whose each step is, and the signal there."""

    def __init__(self, network: DisRNN, episodes: Episodes, signal: Signal | None) -> None:
        super().__init__(network.hidden_size, network.actions)
        self.network = network
        self.owners = torch.from_numpy(owners_of(network, episodes)[episodes.episode_index]).to(network.device)
        self.signal = signal and [torch.from_numpy(part).to(network.device) for part in signal]

    def penalised(self, batch: Batch, carry: torch.Tensor | None = None) -> tuple[Trace, torch.Tensor | None]:
        """The penalty includes that of the embedding, and the signal's loss."""
        network, extra = self.network, self.network.initial.new_zeros(())
        if network.subjects is not None:
            batch, extra = network.embedded(batch, self.owners.index_select(0, batch.rows))
        trace, penalty = network.penalised(batch, carry)
        if self.signal:
            outcomes, values = (part.index_select(0, batch.rows) for part in self.signal)
            inputs = torch.cat([network.with_subject(trace.states, batch), outcomes], dim=1)
            if len(known := values.isfinite().nonzero()[:, 0]):
                extra = extra + network.signal_loss(inputs.index_select(0, known), values.index_select(0, known))
        return trace, extra if penalty is None else penalty + extra


def likelihood(probabilities: np.ndarray, episodes: Episodes) -> float:
    """The normalised likelihood: the geometric mean of the probabilities of the scored choices."""
    return math.pow(2, score_actions(probabilities, episodes.require_actions()).ll_bits)


def predicted_choices(model: Model, batcher: Batcher) -> np.ndarray:
    """(trials, responses): the network's probabilities, with the participants' embeddings if it has any."""
    episodes = with_embeddings(model, batcher.episodes)
    return replay(model, batcher if episodes is batcher.episodes else episodes).probabilities


def score_choices(model: Model, batcher: Batcher) -> dict[str, float]:
    """The network's log-likelihood, accuracy and normalised likelihood."""
    score = score_actions(predicted_choices(model, batcher), batcher.episodes.require_actions())
    return score._asdict() | {"likelihood": math.pow(2, score.ll_bits)}
