import numpy as np
import pytest
import torch

from inherited_learned.analysis.projections import lesion_along, random_directions
from inherited_learned.analysis.rollouts import describe_paths, roll_out
from inherited_learned.analysis.subspaces import principal_components
from inherited_learned.envs import encodings
from inherited_learned.envs.radial import radial_maze
from inherited_learned.envs.tree import binary_tree
from inherited_learned.models.policies import build_model
from inherited_learned.models.replay import replay
from tests.helpers import random_episodes


@pytest.mark.parametrize("to_mean", [False, True])
@torch.no_grad()
def test_a_lesion_propagates_as_in_a_plain_loop(to_mean):
    model = build_model("gru", 5, 3, seed=0, hidden_size=10, dropout=0.1)
    episodes = random_episodes(np.random.default_rng(0), [30])
    intact = replay(model, episodes).states
    space = principal_components(intact)
    lesion, axis = lesion_along(space.axes[:, :1], space, to_mean=to_mean), torch.tensor(space.axes[:, 0]).float()
    state, level, wanted = torch.zeros(1, 10), to_mean * (torch.tensor(intact).mean(0) @ axis), []
    for observation in torch.tensor(episodes.observations):
        state = model.core(model.embed(observation[None]).relu(), state)[1]
        state = state + (level - state @ axis) * axis
        wanted.append(state[0])
    got = replay(model, episodes, edit=lesion)
    np.testing.assert_allclose(got.states, torch.stack(wanted), atol=1e-6)
    np.testing.assert_allclose(got.probabilities, model.head(torch.stack(wanted)).softmax(1), atol=1e-6)
    assert np.abs(got.states - lesion(intact)).max() > 1e-3


@pytest.mark.parametrize("seed", range(3))
def test_a_matched_control_removes_as_much_variance(seed):
    rng = np.random.default_rng(seed)
    states = rng.standard_normal((2000, 100)) * np.append(8, np.ones(99))
    space = principal_components(states)
    lesion = lesion_along(random_directions(space, rng, share=space.explained[0]), space, to_mean=True)
    removed = 1 - lesion(states).var(axis=0).sum() / states.var(axis=0).sum()
    assert removed == pytest.approx(lesion.share_of(space), abs=1e-5)
    assert removed == pytest.approx(space.explained[0], abs=0.03)
    assert lesion.rank > 20


def test_rollouts_of_a_fixed_policy_follow_its_markov_chain():
    maze, policy = binary_tree(), np.array([0.5, 0.2, 0.3])
    model = build_model("gru", 12, 3, seed=0, hidden_size=4, dropout=0.0)
    model.head[2].weight.data[:], model.head[2].bias.data = 0, torch.tensor(policy).float().log()
    paths = roll_out(model, maze, encodings.structural(maze), count=20_000, steps=4, seed=0, lesion=None)
    chain = (np.eye(127)[maze.transitions] * policy[:, None]).sum(axis=1)
    np.testing.assert_allclose(
        np.bincount(paths[:, -1], minlength=127) / 20_000, np.linalg.matrix_power(chain, 4)[0], atol=0.01
    )


def test_behaviour_by_hand():
    tour = [node for arm in (0, 0, *range(1, 8), 0) for node in (0, *(3 * arm + step for step in (1, 2, 3, 2, 1)))]
    stuck = [0, 1, 2] + [3] * 57
    assert describe_paths(np.array([tour, stuck]), radial_maze()) == pytest.approx((14.5, 56 / 118, 0.5, 51, 1 / 10))
