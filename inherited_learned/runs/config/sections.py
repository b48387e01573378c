"""The options of a run that belong to no component, for each kind of task. The YAML files give their meanings."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, model_validator

from inherited_learned.components.options import (
    Count,
    Flag,
    Fraction,
    FromZero,
    Name,
    Options,
    Positive,
    Rule,
    Seed,
    number,
    whole,
)
from inherited_learned.errors import InputError
from inherited_learned.runs.config.settings import Level

_ONCE_EACH = AfterValidator(lambda values: sorted(set(values)))
_ShortLevel = Literal["none", "quick", "probes", "full"]
_OUR_TAGS = ("identity", "attempt", "created", "analysis", "results", "revision", "epochs", "failure")  # without a dot
_LONGEST_TAG = 5000


class Run(Options):
    """The keys that stand in no section."""

    seed: Seed
    target: Literal["actions"]
    device: Literal["auto", "cpu", "cuda", "mps"]
    output_dir: Name
    checkpoint_seconds: FromZero
    force: Flag
    dry_run: Flag


class Training(Options):
    """What every kind has under `train`."""

    epochs: Count
    lr: Positive
    batch_size: Count
    validate_every: Count
    weight_decay: Annotated[FromZero | None, AfterValidator(lambda rate: rate or None)] = None


class Analysing(Options):
    """What every kind has under `analysis`, besides a user's steps."""

    level: _ShortLevel
    seed: Seed
    noise: Flag = True


class RandomSplit(Options):
    """The keys under `env` that hold episodes out."""

    validation_fraction: Fraction
    split_seed: Seed
    holdout: Name | None = None


class EpisodeSplit(RandomSplit):
    """Plain episodes do not say where they came from, so a key does."""

    split_by: Literal["episode", "group"] | None = None
    simulated: Flag | None = None


class Cloning(Training):
    """Training on whole passes through the episodes."""

    clip_norm: Positive
    chunk_length: Count
    carry_state: Flag
    fused: Flag


class EpisodeAnalysis(Analysing):
    """An audit of every label."""

    kinds: dict[str, Literal["class", "number", "vector", "angle", "degrees"]] | None = None


class MazeRun(Run):
    """A maze has a policy for each node to train on, too."""

    target: Literal["state_policy", "actions"]  # type: ignore[assignment]


class RewardRun(Run):
    """In a maze that has the `irl` keys."""

    target: Literal["irl", "state_policy", "actions"]  # type: ignore[assignment]


class MazeTraining(Cloning):
    """The paper's Table 10."""

    pseudocount: Positive


class MazeAnalysis(Analysing):
    """The paper's decomposition, and its controls."""

    level: Level  # type: ignore[assignment]
    paper_probe_steps: Annotated[int, whole(10, 10**7)]
    paper_probe_c: Positive
    penalty_path: Annotated[
        list[Positive], Rule("a list in brackets, each entry a number above 0", min_length=1), _ONCE_EACH
    ]
    readout_noise: Positive
    lookup_window: Annotated[int, whole(1, 64)]
    permutations: Annotated[int, whole(1, 10**6)]
    lesion_to: Annotated[
        list[Literal["zero", "mean"]], Rule("a list in brackets, each entry zero or mean", min_length=1), _ONCE_EACH
    ]
    lesion_controls: Annotated[int, whole(1, 100)]
    rollouts: Annotated[int, whole(1, 20_000)]
    rollout_steps: Annotated[int, whole(1, 2000)]
    splits: Annotated[int, whole(2, 1000)]
    embedding_steps: Annotated[int, whole(10, 20_000)]


class RewardInference(Options):
    """The keys under `irl`."""

    epochs: Count
    lr: Positive
    discount: Fraction
    iterations: Count
    l2: FromZero
    clamp: Positive


class ArenaRun(Run):
    """In the arena and the box, what the network is trained on is fixed."""

    target: Annotated[None, Rule("null in the arena and the box")] = None  # type: ignore[assignment]


class ArenaTraining(Training):
    """On fresh paths, or not at all."""

    epochs: Annotated[int, whole(0, 100_000)]
    epoch_paths: Annotated[int, whole(1, 20_000)]
    clip_value: Positive
    fused: Annotated[Flag | None, AfterValidator(lambda on: on or None)] = None
    bfloat16: Annotated[Flag | None, AfterValidator(lambda on: on or None)] = None


class BoxTraining(Training):
    """On fresh walks. The loss is over all pairs of a batch's states."""

    batch_size: Annotated[int, whole(1, 1024)]
    epoch_walks: Annotated[int, whole(1, 100_000)]
    distance_weight: Fraction
    distance_scale: Positive
    fused: Flag


class ArenaAnalysis(Analysing):
    """Rate maps and their gridness."""

    bins: Annotated[int, whole(10, 64)]
    grid_threshold: Annotated[float, number("a number")]
    null_draws: Annotated[int, whole(1, 100)]


class ChoiceTraining(Training):
    """On whole episodes, drawn with replacement, or not at all."""

    epochs: Annotated[int, whole(0, 100_000)]
    batch_size: Annotated[int, whole(1, 1024)]
    clip_norm: Positive
    fused: Flag
    epoch_steps: Count
    stopping_fraction: Fraction | None

    @model_validator(mode="before")
    @classmethod
    def _no_best_epoch_of_none(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given | {"stopping_fraction": None} if given.get("epochs") == 0 else given


class Pretraining(Options):
    """The keys under `pretrain`."""

    agents: Annotated[int, whole(2, 20_000)] | None
    finetune_epochs: Count
    finetune_lr: Positive


class Tracking(Options):
    """The keys under `tracking`. A tag that is null is taken off the run."""

    experiment: Annotated[str, Rule("a name", min_length=1, max_length=250, coerce_numbers_to_str=True)] | None = None
    tags: dict[str, Any] | None = None
    participant_data: Flag | None = None

    @model_validator(mode="after")
    def _tags_fit(self) -> Self:
        for name, value in (self.tags or {}).items():
            if isinstance(value, dict) or not re.fullmatch(r"[\w-]{1,100}", name):
                raise InputError(f"tracking.tags.{name} will not do: name a tag with letters, digits, _ and - alone.")
            if name in _OUR_TAGS:
                raise InputError(f"tracking.tags.{name} is a tag that every run has already. Choose another name.")
            if len(str(value)) > _LONGEST_TAG:
                raise InputError(f"tracking.tags.{name} is too long for MLflow. Keep to {_LONGEST_TAG} characters.")
        return self


class Local(Options):
    """The keys of `launcher=local`."""

    jobs: Annotated[int, whole(1, 1024)] | None
    mem_gb: Positive


class Slurm(Options):
    """The keys of `launcher=slurm`."""

    partition: Name | None
    account: Name | None
    timeout_min: Annotated[int, whole(1, 10**6)]
    mem_gb: Annotated[int, whole(1, 10**4)]
    cpus: Annotated[int, whole(1, 1024)]
    gpus: Annotated[int, whole(0, 64)]
    array_parallelism: Annotated[int, whole(1, 10**5)]
    wait: Flag
