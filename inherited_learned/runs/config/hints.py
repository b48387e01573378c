"""What to tell someone who asks for what their run does not have. The YAML files say who has each key."""

from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from inherited_learned.components.catalog import FIRST_ENV, ROOT, option_files
from inherited_learned.components.component import TARGET, Component
from inherited_learned.components.options import parameter_names
from inherited_learned.errors import InputError, UserCodeError, suggest
from inherited_learned.runs.config.settings import GROUPS, NAMED, STEPS, Settings, flatten


class Mismatch(InputError):
    """An encoding or an architecture does not go with the environment."""

    def __init__(self, group: str, message: str) -> None:
        super().__init__(message)
        self.group = group


def unknown_key(key: str, chosen: Settings) -> InputError:
    """`chosen` gives the option of each group. It may hold the run's other keys too."""
    if key in ("analysis.name", "analysis._target_"):
        return InputError(f"A further analysis step is a file in step/, not in analysis/. Choose it with {STEPS}=NAME.")
    offered = {(group, name): _keys_in(path, group) for group in NAMED for name, path in option_files(group).items()}
    common = _keys_in(ROOT / "conf" / "config.yaml", "")
    owners = [
        (group, name)
        for (group, name), keys in offered.items()
        if key in keys and (keys[key] is not None or key not in common)
    ]
    if not owners and common.get(key) is not None:
        owners = [("env", FIRST_ENV)]
    if owners:
        group, owner = ("env", FIRST_ENV) if ("env", FIRST_ENV) in owners else owners[0]
        return InputError(f"{key} does not apply to {group}={chosen.get(group)}. It needs {group}={owner}.")
    if key in common or key in keys_of_kinds():
        return InputError(f"{key} does not apply to env={chosen.get('env')}. Drop it.")
    known = {*GROUPS, *common, *keys_of_kinds(), *chosen, *(name for keys in offered.values() for name in keys)} - {key}
    ending = sorted((name for name in known if name.endswith(f".{key}")), key=lambda name: (name not in common, name))
    beginning = sorted((name for name in known if name.startswith(key)), key=lambda name: (len(name), name))
    whole_names = ending or beginning
    hint = f"Did you mean {whole_names[0]}?" if whole_names else suggest(key, known)
    return InputError(f"There is no option {key}. {hint if len(hint) < 100 else 'See --help and --cfg job.'}")


@cache
def keys_of_kinds() -> set[str]:
    """Those that only a file in common/ brings, and so cannot be set until the kind of task is known."""
    offered = {key for path in option_files("common").values() for key in _keys_in(path, "")}
    return offered - _keys_in(ROOT / "conf" / "config.yaml", "").keys()


@cache
def keys_with_defaults() -> set[str]:
    """Those to which config.yaml gives a value, whatever the kind of task."""
    return {key for key, value in _keys_in(ROOT / "conf" / "config.yaml", "").items() if value is not None}


def unset_key(file: Path, group: str, key: str, content: Mapping[str, Any]) -> InputError:
    """For an override of a key that a component's file lacks. Its target may take keys that the file leaves out."""
    in_file, in_code = set(content) - {TARGET}, set[str]()
    with suppress(InputError, UserCodeError):  # what is wrong with the target is reported once the key is right
        named = {group: content.get("name"), f"{group}.{TARGET}": content.get(TARGET)}
        in_code = parameter_names(Component.of(named, group).function)
    near = next(iter(get_close_matches(key, in_file | in_code, n=1)), key)
    if near == key:
        fix = "Check the key, or add it with a +."
    elif near in in_file:
        fix = f"Did you mean {group}.{near}?"
    else:
        fix = f"Did you mean {group}.{near}, with a + before it?"
    return InputError(f"{file} does not set {group}.{key}. {fix}")


def _keys_in(path: Path, group: str) -> Settings:
    """Those that one of our files sets, by itself or through a file in common/."""
    text = path.read_text(encoding="utf-8")
    content, keys = yaml.safe_load(text), dict[str, object]()
    for entry in content.pop("defaults", ()):
        if str(entry).startswith("/common/"):
            keys |= _keys_in(ROOT / "conf" / f"{entry[1:].partition('@')[0]}.yaml", "")
    return keys | flatten({group: content} if group and "@package _global_" not in text else content)
