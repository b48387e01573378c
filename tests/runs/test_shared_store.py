"""Several output folders and one real MLflow store."""

import json
import re
import shutil
import time

import pytest

from inherited_learned import InputError, load_results, load_run
from inherited_learned.cli.main import main
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.launch.plan import plan
from inherited_learned.runs.storage.folder import run_folders
from inherited_learned.runs.storage.notes import Filing, Timing
from inherited_learned.runs.tracking.publish import publish
from inherited_learned.runs.tracking.store import EXPERIMENT, open_store
from tests.helpers import ROOT, TINY, StopsAt, finished_in, published_from, run_here, tracked
from tests.runs.test_choice_family import SHORT, people


@pytest.fixture(autouse=True)
def _no_figures(monkeypatch):
    """Drawing is most of what a tiny run costs."""
    monkeypatch.setattr("inherited_learned.tasks.maze.task.MazeTask.figures", lambda *_: {})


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
    own = [[run.created for run in finished_in(out)] for out in (first, second)]
    assert own == [[theirs.created], [ours.created]]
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


@pytest.mark.usefixtures("shared")
@pytest.mark.parametrize("place", ["copy", "original"])
def test_a_copy_takes_nothing_from_a_renamed_original_even_in_its_old_place(tmp_path, place):
    published(tmp_path / "original")
    before = records(tmp_path)
    renamed = (tmp_path / "original").rename(tmp_path / "thesis")
    copy = shutil.copytree(renamed, tmp_path / place)
    assert (publish(copy), records(copy)) == (0, before)
    theirs = published(copy, "force=true")
    assert records(copy).items() > before.items()
    ours = published(renamed, "force=true")  # whereas the original still replaces its own
    assert attempts(renamed) == sorted([theirs.attempt, ours.attempt])


@pytest.mark.usefixtures("shared")
def test_a_copy_with_the_originals_inode_on_another_disk_is_still_a_copy(tmp_path):
    published(tmp_path / "original")
    copy = shutil.copytree(tmp_path / "original", tmp_path / "copy")
    client, (run,) = tracked(copy)
    client.set_tag(run.info.run_id, "folder.inode", run_folders(copy)[0].path.stat().st_ino)
    before = records(copy)
    assert (publish(copy), records(copy)) == (0, before)


def test_a_database_that_is_linked_into_a_folder_is_not_its_own(out, tmp_path):
    (out / "mlflow.db").symlink_to((out / "mlflow.db").rename(tmp_path / "lab.db"))
    published(out)
    before = records(out)
    published(shutil.copytree(out, tmp_path / "copy", symlinks=True), "force=true")
    assert records(out).items() > before.items()


@pytest.mark.usefixtures("shared")
def test_a_run_without_an_inode_belongs_to_the_place_that_it_was_published_from(tmp_path):
    out = tmp_path / "out"
    published(out)
    client, (run,) = tracked(out)
    client.delete_tag(run.info.run_id, "folder.inode")  # as version 0.1.0 left it
    before = records(out)
    copy = shutil.copytree(out, tmp_path / "copy")
    out.rename(tmp_path / "away")
    theirs = published(copy, "force=true")
    assert records(out).items() > before.items()
    (tmp_path / "away").rename(out)
    assert publish(out) == 0
    ours = published(out.rename(tmp_path / "moved"), "force=true")
    assert attempts(out) == sorted([theirs.attempt, ours.attempt])


@pytest.mark.usefixtures("shared")
@pytest.mark.parametrize("other_writer", ["adds", "deletes"])
def test_another_writer_between_two_pages_costs_no_run_and_doubles_none(tmp_path, monkeypatch, other_writer):
    from mlflow import MlflowClient

    run_here(tmp_path, *TINY, "seed=0,1,2")
    publish(tmp_path)
    before = records(tmp_path)
    client, (run, *_) = tracked(tmp_path)
    experiment, search = run.info.experiment_id, MlflowClient.search_runs
    foreign = [client.create_run(experiment, 2 * run.info.start_time) for _ in range(3)]  # over a page at one time

    def search_and_write(*arguments, **options):
        page = search(*arguments, **options)
        if other_writer == "adds" and len(foreign) < 8:
            foreign.append(client.create_run(experiment, 3 * run.info.start_time))
        elif other_writer == "deletes" and foreign:
            client.delete_run(foreign.pop().info.run_id)
        return page

    with monkeypatch.context() as busy:
        busy.setattr("inherited_learned.runs.tracking.store._PAGE", 2)
        busy.setattr("inherited_learned.runs.tracking.publish._FEW", 0)
        busy.setattr(MlflowClient, "search_runs", search_and_write)
        assert publish(tmp_path) == 0
    assert {key: value for key, value in records(tmp_path).items() if "attempt" in value["data"]["tags"]} == before


@pytest.mark.parametrize("store", ["own", "shared"])
def test_a_run_that_the_first_release_published_is_not_published_again(out, tmp_path, request, store):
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
    if store == "own":
        assert run.inputs.dataset_inputs[0].dataset.name == "tree (simulated)"
        assert 0 < run.info.end_time - run.info.start_time < 60_000
    out = out.rename(tmp_path / "and again")
    again = published(
        out, "env=tree", "env.data=simulated", "env.episodes=5", "architecture.hidden_size=4", "force=true"
    )
    # It does not say which folder made it, so on a shared store this one may be a copy.
    kept = [old["tags"]["attempt"]] if store == "shared" else []
    assert attempts(out) == sorted([again.attempt, *kept])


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
    assert len(published_from(out)) == 1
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
    (snippet,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "how-to" / "mlflow.md").read_text(), re.DOTALL)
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


def stored_files(out):
    client, (run,) = tracked(out)
    listed = [*client.list_artifacts(run.info.run_id), *client.list_artifacts(run.info.run_id, "figures")]
    return {item.path for item in listed}


def check_participants_data_follow_the_key(out, table):
    """Also run against a server, by the system tests."""
    personal = {"latents.tsv", "arrays.npz", "figures/latents.png"}
    words = [*people(table), *SHORT, "analysis=quick"]

    def files_after(*more):
        plan(compose([*words, *more, f"output_dir={out}"]))[0].prepare()
        publish(out)
        return stored_files(out)

    run_here(out, *words)
    withheld = files_after()
    assert not withheld & personal
    assert withheld > {"results.json", "config.yaml", "checkpoints", "figures/training.png", "figures/habits.png"}
    ids = records(out).keys()
    assert files_after("tracking.participant_data=true") == withheld | personal
    assert files_after() == withheld | personal
    assert files_after("tracking.participant_data=false") == withheld
    assert (publish(out), records(out).keys()) == (0, ids)
    return personal


@pytest.mark.usefixtures("shared")
def test_participants_data_leave_the_folder_only_when_asked(out, tmp_path, monkeypatch):
    personal = check_participants_data_follow_the_key(out, tmp_path / "people.csv")
    # As version 0.1.0 left the store and the folder.
    (folder,), (client, (run,)) = run_folders(out), tracked(out)
    client.delete_tag(run.info.run_id, "files.participant_data")
    client.log_artifact(run.info.run_id, next(folder.path.rglob("latents.tsv")))
    client.log_text(run.info.run_id, "a colleague's", "figures/notes.txt")
    folder.write("tracking.json", {"experiment": None, "tags": {}})
    assert publish(out) == 0 and "latents.tsv" in stored_files(out)
    Filing(None, {}, participant_data=False).save(folder)
    assert publish(out) == 1 and stored_files(out) & {*personal, "figures/notes.txt"} == {"figures/notes.txt"}
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    publish(out)
    assert stored_files(out) > personal


def test_a_copy_in_the_same_process_leaves_the_originals_files(out, tmp_path):
    published(out)
    (results,) = out.glob("mlartifacts/**/results.json")
    before, copy = results.read_bytes(), shutil.copytree(out, tmp_path / "copy")
    published(copy, "analysis=quick")
    assert results.read_bytes() == before != (copy / results.relative_to(out)).read_bytes()


@pytest.mark.usefixtures("shared")
def test_other_peoples_runs_join_the_table_only_when_asked(tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    published(ours)
    published(theirs)
    published(theirs, "seed=1")
    assert list(load_results(ours)["seed"]) == [0]
    together = load_results(ours, shared=True).set_index("seed")["val/ll_bits"]
    assert together.to_dict() == load_results(theirs).set_index("seed")["val/ll_bits"].to_dict()
