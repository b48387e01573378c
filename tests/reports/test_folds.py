import numpy as np
import pytest
from scipy import stats

from inherited_learned.reports.folds import folds_of
from inherited_learned.reports.papers.disrnn.people_tables import PIPELINE, own_choices, people, people_contrasts
from inherited_learned.reports.results import Results
from tests.helpers import result


def fold(number, scores, agents="4000", changes=None, metrics=None, **facts):
    """A made-up run, in which the cognitive model gives each of its participants 0.6."""
    own = {f"group_{name}/likelihood": value for name, value in scores.items()}
    own |= {f"reference/cognitive/{name}": 0.6 for name in own}
    run = result(0, 0, {"env.fold": number} | (changes or {}), "disrnn", own | (metrics or {}), **facts)
    given = {"env.data": "fitzgerald2017", "env.folds": "2", "pretrain.agents": agents}
    run.params.update(env="choices", encoding="onehot", **given)
    return run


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
    plain = fold(0, {"d": 0.7, "c": 0.8}, "null"), fold(1, {"b": 0.4, "a": 0.6}, "null")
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
