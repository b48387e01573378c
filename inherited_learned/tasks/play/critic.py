"""The critic, which reads the value of a state from an agent's hidden states."""

import numpy as np
import torch
from torch import Tensor, nn

_WIDTH = 64
_MEMORY = 0.9  # of the returns' running moments, from one batch to the next


class Critic(nn.Module):
    """It predicts the return in standard units, so that the size of an environment's rewards needs no tuning for."""

    moments: Tensor

    def __init__(self, units: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(units, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, 1))
        self.register_buffer("moments", torch.zeros(3, dtype=torch.float32))  # running sums of 1, G and G²

    def forward(self, states: Tensor) -> Tensor:
        """(steps,), in standard units."""
        return self.layers(states)[:, 0]

    def scale(self) -> tuple[float, float]:
        """The mean and SD of the recent returns."""
        weight, total, squares = self.moments.tolist()
        if not weight:
            return 0.0, 1.0
        mean = total / weight
        # The floor is for returns that are all but equal, whose variance is lost to rounding.
        return mean, max(squares / weight - mean**2, 1e-4 * mean**2, 1e-8) ** 0.5

    def observe(self, returns: np.ndarray) -> None:
        """Count one batch's returns."""
        self.moments.mul_(_MEMORY).add_(self.moments.new_tensor([1.0, returns.mean(), np.square(returns).mean()]))
