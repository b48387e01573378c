"""A policy that walks a maze by itself, intact or lesioned, and what it does there."""

from typing import NamedTuple

import numpy as np
import torch

from inherited_learned.data.episodes import Edit
from inherited_learned.envs.maze import Maze
from inherited_learned.models.batch import single_step
from inherited_learned.models.model import Model
from inherited_learned.models.replay import on_tensors


def total_variation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between distributions along the last axis."""
    return np.abs(first - second).sum(axis=-1) / 2


@torch.no_grad()
def roll_out(
    model: Model, maze: Maze, encoding: np.ndarray, *, count: int, steps: int, seed: int, lesion: Edit | None
) -> np.ndarray:
    """(count, steps + 1) nodes walked by a policy that samples its own actions. One seed pairs the conditions.

    The starts are used in turn, and a rollout that reaches one of the maze's ends remains there.
    """
    table = torch.from_numpy(encoding).to(model.device)
    paths, carry = np.tile(np.resize(maze.starts, count)[:, None], steps + 1), None
    transitions = maze.transitions.copy()
    transitions[list(maze.ends)] = np.array(maze.ends, dtype=int)[:, None]
    with model.analysed():
        for step, draws in enumerate(np.random.default_rng(seed).random((steps, count, 1))):
            nodes = torch.tensor(paths[:, step], device=table.device)
            _, logits, carry = model.step(single_step(table, nodes), carry, on_tensors(lesion) if lesion else None)
            cumulative = logits.double().softmax(dim=1).cumsum(dim=1).cpu().numpy()
            paths[:, step + 1] = transitions[paths[:, step], (cumulative[:, :-1] <= draws).sum(axis=1)]
    return paths


class Behaviour(NamedTuple):
    """What a policy does when it walks by itself."""

    nodes_visited: float  # distinct nodes in a rollout
    stay_rate: float  # share of the steps that go nowhere
    success: float  # share of the rollouts that reach every reward: the water, or all the tips; or end at one
    steps_to_success: float  # among those that do
    revisit_rate: float  # share of the arrivals at a reward, until success, that find it already taken


def describe_paths(paths: np.ndarray, maze: Maze) -> Behaviour:
    """What concerns rewards is NaN in a maze that has none."""
    moved = paths[:, 1:] != paths[:, :-1]
    visited = float(np.mean([len(set(path)) for path in paths.tolist()]))
    stay_rate = float(1 - moved[~np.isin(paths[:, :-1], maze.ends)].mean())
    if not maze.rewards:
        return Behaviour(visited, stay_rate, np.nan, np.nan, np.nan)
    at_reward = paths[:, :, None] == np.array(maze.rewards)
    found = at_reward.any(axis=1)
    success = found.any(axis=1) if maze.ends else found.all(axis=1)
    end = np.where(success, at_reward.argmax(axis=1).max(axis=1), paths.shape[1])
    arrivals = (at_reward.any(axis=2)[:, 1:] & moved & (np.arange(1, paths.shape[1]) <= end[:, None])).sum()
    can_revisit = arrivals and len(maze.rewards) > 1 and not maze.ends
    return Behaviour(
        nodes_visited=visited,
        stay_rate=stay_rate,
        success=float(success.mean()),
        steps_to_success=float(end[success].mean()) if success.any() else np.nan,
        revisit_rate=float(1 - found.sum() / arrivals) if can_revisit else np.nan,
    )
