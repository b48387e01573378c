"""A continuous-time recurrent network, as a core like any user's."""

from typing import Annotated, Literal

import torch
from torch import Tensor, nn

from inherited_learned.components.options import FromZero, number


class ContinuousTimeRNN(nn.Module):
    """Euler steps of τ dh/dt = −h + f(Wx + Uh + b + ξ), with `tau` in steps.

    ξ is white noise, in training mode, which an audit turns on for it. Its SD at each step is `noise` × √(2τ).
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        tau: Annotated[float, number("a number from 1", ge=1)] = 5.0,
        nonlinearity: Literal["tanh", "relu"] = "tanh",
        noise: FromZero = 0.0,
    ) -> None:
        super().__init__()
        self.rate, self.noise_sd = 1 / tau, noise * (2 * tau) ** 0.5
        self.activation = nn.Tanh() if nonlinearity == "tanh" else nn.ReLU()
        self.input = nn.Linear(input_size, hidden_size)
        self.recurrent = nn.Linear(hidden_size, hidden_size, bias=False)

    def forward(self, x: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """From `(time, batch, inputs)` to the rates at every step, and the last of them."""
        drives = self.input(x)
        if self.training and self.noise_sd:
            drives = drives + self.noise_sd * torch.randn_like(drives)
        rates = [torch.zeros_like(drives[0]) if state is None else state]
        for drive in drives:
            rates.append(rates[-1].lerp(self.activation(drive + self.recurrent(rates[-1])), self.rate))
        return torch.stack(rates[1:]), rates[-1]
