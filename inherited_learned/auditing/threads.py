"""Share an audit's probes among threads. Each is computed on one, so their number changes no result."""

from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import TypeVar

import torch

from inherited_learned.machine import MOST_THREADS, cores, memory_gb

# What a thread's probes may hold at once: float32 copies of the widest features, and float64 squares of their width.
_COPIES, _SQUARES = 8, 24
Key = TypeVar("Key")
Result = TypeVar("Result")


def threads_that_fit(steps: int, width: int) -> int:
    """One for each core, as far as they fit in half of the free memory."""
    gb_each = (4 * _COPIES * steps * width + 8 * _SQUARES * width**2) / 2**30
    return max(min(cores(), MOST_THREADS, int(memory_gb() / 2 / gb_each)), 1)


def thread_pool(threads: int) -> ThreadPoolExecutor:
    """Each of its threads takes on PyTorch's limit on threads, which a new one ignores until it has asked for it."""
    return ThreadPoolExecutor(threads, initializer=torch.get_num_threads)


def results_of(jobs: Iterable[tuple[Key, Callable[[], Result]]], threads: int) -> dict[Key, Result]:
    """By key. `jobs` is advanced in the calling thread, and never more than one job ahead, since each holds states."""
    if threads == 1:
        return {key: job() for key, job in jobs}
    pool = thread_pool(threads)
    futures, unfinished = dict[Key, Future[Result]](), set[Future[Result]]()
    try:
        for key, job in jobs:
            futures[key] = pool.submit(job)
            unfinished.add(futures[key])
            if len(unfinished) > threads:
                finished, unfinished = wait(unfinished, return_when=FIRST_COMPLETED)
                for future in finished:
                    future.result()  # so that an error ends the audit at once
        return {key: future.result() for key, future in futures.items()}
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
