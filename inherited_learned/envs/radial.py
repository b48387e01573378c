"""The radial arm maze and its simulated, noisy-optimal forager."""

from bisect import bisect_right
from functools import cache
from typing import Annotated

import numpy as np

from inherited_learned.components.options import EpisodeCount, Probability, Seed, Simulated, whole
from inherited_learned.data.actions import UNSCORED
from inherited_learned.envs.maze import Maze, MazeData, Walk

ARMS, ARM_LENGTH = 8, 3
ADVANCE, RETREAT = ARMS, ARMS + 1
HUB = 0


def foragers(
    data: Simulated,
    episodes: EpisodeCount,
    data_seed: Seed,
    optimal: Probability,
    max_steps: Annotated[int, whole(2, 1000)],
) -> MazeData:
    """The environment `radial`."""
    maze = radial_maze()
    walks = simulate_foragers(maze, episodes=episodes, seed=data_seed, optimal=optimal, max_steps=max_steps)
    return MazeData(maze, walks, data)


def radial_maze() -> Maze:
    """Node 0 is the hub, and arm a holds nodes 3a + 1 to 3a + 3. Actions 0 to 7 enter an arm."""
    transitions = np.repeat(np.arange(1 + ARMS * ARM_LENGTH)[:, None], ARMS + 2, axis=1)
    arms = np.arange(1, len(transitions)).reshape(ARMS, ARM_LENGTH)
    transitions[HUB, :ARMS] = arms[:, 0]
    transitions[arms[:, :-1], ADVANCE] = arms[:, 1:]
    transitions[arms[:, 1:], RETREAT] = arms[:, :-1]
    transitions[arms[:, 0], RETREAT] = HUB
    return Maze(
        transitions=transitions,
        action_names=(*(f"arm_{arm}" for arm in range(ARMS)), "advance", "retreat"),
        rewards=tuple(arms[:, -1].tolist()),
        # Every arm looks the same from the hub, so one entry stands for all eight.
        sensed_actions=(0, ADVANCE, RETREAT),
        axis="radius",
        branch_depth=1,
    )


def forager_policy(node: int, visited: np.ndarray, optimal: float) -> np.ndarray:
    """(actions,): the best move with probability `optimal`, and otherwise any move that is offered."""
    policy = np.zeros(ARMS + 2)
    if node == HUB:
        policy[:ARMS] = (1 - optimal) / ARMS + optimal * ~visited / (~visited).sum()
    else:
        policy[ARMS:] = (1 - optimal) / 2
        policy[RETREAT if visited[(node - 1) // ARM_LENGTH] else ADVANCE] += optimal
    return policy


def simulate_foragers(maze: Maze, *, episodes: int, seed: int, optimal: float, max_steps: int) -> list[Walk]:
    """An episode ends when every tip has been visited, or after `max_steps`."""
    rng = np.random.default_rng(seed)
    tips = np.array(maze.rewards)

    @cache  # there are few states, and many steps
    def state(node: int, seen: bytes) -> tuple[np.ndarray, list[float], list[bytes]]:
        """Its policy, the running sum of that, and the tips that have been seen after each action."""
        visited = np.frombuffer(seen, dtype=bool)
        policy = forager_policy(node, visited, optimal)
        return policy, policy.cumsum().tolist(), [each.tobytes() for each in visited | (tips == moves[node, :, None])]

    moves, walks = maze.transitions, []
    for _ in range(episodes):
        node, seen, steps = HUB, bytes(ARMS), list[tuple]()
        while len(steps) < max_steps and not all(seen):
            policy, cumulative, seen_after = state(node, seen)
            action = bisect_right(cumulative, rng.random() * cumulative[-1])
            steps.append((node, action, tuple(seen), policy[action]))
            node, seen = int(moves[node, action]), seen_after[action]
        nodes, actions, bits, chances = map(np.array, zip(*steps, strict=True))
        labels = {
            "visit_bits": bits.astype(np.int8),
            "n_visited": bits.sum(axis=1),
            "arm": np.where(nodes == HUB, UNSCORED, (nodes - 1) // ARM_LENGTH),
            "agent_probability": chances,
        }
        walks.append(Walk(nodes, actions, "forager", labels))
    return walks
