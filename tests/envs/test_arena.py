import numpy as np
import pytest
from scipy.special import softmax

from inherited_learned.envs import arena
from inherited_learned.envs.arena import ArenaDataset, cell_codes, move, simulate_paths, square_of
from tests.helpers import task_for


@pytest.fixture(scope="module")
def paths():
    return simulate_paths(300, np.random.default_rng(0))


def test_the_velocity_integrates_to_the_path(paths):
    speed, sine, cosine = np.moveaxis(paths.velocity, 2, 0)
    heading = paths.heading[:, :1] + np.arctan2(sine, cosine).cumsum(axis=1)
    moves = 0.15 * speed[..., None] * np.stack([np.cos(heading), np.sin(heading)], axis=2)
    np.testing.assert_allclose(paths.position[:, :1] + moves.cumsum(axis=1), paths.position[:, 1:], atol=1e-9)


def test_the_motion_has_the_published_statistics(paths):
    assert np.abs(paths.position).max() <= 1.1
    assert len(np.unique(square_of(paths.position, 20))) == 400
    open_ground = np.abs(paths.position[:, 1:]).max(axis=2) < 1
    speed, sine, _ = paths.velocity[open_ground].T
    assert speed.mean() == pytest.approx(0.13 * np.sqrt(np.pi / 2), rel=0.03)  # the Rayleigh mean
    # The means of a random walk over two neighbouring windows differ with 2/3 of a window's variance.
    assert np.arcsin(sine).std() == pytest.approx(np.deg2rad(330) * 0.02 * np.sqrt(7.5 * 2 / 3), rel=0.07)


@pytest.mark.parametrize("quarter", range(4))
def test_a_rat_slows_and_turns_along_a_wall_only_when_heading_into_it(quarter):
    outward = quarter * np.pi / 2
    start = np.tile(1.08 * np.array([np.cos(outward), np.sin(outward)]), (3, 1))
    position, heading = move(start, outward + np.array([0.3, -0.3, 2.0]), np.ones(3), np.zeros(3))
    np.testing.assert_allclose(np.exp(1j * (heading - outward)), np.exp([0.5j * np.pi, -0.5j * np.pi, 2j]), atol=1e-9)
    np.testing.assert_allclose(np.linalg.norm(position - start, axis=1), [0.005, 0.005, 0.02])


def test_the_codes_follow_their_definitions(paths):
    position, heading = paths.position[0], paths.heading[0]
    place = softmax(-((position[:, None] - arena.PLACE_CENTRES) ** 2).sum(axis=2) / (2 * 0.01**2), axis=1)
    direction = softmax(20 * np.cos(heading[:, None] - arena.PREFERRED_HEADINGS), axis=1)
    np.testing.assert_allclose(cell_codes(position, heading), np.hstack([place, direction]), atol=1e-6)


def test_a_tile_shows_one_vector_and_each_seed_has_its_own():
    first, second = (task_for("env=arena", "encoding=tiles", "env.episodes=200", f"seed={n}").episodes for n in (0, 1))
    tiles = square_of(first.labels["position"], 8)
    assert len(np.unique(np.column_stack([tiles, first.observations]), axis=0)) == 64
    np.testing.assert_array_equal(first.labels["position"], second.labels["position"])
    assert not np.isclose(first.observations, second.observations).any()
    assert ArenaDataset(3, 0).episodes.observations.shape == (300, 3)
