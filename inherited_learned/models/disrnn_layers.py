"""The parts of a DisRNN: noisy bottlenecks, the networks behind them, and the participants' embeddings."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from inherited_learned.kernels.disrnn import LEAK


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

    def decay(self) -> Tensor:
        """The sum of the hidden layers' squared weights."""
        return self.weights[1].square().sum()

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


class Embeddings(nn.Module):
    """A learned vector for each training participant, in the order of `names`, behind one bottleneck."""

    def __init__(self, names: Sequence[str], size: int) -> None:
        super().__init__()
        self.names = tuple(names)
        self.vectors = nn.Parameter(0.1 * torch.randn(len(names), size))
        self.bottleneck = Bottleneck(size, gain=False)
