"""The reference of config keys: defaults and meanings from `conf/`, and what each takes from its pydantic model."""

import pkgutil
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin

import yaml

from docs.tools.formats import ROOT, table
from inherited_learned.components.options import Rule, fields_of, options_of
from inherited_learned.runs.config.sections import Local, Slurm
from inherited_learned.runs.kinds import kinds

CONF = ROOT / "conf"
# By folder: where its keys stand in a config, and how many arguments its targets get before them.
GROUPS = {
    "env": ("env.", 0),
    "encoding": ("encoding.", 1),
    "architecture": ("architecture.", 2),
    "objective": ("objective.", 1),
    "launcher": ("launcher.", 0),
    "cognitive": ("env.model.", 0),
    "statistic": ("analysis.statistics.{name}.", 0),
}
KINDS = {
    "episodes": "Plain episodes",
    "fresh": "Fresh trials",
    "play": "Agents",
    "choice_task": "Choice tasks",
}
LINE = re.compile(r"(?P<indent> *)(?P<key>\w+):(?P<value>[^#]*)(?:# (?P<comment>.*))?")


class Key(NamedTuple):
    name: str
    default: str
    comment: str


def values() -> dict[str, str]:
    found = {"keys": _table(CONF / "config.yaml", ""), "sweeps": _sweeps()}
    by_kind = (f"### {title}\n\n{_table(CONF / 'common' / f'{name}.yaml', '')}" for name, title in KINDS.items())
    found["keys.kinds"] = "\n\n".join(by_kind)
    for group, (prefix, given) in GROUPS.items():
        paths = sorted((CONF / group).glob("*.yaml"))
        found[f"keys.{group}"] = "\n\n".join(_option(path, prefix.format(name=path.stem), given) for path in paths)
    return found


def _option(path: Path, prefix: str, given: int) -> str:
    content = yaml.safe_load(path.read_bytes())
    target = content.get(path.parent.name, content).get("_target_")
    takes = _takes(options_of(pkgutil.resolve_name(target), given)[0], prefix) if target else {}
    parts = [f"### {path.parent.name}: {path.stem}", _purpose(path), _table(path, prefix, takes)]
    return "\n\n".join(filter(None, parts))


def _purpose(path: Path) -> str:
    """The comment that a file begins with, if any."""
    first = path.read_text(encoding="utf-8").removeprefix("# @package _global_\n").splitlines()[0]
    return first.removeprefix("# ") if first.startswith("# ") else ""


def _table(path: Path, prefix: str, own: dict[str, str] | None = None) -> str:
    takes, meanings = _takes_in_sections() | (own or {}), _meanings()
    rows = []
    for name, default, comment in _keys(path, prefix):
        is_turned_off = default == "null" and not comment and path.stem != "config"
        if not is_turned_off:
            meaning = comment or meanings[name]
            rows.append([f"`{name}`", f"`{default}`", takes.get(name, ""), meaning.replace("<", "&lt;")])
    return table(["Key", "Default", "Takes", "Meaning"], rows) if rows else ""


def _keys(path: Path, prefix: str) -> Iterator[Key]:
    text, section = path.read_text(encoding="utf-8"), ""
    if text.startswith("# @package _global_"):
        prefix = ""
    for match in filter(None, map(LINE.fullmatch, text.splitlines())):
        key, value = match["key"], match["value"].strip()
        if not match["indent"]:
            section = "" if value else f"{key}."
        if value and key not in ("name", "_target_") and section != "hydra.":
            yield Key(prefix + section + key, value, match["comment"] or "")


@cache
def _meanings() -> dict[str, str]:
    """A key that stands in several files need be explained in only one."""
    files = [(CONF / "config.yaml", ""), *((path, "") for path in sorted(CONF.glob("common/*.yaml")))]
    for group, (prefix, _) in GROUPS.items():
        files += [(path, prefix.format(name=path.stem)) for path in sorted((CONF / group).glob("*.yaml"))]
    return {key.name: key.comment for file in reversed(files) for key in _keys(*file) if key.comment}


@cache
def _takes_in_sections() -> dict[str, str]:
    """Where the kinds of task agree on it."""
    models = [(name, model) for kind in kinds() for name, model in kind.sections.items()]
    answers: dict[str, set[str]] = {}
    for section, model in [*models, ("launcher", Local), ("launcher", Slurm)]:
        for key, words in _takes(model, "" if section in ("", "run") else f"{section}.").items():
            answers.setdefault(key, set()).add(words)
    return {key: each.pop() for key, each in answers.items() if len(each) == 1}


def _takes(model: Any, prefix: str) -> dict[str, str]:
    return {prefix + key: _words([*field.metadata, field.annotation]) for key, field in fields_of(model).items()}


def _words(annotations: list[Any]) -> str:
    for each in annotations:
        if isinstance(each, Rule):
            return each.wanted
        if get_origin(each) is Literal:
            return " or ".join(f"`{value}`" for value in get_args(each))
        if get_origin(each) not in (list, dict) and (inner := _words(list(reversed(get_args(each))))):
            return inner
    return ""


def _sweeps() -> str:
    paths = sorted((ROOT / "sweeps").glob("*.yaml"))
    return table(["`sweeps=`", "Runs"], [[f"`{path.stem}`", _purpose(path)] for path in paths])
