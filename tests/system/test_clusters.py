"""Jobs that are sent from one real Slurm cluster to another."""

import json
import subprocess

import pytest

from inherited_learned.cli.main import main
from inherited_learned.runs.storage.folder import run_folders
from inherited_learned.runs.storage.status import statuses
from tests.helpers import TINY

pytestmark = [pytest.mark.system, pytest.mark.usefixtures("two_clusters"), pytest.mark.xdist_group("slurm")]
CLUSTERS = "+hydra.launcher.additional_parameters.clusters"
HELD = "+hydra.launcher.additional_parameters.begin=now+1hour"


def jobs_on(cluster):
    command = ["squeue", f"--clusters={cluster}", "--all", "--array", "--noheader", "--format=job"]
    return subprocess.check_output(command, text=True).split().count("job")


def phases(out):
    return {status.phase for status in statuses(run_folders(out))}


@pytest.fixture
def parked(out, capsys):
    """Submits two runs to a partition that starts no job, and returns what was printed."""

    def submit(*words, expect=0):
        options = ["launcher=slurm", "launcher.wait=false", "launcher.partition=private", f"output_dir={out}"]
        assert main([*TINY, "-m", "seed=0,1", *options, *words]) == expect
        return "".join(capsys.readouterr())

    yield submit
    for cluster in ("near", "far"):
        subprocess.run(["scancel", f"--clusters={cluster}", "--partition=private"], check=True)


@pytest.mark.parametrize("way", [CLUSTERS, "SBATCH_CLUSTERS", "SLURM_CLUSTERS"])
def test_jobs_on_another_cluster_are_alive_from_any_shell_until_they_end(out, parked, monkeypatch, way):
    with monkeypatch.context() as shell:
        shell.setenv("SBATCH_CLUSTERS", "near")  # which each way overrides
        if way != CLUSTERS:
            shell.setenv(way, "far")
        assert "Submitted 2 to Slurm" in parked(*[f"{way}=far"] * (way == CLUSTERS))
    assert phases(out) == {"queued"}
    assert "Submitted 0 to Slurm; 2 already queued" in parked()
    assert (jobs_on("near"), jobs_on("far")) == (0, 2)
    subprocess.run(["scancel", "--clusters=far", "--partition=private"], check=True)
    assert phases(out) == {"interrupted"}
    assert "Submitted 2 to Slurm" in parked()
    monkeypatch.setenv("SLURM_CLUSTERS", "far")
    assert (phases(out), jobs_on("near")) == ({"queued"}, 2)


def test_jobs_are_found_on_whichever_of_several_clusters_took_them(out, parked):
    assert "Submitted 2 to Slurm" in parked(f"{CLUSTERS}=[near,far]", "launcher.partition=debug", HELD)
    assert "Submitted 0 to Slurm; 2 already queued" in parked()
    for cluster in ("near", "far"):
        subprocess.run(["scancel", f"--clusters={cluster}", "--partition=debug"], check=True)


@pytest.mark.parametrize("cluster", ["near", "far"])
def test_a_ticket_that_names_no_cluster_is_sought_here_and_where_the_shell_says(out, parked, monkeypatch, cluster):
    parked(f"{CLUSTERS}={cluster}")
    for path in out.glob("runs/*/ticket.json"):
        path.write_text(json.dumps({key: v for key, v in json.loads(path.read_text()).items() if key != "clusters"}))
    monkeypatch.setenv("SBATCH_CLUSTERS", "far")
    assert phases(out) == {"queued"}


def test_the_command_waits_for_a_job_on_another_cluster(out, capsys):
    assert main([*TINY, "launcher=slurm", f"{CLUSTERS}=far", f"output_dir={out}"]) == 0
    assert "1 done" in "".join(capsys.readouterr())


def test_nothing_is_submitted_again_while_the_other_cluster_does_not_answer(out, parked, two_clusters):
    parked(f"{CLUSTERS}=far")
    two_clusters.suspend()
    try:
        assert "when the cluster far answers" in parked(expect=2)
        status, _ = statuses(run_folders(out))
        assert (status.phase, status.detail.endswith("on far, which does not answer")) == ("queued", True)
    finally:
        two_clusters.resume()
    assert (jobs_on("near"), jobs_on("far")) == (0, 2)
