import json

import numpy as np
import pytest
import torch

from inherited_learned import InputError, load_run
from inherited_learned.models.policies import build_model
from inherited_learned.models.replay import replay
from inherited_learned.runs.storage.folder import run_folders
from inherited_learned.training.targets import score_actions
from tests.helpers import LIGHT, TINY, StopsAt, assert_same_run, run_here

SIX = [*TINY, "train.epochs=6", "checkpoint_seconds=0"]


@pytest.mark.parametrize(
    ("damaged", "first_epoch"),
    [((), "epoch 4/6"), (("resume",), "epoch 3/6"), (("resume", "resume-previous"), "epoch 1/6")],
)
def test_a_resumed_run_equals_an_uninterrupted_one(tmp_path, damaged, first_epoch):
    with pytest.raises(KeyboardInterrupt):
        run_here(tmp_path / "a", *SIX, monitor=StopsAt("epoch 3"))
    (folder,) = run_folders(tmp_path / "a")
    with pytest.raises(InputError, match="has not finished"):
        load_run(folder.path).model()
    for name in damaged:
        folder.checkpoint(name).write_bytes(folder.checkpoint(name).read_bytes()[:3000])
    run_here(tmp_path / "a", *SIX, monitor=(monitor := StopsAt(None)))
    assert monitor.seen[0] == first_epoch
    assert_same_run(folder, run_here(tmp_path / "b", *SIX)[0])


@pytest.mark.system
def test_levels_add_metrics_and_never_retrain(tmp_path):
    found = {}
    for level in ("none", "quick", "full"):
        (folder,) = run_here(tmp_path, *TINY, *LIGHT, f"analysis={level}", monitor=(monitor := StopsAt(None)))
        found[level] = load_run(folder.path).metrics
        assert any(detail.startswith("epoch") for detail in monitor.seen) == (level == "none")
    assert set(found["none"]) == {"val/ll_bits", "val/accuracy", "model/parameters"}
    assert found["none"].items() < found["quick"].items() < found["full"].items()
    assert {"pc1_rho/untrained", "reference/full_state/ll_bits", "filter/second_order/accuracy"} < set(found["quick"])
    for label in ("node", "previous_action", "visit_bits", "n_visited", "arm", "node_shuffled", "node_nonlinear"):
        for rung in ("input", "clock", "untrained", "trained"):
            assert {f"probe/{label}/{rung}", f"paper_probe/{label}/{rung}"} < set(found["full"])
    assert not [name for name in found["full"] if name.startswith("unconverged")]
    assert found["full"]["lesion/none/trained/ll_bits"] == pytest.approx(found["none"]["val/ll_bits"], abs=1e-6)
    run_here(tmp_path, *TINY, *LIGHT, "analysis=quick")
    assert load_run(folder.path).metrics == found["full"]
    threaded = run_here(tmp_path / "threads", *TINY, *LIGHT, "analysis=full", threads=3)[0]
    assert load_run(threaded.path).metrics == found["full"]


@pytest.mark.system
@pytest.mark.parametrize(
    "odd",
    [
        "env.episodes=2 architecture.hidden_size=1 train.chunk_length=1",
        "env.episodes=6 architecture=mlp encoding=random encoding.classes=1",
        "env=tree env.data=simulated env.episodes=12 env.holdout=S2 train.carry_state=true train.fused=false",
    ],
)
def test_odd_settings_get_a_whole_analysis(tmp_path, odd):
    metrics = load_run(run_here(tmp_path, *TINY, *LIGHT, "analysis=full", *odd.split())[0].path).metrics
    assert 0 <= metrics["probe/node/trained"] <= 1
    assert np.isfinite(list(metrics.values())).all()


def test_load_run_gives_back_the_run(tmp_path):
    (folder,) = run_here(tmp_path, *TINY, "seed=3")
    run = load_run("seed3", output_dir=tmp_path)
    assert (run.config.seed, run.config.env.name, run.config.analysis.level, len(run.episodes)) == (
        3,
        "radial",
        "none",
        20,
    )
    validation = run.task.validation
    assert (
        score_actions(replay(run.model(), validation).probabilities, validation.actions).ll_bits
        == run.metrics["val/ll_bits"]
    )
    fresh = build_model("gru", 12, 10, seed=3, hidden_size=8, dropout=0.1)
    torch.testing.assert_close(run.model(trained=False).state_dict(), fresh.state_dict(), rtol=0, atol=0)
    with pytest.raises(InputError, match="0 runs"):
        load_run("seed4", output_dir=tmp_path)
    folder.write("run.json", json.loads((folder.path / "run.json").read_text()) | {"format": 99})
    with pytest.raises(InputError, match="newer release"):
        load_run(folder.path)


def test_force_trains_again_and_keeps_the_old_folder(tmp_path):
    attempt = run_here(tmp_path, *TINY)[0].manifest().attempt
    assert run_here(tmp_path, *TINY, "force=true")[0].manifest().attempt != attempt
    assert load_run(next((tmp_path / "replaced").iterdir())).folder.manifest().attempt == attempt


@pytest.mark.parametrize(
    "kind",
    [
        TINY,
        ["env=bandit", "env.episodes=4", "train.epochs=1", "train.epoch_steps=4", "analysis=none"],
        [
            "env=arena",
            "env.episodes=2",
            "architecture.hidden_size=4",
            "train.epochs=1",
            "train.epoch_paths=20",
            "analysis=none",
        ],
    ],
)
def test_weight_decay_shrinks_the_weights_and_zero_is_the_same_as_unset(tmp_path, kind):
    unset, zero, decayed = (run_here(tmp_path, *kind, f"train.weight_decay={rate}")[0] for rate in ("null", 0, 1000))
    sizes = [sum(w.abs().sum() for w in load_run(run.path).model().parameters()) for run in (unset, decayed)]
    assert unset == zero != decayed and sizes[1] < sizes[0]


@pytest.mark.parametrize(("version", "warns"), [("2.9.1+cu128", True), ("2.10.0", False)])
def test_loading_a_model_under_an_old_torch_warns(tmp_path, monkeypatch, recwarn, version, warns):
    run = load_run(run_here(tmp_path, *TINY)[0].path)
    monkeypatch.setattr(torch, "__version__", version)
    run.model()
    assert any("must be trusted" in str(warning.message) for warning in recwarn) == warns
