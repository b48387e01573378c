"""What is asked of Slurm. tests/system/test_slurm.py sends it to a real one."""

import os
import pickle
import sys

import pytest

from inherited_learned import InputError
from inherited_learned.components.component import Component
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.launch import site


def asked(*words):
    return site.requested(compose(["launcher=slurm", *words])[0].slurm)


def test_one_kind_of_memory_is_asked_for():
    assert site.memory_gb(asked()) == 3
    by_core = asked("hydra.launcher.mem_per_cpu=1536M", "launcher.cpus=4")
    assert ("mem_gb" in by_core, site.memory_gb(by_core)) == (False, 6)
    with pytest.raises(InputError, match="only one of mem_per_cpu and mem_gb"):
        asked("hydra.launcher.mem_per_cpu=2G", "launcher.mem_gb=8")
    with pytest.raises(InputError, match="write it as 2G"):
        site.memory_gb({"mem_per_cpu": "plenty"})


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ({"gpus_per_node": 0, "additional_parameters": {"mail-type": "END"}}, False),
        ({"gpus_per_node": 1}, True),
        ({"gres": "gpu:1"}, True),
        ({"additional_parameters": {"gpus": 1}}, True),
    ],
)
def test_a_request_for_a_gpu_is_recognised(given, wanted):
    assert site.asks_for_gpu(site.requested(given)) == wanted


def test_a_requeued_job_is_unpickled_without_the_users_module(tmp_path, monkeypatch):
    (tmp_path / "core_to_requeue.py").write_text("class Core: pass")
    component = Component("architecture", "architecture", "mine", "core_to_requeue.Core")
    with monkeypatch.context() as job:
        job.syspath_prepend(tmp_path)
        assert component.identified().source
        pickled = pickle.dumps(component)
    del sys.modules["core_to_requeue"]
    assert pickle.loads(pickled) == component


def test_the_shell_gets_its_variables_back(monkeypatch):
    for name in ("SLURM_JOB_ID", "SLURM_CONF", "SBATCH_ACCOUNT", "SBATCH_PARTITION", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.setenv(name, "1")
    before = dict(os.environ)
    with site.submission_environment({"partition": "cpu"}):
        assert {"SLURM_CONF", "SBATCH_ACCOUNT"} < os.environ.keys()
        assert not {"SLURM_JOB_ID", "SBATCH_PARTITION", "CUDA_VISIBLE_DEVICES"} & os.environ.keys()
    assert dict(os.environ) == before


def test_the_clusters_are_known_however_they_were_named(monkeypatch):
    key = "+hydra.launcher.additional_parameters"
    assert site.clusters_of(asked()) == ""
    monkeypatch.setenv("SBATCH_CLUSTERS", "shell")
    assert site.clusters_of(asked()) == "shell"
    for word in (f"{key}.clusters=[a,b]", f"{key}.clusters='a,b'", f"{key}.cluster='a,b'"):
        assert asked(word)["additional_parameters"] == {"clusters": "a,b", "requeue": True}
    for directive in ("-M other", "--clusters=other"):
        with pytest.raises(InputError, match=r"additional_parameters\.clusters"):
            asked(f"hydra.launcher.setup=['#SBATCH {directive}']")


def test_a_job_asks_to_be_requeued_unless_the_user_says_not():
    assert asked()["additional_parameters"] == {"requeue": True}
    assert "requeue" not in asked("+hydra.launcher.additional_parameters.no_requeue=true")["additional_parameters"]
