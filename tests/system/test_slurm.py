import os
import shutil
import signal
import subprocess
from collections import Counter

import pytest

from inherited_learned.cli.main import main
from inherited_learned.runs.storage.folder import run_folders
from inherited_learned.runs.storage.notes import Ticket
from inherited_learned.runs.storage.queue import slurm_queue
from inherited_learned.runs.storage.status import statuses
from tests.helpers import (
    COMMAND,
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


@pytest.fixture
def parked(out, capsys):
    """Submits from this process to a hidden partition that starts no job, and returns what was printed."""

    def submit(*words):
        options = ["launcher=slurm", "launcher.wait=false", "launcher.partition=private", f"output_dir={out}"]
        assert main([*TINY, "-m", *options, *words]) == 0
        return "".join(capsys.readouterr())

    yield submit
    slurm_says("scancel", "--partition=private")


def test_jobs_are_seen_in_a_hidden_partition_and_through_the_users_filters(out, parked, tmp_path, monkeypatch):
    assert "Submitted 1 to Slurm" in parked()
    with monkeypatch.context() as shell:
        # Nothing is hidden from root, so the real squeue is run as another user.
        real = shutil.which("squeue")
        (tmp_path / "squeue").write_text(
            f'#!/bin/sh\nexec setpriv --reuid=65534 --regid=65534 --clear-groups {real} "$@"'
        )
        (tmp_path / "squeue").chmod(0o755)
        shell.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        for name, value in [("SQUEUE_SORT", "i"), ("SQUEUE_STATES", "RUNNING"), ("SQUEUE_PARTITION", "debug")]:
            shell.setenv(name, value)
            assert not slurm_says("squeue", "--noheader", "--user=root")
            assert [status.phase for status in statuses(run_folders(out))] == ["queued"]
        assert "Submitted 0 to Slurm; 1 already queued" in parked()
        shell.setattr(os, "getuid", lambda: 65534)  # a colleague, who looks at root's folder
        assert not slurm_queue()
        assert [status.phase for status in statuses(run_folders(out))] == ["queued"]


def test_a_sweep_is_cut_to_the_clusters_largest_array(out, parked):
    assert "Submitted 7 to Slurm" in parked("seed=range(7)")
    arrays = Counter(Ticket.of(folder).id.partition("_")[0] for folder in run_folders(out))
    assert sorted(arrays.values()) == [1, 3, 3]
    assert {status.phase for status in statuses(run_folders(out))} == {"queued"}


@pytest.mark.parametrize(
    "memory", ["hydra.launcher.mem_per_cpu=1500M", "+hydra.launcher.additional_parameters.mem-per-cpu=1500M"]
)
def test_what_is_asked_for_wins_over_our_defaults_and_the_shells(out, parked, monkeypatch, memory):
    defaults = {"PARTITION": "debug", "JOB_NAME": "other", "TIMELIMIT": "5", "ACCOUNT": "shell"}
    for name, value in defaults.items():
        monkeypatch.setenv(f"SBATCH_{name}", value)
    parked(memory, "launcher.cpus=2")
    shown = slurm_says("scontrol", "show", "job", Ticket.of(run_folders(out)[0]).id).split()
    wanted = {"MinMemoryCPU=1500M", "Partition=private", "JobName=inherited-learned", "TimeLimit=01:00:00"}
    assert {*wanted, "Account=shell", "Requeue=1"} <= set(shown)


def test_jobs_submitted_inside_an_allocation_inherit_nothing_of_it(out, tmp_path):
    allocation = ["salloc", "--ntasks=2", "--mem-per-cpu=100", "--job-name=outer"]
    words = [*TINY, "launcher=slurm", f"hydra.launcher.setup=['env > {tmp_path}/seen']", f"output_dir={out}"]
    assert "SLURM_NTASKS=2" in slurm_says(*allocation, "env").split()
    assert "1 done" in slurm_says(*allocation, *COMMAND, *words)
    seen = set((tmp_path / "seen").read_text().split())
    assert {"SLURM_MEM_PER_NODE=3072", f"SLURM_CONF={os.environ['SLURM_CONF']}"} < seen
    assert not {"SLURM_NTASKS=2", "SLURM_MEM_PER_CPU=100", "SLURM_JOB_NAME=outer"} & seen


SLOW_CORE = """
import os
import time

import torch


class SlowAtFirst(torch.nn.GRU):
    seed = None  # which is new in each epoch

    def forward(self, x, state=None):
        is_first_life = "SLURM_JOB_ID" in os.environ and "SLURM_RESTART_COUNT" not in os.environ
        if is_first_life and self.seed != torch.initial_seed():
            self.seed = torch.initial_seed()
            time.sleep(5)
        return super().forward(x, state)
"""


def test_a_job_that_meets_its_time_limit_ends_with_the_uninterrupted_digits(out, tmp_path):
    """Nobody sends a signal here. The core sleeps in the job's first life, so that it outlasts the limit anywhere."""
    (tmp_path / "architecture").mkdir()
    (tmp_path / "architecture" / "slow.yaml").write_text("name: slow\n_target_: slow_core.SlowAtFirst\nhidden_size: 8")
    (tmp_path / "slow_core.py").write_text(SLOW_CORE)
    words = [*TINY, "architecture=slow", "train.epochs=20", "checkpoint_seconds=1000"]
    assert "1 done" in cli(out, *words, "launcher=slurm", "launcher.timeout_min=3", "--config-dir", str(tmp_path))
    (folder,) = run_folders(out)
    assert "Restarts=0" not in slurm_says("scontrol", "show", "job", Ticket.of(folder).id)
    log = (out / folder.state().log).read_text()
    assert ("resuming after epoch" in log, log.count("epoch 1/20"), log.count("epoch 20/20")) == (True, 1, 1)
    assert_same_run(folder, run_here(tmp_path / "reference", *words, config_dir=tmp_path)[0])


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
