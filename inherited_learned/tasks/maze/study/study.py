"""What every step of the decomposition is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from inherited_learned.analysis.findings import STAGES, metric_word, stream
from inherited_learned.auditing.baselines.baseline import INPUT, START, TRAINED
from inherited_learned.auditing.baselines.features import input_rung
from inherited_learned.auditing.engine import Audit
from inherited_learned.auditing.measures.decoding.decoding import Decoding, NoisyDecoding
from inherited_learned.auditing.measures.decoding.scoring import Losses
from inherited_learned.auditing.measures.lesions.replays import HeldOut
from inherited_learned.auditing.measures.measure import Traced
from inherited_learned.auditing.targets import Target
from inherited_learned.data.episodes import Episodes
from inherited_learned.envs.maze_dataset import MazeDataset
from inherited_learned.models.model import Model
from inherited_learned.tasks.maze.settings import MazeAnalysis
from inherited_learned.training.settings import TrainSettings

MOST_GROUPS_LISTED = 32


@dataclass(frozen=True, eq=False)
class Study:
    """One maze run, with the audit through which its networks are replayed and read."""

    task: MazeDataset
    models: Mapping[str, Model]  # by stage, in evaluation mode
    training: TrainSettings
    pseudocount: float
    settings: MazeAnalysis
    audit: Audit
    random_split: np.ndarray | None = None  # where a whole group is held out: the episodes that otherwise would be

    @cached_property
    def train(self) -> Episodes:
        """Cut where the network's state is reset, so that `clock` is what the network could have counted."""
        return self.training.sequences(self.task.train)

    @cached_property
    def validation(self) -> Episodes:
        """Cut likewise."""
        return self.training.sequences(self.task.validation)

    @cached_property
    def held(self) -> np.ndarray:
        """A mask of the validation steps among all the run's steps."""
        return self.audit.plan.split.fold == 0

    @property
    def replays(self) -> dict[str, HeldOut]:
        """Each stage's network on the validation steps."""
        return {stage: self.audit.held_out(self.traced(stage).network) for stage in STAGES}

    def traced(self, rung: str) -> Traced:
        """By the name of a rung in the metrics, in which `untrained` is always the run's own start."""
        plain = rung.removesuffix("_noisy")
        if plain == INPUT and INPUT not in self.audit.ladder:  # a report leaves out an input that never varies
            return replace(self.audit.traced(TRAINED), baseline=INPUT, cohort=input_rung(self.audit.plan.observed))
        return self.audit.traced(START if plain == "untrained" else plain)

    def losses(self, rung: str, targets: Sequence[Target]) -> list[Losses]:
        """From the very probes on which the run's audit rests."""
        plan, screened = self.audit.plan, self.audit.screened
        decoding = NoisyDecoding(plan, screened, START) if rung.endswith("_noisy") else Decoding(plan, screened)
        return decoding.losses(self.traced(rung), targets)

    @cached_property
    def group_steps(self) -> dict[str, np.ndarray]:
        """Masks of each group's validation steps. They are the same steps whether or not that group is held out."""
        task, names = self.task, np.unique(np.asarray(self.task.episodes.groups))
        shared = np.ones_like(task.held_out) if self.random_split is None else self.random_split
        masks = {
            f"group_{metric_word(name)}": (shared & (task.episodes.groups == name))[task.held_out]
            for name in (names if 1 < len(names) <= MOST_GROUPS_LISTED else ())
        }
        return {name: mask[task.validation.episode_index] for name, mask in masks.items() if mask.any()}

    def rng(self, purpose: str) -> np.random.Generator:
        """A generator of its own for each purpose."""
        return stream(self.settings.seed, purpose)
