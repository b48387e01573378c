"""A run in the arena."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from inherited_learned.analysis.findings import STAGES, prefixed
from inherited_learned.auditing.report.report import Report
from inherited_learned.errors import InputError
from inherited_learned.models.banino import BaninoNetwork, build_banino
from inherited_learned.runs.config.identity import Analysis
from inherited_learned.runs.config.schema import section
from inherited_learned.runs.families.family import Epochs, audit_step
from inherited_learned.runs.load import StoredRun
from inherited_learned.runs.storage.stages import Stage
from inherited_learned.studies.arena.audit import audit_integrator
from inherited_learned.studies.arena.study import GridSettings, GridStudy, grid_steps
from inherited_learned.training.path_integration import PathSettings, RMSProp, train_on_paths, validate


@dataclass(frozen=True)
class ArenaFamily:
    run: StoredRun

    def untrained(self, seed: int) -> BaninoNetwork:
        return build_banino(self.run.task.features, seed=seed, **section(self.run.params, "architecture"))

    def optimizer(self, model: BaninoNetwork) -> torch.optim.Optimizer:
        return RMSProp(model.parameters(), self.run.params["train.lr"])

    def train(self, model: BaninoNetwork, optimizer: torch.optim.Optimizer, epochs_done: int) -> Epochs:
        settings, seed = PathSettings(**section(self.run.params, "train")), self.run.params["seed"]
        return train_on_paths(model, optimizer, self.run.task, settings, seed=seed, epochs_done=epochs_done)

    def summary(self, model: BaninoNetwork) -> dict[str, float]:
        return {} if self.run.epochs else prefixed("val", validate(model, self.run.task))

    def steps(self, analysis: Analysis) -> dict[str, Stage]:
        stages = STAGES if self.run.params["train.epochs"] else STAGES[:1]
        models = {stage: self.run.model(trained=stage == "trained") for stage in stages}
        study = GridStudy(self.run.task, models, GridSettings(**analysis.settings), self.run.params["seed"])
        steps: dict[str, Stage] = {
            name: partial(step, study) for name, step in grid_steps(analysis.level, study).items()
        }
        return steps | (audit_step(self, analysis) if "trained" in models else {})

    def audit(self, seed: int) -> Report:
        run = self.run
        if not run.params["train.epochs"]:
            raise InputError(f"{run.name} was not trained, so there is nothing to audit. Set train.epochs.")
        return audit_integrator(
            run.model(), run.model(trained=False), self.untrained, run.task, title=run.name, seed=seed
        )

    def figures(self, metrics: Mapping[str, float], arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
        from inherited_learned.reports.figures.arena import arena_figures

        return arena_figures(self.run.name, self.run.folder.curves(), metrics, arrays)
