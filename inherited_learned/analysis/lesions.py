"""Lesions of a state's subspace, their controls, and their effect on a policy that walks by itself."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from inherited_learned.analysis.subspaces import Subspace
from inherited_learned.envs.maze import Maze
from inherited_learned.models.batch import single_step
from inherited_learned.models.model import Model, StateEdit


@dataclass(frozen=True, eq=False)
class Lesion:
    """Sets a state's coordinates along `directions` to those of `towards`."""

    directions: torch.Tensor  # (hidden, rank), orthonormal
    towards: torch.Tensor  # (hidden,)
    variance_share: float  # of the intact states' variance that lies along the directions

    @property
    def rank(self) -> int:
        """How many directions it removes."""
        return self.directions.shape[1]

    def __call__(self, states: torch.Tensor) -> torch.Tensor:
        """The lesioned states."""
        directions = self.directions.to(states)
        return states - (states - self.towards.to(states)) @ directions @ directions.T


def lesion_along(directions: np.ndarray, space: Subspace, *, to_mean: bool) -> Lesion:
    """The paper projects to zero, which also moves the mean state. Projecting to the mean removes only variation."""
    towards = space.mean if to_mean else np.zeros_like(space.mean)
    share = float(space.share_in(directions).sum())
    return Lesion(torch.tensor(directions, dtype=torch.float32), torch.tensor(towards, dtype=torch.float32), share)


def random_directions(space: Subspace, rng: np.random.Generator, *, share: float | None = None) -> np.ndarray:
    """One random direction, or as many as come closest to holding `share` of the variance."""
    hidden = len(space.mean)
    basis = np.linalg.qr(rng.standard_normal((hidden, hidden)))[0]
    rank = 1 if share is None else 1 + np.abs(space.share_in(basis).cumsum() - share).argmin()
    return basis[:, :rank]


def total_variation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between distributions along the last axis."""
    return np.abs(first - second).sum(axis=-1) / 2


@torch.no_grad()
def roll_out(
    model: Model, maze: Maze, encoding: np.ndarray, *, count: int, steps: int, seed: int, lesion: StateEdit | None
) -> np.ndarray:
    """(count, steps + 1) nodes walked by a policy that samples its own actions. One seed pairs the conditions.

    The starts are used in turn, and a rollout that reaches one of the maze's ends remains there.
    """
    table = torch.from_numpy(encoding).to(model.device)
    paths, carry = np.tile(np.resize(maze.starts, count)[:, None], steps + 1), None
    transitions = maze.transitions.copy()
    transitions[list(maze.ends)] = np.array(maze.ends, dtype=int)[:, None]
    for step, draws in enumerate(np.random.default_rng(seed).random((steps, count, 1))):
        nodes = torch.tensor(paths[:, step], device=table.device)
        _, logits, carry = model.step(single_step(table, nodes), carry, lesion)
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
