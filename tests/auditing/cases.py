"""Small simulated data for the audit's tests."""

import numpy as np
import torch
from torch import nn

import inherited_learned as il
from benchmarks.planted import VERDICT_ONLY

HOSTILE = '=<img src=x onerror="document.title=1">$\\frac$ [red]\x1b[2J'


def arrays(seed=0, count=60, time=8, twins=3):
    """Episodes with a number `y`; states that hold it; and twins that do not."""
    rng = np.random.default_rng(seed)
    y = rng.standard_normal((count, time))
    trained, *untrained = rng.standard_normal((1 + twins, count, time, 4))
    trained[..., 0] += 2 * y
    return y, trained, untrained


def audit_of(labels, trained, untrained, *, actions=None, groups=None, **options):
    inputs = [np.zeros(len(states)) for states in trained]
    episodes = il.Episodes.from_arrays(inputs, actions, labels, groups)
    return il.audit_states(trained, untrained, episodes, **VERDICT_ONLY | options)


def sequences(lengths=(7, 5, 7, 2, 6, 1) * 4, seed=0):
    """Ragged episodes whose label is the first input, and whose action is that input's sign."""
    rng = np.random.default_rng(seed)
    inputs = [rng.standard_normal((length, 3)) for length in lengths]
    return il.Episodes.from_arrays(inputs, [x[:, 0] > 0 for x in inputs], {"y": [x[:, 0] for x in inputs]})


class Stock(nn.Module):
    def __init__(self, kind=nn.GRU, *, batch_first=True, **options):
        super().__init__()
        self.rnn = kind(3, 6, batch_first=batch_first, **options)
        self.out = nn.Linear(12 if options.get("bidirectional") else 6, 2)

    def states(self, x, h=None):
        return self.rnn(x, h)[0] if self.rnn.batch_first else self.rnn(x.transpose(0, 1), h)[0].transpose(0, 1)

    def forward(self, x, h=None):
        return self.out(self.states(x, h))


class Leaky(nn.Module):
    """A hand-written continuous-time cell, which no generic reset covers."""

    def __init__(self, features, hidden, noise=0.0):
        super().__init__()
        self.drive, self.noise = nn.Linear(features, hidden), noise
        self.J = nn.Parameter(torch.randn(hidden, hidden) / hidden**0.5)

    def forward(self, x, h):
        h = torch.zeros(len(x), len(self.J)) if h is None else h
        return 0.7 * h + 0.3 * torch.tanh(self.drive(x) + h @ self.J) + self.noise * torch.randn_like(h)


class Looped(nn.Module):
    def __init__(self, kind=nn.GRUCell, **options):
        super().__init__()
        self.rnn, self.out = kind(3, 6, **options), nn.Linear(6, 2)

    def states(self, x):
        carry, states = None, []
        for now in x.unbind(1):
            carry = self.rnn(now, carry)
            states.append(carry[0] if isinstance(carry, tuple) else carry)
        return torch.stack(states, 1)

    def forward(self, x):
        self.activity = self.states(x)
        return self.out(self.activity)


class Attention(nn.Module):
    def __init__(self, *, causal=True):
        super().__init__()
        self.embed, self.out, self.causal = nn.Linear(3, 6), nn.Linear(6, 2), causal
        self.rnn = nn.TransformerEncoderLayer(6, 2, 8, batch_first=True)

    def states(self, x):
        mask = nn.Transformer.generate_square_subsequent_mask(x.shape[1]) if self.causal else None
        return self.rnn(self.embed(x), mask)

    def forward(self, x):
        return self.out(self.states(x))
