"""Installs of the package, and a private one-node Slurm on the loopback interface.

These tests never submit to a cluster that is already there.
"""

import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.helpers import ROOT, free_port, started, wait_until

CONFIG = """\
ClusterName=tests
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser=root
AuthInfo=socket={home}/munge.socket,cred_expire=10
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=5
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
MaxArraySize=3
PartitionName=debug Nodes=ALL Default=YES State=UP
PartitionName=private Nodes=ALL Hidden=YES State=DOWN
"""


def needs(available, reason):
    """Skip where a part is absent, except in CI, which installs them all."""
    if not available:
        (pytest.fail if os.environ.get("INHERITED_LEARNED_REQUIRE_SYSTEM") else pytest.skip)(reason)


@pytest.fixture(name="needs", scope="session")
def needs_fixture():
    return needs


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)  # by way of the sdist
    return next(folder.glob("*.whl"))


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Makes a Python with a package installed. Only what pip is not asked for comes from this environment."""
    monkeypatch.delenv("PYTHONPATH", raising=False)

    def install(package, *others):
        def run(*command):
            return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

        run(sys.executable, "-m", "venv", "--without-pip", "venv")
        python = tmp_path / "venv" / "bin" / "python"
        pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet"]
        if others:
            run(*pip, *others)
        run(*pip, "--no-deps", package)
        site = Path(run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"))
        (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
        assert run(python, "-c", "import inherited_learned as il; print(il.__file__)").startswith(str(site))
        return python

    return install


@pytest.fixture(scope="module")
def slurm():
    programs = all(shutil.which(name) for name in ("slurmctld", "slurmd", "sbatch", "munged", "mungekey"))
    needs(programs and os.geteuid() == 0, "starting a test Slurm needs root, slurmctld, slurmd, slurm-client and munge")
    host = socket.gethostname().partition(".")[0]
    needs(socket.gethostbyname(host).startswith("127."), f"the test Slurm needs {host} to resolve to loopback")
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        home.chmod(0o755)
        (home / "slurm.conf").write_text(CONFIG.format(host=host, home=home, ports=(free_port(), free_port())))
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("SLURM_CONF", str(home / "slurm.conf"))
        subprocess.run(["mungekey", "--create", f"--keyfile={home}/munge.key"], check=True)
        files = [f"--{kind}-file={home}/munge.{kind}" for kind in ("key", "pid", "log", "seed")]
        stack.enter_context(started(["munged", "--foreground", f"--socket={home}/munge.socket", *files]))
        wait_until((home / "munge.socket").exists)
        stack.enter_context(started(["slurmctld", "-D", "-c"]))
        stack.enter_context(started(["slurmd", "-D"]))
        wait_until(lambda: "idle" in subprocess.run(["sinfo", "-h"], capture_output=True, text=True).stdout, pause=0.5)
        yield
        subprocess.run(["scancel", "--user=root"], check=True)
        wait_until(lambda: not subprocess.check_output(["squeue", "--all", "-h"]), pause=0.5)
