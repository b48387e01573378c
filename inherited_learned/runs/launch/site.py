"""Fit a submission to the cluster as its site has configured it, and to the shell that it is made from."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from inherited_learned.errors import InputError
from inherited_learned.runs.storage.queue import CLUSTER_VARIABLES, ask_slurm, clusters_in_shell

_DEFAULT_ARRAY = 1000
# An allocation describes itself in these. A job would take them for its own, and its `srun` would ask for them again.
_ALLOCATION = ("SLURM_", "SLURMD_", "SRUN_", "SUBMITIT_", "CUDA_VISIBLE_DEVICES")
_CLUSTER = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT")  # these say how to reach Slurm
_MEMORY = ("SBATCH_MEM_PER_NODE", "SBATCH_MEM_PER_CPU", "SBATCH_MEM_PER_GPU")
# sbatch lets its variables override a job's script. They are the user's defaults, and must yield to what is asked for.
_ALWAYS_OURS = ("SBATCH_OUTPUT", "SBATCH_ERROR", "SBATCH_OPEN_MODE", "SBATCH_ARRAY_INX", "SBATCH_NO_REQUEUE")
_OVERRIDDEN_BY = {
    "name": ("SBATCH_JOB_NAME",),
    "timeout_min": ("SBATCH_TIMELIMIT",),
    "signal_delay_s": ("SBATCH_SIGNAL",),
    "mem_gb": _MEMORY,
    "mem_per_cpu": _MEMORY,
    "mem_per_gpu": _MEMORY,
    **{
        key: (f"SBATCH_{key.upper()}",)
        for key in ("partition", "account", "qos", "constraint", "gres", "gpus_per_node", "gpus_per_task")
    },
}
_CLUSTER_DIRECTIVE = re.compile(r"^#SBATCH\b.*\s(--clusters?\b(?!-)|-M)", re.MULTILINE)
_GB = {"K": 2**-20, "M": 2**-10, "": 2**-10, "G": 1, "T": 2**10}


@contextmanager
def submission_environment(given: Mapping[str, Any]) -> Iterator[None]:
    """Hide what must not reach jobs with the `given` parameters. submitit has no argument for this."""
    overridden = {*_ALWAYS_OURS, *CLUSTER_VARIABLES, *(name for key in given for name in _OVERRIDDEN_BY.get(key, ()))}
    names = [name for name in os.environ if name in overridden or name.startswith(_ALLOCATION)]
    hidden = {name: os.environ.pop(name) for name in names if name not in _CLUSTER}
    try:
        yield
    finally:
        os.environ.update(hidden)


def largest_array(clusters: str) -> int:
    """The most jobs that each of these clusters takes in one array. It is 1 where arrays are turned off."""
    config = ""
    for cluster in clusters.split(","):
        with suppress(OSError):
            config += ask_slurm(["scontrol", "show", "config"], cluster).stdout
    limits = re.findall(r"(?:^MaxArraySize\s*=\s*|\bmax_array_tasks=)(\d+)", config, re.MULTILINE)
    return max(min(map(int, limits), default=_DEFAULT_ARRAY), 1)


def requested(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters that are set, less those of our defaults that Slurm would refuse beside the user's own.

    The clusters are always among them if there are any, however the user named them, so that we know where jobs go.
    """
    given = {key: value for key, value in parameters.items() if value is not None}
    further = {key.replace("_", "-"): value for key, value in given.get("additional_parameters", {}).items()}
    if any(_CLUSTER_DIRECTIVE.search(line) for line in given.get("setup", ())):
        raise InputError(
            "Jobs cannot be followed to a cluster that hydra.launcher.setup names. "
            "Use +hydra.launcher.additional_parameters.clusters=NAME."
        )
    asked = [further.pop(key, None) for key in ("clusters", "cluster")]  # sbatch takes both spellings
    if clusters := asked[0] or asked[1] or clusters_in_shell():
        further["clusters"] = ",".join(map(str, clusters)) if isinstance(clusters, list) else str(clusters)
    if "no-requeue" not in further:
        further["requeue"] = True  # where the site has JobRequeue=0, a job could not otherwise outlive its time limit
    given["additional_parameters"] = further
    named = given.keys() | {key.replace("-", "_") for key in further}
    if named & {"mem_per_cpu", "mem_per_gpu"}:
        given.pop("mem_gb", None)
    if "cpus_per_gpu" in named:
        given.pop("cpus_per_task", None)
    if not given.get("gpus_per_node"):
        given.pop("gpus_per_node", None)
    return given


def clusters_of(given: Mapping[str, Any]) -> str:
    """Those that jobs with the `requested` parameters go to, or "" for the one that this machine belongs to."""
    return given["additional_parameters"].get("clusters", "")


def memory_gb(given: Mapping[str, Any]) -> float | None:
    """What each job is sure to get, if the parameters say."""
    if "mem_per_cpu" not in given:
        return given.get("mem_gb")
    size = re.fullmatch(r"(\d+)([KMGT]?)B?", str(given["mem_per_cpu"]).upper())
    if size is None:
        raise InputError(f"hydra.launcher.mem_per_cpu={given['mem_per_cpu']} will not do: write it as 2G or 1500M.")
    return int(size[1]) * _GB[size[2]] * given.get("cpus_per_task", 1)


def asks_for_gpu(given: Mapping[str, Any]) -> bool:
    """By any of Slurm's ways to, the user's `SBATCH_*` defaults included."""
    further = [key.replace("-", "_") for key in given.get("additional_parameters", {})]
    defaults = [name.removeprefix("SBATCH_").lower() for name in os.environ if name.startswith("SBATCH_")]
    return any(key.startswith(("gpus", "gres", "tres")) for key in (*given, *further, *defaults))
