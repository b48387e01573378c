"""A maze is a transition table. Everything else about it is derived from that table."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import shortest_path

from inherited_learned.envs.episode_dataset import MAX_STEPS, Source
from inherited_learned.errors import InputError


@dataclass(frozen=True, eq=False)
class Maze:
    """Nodes, and where each action leads from each."""

    transitions: np.ndarray  # (nodes, actions): where each action leads; one that is not offered stays in place
    action_names: Sequence[str]
    rewards: Sequence[int]  # the water port, or the baited tips
    sensed_actions: Sequence[int]  # the actions whose destinations the structural encoding describes
    axis: str  # what distance from the start is called here
    branch_depth: int  # nodes lie in one subtree if their routes agree for this many moves
    start: int = 0
    other_starts: Sequence[int] = ()  # where else the environment may put the animal
    ends: Sequence[int] = ()  # nodes that end an episode
    signs: Sequence[Sequence[float]] = ()  # (nodes, cues): what can be seen at a node besides its shape
    node_names: Sequence[str] = ()  # in a user's own graph
    goals: Sequence[int] = ()  # where the nodes are one copy of a maze's places for each goal: each copy's goal

    @cached_property
    def plain(self) -> "Maze":
        """The places alone, whatever the goal. Every goal's start is a start here."""
        if not self.goals:
            return self
        places = self.nodes // len(self.goals)
        start, *others = dict.fromkeys(node % places for node in self.starts)
        one_copy = replace(self, transitions=self.transitions[:places], node_names=self.node_names[:places], goals=())
        return replace(one_copy, start=start, other_starts=others, rewards=(), ends=())

    @property
    def starts(self) -> list[int]:
        """The nodes at which an episode may begin."""
        return [self.start, *self.other_starts]

    @property
    def nodes(self) -> int:
        """How many there are."""
        return self.transitions.shape[0]

    @property
    def actions(self) -> int:
        """How many there are, whether or not a node offers them all."""
        return self.transitions.shape[1]

    @cached_property
    def offered(self) -> np.ndarray:
        """(nodes, actions) mask of the actions that lead somewhere."""
        return self.transitions != np.arange(self.nodes)[:, None]

    @cached_property
    def adjacency(self) -> np.ndarray:
        """(nodes, nodes) mask of the edges, without self-loops."""
        edges = np.zeros((self.nodes, self.nodes), dtype=bool)
        edges[np.arange(self.nodes)[:, None], self.transitions] = True
        np.fill_diagonal(edges, False)
        return edges

    @cached_property
    def distances(self) -> np.ndarray:
        """(nodes, nodes) lengths of the shortest paths."""
        return shortest_path(self.adjacency, unweighted=True)

    @cached_property
    def depth(self) -> np.ndarray:
        """(nodes,) distance from the nearest start."""
        return self.distances[self.starts].min(axis=0).astype(np.int64)

    @cached_property
    def routes(self) -> np.ndarray:
        """(nodes, greatest depth): the actions of a shortest way from the start to each node, padded with -1."""
        routes = np.full((self.nodes, self.depth.max()), -1)
        queue, seen = deque(self.starts), set(self.starts)
        while queue:
            node = queue.popleft()
            for action, following in enumerate(self.transitions[node].tolist()):
                if following not in seen:
                    routes[following] = routes[node]
                    routes[following, self.depth[node]] = action
                    seen.add(following)
                    queue.append(following)
        return routes

    def path_to(self, node: int) -> list[int]:
        """The nodes from the start to `node`, both included."""
        path = [self.starts[self.distances[self.starts, node].argmin()]]
        for action in self.routes[node, : self.depth[node]]:
            path.append(int(self.transitions[path[-1], action]))
        return path

    @property
    def main_path(self) -> list[int]:
        """The way to the first reward, or to the farthest node if there is none."""
        return self.path_to(self.rewards[0] if self.rewards else int(self.depth.argmax()))

    def actions_along(self, nodes: np.ndarray) -> np.ndarray:
        """The action behind each move of a walk, or -1 where no action makes that move."""
        leads_there = self.transitions[nodes[:-1]] == nodes[1:, None]
        return np.where(leads_there.any(axis=1), leads_there.argmax(axis=1), -1)


@dataclass(frozen=True, eq=False)
class Walk:
    """One episode in a maze: `actions[t]` was chosen at `nodes[t]`."""

    nodes: np.ndarray
    actions: np.ndarray
    group: str = "all"
    labels: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class MazeData:
    """What a maze environment returns."""

    maze: Maze
    walks: list[Walk]
    source: Source = "custom"

    def __post_init__(self) -> None:
        maze, steps = self.maze, sum(len(walk.nodes) for walk in self.walks)
        if not 0 < steps <= MAX_STEPS:
            raise InputError(f"The data holds {steps} decisions, and a run needs from 1 to {MAX_STEPS}.")
        if self.source not in ("real", "custom", "simulated"):
            raise InputError(f"The source of the walks is {self.source!r}. It must be custom or simulated.")
        if (
            maze.transitions.ndim != 2
            or not _are_below(maze.transitions, maze.nodes)
            or len(maze.action_names) != maze.actions
        ):
            raise InputError("A maze's transitions must be node numbers, with one column for each of its action names.")
        if np.isinf(reach := maze.distances[maze.starts].min(axis=0)).any():
            raise InputError(f"No way leads from the start to node {reach.argmax()}. Add one, or remove that node.")
        for number, walk in enumerate(self.walks):
            nodes, actions = np.asarray(walk.nodes), np.asarray(walk.actions)
            numbered = (
                nodes.shape == actions.shape and _are_below(nodes, maze.nodes) and _are_below(actions, maze.actions)
            )
            if not (numbered and (maze.transitions[nodes, actions][:-1] == nodes[1:]).all()):
                raise InputError(f"Walk {number} does not fit the maze. Each action must lead to the next node.")

    def encoding(self, encode: Callable[[Maze], np.ndarray]) -> np.ndarray:
        """(nodes, features). With several goals, each node has its place's encoding, and then its goal, one-hot."""
        maze = self.maze
        if not maze.goals:
            return encode(maze)
        goal, place = np.divmod(np.arange(maze.nodes), maze.plain.nodes)
        return np.column_stack([encode(maze.plain)[place], np.eye(len(maze.goals), dtype=np.float32)[goal]])


def with_goals(data: MazeData, goals: Sequence[int], starts: Mapping[int, int]) -> MazeData:
    """One copy of the maze for each goal, so that a node is a pair of a goal and a place.

    `goals` has each walk's, and `starts` each goal's start. Policies, filters and rollouts then all follow the goal.
    """
    plain, distinct = data.maze, sorted(starts)
    shifts = {goal: copy * plain.nodes for copy, goal in enumerate(distinct)}
    first, *others = (shift + starts[goal] for goal, shift in shifts.items())
    rewards = [shift + goal for goal, shift in shifts.items()]
    maze = replace(
        plain,
        transitions=np.concatenate([plain.transitions + shift for shift in shifts.values()]),
        rewards=rewards,
        ends=rewards,
        start=first,
        other_starts=others,
        node_names=list(plain.node_names) * len(distinct),
        goals=distinct,
    )
    walks = []
    for walk, goal in zip(data.walks, goals, strict=True):
        labels = {"place": walk.nodes, "goal": np.full(len(walk.nodes), goal)}
        walks.append(Walk(walk.nodes + shifts[goal], walk.actions, walk.group, labels))
    return MazeData(maze, walks, data.source)


def _are_below(values: np.ndarray, limit: int) -> bool:
    return values.dtype.kind in "iu" and values.size > 0 and 0 <= values.min() <= values.max() < limit
