"""Which settings tell some runs apart, and which merely follow from those."""

import json
import re
import zlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from inherited_learned.components.component import READS, SOURCE, TARGET

Settings = Mapping[str, Any]

FOLD = "env.fold"
GROUPS = ("env", "encoding", "architecture", "objective")
_VERSIONS = ("training.version", "analysis.version")
# Seeds and folds repeat a condition, and a higher level of analysis adds metrics and changes none.
_REPEATS = ("seed", FOLD, "analysis.level")


def text_of(value: Any) -> str:
    """A setting as it is typed on the command line."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)


def file_word(name: str) -> str:
    """A key or a metric as part of a file's name. Where that could make two names alike, a hash is added."""
    word = re.sub(r"[^A-Za-z0-9_.-]", "-", name)[:80]
    return word if re.fullmatch(r"[a-z0-9_./]{1,80}", name) else f"{word}-{zlib.crc32(name.encode()):08x}"


def token(settings: Settings, key: str) -> str:
    """Equal for equal settings. Null is the same as no such key, except to a user's code, which has its own default."""
    if settings.get(key) is not None:
        return json.dumps(settings[key], sort_keys=True)
    owner = key.rpartition(".")[0]
    return "null" if key in settings and owner != "env" and f"{owner}.{TARGET}" in settings else ""


def is_number(value: object) -> bool:
    """True and false are not."""
    return isinstance(value, int | float) and not isinstance(value, bool)


def place_of(value: object) -> tuple[int, object]:
    """For sorting a key's values: null, then numbers by their size, then all else as text."""
    return (0, 0) if value is None else (1, value) if is_number(value) else (2, text_of(value))


def is_digest(key: str) -> bool:
    """Whether the key tells which code a user's component ran, or which files it read."""
    return key.endswith((SOURCE, READS, TARGET))


def is_provenance(key: str) -> bool:
    """Whether the key is no setting, but tells of the code or the data that a run was made with."""
    return key in _VERSIONS or key.startswith("data.") or is_digest(key)


def varied_keys(rows: Sequence[Settings], changed: Collection[str]) -> tuple[list[str], list[str]]:
    """The keys that make conditions, and those that vary only with them, as a GRU's size differs from a DisRNN's.

    Rows that agree in the first agree in everything. `changed` are the keys that some run has off their defaults.
    """
    keys = dict.fromkeys(key for row in rows for key in row if key not in _REPEATS)
    columns = {key: [token(row, key) for row in rows] for key in keys}
    varying = sorted((key for key in keys if len(set(columns[key])) > 1), key=_causes_first)

    def is_swept(key: str) -> bool:
        return key in changed and not is_provenance(key) and len({token(row, key) for row in rows if key in row}) > 1

    def count(keys: list[str]) -> int:
        return len(set(zip(*(columns[key] for key in keys), strict=True))) or 1

    shown = [key for key in varying if key in (*GROUPS, *_VERSIONS) or is_swept(key)]
    for key in (key for key in varying if key not in shown):
        if key.endswith((SOURCE, TARGET)):  # a component's code follows from its name, unless it was edited
            causes = [cause for cause in varying if cause == key.rpartition(".")[0]]
        elif key.endswith(READS):  # and its files from its name and its keys
            owner = key.rpartition(".")[0]
            causes = [cause for cause in varying if not is_digest(cause) and owner in (cause, cause.rpartition(".")[0])]
        else:
            causes = [cause for cause in shown if _may_set(cause, key)]
        if count([*causes, key]) > count(causes):
            shown.append(key)
    return [key for key in varying if key in shown], [key for key in varying if key not in shown]


def _causes_first(key: str) -> tuple:
    leading = (*GROUPS, "target", "env.data", "pretrain.agents")
    return (
        is_provenance(key),
        leading.index(key) if key in leading else len(leading),
        key.count("."),
        key != "data.source",
    )


def _may_set(cause: str, key: str) -> bool:
    """Whether `key` can follow from `cause`. If it varies along with any other key, that is a confound to be shown."""
    owner = key.rpartition(".")[0]
    if owner == "data":
        groups = ("env", "encoding") if key == "data.inputs" else ("env",)
        return cause.partition(".")[0] in groups or cause.startswith("data.")
    if key.startswith("env."):
        return cause in ("env", "env.data", owner)
    if key == "analysis.noise":  # only a noisy network has it
        return cause.partition(".")[0] == "architecture"
    if (cause, owner) == ("pretrain.agents", "pretrain"):
        return True
    return cause in (*GROUPS, "target") or key.startswith(f"{cause}.")
