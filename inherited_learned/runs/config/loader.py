"""Hydra's composition of our YAML files and a user's, with its errors put in words. It loads no heavy library.

`@hydra.main` is not used: it refuses overrides on both sides of `-m`, and composes a queued job's config only when
that job starts.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from inherited_learned.components.catalog import DEFAULT_OPTIONS, ROOT, option_files
from inherited_learned.errors import InputError, suggest
from inherited_learned.runs.config.hints import unknown_key, unset_key
from inherited_learned.runs.config.overrides import parse
from inherited_learned.runs.config.settings import GROUPS, LISTS

OTHER_SWEEPER = (
    "Only Hydra's basic sweeper is run here, and not one such as Optuna's, Ax's or Nevergrad's. "
    "Drop hydra/sweeper, and list the values to try, as in -m train.lr=1e-4,3e-4,1e-3."
)
_READS_OVERRIDES = re.compile(r"\$\{hydra[:.][\w.]*override")


class Loader(ConfigLoaderImpl):
    """Composing takes a fifth of a second, so lists of overrides that differ only in plain values share one config."""

    def __init__(self, config_dir: Path | None) -> None:
        version.setbase("1.3")
        setup_globals()
        search = create_config_search_path(str(ROOT / "conf"))
        schemas = SearchPathQuery(provider="schema")  # Hydra wants these last
        search.prepend("sweeps", f"file://{ROOT}", anchor=schemas)
        if config_dir is not None:
            _check_config_dir(config_dir)
            search.prepend("command-line", f"file://{config_dir.resolve()}", anchor=schemas)
        super().__init__(search)
        self.config_dir = config_dir
        self._composed: dict[tuple[str, ...], tuple[DictConfig, tuple[str, ...]]] = {}  # with its latest overrides
        self._self_describing: set[tuple[str, ...]] = set()  # those that interpolate Hydra's record of the overrides

    def composed(self, overrides: Sequence[str], name: str = "config", mode: RunMode = RunMode.RUN) -> DictConfig:
        """The main config, or the file with this name. A later call may change its values, so read them first."""
        shape = (name, *self._shape(overrides))
        config, earlier = self._composed.pop(shape, (None, ()))
        chosen = dict(text.partition("=")[::2] for text in overrides)
        with in_words(DEFAULT_OPTIONS | chosen):
            if config is None or (earlier != tuple(overrides) and shape in self._self_describing):
                config = self._load(name, overrides, mode, chosen)
                if _READS_OVERRIDES.search(str(config)):
                    self._self_describing.add(shape)
            else:
                for override in (parse(text) for text in overrides if text not in earlier):
                    OmegaConf.update(config, override.key_or_group, override.value())
        self._composed[shape] = config, tuple(overrides)
        return config

    def _shape(self, overrides: Sequence[str]) -> list[str]:
        """The overrides, less each value that can be set afterwards to the same effect."""
        keys = [text.partition("=")[0].lstrip("+") for text in overrides]
        if len(set(keys)) < len(keys) or any(text.startswith("~") or "={" in text for text in overrides):
            return list(overrides)  # their order matters
        return [
            text.partition("=")[0] if self._is_value(key) else text for key, text in zip(keys, overrides, strict=True)
        ]

    def _is_value(self, key: str) -> bool:
        """Whether the key chooses no file, and is not Hydra's own."""
        return bool(re.fullmatch(r"(?!hydra\.)\w+(\.\w+)+", key)) or key in ("seed", "target", "output_dir")

    def _load(self, name: str, overrides: Sequence[str], mode: RunMode, chosen: dict[str, str]) -> DictConfig:
        for group in chosen.keys() & GROUPS:
            self.file_of(group, chosen[group])
        try:
            return self.load_configuration(name, list(overrides), mode)
        except HydraException as error:
            if unknown := re.match(r"Could not override '(\w+)\.(\w+)'", str(error)):
                group, key = unknown.groups()
                option = name.partition("/")[2] or chosen.get(group)
                file = self.config_dir / group / f"{option}.yaml" if self.config_dir else None
                if name != "config" or (file and file.is_file()):
                    files = [text for text in overrides if text.partition("=")[0] in (*GROUPS, "common")]
                    content = self.load_configuration(name, files, mode).get(group) or {}
                    raise unset_key(self.file_of(group, str(option)), group, key, content) from error
            raise

    def file_of(self, group: str, option: str, key: str | None = None) -> Path:
        """The YAML file of an option, which the user chose by `key` if that is not the group's name."""
        files = option_files(group, self.config_dir)
        if option not in files:
            hint = f"For one of your own, put {group}/{option}.yaml in a folder and name that with --config-dir."
            hint = f"{suggest(option, files)} {hint}" if files else hint
            raise InputError(f"There is no {key or group}={option}. {hint}")
        return files[option]

    def get_group_options(self, group_name: str, *others: Any, **named: Any) -> list[str]:
        """For shell completion: the folder that holds sweeps/ holds others that are no groups."""
        found = super().get_group_options(group_name, *others, **named)
        return found if group_name else [name for name in found if name in (*GROUPS, "hydra")]


def plain(config: DictConfig, *without: str, missing_ok: bool = False) -> dict[str, Any]:
    """A config as a dict, with its interpolations resolved."""
    with in_words({}), as_hydra_job(config):
        values = {str(key): config[key] for key in config if key not in without}
        for key, value in values.items():
            if OmegaConf.is_config(value):
                values[key] = OmegaConf.to_container(value, resolve=True, throw_on_missing=not missing_ok)
        return values


@contextmanager
def as_hydra_job(config: DictConfig) -> Iterator[None]:
    """Let interpolations such as `${hydra:runtime.cwd}` see this config."""
    current = HydraConfig.instance()
    before = current.cfg
    if "hydra" in config:
        current.cfg = config  # type: ignore[assignment]
    try:
        yield
    finally:
        current.cfg = before


@contextmanager
def in_words(chosen: dict[str, str]) -> Iterator[None]:
    """Turn what Hydra and OmegaConf raise into an `InputError`. `chosen` gives the option of each group."""
    try:
        yield
    except InputError:
        raise
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
        said = str(error) or str(error.__cause__)
        if "hydra/sweeper" in said.partition("\n")[0]:
            raise InputError(OTHER_SWEEPER) from error
        if unknown := re.match(r"Could not override '([\w.]+)'", said):
            raise unknown_key(unknown[1], chosen) from error
        lines = " ".join(line.strip() for line in said.strip().splitlines()[:4])
        raise InputError(f"The config cannot be put together: {lines}") from error


def _check_config_dir(config_dir: Path) -> None:
    if not config_dir.is_dir():
        raise InputError(f"--config-dir {config_dir} is not a folder. Check the path.")
    for group in (*GROUPS, *LISTS.values()):
        for path in (config_dir / group).glob("*.yaml"):
            if path.stem in option_files(group):
                raise InputError(f"{path} is named like a built-in option, which would hide it. Rename it.")
