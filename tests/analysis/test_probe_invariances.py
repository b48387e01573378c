"""What a probe reads must not hang on how the states or the label happen to be written down."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ortho_group

from inherited_learned.analysis.design import Design
from inherited_learned.analysis.probes import fit_probe
from inherited_learned.analysis.regression import FULL_WHITENING, InnerFolds, Shrinkage, fit_ridge
from tests.seeded import seeded

STEPS, UNITS, CLASSES = 300, 4, 3
EPISODES, FITTED = np.arange(STEPS) // 10, np.arange(STEPS) < 200
SEEDS = st.integers(0, 999)
SCALES = st.integers(-12, 12).map(lambda power: 10.0**power)


def problem(seed):
    """States, and a number and a class that they hold with some noise."""
    rng = np.random.default_rng(seed)
    states = rng.standard_normal((STEPS, UNITS)) * np.geomspace(2, 0.5, UNITS)
    noisy = states[:, :CLASSES] + 0.5 * rng.standard_normal((STEPS, CLASSES))
    return states, noisy[:, :1], noisy.argmax(axis=1)


def read(states, number, label, rows=slice(None), shrinkage=None):
    """What both probes predict for the held-out steps. `rows` reorders the others."""
    states = states.astype(np.float32)
    inner = InnerFolds.of(Design.of(states[FITTED][rows], whiten=True), EPISODES[FITTED][rows])
    values = fit_ridge(inner, number[FITTED][rows], shrinkage=shrinkage).predict(states[~FITTED])
    chances = fit_probe(inner, label[FITTED][rows], shrinkage=shrinkage).probabilities(states[~FITTED], CLASSES)
    return np.column_stack([values, chances])


def assert_same(first, second):
    np.testing.assert_allclose(first, second, atol=5e-3)


@seeded(8)
@given(SEEDS, SCALES, st.floats(-100, 100))
def test_rotating_scaling_and_shifting_the_states_changes_nothing(seed, scale, shift):
    states, number, label = problem(seed)
    found = read(states, number, label)
    assert_same(read(scale * (states @ ortho_group.rvs(UNITS, random_state=seed) + shift), number, label), found)
    assert np.corrcoef(found[:, 0], number[~FITTED, 0])[0, 1] > 0.9
    assert (found[:, 1:].argmax(axis=1) == label[~FITTED]).mean() > 0.6
    assert np.abs(read(states * [0, 1, 1, 1], number, label) - found).max(axis=0).min() > 0.1


@seeded(8)
@given(SEEDS, st.lists(st.integers(-2, 2), min_size=UNITS, max_size=UNITS))
def test_with_full_whitening_no_invertible_linear_map_changes_anything(seed, powers):
    states, number, label = problem(seed)
    mixed, whitened = states @ ortho_group.rvs(UNITS, random_state=seed) * 10.0 ** np.array(powers), FULL_WHITENING
    first, second = (read(each, number, label, shrinkage=Shrinkage(whitened, 1.0)) for each in (states, mixed))
    assert_same(first, second)


@seeded(8)
@given(SEEDS, st.floats(-1000, 1000), st.integers(1, 3))
def test_silent_units_copies_of_the_layer_and_the_order_of_steps_change_nothing(seed, level, copies):
    states, number, label = problem(seed)
    padded = np.column_stack([*[states] * copies, np.full(STEPS, level)])
    order = np.random.default_rng(seed).permutation(FITTED.sum())
    assert_same(read(padded, number, label, order), read(states, number, label))


@seeded(8)
@given(SEEDS, SCALES, st.sampled_from([-1, 1]), st.floats(-100, 100), st.permutations(range(CLASSES)))
def test_a_labels_units_and_the_names_of_its_classes_change_nothing(seed, scale, sign, shift, names):
    states, number, label = problem(seed)
    found = read(states, sign * scale * (number + shift), np.array(names)[label])
    converted_back = np.column_stack([found[:, 0] / (sign * scale) - shift, found[:, 1:][:, names]])
    assert_same(converted_back, read(states, number, label))
