"""A maze, an encoding, the episodes walked in it and their split. It can be stored in one file."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from inherited_learned.data.actions import UNSCORED
from inherited_learned.data.episodes import Episodes, distinct_rows, offsets_of
from inherited_learned.data.files import pack_arrays
from inherited_learned.envs.episode_dataset import Source, SplitEpisodes, arrays_of, labels_in
from inherited_learned.envs.maze import Maze, Walk


@dataclass(frozen=True, eq=False)
class MazeDataset(SplitEpisodes):
    """A network sees the encoding of each node that was visited."""

    maze: Maze
    encoding: np.ndarray  # (nodes, features)
    episodes: Episodes  # labelled with `node`, `previous_action`, the maze's axis and whatever the walks carry
    held_out: np.ndarray  # (episodes,) mask of the validation episodes
    source: Source

    @cached_property
    def classes(self) -> np.ndarray:
        """(nodes,): nodes that look alike share a number."""
        return distinct_rows(self.encoding)[1]

    @property
    def actions(self) -> int:
        """How many there are to choose from."""
        return self.maze.actions

    @cached_property
    def digest(self) -> str:
        """Of the behaviour alone: the same for every encoding, split and file format."""
        episodes = self.episodes
        digest = hashlib.sha256("\0".join(np.asarray(episodes.groups).tolist()).encode())
        for values in (episodes.offsets, episodes.labels["node"], episodes.require_actions()):
            digest.update(values.astype("<i8").tobytes())
        if self.maze.node_names:  # a user's own graph is part of their data
            digest.update(self.maze.transitions.astype("<i8").tobytes() + self.source.encode())
        if self.maze.goals:
            digest.update(np.asarray(self.maze.goals).astype("<i8").tobytes())
        return digest.hexdigest()[:16]

    def pack(self) -> bytes:
        """The bytes of `task.npz`."""
        maze = {field.name: getattr(self.maze, field.name) for field in fields(Maze)}
        maze |= {name: np.asarray(maze[name]).tolist() for name in maze.keys() - {"transitions"}}
        arrays = {"transitions": maze.pop("transitions"), "encoding": self.encoding, "held_out": self.held_out}
        arrays |= arrays_of(self.episodes)
        del arrays["observations"]  # the encoding and the nodes give them
        return pack_arrays(arrays, {"maze": maze, "source": self.source})

    @classmethod
    def unpack(cls, arrays: Mapping[str, np.ndarray], header: Mapping[str, Any]) -> Self:
        """The inverse of `pack`."""
        labels, encoding = labels_in(arrays), arrays["encoding"]
        episodes = Episodes(encoding[labels["node"]], arrays["offsets"], arrays["actions"], labels, arrays["groups"])
        maze = Maze(arrays["transitions"], **header["maze"])
        return cls(maze, encoding, episodes, arrays["held_out"], header["source"])


def episodes_of(walks: list[Walk], maze: Maze, encoding: np.ndarray) -> Episodes:
    """The walks as a network sees them, with the labels that the analysis decodes."""
    nodes = np.concatenate([walk.nodes for walk in walks])
    labels = {
        "node": nodes,
        maze.axis: maze.depth[nodes],
        "previous_action": np.concatenate([np.append(UNSCORED, walk.actions[:-1]) for walk in walks]),
        **{name: np.concatenate([walk.labels[name] for walk in walks]) for name in walks[0].labels},
    }
    return Episodes(
        observations=encoding[nodes],
        offsets=offsets_of([len(walk.nodes) for walk in walks]),
        actions=np.concatenate([walk.actions for walk in walks]),
        labels=labels,
        groups=np.array([str(walk.group) for walk in walks]),
    )
