"""The disentangled RNN of Miller et al. (2023), with the choice bottleneck that Zhu and Kimmel use."""

import math
from typing import Annotated

import numpy as np
import torch
from torch import Tensor, nn

from inherited_learned.components.options import FromZero, Options, Share, whole
from inherited_learned.kernels.disrnn import CAP, LEAK
from inherited_learned.models import disrnn_fused
from inherited_learned.models.batch import Batch
from inherited_learned.models.model import Model, Trace

OPEN_BELOW = 0.5  # a channel whose sigma is lower counts as open


class Bottleneck(nn.Module):
    """Channels that each pass on `gain * x + sigma * noise`. They start open."""

    def __init__(self, *shape: int, gain: bool = True) -> None:
        super().__init__()
        self.rho = nn.Parameter(0.05 * torch.rand(shape))
        self.gain = nn.Parameter(torch.ones(shape)) if gain else 1.0

    @property
    def sigma(self) -> Tensor:
        """Each channel's SD of noise."""
        return self.rho.abs() + 1e-5

    def cost(self, squares: Tensor, steps: int) -> Tensor:
        """The KL divergence from a unit Gaussian, summed over channels and steps. `squares` is the sum of x²."""
        variance = self.sigma**2
        return (self.gain**2 * squares + steps * (variance - 1 - variance.log())).sum() / 2


class ResidualNetworks(nn.Module):
    """`count` separate networks, each behind a bottleneck of its own. Weights are `(count, layers, in, out)`."""

    def __init__(self, count: int, inputs: int, width: int, layers: int, outputs: int) -> None:
        super().__init__()
        self.bottleneck = Bottleneck(count, inputs)
        shapes = [(1, inputs, width), (layers, width, width), (1, width, outputs)]
        self.weights = nn.ParameterList(
            torch.randn(count, *shape) / math.sqrt(max(shape[0] * shape[1], 1)) for shape in shapes
        )
        self.biases = nn.ParameterList(torch.zeros(count, shape[0], shape[2]) for shape in shapes)

    def tensors(self) -> list[Tensor]:
        """The gain and sigma, and then each layer's weights and biases."""
        layers = zip(self.weights, self.biases, strict=True)
        return [torch.as_tensor(self.bottleneck.gain), self.bottleneck.sigma, *(t for layer in layers for t in layer)]

    def forward(self, inputs: Tensor, noisy: bool) -> Tensor:
        """From `(rows, inputs)` to `(count, rows, outputs)`."""
        gain, sigma, w_in, b_in, w_hidden, b_hidden, w_out, b_out = self.tensors()
        stream = gain[:, None] * inputs
        if noisy:
            stream = stream + sigma[:, None] * torch.randn_like(stream)
        stream = torch.baddbmm(b_in, stream, w_in[:, 0])
        for weights, biases in zip(w_hidden.unbind(1), b_hidden.unbind(1), strict=True):
            stream = stream + nn.functional.leaky_relu(torch.baddbmm(biases[:, None], stream, weights), float(LEAK))
        return torch.baddbmm(b_out, stream, w_out[:, 0])


_Layers = Annotated[int, whole(0, 12)]
_Width = Annotated[int, whole(1, 128)]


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


class DisRNN(Model):
    """Its states are the latents. It is noisy only in training mode, and not while `noiseless` is set."""

    def __init__(self, features: int, actions: int, settings: DisRNNSettings) -> None:
        super().__init__(settings.hidden_size, actions)
        self.settings, self.noiseless, latents = settings, False, settings.hidden_size
        self.initial = nn.Parameter(0.2 * torch.rand(latents) - 0.1)
        self.update = ResidualNetworks(latents, features + latents, settings.update_width, settings.update_layers, 2)
        self.latent = Bottleneck(latents, gain=False)
        self.choice = ResidualNetworks(1, latents, settings.choice_width, settings.choice_layers, actions)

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
        return self._scan(batch, carry, self._jitter(len(batch.codes)))

    def read_out(self, states: Tensor) -> Tensor:
        """By the choice network, behind its own bottleneck."""
        if self.runs_fused:
            return disrnn_fused.choice_logits(states, self.choice.tensors(), noisy=self.noisy)
        return self.choice(states, self.noisy)[0]

    def penalised(self, batch: Batch, carry: Tensor | None = None) -> tuple[Trace, Tensor | None]:
        """The penalty is each bottleneck's cost, and the decay of the hidden weights."""
        if not self.noisy:
            return self(batch, carry), None
        steps, first, given = len(batch.codes), self.carry_for(batch, carry), self.settings
        jitter = self._jitter(steps)
        states, last = self._scan(batch, first, jitter)
        counts = torch.bincount(batch.codes, minlength=len(batch.table)).to(states)
        new = _squares(states)
        read = torch.cat([counts @ batch.table.square(), _squares(first) + new - _squares(last)])
        costs = (
            given.latent_penalty * self.latent.cost(_squares(states - jitter), steps)
            + given.update_penalty * self.update.bottleneck.cost(read, steps)
            + given.choice_penalty * self.choice.bottleneck.cost(new, steps)
        )
        decay = self.update.weights[1].square().sum() + self.choice.weights[1].square().sum()
        return Trace(states, self.read_out(states), last), given.penalty_scale * costs + given.l2 * steps * decay

    def updated(self, observations: Tensor, latents: Tensor) -> Tensor:
        """One trial's new latents, before their bottleneck, in plain PyTorch."""
        gates, targets = self.update(torch.cat([observations, latents], dim=1), self.noisy).permute(2, 1, 0)
        return latents.lerp(float(CAP) * torch.tanh(targets / float(CAP)), gates.sigmoid())

    def _jitter(self, steps: int) -> Tensor:
        shape = steps, self.hidden_size
        if not self.noisy:
            return self.initial.new_zeros(shape)
        draws = disrnn_fused.normal(*shape) if self.runs_fused else torch.randn_like(self.initial.expand(shape))
        return draws * self.latent.sigma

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
