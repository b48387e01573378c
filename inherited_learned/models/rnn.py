"""The vanilla recurrent network of Elman (1990), as a core like any user's."""

from typing import Literal

from torch import nn


class VanillaRNN(nn.RNN):
    """h ← f(Wx + Uh + b)."""

    def __init__(self, input_size: int, hidden_size: int, nonlinearity: Literal["tanh", "relu"] = "tanh") -> None:
        super().__init__(input_size, hidden_size, nonlinearity=nonlinearity)
