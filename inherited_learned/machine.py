"""The cores and memory that this process may use, within its CPU affinity and its container's limits."""

import ctypes
import gc
import platform
from pathlib import Path

import joblib
import psutil

MOST_THREADS = 8  # of one analysis; more would mostly wait for Python
_CGROUPS = Path("/sys/fs/cgroup")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h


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


def reuse_freed_memory() -> None:
    """For the rest of this process. glibc would hand large arrays back, and the system would then clear new ones."""
    if platform.libc_ver()[0] == "glibc":
        for setting, value in ((_M_TRIM_THRESHOLD, 2**28), (_M_MMAP_THRESHOLD, 2**25), (_M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(setting, value)


def release_freed_memory() -> None:
    """Collect what only refers to itself, as a module with hooks does, and hand the gaps in the heap back."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
