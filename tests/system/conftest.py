"""Installs of the package, and a private one-node Slurm on the loopback interface.

These tests never submit to a cluster that is already there.
"""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.helpers import ROOT, free_port, started, wait_until

HOST = socket.gethostname().partition(".")[0]
CONFIG = """\
ClusterName={name}
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser=root
AuthInfo=socket={home}/munge.socket,cred_expire=10
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={home}/{name}-state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/{name}.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=5
JobRequeue=0
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
MaxArraySize=3
PartitionName=debug Nodes=ALL Default=YES State=UP
PartitionName=private Nodes=ALL Hidden=YES State=DOWN
"""
# Clusters know of each other only through a shared slurmdbd.
ACCOUNTING = """\
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort={port}
AccountingStoragePass={home}/munge.socket
"""
DATABASE = """\
AuthInfo=socket={home}/munge.socket
DbdHost=localhost
DbdAddr=127.0.0.1
DbdPort={port}
CommunicationParameters=NoInAddrAny
SlurmUser=root
PidFile={home}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort={storage_port}
StorageUser=root
StoragePass={password}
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


def says(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


@contextmanager
def slurm_home():
    """Yields a scratch folder in which munge runs, and the stack that stops all that is started there."""
    programs = all(shutil.which(name) for name in ("slurmctld", "slurmd", "sbatch", "munged", "mungekey"))
    needs(programs and os.geteuid() == 0, "starting a test Slurm needs root, slurmctld, slurmd, slurm-client and munge")
    needs(socket.gethostbyname(HOST).startswith("127."), f"the test Slurm needs {HOST} to resolve to loopback")
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        home.chmod(0o755)
        subprocess.run(["mungekey", "--create", f"--keyfile={home}/munge.key"], check=True)
        files = [f"--{kind}-file={home}/munge.{kind}" for kind in ("key", "pid", "log", "seed")]
        stack.enter_context(started(["munged", "--foreground", f"--socket={home}/munge.socket", *files]))
        wait_until((home / "munge.socket").exists)
        yield home, stack


def start_controller(stack, home, name, further=""):
    """Slurm's commands then belong to this cluster."""
    config = CONFIG.format(name=name, host=HOST, home=home, ports=(free_port(), free_port()))
    (home / f"{name}.conf").write_text(config + further)
    stack.enter_context(pytest.MonkeyPatch.context()).setenv("SLURM_CONF", str(home / f"{name}.conf"))
    return stack.enter_context(started(["slurmctld", "-D", "-c"]))


def start_node(stack):
    def drain():
        subprocess.run(["scancel", "--user=root"], check=True)
        wait_until(lambda: not subprocess.check_output(["squeue", "--all", "-h"]), pause=0.5)

    stack.enter_context(started(["slurmd", "-D"]))
    wait_until(lambda: "idle" in says("sinfo", "-h"), pause=0.5)
    stack.callback(drain)


def start_accounting(stack, home):
    """Returns the lines by which a cluster uses it."""
    needs(shutil.which("slurmdbd") and shutil.which("mariadbd"), "two test clusters need slurmdbd and mariadb-server")
    port, storage_port, password = free_port(), free_port(), secrets.token_hex()
    options = ["--no-defaults", f"--datadir={home}/database", "--user=root", "--innodb-flush-log-at-trx-commit=0"]
    subprocess.run(["mariadb-install-db", *options, "--skip-test-db"], check=True, capture_output=True)
    (home / "init.sql").write_text(f"ALTER USER root@localhost IDENTIFIED BY '{password}';\n")
    options += ["--bind-address=127.0.0.1", f"--port={storage_port}", f"--socket={home}/database.socket"]
    stack.enter_context(started(["mariadbd", *options, f"--init-file={home}/init.sql"]))
    wait_until((home / "database.socket").exists)
    (home / "slurmdbd.conf").touch(0o600)
    (home / "slurmdbd.conf").write_text(
        DATABASE.format(home=home, port=port, storage_port=storage_port, password=password)
    )
    daemon = stack.enter_context(started(["env", f"SLURM_CONF={home}/slurm.conf", "slurmdbd", "-D"]))
    wait_until(lambda: any(each.status == "LISTEN" for each in daemon.net_connections()), pause=0.5)
    return ACCOUNTING.format(home=home, port=port)


@pytest.fixture(scope="module")
def slurm():
    with slurm_home() as (home, stack):
        start_controller(stack, home, "tests")
        start_node(stack)
        yield


@pytest.fixture(scope="module")
def two_clusters():
    """Commands belong to `near`, which has no node. Yields the controller of `far`, which has one."""
    with slurm_home() as (home, stack):
        accounting = start_accounting(stack, home)
        far = start_controller(stack, home, "far", accounting)
        start_node(stack)
        start_controller(stack, home, "near", accounting)
        wait_until(lambda: says("squeue", "--clusters=near,far").count("CLUSTER:") == 2, pause=0.5)
        yield far
