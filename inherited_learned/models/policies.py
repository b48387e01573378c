"""Policies: a ReLU embedding, a core and a two-layer head, all of one width and all stock modules."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from inherited_learned.models import fused
from inherited_learned.models.batch import Batch

StateEdit = Callable[[Tensor], Tensor]


class Trace(NamedTuple):
    states: Tensor  # (steps, hidden): what the head reads, and what the analyses study
    logits: Tensor  # (steps, actions)
    carry: Tensor  # (sequences, ...): the memory to continue from


class Policy(nn.Module):
    """The part that all policies share. A subclass adds a core by defining `scan`."""

    def __init__(self, features: int, actions: int, *, hidden_size: int = 128, dropout: float = 0.1) -> None:
        super().__init__()
        self.hidden_size, self.dropout = hidden_size, dropout
        self.fused = True  # use the compiled kernels where they apply: float32 on a CPU
        self.embed = nn.Linear(features, hidden_size)
        self.head = nn.Sequential(nn.Linear(hidden_size, hidden_size), nn.ReLU(), nn.Linear(hidden_size, actions))

    def forward(self, batch: Batch, carry: Tensor | None = None) -> Trace:
        """Run whole sequences. `carry` is in the batch's order, longest sequence first."""
        embedded = self.embed(batch.table).relu()
        count = int(batch.sizes[0])
        states, carry = self.scan(embedded, batch, self.initial_carry(count) if carry is None else carry[:count])
        return Trace(states, self._logits(states), carry)

    def step(self, batch: Batch, carry: Tensor | None = None, lesion: StateEdit | None = None) -> Trace:
        """Run a `single_step` batch. A lesion changes both what the head reads and what is carried on."""
        carry = self.initial_carry(len(batch.codes)) if carry is None else carry
        states, carry = self.scan(self.embed(batch.table).relu(), batch, carry)
        if lesion is not None:
            states = lesion(states)
            carry = self.carry_on(states, carry)
        return Trace(states, self._logits(states), carry)

    def initial_carry(self, sequences: int) -> Tensor:
        return self.embed.weight.new_zeros(sequences, self.hidden_size)

    def scan(self, embedded: Tensor, batch: Batch, carry: Tensor) -> tuple[Tensor, Tensor]:
        """States at every packed step, and the last carry. `embedded` has one row for each row of `batch.table`."""
        raise NotImplementedError

    def carry_on(self, lesioned: Tensor, carry: Tensor) -> Tensor:
        """The carry that goes with lesioned states. Here the states are the whole of the memory."""
        return lesioned

    @property
    def runs_fused(self) -> bool:
        return self.fused and self.embed.weight.is_cpu and self.embed.weight.dtype == torch.float32

    def _logits(self, states: Tensor) -> Tensor:
        rate = self.dropout if self.training else 0.0
        if self.runs_fused:
            return fused.policy_head(self.head, states, rate)
        return self.head(nn.functional.dropout(states, rate))


class GRUPolicy(Policy):
    def __init__(self, features: int, actions: int, *, hidden_size: int = 128, dropout: float = 0.1) -> None:
        super().__init__(features, actions, hidden_size=hidden_size, dropout=dropout)
        self.core = nn.GRU(hidden_size, hidden_size)

    def scan(self, embedded: Tensor, batch: Batch, carry: Tensor) -> tuple[Tensor, Tensor]:
        if self.runs_fused:
            return fused.gru_scan(self.core, embedded, batch, carry)
        packed = PackedSequence(nn.functional.embedding(batch.codes, embedded), torch.from_numpy(batch.sizes))
        states, final = self.core(packed, carry[None].contiguous())
        return states.data, final[0]


class MLPPolicy(Policy):
    """The memoryless baseline. Its states are the embedded observations."""

    def scan(self, embedded: Tensor, batch: Batch, carry: Tensor) -> tuple[Tensor, Tensor]:
        return nn.functional.embedding(batch.codes, embedded), carry


POLICIES: dict[str, type[Policy]] = {"gru": GRUPolicy, "mlp": MLPPolicy}


def build_policy(name: str, features: int, actions: int, *, seed: int, hidden_size: int, dropout: float) -> Policy:
    """A policy at step 0. The caller's random state is left as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return POLICIES[name](features, actions, hidden_size=hidden_size, dropout=dropout)
