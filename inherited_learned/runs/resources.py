"""What this machine can run at once, within its CPU affinity and its container's limits."""

import os
import shutil
import subprocess
from pathlib import Path

import joblib
import psutil

_CGROUPS = Path("/sys/fs/cgroup")
_THREAD_GB = 0.5  # what each further analysis thread adds to a run's memory
_MOST_THREADS = 8


def cores() -> int:
    return joblib.cpu_count()


def memory_gb(cgroups: Path = _CGROUPS, membership: Path = Path("/proc/self/cgroup")) -> float:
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


def threads_for(cpus: int, gb: float, run_gb: float) -> int:
    return max(min(cpus, _MOST_THREADS, 1 + int((gb - run_gb) / _THREAD_GB)), 1)


def share_out(runs: int, cpus: int, gb: float, *, run_gb: float, jobs: int | None = None) -> tuple[int, int]:
    """How many runs go at once, and how many threads each gets."""
    at_once = max(min(runs, jobs or min(cpus, int(gb / run_gb))), 1)
    return at_once, threads_for(cpus // at_once, gb / at_once, run_gb)
