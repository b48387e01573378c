"""Whatever is done to `Episodes`, each step keeps its own observation, action, labels and group."""

from itertools import count

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from inherited_learned import Episodes
from inherited_learned.data.splits import hold_out_episodes, hold_out_fold, hold_out_fraction
from tests.seeded import seeded

SHAPES = st.lists(st.tuples(st.integers(1, 6), st.sampled_from("abc")), min_size=1, max_size=6)
FORMS = {  # each builds observations from the steps' serial numbers, and reads those back
    "flat": (lambda ids: [[k, -k] for k in ids], lambda rows: rows[:, 0]),
    "images": (lambda ids: np.multiply.outer(ids, np.ones((1, 2, 2))), lambda rows: rows[:, 0, 1, 1]),
    "dict": (lambda ids: {"id": [[k] for k in ids], "on": [[1]] * len(ids)}, lambda rows: rows["id"][:, 0]),
    "tokens": (list, lambda rows: rows),
}
FORM = st.sampled_from(sorted(FORMS))


def built(shapes, form="flat"):
    """Episodes, and the same as plain lists. All that a step holds follows from its serial number."""
    serial = count()
    lists = [(group, [next(serial) for _ in range(length)]) for length, group in shapes]
    steps = [ids for _, ids in lists]
    labels = {
        "word": [[f"w{k}" for k in ids] for ids in steps],
        "vector": [[[k, k / 2] for k in ids] for ids in steps],
        "owner": [group for group, _ in lists],
    }
    build = Episodes.from_tokens if form == "tokens" else Episodes.from_arrays
    actions = [[k % 4 - 1 for k in ids] for ids in steps]
    return build([FORMS[form][0](ids) for ids in steps], actions, labels, labels["owner"]), lists


def assert_holds(episodes, lists, form):
    ids = [k for _, steps in lists for k in steps]
    assert FORMS[form][1](episodes.observations).tolist() == ids
    assert episodes.actions.tolist() == [k % 4 - 1 for k in ids]
    assert episodes.labels["word"].tolist() == [f"w{k}" for k in ids]
    assert episodes.labels["vector"].tolist() == [[k, k / 2] for k in ids]
    assert (len(episodes), episodes.steps) == (len(lists), len(ids))
    assert list(zip(episodes.groups, episodes.lengths, strict=True)) == [(group, len(steps)) for group, steps in lists]
    assert episodes.clock.tolist() == [t for _, steps in lists for t in range(len(steps))]
    assert episodes.groups[episodes.episode_index].tolist() == episodes.labels["owner"].tolist()


@seeded(40)
@given(SHAPES, FORM, st.lists(st.integers(-6, 5), min_size=1, max_size=8))
def test_selecting_is_as_from_a_list(shapes, form, picks):
    episodes, lists = built(shapes, form)
    assert_holds(episodes, lists, form)
    indices = [pick % len(lists) - len(lists) * (pick < 0) for pick in picks]
    assert_holds(episodes.select(indices), [lists[index] for index in indices], form)
    mask = np.isin(np.arange(len(lists)), indices)
    assert_holds(episodes.select(mask), [each for each, kept in zip(lists, mask, strict=True) if kept], form)


@seeded(40)
@given(SHAPES, FORM, st.integers(1, 7))
def test_chunking_is_as_slicing_lists(shapes, form, length):
    episodes, lists = built(shapes, form)
    pieces = [(group, ids[start : start + length]) for group, ids in lists for start in range(0, len(ids), length)]
    assert_holds(episodes.chunked(length), pieces, form)


@seeded(40)
@given(st.lists(st.sampled_from("abcdef"), max_size=20), st.integers(2, 4), st.integers(0, 99), st.randoms())
def test_folds_hold_out_each_episode_once(more, folds, seed, random):
    groups = np.array([*"abcd", *more])
    by_group, by_episode = (
        np.array([split(groups, folds, fold, seed) for fold in range(folds)])
        for split in (hold_out_fold, hold_out_episodes)
    )
    assert (by_group.sum(axis=0) == 1).all() and (by_episode.sum(axis=0) == 1).all()
    assert by_group.any(axis=1).all() and np.ptp(by_episode.sum(axis=1)) <= 1
    for name in set(groups):
        assert by_group[:, groups == name].any(axis=1).sum() == 1
        assert np.ptp(by_episode[:, groups == name].sum(axis=1)) <= 1
    order = random.sample(range(len(groups)), len(groups))
    assert hold_out_fold(groups[order], folds, 0, seed).tolist() == by_group[0, order].tolist()


@seeded(40)
@given(st.integers(2, 300), st.integers(1, 99), st.integers(0, 99))
def test_a_share_is_rounded_down_and_leaves_both_sides_some(episodes, percent, seed):
    assert hold_out_fraction(episodes, percent / 100, seed).sum() == max(episodes * percent // 100, 1)
