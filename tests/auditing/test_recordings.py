"""Networks against recordings. All the recordings here are simulated."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr

import inherited_learned as il
from benchmarks import recordings as benchmark
from inherited_learned.analysis.likeness import distances_by_time, rank_correlations
from inherited_learned.auditing.measures.recordings.cells import Layout

encoding, rsa = il.statistics.encoding, il.statistics.rsa


def audited(statistic, trained, twins, episodes, **options):
    options = {"labels": [], "statistics": {"brain": statistic}, "progress": False} | options
    return il.audit_states(trained, twins, episodes, **options)


def conditions_in_time(rng, conditions=16, repeats=4):
    """Trials with a go cue at step 2 to 5, and a signal that depends on the condition and the time since then."""
    condition, go = np.tile(np.arange(conditions), repeats), rng.integers(2, 6, conditions * repeats)
    signal = rng.normal(size=(conditions, 20, 3))
    states = signal[condition[:, None], np.arange(14) - go[:, None] + 5]
    labels = {"kind": [f"c{each}" for each in condition], "go": go}
    return il.Episodes.from_arrays(rng.normal(size=(len(go), 14, 1)), labels=labels), states, signal[:, 5:13]


def test_encoding_finds_the_share_that_was_wired_in_and_sets_it_against_the_inputs_and_the_clock():
    rng = np.random.default_rng(0)
    inputs, hidden, noise = rng.normal(size=(3, 200, 10, 4))
    episodes = il.Episodes.from_arrays(inputs)
    neurons = 0.2**0.5 * inputs + 0.5**0.5 * hidden + 0.3**0.5 * noise
    twins = [inputs @ rng.normal(size=(4, 8)) for _ in range(3)]
    report = audited(encoding(np.dstack([neurons, 0 * inputs])), np.dstack([inputs, hidden]), twins, episodes)
    result = report.statistics["brain"]
    assert result.verdict == "higher" and (result.trained, result.untrained) == pytest.approx((0.7, 0.2), abs=0.02)
    assert result.low < 0.5 < result.high < result.low + 0.06 and result.ceiling == ()
    levels = {name: each.untrained for name, each in result.against.items()}
    assert levels == pytest.approx({"clock": 0, "input": 0.2, "recent": 0.2}, abs=0.03)
    assert "left out: 4" in result.notes[0] and "ridge regression" in report.methods and "halves" not in report.methods
    assert encoding(neurons)(np.dstack([inputs, hidden]), episodes) == pytest.approx(result.trained)


def test_repeated_conditions_are_held_out_whole_and_give_the_ceiling():
    rng = np.random.default_rng(0)
    condition = np.tile(np.arange(40), 6)
    inputs, signal = rng.normal(size=(40, 5, 2))[condition], rng.normal(size=(40, 5, 6))[condition]
    neurons = signal + rng.normal(size=signal.shape)
    episodes = il.Episodes.from_arrays(inputs, labels={"condition": condition})
    by_heart = [rng.normal(size=(40, 5, 250))[condition] for _ in range(2)]  # enough units to memorise every cell
    for statistic in (encoding(neurons), encoding(neurons, conditions="condition")):
        result = audited(statistic, signal, by_heart, episodes).statistics["brain"]
        assert max(result.twins) == 0 and "40 conditions" in result.method
        assert result.ceiling[0] == pytest.approx(0.5, abs=0.04) == result.trained


def test_averages_in_another_time_base_are_lined_up_with_the_event():
    rng = np.random.default_rng(0)
    episodes, states, after_go = conditions_in_time(rng)
    rates = after_go.reshape(16, 4, 2, 3).mean(axis=2) @ rng.normal(size=(3, 7))  # in bins of two steps
    by_name = {f"c{at}": rates[at] for at in rng.permutation(16)}
    keys = {"conditions": "kind", "times": [10, 50, 90, 130], "time": il.Timeline(20, "ms", align="go")}
    assert encoding(by_name, **keys)(states, episodes) > 0.98
    assert encoding(rates, order=[f"c{at}" for at in range(16)], **keys)(states, episodes) > 0.98
    assert encoding(by_name, **keys | {"time": il.Timeline(20, "ms")})(states, episodes) < 0.2
    assert encoding(by_name, **keys | {"times": [30, 70, 110, 150]})(states, episodes) < 0.5
    assert rsa(recordings=by_name, distance="euclidean", **keys)(states, episodes) > 0.5


def test_smoothing_and_fine_bins_are_those_of_scipy():
    from scipy.ndimage import gaussian_filter1d

    states = np.random.default_rng(0).normal(size=(3, 60, 2))
    episodes, everywhere = il.Episodes.from_arrays(states), np.ones(180, dtype=bool)
    cells = Layout(times=np.arange(20, 40) * 0.5, time=il.Timeline(0.5), smoothing=1.0).cells(episodes, everywhere)
    wanted = gaussian_filter1d(states, 2, axis=1)[:, 20:40].reshape(-1, 2)
    np.testing.assert_allclose(cells.weights @ states.reshape(-1, 2), wanted, atol=1e-5)
    cells = Layout(times=np.arange(8) / 2 - 0.25, time=il.Timeline()).cells(episodes, everywhere)
    np.testing.assert_allclose(cells.weights @ states.reshape(-1, 2), states[:, :4].repeat(2, 1).reshape(-1, 2), 1e-6)


def test_the_ceiling_of_repeats_is_what_the_true_model_reaches():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(300, 12))
    trials = signal + 2 * rng.normal(size=(8, 300, 12))
    trials[6:, ::2] = np.nan  # unequal numbers of repeats
    episodes, twins = il.Episodes.from_samples(signal[:, :1]), [rng.normal(size=(300, 12)) for _ in range(2)]
    result = audited(encoding(trials, repeats=True), signal, twins, episodes).statistics["brain"]
    assert result.ceiling[0] == pytest.approx(1 / (1 + (4 / 6 + 4 / 8) / 2), abs=0.02)
    assert result.ceiling[0] - 0.04 < result.trained < result.ceiling[0] + 0.01 and "clock" not in result.against
    result = audited(rsa(recordings=trials, repeats=True), signal, twins, episodes).statistics["brain"]
    assert result.trained == pytest.approx(result.ceiling[0], abs=0.07)


def test_rsa_is_scipys_and_its_ceiling_has_the_closed_form():
    rng = np.random.default_rng(0)
    states = rng.normal(size=(120, 30))
    true = pdist(states, "correlation")
    subjects = 0.4**0.5 * true / true.std() + 0.6**0.5 * rng.normal(size=(5, len(true)))
    episodes, twins = il.Episodes.from_samples(states[:, :2]), [rng.normal(size=(120, 30)) for _ in range(3)]
    report = audited(rsa(subjects), states, twins, episodes)
    result = report.statistics["brain"]
    assert result.trained == pytest.approx(np.mean([spearmanr(true, each)[0] for each in subjects]), abs=1e-5)
    assert result.ceiling == pytest.approx((0.4 / (0.4 + 0.6 / 4) ** 0.5, (0.4 + 0.6 / 5) ** 0.5), abs=0.025)
    assert result.verdict == "higher" and report.metrics()["statistic/brain/ceiling_low"] == result.ceiling[0]
    square = [squareform(each) for each in subjects]
    assert rsa(square)(states, episodes) == pytest.approx(result.trained)
    centred = spearmanr(pdist(states + 3 * states[0] - (states + 3 * states[0]).mean(0), "correlation"), subjects[0])[0]
    assert rsa(square[0], centre=True)(states + 3 * states[0], episodes) == pytest.approx(centred, abs=1e-5)
    assert rsa(subjects[0], distance="euclidean")(states, episodes) == pytest.approx(
        spearmanr(pdist(states), subjects[0])[0], abs=1e-5
    )


def test_the_jackknife_is_that_of_leaving_each_block_out():
    rng = np.random.default_rng(0)
    patterns, block = rng.normal(size=(40, 6)), np.arange(40) // 2
    model, subject = (squareform(pdist(patterns + noise * rng.normal(size=(40, 6)))) for noise in (0, 0.7))
    pairs = block[:, None] != block
    found = rank_correlations(model, subject[None], pairs, block).without[0]
    kept = [np.triu(pairs) & (block != at) & (block != at)[:, None] for at in range(20)]
    np.testing.assert_allclose(found, [spearmanr(model[each], subject[each])[0] for each in kept], atol=0.006)


def test_drifting_recordings_get_no_credit_and_related_ones_do():
    for kind in benchmark.STATISTICS:
        assert "higher" not in [benchmark.drifting(kind, [7, at]) for at in range(8)]
        assert benchmark.drifting(kind, [7, 0], related=True) == "higher"


EPISODES, STATES, RATES = conditions_in_time(np.random.default_rng(0))
IN_TIME = {"conditions": "kind", "order": [f"c{at}" for at in range(16)], "time": il.Timeline(align="go")}
GAPPED = np.where(np.arange(3) * np.arange(14)[:, None] == 4, np.nan, STATES)


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: encoding(STATES[:, 1:]), r"Give \(896 steps, channels\)"),
        (lambda: encoding(RATES[:, 0], conditions="kind"), "say in which order"),
        (lambda: encoding({"c1": [1], "k2": [2]}, conditions="kind"), "'k2'"),
        (lambda: encoding(RATES, **IN_TIME), "times="),
        (lambda: encoding(RATES, times=range(8, 16), **IN_TIME), "no step for the recordings' condition 0"),
        (lambda: encoding(RATES, times=range(8), conditions="kind"), "Timeline"),
        (lambda: encoding(RATES, times=np.arange(8) / 1000, **IN_TIME), "same unit"),
        (lambda: encoding(GAPPED), "Channel 1"),
        (lambda: encoding(0 * STATES), "never vary"),
        (lambda: encoding(STATES, conditions="knd"), "kind"),
        (lambda: encoding(STATES, conditions="half"), "changes within an episode"),
        (lambda: rsa(np.zeros((63, 63))), "has 64 responses"),
        (lambda: rsa(np.eye(64) + 0.1), "simil"),
        (lambda: rsa(np.triu(np.ones((64, 64)), 1)), "not symmetric"),
        (lambda: rsa(), "either"),
    ],
)
def test_recordings_that_do_not_fit_are_refused(make, named):
    episodes = replace(EPISODES, labels={**EPISODES.labels, "half": EPISODES.clock // 7})
    with pytest.raises(il.InputError, match=named):
        audited(make(), STATES, [STATES + 1], episodes)


def test_real_recordings_give_the_published_ceiling_and_scikit_learns_ridge(real_data):
    images, subjects = benchmark.it_cortex()
    pixels = images.reshape(92, -1)[:, ::50]
    result = audited(rsa(subjects), pixels, [pixels[:, ::2]], il.Episodes.from_samples(images)).statistics["brain"]
    assert result.ceiling == pytest.approx((0.372, 0.666), abs=0.001)
    for ours, stock in benchmark.on_the_track().values():
        assert ours == pytest.approx(stock, abs=0.01) and ours > 0.03


def test_a_baseline_that_differs_between_repeats_is_no_noise():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(200, 12))
    trials = signal + rng.normal(size=(4, 200, 12)) + 5 * rng.normal(size=(4, 1, 12))
    episodes, twins = il.Episodes.from_samples(signal[:, :1]), [rng.normal(size=(200, 12)) for _ in range(2)]
    result = audited(encoding(trials, repeats=True), signal, twins, episodes).statistics["brain"]
    assert result.ceiling[0] == pytest.approx(1 / (1 + 1 / 4), abs=0.02)


def test_the_clock_takes_the_credit_for_distances_that_only_grow_over_the_trial():
    rng = np.random.default_rng(0)
    brain, walk = rng.normal(size=(2, 40, 12, 30)).cumsum(axis=2)
    episodes, twins = il.Episodes.from_arrays(np.zeros((40, 12, 1))), list(rng.normal(size=(3, 40, 12, 30)))
    result = audited(rsa(recordings=brain, distance="euclidean"), walk, twins, episodes).statistics["brain"]
    assert result.verdict == "higher" and result.against["clock"].verdict == "lower"
    assert "time alone" in " ".join(result.notes)
    result = audited(rsa(recordings=brain, distance="euclidean"), brain, twins, episodes).statistics["brain"]
    assert result.against["clock"].verdict == "higher" and not result.notes


def test_the_distances_that_time_predicts_are_means_over_the_other_folds():
    rng = np.random.default_rng(0)
    recorded, condition, time = squareform(pdist(rng.normal(size=(24, 3)))), np.arange(24) // 3, np.arange(24) % 3
    fold, pairs = condition % 4, condition[:, None] != condition
    found = distances_by_time(recorded, pairs, time, fold)
    for row, column in [(0, 4), (20, 2), (1, 14)]:
        other = ~np.isin(fold, fold[[row, column]])
        alike = np.outer(other & (time == time[row]), other & (time == time[column])) & pairs
        assert found[row, column] == pytest.approx(recorded[alike].mean())
