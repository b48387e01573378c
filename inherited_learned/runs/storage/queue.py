"""Slurm's queue, whatever the user's shell has set."""

import os
import pwd
import shutil
import subprocess
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial

from inherited_learned.errors import InputError
from inherited_learned.runs.storage.folder import RunFolder
from inherited_learned.runs.storage.notes import Ticket

CLUSTER_VARIABLES = ("SLURM_CLUSTERS", "SBATCH_CLUSTERS")  # in the order of sbatch's preference


def slurm_queue(folders: Sequence[RunFolder] = (), clusters: str | None = "") -> set[tuple[str, str]]:
    """(id, name) of the pending and running jobs of the user, and of any colleague who submitted one of these runs.

    `clusters` is as a ticket has it. `squeue`, unlike `sacct`, needs no accounting.
    """
    if shutil.which("squeue") is None:
        return set()
    if clusters is None:
        return slurm_queue(folders) | slurm_queue(folders, clusters_in_shell())
    users = ",".join(map(str, sorted({os.getuid(), *_submitters(folders)})))
    command = ["squeue", "--all", "--noheader", "--array", "--user", users, "--format", "%i %j"]  # --all: hidden ones
    jobs = set()
    for cluster in clusters.split(","):  # one by one, since squeue passes over one of several that does not answer
        answer = ask_slurm(command, cluster)
        if answer.returncode or (cluster and "error:" in answer.stderr):
            reason = " ".join(answer.stderr.split())[-200:].rstrip(".")
            fix = "Try again when Slurm answers."
            if cluster:
                fix = f"Try again when the cluster {cluster} answers. If it is gone, delete the runs' {Ticket.FILE}."
            raise InputError(f"squeue failed: {reason}. {fix}")
        for line in answer.stdout.splitlines():
            job, _, name = line.partition(" ")
            if job != "CLUSTER:":
                jobs.add((job, name))
    return jobs


def queues_of(folders: Iterable[RunFolder]) -> Callable[[str | None], set[tuple[str, str]]]:
    """`slurm_queue` for these runs, by a ticket's `clusters`. Each is asked once, when it is first needed."""
    return cache(partial(slurm_queue, list(folders)))


def clusters_in_shell() -> str:
    """Those to which the user's variables send jobs, or "" for the one that this machine belongs to."""
    return next((os.environ[name] for name in CLUSTER_VARIABLES if os.environ.get(name)), "")


def ask_slurm(command: list[str], cluster: str) -> subprocess.CompletedProcess[str]:
    """Run `squeue` or `scontrol` for this cluster, or with "" for this machine's, whatever the shell has set."""
    program, *arguments = command
    if cluster:
        arguments.insert(0, f"--clusters={cluster}")
    plain = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", *CLUSTER_VARIABLES))}
    return subprocess.run([program, *arguments], capture_output=True, text=True, check=False, env=plain)


def _submitters(folders: Iterable[RunFolder]) -> set[int]:
    """The owners of the tickets, if this machine knows them: `squeue` refuses any others."""
    owners, known = set(), set()
    for folder in folders:
        with suppress(OSError):
            owners.add((folder.path / Ticket.FILE).stat().st_uid)
    for owner in owners:
        with suppress(KeyError):
            known.add(pwd.getpwuid(owner).pw_uid)
    return known
