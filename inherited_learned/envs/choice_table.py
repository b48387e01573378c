"""People's choices: two public data sets, or a user's own table of trials."""

import logging
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, model_validator

from inherited_learned.components.options import Flag, Name, Options, Rule, text
from inherited_learned.data.choices import Layout, read_choices
from inherited_learned.data.people import PRESETS, load_people
from inherited_learned.envs.choice_coding import Coding
from inherited_learned.envs.choice_dataset import ChoiceData, require_size
from inherited_learned.envs.episode_dataset import Source
from inherited_learned.errors import InputError

log = logging.getLogger(__name__)

PRESET_MODELS = {"fitzgerald2017": "filter", "dezfouli2019": "q_learning"}  # each data set's own cognitive model
_LONGEST_EPISODE = 10_000  # backpropagation runs through the whole of it
_MOST_MISSED = 0.25  # a share of the rows, above which they are unlikely all to be trials


def _each_once(names: list[str]) -> list[str]:
    if not 0 < len(names) == len(set(names)):
        raise ValueError
    return names


_Names = Annotated[
    list[Name], BeforeValidator(lambda value: value if isinstance(value, list) else [value]), AfterValidator(_each_once)
]
Column = Annotated[str, text("a column's name")]
Columns = Annotated[_Names, Rule("a column's name, or a list of them in brackets, each once")]
Conditions = Annotated[_Names, Rule("column:value or a column's name, or a list of these in brackets, each once")]
Values = Annotated[_Names, Rule("a value, or a list of them in brackets, each once")]


class TableOptions(Options):
    """conf/env/choices.yaml gives their meanings."""

    data: Annotated[str, text(f"{', '.join(PRESET_MODELS)}, or the path of a table of trials")]
    model: Name | None = None
    simulated: Flag = False
    charset: Name | None = None
    participant: Column | None = None
    choice: Column | None = None
    reward: Column | None = None
    stimulus: Column | None = None
    session: Column | None = None
    trial: Column | None = None
    context: Column | None = None
    correct: Column | None = None
    episode: Columns | None = None
    inputs: Columns | None = None
    after: Columns | None = None
    categorical: Columns | None = None
    signal: Column | None = None
    labels: Columns | None = None
    keep: Columns | None = None
    only: Conditions | None = None
    responses: Values | None = None
    no_response: Values | None = None
    decimal: Annotated[Literal[".", ","], Rule(". or ,")] | None = None

    @property
    def layout(self) -> dict[str, Any]:
        """The keys that say how a user's table is read, where they are set."""
        return self.model_dump(exclude={"data", "model", "simulated"}, exclude_none=True)

    @model_validator(mode="before")
    @classmethod
    def _with_the_presets_model(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given | {"model": given.get("model") or PRESET_MODELS.get(str(given.get("data")))}

    @model_validator(mode="after")
    def _fit_the_data(self) -> Self:
        given = [*self.layout, "simulated"] if self.simulated else list(self.layout)
        if self.data in PRESETS and given:
            raise InputError(
                f"env.{given[0]} is for your own table, and env.data is {self.data}. Set env.data to your file."
            )
        if self.data not in PRESETS and not (self.participant and self.choice and self.reward):
            raise InputError(
                f"env.data={self.data} is neither {' nor '.join(PRESETS)}. For your own table, name its columns: "
                "env.participant=... env.choice=... env.reward=..."
            )
        return self


def people(options: TableOptions) -> ChoiceData:
    """The environment `choices`."""
    preset = options.data in PRESETS
    if preset:
        read = load_people(options.data)
    else:
        read = read_choices(options.data, Layout(**options.layout, simulated=options.simulated))
    episodes, missed = read.episodes, read.episodes.require_actions() < 0
    coding = Coding(read.responses, read.stimuli, bool(missed.any()), read.inputs, read.after)
    require_size(episodes.steps, len(coding.names), "Use a part of the data.")
    if not 1 < (longest := episodes.lengths.max()) <= _LONGEST_EPISODE:
        raise InputError(
            f"The longest episode has {longest:,} trials, and must have 2 to {_LONGEST_EPISODE:,}. Name the column "
            "that says where a participant starts afresh in env.episode."
        )
    groups = np.asarray(episodes.groups)
    if len(silent := np.setdiff1d(groups, groups[episodes.episode_index[~missed]])):
        raise InputError(f"Participant {silent[0]} missed every trial, so cannot be scored. Remove their rows.")
    if missed.mean() > _MOST_MISSED:
        log.warning(
            "Note: %.0f%% of the rows have no response, and count as missed trials. If some are not trials, such as "
            "fixations or instructions, keep the trials alone with env.only=column:value.",
            100 * missed.mean(),
        )
    source: Source = "real" if preset else "simulated" if options.simulated else "custom"
    return ChoiceData(episodes, coding, source, any_scale=True)
