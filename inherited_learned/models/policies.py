"""Policies: a ReLU embedding, a core and a two-layer head, all of one width."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from inherited_learned.models import fused
from inherited_learned.models.batch import Batch
from inherited_learned.models.disrnn import DisRNN, DisRNNSettings
from inherited_learned.models.gtrxl import GTrXL
from inherited_learned.models.model import Model
from inherited_learned.models.model import StateEdit as StateEdit
from inherited_learned.models.model import Trace as Trace
from inherited_learned.models.seeding import seeded


class Policy(Model):
    """The part that all policies share. A subclass adds a core by defining `scan`."""

    def __init__(self, features: int, actions: int, *, hidden_size: int = 128, dropout: float = 0.1) -> None:
        super().__init__(hidden_size, actions)
        self.dropout = dropout
        self.embed = nn.Linear(features, hidden_size)
        self.head = nn.Sequential(nn.Linear(hidden_size, hidden_size), nn.ReLU(), nn.Linear(hidden_size, actions))

    def initial_carry(self, sequences: int) -> Tensor:
        return self.embed.weight.new_zeros(sequences, self.hidden_size)

    def scan(self, embedded: Tensor, batch: Batch, carry: Tensor) -> tuple[Tensor, Tensor]:
        """States at every packed step, and the last carry. `embedded` has one row for each row of `batch.table`."""
        raise NotImplementedError

    def run(self, batch: Batch, carry: Tensor) -> tuple[Tensor, Tensor]:
        return self.scan(self.embed(batch.table).relu(), batch, carry)

    def read_out(self, states: Tensor) -> Tensor:
        rate = self.dropout if self.training else 0.0
        if self.runs_fused:
            return fused.policy_head(self.head, states, rate)
        return self.head(nn.functional.dropout(states, rate))

    _logits = read_out  # its name in 0.1, which subclasses may call


class GRUPolicy(Policy):
    def __init__(self, features: int, actions: int, *, hidden_size: int = 128, dropout: float = 0.1) -> None:
        super().__init__(features, actions, hidden_size=hidden_size, dropout=dropout)
        self.core = nn.GRU(hidden_size, hidden_size)

    def scan(self, embedded: Tensor, batch: Batch, carry: Tensor) -> tuple[Tensor, Tensor]:
        if self.runs_fused:
            states, final = fused.gru_scan(self.core, embedded, batch, carry)
            return states, final
        states, final = self.core(_packed(embedded, batch), carry[None].contiguous())
        return states.data, final[0]


class LSTMPolicy(Policy):
    """Its states are the output h. The carry is h and then the cell, which a lesion reaches only through the gates."""

    def __init__(self, features: int, actions: int, *, hidden_size: int = 128, dropout: float = 0.1) -> None:
        super().__init__(features, actions, hidden_size=hidden_size, dropout=dropout)
        self.core = nn.LSTM(hidden_size, hidden_size)

    def initial_carry(self, sequences: int) -> Tensor:
        return self.embed.weight.new_zeros(sequences, 2 * self.hidden_size)

    def scan(self, embedded: Tensor, batch: Batch, carry: Tensor) -> tuple[Tensor, Tensor]:
        if self.runs_fused:
            states, *final = fused.lstm_scan(self.core, embedded, batch, *carry.chunk(2, dim=1))
            return states, torch.cat(final, dim=1)
        packed, final = self.core(_packed(embedded, batch), [part.contiguous() for part in carry[None].chunk(2, dim=2)])
        return packed.data, torch.cat(final, dim=2)[0]

    def carry_on(self, lesioned: Tensor, carry: Tensor) -> Tensor:
        return torch.cat([lesioned, carry[:, self.hidden_size :]], dim=1)


class MinGRUPolicy(Policy):
    """Feng et al. (2024): the gate and the candidate depend on the input alone, and the candidate is positive."""

    def __init__(self, features: int, actions: int, *, hidden_size: int = 128, dropout: float = 0.1) -> None:
        super().__init__(features, actions, hidden_size=hidden_size, dropout=dropout)
        self.core = nn.Linear(hidden_size, 2 * hidden_size)

    def scan(self, embedded: Tensor, batch: Batch, carry: Tensor) -> tuple[Tensor, Tensor]:
        gates, drive = self.core(embedded).chunk(2, dim=1)
        gates, targets = gates.sigmoid(), torch.where(drive >= 0, drive + 0.5, drive.sigmoid())
        if self.runs_fused:
            blended, final = fused.blend_scan(gates, targets, batch, carry)
            return blended, final
        states, by_time = [], (_packed(part, batch).data.split(batch.sizes.tolist()) for part in (gates, targets))
        for gate, target in zip(*by_time, strict=True):
            states.append(carry[: len(gate)].lerp(target, gate))
            carry = torch.cat([states[-1], carry[len(gate) :]])
        return torch.cat(states), carry


class GTrXLPolicy(Policy):
    """Its states are the top layer's output. Memory holds each layer's inputs, so no later step reads the states."""

    propagates = False

    def __init__(self, features: int, actions: int, *, hidden_size: int = 128, dropout: float = 0.1, **core: int):
        super().__init__(features, actions, hidden_size=hidden_size, dropout=dropout)
        self.core = GTrXL(hidden_size, **core)

    def initial_carry(self, sequences: int) -> Tensor:
        return self.embed.weight.new_zeros(sequences, len(self.core.layers), 0, self.hidden_size)

    def scan(self, embedded: Tensor, batch: Batch, carry: Tensor) -> tuple[Tensor, Tensor]:
        return self.core(embedded, batch, carry, self.runs_fused)


class MLPPolicy(Policy):
    """The memoryless baseline. Its states are the embedded observations."""

    propagates = False

    def scan(self, embedded: Tensor, batch: Batch, carry: Tensor) -> tuple[Tensor, Tensor]:
        return nn.functional.embedding(batch.codes, embedded), carry


def _packed(table: Tensor, batch: Batch) -> PackedSequence:
    return PackedSequence(nn.functional.embedding(batch.codes, table), torch.from_numpy(batch.sizes))


POLICIES: dict[str, type[Policy]] = {
    "gru": GRUPolicy,
    "lstm": LSTMPolicy,
    "mingru": MinGRUPolicy,
    "gtrxl": GTrXLPolicy,
    "mlp": MLPPolicy,
}


def build_policy(
    name: str, features: int, actions: int, *, seed: int, hidden_size: int, dropout: float, **core: int
) -> Policy:
    """A policy at step 0. `core` holds the GTrXL's further sizes."""
    with seeded(seed):
        return POLICIES[name](features, actions, hidden_size=hidden_size, dropout=dropout, **core)


def build_model(name: str, features: int, actions: int, *, seed: int, **settings: Any) -> Model:
    """A policy or a DisRNN at step 0, from the keys under `architecture`."""
    if name != "disrnn":
        return build_policy(name, features, actions, seed=seed, **settings)
    with seeded(seed):
        return DisRNN(features, actions, DisRNNSettings(**settings))
