"""Read the words of a command line by Hydra's grammar, and spread them over a grid."""

import glob
import math
import os
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override, Quote, QuotedString, RangeSweep
from hydra.errors import HydraException

from inherited_learned.components.catalog import option_files
from inherited_learned.errors import InputError
from inherited_learned.runs.config.settings import GROUPS

MAX_RUNS = 10_000
_parsed = lru_cache(MAX_RUNS)(OverridesParser.create().parse_override)  # a grid repeats each word many times
_HYDRAS_OWN = r"""null|\[.*\]|['"].*|.*,['"].*['"](,.*)?|(range|choice|sort|shuffle)\(.*\)"""


def parse(text: str, config_dir: Path | None = None) -> Override:
    """One KEY=VALUE. A `glob` becomes the list of the options that it matches."""
    key, equals, value = text.partition("=")
    if not equals and not text.startswith("~"):
        raise InputError(f"{text!r} is not of the form KEY=VALUE. See --help.")
    if key.lstrip("+") in GROUPS:
        key = key.lstrip("+")
    try:
        override = _parsed(f"{key}{equals}{value}")
    except HydraException as error:
        raise InputError(f"Cannot read {text!r}. Write KEY=VALUE, and quote a value with odd signs.") from error
    if not isinstance(pattern := override.value(), Glob):
        return override
    if not (names := pattern.filter(list(option_files(key, config_dir)))):
        raise InputError(f"{text} matches nothing. A glob picks among the options of a group, which --help lists.")
    return parse(f"{key}={','.join(names)}")


def quoted(value: str) -> str:
    """As Hydra needs text with accents, brackets or commas. A plain word needs nothing."""
    is_word = re.fullmatch(r"[a-z]\w*", value, re.ASCII) and value.lower() not in ("true", "false", "inf", "nan")
    return value if is_word else QuotedString(value, Quote.single).with_quotes()


def as_text(value: str, is_column: Callable[[str], bool]) -> str:
    """In Hydra's grammar, the value of a key that takes a path or a name as it was typed.

    Commas make a sweep, except for those inside a file's path or a column's name.
    """
    if names_files(value) and value != "null":
        return quoted(value)
    if re.fullmatch(_HYDRAS_OWN, value):
        return value
    parts, values = value.split(","), list[str]()
    if len(parts) == 1 or "" in parts or "${" in value or is_column(value):
        return quoted(value)
    while parts:
        parts[0] = parts[0].lstrip()
        count = next((count for count in range(len(parts), 1, -1) if names_files(",".join(parts[:count]))), 1)
        values.append(",".join(parts[:count]))
        del parts[:count]
    return ",".join(map(quoted, values))


def names_files(value: str) -> bool:
    """Whether a file or a folder has this path, or some match this pattern."""
    path = os.path.expanduser(value)  # noqa: PTH111  Path's raises for a ~ that is no user's
    return os.path.exists(path) or ("," in path and any(glob.iglob(path, recursive=True)))  # noqa: PTH110, PTH207


def grid(overrides: Sequence[Override]) -> list[list[str]]:
    """Every combination. A later override replaces an earlier one with the same key."""
    sizes = {}
    for override in overrides:
        value = override.value()
        if isinstance(value, RangeSweep):
            sizes[override.key_or_group] = ((value.stop or 0) - (value.start or 0)) / (value.step or math.nan)
        elif override.is_sweep_override() and not override.is_discrete_sweep():
            raise InputError(f"{override.input_line} is not a list of values. Write a,b,c or range(n).")
        else:
            sizes[override.key_or_group] = len(list(override.sweep_iterator())) if override.is_sweep_override() else 1
        if not sizes[override.key_or_group] > 0:
            raise InputError(f"{override.input_line} holds no values. Give it at least one.")
    if math.prod(sizes.values()) > MAX_RUNS:
        raise InputError(f"That is {math.prod(sizes.values()):.0f} runs, and the limit is {MAX_RUNS}. Split the sweep.")
    return BasicSweeper.split_arguments(list(overrides), None)[0]
