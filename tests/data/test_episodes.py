import numpy as np
import pytest

from inherited_learned import Episodes, InputError
from inherited_learned.data.episodes import distinct_rows
from inherited_learned.data.splits import hold_out_fraction, hold_out_group
from tests.helpers import random_episodes


def test_from_arrays_flattens_ragged_lists():
    episodes = Episodes.from_arrays(
        [[1, 2, 3], [4, 5]], [[0, np.nan, 2], [1, -7]], {"cue": ["a", "b"], "x": [[1, 2, 3], [4, 5]]}, groups=["m", "n"]
    )
    assert len(episodes) == 2
    assert episodes.observations.tolist() == [[1], [2], [3], [4], [5]]
    assert episodes.actions.tolist() == [0, -1, 2, 1, -1]
    assert episodes.labels["cue"].tolist() == list("aaabb")
    assert episodes.clock.tolist() == [0, 1, 2, 0, 1]
    assert episodes.select([1, 0]).labels["x"].tolist() == [4, 5, 1, 2, 3]
    assert episodes.chunked(2).groups.tolist() == ["m", "m", "n"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"observations": []}, "no episodes"),
        ({"observations": [[1], [1, np.nan]]}, "Episode 1 has a NaN .* step 1"),
        ({"observations": [[[1, 2]], [[1]]]}, "Episode 1 has 1 features"),
        ({"observations": [[1], []]}, "episode 1 have shape"),
        ({"observations": [[1, 2]], "actions": [[0]]}, "Episode 0 has 2 steps, but 1 values in actions"),
        ({"observations": [[1]], "actions": [[0.5]]}, "whole number"),
        ({"observations": [[1]], "labels": {"x": [[1], [2]]}}, "2 entries in label 'x'"),
    ],
)
def test_bad_arrays_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Episodes.from_arrays(**arguments)


@pytest.mark.parametrize("seed", range(5))
def test_chunks_keep_every_step_and_never_join_episodes(seed):
    rng = np.random.default_rng(seed)
    episodes, length = random_episodes(rng, rng.integers(1, 30, size=8)), int(rng.integers(1, 12))
    expected = [min(length, total - start) for total in episodes.lengths for start in range(0, total, length)]
    assert episodes.chunked(length).lengths.tolist() == expected


def test_distinct_rows_are_numbered_by_first_appearance():
    table, codes = distinct_rows(np.array([[2, 0.0], [1, 1], [2, -0.0]], dtype=np.float32))
    assert (table.tolist(), codes.tolist()) == ([[2, 0], [1, 1]], [0, 1, 0])


def test_splits():
    assert hold_out_fraction(1578, 0.2, 0).sum() == 315
    assert (hold_out_fraction(50, 0.2, 0) != hold_out_fraction(50, 0.2, 1)).any()
    assert hold_out_group(np.array(["B1", "B2", "B1"]), "B1").tolist() == [True, False, True]
    with pytest.raises(InputError, match="no 'B9'"):
        hold_out_group(np.array(["B1", "B2"]), "B9")
