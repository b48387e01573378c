"""Runs in the arena and in the box. Each trains one network of its own, on fresh paths."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from inherited_learned.analysis.findings import STAGES, prefixed
from inherited_learned.auditing.report.report import Report
from inherited_learned.components.component import Component
from inherited_learned.data.episodes import Episodes
from inherited_learned.envs.arena import ArenaDataset
from inherited_learned.envs.box import BoxDataset
from inherited_learned.errors import InputError
from inherited_learned.models.banino import BaninoNetwork
from inherited_learned.models.distance_rnn import DistanceRNN
from inherited_learned.models.seeding import seeded
from inherited_learned.runs.audit_steps import audit_step, statistics_of
from inherited_learned.runs.config.identity import Analysis
from inherited_learned.runs.config.sections import RunWithoutTarget
from inherited_learned.runs.config.settings import Settings, typed
from inherited_learned.runs.storage.stages import Stage
from inherited_learned.runs.task import DatasetT, SettingsT, Task, sections_with
from inherited_learned.tasks.arena.distances import Distances, DistanceSettings
from inherited_learned.tasks.arena.path_integration import PathIntegration, PathSettings, RMSProp, validate
from inherited_learned.tasks.arena.study.audit import audit_integrator, integrator_keywords
from inherited_learned.tasks.arena.study.control import audit_control, control_keywords, control_steps
from inherited_learned.tasks.arena.study.study import GridSettings, GridStudy, grid_steps
from inherited_learned.training.loop import Metrics


class _GridTask(Task[DatasetT, SettingsT]):
    """What the two share: rate maps of the network before and after training, and then an audit."""

    ignores_others_keys = False

    def steps(self, analysis: Analysis) -> dict[str, Stage]:
        if not analysis.reaches("quick"):
            return {}
        models = {stage: self.model(trained=stage == "trained") for stage in (STAGES if self.epochs else STAGES[:1])}
        found = self._map_steps(analysis, models, typed(GridSettings, analysis.settings))
        if analysis.reaches("full") and self.epochs:
            found[analysis.audit_step] = partial(audit_step, partial(self.audit, analysis))
        return found

    def is_large(self, step: str) -> bool:
        return step.startswith("grid") or super().is_large(step)

    def _map_steps(self, analysis: Analysis, models: dict[str, Any], settings: GridSettings) -> dict[str, Stage]:
        raise NotImplementedError

    def _audit_options(self, analysis: Analysis | None) -> dict[str, Any]:
        seed = typed(GridSettings, analysis.settings if analysis else {}).seed
        return {"title": self.title, "seed": seed, "statistics": statistics_of(self, analysis)}


class ArenaTask(_GridTask[ArenaDataset, PathSettings]):
    """The network of Banino et al. predicts place and head-direction cells."""

    name = "arena"
    returns, encodes, network = ArenaDataset, ArenaDataset, BaninoNetwork
    sections = sections_with(run=RunWithoutTarget, train=PathSettings, analysis=GridSettings)
    data_depends_on = ("seed",)

    @classmethod
    def dataset(cls, returned: ArenaDataset, settings: Settings) -> ArenaDataset:
        """With its encoding."""
        encoding = Component.of(settings, "encoding")
        with encoding.blamed("In the arena, an encoding takes the ArenaDataset and returns another."):
            if not isinstance(data := encoding(returned), ArenaDataset):
                raise InputError(f"{encoding.target} returned a {type(data).__name__}. Return an ArenaDataset.")
        # The tiles' vectors decide what the maps look like, so seeds that shared them would not be replicates.
        return replace(data, tile_seed=(*data.tile_seed, settings["seed"])) if data.tiles else data

    @classmethod
    def unpack(cls, arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]) -> ArenaDataset:
        """From its recipe."""
        return ArenaDataset(**header[cls.name])

    def untrained(self, seed: int) -> BaninoNetwork:
        """With an input for each feature."""
        with seeded(seed):
            return self.component("architecture")(self.data.features)

    def objective(self, model: BaninoNetwork) -> PathIntegration:
        """Theirs."""
        return PathIntegration(model, self.settings, self.data)

    def optimizer(self, model: BaninoNetwork) -> torch.optim.Optimizer:
        """Their RMSProp."""
        settings = self.settings
        return RMSProp(model.parameters(), settings.lr, settings.weight_decay or 0.0, fused=settings.compiled)

    def cpu_reason(self, model: BaninoNetwork) -> str:
        """The products in bfloat16 are ours."""
        return "its settings ask for kernels that only a CPU has" if self.settings.bfloat16 else ""

    def summary(self, model: BaninoNetwork) -> Metrics:
        """The scores of a network that had no epoch."""
        return {} if self.epochs else prefixed("val", validate(model, self.data))

    def audit(self, analysis: Analysis | None) -> Report:
        """Of position and heading."""
        if not self.epochs:
            raise InputError(f"{self.title} was not trained, so there is nothing to audit. Set train.epochs.")
        networks = self.model(), self.model(trained=False), self.untrained
        return audit_integrator(*networks, self.data, **self._audit_options(analysis))

    def audit_keywords(self, model: BaninoNetwork, episodes: Episodes) -> tuple[Episodes, dict[str, Any]]:
        """With its layer, its start and its score."""
        return episodes, integrator_keywords(_with_starts(episodes))

    def figures(self, metrics: Mapping[str, float], arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
        """Training curves and rate maps."""
        from inherited_learned.tasks.arena.figures import arena_figures

        return arena_figures(self.title, self.folder.curves(), metrics, arrays)

    def _map_steps(self, analysis: Analysis, models: dict[str, Any], settings: GridSettings) -> dict[str, Stage]:
        study = GridStudy(self.data, models, settings, self.params["seed"])
        return {name: partial(step, study) for name, step in grid_steps(analysis.level, study).items()}


class BoxTask(_GridTask[BoxDataset, DistanceSettings]):
    """The network's states learn to keep the distances between nearby places."""

    name = "box"
    returns, network = BoxDataset, DistanceRNN
    sections = sections_with(run=RunWithoutTarget, train=DistanceSettings, analysis=GridSettings)

    @classmethod
    def unpack(cls, arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]) -> BoxDataset:
        """From its recipe."""
        return BoxDataset(**header[cls.name])

    def untrained(self, seed: int) -> DistanceRNN:
        """With an input for each of the two coordinates."""
        with seeded(seed):
            return self.component("architecture")(2)

    def objective(self, model: DistanceRNN) -> Distances:
        """That of Pettersen, Schøyen and others."""
        return Distances(model, self.settings, self.data)

    def audit(self, analysis: Analysis | None) -> Report:
        """Of position, and of any statistics."""
        networks = self.model(), self.model(trained=False), self.untrained
        return audit_control(*networks, self.data, **self._audit_options(analysis))

    def audit_keywords(self, model: DistanceRNN, episodes: Episodes) -> tuple[Episodes, dict[str, Any]]:
        """With its layer and its start."""
        return episodes, control_keywords(_with_starts(episodes))

    def figures(self, metrics: Mapping[str, float], arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
        """Training curves and rate maps."""
        from inherited_learned.tasks.arena.figures import box_figures

        return box_figures(self.title, self.folder.curves(), arrays)

    def _map_steps(self, analysis: Analysis, models: dict[str, Any], settings: GridSettings) -> dict[str, Stage]:
        return (
            dict(control_steps(models, self.data, settings, self.params["seed"])) if analysis.reaches("probes") else {}
        )


def _with_starts(episodes: Episodes) -> Episodes:
    if episodes.initial_state is None:
        raise InputError("This network needs to know where each path starts. Give run.episodes, or some of them.")
    return episodes
