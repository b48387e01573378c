import numpy as np
import pytest

from inherited_learned.analysis.patterns import CAUTION, Term, fit_patterns, less_cell_means, rows_by_code, whitener

ALL = slice(None)


def drawn(rng, episodes=200, steps=10):
    """Features that stay the same through an episode, two cells, and signs by episode."""
    features = rng.standard_normal((episodes, 2)).repeat(steps, axis=0).astype(np.float32)
    cells = np.column_stack([np.zeros(episodes, dtype=int), np.arange(episodes) % 2]).repeat(steps, axis=0)
    return features, cells, rng.choice([-1, 1], (episodes, 6)).repeat(steps, axis=0)


@pytest.mark.parametrize("seed", range(3))
def test_without_caution_it_is_least_squares_in_each_cell(seed):
    rng = np.random.default_rng(seed)
    features, cells, signs = drawn(rng)
    states = rng.standard_normal((len(features), 5)) + features @ rng.standard_normal((2, 5)) * cells[:, 1:]
    patterns, residuals = fit_patterns(features, states, cells, [Term(ALL, 0, 0), Term(ALL, 1, 0)], signs)
    for cell in (0, 1):
        rows = cells[:, 1] == cell
        wanted = features[rows] @ np.linalg.lstsq(features[rows], states[rows], rcond=None)[0]
        np.testing.assert_allclose(patterns.predict(features, cells)[rows], wanted, atol=1e-4)
    np.testing.assert_allclose(residuals, states - patterns.predict(features, cells), atol=1e-4)


def test_a_faint_pattern_stays_whole_and_chance_slopes_mostly_vanish():
    shrunk, plain = [], []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        features, cells, signs = drawn(rng)
        states = np.column_stack([1e-3 * features[:, 0], rng.standard_normal(200).repeat(10)])
        for caution, errors in ((CAUTION, shrunk), (0, plain)):
            slopes = fit_patterns(features, states, cells, [Term(ALL, 0, caution)], signs)[0].slopes[0][0]
            assert slopes[0, 0] == pytest.approx(1e-3, rel=1e-3)
            errors.append(np.square(slopes[:, 1]).sum())
    assert np.mean(plain) == pytest.approx(2 / 200, rel=0.4)  # by episodes, and not by steps
    assert np.mean(shrunk) < np.mean(plain) / 10


def test_a_feature_that_hardly_varies_gets_no_slope_and_an_unseen_cell_adds_nothing():
    rng = np.random.default_rng(0)
    features, cells, signs = drawn(rng)
    features[:, 1] *= 0.01
    patterns, _ = fit_patterns(features, features.sum(axis=1)[:, None], cells, [Term(ALL, 1, 0)], signs, floor=0.02)
    np.testing.assert_allclose(patterns.slopes[0][:, :, 0], [[1, 0], [1, 0]], atol=0.01)
    assert not patterns.predict(features, cells + 2).any()


def test_the_helpers_agree_with_plain_loops():
    rng = np.random.default_rng(0)
    codes, values = rng.choice([2, 5, 9], 60), rng.standard_normal((60, 3)) @ rng.standard_normal((3, 4))
    found = {code: list(rows) for code, rows in rows_by_code(codes)}
    assert found == {code: list(np.flatnonzero(codes == code)) for code in (2, 5, 9)}
    centred = less_cell_means(values, codes)
    np.testing.assert_allclose(
        centred, [row - values[codes == c].mean(0) for row, c in zip(values, codes, strict=True)], atol=1e-5
    )
    white = centred @ whitener(centred, 1e-6)
    np.testing.assert_allclose(white.T @ white / 60, np.eye(3), atol=1e-4)
