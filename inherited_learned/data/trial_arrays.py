"""Trials of a choice task, in the form that cognitive models take."""

from typing import NamedTuple

import numpy as np


class Trials(NamedTuple):
    """The per-trial arrays of some episodes. Those of whole numbers are int64, and the others float64."""

    offsets: np.ndarray
    session: np.ndarray
    stimulus: np.ndarray  # numbered within its session
    choice: np.ndarray  # negative on a missed trial
    reward: np.ndarray
