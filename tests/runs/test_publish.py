"""Against a real MLflow store."""

import shutil
from pathlib import Path

import pytest

from inherited_learned import load_run
from inherited_learned.runs.storage.folder import State
from inherited_learned.runs.tracking.collect import collect
from inherited_learned.runs.tracking.publish import publish, try_publish
from tests.helpers import LIGHT, TINY, cli, run_here, tracked


def test_a_run_is_published_whole_and_once(out):
    (folder,) = run_here(out, *TINY, "train.epochs=6", "analysis=quick")
    assert (publish(out), publish(out)) == (1, 0)
    client, (run,) = tracked(out)
    assert run.info.status == "FINISHED"
    assert run.data.metrics.items() > load_run(folder.path).metrics.items()
    assert run.data.params.items() > {"env": "radial", "architecture.hidden_size": "8", "env.data": "simulated"}.items()
    assert run.data.tags.items() > {"analysis": "quick", "data.digest": folder.manifest().data_digest}.items()
    assert {"code.version", "code.commit", "analysis.permutations"} < set(run.data.tags)
    assert [point.step for point in client.get_metric_history(run.info.run_id, "train/loss_bits")] == [1, 2, 3, 4, 5, 6]
    assert [point.step for point in client.get_metric_history(run.info.run_id, "val/ll_bits")] == [5, 6]
    assert {item.path for item in client.list_artifacts(run.info.run_id, "checkpoints")} == {
        "checkpoints/trained.pt",
        "checkpoints/untrained.pt",
    }


def test_a_new_analysis_updates_the_run_and_leaves_no_stale_metric(out):
    ids = []
    for overrides in (
        ["analysis=none"],
        ["analysis=quick"],
        ["analysis=full"],
        ["analysis=quick", "analysis.lookup_window=1"],
    ):
        (folder,) = run_here(out, *TINY, "env.episodes=6", *LIGHT, *overrides)
        publish(out)
        (run,) = tracked(out)[1]
        assert {k: v for k, v in run.data.metrics.items() if not k.startswith("train/")} == load_run(
            folder.path
        ).metrics
        ids.append(run.info.run_id)
    assert ids[0] == ids[1] == ids[2]
    run_here(out, *TINY, "env.episodes=6", "force=true")
    publish(out)
    assert [run.data.tags["analysis"] for run in tracked(out)[1]] == ["none"]


@pytest.mark.parametrize("lost", [None, "mlflow.db", "mlartifacts"])
def test_results_travel(out, tmp_path, lost):
    run_here(out, *TINY)
    cli(out, "status")  # in a process of its own, since MLflow remembers artifact paths for as long as one lives
    moved = Path(shutil.move(out, tmp_path / "d'ailleurs, à #2?"))
    if lost:
        shutil.move(moved / lost, tmp_path / "lost")
    run_here(moved, *TINY, "seed=1")
    publish(moved)
    client, runs = tracked(moved)
    assert len(runs) == len(collect(moved)) == 2
    for run in runs:
        assert [item.path for item in client.list_artifacts(run.info.run_id, "figures")] == ["figures/training.png"]
    assert not out.exists()


def test_a_run_left_running_is_corrected(out):
    (folder,) = run_here(out, *TINY)
    (folder.path / "current.json").unlink()
    folder.set_state(State("running", 0.5, "epoch 1/2"))
    with folder.lock():
        publish(out)
    assert tracked(out)[1][0].info.status == "RUNNING"
    publish(out)
    assert tracked(out)[1][0].info.status == "KILLED"
    assert collect(out) == []


def test_one_damaged_folder_hides_no_other(out):
    first, _ = run_here(out, *TINY, "seed=0,1")
    (first.path / "run.json").write_text("{")
    publish(out)
    assert [result.seed for result in collect(out)] == [1]


def test_a_damaged_database_is_named_with_its_fix(tmp_path):
    run_here(tmp_path, *TINY)
    (tmp_path / "mlflow.db").write_text("not a database" * 100)
    assert "is damaged, delete it" in try_publish(tmp_path)
