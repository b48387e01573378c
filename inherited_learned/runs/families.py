"""What differs between runs in a maze and in the arena: the network, its training, the analysis and the figures."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np
import torch

from inherited_learned.analysis.decomposition.dynamics import at_checkpoint
from inherited_learned.analysis.decomposition.steps import steps_for
from inherited_learned.analysis.decomposition.study import AnalysisSettings, Study
from inherited_learned.analysis.findings import LABELS, STAGES, Findings, prefixed
from inherited_learned.analysis.grid_study import GridSettings, GridStudy, grid_steps
from inherited_learned.auditing.integrators import audit_integrator
from inherited_learned.auditing.policies import audit_policy
from inherited_learned.auditing.targets import MOST_CLASSES
from inherited_learned.envs.task import Task
from inherited_learned.errors import InputError
from inherited_learned.models.banino import BaninoNetwork, build_banino
from inherited_learned.models.policies import Policy, build_policy
from inherited_learned.reports.audit_report import Report
from inherited_learned.runs.folder import AUDIT_PAGE
from inherited_learned.runs.identity import Analysis
from inherited_learned.runs.load import StoredRun
from inherited_learned.runs.schema import section
from inherited_learned.runs.stages import Stage, cached
from inherited_learned.runs.tasks import random_split
from inherited_learned.training.irl import IRLSettings, fit_reward
from inherited_learned.training.loop import TrainSettings, make_optimizer, train
from inherited_learned.training.path_integration import PathSettings, RMSProp, train_on_paths, validate
from inherited_learned.training.targets import score_policy, soft_targets

log = logging.getLogger(__name__)

Epochs = Iterator[dict[str, float]]


class Family(Protocol):
    def untrained(self, seed: int) -> Any:
        """The run's network at step 0, or with another seed a twin of it."""

    def optimizer(self, model: Any) -> torch.optim.Optimizer: ...

    def train(self, model: Any, optimizer: torch.optim.Optimizer, epochs_done: int) -> Epochs: ...

    def summary(self, model: Any) -> dict[str, float]:
        """The metrics of a finished training that its last epoch may not have."""

    def steps(self, analysis: Analysis) -> dict[str, Stage]: ...

    def audit(self, seed: int) -> Report: ...

    def figures(self, metrics: Mapping[str, float], arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]: ...


def family_of(run: StoredRun) -> Family:
    return ArenaFamily(run) if run.params["env"] == "arena" else MazeFamily(run)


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

    def untrained(self, seed: int) -> Policy:
        params, sizes = self.run.params, (self.task.encoding.shape[1], self.task.maze.actions)
        model = build_policy(params["architecture"], *sizes, seed=seed, **section(params, "architecture"))
        model.fused = params["train.fused"]
        return model

    def optimizer(self, model: Policy) -> torch.optim.Optimizer:
        return make_optimizer(model)

    def train(self, model: Policy, optimizer: torch.optim.Optimizer, epochs_done: int) -> Epochs:
        params, task = self.run.params, self.task
        if params["target"] == "irl":
            targets = self._irl.arrays["policy"][task.train.labels["node"]].astype(np.float32)
        else:
            shape = task.maze.transitions.shape
            targets = soft_targets(task.train, params["target"], shape, pseudocount=params["train.pseudocount"])
        data = task.train, targets, task.validation
        return train(model, optimizer, *data, self.settings, seed=params["seed"], epochs_done=epochs_done)

    def summary(self, model: Policy) -> dict[str, float]:
        return self._irl.metrics if self.run.params["target"] == "irl" else {}

    def steps(self, analysis: Analysis) -> dict[str, Stage]:
        run, settings = self.run, AnalysisSettings(**analysis.settings)
        models = {stage: run.model(trained=stage == "trained") for stage in STAGES}
        split = random_split(run.params, len(self.task.episodes))
        study = Study(self.task, models, self.settings, run.params["train.pseudocount"], settings, split)

        def recall(name: str) -> Findings:
            return cached(steps[name], run.folder.step_file(analysis, name))

        unbound = steps_for(analysis.level, settings, recall)
        steps: dict[str, Stage] = {name: partial(step, study) for name, step in unbound.items()}
        for epoch in run.kept_epochs if analysis.level == "dynamics" else ():
            steps[f"epoch-{epoch}"] = partial(at_checkpoint, study, epoch, run.model(epoch=epoch))
        return steps | _audit_step(self, analysis)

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
        from inherited_learned.reports.run_figures import run_figures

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
        return prefixed("val", validate(model, self.run.task))

    def steps(self, analysis: Analysis) -> dict[str, Stage]:
        stages = STAGES if self.run.params["train.epochs"] else STAGES[:1]
        models = {stage: self.run.model(trained=stage == "trained") for stage in stages}
        study = GridStudy(self.run.task, models, GridSettings(**analysis.settings), self.run.params["seed"])
        steps: dict[str, Stage] = {
            name: partial(step, study) for name, step in grid_steps(analysis.level, study).items()
        }
        return steps | (_audit_step(self, analysis) if "trained" in models else {})

    def audit(self, seed: int) -> Report:
        run = self.run
        if not run.params["train.epochs"]:
            raise InputError(f"{run.name} was not trained, so there is nothing to audit. Set train.epochs.")
        return audit_integrator(
            run.model(), run.model(trained=False), self.untrained, run.task, title=run.name, seed=seed
        )

    def figures(self, metrics: Mapping[str, float], arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
        from inherited_learned.reports.grid_plots import arena_figures

        return arena_figures(self.run.name, self.run.folder.curves(), metrics, arrays)


def _audit_step(family: Family, analysis: Analysis) -> dict[str, Stage]:
    def step() -> Findings:
        try:
            report = family.audit(analysis.settings["seed"])
        except InputError as error:  # too little data for an audit must not cost the rest of the analysis
            log.warning("there is no audit: %s", error)
            return Findings({})
        page = np.frombuffer(report.to_html().encode(), dtype=np.uint8)
        return Findings(prefixed("audit", report.metrics()), {AUDIT_PAGE: page})

    return {"audit": step} if analysis.level in ("full", "dynamics") else {}
