"""The keys of a run on choices. The YAML files give their meanings."""

from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from inherited_learned.components.options import Count, Fraction, Name, Options, Positive, Seed, whole
from inherited_learned.errors import InputError
from inherited_learned.training.settings import ClippedTraining


class ChoiceSplit(Options):
    """The keys under `env` that hold out a share of the episodes or a fold of the participants, and name a model."""

    validation_fraction: Fraction | None = None
    folds: Annotated[int, whole(2, 1000)] | None = None
    fold: Annotated[int, whole(0, 999)] | None = None
    split_by: Literal["episode", "group"] | None = None
    split_seed: Seed
    agent: Name | None = None  # makes the choices
    model: Name | None = None  # is fitted to them

    @model_validator(mode="before")
    @classmethod
    def _without_the_default_unit(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Folds are of participants anyway, so saying so must not make a second run."""
        return given | {"split_by": None} if given.get("folds") and given.get("split_by") == "group" else given

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        if (self.validation_fraction is None) == (self.folds is None) or (self.folds is None) != (self.fold is None):
            raise InputError("Set either env.validation_fraction, or env.folds and env.fold, and leave the rest null.")
        if self.folds and (self.fold or 0) >= self.folds:
            raise InputError(f"env.fold={self.fold} is too high: the folds run from 0 to env.folds − 1.")
        if self.agent and self.model:
            raise InputError("env.model is for recorded choices, and here env.agent makes them. Drop env.model.")
        return self


class ChoiceTraining(ClippedTraining):
    """On whole episodes, drawn with replacement, or not at all."""

    epochs: Annotated[int, whole(0, 100_000)] = 30
    batch_size: Annotated[int, whole(1, 1024)] = 64
    epoch_steps: Count = 100
    stopping_fraction: Fraction | None = None

    @model_validator(mode="before")
    @classmethod
    def _no_best_epoch_of_none(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given | {"stopping_fraction": None} if given.get("epochs") == 0 else given


class Pretraining(Options):
    """The keys under `pretrain`."""

    agents: Annotated[int, whole(2, 20_000)] | None
    finetune_epochs: Count
    finetune_lr: Positive
