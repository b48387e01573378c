"""Real launchers and workers, real signals and a real store."""

import os
import resource
import signal
import subprocess
import sys

import pytest

from inherited_learned.runs.storage.folder import run_folders
from inherited_learned.runs.storage.status import statuses
from tests.helpers import (
    LIGHT,
    TINY,
    assert_same_run,
    cli,
    epochs_saved,
    is_gone,
    kill_tree,
    launched,
    run_here,
    tracked,
    wait_until,
)

LONG = [*TINY, "train.epochs=400"]


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    return run_here(tmp_path_factory.mktemp("reference"), *LONG)[0]


def training(out):
    return any(folder.state().detail.startswith("epoch") for folder in run_folders(out))


def workers(launcher):
    return [child for child in launcher.children(recursive=True) if "submitit.core._submit" in child.cmdline()]


@pytest.mark.system
def test_ctrl_c_checkpoints_and_leaves_no_process(out, uninterrupted):
    with launched(out, *LONG) as launcher:
        wait_until(lambda: training(out))
        family = launcher.children(recursive=True)
        os.killpg(launcher.pid, signal.SIGINT)
        text = launcher.communicate()[0]
    assert (launcher.returncode, "Traceback" in text) == (130, False)
    assert family
    assert all(map(is_gone, family))
    (saved,) = epochs_saved(out)
    assert 0 < saved < 400
    assert tracked(out)[1][0].info.status == "KILLED"
    assert "would resume" in cli(out, *LONG, "--dry-run")
    cli(out, *LONG)
    (folder,) = run_folders(out)
    assert f"resuming after epoch {saved}" in (out / folder.state().log).read_text()
    assert_same_run(folder, uninterrupted)
    client, (run,) = tracked(out)
    assert len(client.get_metric_history(run.info.run_id, "train/loss_bits")) == 400


@pytest.mark.system
def test_workers_do_not_outlive_a_killed_launcher(out):
    with launched(out, *LONG) as launcher:
        wait_until(lambda: training(out))
        family = launcher.children(recursive=True)
        launcher.kill()
        wait_until(lambda: all(map(is_gone, family)))
    assert 0 < epochs_saved(out)[0] < 400


def frozen_in_a_checkpoint_write(out, worker):
    if not any(out.glob("runs/*/checkpoints/.resume*.partial")):
        return False
    worker.suspend()
    wait_until(lambda: worker.status() == "stopped", pause=0.001)
    if any(out.glob("runs/*/checkpoints/.resume*.partial")):
        return True
    worker.resume()
    return False


@pytest.mark.system
def test_sigkill_at_any_point_ends_with_the_uninterrupted_result(out, tmp_path):
    words = [*TINY, *LIGHT, "train.epochs=150", "analysis=full", "checkpoint_seconds=0"]
    points = [
        lambda worker: True,
        lambda worker: epochs_saved(out)[0] > 3 and frozen_in_a_checkpoint_write(out, worker),
        lambda worker: epochs_saved(out)[0] > 100,
        lambda worker: len(list(out.glob("runs/*/analyses/*/steps/*.npz"))) > 8,
    ]
    for reached in points:
        with launched(out, *words) as launcher:
            (worker,) = wait_until(lambda: workers(launcher))
            wait_until(lambda: reached(worker), pause=0.001)  # noqa: B023
            kill_tree(launcher)
        wait_until(lambda: is_gone(worker))  # noqa: B023
        # A killed worker's other threads may hold the run's lock a moment longer.
        wait_until(lambda: statuses(run_folders(out))[0].phase == "interrupted", seconds=10)
    kept = {path: path.stat().st_mtime_ns for path in out.glob("runs/*/analyses/*/steps/*.npz")}
    cli(out, *words)
    assert_same_run(run_folders(out)[0], run_here(tmp_path / "reference", *words)[0])
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    assert not list(out.rglob("*.partial"))


@pytest.mark.system
def test_a_killed_run_and_a_diverging_one_stop_no_other(out):
    with launched(out, *LONG, "-m", "train.lr=0.002,1e30,0.001", "launcher.jobs=1") as launcher:
        wait_until(lambda: training(out))
        (worker,) = workers(launcher)
        worker.kill()
        text = launcher.communicate()[0]
    assert (launcher.returncode, "Traceback" in text) == (1, False)
    assert all(part in text for part in ("It was killed at epoch", "diverged", "1 done", "2 failed"))
    logs = [line.partition("log: ")[2] for line in text.splitlines() if "log: " in line]
    assert [os.path.getsize(log) > 0 for log in logs] == [True, True]  # noqa: PTH202
    ended = {run.data.params["train.lr"]: run.info.status for run in tracked(out)[1]}
    assert ended == {"0.002": "FAILED", "1e+30": "FAILED", "0.001": "FINISHED"}


@pytest.mark.system
def test_gpus_are_shared_out(out):
    cli(
        out, *TINY, "-m", "seed=0,1", "launcher.jobs=2", "device=cpu", env={**os.environ, "CUDA_VISIBLE_DEVICES": "3,5"}
    )
    assert sorted(log.read_text().partition("GPU: ")[2][0] for log in out.glob("logs/*/*.out")) == ["3", "5"]


@pytest.mark.system
def test_two_commands_that_race_train_once(out, uninterrupted):
    with launched(out, *LONG) as first, launched(out, *LONG) as second:
        texts = [process.communicate()[0] for process in (first, second)]
    assert (first.returncode, second.returncode) == (0, 0), texts
    assert sum(log.read_text().count("epoch 1/400") for log in out.glob("logs/*/*.out")) == 1
    (folder,) = run_folders(out)
    assert_same_run(folder, uninterrupted)
    assert len(tracked(out)[1]) == 1


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no CPU affinity")
@pytest.mark.system
def test_one_core_means_one_run_at_a_time(out):
    core, seen = {min(os.sched_getaffinity(0))}, []
    with launched(out, *TINY, "-m", "seed=0,1", preexec_fn=lambda: os.sched_setaffinity(0, core)) as launcher:
        wait_until(
            lambda: (
                seen.append([f.state().phase for f in run_folders(out)].count("running")) or launcher.poll() is not None
            )
        )
    assert (launcher.returncode, max(seen)) == (0, 1)


@pytest.mark.system
def test_a_write_that_does_not_fit_is_a_clear_error_and_loses_nothing(out, uninterrupted):
    """A limit on file size makes the system refuse a write, as a full disk does. tests/system fills a real one."""
    (earlier,) = run_here(out, *TINY)
    before = {path: path.read_bytes() for path in earlier.path.rglob("*.*")}
    limit = 50_000  # room for the task and the log, and not for the checkpoint's curves
    text = cli(
        out,
        *LONG,
        "checkpoint_seconds=0",
        expect=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert "The disk or quota is full" in text
    assert before == {path: path.read_bytes() for path in before}
    assert_same_run(run_here(out, *LONG)[0], uninterrupted)


@pytest.mark.parametrize("code", ["import inherited_learned", "main(['--help'])", "main(['train.epoch=1'])"])
def test_quick_answers_load_no_heavy_library(code):
    script = f"import sys; from inherited_learned.cli.main import main; {code}; print('loaded:', *sys.modules)"
    answer = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "mlflow", "numba", "sklearn", "matplotlib"} & set(answer.partition("loaded:")[2].split())
