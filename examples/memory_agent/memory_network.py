"""A recurrent agent with a convolutional encoder, and the few lines that let a sweep train it."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from inherited_learned.models.batch import Batch
from inherited_learned.models.model import Model

SIDE = 30  # pixels
SATURATION = 10  # the grey walls would otherwise drown the small objects, and training would not find the cue


class Encoder(nn.Module):
    """From (..., SIDE, SIDE, 3) images, with values from 0 to 1, to (..., features)."""

    def __init__(self, features: int) -> None:
        super().__init__()
        convolutions = nn.Conv2d(3, 16, 6, stride=6), nn.ReLU(), nn.Conv2d(16, 32, 2), nn.ReLU()
        self.layers = nn.Sequential(
            *convolutions, nn.Flatten(), nn.Linear(32 * 4 * 4, features), nn.LayerNorm(features)
        )

    def forward(self, images: Tensor) -> Tensor:
        pixels = images.reshape(-1, SIDE, SIDE, 3).permute(0, 3, 1, 2)
        grey = pixels.mean(dim=1, keepdim=True)
        features = self.layers(grey - 0.3 + SATURATION * (pixels - grey))
        return features.reshape(*images.shape[:-3], -1)


class Agent(nn.Module):
    """From (batch, time, SIDE, SIDE, 3) bytes to a score for each action, and the state to go on from."""

    def __init__(self, hidden_size: int, actions: int = 3) -> None:
        super().__init__()
        self.encoder, self.rnn = Encoder(hidden_size), nn.GRU(hidden_size, hidden_size, batch_first=True)
        self.head = nn.Linear(hidden_size, actions)
        # Some update gates start nearly shut, so that a gradient can reach back from the junction to the cue.
        nn.init.uniform_(self.rnn.bias_hh_l0[hidden_size : 2 * hidden_size], 0, 4)

    def forward(self, images: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        states, state = self.rnn(self.encoder(images / 255), state)
        return self.head(states), state


class TrainedAgent(Model):
    """The agent as a sweep trains it. A batch holds each distinct image once, as a flat row from 0 to 1."""

    def __init__(self, features: int, actions: int, hidden_size: int) -> None:
        super().__init__(hidden_size, actions)
        self.agent = Agent(hidden_size, actions)

    def initial_carry(self, sequences: int) -> Tensor:
        return self.agent.head.weight.new_zeros(sequences, self.hidden_size)

    def run(self, batch: Batch, carry: Tensor) -> tuple[Tensor, Tensor]:
        features = self.agent.encoder(batch.table.reshape(-1, SIDE, SIDE, 3))[batch.codes]
        states, last = self.agent.rnn(PackedSequence(features, torch.from_numpy(batch.sizes)), carry[None].contiguous())
        return states.data, last[0]

    def read_out(self, states: Tensor) -> Tensor:
        return self.agent.head(states)
