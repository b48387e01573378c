"""A simulated task on which one variable is inherited and another is learned, small enough to train in seconds.

The network sees a stream of random numbers, of which an early one is flagged. At every step it must give the current
number and the flagged one. Any recurrent network's states follow its current input, but only training makes them keep
one number while later ones pour in.
"""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from inherited_learned.auditing.audit import audit
from inherited_learned.auditing.report.report import Report
from inherited_learned.data.episodes import Episodes
from inherited_learned.networks.torch.capture.hooks import seeded
from inherited_learned.training.loop import one_thread

STEPS, UNITS, UPDATES = 20, 16, 600
CURRENT, FLAGGED = "current number", "flagged number"
_LAST_FLAG, _FIRST_SCORED = 4, 12  # steps


class Network(nn.Module):
    """A GRU, and a linear read-out of the two numbers."""

    def __init__(self) -> None:
        super().__init__()
        self.rnn, self.out = nn.GRU(2, UNITS, batch_first=True), nn.Linear(UNITS, 2)

    def forward(self, inputs: Tensor) -> Tensor:
        """From (episodes, steps, 2) numbers and flags to (episodes, steps, 2) answers."""
        return self.out(self.rnn(inputs)[0])


def streams(count: int) -> tuple[Tensor, Tensor]:
    """The inputs and the right answers of `count` episodes. Before the flag, the flagged number counts as zero."""
    numbers = torch.randn(count, STEPS)
    flags = nn.functional.one_hot(torch.randint(_LAST_FLAG + 1, (count,)), STEPS).float()
    return torch.stack([numbers, flags], dim=2), torch.stack([numbers, (numbers * flags).cumsum(dim=1)], dim=2)


def train(model: Network) -> None:
    """With Adam, on fresh episodes."""
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(UPDATES):
        inputs, answers = streams(64)
        optimizer.zero_grad()
        nn.functional.mse_loss(model(inputs), answers).backward()
        optimizer.step()


def run_demo(seed: int = 0) -> Report:
    """Train the network, and audit it on new episodes, at the steps long after the flag."""
    with one_thread(), seeded(seed):
        model = Network()
        start = copy.deepcopy(model.state_dict())
        train(model)
        inputs, answers = (each.numpy() for each in streams(400))
    episodes = Episodes.from_arrays(
        list(inputs), labels={CURRENT: list(answers[..., 0]), FLAGGED: list(answers[..., 1])}
    )

    def score(outputs: np.ndarray, held_out: Episodes) -> np.ndarray:
        return -((outputs - np.column_stack([held_out.labels[CURRENT], held_out.labels[FLAGGED]])) ** 2).sum(axis=1)

    late, title = episodes.clock >= _FIRST_SCORED, "Learned or inherited? A simulated demo"
    return audit(model, episodes, start=start, untrained=Network, score=score, mask=late, seed=seed, title=title)
