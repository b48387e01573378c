"""A network that is fed its own choices, on the schedules that people or agents met."""

from typing import NamedTuple

import numpy as np
import torch

from inherited_learned.data.episodes import Edit, Episodes
from inherited_learned.envs.choice_coding import Coding
from inherited_learned.models.batch import single_step
from inherited_learned.models.model import Model
from inherited_learned.models.replay import on_tensors


class Play(NamedTuple):
    """One row for each trial."""

    probabilities: np.ndarray
    choice: np.ndarray
    reward: np.ndarray


@torch.no_grad()
def play(
    model: Model,
    schedules: Episodes,
    payoffs: np.ndarray,
    coding: Coding,
    rng: np.random.Generator,
    lesion: Edit | None = None,
) -> Play:
    """`payoffs` is what each response would earn on each trial, in the user's units. The network misses no trial."""
    probabilities, choice = np.empty((schedules.steps, model.actions)), np.empty(schedules.steps, dtype=np.int64)
    longest_first = np.argsort(-schedules.lengths, kind="stable")
    starts, lengths, carry = schedules.offsets[longest_first], schedules.lengths[longest_first], None
    edit = on_tensors(lesion) if lesion else None
    with model.analysed():
        for trial in range(lengths[0]):
            rows = starts[lengths > trial] + trial
            seen = schedules.observations[rows]
            if trial:
                feedback = coding.feedback(choice[rows - 1], payoffs[rows - 1, choice[rows - 1]])
                seen[:, : feedback.shape[1]] = feedback
            _, logits, carry = model.step(single_step(torch.from_numpy(seen)), carry, edit)
            probabilities[rows] = logits.double().softmax(dim=1).numpy()
            choice[rows] = (probabilities[rows].cumsum(axis=1)[:, :-1] <= rng.random((len(rows), 1))).sum(axis=1)
    return Play(probabilities, choice, payoffs[np.arange(len(choice)), choice])
