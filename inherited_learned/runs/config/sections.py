"""The options of a run that belong to no component, and to no one kind of task. The YAML files give their meanings."""

import re
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import model_validator

from inherited_learned.components.options import (
    Flag,
    Fraction,
    FromZero,
    Name,
    Options,
    Positive,
    Rule,
    Seed,
    whole,
)
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.splits import hold_out_fraction, hold_out_group
from inherited_learned.errors import InputError, suggest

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


class RunWithoutTarget(Run):
    """For a kind of task in which what the network is trained on is fixed."""

    target: Annotated[None, Rule("null in this environment")] = None  # type: ignore[assignment]


class Analysing(Options):
    """What every kind has under `analysis`, besides a user's steps."""

    level: _ShortLevel = "full"
    seed: Seed = 0
    noise: Flag = True


class LabelAnalysis(Analysing):
    """An audit of whatever labels the episodes have."""

    kinds: dict[str, Literal["class", "number", "vector", "angle", "degrees"]] | None = None
    labels: Annotated[list[Name], Rule("a list of labels in brackets", min_length=1)] | None = None

    def kinds_in(self, episodes: Episodes) -> dict[str, str | None]:
        """The labels to audit, each with its kind if that has been given."""
        for name in self.labels or ():
            if name not in episodes.labels:
                raise InputError(f"analysis.labels names {name}, which is no label. {suggest(name, episodes.labels)}")
        return self.asked_of(episodes)

    def asked_of(self, episodes: Episodes) -> dict[str, str | None]:
        """As `kinds_in`, for episodes that need not have all the labels."""
        return {name: (self.kinds or {}).get(name) for name in self.labels or episodes.labels}


class RandomSplit(Options):
    """The keys under `env` that hold episodes out."""

    validation_fraction: Fraction
    split_seed: Seed
    holdout: Name | None = None

    def held_out(self, episodes: Episodes, unit: str) -> np.ndarray:
        """(episodes,) mask of those to validate on. `unit` is `episode` or `group`."""
        owners = np.arange(len(episodes))
        if self.holdout is not None or unit == "group":
            if episodes.groups is None:
                raise InputError("These episodes have no groups to hold out. Drop env.holdout and env.split_by.")
            if self.holdout is not None:
                return hold_out_group(episodes.groups.astype(str), self.holdout)
            owners = np.unique(episodes.groups, return_inverse=True)[1]
        return hold_out_fraction(owners.max() + 1, self.validation_fraction, self.split_seed)[owners]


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
