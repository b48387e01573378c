"""A user's own maze, from an edge list and a table of trajectories whose nodes have any names."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Annotated

import numpy as np

from inherited_learned.components.catalog import ROOT
from inherited_learned.components.options import Flag, Name, text
from inherited_learned.data.cells import is_missing
from inherited_learned.data.columns import as_identifiers
from inherited_learned.data.tables import read_table
from inherited_learned.data.text_table import TextTable
from inherited_learned.envs.maze import Maze, MazeData, Walk, with_goals
from inherited_learned.errors import InputError, suggest

MAX_NODES = 500
MAX_ACTIONS = 16
MAX_NODES_TIMES_STEPS = 50_000_000  # the node probe holds a probability for each
_EDGE_ALIASES = {
    "source": ("from", "src", "node1", "node_1", "node_a", "u"),
    "target": ("to", "dst", "node2", "node_2", "node_b", "v"),
    "action": ("direction", "move"),
}
_VISIT_ALIASES = {
    "episode": ("bout", "trial", "trajectory"),
    "node": ("state", "location"),
    "group": ("mouse", "rat", "animal", "subject", "participant"),
}
_ONE_GROUP = "all"


@dataclass(frozen=True, eq=False)
class _Visits:
    """One episode's rows of the table, with repeats of a node collapsed."""

    group: str
    names: list[str]
    records: list[int]
    rows: list[int]  # the records of the repeats too


def own_maze(
    edges: Annotated[str, text("the path of a table of edges, or example")],
    data: Annotated[str, text("the path of a table of trajectories, or example")],
    directed: Flag = False,
    simulated: Flag = False,
    start: Name | None = None,
    goal: Name | None = None,
    charset: Name | None = None,
    goal_column: Name | None = None,
) -> MazeData:
    """The environment `graph`."""
    if goal and goal_column:
        raise InputError("env.goal is one goal for all episodes, and env.goal_column one for each. Drop one of them.")
    example = ROOT / "examples" / "figure_eight"
    edge_list = example / "edges.csv" if edges == "example" else Path(edges).expanduser()
    trajectories = example / "simulated_walks.csv" if data == "example" else Path(data).expanduser()
    maze, walks = read_graph(
        edge_list, trajectories, directed=directed, start=start, goal=goal, charset=charset, goal_column=goal_column
    )
    read = MazeData(maze, walks, "simulated" if simulated or trajectories.resolve().parent == example else "custom")
    return _for_each_goal(read, has_one_start=start is not None) if goal_column else read


def _for_each_goal(read: MazeData, *, has_one_start: bool) -> MazeData:
    maze, names, starts = read.maze, read.maze.node_names, {}
    goals = [int(walk.labels["goal"][0]) for walk in read.walks]
    if len(set(goals)) < 2:
        raise InputError(f"Every episode has the goal {names[goals[0]]!r}. Set env.goal, and drop env.goal_column.")
    for goal in sorted(set(goals)):
        openings = [walk.nodes[0] for walk, own in zip(read.walks, goals, strict=True) if own == goal]
        starts[goal] = maze.start if has_one_start else int(np.bincount(openings).argmax())
        if starts[goal] == goal:
            fix = (
                "Drop env.start" if has_one_start else "Begin each episode where the animal sets out, or set env.start"
            )
            raise InputError(f"Rollouts to {names[goal]!r} would begin there, and so could never fail. {fix}.")
        if np.isinf(reach := maze.distances[starts[goal]]).any():
            raise InputError(
                f"No way leads to {names[reach.argmax()]!r} from {names[starts[goal]]!r}, where most episodes to "
                f"{names[goal]!r} begin. Add the missing edges, or set env.start."
            )
    nodes, steps = len(starts) * maze.nodes, sum(len(walk.nodes) for walk in read.walks)
    if nodes > MAX_NODES or nodes * steps > MAX_NODES_TIMES_STEPS:
        raise InputError(
            f"{len(starts)} goals in {maze.nodes} places make {nodes} nodes, and there are {steps:,} decisions. The "
            f"limits are {MAX_NODES} nodes, and {MAX_NODES_TIMES_STEPS:,} for nodes × decisions. Use fewer goals."
        )
    return with_goals(read, goals, starts)


def read_graph(
    edges: Path,
    trajectories: Path,
    *,
    directed: bool = False,
    start: str | None = None,
    goal: str | None = None,
    charset: str | None = None,
    goal_column: str | None = None,
) -> tuple[Maze, list[Walk]]:
    """Depth is measured from `start`, which by default is where most episodes begin.

    With `goal_column`, each walk has the label `goal`, which is a node's number.
    """
    names, action_names, transitions = _read_edges(edges, directed, charset)
    index = {name: number for number, name in enumerate(names)}
    required = ["episode", "node", *filter(None, [goal_column])]
    table = read_table(trajectories, required, ["group"], aliases=_VISIT_ALIASES, charset=charset)
    episodes = _episodes_in(table)
    for visits in episodes:
        for name, record in zip(visits.names, visits.records, strict=True):
            if name not in index:
                raise table.error(record, f"node {name!r} is not in {edges.name}. {_hint(name, names)}")

    def node_for(key: str, name: str) -> int:
        if _node_name(name) not in index:
            raise InputError(f"{key}={name} is not a node of {edges}. {_hint(name, names)}")
        return index[_node_name(name)]

    openings = Counter(visits.names[0] for visits in episodes)
    first = node_for("env.start", start or max(names, key=openings.__getitem__))
    maze = Maze(
        transitions=transitions,
        action_names=action_names,
        rewards=() if goal is None else (node_for("env.goal", goal),),
        sensed_actions=tuple(range(len(action_names))),
        axis="depth",
        branch_depth=2,
        start=first,
        node_names=names,
    )
    if np.isinf(reach := maze.distances[first]).any():
        raise InputError(
            f"In {edges} no way leads from the start, {names[first]!r}, to {names[reach.argmax()]!r}. Add the missing "
            "edges, remove that node, or set env.start. A header must name the columns source and target."
        )
    episodes = [visits for visits in episodes if len(visits.names) > 1]
    walks = [_walk(visits, index, maze, table) for visits in episodes]
    if goal_column:
        for walk, visits in zip(walks, episodes, strict=True):
            walk.labels["goal"] = np.full(len(walk.nodes), _goal_of(visits, table, goal_column, index))
    steps = sum(len(walk.nodes) for walk in walks)
    if steps * maze.nodes > MAX_NODES_TIMES_STEPS:
        most = MAX_NODES_TIMES_STEPS // maze.nodes
        raise InputError(
            f"{trajectories} has {steps} decisions; with {maze.nodes} nodes the limit is {most}. Use fewer."
        )
    return maze, walks


def _read_edges(path: Path, directed: bool, charset: str | None) -> tuple[list[str], list[str], np.ndarray]:
    """Nodes and actions are numbered in the order of their names, so the order of the rows changes nothing."""
    table = read_table(path, ["source", "target"], ["action"], aliases=_EDGE_ALIASES, headerless=True, charset=charset)
    sources, targets = ([_node_name(text) for text in table.text(column)] for column in ("source", "target"))
    names = sorted({*sources, *targets}, key=_natural)
    if not 2 <= len(names) <= MAX_NODES:
        raise InputError(f"{path} has {len(names)} nodes, and a maze may have from 2 to {MAX_NODES}.")
    index = {name: number for number, name in enumerate(names)}
    pairs = [(index[source], index[target]) for source, target in zip(sources, targets, strict=True)]
    named = any(table.columns.get("action", ()))
    moves = _named_moves(table, pairs) if named else _numbered_moves(pairs, directed)
    actions = sorted({action for _, action in moves}, key=_natural)
    if not 2 <= len(actions) <= MAX_ACTIONS:
        counted = "action names" if named else "ways out of its busiest node"
        raise InputError(f"{path} has {len(actions)} {counted}, and a maze may have from 2 to {MAX_ACTIONS}.")
    transitions = np.repeat(np.arange(len(names))[:, None], len(actions), axis=1)
    for (source, action), target in moves.items():
        transitions[source, actions.index(action)] = target
    return names, actions, transitions


def _numbered_moves(pairs: list[tuple[int, int]], directed: bool) -> dict[tuple[int, str], int]:
    edges = {*pairs, *(() if directed else (pair[::-1] for pair in pairs))}
    ways_out = groupby(sorted(edge for edge in edges if edge[0] != edge[1]), key=lambda edge: edge[0])
    return {(source, f"exit_{k}"): target for source, own in ways_out for k, (_, target) in enumerate(own, start=1)}


def _named_moves(table: TextTable, pairs: list[tuple[int, int]]) -> dict[tuple[int, str], int]:
    moves: dict[tuple[int, str], int] = {}
    made_by: dict[tuple[int, int], str] = {}
    for record, ((source, target), action) in enumerate(zip(pairs, table.text("action"), strict=True)):
        if moves.setdefault((source, action), target) != target:
            raise table.error(
                record, f"action {action!r} already leads elsewhere from this node. Keep one of the rows."
            )
        if source != target and made_by.setdefault((source, target), action) != action:
            raise table.error(
                record, "another action makes the same move, so a trajectory cannot tell which. Keep one."
            )
    return moves


def _episodes_in(table: TextTable) -> list[_Visits]:
    def identifiers(column: str) -> list[str]:
        names, codes = as_identifiers(table, column)
        return [names[code] for code in codes]

    groups = identifiers("group") if any(table.columns.get("group", ())) else [_ONE_GROUP] * len(table.rows)
    episodes: dict[tuple[str, str], _Visits] = {}
    current: dict[str, str] = {}
    tidied = {text: _node_name(text) for text in set(table.text("node"))}
    for record, (group, episode, node) in enumerate(
        zip(groups, identifiers("episode"), table.text("node"), strict=True)
    ):
        if (group, episode) not in episodes:
            episodes[group, episode] = _Visits(group, [], [], [])
        elif current[group] != episode:
            raise table.error(record, f"episode {episode} comes back after another. Number each episode apart.")
        current[group], visits = episode, episodes[group, episode]
        visits.rows.append(record)
        if visits.names[-1:] != [tidied[node]]:
            visits.names.append(tidied[node])
            visits.records.append(record)
    return [episodes[key] for key in sorted(episodes, key=lambda key: [*map(_natural, key)])]


def _walk(visits: _Visits, index: dict[str, int], maze: Maze, table: TextTable) -> Walk:
    nodes = np.array([index[name] for name in visits.names])
    actions = maze.actions_along(nodes)
    if (actions < 0).any():
        step = int(np.argmax(actions < 0))
        one_way = maze.adjacency[nodes[step + 1], nodes[step]]
        fix = "The edge is listed one way only: add its reverse." if one_way else "Add the edge or the missing visits."
        move = f"{visits.names[step]!r} to {visits.names[step + 1]!r}"
        raise table.error(visits.records[step + 1], f"the step from {move} leaves the graph. {fix}")
    return Walk(nodes[:-1], actions, visits.group, {})


def _goal_of(visits: _Visits, table: TextTable, column: str, index: dict[str, int]) -> int:
    """It may stand in every row of the episode, or in only some."""
    named = {record: _node_name(table.columns[column][record]) for record in visits.rows}
    named = {record: name for record, name in named.items() if name in index or not is_missing(name)}
    if not named:
        raise table.error(visits.rows[0], f"{column} is empty in all of this episode. Fill it in, or remove the rows.")
    goal = next(iter(named.values()))
    for record, name in named.items():
        if name not in index:
            raise table.error(record, f"{column} is {name!r}, which is not a node. {_hint(name, list(index))}")
        if name != goal:
            raise table.error(record, f"{column} changes from {goal!r} to {name!r}. Begin a new episode there.")
    return index[goal]


def _node_name(text: str) -> str:
    """A spreadsheet may save node 3 as 3.0 in one file and not in the other."""
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", text)


def _natural(name: str) -> tuple[list[int | str], str]:
    """Sorts node 2 before node 10."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"([0-9]{1,18})", name))], name


def _hint(name: str, names: list[str]) -> str:
    alike = [other for other in names if other.casefold() == name.casefold()]
    hint = suggest(alike[0] if alike else name, names)
    return hint if len(hint) < 120 else "Spell it as the edge list does."
