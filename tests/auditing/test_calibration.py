"""A small seeded sample of `benchmarks.calibration`, and the truths that it relies on."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss

from benchmarks.calibration import ERRORS, errors, outcome_of, power
from benchmarks.scenarios import simulate


def test_verdicts_on_random_scenarios_are_right_or_declined():
    outcomes = [outcome_of(simulate(2, i, most_units=48, most_rows=4000), compared=False) for i in range(24)]
    counts = [errors(outcomes, name) for name in ERRORS if name.startswith("False")]
    assert all(wrong <= 1 and chances >= 8 for wrong, chances in counts)
    right, clear = power(outcomes[2::4] + outcomes[3::4])
    assert right >= clear / 2 and right >= 2


def test_the_true_scores_are_what_stock_probes_find_with_many_rows():
    checked = set()
    for index in range(3, 240, 4):
        simulation = simulate(2, index, most_units=16)
        truth = simulation.scenario
        if (
            truth.memory > 0.5
            or truth.episodes * truth.steps < 1500
            or (truth.label, truth.family.isupper()) in checked
        ):
            continue
        x, y = simulation.trained.reshape(-1, truth.units), simulation.episodes.labels["y"]
        x = x / x.std(axis=0).clip(min=1e-9)
        if truth.label == "number":
            found = LinearRegression().fit(x, y).score(x, y)
        else:
            chances = LogisticRegression(C=1e4, solver="newton-cholesky").fit(x.astype(float), y).predict_proba(x)
            found = 1 - log_loss(y, chances) / np.log(chances.shape[1])
        assert found == pytest.approx(truth.level + truth.gain, abs=0.07)
        checked.add((truth.label, truth.family.isupper()))
    assert len(checked) >= 4
