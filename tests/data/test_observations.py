"""Episodes of images, dicts, tokens and samples."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from inherited_learned import Episodes, InputError
from inherited_learned.data.observations import flat_rows


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.integers(1, 6), min_size=1, max_size=5), st.integers(1, 4))
def test_every_form_is_selected_and_chunked_with_its_values_and_types(lengths, piece):
    rng = np.random.default_rng(0)
    images = [rng.integers(256, size=(length, 2, 3, 3), dtype=np.uint8) for length in lengths]
    ids = [rng.integers(50_000, size=length) for length in lengths]
    by_key = Episodes.from_arrays({"image": images, "id": ids})
    by_episode = Episodes.from_arrays([{"image": torch.tensor(a), "id": b} for a, b in zip(images, ids, strict=True)])
    assert by_key.observations.tobytes() == by_episode.observations.tobytes()
    order = np.arange(len(lengths))[::-1]
    for episodes, key, parts in [
        (Episodes.from_arrays(images), ..., images),
        (Episodes.from_tokens(ids), ..., ids),
        (by_key, "image", images),
        (by_key, "id", ids),
    ]:
        found = episodes.select(order).chunked(piece).observations[key]
        np.testing.assert_array_equal(found, np.concatenate(parts[::-1]), strict=True)
    assert flat_rows(by_key.observations)[0].tolist() == pytest.approx([*(images[0][0] / 255).flat, ids[0][0]])


def test_padding_on_either_side_is_dropped_from_ids_and_labels():
    batch = {"input_ids": torch.tensor([[0, 5, 6], [7, 0, 0]]), "attention_mask": torch.tensor([[0, 1, 1], [1, 0, 0]])}
    labels = {"padded": [[9, 1, 2], [3, 9, 9]], "bare": [[1, 2], [3]], "whole": ["a", "b"]}
    episodes = Episodes.from_tokens(batch, labels=labels)
    assert episodes.observations.tolist() == [5, 6, 7] and episodes.lengths.tolist() == [2, 1]
    assert [values.tolist() for values in episodes.labels.values()] == [[1, 2, 3], [1, 2, 3], ["a", "a", "b"]]


def test_samples_are_episodes_of_one_step():
    episodes = Episodes.from_samples(np.eye(3), [0, 1, 0], {"word": ["a", None, "b"], "place": np.eye(3, 2)})
    assert episodes.observations.tolist() == np.eye(3).tolist() and not episodes.select([0]).timed
    assert episodes.labels["word"].tolist() == ["a", "", "b"] and episodes.labels["place"].shape == (3, 2)


def test_continuous_actions_keep_their_signs():
    actions = np.linspace(-1, 1, 12).reshape(2, 6)
    np.testing.assert_allclose(Episodes.from_arrays(np.ones((2, 6)), actions).actions, actions.reshape(12, 1), 1e-6)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Episodes.from_tokens([[1, -100]]), "id -100 at step 1.*attention_mask"),
        (lambda: Episodes.from_tokens([[1, 0.5]]), "whole numbers"),
        (lambda: Episodes.from_tokens([["a"]]), "not text"),
        (lambda: Episodes.from_tokens([1, 2]), r"\(episodes, time\)"),
        (lambda: Episodes.from_tokens([[1, 2]], attention_mask=[[1]]), "same shape"),
        (lambda: Episodes.from_tokens({"input_ids": [[1]], "token_type_ids": [[1]]}), "from_arrays"),
        (lambda: Episodes.from_arrays({"a": [[1, 2]], "b": [[1]]}), "'a' and 'b' differ"),
        (lambda: Episodes.from_arrays({"mission": [["go"]]}), "'mission' of episode 0 are not"),
        (lambda: Episodes.from_arrays([{"a": [1]}, {"b": [1]}]), "episode 1 lack the keys"),
        (lambda: Episodes.from_arrays([np.ones((1, 2, 2)), np.ones((1, 2, 3))]), r"shape \(2, 3\); episode 0"),
        (lambda: Episodes.from_arrays([np.full((2, 2, 2), np.nan)]), "NaN"),
        (lambda: Episodes.from_arrays([[0] * 9], labels={"x": [[0] * 8]}), "8 values in label 'x'. Add a NaN"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(InputError, match=message):
        build()
