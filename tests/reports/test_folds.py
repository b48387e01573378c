import numpy as np
import pytest
from scipy import stats

from inherited_learned.papers.disrnn.people_tables import PIPELINE, own_choices, people, people_contrasts
from inherited_learned.reports.folds import folds_of
from inherited_learned.reports.results import Results
from tests.helpers import result, with_settings


def fold(number, scores, agents=4000, changes=None, metrics=None, **facts):
    """A made-up run, in which the cognitive model gives each of its participants 0.6."""
    own = {f"group_{name}/likelihood": value for name, value in scores.items()}
    own |= {f"reference/cognitive/{name}": 0.6 for name in own}
    run = result(0, 0, {"env.fold": number} | (changes or {}), "disrnn", own | (metrics or {}), **facts)
    given = {"env.data": "fitzgerald2017", "env.folds": 2, "pretrain.agents": agents}
    return with_settings(run, {"env": "choices", "encoding": "onehot", **given})


FOLDS = fold(0, {"a": 0.7, "b": 0.5, "c": 0.9}), fold(1, {"d": 0.8})


def test_each_participant_counts_once_and_other_settings_are_not_mixed_in():
    other = fold(1, {"d": 0.1}, changes={"train.lr": 1})
    rows = dict(people(Results([*FOLDS, other]), "fitzgerald2017").rows)
    score, _, gain, _, share, _ = rows["DisRNN, pre-trained"]
    assert (score.mean, gain.mean, share.mean) == pytest.approx((0.725, 0.125, 0.75))
    assert (score.n, score.marks, score.command) == (4, [], "")
    assert rows["Bayesian filter"][0].mean == pytest.approx(0.6) and rows["DisRNN"][0].text == "missing"


def test_a_missing_fold_is_said():
    score = dict(people(Results([FOLDS[0]]), "fitzgerald2017").rows)["DisRNN, pre-trained"][0]
    assert score.marks == ["1 of 2 folds"] and score.command.endswith("sweeps=pipeline")


def test_networks_are_paired_by_participant():
    plain = fold(0, {"d": 0.7, "c": 0.8}, None), fold(1, {"b": 0.4, "a": 0.6}, None)
    difference = people_contrasts(Results([*FOLDS, *plain])).rows[0][1][0]
    assert (difference.mean, difference.sd, difference.n) == pytest.approx((0.1, 0, 4))


def test_a_users_table_gets_a_row_of_its_own():
    ((label, cells),) = own_choices(Results([*FOLDS, fold(0, {"a": 0.3}, source="custom", digest="e")])).rows
    assert "pre-trained on 4000" in label and (cells[0].mean, cells[0].marks) == (0.3, ["custom data", "1 of 2 folds"])


def test_pooled_accuracies_are_those_of_all_the_participants():
    values, name = np.random.default_rng(0).random(9), "accuracy/data/encounter_1"
    parts = [{name: part.mean(), "accuracy/n/encounter_1": len(part)} for part in (values[:8], values[8:])]
    parts[0][f"{name}/se"] = stats.sem(values[:8])
    folds = folds_of(Results([fold(k, {}, metrics=part) for k, part in enumerate(parts)]), PIPELINE)
    assert folds.accuracies() == pytest.approx({name: values.mean(), f"{name}/se": stats.sem(values)})


def baseline_fold(number, names, favoured, changes=None, **facts):
    """A run without a network. Training prefers one fit, and the held-out participants always prefer sr's."""
    held_out = {"gql/pooled": 0.61, "gql/individual": 0.65, "sr/pooled": 0.99}
    metrics = {
        f"baseline/{fit}/training_score": 0.7 if fit == favoured else 0.6 - x / 10 for fit, x in held_out.items()
    }
    metrics |= {f"baseline/{fit}/group_{name}/likelihood": x for fit, x in held_out.items() for name in names}
    return fold(number, {}, None, {"train.epochs": 0} | (changes or {}), metrics, **facts)


def test_a_network_is_measured_against_the_baseline_that_each_folds_training_chose():
    results = Results([*FOLDS, baseline_fold(0, "abc", "gql/individual"), baseline_fold(1, "d", "gql/pooled")])
    table = people(results, "fitzgerald2017")
    rows = dict(table.rows)
    assert rows["Best baseline"][0].mean == pytest.approx(0.64) and rows["Best baseline"][0].changes == ""
    assert (rows["sr (pooled)"][0].mean, rows["Best pooled baseline"][0].mean) == pytest.approx((0.99, 0.61))
    assert rows["DisRNN, pre-trained"][2].mean == pytest.approx(0.725 - 0.64)
    assert rows["DisRNN"][0].text == "missing"  # the baselines' runs have its settings, but trained nothing
    assert "gql (individual) in 1 fold and gql (pooled) in 1 fold" in " ".join(table.notes)
    assert people_contrasts(results).rows[-1][1][0].mean == pytest.approx(0.725 - 0.61)


@pytest.mark.parametrize("other", [{"digest": "e"}, {"changes": {"env.split_seed": 1}}])
def test_baselines_of_other_data_or_other_folds_are_not_joined(other):
    table = people(Results([*FOLDS, baseline_fold(0, "abc", "gql/pooled", **other)]), "fitzgerald2017")
    rows = dict(table.rows)
    assert table.columns[3] == "Gain on the cognitive model" and rows["DisRNN, pre-trained"][2].mean == pytest.approx(
        0.125
    )
    assert rows["Best baseline"][0].command.endswith("sweeps=baselines")


def test_a_gain_on_baselines_that_lack_a_fold_says_so():
    rows = dict(people(Results([*FOLDS, baseline_fold(0, "abc", "gql/pooled")]), "fitzgerald2017").rows)
    score, _, gain, *_ = rows["DisRNN, pre-trained"]
    assert (score.n, gain.n, gain.marks, gain.mean) == (4, 3, ["1 of 2 folds"], pytest.approx(0.09))


def test_a_users_baselines_have_rows_and_held_out_episodes_are_called_so():
    split = {"env.split_by": "episode"}
    runs = (
        fold(0, {"a": 0.7}, changes=split, source="custom"),
        baseline_fold(0, "a", "gql/pooled", split, source="custom"),
    )
    table = own_choices(Results([*runs]))
    (label, cells), *others = table.rows
    assert "by episode" in label and (cells[2].mean, cells[-1].text) == (pytest.approx(0.09), "best baseline")
    assert len(others) == 5 and "not for a population" in " ".join(table.notes)
