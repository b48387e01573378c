"""Against a real MLflow store."""

import shutil
from itertools import product
from pathlib import Path

import pytest

from inherited_learned import load_results, load_run
from inherited_learned.runs.config.identity import fingerprint
from inherited_learned.runs.storage.folder import Manifest, State
from inherited_learned.runs.tracking.naming import VISIBLE, shown_names
from inherited_learned.runs.tracking.publish import publish, try_publish
from tests.helpers import LIGHT, TINY, cli, published_from, run_here, tracked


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


@pytest.mark.system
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
@pytest.mark.system
def test_results_travel(out, tmp_path, lost):
    run_here(out, *TINY)
    cli(out, "status")  # in a process of its own, since MLflow remembers artifact paths for as long as one lives
    moved = Path(shutil.move(out, tmp_path / "d'ailleurs, à #2?"))
    if lost:
        shutil.move(moved / lost, tmp_path / "lost")
    run_here(moved, *TINY, "seed=1")
    publish(moved)
    client, runs = tracked(moved)
    assert len(runs) == len(published_from(moved)) == 2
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
    assert published_from(out) == []


def test_one_damaged_folder_hides_no_other(out):
    first, _ = run_here(out, *TINY, "seed=0,1")
    (first.path / "run.json").write_text("{")
    publish(out)
    assert [result.seed for result in published_from(out)] == [1]


def test_a_damaged_database_is_named_with_its_fix(tmp_path):
    run_here(tmp_path, *TINY)
    (tmp_path / "mlflow.db").write_text("not a database" * 100)
    assert "is damaged, delete it" in try_publish(tmp_path)


def starts(**grid):
    """What the UI shows of each run's name, in a sweep over these keys."""
    defaults = {"env": "radial", "encoding": "structural", "architecture": "gru", "seed": 0}
    manifests = []
    for values in product(*grid.values()):
        given = {key.replace("__", "."): value for key, value in zip(grid, values, strict=True)}
        changes = {key: value for key, value in given.items() if key not in defaults}
        manifests.append(Manifest(fingerprint(given), defaults | given, changes, "real", "digest"))
    names = shown_names(manifests)
    assert all(names[each.identity].endswith(each.name) for each in manifests)
    return [name.partition(" | ")[0][:VISIBLE] for name in names.values()]


def test_a_name_begins_with_what_differs():
    assert starts(seed=[0, 1], train__epochs=[2]) == ["seed0", "seed1"]
    assert starts(train__epochs=[2], train__lr=[0.1, 0.01]) == ["lr=0.1", "lr=0.01"]
    assert starts(env__data=["/lab/data/a.csv", "/lab/data/b.csv"]) == ["data=a.csv", "data=b.csv"]
    assert starts(seed=[0, 1], train__lr=[0.1, 0.01], architecture__hidden_size=[8, 16])[0] == "s0 hs=8 lr=0.1"
    groups = {"env": ["tree", "tmaze"], "encoding": ["structural", "random"], "architecture": ["gru", "lstm"]}
    assert starts(seed=[0, 1], **groups)[0] == "seed0 gru tree str"
    assert len(set(starts(seed=range(20), train__lr=[0.001, 0.0001], train__epochs=[1, 2, 3], **groups))) == 960


def test_names_follow_the_folders_runs_but_a_users_own_stays(out):
    def names():
        publish(out)
        return sorted(run.info.run_name.partition(" | ")[0] for run in tracked(out)[1])

    (first,) = run_here(out, *TINY)
    assert names() == [first.manifest().name]
    client, (run,) = tracked(out)
    for tag in ("run.name", "run.shown"):  # which version 0.1.0 did not set
        client.delete_tag(run.info.run_id, tag)
    run_here(out, *TINY, "train.lr=0.1")
    assert names() == ["lr=0.0003", "lr=0.1"]
    client.update_run(run.info.run_id, name="my best")
    run_here(out, *TINY, "seed=1")
    assert names() == ["my best", "seed0 lr=0.1", "seed1 lr=0.0003"]
    assert client.get_run(run.info.run_id).data.tags["run.name"] == first.manifest().name


@pytest.mark.system
def test_runs_can_be_filtered_by_verdict_also_if_they_were_published_without(out):
    run_here(out, *TINY, *LIGHT, "env.episodes=6", "analysis=full")
    (row,) = load_results(out).to_dict("records")
    verdicts = {key.replace("/", "."): word for key, word in row.items() if key.startswith("verdict/")}
    assert verdicts
    for _ in range(2):
        publish(out)
        client, (run,) = tracked(out)
        for tag, word in verdicts.items():
            assert client.search_runs([run.info.experiment_id], f"tags.{tag} = '{word}'")
            assert not client.search_runs([run.info.experiment_id], f"tags.{tag} != '{word}'")
            client.delete_tag(run.info.run_id, tag)
        client.delete_tag(run.info.run_id, "verdicts")
    publish(out)
    run_here(out, *TINY, *LIGHT, "env.episodes=6", "analysis=quick", "analysis.lookup_window=1")
    publish(out)
    assert [tag for tag in tracked(out)[1][0].data.tags if "verdict" in tag] == ["verdicts"]
