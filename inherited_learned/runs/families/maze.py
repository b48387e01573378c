"""A run in a maze."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch

from inherited_learned.analysis.findings import LABELS, STAGES, Findings, prefixed
from inherited_learned.auditing.report.report import Report
from inherited_learned.auditing.targets import MOST_CLASSES
from inherited_learned.envs.task import Task
from inherited_learned.models.disrnn import DisRNN
from inherited_learned.models.model import Model
from inherited_learned.runs.config.identity import Analysis
from inherited_learned.runs.config.schema import section
from inherited_learned.runs.config.tasks import random_split
from inherited_learned.runs.families.family import Epochs, audit_step, model_for
from inherited_learned.runs.load import StoredRun
from inherited_learned.runs.storage.stages import Stage, cached
from inherited_learned.studies.maze.dynamics import at_checkpoint
from inherited_learned.studies.maze.steps import steps_for
from inherited_learned.studies.maze.study import AnalysisSettings, Study
from inherited_learned.studies.policy_audit import audit_policy
from inherited_learned.training.irl import IRLSettings, fit_reward
from inherited_learned.training.loop import TrainSettings, make_optimizer, train
from inherited_learned.training.targets import score_policy, soft_targets


@dataclass(frozen=True)
class MazeFamily:
    run: StoredRun

    @property
    def task(self) -> Task:
        return self.run.task

    @property
    def settings(self) -> TrainSettings:
        values = section(self.run.params, "train")
        return TrainSettings(**{key: values[key] for key in values if key not in ("pseudocount", "fused")})

    def untrained(self, seed: int) -> Model:
        return model_for(self.run.params, self.task.encoding.shape[1], self.task.maze.actions, seed)

    def optimizer(self, model: Model) -> torch.optim.Optimizer:
        return make_optimizer(model)

    def train(self, model: Model, optimizer: torch.optim.Optimizer, epochs_done: int) -> Epochs:
        params, task = self.run.params, self.task
        if params["target"] == "irl":
            targets = self._irl.arrays["policy"][task.train.labels["node"]].astype(np.float32)
        else:
            shape = task.maze.transitions.shape
            targets = soft_targets(task.train, params["target"], shape, pseudocount=params["train.pseudocount"])
        data = task.train, targets, task.validation
        return train(model, optimizer, *data, self.settings, seed=params["seed"], epochs_done=epochs_done)

    def summary(self, model: Model) -> dict[str, float]:
        found = {"disrnn/open_latents": float(model.open_latents)} if isinstance(model, DisRNN) else {}
        return found | (self._irl.metrics if self.run.params["target"] == "irl" else {})

    def steps(self, analysis: Analysis) -> dict[str, Stage]:
        run, settings = self.run, AnalysisSettings(**analysis.settings)
        models = {stage: run.model(trained=stage == "trained") for stage in STAGES}
        split = random_split(run.params, len(self.task.episodes))
        study = Study(self.task, models, self.settings, run.params["train.pseudocount"], settings, split)

        def recall(name: str) -> Findings:
            return cached(steps[name], run.folder.step_file(analysis, name))

        unbound = steps_for(analysis.level, settings, recall)
        steps: dict[str, Stage] = {name: partial(step, study) for name, step in unbound.items()}
        ends = {0: partial(recall, "node-untrained"), run.epochs: partial(recall, "node-trained")}
        for epoch in run.kept_epochs if analysis.level == "dynamics" else ():
            steps[f"epoch-{epoch}"] = partial(at_checkpoint, study, epoch, run.model(epoch=epoch), ends.get(epoch))
        return steps | audit_step(self, analysis)

    def audit(self, seed: int) -> Report:
        labels, settings = self.task.episodes.labels, self.settings
        kinds = {self.task.maze.axis: "number"} | {name: "class" for name in LABELS if name in labels}
        if "visit_bits" in labels:  # with all six labels the audit would take well over a minute
            kinds["visit_bits"] = "vector"
            del kinds["previous_action"], kinds["arm"]
        if self.task.maze.nodes > MOST_CLASSES:
            del kinds["node"]
        return audit_policy(
            *(self.run.model(), self.run.model(trained=False), self.untrained),
            *(self.task.episodes, self.task.held_out),
            labels=kinds,
            chunk_length=None if settings.carry_state else settings.chunk_length,
            title=self.run.name,
            seed=seed,
        )

    def figures(self, metrics: Mapping[str, float], arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
        from inherited_learned.reports.figures.maze import run_figures

        return run_figures(self.run.name, self.task.maze.axis, self.run.folder.curves(), metrics, arrays)

    @cached_property
    def _irl(self) -> Findings:
        def infer() -> Findings:
            validation = self.task.validation
            fitted = fit_reward(self.task.maze, self.task.train, IRLSettings(**section(self.run.params, "irl")))
            scores = score_policy(fitted.policy[validation.labels["node"]], validation)
            metrics = prefixed("irl", scores | {"largest_gradient": fitted.largest_gradient})
            return Findings(metrics, {"rewards": fitted.rewards, "policy": fitted.policy})

        return cached(infer, self.run.path / "irl.npz")
