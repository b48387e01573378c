import warnings
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import f_oneway, ortho_group
from sklearn.linear_model import RidgeClassifier

from inherited_learned import Episodes, InputError
from inherited_learned import statistics as builtin
from inherited_learned.analysis import population, tuning

CUBE = np.array(list(product([0.0, 1.0], repeat=3)))
ONE_HOT = np.eye(8)


def trials(centroids, repeats=4, noise=0.0, corners=CUBE):
    """Episodes of one step each, labelled by the corners, and states around the centroids."""
    condition = np.tile(np.arange(len(corners)), repeats)
    labels = dict(zip("abc", corners[condition].T, strict=False))
    states = centroids[condition] + noise * np.random.default_rng(0).normal(size=centroids[condition].shape)
    return states, Episodes.from_arrays(np.zeros((len(condition), 1, 1)), labels=labels)


def one_episode(**labels):
    return Episodes.from_arrays(
        [np.zeros(len(next(iter(labels.values()))))], labels={k: [v] for k, v in labels.items()}
    )


@pytest.mark.parametrize("count", [1, 3, 7])
def test_equal_variances_count_as_so_many_dimensions(count):
    states = np.vstack([np.eye(10)[:count], -np.eye(10)[:count]]) @ ortho_group.rvs(10, random_state=0) + 5
    assert builtin.participation_ratio()(states, one_episode(x=states[:, 0])) == pytest.approx(count)


def test_the_balanced_dichotomies():
    assert [len(np.unique(population.dichotomies(count), axis=0)) for count in (4, 5, 8)] == [3, 10, 35]
    assert population.dichotomies(16).shape == (500, 16)


@pytest.mark.parametrize(("centroids", "ccgp", "parallelism", "separable"), [(CUBE, 1, 1, 7), (ONE_HOT, 0.5, 0, 35)])
def test_a_cube_and_a_one_hot_code(centroids, ccgp, parallelism, separable):
    states, episodes = trials(centroids)
    assert builtin.ccgp("b", ["a", "c"])(states, episodes) == ccgp
    assert builtin.parallelism("b", ["a", "c"])(states, episodes) == pytest.approx(parallelism, abs=1e-9)
    accuracies = population.dichotomy_accuracies(states, np.arange(32) % 8, np.arange(32) // 16, 0.01)
    assert (accuracies == 1).sum() == separable
    assert builtin.shattering(["a", "b", "c"])(states, episodes) == pytest.approx(accuracies.mean())


def test_a_square_generalises_between_its_matched_corners():
    square = CUBE[:4, 1:]
    assert builtin.ccgp("a", "b")(*trials(square * [1, 3], corners=square)) == 1


def test_ccgp_holds_out_episodes():
    """Each episode has an offset of its own and one value of the variable, so a leak would read it perfectly."""
    rng = np.random.default_rng(0)
    labels = {"context": np.arange(60) % 2, "stimulus": np.tile(np.arange(4), (60, 1))}
    episodes = Episodes.from_arrays(np.zeros((60, 4, 1)), labels=labels)
    states = rng.normal(size=(60, 1, 100)).repeat(4, axis=1)
    assert builtin.ccgp("context", "stimulus")(states, episodes) == pytest.approx(0.5, abs=0.15)


@pytest.mark.system
@pytest.mark.parametrize("classifier", ["svc", RidgeClassifier()])
def test_ccgp_agrees_with_decodanda(classifier):
    with warnings.catch_warnings(action="ignore"):
        decodanda = pytest.importorskip("decodanda")
    rng = np.random.default_rng(1)
    states, episodes = trials(CUBE @ rng.normal(size=(3, 12)) * 0.5 + 0.3 * rng.normal(size=(8, 12)), 300, noise=1.0)
    data = {"raster": states, "trial": np.arange(len(states)), **episodes.labels}
    np.random.seed(0)
    peer = decodanda.Decodanda(data, {name: [0, 1] for name in "abc"}, classifier=classifier)
    for name in "abc":
        theirs = np.mean(peer.CCGP_dichotomy(name, resamplings=1, ndata=600, max_semantic_dist=3))
        ours = builtin.ccgp(name, ["a", "b", "c"])(states, episodes)
        assert 0.55 < ours < 0.95 and ours == pytest.approx(theirs, abs=0.02)


@settings(derandomize=True, max_examples=5, deadline=None)
@given(st.integers(0, 1000), st.sampled_from([1e-12, 1.0, 1e9]))
def test_geometry_ignores_rotation_scale_and_offset(seed, scale):
    states, episodes = trials(np.random.default_rng(seed).normal(size=(8, 5)), noise=0.5)
    moved = scale * (states @ ortho_group.rvs(5, random_state=seed) + 3)
    assert builtin.cka(states)(moved, episodes) == pytest.approx(1)
    sides = "a", ["b", "c"]
    for each in (builtin.participation_ratio(), builtin.ccgp(*sides), builtin.parallelism(*sides)):
        assert each(moved, episodes) == pytest.approx(each(states, episodes))


def test_cka_is_the_cosine_between_centred_kernels():
    x, y = np.random.default_rng(0).normal(size=(2, 30, 40))
    first, second = ((each - each.mean(axis=0)) @ (each - each.mean(axis=0)).T for each in (x, y[:, :3]))
    cosine = (first * second).sum() / np.linalg.norm(first) / np.linalg.norm(second)
    assert builtin.cka("neurons")(x, one_episode(neurons=y[:, :3])) == pytest.approx(cosine)


def test_the_selective_share_counts_the_planted_units():
    centroids = np.column_stack([3 * CUBE[:, [0, 0, 0, 1]], np.zeros((8, 6))])
    states, episodes = trials(centroids, 50, noise=1.0)
    states[:, -1] = 0.1
    assert builtin.selectivity("a")(states, episodes) == 0.3
    ratio = f_oneway(states[episodes.labels["a"] == 0, 0], states[episodes.labels["a"] == 1, 0]).statistic
    adjusted = tuning.explained_variance(states, episodes.labels["a"].astype(int))[0]
    assert adjusted == pytest.approx((ratio - 1) / (ratio + 398))


@pytest.mark.parametrize("offset", [0, -1])
def test_one_field_in_n_bins_has_log_n_bits(offset):
    position = np.array(list(product(np.arange(4) + 0.5, repeat=2)))
    states = np.column_stack([7 * np.eye(16)[:, :3] + offset, np.zeros(16)])
    assert builtin.spatial_information(bins=4)(states, one_episode(position=position)) == pytest.approx(4)
    assert builtin.spatial_information("node")(states, one_episode(node=list("abcdefghijklmnop"))) == pytest.approx(4)


def test_a_delay_line_is_made_of_time_cells_and_noise_is_not():
    rng = np.random.default_rng(0)
    episodes = Episodes.from_arrays([np.zeros(length) for length in rng.integers(8, 13, size=60)])
    line, noise = np.eye(12)[episodes.clock][:, :8], rng.normal(size=(episodes.steps, 100))
    assert builtin.time_cells()(line + 0.1 * noise[:, :8], episodes) == 1
    assert builtin.time_cells()(noise, episodes) < 0.06


def test_hexagonal_units_are_grid_cells_and_square_ones_are_not():
    position = np.random.default_rng(0).uniform(100, 180, size=(2000, 2))  # in centimetres, and far from the origin

    def waves(*degrees):
        return 9 + np.cos(position @ [np.cos(np.radians(degrees)), np.sin(np.radians(degrees))] * 0.3).sum(axis=1)

    states = np.column_stack([waves(0, 60, 120), waves(10, 70, 130), waves(0, 90), np.ones(2000)])
    for form in ("mean", "minmax"):
        assert builtin.gridness(form=form)(states, one_episode(position=position)) == 0.5


def test_steps_with_a_missing_label_are_left_out():
    states, episodes = trials(CUBE, 6)
    episodes.labels["a"][:8], states[:8] = np.nan, 100
    assert builtin.ccgp("a", ["b", "c"])(states, episodes) == 1
    assert builtin.selectivity("a")(states, episodes) == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: builtin.ccgp("aa", "b"), "no label 'aa'. Did you mean a"),
        (lambda: builtin.ccgp("a", "a"), "make 2 conditions"),
        (lambda: builtin.gridness("a"), "two columns"),
        (lambda: builtin.gridness(bins=1), "bins=1 will not do"),
        (lambda: builtin.time_cells(), "3 steps"),
        (lambda: builtin.cka(np.ones((5, 2))), "does not fit the episodes"),
        (lambda: builtin.selectivity("a", mask="a"), "does not vary"),
    ],
)
def test_what_cannot_be_computed_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()(*trials(CUBE))


@pytest.mark.parametrize("sign", [1, -1])
def test_units_that_code_a_rare_reward_are_selective(sign):
    rng, reward = np.random.default_rng(0), np.zeros((100, 20))
    reward[:, -1] = sign * rng.uniform(0.5, 1.5, 100)
    episodes = Episodes.from_arrays(np.zeros((100, 20, 1)), labels={"reward": reward})
    states = reward[..., None] * [1, 1, 1, 0] + 0.01 * rng.normal(size=(100, 20, 4))
    assert builtin.selectivity("reward", threshold=0.95)(states, episodes) == 0.75


def test_quantile_bins_have_equal_counts_apart_from_a_common_value():
    assert np.bincount(tuning.quantile_bins(np.arange(100.0), 10)).tolist() == [10] * 10
    values = np.concatenate([np.arange(-20.0, 0), np.zeros(900), np.arange(1, 21)])
    assert np.bincount(tuning.quantile_bins(values, 5)).tolist() == [10, 10, 900, 10, 10]


@pytest.mark.parametrize("count", [3, 4, 5, 7])
def test_shattering_is_a_half_for_noise_and_one_for_a_one_hot_code(count):
    condition = np.arange(400) % count
    episodes = Episodes.from_arrays(np.zeros((400, 10, 1)), labels={"c": condition})
    noise = np.random.default_rng(0).normal(size=(4000, 8))
    assert builtin.shattering("c")(noise, episodes) == pytest.approx(0.5, abs=0.02)
    assert builtin.shattering("c")(np.eye(count)[condition.repeat(10)], episodes) == pytest.approx(1)


def test_a_mask_keeps_the_step_numbers_and_a_label_can_replace_them():
    rng, clock = np.random.default_rng(0), np.tile(np.arange(30), (100, 1))
    since = clock - rng.integers(0, 20, (100, 1))
    labels = {"begun": since >= 0, "since": np.where((since >= 0) & (since < 10), since, np.nan)}
    episodes = Episodes.from_arrays(np.zeros((100, 30, 1)), labels=labels)
    by_step, by_onset = (1.0 * (time[..., None] == np.arange(10)) for time in (clock - 20, since))
    assert builtin.time_cells(mask="begun")(by_step, episodes) == 1
    assert builtin.time_cells("since")(by_onset, episodes) == 1
    assert builtin.time_cells("since")(by_step, episodes) < 0.5


def test_an_option_that_is_not_named_is_refused():
    with pytest.raises(InputError, match="as in threshold="):
        builtin.selectivity("context", 0.2)


def test_regression_has_the_error_that_its_noise_allows_whatever_a_units_size():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(400, 25, 2))
    states = np.dstack([values * [1e-3, 1] + 5e-3, np.ones((400, 25))])
    episodes = Episodes.from_arrays(values, labels={"y": values, "other": rng.normal(size=(400, 25))})
    assert builtin.regression("y")(states, episodes) == pytest.approx(1)
    assert builtin.regression("y", noise=0.5)(states, episodes) == pytest.approx(1 / (1 + 0.5**2), abs=0.01)
    assert builtin.regression("y", noise=1, score="squared_error")(states, episodes) == pytest.approx(0.5, abs=0.02)
    assert builtin.regression("other")(states, episodes) == pytest.approx(0, abs=0.01)


def test_regression_reads_a_direction_that_float32_only_just_holds():
    common, faint = np.random.default_rng(0).normal(size=(2, 100, 20, 1))
    states = common + 5e-7 * faint * [1, -1]
    episodes = Episodes.from_arrays(common, labels={"y": faint})
    assert builtin.regression("y")(states.astype(np.float32), episodes) > 0.9


def test_regression_holds_out_whole_episodes():
    rng = np.random.default_rng(0)
    states, values = (rng.normal(size=(20, 1, width)).repeat(30, axis=1) for width in (20, 1))
    assert builtin.regression("y")(states, Episodes.from_arrays(states, labels={"y": values})) == 0


def test_regression_refuses_about_as_many_units_as_rows():
    states = np.random.default_rng(0).normal(size=(20, 5, 40))
    with pytest.raises(InputError, match="has 50 for 40"):
        builtin.regression("y")(states, Episodes.from_arrays(states, labels={"y": states[..., 0]}))
