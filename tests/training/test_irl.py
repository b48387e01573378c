import itertools

import numpy as np
import pytest
from scipy.special import logsumexp

from inherited_learned.envs import encodings
from inherited_learned.envs.maze import Maze, Walk
from inherited_learned.envs.maze_dataset import episodes_of
from inherited_learned.envs.tmaze import simulate_runners, t_maze
from inherited_learned.tasks.maze.irl import (
    IRLSettings,
    demonstrated_visits,
    expected_visits,
    fit_reward,
    soft_value_iteration,
)


def maze_of(transitions, ends):
    return Maze(np.array(transitions), ("a", "b"), ends[:1], (0, 1), "depth", 1, ends=ends)


FORK = maze_of([[1, 2], [0, 1], [0, 2]], (1, 2))
DIAMOND = maze_of([[1, 2], [2, 3], [3, 4], [0, 3], [0, 4]], (3, 4))


def demonstrations(maze, routes):
    walks = [Walk(np.array(route[:-1]), maze.actions_along(np.array(route)), "", {}) for route in routes]
    return episodes_of(walks, maze, encodings.one_hot(maze))


def test_without_discount_a_routes_probability_is_proportional_to_its_exponentiated_reward():
    rewards = np.random.default_rng(0).normal(size=5)
    routes = [[0, 1, 3], [0, 1, 2, 3], [0, 1, 2, 4], [0, 2, 3], [0, 2, 4]]
    returns = np.array([rewards[route].sum() for route in routes])
    values, policy = soft_value_iteration(DIAMOND, rewards, discount=1, iterations=10)
    chances = [policy[route[:-1], DIAMOND.actions_along(np.array(route))].prod() for route in routes]
    assert values[0] == pytest.approx(logsumexp(returns))
    np.testing.assert_allclose(chances, np.exp(returns - values[0]))
    visits = sum(
        chance * np.bincount(route, 0.9 ** np.arange(len(route)), 5)
        for chance, route in zip(chances, routes, strict=True)
    )
    np.testing.assert_allclose(expected_visits(DIAMOND, policy, np.eye(5)[0], 0.9), visits)


def test_the_visits_are_the_gradient_of_the_soft_value_in_a_maze_with_loops():
    maze, starts = t_maze(3), np.eye(10)[[0, 5]].mean(axis=0)
    rewards = np.random.default_rng(1).normal(size=10) - 1

    def solved(change):
        return soft_value_iteration(maze, rewards + change, discount=0.9, iterations=250)

    slopes = [starts @ (solved(step).values - solved(-step).values) / 2e-5 for step in np.eye(10) * 1e-5]
    np.testing.assert_allclose(expected_visits(maze, solved(0).policy, starts, 0.9), slopes, atol=1e-6)


def test_a_single_choice_gives_the_closed_form():
    episodes, exact = demonstrations(FORK, [[0, 1]] * 4 + [[0, 2]]), IRLSettings(lr=0.05, l2=0, iterations=3)
    np.testing.assert_allclose(demonstrated_visits(FORK, episodes, 0.5), [1, 0.4, 0.1])
    fitted = fit_reward(FORK, episodes, exact)
    assert fitted.rewards[1] - fitted.rewards[2] == pytest.approx(np.log(4) / 0.99, abs=1e-4)
    np.testing.assert_allclose(fitted.policy[0], [0.8, 0.2], atol=1e-4)
    # With a penalty, the optimum has γ (0.8 − p) = 2 λ r.
    penalised = fit_reward(FORK, episodes, exact.model_copy(update={"l2": 0.1}))
    assert 0.99 * (0.8 - penalised.policy[0, 0]) == pytest.approx(0.2 * penalised.rewards[1], abs=1e-4)
    assert penalised.policy[0, 0] < 0.75
    assert fit_reward(FORK, episodes, exact.model_copy(update={"clamp": 0.1})).rewards[1:].tolist() == [0.1, -0.1]


def test_a_known_policy_is_recovered_from_its_exact_frequencies():
    counts = {(0, 1, 3): 2, (0, 1, 2, 3): 2, (0, 1, 2, 4): 6, (0, 2, 3): 1, (0, 2, 4): 3}  # exp(r): 1, 2, 1, 1, 3
    episodes = demonstrations(DIAMOND, itertools.chain.from_iterable([route] * n for route, n in counts.items()))
    fitted = fit_reward(DIAMOND, episodes, IRLSettings(epochs=400, lr=0.05, l2=0, discount=1, iterations=5))
    np.testing.assert_allclose(fitted.policy[:3, 0], [20 / 28, 16 / 20, 6 / 24], atol=1e-3)


def test_in_the_t_maze_the_reward_is_in_the_cued_arms():
    maze = t_maze(4)
    walks = simulate_runners(maze, episodes=100, seed=0, optimal=0.8, max_steps=200)
    fitted = fit_reward(maze, episodes_of(walks, maze, encodings.structural(maze)), IRLSettings(iterations=60))
    assert sorted(np.argsort(fitted.rewards)[-2:]) == list(maze.rewards)
    assert not fitted.policy[~maze.offered].any()
