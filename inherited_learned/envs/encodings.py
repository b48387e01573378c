"""What a network sees at each node: every function returns a `(nodes, features)` table."""

import numpy as np

from inherited_learned.data.episodes import distinct_rows
from inherited_learned.envs.maze import Maze
from inherited_learned.errors import InputError


def structural(maze: Maze) -> np.ndarray:
    """Degree over the largest degree, is-start and is-dead-end, for the node and for each place it can sense."""
    degree = maze.adjacency.sum(axis=1)
    own = np.stack([degree / degree.max(), np.arange(maze.nodes) == maze.start, degree == 1], axis=1)
    around = [own[maze.transitions[:, action]] for action in maze.sensed_actions]
    return np.concatenate([own, *around], axis=1).astype(np.float32)


def random_classes(maze: Maze, *, seed: int, classes: int | None = None) -> np.ndarray:
    """Deal the nodes evenly into classes, each with a standard normal vector.

    The vectors' width, and by default the number of classes, are those of the structural encoding.
    """
    table, _ = distinct_rows(structural(maze))
    classes = len(table) if classes is None else classes
    if classes > maze.nodes:
        raise InputError(f"encoding.classes={classes} is more than the maze's {maze.nodes} nodes: use fewer.")
    rng = np.random.default_rng(seed)
    assignment = rng.permutation(np.arange(maze.nodes) % classes)
    return rng.standard_normal((classes, table.shape[1])).astype(np.float32)[assignment]


def one_hot(maze: Maze) -> np.ndarray:
    return np.eye(maze.nodes, dtype=np.float32)
