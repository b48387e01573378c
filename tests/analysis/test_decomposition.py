"""Whole steps, on cases whose answers are known."""

import numpy as np
import pytest

from inherited_learned.analysis.findings import STAGES
from inherited_learned.auditing.cache import Cache
from inherited_learned.models.policies import build_model
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.config.settings import section
from inherited_learned.runs.policy_audit import Policies
from inherited_learned.tasks.maze.settings import MazeAnalysis
from inherited_learned.tasks.maze.study import decoding, references, shapes
from inherited_learned.tasks.maze.study.audit import maze_audit
from inherited_learned.tasks.maze.study.study import Study
from inherited_learned.training.settings import TrainSettings
from tests.helpers import task_for


def study_of(*overrides, architecture="gru"):
    task, settings = task_for(*overrides), section(compose([])[0].settings, "analysis")
    del settings["level"], settings["noise"]
    model = build_model(architecture, task.encoding.shape[1], task.maze.actions, seed=0, hidden_size=32, dropout=0.1)
    audit = maze_audit(Policies(model.eval(), model, lambda seed: model), task, TrainSettings(), seed=0, cache=Cache())
    return Study(task, dict.fromkeys(STAGES, model), TrainSettings(), 1.0, MazeAnalysis(**settings), audit)


def test_an_untrained_network_inherits_depth_from_one_encoding_only():
    simulated = ("env=tree", "env.data=simulated", "env.episodes=100")
    rho = [
        shapes.components(study_of(*simulated, f"encoding={name}"), "untrained").metrics["pc1_rho/untrained"]
        for name in ("structural", "random")
    ]
    assert rho[0] > 0.7
    assert rho[1] < 0.3


def test_with_nothing_aliased_everything_knows_the_node():
    study = study_of("env.episodes=40", "encoding=onehot")
    plain = decoding.node(study, "input")
    metrics = references.policies_and_filters(study).metrics | plain.metrics
    metrics |= decoding.node_regressed(study, "input").metrics
    metrics |= decoding.other_labels(study, "input").metrics
    assert metrics["r2/radius/input"] == pytest.approx(1, abs=1e-3)
    assert metrics["r2/radius/input/regressed"] == pytest.approx(0, abs=0.01)
    assert metrics["filter/observations/accuracy"] == metrics["filter/second_order/accuracy"] == 1
    assert metrics["probe/node/input"] == metrics["probe/arm/input"] == 1
    assert metrics["filter/actions/ll_bits"] == pytest.approx(metrics["reference/full_state/ll_bits"])
    assert metrics["reference/memoryless/ll_bits"] == pytest.approx(metrics["reference/full_state/ll_bits"])
    assert (
        metrics["reference/agent/ll_bits"] > metrics["filter/second_order/ll_bits"] > metrics["filter/actions/ll_bits"]
    )
    assert abs(decoding.controls(study, "input").metrics["paper_probe/node_shuffled/input/bits"]) < 0.2


def test_a_perfect_foragers_visits_are_told_by_the_clock_and_its_arm_by_nothing():
    study = study_of("env.episodes=200", "env.optimal=1")
    metrics = decoding.other_labels(study, "clock").metrics | decoding.tables(study).metrics
    assert metrics["probe/n_visited/clock"] > 0.95
    assert metrics["probe/arm/clock/bits"] < 0.02
    assert metrics["probe/previous_action/transition/retreat"] == 1


def test_a_memoryless_network_knows_no_more_than_its_input():
    study = study_of("env.episodes=40", architecture="mlp")
    bits = [decoding.node(study, rung).metrics[f"probe/node/{rung}/bits"] for rung in ("input", "untrained")]
    assert bits[0] == pytest.approx(bits[1], abs=0.01)
    assert bits[0] > 1.5


def test_the_real_mice_give_the_papers_reference_values(real_data):
    """Within three of the SDs that the split causes."""
    metrics = references.policies_and_filters(study_of("env=tree")).metrics
    assert metrics["reference/full_state/entropy_bits"] == pytest.approx(0.79, abs=0.01)
    for name, paper, sd in [
        ("reference/full_state/ll_bits", -1.239, 0.005),
        ("reference/memoryless/ll_bits", -1.283, 0.005),
        ("filter/observations/accuracy", 0.227, 0.011),
        ("filter/actions/accuracy", 0.944, 0.02),
    ]:
        assert metrics[name] == pytest.approx(paper, abs=3 * sd)
    assert np.isfinite(list(metrics.values())).all()
