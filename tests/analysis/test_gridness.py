import numpy as np
import pytest
from scipy import ndimage, stats

from inherited_learned.analysis.gridness import autocorrelograms, gridness, permute_tiles, rate_maps
from inherited_learned.envs.arena import square_of

POSITION = np.random.default_rng(0).uniform(-1.1, 1.1, (40_000, 2))


def lattice(directions, spacing, tilt):
    angles = tilt + np.pi * np.arange(directions) / directions
    return np.cos(2 * np.pi / spacing * POSITION @ [np.cos(angles), np.sin(angles)]).sum(axis=1, keepdims=True)


def scores_of(activity, position=POSITION):
    return gridness(autocorrelograms(rate_maps(position, activity, 20)))


def test_hexagonal_maps_score_high_and_square_and_noise_maps_low():
    shapes = [(spacing, tilt) for spacing in (0.5, 0.7, 0.9) for tilt in (0, 0.3, 1)]
    hexagonal, square = (scores_of(np.hstack([lattice(n, *shape) for shape in shapes])) for n in (3, 2))
    noise = gridness(autocorrelograms(np.random.default_rng(1).normal(size=(200, 20, 20))))
    assert hexagonal.minmax.min() > 1
    assert square.mean.max() < 0.1
    assert (noise.mean > 0.37).mean() < 0.05
    assert noise.minmax.max() < 0.5
    assert (noise.minmax <= noise.mean).all()
    assert gridness(autocorrelograms(np.full((1, 20, 20), 0.1))).mean == 0


def test_rate_maps_are_binned_means():
    position, values = POSITION[:600], np.random.default_rng(1).normal(size=(600, 2))
    stock = stats.binned_statistic_2d(*position.T[::-1], values.T, bins=20, range=[(-1.1, 1.1)] * 2).statistic
    assert np.isnan(stock).any()
    np.testing.assert_allclose(rate_maps(position, values, 20), np.nan_to_num(stock), atol=1e-12)


def test_the_autocorrelogram_is_pearsons_r_over_each_overlap():
    values = np.random.default_rng(2).normal(50, 0.01, size=(7, 7))
    values[:2] = 50
    found = autocorrelograms(values[None])[0]
    for dy, dx in np.ndindex(13, 13):
        shifted = np.pad(values, 6, constant_values=np.nan)[dy : dy + 7, dx : dx + 7]
        a, b = values[np.isfinite(shifted)], shifted[np.isfinite(shifted)]
        assert found[dy, dx] == pytest.approx(np.corrcoef(a, b)[0, 1] if np.ptp(a) and np.ptp(b) else 0, abs=1e-6)


def test_the_scores_match_a_ring_by_ring_version():
    pictures = autocorrelograms(ndimage.gaussian_filter(np.random.default_rng(3).normal(size=(3, 20, 20)), (0, 1, 1)))
    radius = np.hypot(*np.mgrid[-19:20, -19:20])
    for picture, found in zip(pictures, np.transpose(gridness(pictures)), strict=True):
        by_ring = []
        for outer in np.linspace(0.4, 1, 10) * 20:
            ring = (radius > 4) & (radius <= outer)
            mean = picture[ring].mean()
            c = {
                angle: ((picture - mean) * (ndimage.rotate(picture, angle, reshape=False) - mean))[ring].mean()
                / (picture[ring].var() + 1e-5)
                for angle in (30, 60, 90, 120, 150)
            }
            peaks, troughs = (c[60], c[120]), (c[30], c[90], c[150])
            by_ring.append((np.mean(peaks) - np.mean(troughs), min(peaks) - max(troughs)))
        np.testing.assert_allclose(found, np.max(by_ring, axis=0), atol=1e-9)


def test_permuting_tiles_keeps_each_tile_and_breaks_a_true_grid():
    rng = np.random.default_rng(4)
    moved = permute_tiles(POSITION, 8, rng)
    pairs = np.unique(np.column_stack([square_of(POSITION, 8), square_of(moved, 8)]), axis=0)
    assert sorted(pairs[:, 1]) == pairs[:, 0].tolist() == list(range(64))
    np.testing.assert_allclose((moved + 1.1) % 0.275, (POSITION + 1.1) % 0.275, atol=1e-9)
    grid = lattice(3, 0.7, 0.3)
    assert max(scores_of(grid, permute_tiles(POSITION, 8, rng)).mean for _ in range(19)) < scores_of(grid).mean
