import json
import re
from dataclasses import replace

import numpy as np
import pytest

from inherited_learned import Episodes, InputError, audit_states
from inherited_learned import statistics as builtin
from inherited_learned.auditing.contrast import level_and_spread
from inherited_learned.auditing.measures.statistics.statistic import Statistic, checked_statistics
from inherited_learned.auditing.report import statistics as words


def episodes_of(count=40, steps=5, **more):
    rng = np.random.default_rng(0)
    labels = {"id": np.arange(count), "y": rng.normal(size=(count, steps))}
    return Episodes.from_arrays(np.zeros((count, steps, 1)), labels=labels, **more)


EPISODES = episodes_of()


def noise(seed, units=3, episodes=EPISODES):
    return np.random.default_rng([1, seed]).normal(size=(episodes.steps, units))


TWINS = [noise(seed) for seed in range(1, 7)]


def report_on(given, trained, twins=TWINS, episodes=EPISODES, **options):
    return audit_states(trained, twins, episodes, labels=[], statistics=given, **options)


def compared(given, *networks, **options):
    """Each at the level that it would have alone."""
    return {name: report_on({name: each}, *networks, **options).statistics[name] for name, each in given.items()}


def mean(states, episodes):
    return states.mean()


@pytest.mark.parametrize("scale", [1, 1e-20])
@pytest.mark.parametrize(("shift", "verdict"), [(1, "higher"), (-1, "lower"), (0, "same"), (0.3, "inconclusive")])
def test_each_verdict(shift, verdict, scale):
    twins = [scale * twin for twin in TWINS]
    result = compared({"m": Statistic(mean, 0.3 * scale)}, scale * (noise(0) + shift), twins)["m"]
    assert result.verdict == verdict and result.low < shift * scale < result.high
    assert result.twins == pytest.approx([twin.mean() for twin in twins], abs=0)


def test_a_start_drops_the_spread_between_twins():
    twins = [twin + 3 * seed for seed, twin in enumerate(TWINS)]
    result = compared({"m": mean}, twins[2] + 1, twins, start=twins[2])["m"]
    assert (result.verdict, result.against_twins.verdict) == ("higher", "inconclusive")
    assert "twins differ" in result.against_twins.reason
    assert compared({"m": mean}, twins[2], None, start=twins[2])["m"].verdict == "same"


def test_step_zero_weights_that_stand_apart_from_the_resets_set_the_level():
    resets = [0.1, -0.1, 0.0, 0.05]
    assert level_and_spread(np.array([5, *resets]), 1, 0.5) == ([0], [1, 2, 3, 4])
    assert level_and_spread(np.array([0.1, *resets]), 1, 0.5) == ([0, 1, 2, 3, 4],) * 2


@pytest.mark.parametrize("groups", [None, np.arange(200) // 10])
def test_the_interval_is_that_of_a_mean_over_episodes_or_groups(groups):
    episodes, units = episodes_of(200, groups=groups), 200 if groups is None else 20
    gains = np.random.default_rng(0).normal(size=units)
    trained, start = np.repeat(gains, 1000 // units)[:, None], np.zeros((1000, 1))
    result = compared({"m": Statistic(mean, splits=200)}, trained, None, episodes, start=start)["m"]
    assert result.high - result.difference == pytest.approx(2.05 * gains.std(ddof=1) / units**0.5, rel=0.15)


def test_no_episode_is_repeated_and_every_network_gets_the_same_ones():
    seen = []

    def listing(states, episodes):
        seen.append((*episodes.labels["id"][episodes.offsets[:-1]], np.random.random()))
        return 1

    compared({"s": Statistic(listing, shuffle=None)}, noise(0), TWINS[:1])
    assert all(len(set(ids)) == len(ids) for ids in seen) and seen[:33] == seen[33:] and len(set(seen)) == 33


def test_a_difference_in_bias_is_not_taken_for_one_in_substance():
    """Neither network has the label, but R² on the training rows grows with the number of active units."""

    def fit(states, episodes):
        y = episodes.labels["y"]
        return 1 - ((y - states @ np.linalg.lstsq(states, y, rcond=None)[0]) ** 2).sum() / (y**2).sum()

    twins = [noise(seed, 60) for seed in range(1, 5)]
    result = compared({"fit": fit}, noise(0), twins)["fit"]
    assert result.difference < -0.2 and result.verdict == "inconclusive" and "amount of data" in result.reason
    assert compared({"fit": fit}, noise(0) + 9 * EPISODES.labels["y"][:, None], twins)["fit"].verdict == "higher"


def test_a_function_can_spoil_nothing_and_a_failure_costs_only_itself():
    def spoil(states, episodes):
        states[:] = episodes.labels["y"][:] = episodes.observations[:] = 7
        return 0

    given = {
        "spoil": spoil,
        "raises": lambda states, episodes: 1 / 0,
        "nan": lambda states, episodes: np.nan if states.mean() < 0.5 else 1,
        "many": lambda states, episodes: states.mean(axis=0),
        "none": lambda states, episodes: None,
        "halves": lambda states, episodes: states[199, 0],
        "network": Statistic(lambda network, episodes: 1, needs_network=True),
        "m": lambda states, episodes: states.mean() + episodes.labels["y"].mean() + episodes.observations.max(),
    }
    results = report_on(given, noise(0) + 1).statistics
    assert results["m"].difference == compared({"m": given["m"]}, noise(0) + 1)["m"].difference
    assert results["m"].verdict == "higher"
    assert results["m"].trained == pytest.approx(noise(0).mean() + 1 + episodes_of().labels["y"].mean())
    causes = (
        "ZeroDivision",
        "twin 0: It gave NaN",
        "3 numbers",
        "NoneType",
        "on half of the episodes",
        "PyTorch network",
    )
    for name, cause in zip(list(given)[1:], causes, strict=False):
        assert results[name].verdict == "inconclusive"
        assert cause in (sentence := words.statistic_sentence(results[name])) and name in sentence


def test_a_mask_cuts_the_states_the_episodes_and_the_arrays_alike():
    def agree(states, episodes):
        assert np.array_equal(states[:, 0], episodes.labels["y"]) and np.array_equal(states, episodes.labels["own"])
        return episodes.steps + len(episodes) / 100

    states, mask = EPISODES.labels["y"][:, None], (EPISODES.clock > 2) & (EPISODES.episode_index > 9)
    statistic = Statistic(agree, arrays={"own": states})
    results = compared({"a": statistic, "b": Statistic(statistic, mask=~mask)}, states, None, start=states, mask=mask)
    assert (results["a"].trained, results["b"].trained) == (60.3, 140.4)


def test_few_episodes_give_no_verdict():
    few = episodes_of(7)
    result = compared({"m": mean}, noise(0, episodes=few) + 9, [noise(1, episodes=few)], episodes=few)["m"]
    assert result.verdict == "inconclusive" and "8 episodes" in result.reason


def test_the_report_says_where_the_shuffle_and_the_twins_disagree():
    trained, *twins = (noise(seed) * 0.1 + EPISODES.labels["y"][:, None] for seed in range(4))
    given = {"<b>cka": builtin.cka("y"), "mean": mean, "bad": lambda states, episodes: 1 / 0}
    report = report_on(given, trained, twins)
    results = report.statistics
    assert (results["<b>cka"].verdict, results["<b>cka"].shuffle.verdict) == ("same", "higher")
    assert results["mean"].shuffle is None
    page = report.to_html()
    assert (
        "passes that test too" in page
        and "&lt;b&gt;cka" in page
        and "<b>cka" not in page
        and not re.search(r"\bnan\b", page)
    )
    assert words.statistic_metrics(results)["statistic/mean/difference_low"] == results["mean"].low
    assert json.loads(json.dumps(words.statistic_content(results)))["mean"]["twins"] == list(results["mean"].twins)
    assert {len(row) for row in words.statistic_rows(results)} == {8}


def test_a_built_in_can_be_amended_or_given_without_brackets():
    inner = builtin.time_cells()
    assert vars(Statistic(inner, smallest_effect=0.2)) == vars(replace(inner, smallest_effect=0.2))
    assert checked_statistics({"pr": builtin.participation_ratio})["pr"](np.eye(200)[:, :1], EPISODES) == 1


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([mean], "must be a dict"),
        ({1: mean}, "must be text"),
        ({"m": 3}, "'m': It must be a function"),
        ({"m": lambda states: 1}, r"must take \(states, episodes\)"),
        ({"m": builtin.ccgp}, r"call it first: ccgp\(variable, conditions\)"),
        ({"m": builtin.selectivity("x")}, "'m': These episodes have no label 'x'"),
    ],
)
def test_bad_statistics_are_refused_before_any_work(given, message):
    with pytest.raises(InputError, match=message):
        checked_statistics(given, EPISODES)
