"""Build the choice task that some settings describe, and refuse what its models could not run on."""

import numpy as np

from inherited_learned.data.choices import Layout, read_choices
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.people import PRESETS, load_people
from inherited_learned.data.splits import hold_out_fold, hold_out_fraction
from inherited_learned.envs import schedules
from inherited_learned.envs.choice_task import MAX_TRIALS, MAX_VALUES, ChoiceTask, Coding
from inherited_learned.envs.episode_task import Source
from inherited_learned.errors import InputError
from inherited_learned.runs.config.schema import TABLE_KEYS, Settings, section

_LONGEST_EPISODE = 10_000  # backpropagation runs through the whole of it
_NOT_OF_THE_DATA = ("validation_fraction", "split_seed", "folds", "fold", "model")


class ChoiceBuilder:
    """Keeps the last data set, which a sweep's next run is likely to split in another way."""

    def __init__(self) -> None:
        self._last: tuple[Settings, Episodes, Coding] | None = None

    def build(self, settings: Settings) -> ChoiceTask:
        name, env = settings["env"], section(settings, "env")
        data = {"name": name} | {key: value for key, value in env.items() if key not in _NOT_OF_THE_DATA}
        if self._last is None or self._last[0] != data:
            self._last = data, *(_people(env) if name == "choices" else _agents(name, env))
        _, episodes, coding = self._last
        if name != "choices":
            held_out = hold_out_fraction(len(episodes), env["validation_fraction"], env["split_seed"])
            return ChoiceTask(coding, episodes, held_out, "simulated", env["agent"])
        _check_model(env["model"], episodes, coding)
        if agents := settings["pretrain.agents"]:
            _require_size(agents * int(episodes.lengths.mean()), len(coding.names), "Lower pretrain.agents.")
        held_out = hold_out_fold(np.asarray(episodes.groups), env["folds"], env["fold"], env["split_seed"])
        source: Source = "real" if env["data"] in PRESETS else "simulated" if env["simulated"] else "custom"
        return ChoiceTask(coding, episodes, held_out, source)


def _agents(name: str, env: Settings) -> tuple[Episodes, Coding]:
    rng, count = np.random.default_rng(env["data_seed"]), env["episodes"]
    _require_size(count * env.get("trials", schedules.REVERSAL_TRIALS), 1, "Lower env.episodes.")
    if name == "bandit":
        schedule, coding = schedules.bandit(count, env["trials"], env["drift"], rng)
    else:
        schedule, coding = schedules.reversal(count, rng)
    return schedules.simulate(env["agent"], schedule, coding, rng), coding


def _people(env: Settings) -> tuple[Episodes, Coding]:
    if env["data"] in PRESETS:
        read = load_people(env["data"])
    else:
        read = read_choices(env["data"], Layout(**{key: env[key] for key in TABLE_KEYS if env[key] is not None}))
    episodes, missed = read.episodes, read.episodes.require_actions() < 0
    coding = Coding(read.responses, read.stimuli, bool(missed.any()), read.inputs)
    _require_size(episodes.steps, len(coding.names), "Use a part of the data.")
    if not 1 < (longest := episodes.lengths.max()) <= _LONGEST_EPISODE:
        raise InputError(
            f"The longest episode has {longest:,} trials, and must have 2 to {_LONGEST_EPISODE:,}. Name the column "
            "that says where a participant starts afresh in env.episode."
        )
    groups = np.asarray(episodes.groups)
    if len(silent := np.setdiff1d(groups, groups[episodes.episode_index[~missed]])):
        raise InputError(f"Participant {silent[0]} missed every trial, so cannot be scored. Remove their rows.")
    return coding.observed(episodes), coding


def _require_size(trials: int, inputs: int, fix: str) -> None:
    if trials > MAX_TRIALS or trials * inputs > MAX_VALUES:
        limits = f"{MAX_TRIALS:,} trials, and {MAX_VALUES:,} trials × inputs"
        raise InputError(f"That makes {trials:,} trials. The limits are {limits}. {fix}")


def _check_model(model: str | None, episodes: Episodes, coding: Coding) -> None:
    stimuli, rewards = episodes.labels["stimulus"].max() + 1, episodes.labels["reward"]
    needs = {
        "two responses": model in ("filter", "sr", "actor_critic") and len(coding.responses) != 2,
        "rewards of 0 and 1": model in ("filter", "sr") and np.unique(rewards).tolist() != [0, 1],
        "rewards from 0 to 1": model is not None and not 0 <= rewards.min() <= rewards.max() <= 1,
        "one or two stimuli in a session": model == "filter" and stimuli > 2,
        "a task with no stimuli": model == "actor_critic" and stimuli > 1,
        "env.stimulus": model == "sr" and stimuli < 2,
    }
    for need, unmet in needs.items():
        if unmet:
            raise InputError(f"env.model={model} needs {need}. Recode the data, or choose another model.")
