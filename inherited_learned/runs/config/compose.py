"""From a command line to the frozen, checked settings of every run."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.override_parser.types import Override
from hydra.types import RunMode
from omegaconf import DictConfig

from inherited_learned.components.catalog import builtin_targets, option_files
from inherited_learned.components.component import FILE, Component
from inherited_learned.components.options import UnknownKey, fields_of, holds_text
from inherited_learned.components.source import use_config_folder
from inherited_learned.data.trials import read_rows
from inherited_learned.errors import InputError
from inherited_learned.runs.config.hints import Mismatch, keys_of_kinds, unknown_key
from inherited_learned.runs.config.loader import OTHER_SWEEPER, Loader, plain
from inherited_learned.runs.config.overrides import as_text, grid, parse, quoted
from inherited_learned.runs.config.settings import BASELINES, COGNITIVE_KEYS, LISTS, Settings, flatten

if TYPE_CHECKING:
    from inherited_learned.runs.config.tasks import TaskBuilder
    from inherited_learned.runs.task import Task

log = logging.getLogger(__name__)

_COMPONENTS = ("env", "encoding", "architecture", "objective")
_INNER = tuple(f"{key}." for key in (*COGNITIVE_KEYS, *LISTS))  # the keys of components that a key names
_OTHER_GRID = "hydra.sweeper.params is read only from a file in sweeps/. Put it there, or use -m KEY=a,b."


@dataclass(frozen=True)
class Request:
    """One run as it was asked for."""

    settings: Settings
    defaults: Settings  # of the same environment, encoding and architecture: the paper's settings
    slurm: dict[str, Any]  # `hydra.launcher`, if the launcher is Slurm
    overrides: list[str]  # what Hydra composed it from
    tasks: "TaskBuilder"  # which the runs of one command share
    kind: "type[Task]"


def compose(overrides: Sequence[str], *, multirun: bool = False, config_dir: Path | None = None) -> list[Request]:
    """Every run that a command asks for. Nothing is trained or written."""
    if any(_key_of(text).startswith("hydra.sweeper.params") for text in overrides):
        raise InputError(_OTHER_GRID)
    composer = _Composer(Loader(config_dir))
    use_config_folder(config_dir)
    named = [parse(text, config_dir) for text in overrides if _key_of(text) == "sweeps"]
    given = [text for text in overrides if _key_of(text) != "sweeps"]
    requests, passed_over = [], dict[str, Mismatch]()
    for sweep in grid(named):
        params = _sweeper(composer.loader.composed(sweep, mode=RunMode.MULTIRUN)).params if sweep else None
        texts = [*(f"{key}={value}" for key, value in (params or {}).items()), *given]
        parsed = composer.parsed(texts, sweep)
        swept = next((text for text, each in zip(texts, parsed, strict=True) if each.is_sweep_override()), None)
        if swept and not (multirun or named or "hydra.mode=MULTIRUN" in overrides):
            raise InputError(f"{swept} asks for several runs. Add -m to sweep over them.")
        globbed = {_key_of(text) for text in texts if text.partition("=")[2].startswith("glob(")}
        for point in grid(parsed):
            try:
                request = composer.request([*sweep, *point], params)
                if "encoding" in globbed:  # whether one can be made for this very maze shows only by trying
                    request.tasks.try_once(request.settings)
                requests.append(request)
            except Mismatch as mismatch:
                if not globbed & {mismatch.group, "env"}:
                    raise
                passed_over[str(mismatch).partition(". ")[0]] = mismatch
    if not requests:
        raise next(iter(passed_over.values()))
    for reason in passed_over:
        log.warning("Left out: %s.", reason)
    return requests


@dataclass(frozen=True)
class _Composer:
    loader: Loader
    _known_defaults: dict[tuple[str, ...], Settings] = field(default_factory=dict)

    @cached_property
    def tasks(self) -> "TaskBuilder":
        from inherited_learned.runs.config.tasks import TaskBuilder

        return TaskBuilder()

    def parsed(self, texts: list[str], sweep: list[str]) -> list[Override]:
        """Hydra wants quotes around accents and brackets, but a path or a name is taken as it was typed."""
        config_dir, values = self.loader.config_dir, {_key_of(text): text.partition("=")[2] for text in texts}
        textual = {"env.holdout"}
        if any(key.startswith("env.") for key in values):
            for choice in grid([parse(text, config_dir) for text in texts if _key_of(text) == "env"]):
                settings = self._flat(self.loader.composed([*sweep, *choice]), missing_ok=True)
                values = {key: value for key, value in settings.items() if isinstance(value, str)} | values
                env = Component.of(settings, "env")
                textual |= {f"env.{key}" for key, option in fields_of(env.model(0)).items() if holds_text(option)}
        found = []
        for text in texts:
            key, equals, value = text.partition("=")
            if key == "output_dir" and value[:1] not in "'\"":
                value = quoted(value)
            elif equals and _key_of(text).startswith("tracking.tags."):  # any name is new, and a comma is text
                key, value = f"++{_key_of(text)}", as_text(value, lambda _: True)
            elif key == "tracking.experiment" and value:
                value = as_text(value, lambda _: True)
            elif key.lstrip("+") in textual and value:
                value = as_text(value, partial(_is_column, key, values))
            found.append(parse(key + equals + value, config_dir))
        return found

    def request(self, overrides: list[str], params: Any) -> Request:
        """`params` is the grid of the named sweep, if there is one."""
        if "hydra/launcher=submitit_slurm" in overrides and not any(text.startswith("launcher=") for text in overrides):
            overrides = ["launcher=slurm", *overrides]
        inner = [text for text in overrides if _key_of(text).startswith(_INNER)]
        overrides = [text for text in overrides if text not in inner]
        early = [text for text in overrides if _key_of(text) not in keys_of_kinds()]
        config, settings = self._configured(early)
        # These load PyTorch, which a mistyped key should not have to wait for.
        from inherited_learned.runs.config.check import checked
        from inherited_learned.runs.config.tasks import environment_of
        from inherited_learned.runs.kinds import task_keys

        try:
            environment_of(settings).require_known_keys(0, beside=task_keys())
            env = environment_of(settings).checked()
            kind = self.tasks.kind(env)
            common = [f"common={name}"] if (name := kind.common_for(env)) else []
            if common or early != overrides:
                config, settings = self._configured([*common, *overrides])
                env = environment_of(settings).checked()
            settings |= env.settings()
            settings |= self._named_inside(settings, kind.cognitive_keys, inner)
            settings = checked(settings, env, kind)
        except UnknownKey as error:
            raise unknown_key(error.key, settings) from None
        # A variant of a built-in option has that option's name, and its changes are counted from that option.
        choices = config.hydra.runtime.choices
        chosen = [key for key in _COMPONENTS if key in settings]
        options = [f"{k}={settings[k] if settings[k] in builtin_targets(k) else choices[k]}" for k in chosen]
        defaults = kind.defaults(settings, self._defaults((*common, *options)))
        slurm = _slurm(config, settings, params, overrides)
        return Request(settings, defaults, slurm, [*common, *overrides], self.tasks, kind)

    def _defaults(self, options: tuple[str, ...]) -> Settings:
        if options not in self._known_defaults:
            self._known_defaults[options] = self._flat(self.loader.composed(options), missing_ok=True)
        return self._known_defaults[options]

    def _configured(self, overrides: list[str]) -> tuple[DictConfig, Settings]:
        config = self.loader.composed(overrides)
        return config, self._flat(config)

    def _flat(self, config: DictConfig, *, missing_ok: bool = False) -> Settings:
        """With the YAML file of each component that is a user's."""
        settings = flatten(plain(config, "hydra", missing_ok=missing_ok))
        if odd := [key for key in settings if not re.fullmatch(r"\w+(\.\w+)?", key)]:
            raise InputError(f"The key {odd[0]} holds more than letters, digits and _. Rename it in its YAML file.")
        for group in _COMPONENTS:
            settings |= self._origin(group, group, config.hydra.runtime.choices.get(group))
        return settings

    def _origin(self, key: str, group: str, option: str) -> Settings:
        files = option_files(group, self.loader.config_dir)
        return {f"{key}.{FILE}": str(files[option])} if option in files.keys() - builtin_targets(group).keys() else {}

    def _named_inside(self, settings: Settings, cognitive: Sequence[str], overrides: list[str]) -> Settings:
        """The settings of the components that a key names by their file: cognitive models, steps and statistics."""
        wanted = [
            (key, key, "cognitive", settings[key]) for key in cognitive if settings.get(key) not in (None, "none")
        ]
        for key, group in LISTS.items():
            names = settings.get(key) or []
            names = names if isinstance(names, list) else [names]
            if key == BASELINES and "all" in names:
                names = [*builtin_targets(group), *(name for name in names if name != "all")]
            wanted += [(key, f"{key}.{name}", group, name) for name in dict.fromkeys(map(str, names))]
        found: Settings = {key: None for key in cognitive if key in settings}
        for chosen_by, key, group, option in wanted:
            if "." in (file := self.loader.file_of(group, str(option), chosen_by)).stem:
                raise InputError(f"{file} has a dot in its name, which would split its keys. Rename it.")
            own = [text for text in overrides if _key_of(text).startswith(f"{key}.")]
            overrides = [text for text in overrides if text not in own]
            try:
                config = self.loader.composed([text.replace(key, group, 1) for text in own], f"{group}/{option}")
            except InputError as error:
                raise InputError(str(error).replace(f" {group}.", f" {key}.")) from error
            content = plain(config, "hydra").get(group, {})
            found |= {key: content.pop("name", None)} | {f"{key}.{name}": value for name, value in content.items()}
            found |= self._origin(key, group, str(option))
        if overrides:
            raise InputError(
                f"{_key_of(overrides[0])} is a key of a model, step or statistic that this run does not use. Drop it."
            )
        return found


def _key_of(text: str) -> str:
    return text.partition("=")[0].lstrip("+~")


def _is_column(key: str, values: dict[str, str], name: str) -> bool:
    """Whether the table in `env.data` has a column with this very name, commas and all. A cell may hold anything."""
    if key in ("env.responses", "env.no_response"):
        return True
    if key.lstrip("+").startswith("env.") and key != "env.data" and "env.data" in values:
        first = parse(grid([parse(f"env.data={as_text(values['env.data'], lambda _: False)}")])[0][0]).value()
        with suppress(InputError):
            return bool(read_rows(str(first), [], None, [name], None, values.get("env.charset")))
    return False


def _sweeper(config: DictConfig) -> DictConfig:
    sweeper = config.hydra.sweeper
    if not sweeper._target_.endswith(".BasicSweeper") or set(sweeper) - {"_target_", "max_batch_size", "params"}:
        raise InputError(OTHER_SWEEPER)
    return sweeper


def _slurm(config: DictConfig, settings: Settings, params: Any, overrides: list[str]) -> dict[str, Any]:
    """The parameters of Hydra's Slurm launcher, if it is chosen. A launcher or sweeper that we lack is refused."""
    if _sweeper(config).params != params:
        raise InputError(_OTHER_GRID)
    on_slurm = config.hydra.launcher._target_.endswith("SlurmLauncher")
    if on_slurm != (settings["launcher"] == "slurm"):
        raise InputError("launcher and hydra/launcher disagree. Set only launcher=slurm or launcher=local.")
    if not on_slurm and config.hydra.runtime.choices["hydra/launcher"] not in ("basic", "submitit_local"):
        raise InputError("That hydra/launcher is not supported. Use launcher=local or launcher=slurm.")
    if not on_slurm:
        return {}
    # The logs go under the output folder, wherever Hydra would have put them.
    parameters = plain(config.hydra.launcher, "_target_", "submitit_folder")
    typed = {_key_of(text).removeprefix("hydra.") for text in overrides}
    sizes = [key for key in ("mem_per_cpu", "mem_per_gpu") if parameters[key]]
    sizes += ["mem_gb"] if parameters["mem_gb"] and "launcher.mem_gb" in typed else []
    if len(sizes) > 1:
        raise InputError(f"Slurm takes only one of {' and '.join(sizes)}. Drop the other.")
    return parameters
