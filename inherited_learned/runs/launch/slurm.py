"""Submit runs to Slurm as a job array, with the parameters of Hydra's submitit launcher."""

import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError

from inherited_learned.errors import InputError
from inherited_learned.runs.launch import resources, site
from inherited_learned.runs.launch.run import Run
from inherited_learned.runs.launch.worker import Worker, record_death
from inherited_learned.runs.storage.folder import named_lock
from inherited_learned.runs.storage.notes import Ticket
from inherited_learned.runs.storage.queue import queues_of

_POLL_SECONDS = (2, 30)  # squeue is asked often at first, and then seldom
# submitit takes these as they are, and Slurm's own parameters with a prefix.
_GENERAL = ("name", "timeout_min", "mem_gb", "nodes", "cpus_per_task", "gpus_per_node", "tasks_per_node")


def check_slurm(runs: list[Run], parameters: dict[str, Any]) -> None:
    """Refuse, before anything is written, what Slurm could not run."""
    if shutil.which("sbatch") is None or shutil.which("srun") is None:
        raise InputError("launcher=slurm needs sbatch and srun, and they are not here. Use a login node, or drop it.")
    if parameters["nodes"] != 1 or parameters["tasks_per_node"] != 1:
        raise InputError("A run is one task on one node. Leave hydra.launcher.nodes and tasks_per_node at 1.")
    if parameters["signal_delay_s"] >= 60 * parameters["timeout_min"]:
        raise InputError("A run would be told to stop as it starts. Raise launcher.timeout_min to 3 or more.")
    given = site.requested(parameters)
    site.memory_gb(given)
    if any(run.device == "mps" for run in runs):
        raise InputError("device=mps is the GPU of a Mac, which Slurm does not offer. Use device=auto.")
    if any(run.device == "cuda" for run in runs) and not site.asks_for_gpu(given):
        raise InputError("device=cuda, but the jobs ask for no GPU. Add launcher.gpus=1.")
    if any("\n" in str(value) for key, value in parameters.items() if key != "setup"):
        raise InputError("A Slurm parameter holds a line break. Remove it.")


def still_queued(runs: list[Run]) -> list[Run]:
    """Those for which a job that will do all that is asked is already pending or running."""
    tickets = [(run, ticket) for run in runs if (ticket := Ticket.of(run.folder)) and ticket.kind == "slurm"]
    queue = queues_of(run.folder for run, _ in tickets)
    found = []
    for run, ticket in tickets:
        does_all = all(any(old.covers(new) for old in ticket.analyses) for new in run.analyses)
        if does_all and ticket.is_alive(queue(ticket.clusters)):
            found.append(run)
    return found


def submit(runs: list[Run], logs: Path, parameters: dict[str, Any]) -> list[str]:
    """Submit what is not queued already, and return the new jobs' ids."""
    given = site.requested(parameters)
    executor = submitit.AutoExecutor(logs, cluster="slurm", slurm_max_num_timeout=given.pop("max_num_timeout"))
    executor.update_parameters(**{key if key in _GENERAL else f"slurm_{key}": given[key] for key in given})
    threads = resources.threads_for(given.get("cpus_per_task", 1), site.memory_gb(given) or resources.RUN_GB)
    # Not every cluster hides a node's GPUs from the jobs that have asked for none.
    worker = Worker(threads, gpu=None if site.asks_for_gpu(given) else "")
    clusters = site.clusters_of(given)
    output_dir, ids, largest = runs[0].folder.output_dir, [], site.largest_array(clusters)
    with named_lock(output_dir, "submit"), site.submission_environment(given):
        queued = {run.folder for run in still_queued(runs)}
        new = [run for run in runs if run.folder not in queued and not run.is_done()]
        for start in range(0, len(new), largest):
            part = new[start : start + largest]
            try:
                jobs = executor.map_array(worker, part)
            except FailedJobError as error:
                reason = " ".join(str(error).split())[:300]
                raise InputError(f"Slurm refused the jobs: {reason}. Check the launcher.* options.") from error
            for run, job in zip(part, jobs, strict=True):
                log = os.path.relpath(job.paths.stdout, output_dir)
                Ticket("slurm", job.job_id, parameters["name"], run.analyses, log, clusters).save(run.folder)
                ids.append(job.job_id)
    return ids


def wait_for(runs: list[Run], tick: Callable[[], None]) -> dict[Path, str]:
    """Watches the queue and not submitit's result files, which a job that was killed outright never writes."""
    waiting = [(run, ticket) for run in runs if (ticket := Ticket.of(run.folder))]
    started, causes = time.monotonic(), dict[Path, str]()
    while waiting:
        pause = min(max((time.monotonic() - started) / 60, _POLL_SECONDS[0]), _POLL_SECONDS[1])
        for _ in range(round(pause)):
            tick()
            time.sleep(1)
        queue = queues_of(run.folder for run, _ in waiting)
        try:
            alive = {run.folder for run, ticket in waiting if ticket.is_alive(queue(ticket.clusters))}
        except InputError:  # a busy controller is no reason to give up on the jobs
            continue
        for run, ticket in waiting:
            if run.folder not in alive:
                causes |= record_death(run, run.folder.output_dir / ticket.log)
        waiting = [(run, ticket) for run, ticket in waiting if run.folder in alive]
    return causes
