"""The kinds of thing that an environment may return, and how each becomes a task."""

import copy
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from inherited_learned.auditing.options import Options as AuditOptions
from inherited_learned.auditing.targets import targets_of
from inherited_learned.components.component import Component
from inherited_learned.components.options import Options, fields_of
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.observations import is_flat
from inherited_learned.data.splits import hold_out_fraction, hold_out_group
from inherited_learned.envs.arena import ArenaTask
from inherited_learned.envs.box import BoxTask
from inherited_learned.envs.choice_task import ChoiceData
from inherited_learned.envs.episode_task import EpisodeTask, trainable
from inherited_learned.envs.maze import Maze, MazeData
from inherited_learned.envs.task import AnyTask, Task, episodes_of
from inherited_learned.errors import InputError
from inherited_learned.models.seeding import seeded
from inherited_learned.runs.config import sections
from inherited_learned.runs.config.choice_tasks import ChoiceSplit, choice_task
from inherited_learned.runs.config.hints import Mismatch
from inherited_learned.runs.config.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Kind:
    """What goes with one type of environment."""

    data: type  # what the environment returns
    encodes: type | None  # what an encoding is given; None if the task has a coding of its own
    encoding: str  # one that fits
    sections: Mapping[str, type[Options]]  # by name, with "" for the keys that stand in none
    task: Callable[[Any, Settings], AnyTask]


def _maze_task(data: MazeData, settings: Settings) -> Task:
    table = data.encoding(lambda maze: _encoded(maze, maze.nodes, "nodes", settings))
    episodes = episodes_of(data.walks, data.maze, table)
    return Task(data.maze, table, episodes, _held_out(episodes, settings, "episode"), data.source)


def _episode_task(episodes: Episodes, settings: Settings) -> EpisodeTask:
    as_given = settings["encoding"] == "none"
    if is_flat(episodes.observations) or not as_given:  # images stay as they are, and so in bytes
        observations = _encoded(episodes, episodes.steps, "steps", settings)
        names = episodes.feature_names if as_given else None
        episodes = replace(episodes, observations=observations, feature_names=names)
    if settings["analysis.level"] == "full":
        _require_auditable(episodes, settings.get("analysis.kinds") or {})
    has_groups = episodes.groups is not None and len(np.unique(episodes.groups)) > 1
    held_out = _held_out(episodes, settings, settings.get("env.split_by") or ("group" if has_groups else "episode"))
    if len(np.unique(held_out[episodes.episode_index[episodes.require_actions() >= 0]])) < 2:
        raise InputError("One side of the split has no scored action. Use more episodes, or another env.split_seed.")
    return EpisodeTask(episodes, held_out, "simulated" if settings.get("env.simulated") else "custom")


def _require_auditable(episodes: Episodes, kinds: Mapping[str, str]) -> None:
    """Now, and not after training. A label that never varies is only left out of the audit."""
    varying = []
    for name, values in episodes.labels.items():
        rows = values.reshape(len(values), -1)
        known = rows[(rows != "" if rows.dtype.kind == "U" else rows == rows).all(axis=1)]
        varying += [name] if (known != known[:1]).any() else []
    if left_out := [name for name in episodes.labels if name not in varying]:
        log.warning("Note: there is no audit of a label that never varies: %s.", ", ".join(left_out))
    if varying:
        targets_of(episodes, AuditOptions(labels=varying, kinds=kinds))


def _arena_task(arena: ArenaTask, settings: Settings) -> ArenaTask:
    encoding = Component.of(settings, "encoding")
    with encoding.blamed("In the arena, an encoding takes the ArenaTask and returns another."):
        if not isinstance(task := encoding(arena), ArenaTask):
            raise InputError(f"{encoding.target} returned a {type(task).__name__}. Return an ArenaTask.")
    # The tiles' vectors decide what the maps look like, so seeds that shared them would not be replicates.
    return replace(task, tile_seed=(*task.tile_seed, settings["seed"])) if task.tiles else task


def _encoded(subject: Maze | Episodes, rows: int, unit: str, settings: Settings) -> np.ndarray:
    encoding, wanted = Component.of(settings, "encoding"), f"Return finite numbers of shape ({rows} {unit}, features)."
    with encoding.blamed(f"It is given the {type(subject).__name__}. {wanted}"), seeded(0):
        try:
            table = np.array(encoding(subject if encoding.is_builtin else copy.deepcopy(subject)), dtype=np.float32)
        except InputError as error:
            if not encoding.is_builtin:
                raise
            clash = f"encoding={encoding.name} does not go with env={settings['env']} as its keys are"
            raise Mismatch("encoding", f"{clash}. {error}") from error
        if table.ndim != 2 or len(table) != rows or not table.size:
            raise InputError(f"{encoding.target} returned the shape {table.shape}. {wanted}")
        if not np.isfinite(table).all():
            raise InputError(f"{encoding.target} returned a NaN or an infinity. {wanted}")
    return table


def _held_out(episodes: Episodes, settings: Settings, unit: str) -> np.ndarray:
    name, owners = settings.get("env.holdout"), np.arange(len(episodes))
    if name is not None or unit == "group":
        if episodes.groups is None:
            raise InputError("These episodes have no groups to hold out. Drop env.holdout and env.split_by.")
        if name is not None:
            return hold_out_group(episodes.groups.astype(str), name)
        owners = np.unique(episodes.groups, return_inverse=True)[1]
    return hold_out_fraction(owners.max() + 1, settings["env.validation_fraction"], settings["env.split_seed"])[owners]


def _sections(run: type[Options], split: type[Options], train: type[Options], analysis: type[Options]) -> dict:
    return {"": run, "env": split, "train": train, "analysis": analysis}


EPISODES = Kind(
    Episodes,
    Episodes,
    "none",
    _sections(sections.Run, sections.EpisodeSplit, sections.Cloning, sections.EpisodeAnalysis),
    _episode_task,
)
MAZE = Kind(
    MazeData,
    Maze,
    "structural",
    _sections(sections.MazeRun, sections.RandomSplit, sections.MazeTraining, sections.MazeAnalysis),
    _maze_task,
)
ARENA = Kind(
    ArenaTask,
    ArenaTask,
    "velocity",
    _sections(sections.ArenaRun, Options, sections.ArenaTraining, sections.ArenaAnalysis),
    _arena_task,
)
BOX = Kind(
    BoxTask,
    None,
    "none",
    _sections(sections.ArenaRun, Options, sections.BoxTraining, sections.ArenaAnalysis),
    lambda task, settings: task,
)
CHOICES = Kind(
    ChoiceData,
    None,
    "onehot",
    _sections(sections.Run, ChoiceSplit, sections.ChoiceTraining, sections.Analysing),
    choice_task,
)
KINDS = (EPISODES, MAZE, ARENA, BOX, CHOICES)
# These keys under `env` are for the task, and reach an environment only if it names them.
TASK_KEYS = {key for kind in KINDS for key in fields_of(kind.sections["env"])}


def kind_of(returned: Any) -> Kind | None:
    """The kind for a type that an environment returns, if there is one."""
    return next((kind for kind in KINDS if isinstance(returned, type) and issubclass(returned, kind.data)), None)


def checked_data(data: Any) -> Any:
    """What an environment returned, made ready to become a task, or else refused."""
    if kind_of(type(data)) is None:
        raise InputError(
            f"The environment returned a {type(data).__name__}. Return Episodes, as Episodes.from_arrays builds them, "
            "or a MazeData."
        )
    return trainable(data) if isinstance(data, Episodes) else data
