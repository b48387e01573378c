"""Which runs are pooled."""

import numpy as np
import pytest

from inherited_learned.errors import InputError
from inherited_learned.reports.keys import file_word
from inherited_learned.reports.summary.conditions import BY_PARTICIPANT, sweep_of
from inherited_learned.reports.summary.selection import selected_metrics, selected_runs
from tests.reports.summary.made_up import SCORE, fold, run, seeds

CHOICES = {
    "architecture": ["gru", "mlp"],
    "architecture.dropout": [0, 0.5, False],
    "architecture._source_": ["old", "new"],
    "train.lr": [0.1, 0.01],
    "env.holdout": [None, "B1"],
    "analysis.kinds": [None, {"x": "angle"}],
    "analysis.version": [2, 3],
    "data.digest": ["d", "e"],
    "data.source": ["real", "simulated"],
}


@pytest.mark.parametrize("seed", range(50))
def test_runs_are_pooled_exactly_when_only_their_seeds_differ(seed):
    rng = np.random.default_rng(seed)
    varied = rng.choice(list(CHOICES), rng.integers(1, 7), replace=False).tolist()
    runs = []
    for number in range(rng.integers(2, 25)):
        chosen = {key: CHOICES[key][rng.integers(len(CHOICES[key]))] for key in varied}
        runs.append(run(number, given=chosen) if seed % 2 else run(number, changes=chosen))
    wanted = {}
    for each in runs:
        wanted.setdefault(repr(each.settings | {"seed": 0}), set()).add(each)
    conditions = sweep_of(runs).conditions
    assert {frozenset(each.runs) for each in conditions} == set(map(frozenset, wanted.values()))
    assert len({each.label() for each in conditions}) == len(conditions)


def test_a_key_that_follows_from_an_option_is_no_column_but_a_confound_is():
    sweep = sweep_of([run(0), run(0, given={"architecture": "disrnn", "train.lr": 0.5})])
    assert (sweep.keys, sweep.following) == (["architecture"], ["train.lr"]) and sweep.side_effects == ["train.lr"]
    assert sweep_of([run(0), run(0, changes={"train.lr": 0.5}, given={"data.digest": "e"})]).keys == [
        "train.lr",
        "data.digest",
    ]


def test_code_that_comes_with_an_option_is_no_edit():
    def with_model(source):
        return run(0, given={"env": "own", "env.model": "mine", "env.model._source_": source})

    assert sweep_of([run(0), with_model("old")]).keys == ["env"]
    assert sweep_of([run(0), with_model("old"), with_model("new")]).keys == ["env", "env.model._source_"]


def test_numbers_are_in_order_of_size_and_a_copied_run_counts_once():
    sweep = sweep_of([run(0, 1, {"train.lr": lr}) for lr in (10, 2, 0.5, 2)])
    assert [(each.settings["train.lr"], len(each.values(SCORE))) for each in sweep.conditions] == [
        (0.5, 1),
        (2, 1),
        (10, 1),
    ]


def test_folds_are_not_seeds():
    runs = [fold(0, 0, 1), fold(0, 1, 3), fold(1, 0, 5), fold(1, 1, 9), fold(2, 1, 100)]
    (condition,) = sweep_of(runs).conditions
    assert condition.values(SCORE) == {0: 2, 1: 7}
    assert condition.marks == ["2 of 3 folds", "1 seed with other folds left out"]
    (whole,) = sweep_of([fold(0, number, number) for number in range(3)]).conditions
    assert (whole.values(SCORE), whole.marks) == ({0: 1}, [])


def test_participants_come_only_from_seeds_that_scored_them_in_every_fold():
    runs = [fold(0, 0, 0, people={"a": 0.5}), fold(0, 1, 0, people={"b": 0.6})]
    runs += [fold(1, 0, 0, people={"a": 0.7}), fold(1, 1, 0, people={"b": 0.8})]
    unanalysed = [fold(2, 0, 0, people={"a": 0.0}), fold(2, 1, 0)]
    assert sweep_of(runs + unanalysed).conditions[0].values(BY_PARTICIPANT) == pytest.approx({"a": 0.6, "b": 0.7})
    assert sweep_of(unanalysed).conditions[0].values(BY_PARTICIPANT) == {}


def test_unfinished_runs_are_counted_in_their_condition_and_in_no_mean():
    analysed = {"analysis.version": 3, "data.source": "simulated"}
    others = [
        run(seed, state=state, given={"data.source": "simulated"}) for seed, state in ((2, "failed"), (3, "queued"))
    ]
    (condition,) = sweep_of([*seeds([1, 2], given=analysed), *others]).conditions
    assert condition.values(SCORE) == {0: 1, 1: 2}
    assert condition.marks == ["simulated", "1 run failed", "1 run queued"]


def test_selecting_runs_and_metrics():
    runs = [run(0, 0, {"train.lr": lr}, metrics={"mine/a": 1, "mine/b": 2}) for lr in (0.001, 0.01, 0.1)]
    assert selected_runs(runs, {"train.lr": "1e-3,0.1", "seed": "0"}) == [runs[0], runs[2]]
    assert (selected_metrics(runs), selected_metrics(runs, ["mine/*"])) == ([SCORE], ["mine/a", "mine/b"])
    for wanted, message in (({"train.lrr": "1"}, "Did you mean train.lr"), ({"train.lr": "5"}, "have: 0.001, 0.01")):
        with pytest.raises(InputError, match=message):
            selected_runs(runs, wanted)
    with pytest.raises(InputError, match="Did you mean mine/a"):
        selected_metrics(runs, ["mine/aa"])
    with pytest.raises(InputError, match="at most 100"):
        selected_metrics([run(0, metrics={str(number): 0 for number in range(100)})], ["*"])


def test_different_names_get_different_files_even_where_case_is_ignored():
    words = [file_word(name).lower() for name in ("a/b", "a_b", "a-b", "a b", "A/b", "../a", "é", "è")]
    assert len(set(words)) == len(words) and "/" not in "".join(words)


def test_a_probe_that_did_not_converge_in_one_seed_marks_its_own_metrics_alone():
    (condition,) = sweep_of([run(0), run(1, metrics={"unconverged/probe/node/trained": 1})]).conditions
    for metric in ("probe/node/trained", "probe/node/trained/bits"):
        assert condition.marks_of(metric) == ["probe not converged"]
    for metric in ("probe/node/trained_noisy", "probe/node/untrained", SCORE):
        assert condition.marks_of(metric) == []


def test_a_run_that_learned_its_choices_by_heart_is_marked():
    likelihoods = [{"train/likelihood": 0.99, "val/likelihood": 0.1}, {"train/likelihood": 0.7, "val/likelihood": 0.6}]
    (condition,) = sweep_of([run(seed, metrics=each) for seed, each in enumerate(likelihoods)]).conditions
    assert "1 run overfitted" in condition.marks
