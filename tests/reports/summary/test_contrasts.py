"""Means and contrasts, against SciPy."""

import numpy as np
import pytest
from scipy import stats

from inherited_learned.reports.estimates import Mean, holm, mean_of
from inherited_learned.reports.summary.conditions import BY_PARTICIPANT, sweep_of
from inherited_learned.reports.summary.contrasts import contrasts_of
from inherited_learned.reports.summary.tables import with_interval
from tests.reports.summary.made_up import SCORE, fold, run, seeds

FASTER = {"train.lr": 1}


def contrasts(runs, metric=SCORE):
    return contrasts_of(sweep_of(runs), [metric])


def assert_agrees(mean, test):
    assert (*mean.interval, mean.p) == pytest.approx((*test.confidence_interval(), test.pvalue))
    assert mean.value == pytest.approx(np.mean(test.confidence_interval()))


@pytest.mark.parametrize("seed", range(10))
def test_means_and_both_tests_are_scipys(seed):
    rng = np.random.default_rng(seed)
    before, after = rng.normal(size=(2, seed + 2)) * [[1], [3]] * 10.0 ** rng.integers(-6, 6)
    assert_agrees(mean_of(before), stats.ttest_1samp(before, 0))
    (paired,) = contrasts(seeds(before) + seeds(after, FASTER)[::-1])
    assert_agrees(paired.difference, stats.ttest_rel(after, before))
    assert (paired.method, paired.marks) == (f"paired by seed, n={seed + 2}", [])
    more = [*after, after[0] / 2]
    (other_seeds,) = contrasts(seeds(before) + seeds(more, FASTER, first=1))
    (other_data,) = contrasts(seeds(before) + seeds(more, given={"env": "water", "data.digest": "e"}))
    for unpaired in (other_seeds, other_data):
        assert_agrees(unpaired.difference, stats.ttest_ind(more, before, equal_var=False))
    assert other_data.marks == ["other held-out data"]


def test_a_failed_seed_leaves_the_others_paired_and_is_said():
    before, after = [1, 2, 4, 50], [2, 2.5, 7]
    (found,) = contrasts([*seeds(before), *seeds(after, FASTER), run(3, changes=FASTER, state="failed")])
    assert_agrees(found.difference, stats.ttest_rel(after, before[:3]))
    assert found.marks == ["only the seeds that both have", "1 run failed"]


def test_no_interval_comes_from_one_seed_or_from_rounding():
    assert mean_of([2.0]) == Mean(2.0, 1) and mean_of([]) is None
    assert mean_of([0.1 + 0.2, 0.3, 0.3]).interval is None
    for runs in (seeds([1]) + seeds([2], FASTER), seeds([1]) + seeds([1, 3], FASTER)):
        (found,) = contrasts(runs)
        assert (found.difference.value, found.difference.p, found.holm_p) == (1, None, None)
    assert contrasts(seeds([1, 2]) + seeds([1, 2], FASTER)) == []


def test_holms_correction():
    assert holm([0.04, 0.01, 0.03, 0.005, 0.6, 0.9]) == pytest.approx([0.12, 0.05, 0.12, 0.03, 1, 1])
    rng = np.random.default_rng(0)
    found = contrasts([each for lr in (1, 2, 3) for each in seeds(rng.normal(lr, 0.3, 4), {"train.lr": lr})])
    smallest = min(found, key=lambda each: each.difference.p)
    assert len(found) == 3 and smallest.holm_p == pytest.approx(3 * smallest.difference.p)


def test_conditions_that_differ_in_two_keys_are_not_contrasted():
    runs = [run(0, 0, given={"architecture": "mlp"})]
    for value, (name, dropout) in enumerate([("gru", 0.1), ("gru", 0.5), ("lstm", 0.5)], start=1):
        runs.append(run(0, value, {"architecture.dropout": dropout}, {"architecture": name}))
    pairs = {(each.first.values(SCORE)[0], each.second.values(SCORE)[0]) for each in contrasts(runs)}
    assert pairs == {(1, 2), (2, 3), (1, 0), (2, 0), (3, 0)}
    assert contrasts(seeds([1, 2]) + seeds([3, 5], given={"training.version": 2})) == []


def test_many_values_are_set_against_the_first_and_an_options_own_defaults_are_named():
    found = contrasts([run(0, lr, {"train.lr": lr}) for lr in range(1, 7)])
    assert [each.difference.value for each in found] == [1, 2, 3, 4, 5]
    (found,) = contrasts([run(0, 1), run(0, 2, given={"architecture": "rnn", "train.lr": 0.5})])
    assert found.marks == ["also differs in train.lr"]


def test_only_the_folds_that_both_have_are_compared():
    runs = [fold(seed, number, 10 * number) for seed in (0, 1) for number in (0, 1, 2)]
    runs += [fold(seed, number, 10 * number + 1 + seed, FASTER) for seed in (0, 1) for number in (0, 1)]
    (found,) = contrasts(runs)
    assert (found.difference.value, found.method, found.marks) == (1.5, "paired by seed, n=2", ["2 of 3 folds"])
    assert contrasts([fold(0, 0, 1), fold(0, 1, 2, FASTER)]) == []


@pytest.mark.parametrize(("unit", "split"), [("participant", {}), ("episode", {"env.split_by": "episode"})])
def test_participants_are_paired_by_name_and_never_with_episodes(unit, split):
    runs = [fold(0, 0, 0, split, {"a": 0.5, "b": 0.6}), fold(0, 1, 0, split, {"c": 0.9})]
    runs += [fold(0, 0, 0, split | FASTER, {"b": 0.7, "a": 0.55}), fold(0, 1, 0, split | FASTER, {"c": 0.92})]
    (found,) = contrasts(runs, BY_PARTICIPANT)
    assert_agrees(found.difference, stats.ttest_rel([0.55, 0.7, 0.92], [0.5, 0.6, 0.9]))
    assert found.method == f"paired by {unit}, n=3"
    both = [fold(0, 0, 0, {"env.split_by": by}, {"a": 0.5, "b": b}) for by, b in ((None, 0.6), ("episode", 0.7))]
    assert contrasts(both, BY_PARTICIPANT) == []


@pytest.mark.parametrize(
    ("mean", "text"),
    [
        (Mean(-1.27201, 5, interval=(-1.27241, -1.27161)), "−1.2720 [−1.2724, −1.2716]"),
        (Mean(3e-6, 5, interval=(1e-6, 5e-6)), "3.00e−06 [1.00e−06, 5.00e−06]"),
        (Mean(1166, 1), "1166"),
    ],
)
def test_the_digits_show_the_interval(mean, text):
    assert with_interval(mean) == text
