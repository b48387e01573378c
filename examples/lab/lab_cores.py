"""A recurrent core of the lab's own. It is built and called as torch.nn.GRU is."""

import torch
from torch import Tensor, nn


class LeakyUnits(nn.Module):
    """Each unit learns how fast it forgets. They start with time constants from 1 step to `slowest`."""

    def __init__(self, input_size: int, hidden_size: int, slowest: float = 10.0) -> None:
        super().__init__()
        self.cell = nn.RNNCell(input_size, hidden_size)
        self.rate_logits = nn.Parameter(torch.logit(1 / torch.linspace(1, slowest, hidden_size), eps=0.01))

    def forward(self, x: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """From (time, batch, inputs) to the states at every step, and the one to go on from."""
        if state is None:
            state = x.new_zeros(x.shape[1], len(self.rate_logits))
        states, rates = [], self.rate_logits.sigmoid()
        for now in x:
            state = state + rates * (self.cell(now, state) - state)
            states.append(state)
        return torch.stack(states), state
