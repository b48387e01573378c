"""Fit a plain LSTM to people's choices in a two-armed bandit, and audit it on people whom it has not seen.

    python examples/bandit_lstm.py choices_diagno.csv.zip [audit.html]

The file is data/BD/choices_diagno.csv.zip in https://github.com/adezfouli/rnn_beh (Dezfouli et al. 2019, Apache-2.0).
"""

import copy
import sys

import numpy as np
import torch
from scipy.signal import lfilter
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

import inherited_learned as il


class Chooser(nn.Module):
    def __init__(self, hidden: int = 10) -> None:
        super().__init__()
        self.lstm, self.readout = nn.LSTM(3, hidden, batch_first=True), nn.Linear(hidden, 2)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.readout(self.lstm(inputs)[0])


def read_choices(path: str) -> il.Episodes:
    """Each choice is predicted from the choice and the reward before it. In this file, `trial` is the episode."""
    table = il.read_episodes(path, episode="trial", observations="reward", action="key", group="ID")
    actions = np.split(table.actions, table.offsets[1:-1])
    inputs, labels = [], {"last reward": [], "choice trace": [], "reward trace": []}
    for choices, rewards in zip(actions, np.split(table.observations[:, 0], table.offsets[1:-1]), strict=True):
        side, reward = np.append(0, 2 * choices[:-1] - 1), np.append(0, rewards[:-1])
        inputs.append(np.stack([side, reward, side * reward], axis=1))
        labels["last reward"].append(reward)
        labels["choice trace"].append(lfilter([0.1], [1, -0.9], side))
        labels["reward trace"].append(lfilter([0.1], [1, -0.9], side * reward))
    return il.Episodes.from_arrays(inputs, actions, labels, table.groups)


def main(data: str, path: str = "audit.html") -> il.Report:
    torch.manual_seed(0)
    episodes = read_choices(data)
    unseen = np.isin(episodes.groups, np.unique(episodes.groups)[::4])
    training, model = episodes.select(~unseen), Chooser()
    step_zero = copy.deepcopy(model.state_dict())
    inputs, wanted = (
        torch.tensor(x).split(training.lengths.tolist()) for x in (training.observations, training.actions)
    )
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(200):
        batch = torch.randint(len(training), (32,))
        logits = model(pad_sequence([inputs[i] for i in batch], batch_first=True))
        choices = pad_sequence([wanted[i] for i in batch], batch_first=True, padding_value=-1)
        optimizer.zero_grad()
        nn.functional.cross_entropy(logits.transpose(1, 2), choices, ignore_index=-1).backward()
        optimizer.step()

    title = "An LSTM fitted to the bandit choices of Dezfouli et al. (2019)"
    report = il.audit(model, episodes.select(unseen), untrained=[step_zero, Chooser], title=title)
    report.save(path)
    return report


if __name__ == "__main__":
    if not 2 <= len(sys.argv) <= 3:
        raise SystemExit(__doc__)
    print(main(*sys.argv[1:]))
