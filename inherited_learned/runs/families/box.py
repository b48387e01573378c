"""A run in the box."""

from collections.abc import Mapping
from dataclasses import fields

import numpy as np
import torch

from inherited_learned.envs.box import BoxTask
from inherited_learned.models.distance_rnn import DistanceRNN
from inherited_learned.models.seeding import seeded
from inherited_learned.runs.families.family import Epochs, Family
from inherited_learned.training.distances import DistanceSettings, train_on_walks


class BoxFamily(Family[BoxTask]):
    """The network's states learn to keep the distances between nearby places."""

    def untrained(self, seed: int) -> DistanceRNN:
        """With an input for each of the two coordinates."""
        with seeded(seed):
            return self.component("architecture")(2)

    def train(self, model: DistanceRNN, optimizer: torch.optim.Optimizer, epochs_done: int) -> Epochs:
        """On fresh walks in every epoch."""
        given = {field.name: self.params[f"train.{field.name}"] for field in fields(DistanceSettings)}
        settings = DistanceSettings(**given)
        return train_on_walks(model, optimizer, self.task, settings, seed=self.params["seed"], epochs_done=epochs_done)

    def summary(self, model: DistanceRNN) -> dict[str, float]:
        """The last epoch has all of it."""
        return {}

    def figures(self, metrics: Mapping[str, float], arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
        """Training curves and rate maps."""
        from inherited_learned.reports.figures.arena import box_figures

        return box_figures(self.name, self.folder.curves(), arrays)
