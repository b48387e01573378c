import numpy as np
import pytest
from scipy.stats import spearmanr

from inherited_learned import InputError
from inherited_learned.analysis.filters import transition_diversity
from inherited_learned.data.episodes import distinct_rows
from inherited_learned.envs import encodings
from inherited_learned.envs.tmaze import t_maze
from inherited_learned.envs.tree import binary_tree


def test_correlation_and_diversity_are_set_apart():
    maze, tables = binary_tree(), []
    for correlation, triples in ((0, 40), (0, 65), (0.8, 65)):
        encoding = encodings.graded(maze, seed=0, correlation=correlation, triples=triples)
        table, classes = distinct_rows(encoding)
        main_axis = np.linalg.svd(table - table.mean(axis=0))[2][0]
        assert abs(spearmanr((table @ main_axis)[classes], maze.depth).statistic) == pytest.approx(
            correlation, abs=0.03
        )
        assert transition_diversity(maze, classes).triples == triples
        assert sorted(np.bincount(classes)) == [25, 25, 25, 26, 26]
        tables.append(sorted(table.tolist()))
    assert tables[0] == tables[1] == tables[2]


def test_what_cannot_be_had_is_refused():
    with pytest.raises(InputError, match="No classes were found"):
        encodings.graded(t_maze(2), seed=0, correlation=0.5, triples=500)
