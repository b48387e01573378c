"""Trials of a choice task, in the form that cognitive models take."""

from typing import NamedTuple

import numpy as np


class Trials(NamedTuple):
    """The per-trial arrays of some episodes. Those of whole numbers are int64, and the others float64."""

    offsets: np.ndarray
    session: np.ndarray
    stimulus: np.ndarray  # numbered within its session
    choice: np.ndarray  # negative on a missed trial
    reward: np.ndarray  # on the scale on which the training rewards lie from 0 to 1
    raw_reward: np.ndarray = np.empty(0)  # in the user's units
    after: np.ndarray = np.empty((0, 0))  # (trials, columns of env.after): numbers or codes, with NaN for a gap
    inputs: np.ndarray = np.empty((0, 0))  # (trials, inputs): env.inputs in the user's units, text made one-hot

    def take(self, rows: np.ndarray) -> "Trials":
        """These rows, in this order. An episode that is taken at all must be taken from its first trial on."""
        offsets = np.append(np.flatnonzero(np.isin(rows, self.offsets)), len(rows))
        return Trials(offsets, *(values[rows] if len(values) else values for values in self[1:]))
