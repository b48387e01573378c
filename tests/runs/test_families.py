"""Whole runs of the architectures and environments that the paper's appendices add."""

import numpy as np
import pytest
import torch

from inherited_learned import InputError, load_run
from inherited_learned.runs.storage.folder import run_folders
from inherited_learned.runs.tracking.publish import publish
from tests.helpers import LIGHT, TINY, StopsAt, assert_same_run, published_from, run_here

ARENA = ["env=arena", "env.episodes=30", "architecture.hidden_size=8", "architecture.units=12", "analysis.null_draws=1"]
T_MAZE = ["env=tmaze", "env.length=3", "env.episodes=60", "irl.iterations=20", "irl.epochs=60", "irl.lr=0.1"]


def finished(out, *overrides):
    return load_run(run_here(out, *overrides)[0].path)


def test_in_the_t_maze_the_gru_is_right_and_the_mlp_at_chance(tmp_path):
    quick = ["architecture.hidden_size=64", "train.epochs=40", "train.batch_size=8", "train.lr=0.01", "analysis=quick"]
    gru, mlp = (finished(tmp_path, *T_MAZE, *quick, f"architecture={name}").metrics for name in ("gru", "mlp"))
    assert [gru["val/junction_accuracy"], mlp["val/junction_accuracy"], gru["irl/junction_accuracy"]] == [1, 0.5, 1]
    assert {"pc1_cue_rho/trained", "pc1_rho/trained"} < set(gru)


@pytest.mark.parametrize(
    "overrides",
    [
        [*T_MAZE, "architecture=gtrxl", "architecture.hidden_size=8", "train.carry_state=true", "train.chunk_length=2"],
        [*ARENA, "train.epoch_paths=20"],
        ["env=box", "env.episodes=8", "architecture.hidden_size=32", "train.epoch_walks=16", "train.batch_size=8"],
    ],
)
def test_a_resumed_run_equals_an_uninterrupted_one(tmp_path, overrides):
    overrides = [*overrides, "train.epochs=3", "checkpoint_seconds=0", "analysis=none"]
    with pytest.raises(KeyboardInterrupt):
        run_here(tmp_path / "a", *overrides, monitor=StopsAt("epoch 2"))
    stages = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("irl.npz")}
    run_here(tmp_path / "a", *overrides, monitor=(monitor := StopsAt(None)))
    assert monitor.seen[0] == "epoch 3/3"
    assert [path.stat().st_mtime_ns for path in stages] == list(stages.values())
    assert len(stages) == ("env=tmaze" in overrides)
    assert_same_run(run_folders(tmp_path / "a")[0], run_here(tmp_path / "b", *overrides)[0])


def test_the_untrained_arena_is_scored_and_published_without_training(out):
    run = finished(out, *ARENA, "encoding=tiles")
    assert {name.split("/")[2] for name in run.metrics if "gridness" in name} == {
        "untrained",
        "zero_state",
        "no_network",
    }
    assert run.metrics["gridness/mean/untrained/share"] == (run.arrays["untrained/mean"] > 0.37).mean()
    publish(out)
    assert published_from(out)[0].metrics == run.metrics
    assert published_from(out)[0].source == "simulated"
    with pytest.raises(InputError, match="not trained"):
        run.audit()


def test_a_mouse_is_scored_on_the_same_steps_whether_or_not_it_is_held_out(tmp_path):
    mice = [*TINY, "env=tree", "env.data=simulated", "env.episodes=60", "analysis=quick"]
    seen, unseen = (finished(tmp_path, *mice, f"env.holdout={name}") for name in ("null", "S3"))
    own = seen.task.validation.select(seen.task.validation.groups == "S3")
    assert (
        seen.metrics["group_S3/steps"] == unseen.metrics["group_S3/steps"] == own.steps < unseen.task.validation.steps
    )
    assert "S3" not in unseen.task.train.groups
    groups = [name.removesuffix("steps") for name in seen.metrics if name.endswith("/steps")]
    lls, steps = ([seen.metrics[group + name] for group in groups] for name in ("ll_bits", "steps"))
    assert np.average(lls, weights=steps) == pytest.approx(seen.metrics["val/ll_bits"])


@pytest.mark.system
def test_the_checkpoints_lead_from_the_untrained_network_to_the_trained_one(tmp_path):
    run = finished(tmp_path, *TINY, *LIGHT, "train.epochs=6", "analysis=dynamics")
    assert run.kept_epochs == [0, 1, 2, 5, 6]
    for name in ("probe/node/{}", "paper_probe/node/{}/class_1", "pc1_rho/{}", "distance_ratio/{}"):
        for epoch, stage in ((0, "untrained"), (6, "trained")):
            assert run.metrics[f"epoch_{epoch}/{name.format('trained')}"] == run.metrics[name.format(stage)]
    assert run.metrics["epoch_5/val/ll_bits"] == run.folder.curves()[4]["val/ll_bits"]
    assert not torch.equal(run.model(epoch=1).embed.weight, run.model(epoch=2).embed.weight)
    run.folder.checkpoint("epoch-2").unlink()
    with pytest.raises(InputError, match="force=true"):
        run.model(epoch=2)


@pytest.mark.system
@pytest.mark.parametrize(
    "overrides",
    [
        "architecture=lstm env=graph env.edges=example env.data=example",
        "architecture=gtrxl " + " ".join(T_MAZE),
        "architecture=mingru env.episodes=20",
    ],
)
def test_every_core_gets_probes_lesions_rollouts_and_an_audit(tmp_path, overrides):
    run = finished(tmp_path, *TINY[1:3], *LIGHT, *overrides.split())
    assert {"probe/node/trained", "filter/second_order/accuracy", "rollout/pc1/trained/nodes_visited"} < set(
        run.metrics
    )
    assert run.metrics["lesion/pc1/trained/tv"] > 0
    assert run.metrics["lesion/propagates"] == ("gtrxl" not in overrides)
    assert "(simulated)" in next(run.path.rglob("audit.html")).read_text()
    assert {f"audit/{name}": value for name, value in run.audit().metrics().items()}.items() < run.metrics.items()
