import numpy as np
import pytest

from inherited_learned.data.episodes import distinct_rows
from inherited_learned.envs import encodings
from inherited_learned.envs.radial import radial_maze
from inherited_learned.envs.tree import REVERSE, binary_tree
from tests.helpers import read_task, task_for


def class_sizes(encoding):
    return np.bincount(distinct_rows(encoding)[1]).tolist()


def test_the_tree():
    maze = binary_tree()
    assert maze.depth.tolist() == [int(np.log2(node + 1)) for node in range(127)]
    assert maze.transitions[[0, 5, 126]].tolist() == [[1, 2, 0], [11, 12, 2], [126, 126, 62]]
    assert maze.path_to(maze.rewards[0]) == [0, 2, 6, 13, 28, 57, 116]
    assert maze.distances[63, 126] == 12


@pytest.mark.parametrize(
    ("maze", "structural", "random"),
    [(binary_tree(), [1, 2, 28, 32, 64], [25, 25, 25, 26, 26]), (radial_maze(), [1, 8, 8, 8], [6, 6, 6, 7])],
)
def test_encodings_have_the_papers_classes(maze, structural, random):
    assert encodings.structural(maze).shape == encodings.random_classes(maze, seed=0).shape == (maze.nodes, 12)
    assert class_sizes(encodings.structural(maze)) == structural
    assert sorted(class_sizes(encodings.random_classes(maze, seed=0))) == random
    assert class_sizes(encodings.one_hot(maze)) == [1] * maze.nodes


def test_the_random_encoding_follows_its_own_seed_only():
    first, same, other = (
        task_for("env.episodes=5", "encoding=random", key) for key in ("seed=0", "seed=1", "encoding.seed=1")
    )
    assert np.array_equal(first.encoding, same.encoding)
    assert not np.array_equal(first.encoding, other.encoding)
    assert first.digest == other.digest


@pytest.mark.parametrize("env", ["tree", "radial"])
def test_simulated_walks_follow_the_table_and_survive_storage(env, tmp_path):
    task = task_for(f"env={env}", "env.data=simulated", "env.episodes=30")
    (tmp_path / "task.npz").write_bytes(task.pack())
    stored = read_task(tmp_path / "task.npz")
    nodes, actions, later = stored.episodes.labels["node"], stored.episodes.actions, stored.episodes.clock[1:] > 0
    assert np.array_equal(stored.maze.transitions[nodes, actions][:-1][later], nodes[1:][later])
    assert np.array_equal(stored.episodes.labels["previous_action"][1:][later], actions[:-1][later])
    assert np.array_equal(stored.validation.observations, task.validation.observations)
    assert (stored.source, stored.digest) == ("simulated", task.digest)


def test_the_simulated_mouse_depends_on_its_history():
    episodes = task_for("env=tree", "env.data=simulated", "env.episodes=100").episodes
    inner, came_up = np.isin(episodes.labels["depth"], [2, 3, 4]), episodes.labels["previous_action"] == REVERSE
    reverses = episodes.actions == REVERSE
    assert reverses[inner & came_up].mean() > reverses[inner & ~came_up].mean() + 0.25


def test_a_perfect_forager_takes_the_shortest_tour():
    episodes = task_for("env.optimal=1", "env.episodes=5").episodes
    assert episodes.lengths.tolist() == [7 * 6 + 3] * 5
    assert episodes.labels["n_visited"][:10].tolist() == [0, 0, 0, 1, 1, 1, 1, 1, 1, 2]


def test_the_noisy_forager_acts_as_its_stated_probabilities_say():
    episodes = task_for("env.episodes=200").episodes
    chances = episodes.labels["agent_probability"][episodes.labels["node"] > 0]
    assert np.unique(chances.round(9)).tolist() == [0.1, 0.9]
    assert (chances > 0.5).mean() == pytest.approx(0.9, abs=0.01)
