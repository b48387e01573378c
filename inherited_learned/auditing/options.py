"""The keywords of an audit, checked."""

import os
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, InstanceOf, ValidationError, model_validator

from inherited_learned.auditing.baselines.altered import TUNED, Tuned
from inherited_learned.auditing.report.records import SMALLEST_EFFECT
from inherited_learned.auditing.timeline import Timeline
from inherited_learned.components.options import Rule, number
from inherited_learned.errors import InputError, suggest


def _from(least: int) -> Rule:
    return Rule(f"a whole number, {least} or more", strict=True, ge=least)


_OF_SWAPS = ("swap_layer", "swap_during", "hold_fixed")  # to give any of these is to ask for swaps
Named = Annotated[Mapping[str, Any], Rule("a dict with names for keys")]
Function = Annotated[Callable[..., Any], Rule("a function")]
Switch = Annotated[bool, Rule("True or False")]


class Keywords(BaseModel):
    """A frozen set of options, whose errors name the option and what it takes."""

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True)

    @classmethod
    def of(cls, given: Mapping[str, Any], others: tuple[str, ...] = ()) -> Self:
        """From the user's keywords. `others` are the further names that the call takes, for a hint."""
        for name in given:
            if name not in cls.model_fields:
                raise InputError(f"This audit has no option {name!r}. {suggest(name, [*cls.model_fields, *others])}")
        plain = {name: each.item() if isinstance(each, np.generic) else each for name, each in given.items()}
        try:
            return cls(**plain)
        except ValidationError as error:
            first = error.errors()[0]
            if not first["loc"]:
                raise InputError(str(first["ctx"]["error"])) from None
            name, wanted = str(first["loc"][0]), first["msg"].removeprefix("Input should be ")
            value = given[name]
            shown = repr(value) if np.isscalar(value) or value is None else f"a {type(value).__name__}"
            raise InputError(f"{name} must be {wanted}, not {shown}.") from None

    def but(self, **changes: Any) -> Self:
        """A copy with some values changed."""
        return self.model_copy(update=changes)


class Options(Keywords):
    """The further keywords of `audit`, `audit_states` and `audit_many`.

    Attributes:
        labels: which labels to audit; by default all.
        kinds: by label, `"class"`, `"number"`, `"vector"`, `"angle"` or `"degrees"`. Angles are never guessed.
        mask: the steps to score, or the name of a label that marks them; or a dict of these by label.
        initial_state: `(episodes, ...)`, for a model that takes one.
        references: by name, further per-step features to probe, such as an ideal observer's beliefs. Each gets
            a contrast with the trained states.
        statistics: by name, each a `Statistic` or a function of `(states, episodes)`, to compare with the twins'.
        baselines: by name, further networks to compare with: a list of them, a factory, a `Baseline`, or one of
            `il.baselines`. `{"matched": None}` leaves out the one that is there by default.
        measures: by name, each a `Measure` to take of every network.
        cache: a folder that keeps the results so far, so that a repeated audit does only what is new.
        time: a `Timeline`, to align the episodes to an event, and to show time in your units and with your periods.
        across_time: whether to also fit a probe at each time, and test it at every other.
        pool: for labels with one value an episode, such as a sentence's: read the `"mean"` of its states, or the
            `"first"` or `"last"` of them.
        probe: a scikit-learn estimator in place of the linear probe, or a dict of these by label.
        smallest_effect: the smallest difference in score that matters.
        alpha: the rate of false credit for learning, over all the labels.
        readout_noise: the SD of the noise in a second comparison, relative to the states'; 0 skips it.
        window: how many steps of input the rung `recent` holds.
        conditional: whether to work out what the trained states add to the clock, the input and a twin together.
        split_by: `"group"` or `"episode"`: what is held out whole. By default it is the group, if there are any.
        folds: into how many parts the episodes are split. Each is held out in turn.
        held_out: in place of the folds, an `(episodes,)` mask of those to hold out.
        swaps: whether to test each label's use by a swap. By default it is, unless `lesion_controls` is 0.
        swap_during: the steps at which labels are swapped, in any form that `mask` takes.
        hold_fixed: the labels that stay as they are during a swap, or a dict of such lists by the label that is
            swapped. By default they are all the others that are audited.
        lesion_controls: random subspaces for each lesion; 0 skips the lesions.
        seed: of the twins, the folds and all else that is random.
        title: of the report.
        progress: whether to show progress.
        threads: that fit the probes; by default as many as the cores and the memory allow. It changes no result.
    """

    labels: Any = None
    kinds: Annotated[Mapping[Any, Any], Rule("a dict with names for keys")] = {}
    mask: Any = None
    initial_state: Any = None
    references: Named = {}
    statistics: Any = None
    baselines: Named = {}
    measures: Named = {}
    cache: Annotated[str | os.PathLike[str] | None, Rule("the path of a folder")] = None
    time: Annotated[InstanceOf[Timeline], Rule("an il.Timeline")] = Timeline()
    across_time: Switch = False
    pool: Literal["mean", "first", "last"] | None = None
    probe: Any = None
    smallest_effect: Annotated[float, number("a number between 0 and 1", gt=0, lt=1)] = SMALLEST_EFFECT
    alpha: Annotated[float, number("a number between 0 and 0.5", gt=0, lt=0.5)] = 0.05
    readout_noise: Annotated[float, number("a multiple of the states' SD, from 0 to 10", ge=0, le=10)] = 0.1
    window: Annotated[int, _from(1)] = 8
    conditional: Switch = True
    split_by: Literal["episode", "group"] | None = None
    folds: Annotated[int, _from(2)] = 2
    held_out: Any = None
    swaps: Switch | None = None
    swap_during: Any = None
    hold_fixed: Any = None
    lesion_controls: Annotated[int, _from(0)] = 5
    seed: Annotated[int, _from(0)] = 0
    title: Any = "Learned or inherited?"
    progress: Switch = True
    threads: Annotated[int, _from(1)] | None = None

    @property
    def makes_swaps(self) -> bool:
        """Whether the labels' use is tested."""
        return self.lesion_controls > 0 if self.swaps is None else self.swaps

    @property
    def makes_edits(self) -> bool:
        """Whether the states are ever changed, by a swap or a lesion."""
        return self.makes_swaps or self.lesion_controls > 0

    def without_edits(self) -> Self:
        """A copy that only reads the states."""
        return self.but(lesion_controls=0, swaps=False)

    @model_validator(mode="after")
    def _controls_have_a_spread(self) -> Self:
        if self.lesion_controls == 1:
            raise ValueError("One control has no spread: use lesion_controls=2 or more, or 0 for no lesions.")
        return self


class ModelOptions(Keywords):
    """The keywords of `audit` that concern the model. Its docstring describes each."""

    forward: Function | None = None
    untrained: Any = None
    start: Any = None
    frozen: Any = ()
    twins: Annotated[int, Rule("a whole number from 2 to 10,000", strict=True, ge=2, le=10_000)] = 8
    score: Function | None = None
    evaluate: Function | None = None
    encoder: Annotated[str, Rule("a submodule's name")] | None = None
    swap_layer: Annotated[str, Rule("a layer's name")] | None = None
    gains: Annotated[list[float], Rule("a list of numbers")] = []
    recurrent: Annotated[str, Rule("a part of the recurrent weights' names")] = "weight_hh"
    noise: Switch = True

    @model_validator(mode="after")
    def _lesions_have_one_judge(self) -> Self:
        if self.score is not None and self.evaluate is not None:
            raise ValueError("score= and evaluate= both say what lesions are judged by. Give one of them.")
        return self


def split_options(given: Mapping[str, Any], own: tuple[str, ...]) -> tuple[Options, ModelOptions]:
    """From all of a call's further keywords. `own` are the names of its other arguments."""
    of_model = {name: value for name, value in given.items() if name in ModelOptions.model_fields}
    rest = {name: value for name, value in given.items() if name not in of_model}
    for name in _OF_SWAPS:
        if given.get(name) is not None and rest.get("swaps") is False:
            raise InputError(f"{name}= concerns the swaps, which swaps=False turns off. Drop one of them.")
        if given.get(name) is not None and rest.get("swaps") is None:
            rest["swaps"] = True
    options, model_options = Options.of(rest, (*ModelOptions.model_fields, *own)), ModelOptions.of(of_model)
    if model_options.gains and TUNED in options.baselines:
        raise InputError(f"gains= is short for the baseline {TUNED!r}. Give only one of them.")
    if model_options.gains:
        tuned = Tuned(model_options.gains, model_options.recurrent)
        options = options.but(baselines={TUNED: tuned, **options.baselines})
    return options, model_options
