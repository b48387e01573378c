from itertools import permutations, product

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr, ttest_1samp

from inherited_learned.analysis.geometry import mantel, model_rdms, neural_rdm
from inherited_learned.envs.tree import binary_tree
from inherited_learned.papers.comparisons import compare_paired


@pytest.mark.parametrize("seed", range(3))
def test_mantel_matches_all_permutations(seed):
    rng = np.random.default_rng(seed)
    first, second = (squareform(pdist(points)) for points in (rng.normal(size=(5, 2)), rng.integers(3, size=(5, 2))))
    every = [spearmanr(squareform(first[np.ix_(o, o)]), squareform(second)).statistic for o in permutations(range(5))]
    got = mantel(first, second)
    assert got.rho == pytest.approx(every[0])
    assert got.p == pytest.approx((np.abs(every) >= abs(every[0]) - 1e-12).mean(), abs=0.02)


def test_a_depth_code_is_found_and_unvisited_nodes_are_left_out():
    maze, nodes = binary_tree(), np.tile(np.arange(100), 2)
    rdm, models = neural_rdm(maze.depth[nodes, None], nodes, 127), model_rdms(maze)
    assert mantel(rdm, models["depth"], permutations=99) == (pytest.approx(1), 0.01)
    assert abs(mantel(rdm, models["subtree"], permutations=9).rho) < 0.1


def test_model_rdms_by_hand():
    got = {name: rdm[7, [8, 3, 9, 14]].tolist() for name, rdm in model_rdms(binary_tree()).items()}
    assert got == {
        "depth": [0, 1, 0, 0],
        "graph_distance": [2, 1, 4, 6],
        "path_hamming": [1, 1, 1, 3],
        "subtree": [0, 0, 1, 1],
    }


def test_paired_statistics_against_brute_force():
    values = np.array([0.3, 1.1, -0.2, 0.9, 2.5, 0.61])
    got = compare_paired(values + 4, np.full(6, 4))
    flipped = np.array(list(product([1, -1], repeat=6))) @ values
    assert got.p == pytest.approx((np.abs(flipped) >= values.sum() - 1e-12).mean())
    assert got.hedges_g == pytest.approx(values.mean() / values.std(ddof=1) * (1 - 3 / (4 * 5 - 1)), rel=0.005)
    assert got.interval == pytest.approx(ttest_1samp(values, 0).confidence_interval())


def test_too_few_or_identical_seeds_get_words_and_no_numbers():
    few, alike = compare_paired([1, 2], [0, 0]), compare_paired([1] * 5, [0] * 5)
    assert (few.interval, few.p, alike.interval, alike.hedges_g) == (None,) * 4
    assert "too few seeds" in few.note
    assert compare_paired([1, 2, 3, 4, 5], [0] * 5).p == 1 / 16
