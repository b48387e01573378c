"""Small networks whose weights are set by hand, so that what each part holds is known."""

import numpy as np
import torch
from torch import nn

import inherited_learned as il

QUICK = {"readout_noise": 0, "conditional": False, "window": 1, "progress": False, "twins": 3}


class TwoParts(nn.Module):
    """Untrained, its encoder passes on only the input `old`, and its recurrence remembers nothing."""

    def __init__(self, *, sees=0.0, remembers=0.0):
        super().__init__()
        self.encoder, self.rnn = nn.Linear(2, 2, bias=False), nn.RNN(2, 3, bias=False, batch_first=True)
        self.out = nn.Linear(3, 1)
        with torch.no_grad():
            self.encoder.weight.copy_(torch.diag(torch.tensor([0.1 + 0.1 * torch.rand(()), 0.1 * sees])))
            self.rnn.weight_ih_l0.copy_(torch.eye(3, 2))
            self.rnn.weight_hh_l0.zero_()[2, 0] = remembers

    def forward(self, x):
        return self.out(self.rnn(self.encoder(x))[0])


def two_inputs(count=80, time=8):
    """`old` is inherited, `new` needs the trained encoder, and `past` the trained recurrence."""
    x = np.random.default_rng(0).standard_normal((count, time, 2))
    past = np.pad(x[:, :-1, 0], [(0, 0), (1, 0)], constant_values=np.nan)
    return il.Episodes.from_arrays(x, labels={"old": x[..., 0], "new": x[..., 1], "past": past})


class Keeper(nn.Module):
    """Keeps each of its six inputs in a unit of its own, and has no head: the sign of unit 0 is its answer."""

    def __init__(self, memory=0.0, kind=nn.RNN):
        super().__init__()
        self.rnn = kind(6, 6, bias=False, **({"batch_first": True} if kind is nn.RNN else {}))
        drive, recurrence = self.rnn.parameters()
        with torch.no_grad():
            drive.copy_(torch.eye(6) * (0.1 + 0.01 * torch.rand(6)))
            recurrence.copy_(torch.eye(6) * memory)

    def forward(self, x, state=None):
        if isinstance(self.rnn, nn.RNN):
            return self.rnn(x, state)
        states = []
        for now in x.unbind(1):
            states.append(state := self.rnn(now, state))
        return torch.stack(states, 1), state


def cues(rng, count, time=4):
    """(count, time, 6): a cue, a distractor and four others at the first step, and then faint noise."""
    x = 0.05 * rng.standard_normal((count, time, 6))
    x[:, 0] = rng.choice([-1, 1], (count, 6))
    return torch.tensor(x, dtype=torch.float32)


def cue_episodes(count=200):
    x = cues(np.random.default_rng(0), count)
    return il.Episodes.from_arrays(x, labels={"cue": x[:, 0, 0] > 0, "distractor": x[:, 0, 1] > 0})
