"""The disentangled RNN of Miller et al. (2023), with the choice bottleneck that Zhu and Kimmel use."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
import torch
from pydantic import AfterValidator
from torch import Tensor, nn

from inherited_learned.components.options import Count, FromZero, Options, Positive, Rule, Share, whole
from inherited_learned.errors import InputError
from inherited_learned.kernels.disrnn import CAP
from inherited_learned.models import disrnn_fused
from inherited_learned.models.batch import Batch
from inherited_learned.models.disrnn_layers import Bottleneck, Embeddings, ResidualNetworks
from inherited_learned.models.model import Model, StateEdit, Trace

OPEN_BELOW = 0.5  # a channel whose sigma is lower counts as open


_Layers = Annotated[int, whole(0, 12)]
_Width = Annotated[int, whole(1, 128)]


def _rising(scales: list[float]) -> list[float]:
    if len(distinct := sorted(set(scales))) < 2:
        raise ValueError
    return distinct


_Path = Annotated[
    list[Positive], AfterValidator(_rising), Rule("a list in brackets of two or more different numbers above 0")
]


class DisRNNSettings(Options):
    """The sizes are the paper's. It does not give the rest."""

    hidden_size: _Width = 10  # latents
    update_layers: _Layers = 4
    update_width: _Width = 20
    choice_layers: _Layers = 3
    choice_width: _Width = 16
    latent_penalty: FromZero = 1e-3
    update_penalty: FromZero = 1e-3
    choice_penalty: FromZero = 1e-3
    penalty_scale: FromZero = 1.0  # multiplies the three above
    l2: FromZero = 1e-5  # of the hidden layers' weights
    warmup: Share = 0.2  # the share of the epochs that run with no noise and no penalty
    subject_size: Annotated[int, whole(1, 16)] | None = None  # of each participant's embedding
    signal_weight: Positive | None = None  # of the signal's error in the loss; 1 if not set
    penalty_path: _Path | None = None  # multiples of the penalties, of which inner held-out data picks one
    path_epochs: Count | None = None  # for each multiple after the first

    def require_plain(self) -> None:
        """Refuse the keys that only a choice task can serve."""
        for key in ("subject_size", "signal_weight", "penalty_path", "path_epochs"):
            if getattr(self, key) is not None:
                raise InputError(f"architecture.{key} is for choice tasks, such as env=choices. Drop it.")


class DisRNN(Model):
    """Its states are the latents. It is noisy only in training mode, and not while `noiseless` is set.

    With a `subject_size`, each observation ends in the participant's embedding, which every network may read.
    """

    keeps_its_noise = False  # its bottlenecks' noise is a penalty, and its latents are read without it
    cpu_reason = "a DisRNN's many small steps suit a CPU"

    def __init__(self, features: int, actions: int, settings: DisRNNSettings) -> None:
        super().__init__(settings.hidden_size, actions)
        self.settings, self.noiseless, latents = settings, False, settings.hidden_size
        self.subject_size = settings.subject_size or 0
        self.path_scale = 1.0  # the multiple of the penalties at the present stage of a path
        reads = latents + self.subject_size
        self.initial = nn.Parameter(0.2 * torch.rand(latents) - 0.1)
        self.update = ResidualNetworks(latents, features + reads, settings.update_width, settings.update_layers, 2)
        self.latent = Bottleneck(latents, gain=False)
        self.choice = ResidualNetworks(1, reads, settings.choice_width, settings.choice_layers, actions)
        self.subjects: Embeddings | None = None
        self.signal: ResidualNetworks | None = None

    def add_subjects(self, names: Sequence[str]) -> None:
        """Give each of these participants an embedding to learn."""
        self.subjects = Embeddings(names, self.subject_size)

    def add_signal_head(self, outcomes: int) -> None:
        """A head of an update network's size. It reads what the choice network does, and the trial's own outcomes."""
        inputs = self.hidden_size + self.subject_size + outcomes
        self.signal = ResidualNetworks(1, inputs, self.settings.update_width, self.settings.update_layers, 1)

    @property
    def noisy(self) -> bool:
        """Whether the bottlenecks add their noise now."""
        return self.training and not self.noiseless

    @property
    def order(self) -> np.ndarray:
        """The latents from the most open to the most closed. Results number them so, from 1."""
        return self.latent.sigma.detach().cpu().argsort(stable=True).numpy()

    @property
    def open_latents(self) -> int:
        """How many have a sigma below `OPEN_BELOW`."""
        return int((self.latent.sigma < OPEN_BELOW).sum())

    def initial_carry(self, sequences: int) -> Tensor:
        """The learned initial latents."""
        return self.initial.expand(sequences, -1)

    def run(self, batch: Batch, carry: Tensor) -> tuple[Tensor, Tensor]:
        """The latents after each trial's update."""
        return self._scan(batch, carry, self._jitter(len(batch.codes), self.latent))

    def read_out(self, states: Tensor) -> Tensor:
        """By the choice network, behind its own bottleneck. It needs any embedding after the states."""
        return self._head(self.choice, states)

    def forward(self, batch: Batch, carry: Tensor | None = None) -> Trace:
        """Run whole sequences."""
        states, carry = self.run(batch, self.carry_for(batch, carry))
        return Trace(states, self.read_out(self.with_subject(states, batch)), carry)

    def step(self, batch: Batch, carry: Tensor | None = None, lesion: StateEdit | None = None) -> Trace:
        """A lesion leaves the embedding as it is."""
        states = self.run(batch, self.carry_for(batch, carry))[0]
        states = states if lesion is None else lesion(states)
        return Trace(states, self.read_out(self.with_subject(states, batch)), states)

    def with_subject(self, states: Tensor, batch: Batch) -> Tensor:
        """Each step's latents, and then its embedding if there is one."""
        if not self.subject_size:
            return states
        return torch.cat([states, batch.table[:, -self.subject_size :].index_select(0, batch.codes)], dim=1)

    def penalised(self, batch: Batch, carry: Tensor | None = None) -> tuple[Trace, Tensor | None]:
        """The penalty is each bottleneck's cost, and the decay of the hidden weights."""
        if not self.noisy:
            return self(batch, carry), None
        steps, first, given = len(batch.codes), self.carry_for(batch, carry), self.settings
        jitter = self._jitter(steps, self.latent)
        states, last = self._scan(batch, first, jitter)
        counts = torch.bincount(batch.codes, minlength=len(batch.table)).to(states)
        new, seen = _squares(states), counts @ batch.table.square()
        read = torch.cat([seen, _squares(first) + new - _squares(last)])
        chosen_by = torch.cat([new, seen[-self.subject_size :]]) if self.subject_size else new
        costs = (
            given.latent_penalty * self.latent.cost(_squares(states - jitter), steps)
            + given.update_penalty * self.update.bottleneck.cost(read, steps)
            + given.choice_penalty * self.choice.bottleneck.cost(chosen_by, steps)
        )
        decay = self.update.decay() + self.choice.decay()
        trace = Trace(states, self.read_out(self.with_subject(states, batch)), last)
        return trace, self._scale * costs + given.l2 * steps * decay

    def embedded(self, batch: Batch, owners: Tensor) -> tuple[Batch, Tensor]:
        """The batch with the learned embeddings of its steps' `owners`, and the penalty of their bottleneck."""
        assert self.subjects is not None
        steps, bottleneck = len(owners), self.subjects.bottleneck
        vectors = self.subjects.vectors.index_select(0, owners)
        table = torch.cat([batch.table.index_select(0, batch.codes), vectors + self._jitter(steps, bottleneck)], dim=1)
        extended = Batch(table, torch.arange(steps, device=table.device), batch.sizes, batch.rows)
        if not self.noisy:
            return extended, table.new_zeros(())
        return extended, self._scale * self.settings.latent_penalty * bottleneck.cost(_squares(vectors), steps)

    def predicted_signal(self, inputs: Tensor) -> Tensor:
        """(steps,), in standard units, from each step's latents, embedding and outcomes."""
        assert self.signal is not None
        return self._head(self.signal, inputs)[:, 0]

    def signal_loss(self, inputs: Tensor, signal: Tensor) -> Tensor:
        """Half the squared error, which is a unit Gaussian's loss in nats, and the head's penalty, over all steps."""
        assert self.signal is not None
        steps, given = len(signal), self.settings
        error = (given.signal_weight or 1.0) * (self.predicted_signal(inputs) - signal).square().sum() / 2
        if not self.noisy:
            return error
        cost = given.choice_penalty * self.signal.bottleneck.cost(_squares(inputs), steps)
        return error + self._scale * cost + given.l2 * steps * self.signal.decay()

    def updated(self, observations: Tensor, latents: Tensor) -> Tensor:
        """One trial's new latents, before their bottleneck, in plain PyTorch."""
        gates, targets = self.update(torch.cat([observations, latents], dim=1), self.noisy).permute(2, 1, 0)
        return latents.lerp(float(CAP) * torch.tanh(targets / float(CAP)), gates.sigmoid())

    @property
    def _scale(self) -> float:
        return self.settings.penalty_scale * self.path_scale

    def _head(self, network: ResidualNetworks, inputs: Tensor) -> Tensor:
        if self.runs_fused:
            return disrnn_fused.head_outputs(inputs, network.tensors(), noisy=self.noisy)
        return network(inputs, self.noisy)[0]

    def _jitter(self, steps: int, bottleneck: Bottleneck) -> Tensor:
        shape = steps, len(bottleneck.rho)
        if not self.noisy:
            return self.initial.new_zeros(shape)
        draws = disrnn_fused.normal(*shape) if self.runs_fused else torch.randn_like(bottleneck.rho.expand(shape))
        return draws * bottleneck.sigma

    def _scan(self, batch: Batch, carry: Tensor, jitter: Tensor) -> tuple[Tensor, Tensor]:
        if self.runs_fused:
            states = disrnn_fused.update_scan(batch, carry, jitter, self.update.tensors(), noisy=self.noisy)
        else:
            by_time, sizes = [carry], batch.sizes.tolist()
            for observations, noise in zip(batch.table[batch.codes].split(sizes), jitter.split(sizes), strict=True):
                by_time.append(self.updated(observations, by_time[-1][: len(noise)]) + noise)
            states = torch.cat(by_time[1:])
        return states, states[batch.last_steps]


def _squares(values: Tensor) -> Tensor:
    return (values * values).sum(dim=0)
