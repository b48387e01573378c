"""Check a run's settings against its components and its kind of task, and put them in their one canonical form."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any, get_type_hints

from inherited_learned.components.catalog import builtin_targets
from inherited_learned.components.component import Component
from inherited_learned.components.options import Options, canonical, fields_of
from inherited_learned.envs.choice_table import PRESET_MODELS, TableOptions
from inherited_learned.errors import InputError
from inherited_learned.models.banino import BaninoNetwork
from inherited_learned.models.distance_rnn import DistanceRNN
from inherited_learned.models.policies import checked_architecture
from inherited_learned.runs.config import sections
from inherited_learned.runs.config.hints import Mismatch
from inherited_learned.runs.config.identity import baselines_in, statistics_in, steps_in
from inherited_learned.runs.config.kinds import (
    ARENA,
    BOX,
    CHOICES,
    EPISODES,
    KINDS,
    MAZE,
    TASK_KEYS,
    Kind,
)
from inherited_learned.runs.config.settings import COGNITIVE_KEYS, LISTS, NAMED, Settings, section
from inherited_learned.runs.config.statistics import checked_statistic

_LAUNCHERS: dict[str, type[Options]] = {"local": sections.Local, "slurm": sections.Slurm}


def checked(settings: Settings, env: Component, kind: Kind) -> Settings:
    """Or an error that names the first wrong key. `env` has been checked already, to tell the kind."""
    encoding, architecture = (_fitting(Component.of(settings, key), env, kind) for key in ("encoding", "architecture"))
    architecture.require_known_keys(2, beside=("hidden_size", "dropout"))
    components = [env, encoding.checked("task"), checked_architecture(architecture)]
    if kind is CHOICES:
        named = filter(settings.get, COGNITIVE_KEYS)
        components += [Component.of(settings, key, "cognitive").checked() for key in named]
    components += [step.checked("run") for step in steps_in(settings)]
    components += [checked_statistic(statistic) for statistic in statistics_in(settings)]
    components += [model.checked() for model in baselines_in(settings)]
    _require_distinct_names([component for component in components if component.key.rpartition(".")[0] in LISTS])
    found: Settings = {}
    for name, model in _sections(settings, kind).items():
        prefix, values = name and f"{name}.", _values(settings, name, env, kind)
        found |= {prefix + key: value for key, value in canonical(model, values, prefix).items()}
    for component in components:
        found |= component.settings()
    if kind is CHOICES and not found["train.epochs"] and found.get("pretrain.agents"):
        raise InputError("train.epochs=0 trains no network, so it does not go with pretrain.agents. Drop one.")
    found["launcher"] = settings["launcher"]
    # What has no effect must not make a second run of the same thing.
    if kind in (ARENA, BOX):
        found.pop("target", None)
    if not found.get("pretrain.agents"):
        found |= {key: None for key in found if key.startswith("pretrain.")}
    return {key: value for key, value in found.items() if not key.startswith("irl.") or found["target"] == "irl"}


def column_keys(settings: Settings) -> list[str]:
    """The keys that say how a user's table of choices is read."""
    keys = [f"env.{key}" for key in fields_of(TableOptions) if key not in ("data", "model", "simulated", "charset")]
    return keys if settings["env"] == "choices" else []


def baseline(settings: Settings, defaults: Settings) -> Settings:
    """What a run's changes are counted from. A user's columns have no default, and a data set has its own model."""
    if not (columns := column_keys(settings)):
        return defaults
    return (
        defaults | {key: settings.get(key) for key in columns} | {"env.model": PRESET_MODELS.get(settings["env.data"])}
    )


def _sections(settings: Settings, kind: Kind) -> dict[str, type[Options]]:
    """Every section that is no component's. One that the kind does not know has no keys to offer."""
    if settings.get("launcher") not in _LAUNCHERS:
        raise InputError(f"launcher.name={settings.get('launcher')} will not do: it must be local or slurm.")
    known: dict[str, type[Options]] = {**kind.sections, "launcher": _LAUNCHERS[settings["launcher"]]}
    known["tracking"] = sections.Tracking
    if kind is MAZE and section(settings, "irl"):
        known |= {"": sections.RewardRun, "irl": sections.RewardInference}
    if kind is CHOICES and section(settings, "pretrain"):
        known |= {"pretrain": sections.Pretraining}
    return known | {
        name: Options for key in settings if "." in key and (name := key.split(".")[0]) not in (*known, *NAMED)
    }


def _values(settings: Settings, name: str, env: Component, kind: Kind) -> Settings:
    values = section(settings, name) if name else {k: v for k, v in settings.items() if "." not in k and k not in NAMED}
    if name == "env":
        others = env.options.keys() - fields_of(kind.sections["env"]).keys()
        return {key: value for key, value in values.items() if key in TASK_KEYS - others}
    if kind is EPISODES and name in ("train", "analysis"):  # so that one sweep can cross plain episodes with mazes
        idle = fields_of(MAZE.sections[name]).keys() - fields_of(kind.sections[name]).keys()
        values = {key: value for key, value in values.items() if key not in idle}
    return {key: value for key, value in values.items() if f"{name}.{key.partition('.')[0]}" not in LISTS}


def _require_distinct_names(components: list[Component]) -> None:
    """Metrics are stored under the name, so one would hide the other."""
    first: dict[tuple[str, str], Component] = {}
    for component in components:
        other = first.setdefault((component.group, component.name), component)
        if other is not component:
            raise InputError(f"{other.key} and {component.key} are both named {component.name}. Change one's `name`.")


def _fitting(component: Component, env: Component, kind: Kind) -> Component:
    fits: Callable[[Component, Kind], bool] = _encodes if component.key == "encoding" else _trains_on
    if fits(component, kind):
        return component
    ours = [Component.builtin(component.key, name) for name in builtin_targets(component.key)]
    fix = f"Use {component.key}={' or '.join(each.name for each in ours if fits(each, kind))}."
    for name, only in (("arena", ARENA), ("box", BOX)):
        if [other for other in KINDS if fits(component, other)] == [only]:
            fix = f"It needs env={name}."
    raise Mismatch(component.key, f"{component.key}={component.name} does not go with env={env.name}. {fix}")


def _encodes(encoding: Component, kind: Kind) -> bool:
    """By the annotation of its first parameter. One without any is tried on whatever it is given."""
    if kind.encodes is None:
        return encoding.name == kind.encoding
    given: Any = None
    function = encoding.function
    with suppress(NameError, TypeError, StopIteration):
        given = get_type_hints(function).get(next(iter(inspect.signature(function).parameters)))
    return given is kind.encodes or given not in [each.encodes for each in KINDS if each.encodes]


def _trains_on(architecture: Component, kind: Kind) -> bool:
    target = architecture.function
    own = {ARENA: BaninoNetwork, BOX: DistanceRNN}  # these kinds train one network, which no other kind does
    return all((isinstance(target, type) and issubclass(target, own[each])) == (kind is each) for each in own)
