"""A run in a maze."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from inherited_learned.analysis.findings import Findings, prefixed
from inherited_learned.auditing.cache import Cache
from inherited_learned.auditing.engine import Audit
from inherited_learned.components.component import Component
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.splits import hold_out_fraction
from inherited_learned.envs.maze import Maze, MazeData
from inherited_learned.envs.maze_dataset import MazeDataset, episodes_of
from inherited_learned.models.model import Model
from inherited_learned.runs.audit_steps import audit_steps
from inherited_learned.runs.config.identity import Analysis
from inherited_learned.runs.config.sections import RandomSplit
from inherited_learned.runs.config.settings import Settings, section, typed
from inherited_learned.runs.encoding import encoded
from inherited_learned.runs.policy_audit import Policies, policy_keywords
from inherited_learned.runs.policy_task import PolicyTask
from inherited_learned.runs.storage.stages import Stage, cached
from inherited_learned.runs.task import Sections, sections_with
from inherited_learned.tasks.maze.irl import IRLSettings, fit_reward
from inherited_learned.tasks.maze.settings import MazeAnalysis, MazeRun, MazeTraining, RewardRun
from inherited_learned.tasks.maze.study.audit import maze_audit, maze_kinds
from inherited_learned.tasks.maze.study.dynamics import at_checkpoint
from inherited_learned.tasks.maze.study.steps import steps_for
from inherited_learned.tasks.maze.study.study import Study
from inherited_learned.training.loop import Metrics
from inherited_learned.training.supervised import Supervised
from inherited_learned.training.targets import score_policy, soft_targets


class MazeTask(PolicyTask[MazeDataset, MazeTraining]):
    """The network sees each node's encoding, and learns to move as the walks do."""

    name = "maze"
    returns, encodes = MazeData, Maze
    sections = sections_with(run=MazeRun, env=RandomSplit, train=MazeTraining, analysis=MazeAnalysis)

    @classmethod
    def common_for(cls, env: Component) -> str | None:
        """Our own mazes have these defaults in their files."""
        return "maze" if env.file else None

    @classmethod
    def sections_for(cls, settings: Settings) -> Sections:
        """With `irl`, if the environment has those keys."""
        return {**cls.sections, "": RewardRun, "irl": IRLSettings} if section(settings, "irl") else cls.sections

    @classmethod
    def canonical(cls, settings: Settings) -> Settings:
        """The keys under `irl` count only for that target."""
        is_inferred = settings["target"] == "irl"
        return {key: value for key, value in settings.items() if is_inferred or not key.startswith("irl.")}

    @classmethod
    def dataset(cls, returned: MazeData, settings: Settings) -> MazeDataset:
        """The walks, encoded and split."""
        table = returned.encoding(lambda maze: encoded(maze, maze.nodes, "nodes", settings))
        episodes = episodes_of(returned.walks, returned.maze, table)
        held_out = typed(RandomSplit, settings, "env").held_out(episodes, "episode")
        return MazeDataset(returned.maze, table, episodes, held_out, returned.source)

    @classmethod
    def unpack(cls, arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]) -> MazeDataset:
        """As the data set does."""
        return MazeDataset.unpack(arrays, header)

    def untrained(self, seed: int) -> Model:
        """A policy with one input for each feature."""
        return self.policy(self.data.encoding.shape[1], self.data.actions, seed)

    def objective(self, model: Model) -> Supervised:
        """The actions taken, or a policy for each node: the empirical one, or that of the inferred reward."""
        data, target = self.data, self.params["target"]
        if target == "irl":
            wanted = self._irl.arrays["policy"][data.train.labels["node"]].astype(np.float32)
        else:
            wanted = soft_targets(
                data.train, target, data.maze.transitions.shape, pseudocount=self.settings.pseudocount
            )
        return Supervised(model, self.settings, data.train, data.validation, distributions=wanted)

    def summary(self, model: Model) -> Metrics:
        """Also how well the inferred reward explains the held-out episodes."""
        return super().summary(model) | (self._irl.metrics if self.params["target"] == "irl" else {})

    def engine(self, policies: Policies, settings: MazeAnalysis, **options: Any) -> Audit:
        """On every step of the run."""
        own: dict[str, Any] = {"readout_noise": settings.readout_noise, "lesion_controls": settings.lesion_controls}
        return maze_audit(policies, self.data, self.settings, **options, **own)

    def steps(self, analysis: Analysis) -> dict[str, Stage]:
        """The paper's decomposition, which takes its probes and lesions from the audit."""
        if not analysis.reaches("quick"):
            return {}
        engine, settings = self.stored_engine(analysis, writable=True), self.analysis_settings(analysis)
        policies, split = self.policies(settings), typed(RandomSplit, self.params, "env")
        models = {"untrained": policies.start, "trained": policies.trained}
        usual = hold_out_fraction(len(self.data.episodes), split.validation_fraction, split.split_seed)
        study = Study(self.data, models, self.settings, self.settings.pseudocount, settings, engine, usual)

        def checkpoint(epoch: int) -> Findings:
            if epoch in (0, self.epochs):  # which the other steps read too
                return at_checkpoint(study, "trained" if epoch else "untrained", epoch)
            return at_checkpoint(replace(study, audit=self.engine_at(epoch, settings, Cache(), {})), "trained", epoch)

        found: dict[str, Stage] = {
            name: partial(step, study) for name, step in steps_for(analysis.level, settings).items()
        }
        for epoch in self.kept_epochs if analysis.level == "dynamics" else ():
            found[f"epoch-{epoch}"] = partial(checkpoint, epoch)
        return found | (audit_steps(engine, analysis) if analysis.reaches("full") else {})

    def is_large(self, step: str) -> bool:
        """Also the steps that fit probes to a network's states."""
        kind = step.partition("-")[0]
        if kind in ("node", "labels", "controls", "regressed"):
            return "trained" in step
        return kind in ("readouts", "epoch") or super().is_large(step)

    def audit_keywords(self, model: Model, episodes: Episodes) -> tuple[Episodes, dict[str, Any]]:
        """With the kinds of the maze's labels."""
        return policy_keywords(episodes, maze_kinds(self.data))

    def figures(self, metrics: Mapping[str, float], arrays: Mapping[str, np.ndarray]) -> dict[str, bytes]:
        """Training curves, embeddings, probes and lesions."""
        from inherited_learned.tasks.maze.figures import run_figures

        return run_figures(self.title, self.data.maze.axis, self.folder.curves(), metrics, arrays)

    @cached_property
    def _irl(self) -> Findings:
        def infer() -> Findings:
            validation = self.data.validation
            fitted = fit_reward(self.data.maze, self.data.train, typed(IRLSettings, self.params, "irl"))
            scores = score_policy(fitted.policy[validation.labels["node"]], validation)
            metrics = prefixed("irl", scores | {"largest_gradient": fitted.largest_gradient})
            return Findings(metrics, {"rewards": fitted.rewards, "policy": fitted.policy})

        return cached(infer, self.folder.path / "irl.npz")
