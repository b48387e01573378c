"""From a command line to the frozen settings of every run, by Hydra's composition and sweep grammar.

`@hydra.main` is not used: it refuses overrides on both sides of `-m`, and composes a queued job's config only when
that job starts.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import yaml
from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString, RangeSweep
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from inherited_learned.errors import InputError, suggest
from inherited_learned.runs.config.schema import FILE_KEYS, TABLE_KEYS, Settings, checked, flatten, unknown_key

MAX_RUNS = 10_000
GROUP_NAMES = ("env", "encoding", "architecture", "analysis", "launcher", "sweeps")
# Keys that take users' own text, with the values that are left to Hydra so that they can be swept or unset.
_FREE_TEXT = {
    "output_dir": "",
    **dict.fromkeys(("env.data", "env.edges"), "[a-z,][a-z0-9,]*"),
    **{f"env.{key}": r"null|\[.*\]" for key in TABLE_KEYS},
    **dict.fromkeys(("env.holdout", "env.start", "env.goal"), r"null|[^,]+(,[^,]+)+|(range|choice)\(.*"),
}
_DEFAULT_OPTIONS = {"env": "radial", "encoding": "structural", "architecture": "gru", "launcher": "local"}
_PACKAGE = Path(__file__).resolve().parents[2]
ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent


@dataclass(frozen=True)
class Request:
    """One run as it was asked for."""

    settings: Settings
    defaults: Settings  # of the same environment, encoding and architecture: the paper's settings
    slurm: dict[str, Any]  # `hydra.launcher`, if the launcher is Slurm


def options(group: str, config_dir: Path | None = None) -> list[str]:
    folders = [ROOT / "conf", ROOT, *([config_dir] if config_dir else [])]
    return sorted(path.stem for folder in folders for path in (folder / group).glob("*.yaml"))


def compose(overrides: Sequence[str], *, multirun: bool = False, config_dir: Path | None = None) -> list[Request]:
    composer = _Composer.create(config_dir)
    given = [composer.parse(text) for text in overrides]
    named = [override for override in given if override.key_or_group == "sweeps"]
    given = [override for override in given if override.key_or_group != "sweeps"]
    swept = next((override for override in given if override.is_sweep_override()), None)
    if swept and not (multirun or named or "hydra.mode=MULTIRUN" in overrides):
        raise InputError(f"{swept.input_line} asks for several runs. Add -m to sweep over them.")
    requests = []
    for sweep in _grid(named):
        params = composer.load(sweep, RunMode.MULTIRUN).hydra.sweeper.params if sweep else None
        grid = [composer.parse(f"{key}={value}") for key, value in (params or {}).items()]
        requests += [composer.request([*sweep, *point]) for point in _grid([*grid, *given])]
    return requests


def _grid(overrides: list[Override]) -> list[list[str]]:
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
    return BasicSweeper.split_arguments(overrides, None)[0]


@dataclass(frozen=True)
class _Composer:
    loader: ConfigLoaderImpl
    parser: OverridesParser
    config_dir: Path | None
    cache: dict[tuple[str, ...], DictConfig] = field(default_factory=dict)

    @classmethod
    def create(cls, config_dir: Path | None) -> Self:
        version.setbase("1.3")
        setup_globals()
        search = create_config_search_path(str(ROOT / "conf"))
        schemas = SearchPathQuery(provider="schema")  # Hydra wants these last
        search.prepend("sweeps", f"file://{ROOT}", anchor=schemas)
        if config_dir is not None:
            _check_config_dir(config_dir)
            search.prepend("command-line", f"file://{config_dir.resolve()}", anchor=schemas)
        loader = ConfigLoaderImpl(search)
        return cls(loader, OverridesParser.create(loader), config_dir)

    def parse(self, text: str) -> Override:
        key, equals, value = text.partition("=")
        if not equals and not text.startswith("~"):
            raise InputError(f"{text!r} is not of the form KEY=VALUE. See --help.")
        if key.lstrip("+") in GROUP_NAMES:
            key = key.lstrip("+")
        # Hydra's grammar has no place for accents or brackets outside quotes, and a path or a name may hold anything.
        if key in _FREE_TEXT and not re.fullmatch(_FREE_TEXT[key], value) and value[:1] not in "'\"":
            value = QuotedString(value, Quote.single).with_quotes()
        try:
            return self.parser.parse_override(f"{key}{equals}{value}")
        except HydraException as error:
            raise InputError(f"Cannot read {text!r}. Write KEY=VALUE, and quote a value with odd signs.") from error

    def load(self, overrides: list[str], mode: RunMode = RunMode.RUN) -> DictConfig:
        if tuple(overrides) not in self.cache:
            chosen = dict(text.partition("=")[::2] for text in overrides)
            for group in GROUP_NAMES:
                names = options(group, self.config_dir)
                if group in chosen and chosen[group] not in names:
                    raise InputError(f"There is no {group}={chosen[group]}. {suggest(chosen[group], names)}")
            try:
                self.cache[tuple(overrides)] = self.loader.load_configuration("config", overrides, mode)
            except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
                if unknown := re.match(r"Could not override '([\w.]+)'", str(error)):
                    raise unknown_key(unknown[1], _DEFAULT_OPTIONS | chosen) from error
                raise _config_error(error) from error
        return self.cache[tuple(overrides)]

    def request(self, overrides: list[str]) -> Request:
        if "hydra/launcher=submitit_slurm" in overrides and not any(text.startswith("launcher=") for text in overrides):
            overrides = ["launcher=slurm", *overrides]
        # Composing takes a fifth of a second, so runs that differ only in their seed share one composition.
        seeds = [text for text in overrides if text.startswith("seed=")]
        config = self.load([text for text in overrides if text not in seeds])
        if seeds:
            config.seed = self.parse(seeds[-1]).value()
        settings = checked(_settings_of(config))
        on_slurm = config.hydra.launcher._target_.endswith("SlurmLauncher")
        if on_slurm != (settings["launcher"] == "slurm"):
            raise InputError("launcher and hydra/launcher disagree. Set only launcher=slurm or launcher=local.")
        if not on_slurm and config.hydra.runtime.choices["hydra/launcher"] not in ("basic", "submitit_local"):
            raise InputError("That hydra/launcher is not supported. Use launcher=local or launcher=slurm.")
        defaults = self.load([f"{group}={settings[group]}" for group in ("env", "encoding", "architecture")])
        # The logs go under the output folder, wherever Hydra would have put them.
        slurm = _plain(config.hydra.launcher, "_target_", "submitit_folder") if on_slurm else {}
        return Request(settings, _defaults_beside(settings, _settings_of(defaults)), slurm)


def _defaults_beside(settings: Settings, defaults: Settings) -> Settings:
    """A user's files and columns have no default, and the defaults of fine-tuning apply only after pre-training."""
    if settings["env"] != "choices":
        return checked(defaults | {key: settings[key] for key in FILE_KEYS if settings["env"] == "graph"})
    own = checked(defaults | {key: settings[key] for key in ("env.data", *(f"env.{key}" for key in TABLE_KEYS))})
    return own | {key: defaults[key] for key in own if key.startswith("pretrain.") and settings["pretrain.agents"]}


def _settings_of(config: DictConfig) -> Settings:
    return flatten(_plain(config, "hydra"))


def _plain(config: DictConfig, *without: str) -> dict[str, Any]:
    try:
        values = {str(key): config[key] for key in config if key not in without}
        return {k: OmegaConf.to_container(v, resolve=True) if OmegaConf.is_config(v) else v for k, v in values.items()}
    except OmegaConfBaseException as error:
        raise _config_error(error) from error


def _config_error(error: Exception) -> InputError:
    lines = (str(error) or str(error.__cause__)).strip().splitlines()
    return InputError(f"The config cannot be put together: {' '.join(line.strip() for line in lines[:4])}")


def _check_config_dir(config_dir: Path) -> None:
    if not config_dir.is_dir():
        raise InputError(f"--config-dir {config_dir} is not a folder. Check the path.")
    for group in GROUP_NAMES:
        for path in (config_dir / group).glob("*.yaml"):
            if path.stem in options(group):
                raise InputError(f"{path} is named like a built-in option, which would hide it. Rename it.")
