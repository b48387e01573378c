"""What helps to read a fit: names, the graph, habits, matches, and the rule for the penalty."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from inherited_learned.analysis.habits import habits, resampled_payoffs
from inherited_learned.analysis.latents import bottlenecks, coarse, latent_names, open_edges
from inherited_learned.analysis.matching import matching_sets
from inherited_learned.auditing.contrast import Reading, sampling_of, t_interval
from inherited_learned.data.episodes import Episodes, offsets_of
from inherited_learned.models.policies import build_model
from inherited_learned.tasks.choices.penalties import one_standard_error
from inherited_learned.tasks.choices.study.individuals import association


def trials(lengths, choice, **labels):
    labels = {"shown": np.zeros(len(choice), int)} | labels
    return Episodes(np.empty((len(choice), 0)), offsets_of(lengths), np.asarray(choice), labels)


def test_a_latent_is_named_only_for_what_it_follows():
    a, b, other = np.random.default_rng(0).standard_normal((3, 4000))
    late = np.arange(4000) >= 2000
    latents = np.column_stack([-a, a + b, np.where(late, b, -b), other])
    names = latent_names(latents, {"q_0": a, "value": b, "copy": a, "flat": 0 * a}, [late, ~late])
    assert names[0] == "q 0 (r = -1.00)"
    assert names[1] in ("q 0 and value (R = 1.00)", "value and q 0 (R = 1.00)")
    assert names[2] == "value, within sessions (|r| = 1.00)"
    assert names[3].startswith("unnamed")


def test_the_graph_has_an_edge_for_each_open_bottleneck_between_open_parts():
    model = build_model("disrnn", 4, 2, seed=0, hidden_size=3, subject_size=2)
    model.add_subjects(["a", "b"])
    model.add_signal_head(2)
    for name, values in model.named_parameters():
        if name.endswith("rho"):
            values.data[:] = 1
    model.latent.rho.data[2], model.latent.rho.data[0], model.subjects.bottleneck.rho.data[1] = 0.1, 0.2, 0.1
    model.update.bottleneck.rho.data[2, [1, 4, 5]] = 0.1  # the reward, and a closed and an open embedding
    model.update.bottleneck.rho.data[0, [2, 3, 7, 8]] = 0.1  # both stimuli, and a closed and an open latent
    model.update.bottleneck.rho.data[1] = 0.1  # a closed latent's
    model.choice.bottleneck.rho.data[0, [0, 4]] = model.signal.bottleneck.rho.data[0, [2, 6]] = 0.1
    inputs = ["last choice", "last reward", "stimulus A", "stimulus B", "embedding 1", "embedding 2"]
    assert {(source[1], target[1]) for source, target in open_edges(bottlenecks(model, inputs).arrays)} == {
        *(("last reward", "1"), ("embedding 2", "1"), ("stimuli A, B", "2"), ("1", "2")),
        *(("2", "choice"), ("embedding 2", "choice"), ("1", "signal"), ("this trial's reward", "signal")),
    }


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.integers(1, 30), min_size=1, max_size=4), st.integers(0, 99))
def test_habits_are_those_of_a_plain_count(lengths, seed):
    rng, steps = np.random.default_rng(seed), sum(lengths)
    choice, high, shown = rng.integers(-1, 2, steps), rng.random(steps) < 0.5, rng.integers(2, size=steps)
    episodes, last, counted = trials(lengths, choice, shown=shown), {}, {}
    for t in np.flatnonzero(choice >= 0):
        key, run = (episodes.episode_index[t], shown[t]), 0
        if key in last:
            before, run = last[key]
            for name in ("high" if high[before] else "low", run):
                counted.setdefault(f"stay_after_{name}", []).append(choice[t] == choice[before])
            run = run if choice[t] == choice[before] else 0
        last[key] = t, run + 1
    found = habits(episodes, choice, high, np.eye(2)[choice], np.zeros(steps, int))
    assert {name: each.mean for name, each in found.items()} == pytest.approx(
        {k: np.mean(v) for k, v in counted.items()}
    )


def test_a_response_that_was_not_made_earns_what_it_earned_nearby():
    rng = np.random.default_rng(0)
    choice, true = rng.integers(-1, 2, 400), np.column_stack([np.arange(400) // 200, 10 + np.arange(400) // 100])
    found = resampled_payoffs(trials([200, 200], choice, reward=true[np.arange(400), choice]), 2, rng)
    far_from_a_change = np.abs(np.arange(400) % 200 - 100) > 40
    np.testing.assert_array_equal(found[far_from_a_change], true[far_from_a_change])
    correct = rng.integers(2, size=400)
    found = resampled_payoffs(trials([1, 399], choice, reward=5 * (choice == correct), correct=correct), 2, rng)
    np.testing.assert_array_equal(found, 5 * np.eye(2)[correct])


def test_latents_match_whatever_their_order_and_sign_and_unrelated_ones_do_not():
    a, b, c, d = np.random.default_rng(0).standard_normal((4, 1000))
    late = np.arange(1000) >= 500
    networks = [np.column_stack(each) for each in ([a, b], [np.where(late, b, -b), -3 * a, c], [d, a, a + d / 5])]
    sets = matching_sets([*networks, np.empty((1000, 0))], [late, ~late], 0.8)
    found = [sorted(member[:2] for member in members) for members in sets]
    assert found[:2] == [[(0, 0), (1, 1), (2, 1)], [(0, 1), (1, 0)]]
    assert sorted(found[2:]) == [[(1, 2)], [(2, 0)], [(2, 2)]]
    assert np.prod([member.r for member in sets[0]]) in (pytest.approx(-1), pytest.approx(1))
    assert matching_sets([np.empty((1000, 0))] * 2, [late], 0.8) == []


def test_the_largest_penalty_within_one_standard_error_is_chosen():
    people, wobble = np.array([-0.2, -0.9, -0.5, -0.6]), 0.01 * np.array([1, -1, 1, -1])
    rule = one_standard_error(np.array([people - 0.1, people, people + wobble - 0.005, people + wobble - 0.007]))
    assert rule.chosen == 2  # the people differ far more than that, but the comparison is paired
    np.testing.assert_allclose([rule.shortfall[3], rule.se[3]], [0.007, 0.01 / np.sqrt(3)])


def test_an_association_leaves_out_gaps_and_needs_something_to_compare():
    along = np.arange(7.0)
    assert association(along, np.array([9, 5, 3, np.nan, 2, 1, 0]))["rho"] == pytest.approx(-1)
    found = association(along, np.array(["a", "a", "a", "", "b", "b", "b"]))
    assert (found["n"], found["epsilon_squared"]) == (6, pytest.approx(13.5 / 17.5))  # the ranks' variance explained
    assert found["p"] == pytest.approx(2 / 20)  # of the ways to pick three of six
    assert association(along[:5], along[:5])["p"] == pytest.approx(2 / 120)
    values, tied = np.random.default_rng(0).integers(4, size=(2, 30)).astype(float)
    assert association(values, tied)["rho"] == pytest.approx(stats.spearmanr(values, tied).statistic)
    by_scipy = stats.kruskal(*(values[tied == k] for k in range(4))).statistic / 29
    assert association(values, tied.astype(str))["epsilon_squared"] == pytest.approx(by_scipy)
    assert association(along, np.array(list("abcdefg"))) == association(along, np.ones(7)) == {}


def test_the_interval_of_an_r2_covers_the_truth_95_times_in_100():
    rng = np.random.default_rng(0)
    explained = rng.gamma(8, size=(1000, 30))  # people differ in how much their signal varies
    wholes = explained + rng.gamma(20, 0.1, size=(1000, 30))
    readings = [Reading.of_ratio(*pair, np.arange(30)) for pair in zip(explained, wholes, strict=True)]
    found = [t_interval(each.value, [sampling_of([each])], 0.025) for each in readings]
    assert np.mean([each.low < 0.8 < each.high for each in found]) == pytest.approx(0.95, abs=0.02)


def test_only_a_continuous_input_is_coarsened():
    seen = np.column_stack([np.arange(12.0) % 3, np.arange(12.0)])
    np.testing.assert_array_equal(coarse(seen, 2), np.column_stack([seen[:, 0], np.repeat([2.5, 8.5], 6)]))
