"""What to tell someone who asks for what their run does not have. The YAML files say who has each key."""

from pathlib import Path

import yaml

from inherited_learned.components.catalog import ROOT, option_files
from inherited_learned.errors import InputError, suggest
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
        owners = [("env", "tree")]
    if owners:
        group, owner = ("env", "tree") if ("env", "tree") in owners else owners[0]
        return InputError(f"{key} does not apply to {group}={chosen.get(group)}. It needs {group}={owner}.")
    if key in common:
        return InputError(f"{key} does not apply to env={chosen.get('env')}. Drop it.")
    known = {*GROUPS, *common, *chosen, *(name for keys in offered.values() for name in keys)} - {key}
    whole_names = sorted((name not in common, name) for name in known if name.endswith(f".{key}"))
    hint = f"Did you mean {whole_names[0][1]}?" if whole_names else suggest(key, known)
    return InputError(f"There is no option {key}. {hint if len(hint) < 100 else 'See --help and --cfg job.'}")


def _keys_in(path: Path, group: str) -> Settings:
    """Those that one of our files sets, by itself or through a file in common/."""
    text = path.read_text(encoding="utf-8")
    content, keys = yaml.safe_load(text), dict[str, object]()
    for entry in content.pop("defaults", ()):
        if str(entry).startswith("/common/"):
            keys |= _keys_in(ROOT / "conf" / f"{entry[1:].partition('@')[0]}.yaml", "")
    return keys | flatten({group: content} if group and "@package _global_" not in text else content)
