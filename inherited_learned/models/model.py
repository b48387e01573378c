"""What training and the analyses ask of any network that chooses actions."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn

from inherited_learned.models.batch import Batch, single_step
from inherited_learned.models.noise import Noise, noise_on
from inherited_learned.models.seeding import seeded

StateEdit = Callable[[Tensor], Tensor]


class Trace(NamedTuple):
    """What a network gives for a batch."""

    states: Tensor  # (steps, hidden): what the head reads, and what the analyses study
    logits: Tensor  # (steps, actions); or the amounts, for continuous actions
    carry: Tensor  # (sequences, ...): the memory to continue from


class Model(nn.Module):
    """A subclass defines `initial_carry`, `run` and `read_out`."""

    propagates = True  # whether later steps read the states, so that a lesion of them is carried on
    keeps_its_noise = True  # whether noise that it draws in training is part of what is analysed
    own_noise: Noise | None = None  # how that is drawn, if it has any; `with_noise` sets it
    has_optional_noise = False  # whether it draws noise in any mode, until `silence` is called
    has_carry = True  # whether an episode may come in several calls
    is_continuous = False  # whether its outputs are amounts, and not logits; the task sets it
    averages_penalty = False  # whether training divides its penalty by all the steps, and not by the scored ones
    cpu_reason = ""  # why `device=auto` should not take a GPU for it

    def __init__(self, hidden_size: int, actions: int) -> None:
        super().__init__()
        self.hidden_size, self.actions = hidden_size, actions
        self.fused = True  # use the compiled kernels where they apply: float32 on a CPU

    def initial_carry(self, sequences: int) -> Tensor:
        """The memory with which each episode begins."""
        raise NotImplementedError

    def run(self, batch: Batch, carry: Tensor) -> tuple[Tensor, Tensor]:
        """States at every packed step, and the last carry."""
        raise NotImplementedError

    def read_out(self, states: Tensor) -> Tensor:
        """(steps, actions) logits."""
        raise NotImplementedError

    def forward(self, batch: Batch, carry: Tensor | None = None) -> Trace:
        """Run whole sequences. `carry` is in the batch's order, longest sequence first."""
        states, carry = self.run(batch, self.carry_for(batch, carry))
        return Trace(states, self.read_out(states), carry)

    def penalised(self, batch: Batch, carry: Tensor | None = None) -> tuple[Trace, Tensor | None]:
        """Also what training adds to the loss, in nats summed over the steps."""
        return self(batch, carry), None

    def step(self, batch: Batch, carry: Tensor | None = None, lesion: StateEdit | None = None) -> Trace:
        """Run a `single_step` batch. A lesion changes both what the head reads and what is carried on."""
        states, carry = self.run(batch, self.carry_for(batch, carry))
        if lesion is not None:
            states = lesion(states)
            carry = self.carry_on(states, carry) if self.propagates else carry
        return Trace(states, self.read_out(states), carry)

    def lesioned(self, batch: Batch, lesion: StateEdit) -> tuple[Tensor, Tensor]:
        """The states and logits of whole sequences, with the lesion applied at every step."""
        carry = self.carry_for(batch, None)
        if not self.propagates:
            states = lesion(self.run(batch, carry)[0])
            return states, self.read_out(states)
        traces = []
        for codes in batch.codes.split(batch.sizes.tolist()):
            traces.append(self.step(single_step(batch.table, codes), carry, lesion))
            carry = traces[-1].carry
        return torch.cat([trace.states for trace in traces]), torch.cat([trace.logits for trace in traces])

    @contextmanager
    def analysed(self) -> Iterator[None]:
        """Evaluation mode. Any noise is seeded, so the same calls get the same noise again."""
        with ExitStack() as stack:
            if self.own_noise is not None:
                stack.enter_context(seeded(self.own_noise.seed))
            stack.callback(self.train, self.training)
            self.eval()
            stack.enter_context(noise_on(self, self.own_noise.parts if self.own_noise else ()))
            yield

    def silence(self) -> None:
        """Switch off, for good, any noise that it draws outside training too."""

    def carry_for(self, batch: Batch, carry: Tensor | None) -> Tensor:
        """The carry of the batch's sequences: the initial one, or the rows of those that are still running."""
        count = int(batch.sizes[0])
        return self.initial_carry(count) if carry is None else carry[:count]

    def carry_on(self, lesioned: Tensor, carry: Tensor) -> Tensor:
        """The carry that goes with lesioned states. Here the states are the whole of the memory."""
        return lesioned

    @property
    def device(self) -> torch.device:
        """Where its weights are."""
        return next(self.parameters()).device

    @property
    def runs_fused(self) -> bool:
        """Whether the compiled kernels are asked for, and apply."""
        weights = next(self.parameters())
        return self.fused and weights.is_cpu and weights.dtype == torch.float32
