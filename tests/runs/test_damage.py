"""One bad run stops no other, and a folder that cannot be written can still be read."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache

import pytest

from inherited_learned import InputError, load_results, load_run
from inherited_learned.cli.main import main
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.launch.execute import execute
from inherited_learned.runs.launch.plan import plan
from inherited_learned.runs.launch.resources import Threads
from inherited_learned.runs.storage.folder import RunFolder, State, run_folders
from inherited_learned.runs.storage.notes import Ticket
from inherited_learned.runs.storage.status import statuses
from inherited_learned.runs.tracking.publish import publish
from tests.helpers import TINY, StopsAt, assert_same_run, cli, published_from, run_here, tracked

WORDS = [*TINY, "seed=0,1", "tracking.tags.project=pilot"]
FILES = {  # how a run stands without each, and what repeating its command does
    "run.json": ("failed", "nothing"),
    "state.json": ("failed", "nothing"),
    "training.json": ("failed", "training"),
    "curves.json": ("failed", "training"),
    "current.json": ("not done", "analysis"),
    "analyses/*/results.json": ("not done", "analysis"),
    "analyses/*/outputs.json": ("done", "analysis"),
    "analyses/*/arrays.npz": ("done", "analysis"),
    "analyses/*/figures/training.png": ("done", "analysis"),
    "task.npz": ("done", "nothing"),
    "config.yaml": ("done", "nothing"),
    "ticket.json": ("done", "nothing"),
    "timing.json": ("done", "nothing"),
    "tracking.json": ("done", "nothing"),
    "checkpoints/trained.pt": ("done", None),
    "checkpoints/untrained.pt": ("done", None),
    "checkpoints/epoch-1.pt": ("done", None),
}
OPTIONAL = ("outputs.json", "ticket.json", "timing.json", "tracking.json", "epoch-1.pt")  # not every folder has them
HARMS = {
    "removed": None,
    "emptied": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2].rstrip(),
    "not text": lambda content: b"\xff\xfe\x00\x80" * 50,
    "null": lambda content: b"null",
    "a list": lambda content: b"[1]",
    "other keys": lambda content: b'{"format": 1, "x": []}',
}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    out = tmp_path_factory.mktemp("sound")
    for folder in run_here(out, *WORDS):
        Ticket("local", "1", "another machine", ()).save(folder)
    return out


def harmed(sound, out, name, harm):
    shutil.rmtree(out / "runs", ignore_errors=True)
    shutil.copytree(sound / "runs", out / "runs")
    folder = run_folders(out)[0]
    (path,) = folder.path.glob(name)
    if HARMS[harm]:
        path.write_bytes(HARMS[harm](path.read_bytes()))
    else:
        path.unlink()
    return folder, path


def test_the_list_of_files_is_whole(sound):
    path = run_folders(sound)[0].path
    assert {each for each in path.rglob("*") if each.is_file()} == {next(path.glob(name)) for name in FILES}


@pytest.mark.parametrize("name", FILES)
def test_any_harm_to_any_file_is_reported_with_its_fix(sound, tmp_path, name):
    for harm in HARMS:
        folder, path = harmed(sound, tmp_path, name, harm)
        bad, good = statuses(run_folders(tmp_path))
        assert (good.phase, good.detail) == ("done", "")
        assert (bad.phase == "done") == (FILES[name][0] == "done"), harm
        if harm != "removed" or path.name not in OPTIONAL:
            assert path.name in bad.detail and "Copy it again, or " in bad.detail, harm
        for read in (lambda run: run.metrics, lambda run: run.arrays, lambda run: run.model()):
            try:
                read(load_run(folder.path))
            except InputError as error:
                assert "again" in str(error) or "Repeat" in str(error)
    assert list(load_results(tmp_path).state)[-1] == "done"


@pytest.mark.parametrize("harm", ["removed", "cut short"])
@pytest.mark.parametrize("name", [name for name in FILES if FILES[name][1]])
def test_repeating_the_command_mends_the_run_and_trains_only_if_it_must(sound, tmp_path, monkeypatch, name, harm):
    folder, path = harmed(sound, tmp_path, name, harm)
    drawn = {"training": next(sound.rglob("training.png")).read_bytes()}
    monkeypatch.setattr("inherited_learned.tasks.maze.task.MazeTask.figures", lambda *_: drawn)
    monitor, done = StopsAt(None), "nothing"
    for entry in planned_in(tmp_path):
        entry.prepare()
        if not entry.run.is_done():
            execute(entry.run, monitor, Threads())
            entry.run.folder.set_state(State("done", 1.0))
            done = "training" if monitor.seen else "analysis"
    assert done == ("nothing" if harm == "removed" and path.name in OPTIONAL else FILES[name][1])
    assert [(status.phase, status.detail) for status in statuses(run_folders(tmp_path))] == [("done", "")] * 2
    assert_same_run(folder, run_folders(sound)[0])


@cache
def planned_anywhere():
    return plan(compose(WORDS, multirun=True))


def planned_in(out):
    folders = [RunFolder(out / "runs" / entry.run.folder.path.name) for entry in planned_anywhere()]
    pairs = zip(planned_anywhere(), folders, strict=True)
    return [replace(entry, run=replace(entry.run, folder=folder)) for entry, folder in pairs]


@pytest.mark.system
def test_mending_a_figure_keeps_the_level_that_was_reached(tmp_path):
    (folder,) = run_here(tmp_path, *TINY, "analysis=quick")
    before, (figure, *_) = folder.results(), tmp_path.rglob("training.png")
    figure.unlink()
    run_here(tmp_path, *TINY, "analysis=none")
    assert figure.exists() and folder.results() == before


def test_status_publishes_all_the_others(sound, out, capsys):
    """One run for each file, side by side with a sound one."""
    (out / "runs").mkdir()
    for number, name in enumerate([*FILES, None]):
        path = shutil.copytree(run_folders(sound)[0].path, out / "runs" / f"{number:02}")
        manifest = json.loads((path / "run.json").read_text()) | {"identity": f"{number:012x}", "attempt": str(number)}
        (path / "run.json").write_text(json.dumps(manifest))
        if name:
            next(path.glob(name)).write_bytes(b"{")
    assert main(["status", f"output_dir={out}"]) == 0
    shown = capsys.readouterr().out
    assert all(name.rpartition("/")[2] in shown for name in FILES)
    expected = [number for number, name in enumerate(FILES) if FILES[name][0] == "done" and name != "tracking.json"]
    finished = [int(run.data.tags["attempt"]) for run in tracked(out)[1] if run.info.status == "FINISHED"]
    assert sorted(finished) == [*expected, len(FILES)]
    assert len(published_from(out)) == len(finished)


def test_a_damaged_file_reaches_mlflow_only_once_it_is_restored(sound, out):
    _, path = harmed(sound, out, "checkpoints/trained.pt", "cut short")
    publish(out)
    assert len(list(out.glob("mlartifacts/**/trained.pt"))) == 1
    shutil.copy(sound / path.relative_to(out), path)
    assert (publish(out), publish(out)) == (1, 0)
    assert len(list(out.glob("mlartifacts/**/trained.pt"))) == 2


@pytest.mark.system
def test_a_sweep_goes_on_over_a_run_that_lost_its_training_record(sound, out):
    folder, _ = harmed(sound, out, "training.json", "removed")
    assert "1 done, 1 to do" in cli(out, *WORDS, "-m", "--dry-run")
    text = cli(out, *WORDS, "-m")
    assert "2 done" in text and "Where they were trained: 2 on cpu." in text
    assert_same_run(folder, run_folders(sound)[0])


READER = """
import sys
import inherited_learned as il
from inherited_learned.cli.main import main

out, run_id = sys.argv[1:]
try:
    open(out + "/probe", "w")
except PermissionError:
    print("cannot write")
assert main(["status", "output_dir=" + out]) == 0
print("units", il.load_run(run_id, output_dir=out).model().hidden_size, "rows", len(il.load_results(out)))
"""


@pytest.mark.system
def test_a_read_only_folder_is_read(sound, out):
    # Root obeys permissions once it has given up the right to override them.
    unprivileged = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    if unprivileged and not shutil.which("setpriv"):
        pytest.skip("root needs setpriv to give up its privileges")
    shutil.copytree(sound / "runs", out / "runs")
    publish(out)
    run_id = tracked(out)[1][0].info.run_id
    done = run_folders(out)[0].path
    running, killed, closed = (RunFolder(shutil.copytree(done, done.with_name(f"z{k}"))) for k in range(3))
    for folder in (running, killed):
        folder.set_state(State("running", 0.5, "epoch 1/2"))
    with running.lock():
        subprocess.run(["chmod", "-R", "a-w", out], check=True)
        closed.path.chmod(0)
        try:
            command = [*unprivileged, sys.executable, "-c", READER, out, run_id]
            answer = subprocess.run(command, capture_output=True, text=True)
        finally:
            subprocess.run(["chmod", "-R", "u+rwX", out], check=True)
    assert answer.returncode == 0, answer.stderr
    for part in ("cannot write", "2 done, 1 running, 0 queued, 1 interrupted, 1 failed", "read-only", "units 8 rows 5"):
        assert part in answer.stdout
