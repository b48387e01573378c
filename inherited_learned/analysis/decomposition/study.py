"""What every step of the decomposition is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from inherited_learned.data.episodes import Episodes
from inherited_learned.envs.task import Task
from inherited_learned.models.policies import Policy
from inherited_learned.models.replay import Replay, replay
from inherited_learned.training.loop import TrainSettings

STAGES = ("untrained", "trained")


@dataclass(frozen=True)
class AnalysisSettings:
    """The keys under `analysis` in the config, which holds their defaults and meanings."""

    seed: int
    paper_probe_steps: int
    paper_probe_c: float
    penalty_path: Sequence[float]
    readout_noise: float
    lookup_window: int
    permutations: int
    lesion_to: Sequence[str]
    lesion_controls: int
    rollouts: int
    rollout_steps: int
    splits: int
    embedding_steps: int


@dataclass(frozen=True)
class Findings:
    metrics: dict[str, float]  # NaN where a value is undefined
    arrays: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Study:
    task: Task
    models: Mapping[str, Policy]  # by stage, in evaluation mode
    training: TrainSettings
    pseudocount: float
    settings: AnalysisSettings

    @cached_property
    def train(self) -> Episodes:
        """Cut where the network's state is reset, so that `clock` is what the network could have counted."""
        return self.training.sequences(self.task.train)

    @cached_property
    def validation(self) -> Episodes:
        return self.training.sequences(self.task.validation)

    @cached_property
    def intact(self) -> dict[str, Replay]:
        """Each stage's states and policy on the validation steps."""
        return {stage: replay(model, self.validation) for stage, model in self.models.items()}

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream of its own for each purpose, so that no result depends on which steps ran before."""
        return np.random.default_rng([self.settings.seed, *purpose.encode()])


def prefixed(prefix: str, values: Mapping[str, float]) -> dict[str, float]:
    return {f"{prefix}/{name}": float(value) for name, value in values.items()}
