"""Run a sweep from a script or a notebook."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from inherited_learned.errors import InputError, counted
from inherited_learned.runs.records import records_of
from inherited_learned.runs.storage.status import Status, statuses

if TYPE_CHECKING:
    from pandas import DataFrame


def sweep(*overrides: str, config_dir: str | os.PathLike[str] | None = None, progress: bool = True) -> "DataFrame":
    """Run or resume a sweep, as the command line does, and return its own runs.

    Each run is a process of its own, so a script needs no `if __name__ == "__main__"`. Ctrl-C saves the runs and
    raises `KeyboardInterrupt`; the same call then goes on from there. A run that fails gives a warning and keeps its
    row, and the others go on.

    Args:
        *overrides: one `KEY=VALUE` each, as on the command line. Commas sweep, and no `-m` is needed.
        config_dir: a folder with options of your own, as for `--config-dir`.
        progress: whether to show progress on standard error.

    Returns:
        The columns of `load_results`, with one row a run. A sweep over `analysis.*` keys has one for each analysis.

    Examples:
        >>> runs = il.sweep("env=radial", "encoding=random", "train.epochs=1", "analysis=none", "seed=0,1")
        >>> runs["seed"].tolist(), runs["state"].tolist()
        ([0, 1], ['done', 'done'])
    """
    words = [word for word in overrides if word not in ("-m", "--multirun")]
    if odd := [word for word in words if not isinstance(word, str) or word.startswith("-")]:
        raise InputError(
            f'sweep() cannot use {odd[0]!r}. Give each KEY=VALUE as a string of its own, as in sweep("env=radial", '
            '"seed=0,1"). For the flags, there are config_dir=FOLDER and "dry_run=true".'
        )
    with _settings_restored():
        from inherited_learned.reports.table import for_users, table_of
        from inherited_learned.runs.config.compose import compose
        from inherited_learned.runs.launch.plan import plan
        from inherited_learned.runs.launch.sweep import check_shared, launch, swept_analyses

        requests = compose(words, multirun=True, config_dir=Path(config_dir).expanduser() if config_dir else None)
        check_shared(requests)
        planned = plan(requests)
        if requests[0].settings["dry_run"]:
            done = {s.folder: s for s in statuses([entry.run.folder for entry in planned if entry.run.is_done()])}
            ended = [done.get(e.run.folder, Status(e.run.folder, e.manifest, "to do")) for e in planned]
        else:
            ended = launch(planned, requests[0], quiet=not progress)
    if failed := [status for status in ended if status.phase == "failed"]:
        cause = failed[0].detail.partition("\n")[0]
        which = f"{counted(len(failed), 'run')} failed, such as {failed[0].name}. See the column `detail`."
        warnings.warn(f"{cause}\n{which}", stacklevel=2)
    return for_users(table_of(records_of(ended, swept_analyses(planned))))


@contextmanager
def _settings_restored() -> Iterator[None]:
    """Give the caller back what a sweep sets for the whole process, so that their own Hydra and MLflow are unmoved."""
    from hydra.version import VersionBase

    from inherited_learned.runs.tracking.store import ENVIRONMENT

    unset, hydra_version = ENVIRONMENT.keys() - os.environ.keys(), VersionBase.instance().version_base
    levels = {logger: logger.level for logger in map(logging.getLogger, ("mlflow", "urllib3", "alembic"))}
    try:
        yield
    finally:
        VersionBase.instance().version_base = hydra_version
        for name in unset:
            os.environ.pop(name, None)
        for logger, level in levels.items():
            logger.setLevel(level)
