import os
import signal
import subprocess

import pytest

from inherited_learned.runs.storage.folder import run_folders
from inherited_learned.runs.storage.notes import Ticket
from inherited_learned.runs.storage.queue import slurm_queue
from inherited_learned.runs.storage.status import statuses
from tests.helpers import (
    TINY,
    assert_same_run,
    cli,
    epochs_saved,
    free_port,
    launched,
    run_here,
    tracked,
    tracking_server,
    wait_until,
)

pytestmark = [pytest.mark.system, pytest.mark.usefixtures("slurm"), pytest.mark.xdist_group("slurm")]
LONG = [*TINY, "train.epochs=2500"]


def slurm_says(*command):
    return subprocess.check_output(command, text=True)


def job_in_training(out, after=0):
    def reached():
        details = [folder.state().detail for folder in run_folders(out)]
        return any(d.startswith("epoch") and int(d[6:].split("/")[0]) > after for d in details)

    wait_until(reached, seconds=300)
    return Ticket.of(run_folders(out)[0]).id


def test_an_array_is_frozen_submitted_once_and_completes_without_touching_the_database(out, tmp_path):
    (tmp_path / "architecture").mkdir()
    (tmp_path / "architecture" / "mine.yaml").write_text("defaults: [gru, _self_]\ndropout: 0.25")
    (tmp_path / "bouts.csv").write_text("mouse,bout,node\na,0,0\na,0,1\na,1,0\na,1,2\n")
    words = [
        *TINY[1:],
        "env=tree",
        f"env.data={tmp_path}/bouts.csv",
        "architecture=mine",
        "--config-dir",
        str(tmp_path),
    ]
    words += ["-m", "seed=0,1,2", "launcher=slurm", "launcher.wait=false", "launcher.partition=debug"]
    words += ["launcher.account=lab", "launcher.timeout_min=7", "launcher.mem_gb=2", "launcher.array_parallelism=2"]
    slurm_says("scontrol", "update", "PartitionName=debug", "State=DOWN")
    try:
        assert "Submitted 3 to Slurm" in cli(out, *words)
        assert "Submitted 0 to Slurm; 3 already queued" in cli(out, *words)
        assert "3 queued" in cli(out, "status")
        shown = slurm_says("scontrol", "show", "job")
    finally:
        database = (out / "mlflow.db").read_bytes()
        (tmp_path / "architecture" / "mine.yaml").write_text("defaults: [gru, _self_]\ndropout: 0.75")
        (tmp_path / "bouts.csv").unlink()
        slurm_says("scontrol", "update", "PartitionName=debug", "State=UP")
    for part in ("ArrayTaskId=0-2%2", "Account=lab", "TimeLimit=00:07:00", "MinMemoryNode=2G", "Partition=debug"):
        assert part in shown
    wait_until(lambda: not slurm_queue(), seconds=300, pause=1)
    assert (out / "mlflow.db").read_bytes() == database
    assert "3 done" in cli(out, "status")
    assert [(run.info.status, run.data.params["architecture.dropout"]) for run in tracked(out)[1]] == [
        ("FINISHED", "0.25")
    ] * 3


def test_a_job_resumes_after_a_timeout_warning_and_after_a_requeue(out, tmp_path):
    with launched(out, *LONG, "hydra/launcher=submitit_slurm", "checkpoint_seconds=1000") as launcher:
        job = job_in_training(out)
        slurm_says("scancel", "--signal=USR2", job)  # what Slurm sends shortly before the time limit
        first = wait_until(lambda: epochs_saved(out)[0])
        wait_until(lambda: "Restarts=1" in slurm_says("scontrol", "show", "job", job), pause=0.5)
        job_in_training(out, after=first + 20)
        slurm_says("scontrol", "requeue", job)  # what preemption does
        text = launcher.communicate(timeout=500)[0]
    assert launcher.returncode == 0, text
    assert "Restarts=2" in slurm_says("scontrol", "show", "job", job)
    (folder,) = run_folders(out)
    log = (out / folder.state().log).read_text()
    assert (log.count("resuming after epoch"), log.count("epoch 1/2500")) == (2, 1)
    assert_same_run(folder, run_here(tmp_path / "reference", *LONG)[0])


def test_a_job_that_is_killed_outright_does_not_hang_the_launcher(out):
    with launched(out, *LONG, "launcher=slurm") as launcher:
        slurm_says("scancel", f"--signal={signal.SIGKILL}", job_in_training(out))
        text = launcher.communicate(timeout=200)[0]
    assert (launcher.returncode, "It was killed at epoch" in text) == (1, True), text


def test_a_refused_submission_is_a_short_error(out):
    assert "nvalid partition" in cli(out, *TINY, "launcher=slurm", "launcher.partition=absent", expect=2)
    assert [status.phase for status in statuses(run_folders(out))] == ["interrupted"]


def test_a_tracking_server_gets_the_runs_and_its_outage_stops_none(tmp_path, monkeypatch):
    out, port = tmp_path / "out", free_port()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
    assert "Nothing is lost" in cli(out, *TINY, "launcher=slurm")
    with tracking_server(tmp_path, port):
        cli(out, *TINY, "seed=1", "launcher=slurm", "launcher.wait=false")
        wait_until(lambda: not slurm_queue(), seconds=300, pause=1)
        assert [(run.data.params["seed"], run.info.status) for run in tracked(out)[1]] == [("1", "FINISHED")]
        cli(out, "status")
        client, runs = tracked(out)
        assert [len(client.list_artifacts(run.info.run_id, "checkpoints")) for run in runs] == [2, 2]
    assert "mlflow.db" not in os.listdir(out)  # noqa: PTH208
