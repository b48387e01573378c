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
from inherited_learned.runs.launch import resources
from inherited_learned.runs.launch.run import Run
from inherited_learned.runs.launch.worker import Worker, record_death
from inherited_learned.runs.storage.folder import named_lock
from inherited_learned.runs.storage.notes import Ticket
from inherited_learned.runs.storage.queue import slurm_queue

_LARGEST_ARRAY = 1000  # Slurm's default MaxArraySize allows no more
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
    wants_gpu = any(parameters[key] for key in ("gpus_per_node", "gpus_per_task", "gres", "additional_parameters"))
    if any(run.device == "cuda" for run in runs) and not wants_gpu:
        raise InputError("device=cuda, but the jobs ask for no GPU. Add launcher.gpus=1.")
    if any("\n" in str(value) for key, value in parameters.items() if key != "setup"):
        raise InputError("A Slurm parameter holds a line break. Remove it.")


def still_queued(runs: list[Run]) -> list[Run]:
    """Those for which a job that will do all that is asked is already pending or running."""
    tickets = [(run, ticket) for run in runs if (ticket := Ticket.of(run.folder)) and ticket.kind == "slurm"]
    queue = slurm_queue(run.folder for run, _ in tickets) if tickets else set()
    return [
        run
        for run, ticket in tickets
        if ticket.is_alive(queue) and all(any(old.covers(new) for old in ticket.analyses) for new in run.analyses)
    ]


def submit(runs: list[Run], logs: Path, parameters: dict[str, Any]) -> list[str]:
    """Submit what is not queued already, and return the new jobs' ids."""
    executor = submitit.AutoExecutor(logs, cluster="slurm", slurm_max_num_timeout=parameters["max_num_timeout"])
    given = {key: value for key, value in parameters.items() if key != "max_num_timeout" and value is not None}
    given["gpus_per_node"] = given.get("gpus_per_node") or None
    executor.update_parameters(**{key if key in _GENERAL else f"slurm_{key}": given[key] for key in given})
    worker = Worker(resources.threads_for(given.get("cpus_per_task", 1), given.get("mem_gb", resources.RUN_GB)))
    output_dir, ids = runs[0].folder.output_dir, []
    with named_lock(output_dir, "submit"):
        queued = {run.folder for run in still_queued(runs)}
        new = [run for run in runs if run.folder not in queued and not run.is_done()]
        for start in range(0, len(new), _LARGEST_ARRAY):
            part = new[start : start + _LARGEST_ARRAY]
            try:
                jobs = executor.map_array(worker, part)
            except FailedJobError as error:
                reason = " ".join(str(error).split())[:300]
                raise InputError(f"Slurm refused the jobs: {reason}. Check the launcher.* options.") from error
            for run, job in zip(part, jobs, strict=True):
                log = os.path.relpath(job.paths.stdout, output_dir)
                Ticket("slurm", job.job_id, parameters["name"], run.analyses, log).save(run.folder)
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
        try:
            queue = slurm_queue(run.folder for run, _ in waiting)
        except InputError:  # a busy controller is no reason to give up on the jobs
            continue
        for run, ticket in waiting:
            if not ticket.is_alive(queue):
                causes |= record_death(run, run.folder.output_dir / ticket.log)
        waiting = [(run, ticket) for run, ticket in waiting if ticket.is_alive(queue)]
    return causes
