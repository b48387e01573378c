from itertools import product

import numpy as np
import pytest
from scipy.stats import entropy

from inherited_learned.analysis.filters import first_order_chain, run_filter, second_order_chain, transition_diversity
from inherited_learned.data.episodes import distinct_rows
from inherited_learned.envs import encodings
from inherited_learned.envs.maze import Maze, Walk
from inherited_learned.envs.maze_dataset import episodes_of
from inherited_learned.envs.tree import binary_tree

RING = Maze(np.array([[1, 4, 0], [2, 0, 1], [3, 1, 0], [4, 2, 3], [0, 3, 4]]), "abc", (3,), (0,), "depth", 1)
CLASSES = np.array([0, 1, 1, 0, 1])


def walked(*plans):
    walks = []
    for actions in plans:
        nodes = [0]
        for action in actions[:-1]:
            nodes.append(RING.transitions[nodes[-1], action])
        walks.append(Walk(np.array(nodes), np.array(actions), "m", {}))
    return episodes_of(walks, RING, np.eye(2)[CLASSES])


@pytest.mark.parametrize("build", [first_order_chain, second_order_chain])
@pytest.mark.parametrize("sees_actions", [False, True])
def test_the_filter_equals_enumeration_of_all_paths(build, sees_actions):
    rng = np.random.default_rng(1)
    chain = build(RING, walked(*rng.integers(3, size=(6, 12))))
    test = walked(*(rng.integers(3, size=length) for length in (3, 5, 1)))
    got, seen = run_filter(chain, CLASSES, test, sees_actions=sees_actions), CLASSES[test.labels["node"]]
    for row, time in enumerate(test.clock):
        belief = np.zeros(len(chain.node))
        moves = [tuple(test.actions[row - time : row])] if sees_actions else list(product(range(3), repeat=time))
        for state, actions in product(range(len(chain.node)), moves):
            weight = CLASSES[chain.node[state]] == seen[row - time]
            for action, observed in zip(actions, seen[row - time + 1 :], strict=False):
                weight, state = weight * chain.policy[state, action], chain.following[state, action]
                weight *= CLASSES[chain.node[state]] == observed
            belief[state] += weight
        nodes = np.bincount(chain.node, belief / belief.sum())
        np.testing.assert_allclose(got.action_probabilities[row], belief / belief.sum() @ chain.policy)
        assert nodes[got.node[row]] == pytest.approx(nodes.max())
        assert got.entropy_bits[row] == pytest.approx(entropy(nodes, base=2))


def test_the_second_order_policy_counts_by_the_last_edge_walked():
    chain = second_order_chain(RING, walked([0, 2, 0, 1, 1]))  # nodes 0, 1, 1, 2, 1
    from_start = chain.following[0, 0]
    from_beyond = chain.following[chain.following[from_start, 0], 1]
    assert chain.node[from_start] == chain.node[from_beyond] == 1
    np.testing.assert_allclose(
        chain.policy[[0, from_start, from_beyond]], [[0.5, 0.25, 0.25], [0.4, 0.2, 0.4], [0.25, 0.5, 0.25]]
    )


def test_transition_diversity_of_the_tree():
    maze = binary_tree()
    assert transition_diversity(maze, distinct_rows(encodings.structural(maze))[1]) == (18, 75, 1, 1)
    assert transition_diversity(maze, np.arange(127)) == (381, 127**2 * 3, 127, 127)
