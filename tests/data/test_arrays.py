import numpy as np
import pytest
import torch

from inherited_learned import Episodes, InputError

OBSERVATIONS = [np.zeros(4), np.zeros(2)]
NAN = np.nan


def label(entries):
    return Episodes.from_arrays(OBSERVATIONS, labels={"x": entries}).labels["x"]


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_tensors_read_as_arrays_do(dtype):
    values = np.arange(12.0).reshape(2, 3, 2)
    tensor = torch.tensor(values, dtype=dtype, requires_grad=True)
    for form in (values, tensor, [list(episode) for episode in tensor]):
        labels = {"vector": form, "one": tensor[:, 0, 0]}
        episodes = Episodes.from_arrays(form, tensor[:, :, :1], labels, torch.tensor([5, 6]))
        assert episodes.observations.tolist() == episodes.labels["vector"].tolist() == values.reshape(6, 2).tolist()
        assert (episodes.actions.tolist(), episodes.groups.tolist()) == ([0, 2, 4, 6, 8, 10], [5, 6])
        assert episodes.labels["one"].tolist() == [0, 0, 0, 6, 6, 6]


def test_series_are_read_by_position():
    pd = pytest.importorskip("pandas")
    columns = {"bout": [7, 7, 3], "x": [1, 2, 3], "key": ["R", None, "L"], "n": pd.array([1, None, 2], dtype="Int64")}
    frame = pd.DataFrame(columns | {"cue": pd.Categorical(["a", None, "b"]), "at": [[0, 1], [2, 3], [4, 5]]})
    bouts = frame.groupby("bout", sort=False)
    labels = {name: [part for _, part in bouts[name]] for name in ("n", "cue", "at")}
    episodes = Episodes.from_arrays(bouts["x"].apply(list), bouts["key"].apply(list), labels, bouts["key"].first())
    assert (episodes.observations[:, 0].tolist(), episodes.groups.tolist()) == ([1, 2, 3], ["R", "L"])
    assert (episodes.actions.tolist(), episodes.action_names) == ([1, -1, 0], ("L", "R"))
    np.testing.assert_array_equal(episodes.labels["n"], [1, NAN, 2], strict=True)
    assert (episodes.labels["cue"].tolist(), episodes.labels["at"].shape) == (["a", "", "b"], (3, 2))
    with pytest.raises(InputError, match="one entry for each episode, not as DataFrame"):
        Episodes.from_arrays(frame)


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ([[1, None, 2, 3], None], [1, NAN, 2, 3, NAN, NAN]),
        ([["a", NAN, None, "b"], [None, None]], ["a", "", "", "b", "", ""]),
        ([None, b"a"], ["", "", "", "", "a", "a"]),
        ([np.ma.masked_equal([1, 9, 2, 3], 9), 4], [1, NAN, 2, 3, 4, 4]),
        ([[1, 2], [3, 4]], [[1, 2]] * 4 + [[3, 4]] * 2),
        ([None, [[1, 2, 3, 4]]], [[NAN] * 4] * 4 + [[1, 2, 3, 4]] * 2),
        ([None, [[1, 2], [3, 4]]], [[NAN, NAN]] * 4 + [[1, 2], [3, 4]]),
    ],
)
def test_labels_with_gaps_and_for_whole_episodes(entries, expected):
    np.testing.assert_array_equal(label(entries), expected, strict=True)


def test_values_of_nearly_the_right_length_are_no_vector():
    with pytest.raises(InputError, match=r"Episode 0 has 3 steps, but 2 values in label 'x'.*\(1, width\)"):
        Episodes.from_arrays(np.zeros((2, 3)), labels={"x": np.zeros((2, 2))})
    with pytest.raises(InputError, match="Episode 1 has 1 steps, but 3 values"):
        Episodes.from_arrays([[0, 0, 0], [0]], labels={"x": np.zeros((2, 3))})


@pytest.mark.parametrize(
    ("actions", "codes"),
    [
        ([[0, None, 1, -1], None], [0, -1, 1, -1, -1, -1]),
        ([["b", "NA", "", "c"], ["a", NAN]], [1, -1, -1, 2, 0, -1]),
        ([np.ones(4, dtype=np.uint8), [True, False]], [1, 1, 1, 1, 1, 0]),
    ],
)
def test_actions_with_gaps(actions, codes):
    assert Episodes.from_arrays(OBSERVATIONS, actions).actions.tolist() == codes


def test_actions_of_minus_and_plus_one_bring_a_warning():
    with pytest.warns(UserWarning, match="-1 is not scored"):
        Episodes.from_arrays([[0, 0]], [[-1, 1]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"observations": [[1], [1, None]]}, "Episode 1 has a NaN .* step 1"),
        ({"observations": [np.ma.masked_equal([1, 9], 9)]}, "Episode 0 has a NaN .* step 1"),
        ({"observations": [[1], ["a"]]}, "episode 1 are not an array of numbers"),
        ({"observations": {0: [1]}}, "not as dict"),
        ({"actions": [[0, 0, 0, 0], [0, 1.5]]}, "Episode 1 has the action 1.5 at step 1"),
        ({"actions": [["2"] * 4, ["10"] * 2]}, "numbers as numbers"),
        ({"actions": [np.eye(4, 2), np.eye(2)]}, "argmax"),
        ({"labels": [[1], [2]]}, "labels must map"),
        ({"labels": {"x": "ab"}}, "label 'x' as a list"),
        ({"labels": {"x": ["a", 1]}}, "label 'x', episode 0 has text and episode 1 has numbers"),
        ({"labels": {"x": [1, ["a", 1]]}}, "Episode 1 of label 'x' holds 1"),
        ({"labels": {"x": [1, [[1, 2], [3]]]}}, "Episode 1 of label 'x' has steps of different widths"),
        ({"labels": {"x": [np.eye(4, 2), np.eye(2, 3)]}}, "Episode 1 and episode 0 differ in the width"),
        ({"groups": ["a", None]}, "Episode 1 has no value in groups"),
        ({"groups": ["a"]}, "each of the 2 episodes"),
    ],
)
def test_mistakes_name_the_episode_or_label(arguments, message):
    with pytest.raises(InputError, match=message):
        Episodes.from_arrays(**{"observations": OBSERVATIONS} | arguments)
