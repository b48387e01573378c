import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import ortho_group
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import balanced_accuracy_score, log_loss

from inherited_learned.analysis.baselines import clock_features, histories, lookup_probabilities, marginal, tuned_lookup
from inherited_learned.analysis.design import Design
from inherited_learned.analysis.nonlinear import fit_nonlinear_probe
from inherited_learned.analysis.probes import fit_probe, probe_path
from inherited_learned.analysis.projections import fit_erasure
from inherited_learned.analysis.regression import InnerFolds, Shrinkage
from inherited_learned.analysis.softmax import fit_softmax
from inherited_learned.analysis.subspaces import principal_components
from inherited_learned.tasks.maze.study.labels import Label, score


def problem(seed, classes, steps=1500, features=8, distinct=None):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((distinct or steps, features)) * np.geomspace(3, 0.1, features) + 2
    x = x[rng.integers(distinct, size=steps)] if distinct else x
    chances = softmax((x - 2) @ rng.standard_normal((features, classes)), axis=1)
    return x.astype(np.float32), (chances.cumsum(axis=1) < rng.random((steps, 1))).sum(axis=1), np.arange(steps) // 10


def default_probe(x, y, episodes):
    return fit_probe(InnerFolds.of(Design.of(x, whiten=True), episodes), y)


@pytest.mark.parametrize(("classes", "distinct"), [(2, None), (3, None), (20, None), (6, 12)])
def test_the_paper_probe_is_scikit_learns_logistic_regression(classes, distinct):
    x, y, _ = problem(classes, classes, distinct=distinct)
    for c, probe in zip((0.01, 1), probe_path(Design.of(x, whiten=False), y, (0.01, 1)), strict=True):
        stock = LogisticRegression(C=c, solver="newton-cholesky", tol=1e-9).fit(x.astype(float), y)
        gap = np.abs(probe.probabilities(x, classes)[:, stock.classes_] - stock.predict_proba(x))
        assert probe.converged
        assert gap.max() < 0.01
        assert gap.mean() < 1e-3


@pytest.mark.parametrize("seed", range(3))
def test_the_default_probe_ignores_scale_and_rotation_and_the_papers_does_not(seed):
    x, y, episodes = problem(seed, 5)
    moved = (x @ ortho_group.rvs(8, random_state=seed) / 100).astype(np.float32)
    first, second = (default_probe(each, y, episodes).probabilities(each, 5) for each in (x, moved))
    np.testing.assert_allclose(first, second, atol=5e-3)
    first, second = (
        next(probe_path(Design.of(each, whiten=False), y, [1])).probabilities(each, 5) for each in (x, moved)
    )
    assert np.abs(first - second).max() > 0.3


@pytest.mark.parametrize("classes", [3, 20])  # which take the two kinds of preconditioner
def test_a_penalty_for_each_axis_reaches_scikit_learns_optimum(classes):
    x, y, _ = problem(0, classes)
    seen, y = np.unique(y, return_inverse=True)
    rows, penalties = Design.of(x, whiten=True).rows, np.geomspace(0.1, 1e4, 8)
    scaled = rows[:, :-1] / np.sqrt(penalties)
    stock = LogisticRegression(solver="newton-cholesky", tol=1e-9).fit(scaled, y).predict_proba(scaled)
    fit = fit_softmax(rows, y, len(seen), penalties)
    assert fit.converged and np.abs(softmax(rows @ fit.weights.T, axis=1) - stock).mean() < 1e-3


def test_many_classes_in_a_wide_layer_reach_scikit_learns_optimum():
    x, y, _ = problem(0, 17, steps=900, features=320)
    rows = Design.of(x, whiten=True).rows
    stock = LogisticRegression(C=0.1, tol=1e-7, max_iter=1000).fit(rows[:, :-1], y).predict_proba(rows[:, :-1])
    fit = fit_softmax(rows, y, 17, np.full(320, 10.0))
    assert fit.converged and np.abs(softmax(rows @ fit.weights.T, axis=1) - stock).mean() < 1e-3


def test_the_default_probe_finds_a_faint_code_and_nothing_in_noise():
    rng = np.random.default_rng(0)
    x, noise, episodes = (
        rng.standard_normal((3000, 40)).astype(np.float32),
        rng.integers(2, size=3000),
        np.arange(2000) // 10,
    )
    faint = (x[:, 0] > 0).astype(int)
    x[:, 0] *= 1e-3
    found = default_probe(x[:2000], faint[:2000], episodes).probabilities(x[2000:], 2)
    assert (found.argmax(axis=1) == faint[2000:]).mean() > 0.97
    assert np.abs(default_probe(x[:2000], noise[:2000], episodes).probabilities(x[2000:], 2) - 0.5).mean() < 0.03


def test_constant_features_or_labels_give_the_marginal():
    y, episodes = np.array([0, 0, 0, 2] * 50), np.arange(200) // 10
    flat = np.full((200, 3), 0.1, dtype=np.float32)
    np.testing.assert_allclose(default_probe(flat, y, episodes).probabilities(flat, 3)[0], [0.75, 0, 0.25], atol=0.01)
    x = problem(0, 2, 200)[0]
    assert default_probe(x, np.ones(200, dtype=int), episodes).probabilities(x, 2)[:, 1].min() > 0.99


def test_only_the_nonlinear_probe_reads_a_parity():
    x = np.random.default_rng(0).standard_normal((1000, 2)).astype(np.float32)
    y, design, episodes = (x.prod(axis=1) > 0).astype(int), Design.of(x, whiten=True), np.arange(1000) // 10
    right = [
        (probe.probabilities(x, 2).argmax(axis=1) == y).mean()
        for probe in (default_probe(x, y, episodes), fit_nonlinear_probe(design, episodes, y))
    ]
    assert right[0] < 0.65
    assert right[1] > 0.95


def test_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    test, chances = rng.integers(-1, 3, size=200), rng.dirichlet(np.ones(3), size=200)
    target = Label("x", np.r_[0, 1, 2, test][:, None], np.arange(203) >= 3, {"ones": test == 1})
    got, known, guess = score("p", target, lambda _: chances), test >= 0, chances.argmax(axis=1)
    assert got["p"] == (guess == test)[known].mean()
    assert got["p/balanced"] == pytest.approx(balanced_accuracy_score(test[known], guess[known]))
    assert got["p/ones"] == (guess[test == 1] == 1).mean()
    assert got["p/bits"] == pytest.approx(np.log2(3 * chances[known, test[known]]).mean())


def test_principal_components_match_scikit_learn():
    x = problem(0, 2, 10_000)[0]
    ours, stock = principal_components(np.column_stack([x, np.ones(len(x))])), PCA().fit(x.astype(float))
    np.testing.assert_allclose(ours.explained, stock.explained_variance_ratio_, rtol=1e-6)
    np.testing.assert_allclose(np.abs(stock.components_ @ ours.axes[:8]), np.eye(8), atol=1e-6)


def test_erasing_removes_one_variable_and_keeps_another():
    rng = np.random.default_rng(0)
    sources = rng.standard_normal((4000, 5))
    x, depth, other = (
        (sources @ rng.standard_normal((5, 5))).astype(np.float32),
        sources[:, 0] + sources[:, 1],
        sources[:, 2],
    )
    noisy = depth + rng.standard_normal(4000)
    erased = fit_erasure(x, noisy[:, None]).residuals(x)
    assert Ridge(1).fit(x, noisy).score(x, noisy) > 0.6 > 1e-4 > Ridge(1).fit(erased, noisy).score(erased, noisy)
    assert Ridge(1).fit(erased, other).score(erased, other) > 0.99


def test_the_lookup_table_matches_a_slow_one():
    rng = np.random.default_rng(0)
    past, test = (histories(rng.integers(3, size=n), np.arange(n) % 7, 4) for n in (150, 60))
    labels = rng.integers(4, size=150)
    for row, got in zip(test, lookup_probabilities(past, labels, test, 4, smoothing=2), strict=True):
        wanted = marginal(labels, 4)
        for length in range(1, 5):
            counts = np.bincount(labels[(past[:, :length] == row[:length]).all(axis=1)], minlength=4)
            prior = 2 * max(np.count_nonzero(counts), 1)
            wanted = (counts + prior * wanted) / (counts.sum() + prior)
        np.testing.assert_allclose(got, wanted, rtol=1e-5)
    assert histories(np.array([5, 6, 7]), np.array([0, 1, 0]), 2).tolist() == [[5, -1], [6, 5], [7, -1]]


def test_a_long_window_on_little_data_costs_the_lookup_table_little():
    rng = np.random.default_rng(0)
    symbols, clock = rng.integers(3, size=4000), np.arange(4000) % 50
    past, labels = (
        histories(symbols, clock, 8),
        np.where(rng.random(4000) < 0.8, symbols == 0, symbols != 0).astype(int),
    )
    chances = tuned_lookup(past[:2000], labels[:2000], np.arange(2000) // 50, past[2000:], 2)
    assert np.log2(chances[np.arange(2000), labels[2000:]]).mean() > 0.8 * np.log2(0.8) + 0.2 * np.log2(0.2) - 0.04


def test_the_clock_reads_any_slow_function_of_time():
    clock = np.arange(4000) % 100
    x, y = clock_features(clock, clock), (clock // 20) % 2
    assert (default_probe(x, y, np.arange(4000) // 100).probabilities(x, 2).argmax(axis=1) == y).mean() > 0.97


@pytest.mark.parametrize("features", [20, 60])
def test_an_inner_fold_is_whitened_as_new_rows_would_be(features):
    x, _, episodes = problem(0, 2, steps=50, features=features)
    inner = InnerFolds.of(Design.of(x, whiten=True), episodes)
    ours, others = inner.whitened_without(0), x[inner.fold != 0].astype(np.float64)
    wanted = PCA(min(features, len(others) - 1), whiten=True).fit(others).transform(x) * np.sqrt(40 / 39)
    rows = inner.design.rows[:, :-1] @ ours.basis - ours.mean @ ours.basis
    np.testing.assert_allclose(ours.rows[:, :-1], rows, atol=1e-3)
    np.testing.assert_allclose(np.abs(rows[:, ::-1]), np.abs(wanted), atol=0.01, rtol=0.01)


def test_with_as_many_units_as_rows_a_half_whitened_probe_gets_a_penalty_that_suits_new_rows(monkeypatch):
    monkeypatch.setattr("inherited_learned.analysis.regression.POWERS", (0.5, 0.25))
    shortfalls = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        x = rng.standard_normal((2300, 240)).astype(np.float32)
        y = (3 * x[:, 0] + rng.logistic(size=len(x)) > 0).astype(int)
        x[:, 0] *= 3
        inner = InnerFolds.of(Design.of(x[:300], whiten=True), np.arange(300))
        probes = [fit_probe(inner, y[:300], shrinkage=Shrinkage(0.25, 2.0**power)) for power in range(-2, 8)]
        ours, *fixed = (log_loss(y[300:], p.probabilities(x[300:], 2)) for p in (fit_probe(inner, y[:300]), *probes))
        shortfalls.append(ours - min(fixed))
    assert np.mean(shortfalls) < 0.01, shortfalls
