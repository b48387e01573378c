"""What this machine can run at once, within its CPU affinity and its container's limits."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import joblib
import psutil

_CGROUPS = Path("/sys/fs/cgroup")
RUN_GB = 1.5  # enough for a full run on the real mice
_LARGE_STEP_GB = 0.5  # what each further large step at once adds to that
_MOST_THREADS = 8


def cores() -> int:
    """Those that this process may use."""
    return joblib.cpu_count()


def memory_gb(cgroups: Path = _CGROUPS, membership: Path = Path("/proc/self/cgroup")) -> float:
    """What is free, or the container's limit if that is lower."""
    limits = [psutil.virtual_memory().available]
    lines = membership.read_text().splitlines() if membership.exists() else []
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if controllers in ("", "memory"):  # cgroup v2 and v1
            name, inner = "memory.limit_in_bytes" if controllers else "memory.max", Path(group.lstrip("/"))
            files = [cgroups / controllers / folder / name for folder in (inner, *inner.parents)]
            limits += [int(text) for path in files if path.exists() and (text := path.read_text().strip()).isdigit()]
    return min(limits) / 2**30


def gpus() -> list[str]:
    """The names that CUDA_VISIBLE_DEVICES takes, found without importing torch."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return [name for name in os.environ["CUDA_VISIBLE_DEVICES"].split(",") if name.strip() not in ("", "-1")]
    if shutil.which("nvidia-smi") is None:
        return []
    command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    return answer.stdout.split() if answer.returncode == 0 else []


@dataclass(frozen=True)
class Threads:
    """For one run's analysis. `large` of them take the steps that hold the training states in memory."""

    total: int = 1
    large: int = 1


def threads_for(cpus: int, mem_gb: float) -> Threads:
    """For a run that has so many cores and so much memory."""
    total = max(min(cpus, _MOST_THREADS), 1)
    return Threads(total, max(min(total, 1 + int((mem_gb - RUN_GB) / _LARGE_STEP_GB)), 1))


def share_out(runs: int, cpus: int, gb: float, *, mem_gb: float, jobs: int | None = None) -> tuple[int, Threads]:
    """How many runs go at once in `gb` of memory, at `mem_gb` each, and the threads that each gets."""
    at_once = max(min(runs, jobs or min(cpus, int(gb / mem_gb))), 1)
    return at_once, threads_for(cpus // at_once, mem_gb)
