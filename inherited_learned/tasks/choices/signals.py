"""A measured signal, such as BOLD or photometry on each trial, as a DisRNN's head learns and predicts it."""

from typing import NamedTuple

import numpy as np
import torch

from inherited_learned.data.choices import SIGNAL
from inherited_learned.data.episodes import Episodes
from inherited_learned.envs.choice_coding import Coding
from inherited_learned.envs.choice_dataset import ChoiceDataset, trials_of
from inherited_learned.models.disrnn import DisRNN


class Signal(NamedTuple):
    """What a DisRNN's signal head is trained on."""

    outcomes: np.ndarray  # (steps, columns) float32: each trial's own choice and what followed it
    values: np.ndarray  # (steps,) float32, in standard units, with NaN for gaps


def outcomes_of(episodes: Episodes, coding: Coding) -> np.ndarray:
    """(trials, columns): each trial's own choice, reward and other outcomes, as the next trial's inputs have them."""
    return coding.feedback(episodes.require_actions(), episodes.labels["reward"], trials_of(episodes).after)


def standard_signal(episodes: Episodes, task: ChoiceDataset) -> Signal:
    """Of these episodes, in the units of the signal's SD over the task's training trials."""
    mean, sd = _moments(task)
    return Signal(outcomes_of(episodes, task.coding), ((episodes.labels[SIGNAL] - mean) / sd).astype(np.float32))


@torch.no_grad()
def predicted_signal(model: DisRNN, episodes: Episodes, states: np.ndarray, task: ChoiceDataset) -> np.ndarray:
    """(trials,), in the user's units. The observations end in any embedding, and the model is in evaluation mode."""
    embeddings = episodes.observations[:, len(task.coding.names) :]
    inputs = np.column_stack([states, embeddings, outcomes_of(episodes, task.coding)])
    mean, sd = _moments(task)
    return mean + sd * model.predicted_signal(torch.from_numpy(inputs)).double().numpy()


def _moments(task: ChoiceDataset) -> tuple[float, float]:
    values = task.train.labels[SIGNAL].astype(np.float64)
    return float(np.nanmean(values)), float(np.nanstd(values))
