"""Maximum causal entropy inverse reinforcement learning (Ziebart 2010), with a reward for each node of a maze."""

from typing import Annotated, NamedTuple

import numpy as np
import torch

from inherited_learned.components.options import Count, FromZero, Options, Positive, number
from inherited_learned.data.episodes import Episodes
from inherited_learned.envs.maze import Maze


class IRLSettings(Options):
    """The keys under `irl`. The defaults are the paper's Table 10."""

    epochs: Count = 300
    lr: Positive = 0.01
    discount: Annotated[float, number("a fraction above 0", gt=0, le=1)] = 0.99
    iterations: Count = 200  # of soft value iteration
    l2: FromZero = 0.01  # times the sum of the squared rewards
    clamp: Positive = 10.0


class SoftPolicy(NamedTuple):
    """What soft value iteration gives."""

    values: np.ndarray  # (nodes,)
    policy: np.ndarray  # (nodes, actions): zero for an action that is not offered


class FittedReward(NamedTuple):
    """The inferred reward, and its soft policy."""

    rewards: np.ndarray  # (nodes,)
    policy: np.ndarray
    largest_gradient: float  # left at the end, in discounted visits an episode; zero at the optimum


def soft_value_iteration(maze: Maze, rewards: np.ndarray, *, discount: float, iterations: int) -> SoftPolicy:
    """V(s) = r(s) + log Σ exp(γ V(s')) over the actions offered. An end of the maze is worth its reward alone."""
    values, continues = np.zeros(maze.nodes), _continues(maze)
    barred = np.where(maze.offered, 0, -np.inf)
    for _ in range(iterations):
        values = rewards + continues * np.logaddexp.reduce(discount * values[maze.transitions] + barred, axis=1)
    ahead = discount * values[maze.transitions] + barred
    return SoftPolicy(values, np.exp(ahead - np.logaddexp.reduce(ahead, axis=1, keepdims=True)))


def expected_visits(maze: Maze, policy: np.ndarray, starts: np.ndarray, discount: float) -> np.ndarray:
    """(nodes,) discounted visits in an episode that begins with the distribution `starts`."""
    flow = np.zeros((maze.nodes, maze.nodes))
    np.add.at(flow, (maze.transitions, np.arange(maze.nodes)[:, None]), policy * _continues(maze)[:, None])
    return np.linalg.solve(np.eye(maze.nodes) - discount * flow, starts)


def demonstrated_visits(maze: Maze, episodes: Episodes, discount: float) -> np.ndarray:
    """(nodes,) the same, counted in the demonstrations, with the end that each arrives at."""
    nodes, last = episodes.labels["node"], episodes.offsets[1:] - 1
    arrivals = maze.transitions[nodes[last], episodes.require_actions()[last]]
    on_the_way = np.bincount(nodes, discount**episodes.clock, maze.nodes)
    return (on_the_way + np.bincount(arrivals, discount**episodes.lengths, maze.nodes)) / len(episodes)


def fit_reward(maze: Maze, episodes: Episodes, settings: IRLSettings) -> FittedReward:
    """Adam on the demonstrations' discounted likelihood, whose gradient is their visits less the policy's."""
    starts = np.bincount(episodes.labels["node"][episodes.offsets[:-1]], minlength=maze.nodes) / len(episodes)
    wanted = demonstrated_visits(maze, episodes, settings.discount)
    rewards = torch.zeros(maze.nodes, dtype=torch.float64)
    optimizer = torch.optim.Adam([rewards], lr=settings.lr)

    def evaluate(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        policy = soft_value_iteration(maze, values, discount=settings.discount, iterations=settings.iterations).policy
        return policy, expected_visits(maze, policy, starts, settings.discount) - wanted + 2 * settings.l2 * values

    for _ in range(settings.epochs):
        rewards.grad = torch.from_numpy(evaluate(rewards.numpy())[1])
        optimizer.step()
        rewards.clamp_(-settings.clamp, settings.clamp)
    policy, gradient = evaluate(rewards.numpy())
    return FittedReward(rewards.numpy(), policy, float(np.abs(gradient).max()))


def _continues(maze: Maze) -> np.ndarray:
    return ~np.isin(np.arange(maze.nodes), maze.ends)
