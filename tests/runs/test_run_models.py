"""`il.audit(run.model(), run.episodes)`, for each kind of run."""

import numpy as np
import pytest

import inherited_learned as il
from inherited_learned.models.replay import replay
from tests.helpers import ROOT, run_here

QUICK = {"twins": 2, "lesion_controls": 2, "readout_noise": 0, "conditional": False, "progress": False}
KINDS = {
    "maze": (["env=tree", "env.data=simulated", "env.episodes=12", "architecture.hidden_size=6"], "node"),
    "noisy": (
        ["env.episodes=12", "architecture=ctrnn", "architecture.hidden_size=6", "architecture.noise=0.1"],
        "node",
    ),
    "choices": (["env=bandit", "env.episodes=12", "env.trials=20", "architecture=disrnn"], None),
    "arena": (["env=arena", "env.episodes=10", "architecture.units=8", "architecture.hidden_size=8"], "heading"),
    "box": (["env=box", "env.episodes=10", "architecture.hidden_size=8"], "position"),
}


def stored(tmp_path, *overrides, **options):
    (folder,) = run_here(tmp_path, *overrides, "train.epochs=1", "analysis=none", **options)
    return il.load_run(folder.path, trust_code=True)


@pytest.mark.system
@pytest.mark.parametrize("kind", KINDS)
def test_a_runs_network_needs_no_further_argument(kind, tmp_path):
    overrides, label = KINDS[kind]
    run = stored(tmp_path, *overrides)
    report = il.audit(run.model(), run.episodes.select(range(9)), **QUICK)
    assert report.setup.paired and report.setup.twins == 2 and report.findings and label in (None, *report.findings)
    assert report.setup.has_noise == (kind == "noisy")
    assert kind not in ("maze", "noisy") or report.findings["node"].kind == "class"


def test_a_released_run_gives_its_states_and_twins():
    run = il.load_run(next((ROOT / "tests" / "formats").glob("format_1/tree-*")))
    model, episodes = run.model(), run.episodes
    np.testing.assert_array_equal(il.states(model, episodes), replay(model, episodes).states)
    twins = [il.states(twin, episodes) for twin in il.twins(model, 2)]
    options = {"labels": ["depth"], "readout_noise": 0, "conditional": False}
    report = il.audit(model, episodes, twins=2, lesion_controls=0, baselines={"matched": None}, **options)
    start = il.states(run.model(trained=False), episodes)
    from_parts = il.audit_states(
        il.states(model, episodes), twins, episodes, start=start, kinds={"depth": "number"}, **options
    )
    assert from_parts.metrics() == report.metrics()
