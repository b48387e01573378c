"""Train a continuous-time RNN on NeuroGym's delayed match to sample, and audit it. Needs the extra `neurogym`.

python examples/neurogym_rnn.py [audit.html]
"""

import sys

import numpy as np
import torch
from neurogym.envs.native.delaymatchsample import DelayMatchSample
from torch import Tensor, nn

import inherited_learned as il


class CTRNN(nn.Module):
    """Time comes first, as is usual with NeuroGym."""

    def __init__(self, features: int = 3, hidden: int = 32, actions: int = 3, rate: float = 0.5) -> None:
        super().__init__()
        self.rate = rate
        self.drive, self.readout = nn.Linear(features, hidden), nn.Linear(hidden, actions)
        self.recurrent = nn.Parameter(0.8 * torch.randn(hidden, hidden) / hidden**0.5)

    def step(self, inputs: Tensor, state: Tensor) -> Tensor:
        target = torch.tanh(self.drive(inputs) + state @ self.recurrent)
        return state + self.rate * (target - state) + 0.02 * torch.randn_like(state)

    def forward(self, inputs: Tensor) -> Tensor:
        states = [inputs.new_zeros(inputs.shape[1], len(self.recurrent))]
        for now in inputs:
            states.append(self.step(now, states[-1]))
        return self.readout(torch.stack(states[1:]))


def trials(env: DelayMatchSample, count: int) -> il.Episodes:
    """Each label is NaN, and so is not scored, outside the period in which it is of interest."""
    observations, actions, sample, match = [], [], [], []
    for _ in range(count):
        trial, steps = env.new_trial(), np.arange(len(env.ob))
        late_delay = (steps >= env.end_ind["delay"] - 3) & (steps < env.end_ind["delay"])
        observations.append(env.ob)
        actions.append(env.gt)
        sample.append(np.where(late_delay, trial["sample_theta"] > 0, np.nan))
        match.append(np.where(steps >= env.start_ind["decision"], trial["ground_truth"] == 1, np.nan))
    return il.Episodes.from_arrays(observations, actions, {"sample, late in the delay": sample, "match": match})


def main(path: str = "audit.html") -> il.Report:
    torch.manual_seed(0)
    env = DelayMatchSample(dt=100, sigma=0.3, timing={"fixation": 100, "sample": 300, "delay": 600, "decision": 200})
    env.seed(0)
    model, training = CTRNN(), trials(env, 1024)
    inputs = torch.tensor(training.observations).view(len(training), -1, 3).transpose(0, 1)
    wanted = torch.tensor(training.actions).view(len(training), -1).T
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    weights = torch.tensor([0.1, 1, 1])  # most steps only ask for fixation
    for _ in range(400):
        batch = torch.randint(len(training), (64,))
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(inputs[:, batch]).transpose(1, 2), wanted[:, batch], weights).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()

    report = il.audit(
        model,
        trials(env, 400),
        layer="step",  # the method that takes each step, so that lesions propagate
        forward=lambda model, x: model(x.transpose(0, 1)),
        untrained=CTRNN,
        title="A CTRNN on delayed match to sample (simulated trials)",
    )
    report.save(path)
    return report


if __name__ == "__main__":
    print(main(*sys.argv[1:]))
