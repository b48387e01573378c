"""Each numerical routine against an independent answer."""

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import sqrtm
from scipy.spatial.distance import pdist
from sklearn.linear_model import Ridge

from inherited_learned.analysis.design import Design
from inherited_learned.analysis.projections import fit_erasure
from inherited_learned.analysis.regression import InnerFolds, Shrinkage, fit_ridge
from inherited_learned.analysis.subspaces import principal_components
from inherited_learned.auditing.contrast import between, t_interval
from inherited_learned.auditing.measures.decoding.evidence import (
    Comparison,
    Evidence,
    allowance_for,
    detection_limits,
    resampled_sums,
)
from inherited_learned.auditing.measures.decoding.findings import independent_values
from inherited_learned.auditing.measures.decoding.verdicts import Supply, judge
from inherited_learned.auditing.measures.geometry import Sample, partial_correlation, views_of
from inherited_learned.auditing.splits.split import Split
from inherited_learned.auditing.targets import Target


def stock_ridge(x, y, shrinkage):
    """A function that predicts: scikit-learn's ridge, on axes divided by their variance to a power."""
    variances, axes = np.linalg.eigh(np.cov(x.T, bias=True))
    basis = axes / variances**shrinkage.power
    fit = Ridge(alpha=shrinkage.penalty * len(x)).fit(x @ basis, y)
    return lambda new: fit.predict(new @ basis)


@pytest.mark.parametrize("power", [0, 0.25, 0.5])
def test_ridge_is_scikit_learns_on_partly_whitened_features(power):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((300, 5)) @ rng.standard_normal((5, 5)) + 3
    x = (x / np.sqrt(np.linalg.eigvalsh(np.cov(x.T, bias=True))[-1])).astype(np.float32)
    y, shrinkage = x[:, :2] + rng.standard_normal((300, 2)), Shrinkage(power, 0.3)
    inner = InnerFolds.of(Design.of(x, whiten=True), np.arange(300) // 10)
    expected = stock_ridge(x, y, shrinkage)(x).clip(y.min(axis=0), y.max(axis=0))
    np.testing.assert_allclose(fit_ridge(inner, y, shrinkage=shrinkage).predict(x), expected, atol=1e-3)


@pytest.mark.parametrize(("axis", "powers"), [(0, (0, 0.25)), (29, (0.5,))])
def test_ridge_chooses_what_brute_force_does_with_each_fold_whitened_alone(axis, powers):
    rng = np.random.default_rng(0)
    sources = rng.standard_normal((100, 30))
    x, y = (sources * np.geomspace(1, 0.001, 30)).astype("f"), sources[:, [axis]] + 0.5 * rng.standard_normal((100, 1))
    x /= np.sqrt(np.linalg.eigvalsh(np.cov(x.T, bias=True))[-1]).astype("f")
    inner = InnerFolds.of(Design.of(x, whiten=True), np.arange(100) // 2)

    def error(shrinkage):
        folds = [inner.fold == k for k in range(5)]
        return sum(((stock_ridge(x[~f], y[~f], shrinkage)(x[f]).ravel() - y[f, 0]) ** 2).sum() for f in folds)

    chosen = fit_ridge(inner, y).shrinkage
    best = min(error(Shrinkage(power, 10.0**decade)) for power in (0, 0.25, 0.5) for decade in range(-8, 2))
    assert chosen.power in powers and error(chosen) <= best + 0.003 * 100 * y.var()


def test_ridge_does_not_memorise_episodes():
    rng = np.random.default_rng(0)
    x, y = (rng.standard_normal((40, width)).repeat(20, axis=0) for width in (30, 1))
    design = Design.of(x.astype(np.float32), whiten=True)
    assert fit_ridge(InnerFolds.of(design, np.arange(800) // 20), y).shrinkage.penalty >= 0.1
    assert fit_ridge(InnerFolds.of(design, np.arange(800)), y).shrinkage.penalty < 0.01


def test_the_allowance_for_few_rows_recovers_the_noise_of_least_squares():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((21_000, 400))
    y = x[:, 0] + rng.standard_normal(21_000)  # half of its variance can be explained
    errors = (y - x @ np.linalg.lstsq(x[:1000], y[:1000], rcond=None)[0]) ** 2 / 2
    held_out = errors[1000:].mean()
    assert 1 - held_out < 0.25
    assert 1 - held_out + allowance_for(held_out, errors[:1000].mean()) == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("seed", range(3))
def test_erasure_is_the_published_formula_and_leaves_no_covariance(seed):
    rng = np.random.default_rng(seed)
    z = np.eye(3)[rng.integers(3, size=500)]
    x = (rng.standard_normal((500, 7)) @ rng.standard_normal((7, 7)) + z @ rng.standard_normal((3, 7)) + 2).astype("f")
    centred, root = x - x.mean(axis=0, dtype=float), sqrtm(np.cov(x.T, bias=True))
    whitened = np.linalg.solve(root, centred.T @ (z - z.mean(axis=0)))
    projection = root @ whitened @ np.linalg.pinv(whitened, rcond=1e-6) @ np.linalg.inv(root)
    leace = fit_erasure(x, z)
    np.testing.assert_allclose(leace(x), x - centred @ projection.T, atol=2e-3)
    assert np.abs(centred.T @ z / 500).max() > 0.1
    erased, space = leace(x), principal_components(x)
    assert leace.rank == 2 and np.abs((erased - erased.mean(axis=0)).T @ z / 500).max() < 1e-4
    assert leace.share_of(space) == pytest.approx(((x - erased) ** 2).sum() / (centred**2).sum(), rel=1e-3)


def test_the_interval_is_welchs():
    rng = np.random.default_rng(0)
    a, b = rng.normal(1, 3, 4), rng.normal(0, 1, 9)
    ours = t_interval(a.mean() - b.mean(), [between(a, 1 / 4), between(b, 1 / 9)], 0.05)
    assert (ours.low, ours.high) == pytest.approx(stats.ttest_ind(a, b, equal_var=False).confidence_interval(0.9))


@pytest.mark.parametrize("count", [30, 5000])
def test_the_bootstrap_has_the_spread_of_a_sum(count):
    values = np.random.default_rng(0).exponential(size=count)
    sums = resampled_sums(np.column_stack([values, np.ones(count)]), seed=0)
    assert sums.shape == (1000, 2) and sums[:, 1] == pytest.approx(count)
    assert sums[:, 0].std() == pytest.approx(np.sqrt(count) * values.std(), rel=0.1)


def verdict(trained, twins, *, units=50, rows=500, noise=0.0, seed=0, paired=False, rank=4):
    """Of networks with these scores."""
    scores = np.array([*trained, *twins]) + noise * np.random.default_rng(seed).normal(
        size=(units, len(trained + twins))
    )
    limits = detection_limits(np.full(scores.shape[1], rank), rows)
    evidence = Evidence(np.ones(units), 1 - scores, 0.05, 0, limits=limits)
    comparison = Comparison(list(range(len(trained))), list(range(len(trained), scores.shape[1])), paired=paired)
    return judge(evidence, comparison, Supply("episode", rows, rows, rank), 0.05)


@pytest.mark.parametrize(
    ("trained", "twins", "options", "expected"),
    [
        ([0.5], [0.0, 0.01, 0.0], {}, "learned"),
        ([0.5], [0.2, 0.21, 0.2], {}, "both"),
        ([0.53], [0.5, 0.501, 0.5], {}, "inherited"),
        ([0.1], [0.5, 0.51, 0.5], {}, "reduced"),
        ([0.02], [0.0, 0.06, 0.03], {}, "inconclusive"),
        ([0.02], [0.0, -0.1, 0.0], {}, "absent"),
        ([0.0], [-0.5, -0.5, -0.5], {}, "absent"),
        ([0.0], [0.0, 0.0, 0.0], {"rows": 15}, "inconclusive"),
        ([0.0], [0.0, 0.0, 0.0], {"noise": 1.0}, "inconclusive"),
        ([0.0], [0.0, 0.0, 0.0], {"rows": 100, "rank": 400}, "inconclusive"),
        ([0.0], [0.0, 0.0, 0.0], {"rank": 900}, "inconclusive"),
        ([0.3, 0.6, 0.9], [0.2, 0.5, 0.8], {}, "inconclusive"),
        ([0.3, 0.6, 0.9], [0.2, 0.5, 0.8], {"paired": True}, "both"),
        ([0.3], [0.4, 0.5, 0.6], {}, "inconclusive"),
        ([0.9], [0.0, 0.0, 0.0], {"units": 7}, "inconclusive"),
        ([0.7], [0.1, 0.5, 0.3], {}, "inconclusive"),
        ([0.9, 0.2, 0.25], [0.2, 0.21, 0.2], {}, "inconclusive"),
        ([0.5, 0.52, 0.55], [0.2, 0.21, 0.2], {}, "both"),
    ],
)
def test_the_verdict_rule(trained, twins, options, expected):
    assert verdict(trained, twins, **options).verdict == expected


def test_the_gain_has_the_textbook_prediction_interval_and_the_share_covers():
    twins = np.array([0.2, 0.25, 0.22, 0.3])
    effects = verdict([0.8], twins.tolist())
    half = stats.t.ppf(0.95, 3) * twins.std(ddof=1) * np.sqrt(1 + 1 / 4)
    assert (effects.learned.low, effects.learned.high) == pytest.approx(0.8 - twins.mean() + np.array([-half, half]))
    ends = stats.ttest_1samp(twins / 0.8, 0).confidence_interval(0.9)
    assert (effects.share.low, effects.share.high) == pytest.approx(ends)


def test_a_probe_that_finds_nothing_in_too_few_rows_is_told_how_many_would_show_absence():
    declined = verdict([0.0], [0.0, 0.0, 0.0], rows=100, rank=100)
    assert "About 2 times as many episodes" in declined.reason and declined.learned.high == pytest.approx(0.1)
    assert verdict([0.0], [0.0, 0.0, 0.0], rows=201, rank=100).verdict == "absent"


def test_false_credit_at_the_smallest_effect_is_near_alpha():
    draws = 0.3 + 0.02 * np.random.default_rng(0).standard_normal((400, 6))
    found = [verdict([d[0] + 0.05], list(d[1:]), units=20, noise=0.02, seed=i).verdict for i, d in enumerate(draws)]
    assert 0.02 <= found.count("both") / 400 <= 0.08


def test_independent_values_are_the_episodes_or_the_steps():
    rng, unit = np.random.default_rng(0), np.arange(4000) // 20
    split, everywhere = Split("episode", unit, unit % 2, unit * 0, unit), np.ones(4000, dtype=bool)
    for classes, draw in (((), lambda n: rng.normal(size=(n, 2))), (tuple("abc"), lambda n: rng.integers(3, size=n))):
        assert independent_values(Target("y", "", draw(200)[unit], everywhere, classes), split) == pytest.approx(200)
        assert independent_values(Target("y", "", draw(4000), everywhere, classes), split) > 3000


def test_geometry_against_scipy():
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((150, 2))
    y, states = inputs[:, :1] + rng.standard_normal((150, 1)), (inputs * [3, 1] + rng.normal(size=(150, 2))).astype("f")
    everywhere, first = np.ones(150, dtype=bool), np.linalg.svd(states - states.mean(axis=0))[0][:, 0]
    split = Split("episode", np.arange(150), np.arange(150) % 2, np.zeros(150, dtype=int), np.arange(150))
    shape = views_of([Sample.of(Target("y", "number", y, everywhere), split, inputs.__getitem__, 2, 0)], states)[
        0
    ].shape
    (_, sy, si), (_, _, yi), _ = stats.spearmanr(np.column_stack([pdist(states), pdist(y), pdist(inputs)])).statistic
    assert shape.rsa == pytest.approx(sy, abs=1e-4) and shape.rsa > 0.1
    assert shape.partial_rsa == pytest.approx((sy - si * yi) / np.sqrt((1 - si**2) * (1 - yi**2)), abs=1e-4)
    assert shape.components[0] == pytest.approx(abs(stats.spearmanr(first, y).statistic), abs=1e-4)
    assert np.isnan(shape.components[2]) and np.isnan(partial_correlation(first, y[:, 0], 2 * first))
    side = (y[:, 0] > 0).astype(int)
    for target in (
        Target("y", "class", side, everywhere, ("a", "b")),
        Target("y", "vector", side[:, None], everywhere),
    ):
        found = views_of([Sample.of(target, split, inputs.__getitem__, 2, 0)], states)[0].shape.components[0]
        assert found == pytest.approx(abs(stats.pearsonr(first, side).statistic), abs=1e-4)


def test_in_a_wide_layer_with_many_rows_one_inner_fold_chooses_as_well_as_five(monkeypatch):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(12_000, 300)) * np.logspace(0, -2, 300)).astype(np.float32)
    y = x @ rng.normal(size=(300, 1)) + 8 * rng.normal(size=(12_000, 1))
    design, episodes, errors = Design.of(x[:8000], whiten=True), np.arange(8000) // 20, {}
    for rows in (7500, 10**6):
        monkeypatch.setattr("inherited_learned.analysis.regression.PLENTY_OF_ROWS", rows)
        inner = InnerFolds.of(design, episodes)
        probe = fit_ridge(inner, y[:8000])
        errors[len(inner.others)] = np.mean((probe.predict(x[8000:]) - y[8000:]) ** 2) / y.var()
        assert probe.inner_loss == pytest.approx(errors[len(inner.others)], abs=0.06)
    assert errors[1] == pytest.approx(errors[5], abs=0.002)
