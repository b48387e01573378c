"""Build the task that some settings describe."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from inherited_learned.data import labyrinth
from inherited_learned.data.splits import hold_out_fraction, hold_out_group
from inherited_learned.envs import encodings, graph, radial, tmaze, tree
from inherited_learned.envs.arena import ArenaTask
from inherited_learned.envs.choice_task import ChoiceTask
from inherited_learned.envs.episode_task import Source
from inherited_learned.envs.maze import Maze, Walk
from inherited_learned.envs.task import Task, episodes_of
from inherited_learned.errors import InputError
from inherited_learned.runs.config.compose import ROOT
from inherited_learned.runs.config.identity import fingerprint
from inherited_learned.runs.config.schema import CHOICE_ENVS, Settings, section

if TYPE_CHECKING:
    from inherited_learned.runs.config.choice_tasks import ChoiceBuilder

MAX_STEPS = 2_000_000
_SIMULATED_BOUTS = 400
_SPLIT_KEYS = ("holdout", "validation_fraction", "split_seed")

Behaviour = tuple[Maze, list[Walk], Source]


class TaskBuilder:
    """Reads or simulates each data set once, however many encodings and splits a sweep makes of it."""

    def __init__(self) -> None:
        self._behaviour = lru_cache(maxsize=4)(lambda name, **env: ENVIRONMENTS[name](**env))

    @cached_property
    def _choices(self) -> "ChoiceBuilder":
        from inherited_learned.runs.config.choice_tasks import ChoiceBuilder  # it loads Numba

        return ChoiceBuilder()

    def build(self, settings: Settings) -> Task | ArenaTask | ChoiceTask:
        if settings["env"] in CHOICE_ENVS:
            return self._choices.build(settings)
        if settings["env"] == "arena":
            return _arena(settings)
        env = section(settings, "env")
        maze, walks, source = self._behaviour(settings["env"], **{k: env[k] for k in env if k not in _SPLIT_KEYS})
        steps = sum(len(walk.nodes) for walk in walks)
        if not 0 < steps <= MAX_STEPS:
            raise InputError(f"The data holds {steps} decisions, and a run needs from 1 to {MAX_STEPS}.")
        encoding = _encoding(settings, maze)
        episodes = episodes_of(walks, maze, encoding)
        if env.get("holdout") is None:
            held_out = random_split(settings, len(episodes))
        else:
            held_out = hold_out_group(np.asarray(episodes.groups), env["holdout"])
        return Task(maze, encoding, episodes, held_out, source)


def task_key(settings: Settings) -> str:
    """Equal for settings that describe one task."""
    groups = ["env", "encoding", "pretrain"]  # the builder checks the size of the last
    groups += ["seed"] if settings["encoding"] == "tiles" else []
    return fingerprint({key: value for key, value in settings.items() if key.partition(".")[0] in groups})


def random_split(settings: Settings, episodes: int) -> np.ndarray:
    return hold_out_fraction(episodes, settings["env.validation_fraction"], settings["env.split_seed"])


def _arena(settings: Settings) -> ArenaTask:
    count, data_seed = settings["env.episodes"], settings["env.data_seed"]
    if settings["encoding"] == "velocity":
        return ArenaTask(count, data_seed)
    # The tiles' vectors decide what the maps look like, so seeds that shared them would not be replicates.
    tile_seed = settings["encoding.seed"], settings["seed"]
    return ArenaTask(count, data_seed, settings["encoding.tiles"], settings["encoding.features"], tile_seed)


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


def _tmaze(data: str, data_seed: int, length: int, **runner: Any) -> Behaviour:
    maze = tmaze.t_maze(length)
    return maze, tmaze.simulate_runners(maze, seed=data_seed, **runner), "simulated"


def _graph(edges: str, data: str, simulated: bool, **options: Any) -> Behaviour:
    example = ROOT / "examples" / "figure_eight"
    edge_list = example / "edges.csv" if edges == "example" else Path(edges).expanduser()
    trajectories = example / "simulated_walks.csv" if data == "example" else Path(data).expanduser()
    made_up = simulated or trajectories.resolve().parent == example
    return *graph.read_graph(edge_list, trajectories, **options), "simulated" if made_up else "custom"


ENVIRONMENTS: dict[str, Any] = {"tree": _tree, "radial": _radial, "tmaze": _tmaze, "graph": _graph}


def _encoding(settings: Settings, maze: Maze) -> np.ndarray:
    name = settings["encoding"]
    if name in ("random", "graded"):
        return (encodings.graded if name == "graded" else encodings.random_classes)(
            maze, **section(settings, "encoding")
        )
    return encodings.structural(maze) if name == "structural" else encodings.one_hot(maze)
