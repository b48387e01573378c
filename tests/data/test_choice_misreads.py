"""Keys of a choice table that would give a wrong fit, each beside one like it that must pass. All is simulated."""

import numpy as np
import pandas as pd
import pytest

from inherited_learned import InputError
from inherited_learned.data.choices import Layout, read_choices

COUNT = 240


def trials(seed=0):
    rng = np.random.default_rng(seed)
    rows = np.arange(COUNT)
    table = pd.DataFrame({"who": rows // 60, "trial": rows % 60, "rt": rng.uniform(0.3, 2, COUNT)})
    table = table.assign(cue=rng.integers(2, size=COUNT), won=rng.integers(2, size=COUNT))
    table = table.assign(left=rng.integers(1, 90, COUNT), right=rng.integers(1, 90, COUNT))
    return table.assign(key=table.cue ^ (rng.random(COUNT) < 0.05).astype(int))


def read(table, **keys):
    return read_choices(table, Layout(**{"participant": "who", "choice": "key", "reward": "won"} | keys))


@pytest.mark.parametrize(
    ("leak", "beside"),
    [
        (lambda t: 1 - t.key, []),
        (lambda t: t.key.map({0: "f", 1: "j"}), ["rt"]),
        (lambda t: t.key == 1, []),
        (lambda t: 2 * t.key + t.trial % 2, []),
        (lambda t: t.key ^ (t.who % 2), []),
        (lambda t: t.rt * (2 * t.key - 1), []),
        (lambda t: t.key == t.key.shift(), []),
        (lambda t: t.key == t.cue, ["rt", "cue", "left"]),
        (lambda t: np.where(t.key, t.right, t.left), ["left", "right"]),
        (lambda t: 100 * t.won - 50, []),
    ],
)
def test_an_input_that_gives_away_the_choice_or_its_reward_is_refused(leak, beside):
    table = trials().assign(leak=leak)
    table.loc[7, "key"] = np.nan
    read(table, inputs=beside)
    with pytest.raises(InputError, match=r"\bleak\b"):
        read(table, inputs=["leak", *beside])


def test_a_stray_fault_hides_no_leak_and_a_rare_response_makes_none():
    table = pd.concat([trials(seed).assign(who=seed) for seed in range(10)], ignore_index=True)
    table["right"] = table.key == table.cue
    table.loc[[3, 900], "key"] ^= 1
    read(table, stimulus="cue")
    with pytest.raises(InputError, match="read from cue and right"):
        read(table, stimulus="cue", inputs=["right"])
    read(table.assign(key=1 * (table.index % 500 == 3)), stimulus="cue", inputs=["right"])


def test_an_input_may_not_give_away_one_of_three_responses():
    table = trials().assign(key=lambda t: t.key + t.won, first=lambda t: t.key == 0)
    with pytest.raises(InputError, match="read from first"):
        read(table, inputs=["first"], responses=["0", "1", "2"])


@pytest.mark.parametrize("seed", range(10))
def test_inputs_that_only_predict_the_choice_pass(seed):
    table = trials(seed).assign(last=lambda t: t.key.shift(fill_value=0), age=lambda t: 20 + t.who)
    flags = {f"flag{k}": np.random.default_rng([seed, k]).integers(2, size=COUNT) for k in range(12)}
    read(table.assign(**flags), stimulus="cue", inputs=["trial", "rt", "left", "right", "last", "age", *flags])
    read(table.assign(key=table.who % 2), inputs=["age"])


def test_a_simulated_agent_may_follow_its_inputs_without_fail():
    table = trials().assign(key=lambda t: 1 * (t.left > 45))
    read(table, inputs=["left"], simulated=True)
    with pytest.raises(InputError, match=r"env\.simulated=true"):
        read(table, inputs=["left"])
    with pytest.raises(InputError, match="another coding"):
        read(table.assign(other=1 - table.key), inputs=["other"], simulated=True)


def phases(kept, other, odd=None):
    table = trials().assign(phase=lambda t: np.where(t.trial < 40, kept, other))
    table.loc[3, "phase"] = odd or kept
    return table


@pytest.mark.parametrize("odd", ["free_choice", "free  choice", "Free choice.", "free chioce", "free choise"])
def test_a_cell_that_nearly_matches_a_filter_is_refused(odd):
    with pytest.raises(InputError, match=f"row 4: phase is '{odd}', which is nearly"):
        read(phases("free choice", "rest", odd), only=["phase:free choice"])
    assert read(phases("free choice", "rest", odd), only=["phase:free choice", f"phase:{odd}"]).episodes.steps == 160


@pytest.mark.parametrize(
    ("kept", "other", "odd"),
    [
        ("test", "rest", " TEST"),
        ("1", "10", "1.0"),
        ("true", "0", "1"),
        ("block1", "block2", None),
        ("CS+", "CS-", None),
        ("phase_a", "phase_b", None),
        ("typical", "atypical", None),
        ("1152921504606846977", "1152921504606846978", None),
    ],
)
def test_a_filter_tells_conditions_apart(kept, other, odd):
    assert read(phases(kept, other, odd), only=[f"phase:{kept}"]).episodes.steps == 160


def test_each_value_of_a_filter_must_be_in_some_file():
    tables = [trials(0).assign(day=1), trials(1).assign(day=2)]
    assert read(tables, only=["day:1", "day:2"]).episodes.steps == 2 * COUNT
    with pytest.raises(InputError, match="no row in which day is 3"):
        read(tables, only=["day:1", "day:2", "day:3"])


@pytest.mark.parametrize("keys", [{"reward": "left"}, {"inputs": ["left"]}, {"after": ["left"]}, {"labels": ["left"]}])
def test_a_code_for_a_gap_is_refused_in_any_role(keys):
    table = trials()
    table.loc[[0, 9], "left"] = 100, -999
    with pytest.raises(InputError, match=r"row 10 .*'-999'.*code for a gap"):
        read(table, **keys)


def two_steps(values, mark):
    table = trials().assign(key=lambda t: t.key + 1, second=np.resize(values, COUNT)).astype(object)
    table.loc[0, ["key", "second"]] = mark
    table.loc[5, "second"] = mark
    return table


@pytest.mark.parametrize(
    ("values", "mark", "categorical"),
    [([1, 2], -1, True), ([1, 2], 0, True), ([0.4, 0.9], -1, False), ([1, 2], "late", False), (["a", "b"], -1, False)],
)
def test_the_mark_of_no_response_is_a_gap_in_an_outcome(values, mark, categorical):
    keys = {"after": ["second"], "categorical": ["second"] if categorical else []}
    marked = read(two_steps(values, mark), no_response=[str(mark)], **keys)
    empty = read(two_steps(values, None), **keys)
    assert marked.after == empty.after and marked.after[0].gaps
    np.testing.assert_equal(marked.episodes.labels, empty.episodes.labels)


def test_an_amount_that_equals_the_mark_is_kept_or_asked_about():
    keys = {"after": ["second"], "no_response": ["0"]}
    assert not read(two_steps([0, 1], 0), **keys).after[0].gaps
    table = two_steps([0, 5, 10], 0)
    with pytest.raises(InputError, match="an amount or the mark"):
        read(table, **keys)
    table.loc[0, "second"] = None
    assert read(table, **keys).episodes.labels["after/second"][5] == 0


def test_a_column_of_the_categorical_type_needs_no_key():
    table = trials().assign(room=lambda t: t.trial % 3)
    assert read(table.astype({"room": "category"}), inputs=["room"]).inputs == ("room=0", "room=1", "room=2")
    assert read(table, inputs=["room"]).inputs == ("room",)
