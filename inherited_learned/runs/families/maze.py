"""A run in a maze."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from inherited_learned.analysis.findings import Findings, prefixed
from inherited_learned.envs.task import Task
from inherited_learned.models.model import Model
from inherited_learned.runs.config.settings import section
from inherited_learned.runs.families.episodes import CloningFamily
from inherited_learned.runs.storage.stages import cached
from inherited_learned.training.irl import IRLSettings, fit_reward
from inherited_learned.training.targets import score_policy, soft_targets


class MazeFamily(CloningFamily[Task]):
    """The network sees each node's encoding."""

    def targets(self) -> np.ndarray:
        """The actions taken, or a policy for each node: the empirical one, or that of the inferred reward."""
        params, task = self.params, self.task
        if params["target"] == "irl":
            return self._irl.arrays["policy"][task.train.labels["node"]].astype(np.float32)
        shape = task.maze.transitions.shape
        return soft_targets(task.train, params["target"], shape, pseudocount=params["train.pseudocount"])

    def summary(self, model: Model) -> dict[str, float]:
        """Also how well the inferred reward explains the held-out episodes."""
        return super().summary(model) | (self._irl.metrics if self.params["target"] == "irl" else {})

    def figures(self, metrics: Mapping[str, float], arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
        """Training curves, embeddings, probes and lesions."""
        from inherited_learned.reports.figures.maze import run_figures

        return run_figures(self.name, self.task.maze.axis, self.folder.curves(), metrics, arrays)

    @cached_property
    def _irl(self) -> Findings:
        def infer() -> Findings:
            validation = self.task.validation
            fitted = fit_reward(self.task.maze, self.task.train, IRLSettings(**section(self.params, "irl")))
            scores = score_policy(fitted.policy[validation.labels["node"]], validation)
            metrics = prefixed("irl", scores | {"largest_gradient": fitted.largest_gradient})
            return Findings(metrics, {"rewards": fitted.rewards, "policy": fitted.policy})

        return cached(infer, self.folder.path / "irl.npz")
