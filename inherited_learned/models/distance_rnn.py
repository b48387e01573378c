"""A recurrent network whose states keep the distances between nearby places, after Pettersen, Schøyen and others."""

import torch
from torch import Tensor, nn

from inherited_learned.components.options import Units

LEAST_LENGTH = 1e-13  # so that a state with no active unit stays 0


class DistanceRNN(nn.Module):
    """g′ = N(Wg + Uv) for a displacement v, where N rectifies and scales to length 1. W starts as the identity."""

    def __init__(self, features: int, *, hidden_size: Units = 256) -> None:
        super().__init__()
        self.start = nn.Sequential(
            nn.Linear(features, 64), nn.ReLU(), nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, hidden_size)
        )
        self.input = nn.Linear(features, hidden_size, bias=False)
        self.recurrent = nn.Linear(hidden_size, hidden_size, bias=False)
        nn.init.eye_(self.recurrent.weight)

    def forward(self, moves: Tensor, start: Tensor) -> Tensor:
        """(walks, moves + 1, hidden): the state at the starting position, and after each move."""
        states = [_normalised(self.start(start))]
        for move in moves.unbind(dim=1):
            states.append(self.step(move, states[-1]))
        return torch.stack(states, dim=1)

    def step(self, move: Tensor, state: Tensor) -> Tensor:
        """The next state."""
        return _normalised(self.recurrent(state) + self.input(move))


def _normalised(drive: Tensor) -> Tensor:
    return nn.functional.normalize(drive.relu(), dim=-1, eps=LEAST_LENGTH)
