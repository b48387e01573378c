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
        return RMSProp(model.parameters(), self.params["train.lr"], self.weight_decay, fused=self._settings.compiled)

    def train(self, model: BaninoNetwork, optimizer: torch.optim.Optimizer, epochs_done: int) -> Epochs:
        """On fresh paths in every epoch."""
        seed = self.params["seed"]
        return train_on_paths(model, optimizer, self.task, self._settings, seed=seed, epochs_done=epochs_done)

    @property
    def _settings(self) -> PathSettings:
        given = {field.name: self.params.get(f"train.{field.name}") for field in fields(PathSettings)}
        return PathSettings(**{name: value for name, value in given.items() if value is not None})

    def summary(self, model: BaninoNetwork) -> dict[str, float]:
        """The scores of a network that had no epoch."""
        return {} if self.epochs else prefixed("val", validate(model, self.task))

    def figures(self, metrics: Mapping[str, float], arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
        """Training curves and rate maps."""
        from inherited_learned.reports.figures.arena import arena_figures

        return arena_figures(self.name, self.folder.curves(), metrics, arrays)
