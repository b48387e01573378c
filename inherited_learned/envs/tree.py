"""The 127-node binary tree, real mice's walks in it, and a simulated mouse."""

from pathlib import Path
from typing import Literal

import numpy as np

from inherited_learned.components.options import EpisodeCount, Name, Seed
from inherited_learned.data import labyrinth
from inherited_learned.data.bouts import Bout, read_tf
from inherited_learned.data.sources import files_of
from inherited_learned.envs.maze import Maze, MazeData, Walk
from inherited_learned.errors import InputError

LEFT, RIGHT, REVERSE = range(3)
NODES = 127
WATER = 116  # the paper's "node 100" is this leaf in the numbering of Ashwood et al. (2022)
_SIMULATED_MICE, _SIMULATED_BOUTS = 10, 400
_LONGEST_SIMULATED_BOUT = 1000


def mice(
    data: Name,
    cohort: Literal["restricted", "unrestricted"],
    episodes: EpisodeCount | None = None,
    data_seed: Seed | None = None,
    charset: Name | None = None,
) -> MazeData:
    """The environment `tree`: the real mice, simulated ones, the bouts in a table, or those in `-tf` files."""
    maze, path = binary_tree(), Path(data).expanduser()
    if data == "simulated":
        count, thirsty = episodes or _SIMULATED_BOUTS, cohort == "restricted"
        return MazeData(maze, simulate_mice(maze, bouts=count, seed=data_seed or 0, thirsty=thirsty), "simulated")
    for key, value in {"episodes": episodes, "data_seed": data_seed}.items():
        if value is not None:
            raise InputError(f"env.{key} applies only to simulated mice. Drop it, or add env.data=simulated.")
    if data == "real":
        bouts = labyrinth.load_cohort(cohort, charset=charset)
    elif data.endswith("-tf"):  # whoever they are: some of the published mice are in neither cohort
        bouts = [bout for file in files_of([path]) for bout in read_tf(file)]
    elif path.is_file():
        bouts = labyrinth.read_cohort(path, cohort, charset)
    else:
        raise InputError(
            f"env.data={data} is not a file. Use real, simulated, the path of a table of bouts, or a path or a pattern "
            "that ends in -tf."
        )
    return MazeData(maze, walks_of(bouts, maze), "real" if labyrinth.is_published(bouts, cohort) else "custom")


def binary_tree() -> Maze:
    """Node 0 is the root, and the children of n are 2n + 1 and 2n + 2."""
    nodes = np.arange(NODES)
    leaf = 2 * nodes + 1 >= NODES
    left, right = np.where(leaf, nodes, 2 * nodes + 1), np.where(leaf, nodes, 2 * nodes + 2)
    return Maze(
        transitions=np.stack([left, right, np.maximum(nodes - 1, 0) // 2], axis=1),
        action_names=("left", "right", "reverse"),
        rewards=(WATER,),
        sensed_actions=(LEFT, RIGHT, REVERSE),
        axis="depth",
        branch_depth=2,
    )


def walks_of(bouts: list[Bout], maze: Maze) -> list[Walk]:
    """Collapse stays, infer actions, and drop bouts that hold no decision."""
    walks = []
    for bout in bouts:
        moved = np.flatnonzero(np.diff(bout.nodes, prepend=-1))
        nodes = bout.nodes[moved]
        actions = maze.actions_along(nodes)
        if (actions < 0).any():
            step = int(np.argmax(actions < 0))
            raise bout.error(
                moved[step + 1],
                f"mouse {bout.mouse} steps from node {nodes[step]} to node {nodes[step + 1]}, which is not along an "
                "edge. Add the missing visits or start a new bout there.",
            )
        if len(actions):
            walks.append(Walk(nodes[:-1], actions, bout.mouse, {}))
    return walks


def simulate_mice(maze: Maze, *, bouts: int, seed: int, thirsty: bool) -> list[Walk]:
    """A made-up mouse that keeps going the way it came, alternates its turns and, if thirsty, favours the water.

    Its choices depend on its last move, so memory helps to predict them. It is not fitted to any real mouse.
    """
    rng = np.random.default_rng(seed)
    to_water = dict(zip(maze.path_to(WATER), maze.routes[WATER], strict=False)) if thirsty else {}
    walks = []
    for bout in range(bouts):
        nodes, actions = [maze.start], list[int]()
        while len(actions) < _LONGEST_SIMULATED_BOUT:
            node = nodes[-1]
            if node == maze.start and actions and rng.random() < 0.7:
                break
            weights = np.array([4.0, 4.0, 2.0])
            if actions and actions[-1] == REVERSE:
                weights = np.array([3.0, 3.0, 6.0])
                weights[nodes[-2] - 2 * node - 1] = 1.0
            elif actions:
                weights[actions[-1]] = 2.5
            if node in to_water:
                weights[to_water[node]] *= 1.5
            weights[maze.transitions[node] == node] = 0.0
            actions.append(int(np.searchsorted(np.cumsum(weights), rng.random() * weights.sum(), side="right")))
            nodes.append(int(maze.transitions[node, actions[-1]]))
        walks.append(Walk(np.array(nodes[:-1]), np.array(actions), f"S{bout % _SIMULATED_MICE + 1}", {}))
    return walks
