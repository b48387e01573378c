"""What a network sees at each node: a `(nodes, features)` table. A `seed` that has no effect is there for sweeps."""

from typing import Annotated

import numpy as np

from inherited_learned.components.options import IdleSeed, Probability, Seed, whole
from inherited_learned.data.episodes import Episodes, distinct_rows
from inherited_learned.envs.annealing import anneal_classes
from inherited_learned.envs.maze import Maze
from inherited_learned.errors import InputError

_OFF_AXIS = 0.4
_Classes = Annotated[int, whole(1, 1000)]


def structural(maze: Maze, *, seed: IdleSeed = 0) -> np.ndarray:
    """Degree over the largest degree, is-start and is-dead-end, for the node and for each place it can sense.

    The maze's signs follow, which are seen only at their own node.
    """
    degree = maze.adjacency.sum(axis=1)
    own = np.stack([degree / degree.max(), np.isin(np.arange(maze.nodes), maze.starts), degree == 1], axis=1)
    around = [own[maze.transitions[:, action]] for action in maze.sensed_actions]
    return np.concatenate([own, *around, np.reshape(maze.signs, (maze.nodes, -1))], axis=1).astype(np.float32)


def random_classes(maze: Maze, *, seed: Seed, classes: _Classes | None = None) -> np.ndarray:
    """Deal the nodes evenly into classes, each with a standard normal vector.

    The vectors' width, and by default the number of classes, are those of the structural encoding.
    """
    classes, width = _shape(maze, classes)
    rng = np.random.default_rng(seed)
    assignment = rng.permutation(np.arange(maze.nodes) % classes)
    return rng.standard_normal((classes, width)).astype(np.float32)[assignment]


def graded(
    maze: Maze,
    *,
    seed: Seed,
    correlation: Probability,
    triples: Annotated[int, whole(1, 10_000)],
    classes: _Classes | None = None,
) -> np.ndarray:
    """Equal classes with a chosen correlation to depth and a chosen number of (class, action, next class) triples.

    The classes' vectors lie in order along one axis, which holds most of their variance. They depend on the seed alone,
    so encodings with one seed differ only in which node gets which vector.
    """
    classes, width = _shape(maze, classes)
    rng = np.random.default_rng(seed)
    levels = np.linspace(-1, 1, classes)[:, None] * np.sqrt(2)
    vectors = levels * rng.standard_normal(width) + _OFF_AXIS * rng.standard_normal((classes, width))
    return vectors.astype(np.float32)[anneal_classes(maze, classes, correlation, triples, rng)]


def one_hot(maze: Maze, *, seed: IdleSeed = 0) -> np.ndarray:
    """Each node is told from every other."""
    return np.eye(maze.nodes, dtype=np.float32)


def unchanged(episodes: Episodes, *, seed: IdleSeed = 0) -> np.ndarray:
    """For plain episodes, which have no nodes: the `(steps, features)` observations as they are."""
    return episodes.observations


def _shape(maze: Maze, classes: int | None) -> tuple[int, int]:
    table, _ = distinct_rows(structural(maze))
    if classes is not None and classes > maze.nodes:
        raise InputError(f"encoding.classes={classes} is more than the maze's {maze.nodes} nodes: use fewer.")
    return len(table) if classes is None else classes, table.shape[1]
