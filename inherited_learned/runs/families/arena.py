"""A run in the arena."""

from collections.abc import Mapping
from dataclasses import fields

import numpy as np
import torch

from inherited_learned.analysis.findings import prefixed
from inherited_learned.envs.arena import ArenaTask
from inherited_learned.models.banino import BaninoNetwork
from inherited_learned.models.seeding import seeded
from inherited_learned.runs.families.family import Epochs, Family
from inherited_learned.training.path_integration import PathSettings, RMSProp, train_on_paths, validate


class ArenaFamily(Family[ArenaTask]):
    """The network predicts place and head-direction cells."""

    def untrained(self, seed: int) -> BaninoNetwork:
        """The network of Banino et al."""
        with seeded(seed):
            return self.component("architecture")(self.task.features)

    def optimizer(self, model: BaninoNetwork) -> torch.optim.Optimizer:
        """Their RMSProp."""
        return RMSProp(model.parameters(), self.params["train.lr"], self.weight_decay)

    def train(self, model: BaninoNetwork, optimizer: torch.optim.Optimizer, epochs_done: int) -> Epochs:
        """On fresh paths in every epoch."""
        settings = PathSettings(**{field.name: self.params[f"train.{field.name}"] for field in fields(PathSettings)})
        return train_on_paths(model, optimizer, self.task, settings, seed=self.params["seed"], epochs_done=epochs_done)

    def summary(self, model: BaninoNetwork) -> dict[str, float]:
        """The scores of a network that had no epoch."""
        return {} if self.epochs else prefixed("val", validate(model, self.task))

    def figures(self, metrics: Mapping[str, float], arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
        """Training curves and rate maps."""
        from inherited_learned.reports.figures.arena import arena_figures

        return arena_figures(self.name, self.folder.curves(), metrics, arrays)
