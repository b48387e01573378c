"""How a machine's cores, memory and GPUs are shared among runs."""

import os
import shutil
import subprocess
from dataclasses import dataclass

from inherited_learned.machine import MOST_THREADS

RUN_GB = 1.5  # enough for a full run on the real mice
_LARGE_STEP_GB = 0.5  # what each further large step at once adds to that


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
    total = max(min(cpus, MOST_THREADS), 1)
    return Threads(total, max(min(total, 1 + int((mem_gb - RUN_GB) / _LARGE_STEP_GB)), 1))


def share_out(runs: int, cpus: int, gb: float, *, mem_gb: float, jobs: int | None = None) -> tuple[int, Threads]:
    """How many runs go at once in `gb` of memory, at `mem_gb` each, and the threads that each gets."""
    at_once = max(min(runs, jobs or min(cpus, int(gb / mem_gb))), 1)
    return at_once, threads_for(cpus // at_once, mem_gb)


def at_once_now(unended: int, usual: int, gb: float, *, mem_gb: float) -> int:
    """The last round takes in the runs that are left over, which would otherwise keep only some cores busy."""
    return unended if usual < unended < 2 * usual and unended * mem_gb <= gb else usual
