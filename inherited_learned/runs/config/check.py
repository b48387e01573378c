"""Check a run's settings against its components and its kind of task, and put them in their one canonical form."""

import inspect
from contextlib import suppress
from typing import Any, get_type_hints

from inherited_learned.components.catalog import builtin_targets
from inherited_learned.components.component import Component
from inherited_learned.components.options import Options, canonical, fields_of
from inherited_learned.errors import InputError
from inherited_learned.models.policies import checked_architecture
from inherited_learned.models.whole import LAYER, layer_of
from inherited_learned.runs.config import sections
from inherited_learned.runs.config.hints import Mismatch, keys_with_defaults
from inherited_learned.runs.config.identity import baselines_in, statistics_in, steps_in
from inherited_learned.runs.config.settings import LISTS, NAMED, Settings, section
from inherited_learned.runs.config.statistics import checked_statistic
from inherited_learned.runs.kinds import kinds, task_keys
from inherited_learned.runs.task import Task
from inherited_learned.training.objectives import checked_objective

_LAUNCHERS: dict[str, type[Options]] = {"local": sections.Local, "slurm": sections.Slurm}


def checked(settings: Settings, env: Component, kind: type[Task]) -> Settings:
    """Or an error that names the first wrong key. `env` has been checked already, to tell the kind."""
    encoding, architecture = (_fitting(Component.of(settings, key), env, kind) for key in ("encoding", "architecture"))
    architecture.require_known_keys(2, beside=(LAYER,) if layer_of(architecture) else ("hidden_size", "dropout"))
    components = [env, encoding.checked("task"), checked_architecture(architecture)]
    if any(key.partition(".")[0] == "objective" for key in settings):
        if not kind.takes_objective:
            raise Mismatch(
                "objective", f"objective={settings.get('objective')} does not go with env={env.name}. Drop it."
            )
        components.append(checked_objective(Component.of(settings, "objective")))
    components += [
        Component.of(settings, key, "cognitive").checked() for key in kind.cognitive_keys if settings.get(key)
    ]
    components += [step.checked("run") for step in steps_in(settings)]
    components += [checked_statistic(statistic) for statistic in statistics_in(settings)]
    components += [model.checked() for model in baselines_in(settings)]
    _require_distinct_names([component for component in components if component.key.rpartition(".")[0] in LISTS])
    found: Settings = {}
    for name, model in _sections(settings, kind).items():
        prefix, values = name and f"{name}.", _values(settings, name, model, env, kind)
        found |= {prefix + key: value for key, value in canonical(model, values, prefix).items()}
    for component in components:
        found |= component.settings()
    found["launcher"] = settings["launcher"]
    if found.get("target") is None:
        found.pop("target", None)
    return kind.canonical(found)


def _sections(settings: Settings, kind: type[Task]) -> dict[str, type[Options]]:
    """Every section that is no component's. One that the kind does not know has no keys to offer."""
    if settings.get("launcher") not in _LAUNCHERS:
        raise InputError(f"launcher.name={settings.get('launcher')} will not do: it must be local or slurm.")
    known: dict[str, type[Options]]
    known = {**kind.sections_for(settings), "launcher": _LAUNCHERS[settings["launcher"]], "tracking": sections.Tracking}
    return known | {
        name: Options for key in settings if "." in key and (name := key.split(".")[0]) not in (*known, *NAMED)
    }


def _values(settings: Settings, name: str, model: type[Options], env: Component, kind: type[Task]) -> Settings:
    values = section(settings, name) if name else {k: v for k, v in settings.items() if "." not in k and k not in NAMED}
    if name == "env":
        others = env.options.keys() - fields_of(model).keys()
        return {key: value for key, value in values.items() if key in task_keys() - others}
    if kind.ignores_others_keys and name in ("train", "analysis"):
        idle = {key for key in values.keys() - fields_of(model).keys() if f"{name}.{key}" in keys_with_defaults()}
        values = {key: value for key, value in values.items() if key not in idle}
    return {key: value for key, value in values.items() if f"{name}.{key.partition('.')[0]}" not in LISTS}


def _require_distinct_names(components: list[Component]) -> None:
    """Metrics are stored under the name, so one would hide the other."""
    first: dict[tuple[str, str], Component] = {}
    for component in components:
        other = first.setdefault((component.group, component.name), component)
        if other is not component:
            raise InputError(f"{other.key} and {component.key} are both named {component.name}. Change one's `name`.")


def _fitting(component: Component, env: Component, kind: type[Task]) -> Component:
    fits = _encodes if component.key == "encoding" else _trains
    if fits(component, kind):
        return component
    ours = [Component.builtin(component.key, name) for name in builtin_targets(component.key)]
    fix = f"Use {component.key}={' or '.join(each.name for each in ours if fits(each, kind))}."
    suited = [other for other in kinds() if fits(component, other)]
    if len(suited) == 1 and suited[0].network:
        fix = f"It needs env={suited[0].name}."
    elif component.key == "architecture" and layer_of(component):
        fix = "A whole network, with `layer`, is for an environment that returns Episodes. Give only its core."
    raise Mismatch(component.key, f"{component.key}={component.name} does not go with env={env.name}. {fix}")


def _encodes(encoding: Component, kind: type[Task]) -> bool:
    """By the annotation of its first parameter. One without any is tried on whatever it is given."""
    if kind.encodes is None:
        return encoding.name == kind.encoding
    given: Any = None
    function = encoding.function
    with suppress(NameError, TypeError, StopIteration):
        given = get_type_hints(function).get(next(iter(inspect.signature(function).parameters)))
    return given is kind.encodes or given not in [each.encodes for each in kinds() if each.encodes]


def _trains(architecture: Component, kind: type[Task]) -> bool:
    """Some kinds train one class of network, which no other kind does."""
    if layer_of(architecture):
        return kind.takes_whole_networks
    target, reserved = architecture.function, tuple(each.network for each in kinds() if each.network)
    if not (isinstance(target, type) and issubclass(target, reserved)):
        return kind.network is None
    return kind.network is not None and issubclass(target, kind.network)
