"""A network with a `trace` method, and its twin in PyTorch. Its recurrence keeps each input in a unit of its own."""

from dataclasses import dataclass

import numpy as np

from tests.auditing.wired import Keeper


@dataclass
class NumpyKeeper:
    drive: np.ndarray
    recurrence: np.ndarray

    @classmethod
    def like(cls, module):
        return cls(*(each.detach().numpy().copy() for each in module.rnn.parameters()))

    def trace(self, episodes, edit=None):
        states = np.zeros((episodes.steps, 6), dtype=np.float32)
        for time in range(episodes.lengths.max()):
            rows = np.flatnonzero(episodes.clock == time)
            before = states[rows - 1] if time else np.zeros((len(rows), 6), dtype=np.float32)
            now = np.tanh(episodes.observations[rows] @ self.drive.T + before @ self.recurrence.T)
            states[rows] = now if edit is None else edit(now, rows)
        return states, states


def forgetful(seed):
    """As `Keeper()`, with draws of its own."""
    return NumpyKeeper(np.diag(0.1 + 0.01 * np.random.default_rng(seed).random(6)), np.zeros((6, 6)))


def remembering():
    return NumpyKeeper.like(Keeper(memory=1.0))


def right_sign(outputs, episodes):
    return outputs[:, 0] * (2.0 * episodes.labels["cue"] - 1)
