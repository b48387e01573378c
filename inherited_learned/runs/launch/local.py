"""Run on this machine through submitit, a few runs at a time. submitit by itself would start them all at once."""

import contextlib
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil
import submitit

from inherited_learned import machine
from inherited_learned.errors import InputError
from inherited_learned.runs.launch import resources
from inherited_learned.runs.launch.device import require_device
from inherited_learned.runs.launch.run import Run
from inherited_learned.runs.launch.worker import Worker, record_death
from inherited_learned.runs.storage.notes import Ticket, process_owner

_NO_TIMEOUT_MIN = 10**7  # submitit restarts a local job shortly before its timeout
_GRACE_SECONDS = 60


@dataclass(frozen=True)
class _Active:
    run: Run
    job: submitit.Job


def check_local(runs: list[Run]) -> None:
    """Refuse runs that this machine cannot do."""
    if any(run.device == "cuda" for run in runs) and not resources.gpus():
        raise InputError("device=cuda, but this machine has no GPU. Use device=auto or device=cpu.")
    if any(run.device == "mps" for run in runs):
        require_device("mps")


def run_local(
    runs: list[Run], logs: Path, tick: Callable[[], None], *, jobs: int | None, mem_gb: float
) -> dict[Path, str]:
    """Returns the cause of each death that a run could not record. Ctrl-C checkpoints every run, and is re-raised."""
    gb, gpus = machine.memory_gb(), resources.gpus()
    usual, threads = resources.share_out(len(runs), machine.cores(), gb, mem_gb=mem_gb, jobs=jobs)
    executor = submitit.LocalExecutor(logs)
    executor.update_parameters(timeout_min=_NO_TIMEOUT_MIN, stderr_to_stdout=True)
    ticket = Ticket("local", str(os.getpid()), process_owner(os.getpid()) or "", ())
    for run in runs:
        if (earlier := Ticket.of(run.folder)) is None or earlier.kind == "local":
            replace(ticket, analyses=run.analyses).save(run.folder)
    waiting, active, causes = deque(runs), dict[int, _Active](), dict[Path, str]()
    slots = usual
    with _noted_interrupts() as interrupts:
        try:
            while (waiting or active) and not interrupts:
                if not (jobs or gpus):
                    slots = max(slots, resources.at_once_now(len(waiting) + len(active), usual, gb, mem_gb=mem_gb))
                for slot in range(slots):
                    if slot in active and active[slot].job.done():
                        ended = active.pop(slot)
                        causes |= record_death(ended.run, ended.job.paths.stdout)
                    if slot not in active and waiting:
                        worker = Worker(threads, os.getpid(), gpus[slot % len(gpus)] if gpus else None)
                        run = waiting.popleft()
                        with _without_interrupts():
                            active[slot] = _Active(run, executor.submit(worker, run))
                tick()
                time.sleep(0.1)
        finally:
            _stop([entry.job for entry in active.values()], lambda: len(interrupts) > 1)
    if interrupts:
        raise KeyboardInterrupt
    return causes


@contextlib.contextmanager
def _noted_interrupts() -> Iterator[list[int]]:
    """Signals are collected, not raised, so none can fall between starting a process and remembering it."""
    received: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before: dict[int, Any] = {
        number: signal.signal(number, lambda number, _: received.append(number)) for number in numbers
    }
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def _without_interrupts() -> Iterator[None]:
    """Children inherit the mask. On Ctrl-C, submitit's controller would otherwise kill its job within a second."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _stop(jobs: list[submitit.Job], impatient: Callable[[], bool]) -> None:
    """A local job's id is the pid of its controller, which passes SIGTERM on."""
    deadline = time.monotonic() + _GRACE_SECONDS
    while jobs := [job for job in jobs if not job.done()]:
        for job in jobs:
            with contextlib.suppress(psutil.NoSuchProcess):
                controller = psutil.Process(int(job.job_id))
                if impatient() or time.monotonic() > deadline:
                    for process in [*controller.children(recursive=True), controller]:
                        process.kill()
                else:
                    controller.terminate()  # again and again: a worker that is still starting ignores it
        time.sleep(0.2)
