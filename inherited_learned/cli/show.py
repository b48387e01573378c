"""Hydra's own flags: `--cfg`, `--info` and shell completion. None of them starts a run."""

import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr, suppress
from io import StringIO
from itertools import pairwise
from pathlib import Path

import yaml
from hydra._internal.hydra import Hydra
from hydra.errors import HydraException
from omegaconf import OmegaConf

from inherited_learned.errors import InputError
from inherited_learned.runs.config.loader import Loader, as_hydra_job, in_words
from inherited_learned.runs.config.settings import nest

_PROGRAM = "inherited-learned"


def show_config(
    words: Sequence[str], part: str, *, package: str | None, resolve: bool, multirun: bool, config_dir: Path | None
) -> int:
    """One YAML document for each run. The job's part is what would run: checked, and so always resolved."""
    from inherited_learned.runs.config.compose import compose

    loader = Loader(config_dir)
    for number, request in enumerate(compose(words, multirun=multirun, config_dir=config_dir)):
        if number:
            print("---")
        config = nest(request.settings)
        if part != "job":
            whole = loader.composed(request.overrides)
            with in_words({}), as_hydra_job(whole):
                if resolve:
                    OmegaConf.resolve(whole)
                hydra = {"hydra": OmegaConf.to_container(whole.hydra, enum_to_str=True)}
            config = hydra | config if part == "all" else hydra
        for name in package.split(".") if package and package != "_global_" else ():
            if not isinstance(config, dict) or name not in config:
                raise InputError(f"This part of the config has no package {package}. Leave --package out to see them.")
            config = config[name]
        print(yaml.safe_dump(config, sort_keys=False, allow_unicode=True).removesuffix("...\n"), end="")
    return 0


def show_info(words: Sequence[str], topic: str, *, config_dir: Path | None) -> int:
    """Hydra's account of how the first run's config is put together."""
    from inherited_learned.runs.config.compose import compose

    overrides = compose(words, multirun=True, config_dir=config_dir)[0].overrides
    with in_words({}):
        _hydra(config_dir).show_info(topic, "config", overrides)
    return 0


def complete(words: Sequence[str]) -> int:
    """Print the script that installs or removes completion, or answer that script's query."""
    if len(words) != 1 or words[0].partition("=")[0] not in ("install", "uninstall", "query"):
        raise InputError(f'To complete keys and options with Tab, run: eval "$({_PROGRAM} -sc install=bash)"')
    if not words[0].startswith("query="):
        sys.argv[0] = _PROGRAM  # Hydra names the command by this
        with in_words({}):
            _hydra(None).shell_completion("config", list(words))
        return 0
    line = os.environ.setdefault("COMP_LINE", f"{_PROGRAM} ")
    typed = line.replace("--config-dir=", "--config-dir ").split()
    folders = [folder for flag, folder in pairwise(typed) if flag in ("-cd", "--config-dir")]
    os.environ["COMP_LINE"] = line.replace("--dry-run", "")  # which Hydra's parser does not know
    # A line that is half typed often cannot be composed. It then has nothing to offer, and no message either.
    with suppress(HydraException, ValueError, SystemExit), redirect_stderr(StringIO()):
        _hydra(Path(folders[-1]).expanduser() if folders else None).shell_completion("config", list(words))
    return 0


def _hydra(config_dir: Path | None) -> Hydra:
    return Hydra(_PROGRAM, Loader(config_dir))
