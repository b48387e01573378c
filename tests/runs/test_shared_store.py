"""Several output folders and one real MLflow store."""

import json
import re
import shutil
import time

import pytest

from inherited_learned import InputError, load_run
from inherited_learned.cli.main import main
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.launch.plan import plan
from inherited_learned.runs.storage.folder import run_folders
from inherited_learned.runs.storage.notes import Timing
from inherited_learned.runs.tracking.collect import collect
from inherited_learned.runs.tracking.publish import publish
from inherited_learned.runs.tracking.store import EXPERIMENT, open_store
from tests.helpers import ROOT, TINY, StopsAt, run_here, tracked


@pytest.fixture(autouse=True)
def _no_figures(monkeypatch):
    """Drawing is most of what a tiny run costs."""
    monkeypatch.setattr("inherited_learned.runs.families.maze.MazeFamily.figures", lambda *_: {})


@pytest.fixture
def shared(tmp_path, empty_store, monkeypatch):
    (tmp_path / "lab").mkdir()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{shutil.copy(empty_store, tmp_path / 'lab')}")


def published(out, *words):
    (folder,) = run_here(out, *TINY, *words)
    publish(out)
    return folder.manifest()


def records(out, experiment=EXPERIMENT):
    """All that the store says of each active run, by its id."""
    return {run.info.run_id: run.to_dictionary() for run in tracked(out, experiment)[1]}


def attempts(out):
    return sorted(run.data.tags["attempt"] for run in tracked(out)[1])


@pytest.mark.usefixtures("shared")
def test_two_folders_with_one_config_keep_a_run_each(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    theirs = published(first)
    before = records(first)
    for words in ([], ["force=true", "tracking.tags.by=second"]):
        ours = published(second, *words)
        assert records(first).items() > before.items()
        assert attempts(first) == sorted([theirs.attempt, ours.attempt])
        assert (publish(first), publish(second)) == (0, 0)
    assert [[result.created for result in collect(out)] for out in (first, second)] == [
        [theirs.created],
        [ours.created],
    ]
    assert not (first / "mlartifacts").exists()


@pytest.mark.system
def test_a_folder_that_lends_its_database_keeps_its_visitors_runs(out, tmp_path, monkeypatch):
    with monkeypatch.context() as visitor:
        visitor.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{out / 'mlflow.db'}")
        theirs = published(tmp_path / "visitor")
    published(out)
    shutil.rmtree(out / "runs")
    ours = published(out)
    assert attempts(out) == sorted([theirs.attempt, ours.attempt])


@pytest.mark.usefixtures("shared")
def test_neither_a_copy_nor_a_new_folder_in_an_old_place_changes_the_original(tmp_path):
    out = tmp_path / "out"
    published(out)
    before, copy = records(out), shutil.copytree(out, tmp_path / "copy")
    assert (publish(copy), records(out)) == (0, before)
    published(copy, "analysis.seed=1", "analysis=quick")
    published(copy, "force=true")
    assert len(records(out)) == 2 and records(out).items() > before.items()
    out.rename(tmp_path / "old")
    published(out)
    assert len(records(out)) == 3 and records(out).items() > before.items()


@pytest.mark.parametrize("store", ["own", "shared"])
def test_a_run_that_the_first_release_published_is_still_its_moved_folders_own(out, tmp_path, request, store):
    from mlflow.entities import Metric, Param

    if store == "shared":
        request.getfixturevalue("shared")
    shutil.copytree(ROOT / "tests" / "formats" / "format_1", out / "runs")
    old = json.loads((ROOT / "tests" / "formats" / "format_1_mlflow.json").read_text())
    with open_store(out) as opened:
        run_id = opened.client.create_run(opened.ready(EXPERIMENT), old["start_time"], old["tags"]).info.run_id
        metrics = [Metric(name, value, 0, 0) for name, value in old["metrics"].items()]
        opened.client.log_batch(run_id, metrics, [Param(*item) for item in old["params"].items()])
        opened.client.set_terminated(run_id)
        (opened.artifacts / run_id).mkdir(parents=True)
    for name in ("moved", "moved again"):
        out = out.rename(tmp_path / name)
        assert load_run(run_id, output_dir=out).path == run_folders(out)[0].path
        assert (publish(out), list(records(out))) == (0, [run_id])
    (run,) = tracked(out)[1]
    assert run.inputs.dataset_inputs[0].dataset.name == "tree (simulated)"
    assert 0 < run.info.end_time - run.info.start_time < 60_000
    out = out.rename(tmp_path / "and again")
    again = published(
        out, "env=tree", "env.data=simulated", "env.episodes=5", "architecture.hidden_size=4", "force=true"
    )
    assert attempts(out) == [again.attempt]


@pytest.mark.usefixtures("shared")
def test_a_forced_run_replaces_the_old_one_only_when_it_has_finished(tmp_path):
    old = published(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        run_here(tmp_path, *TINY, "force=true", "checkpoint_seconds=0", monitor=StopsAt("epoch 1"))
    publish(tmp_path)
    assert attempts(tmp_path) == [old.attempt]
    (old_id,) = records(tmp_path)
    assert published(tmp_path).attempt == attempts(tmp_path)[0] != old.attempt
    assert load_run(old_id, output_dir=tmp_path).path.parent.name == "replaced"


@pytest.mark.parametrize(("store", "stage"), [("own", "active"), ("shared", "deleted")])
def test_a_deleted_experiment_is_restored_only_in_the_folders_own_store(out, request, capsys, store, stage):
    if store == "shared":
        request.getfixturevalue("shared")
    published(out)
    client, (run,) = tracked(out)
    client.delete_experiment(run.info.experiment_id)
    run_here(out, *TINY, "seed=1", "tracking.experiment=other")
    assert main(["status", f"output_dir={out}"]) == 0
    assert client.get_experiment(run.info.experiment_id).lifecycle_stage == stage
    assert ("has been deleted" in capsys.readouterr().err) == (stage == "deleted")
    assert len(records(out, "other")) == 1


def test_experiments_and_tags_file_a_run_and_leave_its_identity(out, monkeypatch):
    odd = "Zoë's pilot, 2 (a' OR '1'='1)"
    with monkeypatch.context() as shell:
        shell.setenv("MLFLOW_EXPERIMENT_NAME", "from the shell")
        (folder,) = run_here(out, *TINY, f"tracking.tags.project={odd}", "tracking.tags.batch=007")
    first = folder.manifest()
    publish(out)
    (run,) = tracked(out, "from the shell")[1]
    assert run.data.tags.items() > {"project": odd, "batch": "007"}.items()
    assert not [key for key in run.data.params if key.startswith("tracking")]
    assert published(out, "tracking.tags.batch=null") == first
    (again,) = tracked(out, "from the shell")[1]
    assert again.data.tags == {key: value for key, value in run.data.tags.items() if key != "batch"}
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "from the shell")
    assert published(out, f"tracking.experiment={odd}") == first
    assert [run.data.tags["project"] for run in tracked(out, odd)[1]] == [odd]
    assert len(collect(out)) == 1
    assert tracked(out, odd)[0].get_experiment_by_name(EXPERIMENT) is None


def test_the_duration_is_the_time_spent_working(out):
    words = [*TINY, "checkpoint_seconds=0"]
    plan(compose([*words, f"output_dir={out}"]))[0].prepare()
    spans = []
    for monitor in (StopsAt("epoch 1"), None):
        time.sleep(0.3)  # in the queue
        began = time.time()
        with pytest.raises(KeyboardInterrupt) if monitor else open_store(out):
            run_here(out, *words, monitor=monitor)
        spans.append((began, time.time()))
    (folder,) = run_folders(out)
    timing, epochs = Timing.of(folder), [entry["time"] for entry in folder.curves()]
    assert spans[0][0] < timing.started < epochs[0]
    assert epochs[0] - timing.started < timing.seconds < sum(end - start for start, end in spans)
    publish(out)
    (run,) = tracked(out)[1]
    assert run.info.start_time == int(timing.started * 1000)
    assert run.info.end_time - run.info.start_time == round(timing.seconds * 1000)
    (used,) = run.inputs.dataset_inputs
    assert (used.dataset.name, used.dataset.digest) == ("radial (simulated)", folder.manifest().data_digest[:12])
    assert run.data.tags["mlflow.source.name"] == "inherited-learned"


@pytest.mark.usefixtures("shared")
def test_a_run_id_opens_the_folder_that_made_it(tmp_path, monkeypatch):
    first, second = tmp_path / "first", tmp_path / "second"
    published(first)
    (run_id,) = records(first)
    published(second)
    assert load_run(run_id, output_dir=second).path == run_folders(first)[0].path
    (snippet,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "tracking.md").read_text(), re.DOTALL)
    exec(snippet, names := {"run_id": run_id})
    assert (names["run"].path, names["trained"].hidden_size) == (run_folders(first)[0].path, 8)
    first.rename(tmp_path / "moved")
    with pytest.raises(InputError, match=r"It was published from .*first"):
        load_run(run_id, output_dir=second)
    with pytest.raises(InputError, match="MLflow has no run"):
        load_run("0" * 32)
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    with pytest.raises(InputError, match="no MLflow store"):
        load_run(run_id, output_dir=second)
    assert not (second / "mlflow.db").exists()
