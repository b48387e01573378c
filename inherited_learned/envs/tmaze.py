"""The T-maze: a cue at the start of a corridor says which way to turn at its end."""

from typing import Annotated

import numpy as np

from inherited_learned.components.options import EpisodeCount, Probability, Seed, Simulated, whole
from inherited_learned.data.actions import UNSCORED
from inherited_learned.envs.maze import Maze, MazeData, Walk
from inherited_learned.errors import InputError

FORWARD, BACK, LEFT, RIGHT = range(4)


def runners(
    data: Simulated,
    episodes: EpisodeCount,
    data_seed: Seed,
    length: Annotated[int, whole(2, 100)],
    optimal: Probability,
    max_steps: Annotated[int, whole(2, 1000)],
) -> MazeData:
    """The environment `tmaze`."""
    if max_steps < length:
        raise InputError("env.max_steps is less than env.length, so no episode would reach the junction. Raise it.")
    maze = t_maze(length)
    walks = simulate_runners(maze, episodes=episodes, seed=data_seed, optimal=optimal, max_steps=max_steps)
    return MazeData(maze, walks, data)


def t_maze(length: int) -> Maze:
    """A node is a (cue, position) pair. Each cue has `length` positions, the last being the junction, and two arms."""
    nodes = np.arange(2 * (length + 2)).reshape(2, -1)
    corridor, junction, arms = nodes[:, :length], nodes[:, length - 1], nodes[:, length:]
    transitions = np.repeat(nodes.reshape(-1, 1), 4, axis=1)
    transitions[corridor[:, :-1], FORWARD] = corridor[:, 1:]
    transitions[corridor[:, 1:], BACK] = corridor[:, :-1]
    transitions[junction, LEFT:] = arms
    transitions[arms, BACK] = junction[:, None]
    return Maze(
        transitions=transitions,
        action_names=("forward", "back", "left", "right"),
        rewards=arms.diagonal().tolist(),
        sensed_actions=(FORWARD, BACK, LEFT, RIGHT),
        axis="position",
        branch_depth=length,
        start=int(corridor[0, 0]),
        other_starts=(int(corridor[1, 0]),),
        ends=arms.ravel().tolist(),
        signs=(nodes.reshape(-1, 1) == corridor[:, 0]).astype(float).tolist(),
    )


def simulate_runners(maze: Maze, *, episodes: int, seed: int, optimal: float, max_steps: int) -> list[Walk]:
    """Each step is the best move with probability `optimal`, and otherwise any that is offered. The cues alternate."""
    rng, best = np.random.default_rng(seed), np.zeros(maze.transitions.shape)
    for reward in maze.rewards:
        best[maze.path_to(reward)[:-1], maze.routes[reward]] = 1
    policy = optimal * best + (1 - optimal) * maze.offered / maze.offered.sum(axis=1, keepdims=True)
    cumulative, cued = policy.cumsum(axis=1), np.where(best[:, LEFT:].any(axis=1), best.argmax(axis=1), UNSCORED)
    walks = []
    for episode in range(episodes):
        node, steps = maze.starts[episode % 2], list[tuple[int, int]]()
        while len(steps) < max_steps and node not in maze.ends:
            action = int(cumulative[node].searchsorted(rng.random() * cumulative[node, -1], side="right"))
            steps.append((node, action))
            node = int(maze.transitions[node, action])
        nodes, actions = map(np.array, zip(*steps, strict=True))
        labels = {
            "cue": np.full(len(nodes), episode % 2),
            "cued_action": cued[nodes],
            "agent_probability": policy[nodes, actions],
        }
        walks.append(Walk(nodes, actions, "runner", labels))
    return walks
