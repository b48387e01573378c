import numpy as np
import torch


class Scaled(torch.nn.Module):
    def __init__(self, input_size, hidden_size, gains: str):
        super().__init__()
        self.rnn = torch.nn.RNN(input_size, hidden_size)
        self.gain = float(np.loadtxt(gains))

    def forward(self, x, state):
        return self.rnn(self.gain * x, state)
