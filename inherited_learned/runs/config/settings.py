"""A run's settings: one flat dict by dotted key, in which a component's own key holds its name, as {"env": "tree"}."""

from collections.abc import Mapping
from typing import Any, Literal, TypeVar, get_args

from inherited_learned.components.options import Options, fields_of, validated

OptionsT = TypeVar("OptionsT", bound=Options)
Settings = dict[str, Any]
Level = Literal["none", "quick", "probes", "full", "dynamics"]

LEVELS = get_args(Level)
NAMED = ("env", "encoding", "architecture", "objective", "launcher")  # the sections that have a `name`
GROUPS = ("env", "encoding", "architecture", "objective", "analysis", "launcher", "sweeps")  # chosen as `group=option`
FILE_KEYS = ("env.data", "env.edges", "env.charset")  # the digest of what is read stands in for them
COGNITIVE_KEYS = ("env.agent", "env.model")  # in a kind of task that has them, each names a file in cognitive/
STEPS, STATISTICS = "analysis.steps", "analysis.statistics"
BASELINES = "analysis.baselines"
# The keys that list components, with the folder of their files.
LISTS = {STEPS: "step", STATISTICS: "statistic", BASELINES: "cognitive"}


def flatten(config: Mapping[str, Any]) -> Settings:
    """From a nested config. What lies below a section's own keys stays nested, as their values."""
    flat: Settings = {}
    for group, content in config.items():
        if isinstance(content, Mapping):
            flat |= {group if key == "name" and group in NAMED else f"{group}.{key}": content[key] for key in content}
        else:
            flat[group] = content
    return flat


def nest(settings: Settings) -> dict[str, Any]:
    """The inverse of `flatten`."""
    config: dict[str, Any] = {}
    for key, value in settings.items():
        group, _, leaf = f"{key}.name".partition(".") if key in NAMED else key.partition(".")
        (config.setdefault(group, {}) if leaf else config)[leaf or group] = value
    return config


def section(settings: Settings, group: str) -> Settings:
    """The keys under `group`, without its prefix."""
    return {key.removeprefix(f"{group}."): value for key, value in settings.items() if key.startswith(f"{group}.")}


def typed(model: type[OptionsT], values: Mapping[str, Any], group: str = "") -> OptionsT:
    """Those of a section's values that the model has, as that model. `group` names the section in flat settings."""
    own = section(dict(values), group) if group else values
    found = validated(model, {key: own[key] for key in own.keys() & fields_of(model)}, group and f"{group}.")
    assert isinstance(found, model)
    return found
