"""Build the task that some settings describe."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from inherited_learned.data import labyrinth
from inherited_learned.data.splits import hold_out_fraction, hold_out_group
from inherited_learned.envs import encodings, radial, tree
from inherited_learned.envs.maze import Maze, Walk
from inherited_learned.envs.task import Source, Task, episodes_of
from inherited_learned.errors import InputError
from inherited_learned.runs.schema import Settings, section

MAX_STEPS = 2_000_000
_SIMULATED_BOUTS = 400
_SPLIT_KEYS = ("holdout", "validation_fraction", "split_seed")

Behaviour = tuple[Maze, list[Walk], Source]


class TaskBuilder:
    """Reads or simulates each data set once, however many encodings and splits a sweep makes of it."""

    def __init__(self) -> None:
        self._behaviour = lru_cache(maxsize=4)(lambda name, **env: ENVIRONMENTS[name](**env))

    def build(self, settings: Settings) -> Task:
        env = section(settings, "env")
        maze, walks, source = self._behaviour(settings["env"], **{k: env[k] for k in env if k not in _SPLIT_KEYS})
        steps = sum(len(walk.nodes) for walk in walks)
        if not 0 < steps <= MAX_STEPS:
            raise InputError(f"The data holds {steps} decisions, and a run needs from 1 to {MAX_STEPS}.")
        encoding = _encoding(settings, maze)
        episodes = episodes_of(walks, maze, encoding)
        if env.get("holdout") is None:
            held_out = hold_out_fraction(len(episodes), env["validation_fraction"], env["split_seed"])
        else:
            held_out = hold_out_group(np.asarray(episodes.groups), env["holdout"])
        return Task(maze, encoding, episodes, held_out, source)


def _tree(data: str, cohort: str, episodes: int | None, data_seed: int | None) -> Behaviour:
    maze = tree.binary_tree()
    if data == "simulated":
        count, thirsty = episodes or _SIMULATED_BOUTS, cohort == "restricted"
        return maze, tree.simulate_mice(maze, bouts=count, seed=data_seed or 0, thirsty=thirsty), "simulated"
    path = Path(data).expanduser()
    if data != "real" and not path.is_file():
        raise InputError(f"env.data={data} is not a file. Use real, simulated, or the path of a CSV of bouts.")
    bouts = labyrinth.load_cohort(cohort) if data == "real" else labyrinth.read_cohort(path, cohort)
    return maze, tree.walks_of(bouts, maze), "real" if labyrinth.is_published(bouts, cohort) else "custom"


def _radial(data: str, data_seed: int, **forager: Any) -> Behaviour:
    maze = radial.radial_maze()
    return maze, radial.simulate_foragers(maze, seed=data_seed, **forager), "simulated"


ENVIRONMENTS: dict[str, Any] = {"tree": _tree, "radial": _radial}


def _encoding(settings: Settings, maze: Maze) -> np.ndarray:
    if settings["encoding"] == "random":
        return encodings.random_classes(maze, **section(settings, "encoding"))
    return encodings.structural(maze) if settings["encoding"] == "structural" else encodings.one_hot(maze)
