"""The keys of a run in a maze. conf/config.yaml gives their meanings."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from inherited_learned.components.options import Positive, Rule, whole
from inherited_learned.runs.config.sections import Analysing, Run
from inherited_learned.runs.config.settings import Level
from inherited_learned.training.settings import TrainSettings

_ONCE_EACH = AfterValidator(lambda values: sorted(set(values)))


class MazeRun(Run):
    """A maze has a policy for each node to train on, too."""

    target: Literal["state_policy", "actions"]  # type: ignore[assignment]


class RewardRun(Run):
    """In a maze that has the `irl` keys."""

    target: Literal["irl", "state_policy", "actions"]  # type: ignore[assignment]


class MazeTraining(TrainSettings):
    """The paper's Table 10."""

    pseudocount: Positive = 1.0


class MazeAnalysis(Analysing):
    """The paper's decomposition, and its controls."""

    level: Level = "full"  # type: ignore[assignment]
    paper_probe_steps: Annotated[int, whole(10, 10**7)] = 5000
    paper_probe_c: Positive = 1.0
    penalty_path: Annotated[
        list[Positive], Rule("a list in brackets, each entry a number above 0", min_length=1), _ONCE_EACH
    ] = Field([0.01, 0.1, 1.0, 10.0])
    readout_noise: Positive = 0.1
    lookup_window: Annotated[int, whole(1, 64)] = 8
    permutations: Annotated[int, whole(1, 10**6)] = 9999
    lesion_to: Annotated[
        list[Literal["zero", "mean"]], Rule("a list in brackets, each entry zero or mean", min_length=1), _ONCE_EACH
    ] = Field(["mean", "zero"])
    lesion_controls: Annotated[int, whole(1, 100)] = 5
    rollouts: Annotated[int, whole(1, 20_000)] = 500
    rollout_steps: Annotated[int, whole(1, 2000)] = 200
    splits: Annotated[int, whole(2, 1000)] = 20
    embedding_steps: Annotated[int, whole(10, 20_000)] = 1000
