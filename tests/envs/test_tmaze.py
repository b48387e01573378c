import numpy as np
import pytest

from inherited_learned.analysis.rollouts import describe_paths
from inherited_learned.envs import encodings
from inherited_learned.envs.tmaze import LEFT, RIGHT, t_maze
from inherited_learned.training.targets import junction_accuracy
from tests.helpers import task_for


@pytest.mark.parametrize("length", [2, 10])
def test_the_cue_is_visible_at_the_first_position_only(length):
    maze = t_maze(length)
    one, other = np.split(encodings.structural(maze), 2)
    assert np.flatnonzero((one != other).any(axis=1)).tolist() == [0]
    assert maze.depth.tolist() == [*range(length), length, length] * 2
    assert [maze.routes[reward, -1] for reward in maze.rewards] == [LEFT, RIGHT]


def test_the_demonstrator_is_noisy_optimal():
    episodes = task_for("env=tmaze", "env.length=4", "env.episodes=2000").episodes
    cued, position = episodes.labels["cued_action"], episodes.labels["position"]
    assert ((cued >= 0) == (position == 3)).all()
    assert (cued == LEFT + episodes.labels["cue"])[cued >= 0].all()
    assert (episodes.actions == cued)[cued >= 0].mean() == pytest.approx(0.8 + 0.2 / 3, abs=0.02)
    assert (episodes.actions == 0)[position == 1].mean() == pytest.approx(0.9, abs=0.02)


def test_a_fixed_turn_is_at_chance_however_the_cues_are_shared():
    cued = np.array([-1, LEFT, LEFT, LEFT, RIGHT])
    assert junction_accuracy(np.eye(4)[[LEFT] * 5], cued) == 0.5
    assert junction_accuracy(np.eye(4)[cued], cued) == 1


def test_a_rollout_succeeds_by_ending_in_the_cued_arm():
    behaviour = describe_paths(np.array([[0, 1, 2, 2, 2], [4, 4, 5, 6, 6], [4, 5, 7, 7, 7]]), t_maze(2))
    assert behaviour[1:4] == pytest.approx((1 / 7, 2 / 3, 2))
