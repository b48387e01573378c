"""The YAML files that offer components and sweeps. Reading them loads no heavy library."""

from functools import cache
from pathlib import Path

import yaml

PACKAGE = Path(__file__).resolve().parents[1]
ROOT = PACKAGE / "_bundled" if (PACKAGE / "_bundled").is_dir() else PACKAGE.parent  # holds conf/ and sweeps/

DEFAULT_OPTIONS = {"env": "radial", "encoding": "structural", "architecture": "gru", "launcher": "local"}
FIRST_ENV = "tree"  # the one that the keys of config.yaml were made for, and that a hint names if it can
ENV_OF_PEOPLE = "choices"  # its real data are participants', and its runs are told apart by their data


def option_files(group: str, config_dir: Path | None = None) -> dict[str, Path]:
    """Each option of a config group, in alphabetical order: ours, and those in a user's folder."""
    own = {path.stem: path for path in (config_dir / group).glob("*.yaml")} if config_dir else {}
    return dict(sorted((_builtin_files(group) | own).items()))


@cache
def _builtin_files(group: str) -> dict[str, Path]:
    return {path.stem: path for folder in (ROOT / "conf", ROOT) for path in (folder / group).glob("*.yaml")}


@cache
def builtin_targets(group: str) -> dict[str, str]:
    """The `_target_` of each of our own components in a group, by name."""
    contents = {name: yaml.safe_load(path.read_bytes()) for name, path in option_files(group).items()}
    return {name: content.get(group, content)["_target_"] for name, content in contents.items()}
