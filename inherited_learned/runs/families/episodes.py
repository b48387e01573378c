"""A run on plain episodes."""

from collections.abc import Mapping
from dataclasses import fields
from typing import TypeVar

import numpy as np
import torch

from inherited_learned.envs.episode_task import EpisodeTask
from inherited_learned.envs.task import Task
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.models.model import Model
from inherited_learned.runs.families.family import Epochs, Family
from inherited_learned.training.loop import TrainSettings, train
from inherited_learned.training.targets import soft_targets

ClonedT = TypeVar("ClonedT", EpisodeTask, Task)


class CloningFamily(Family[ClonedT]):
    """Behavioural cloning: an epoch is one pass through the training episodes."""

    @property
    def settings(self) -> TrainSettings:
        """The keys under `train`."""
        return TrainSettings(**{field.name: self.params[f"train.{field.name}"] for field in fields(TrainSettings)})

    def targets(self) -> np.ndarray:
        """(training steps, actions): the distribution to match at each."""
        return soft_targets(self.task.train, "actions", (0, self.task.actions))

    def untrained(self, seed: int) -> Model:
        """A policy with one input for each feature."""
        return self._policy(self.task.episodes.observations[0].size, self.task.actions, seed)

    def train(self, model: Model, optimizer: torch.optim.Optimizer, epochs_done: int) -> Epochs:
        """Towards `targets`."""
        data = self.task.train, self.targets(), self.task.validation
        return train(model, optimizer, *data, self.settings, seed=self.params["seed"], epochs_done=epochs_done)

    def summary(self, model: Model) -> dict[str, float]:
        """A DisRNN's open latents."""
        return {"disrnn/open_latents": float(model.open_latents)} if isinstance(model, DisRNN) else {}


class EpisodeFamily(CloningFamily[EpisodeTask]):
    """The network predicts the actions from the observations."""

    def figures(self, metrics: Mapping[str, float], arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
        """The training curves."""
        from inherited_learned.reports.figures.maze import run_figures

        return run_figures(self.name, "", self.folder.curves(), {}, {})
