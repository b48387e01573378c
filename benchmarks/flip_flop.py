"""The 3-bit flip-flop, a simulated task whose trained networks are known to have eight stable points."""

import numpy as np
import torch
from torch import nn

import inherited_learned as il


class FlipFlop(nn.Module):
    """A recurrent layer and a linear read-out."""

    def __init__(self, core: type[nn.RNNBase] = nn.GRU, units: int = 16) -> None:
        super().__init__()
        self.rnn, self.out = core(3, units, batch_first=True), nn.Linear(units, 3)

    def forward(self, pulses: torch.Tensor) -> torch.Tensor:
        return self.out(self.rnn(pulses)[0])


def pulses_and_bits(count: int, steps: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each is (count, steps, 3). A bit is the sign of its last pulse, and every bit has a pulse at the first step."""
    pulses = rng.choice([-1.0, 1.0], (count, steps, 3)).astype(np.float32)
    pulses[:, 1:] *= rng.random((count, steps - 1, 3)) < 0.1
    latest = np.maximum.accumulate(np.arange(steps)[:, None] * (pulses != 0), axis=1)
    return pulses, np.take_along_axis(pulses, latest, axis=1)


def episodes(count: int = 64, steps: int = 30, seed: int = 1) -> il.Episodes:
    """With the eight memories as the label `memory`."""
    pulses, bits = pulses_and_bits(count, steps, np.random.default_rng(seed))
    return il.Episodes.from_arrays(pulses, labels={"memory": (bits > 0) @ [4, 2, 1]})


def trained(core: type[nn.RNNBase] = nn.GRU, units: int = 16, updates: int = 300, lr: float = 0.02) -> FlipFlop:
    """By Adam, on the squared error."""
    torch.manual_seed(0)
    model, rng = FlipFlop(core, units), np.random.default_rng(0)
    optimizer = torch.optim.Adam(model.parameters(), lr=lr, fused=True)
    for _ in range(updates):
        pulses, bits = map(torch.from_numpy, pulses_and_bits(32, 30, rng))
        optimizer.zero_grad()
        nn.functional.mse_loss(model(pulses), bits).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    return model
