"""The process that submitit starts for one run: it takes the lock, answers signals and records how the run ended."""

import contextlib
import errno
import logging
import os
import shutil
import signal
import sys
import threading
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import FrameType
from typing import Any

import psutil
import submitit
from filelock import Timeout

from inherited_learned.components.source import own_traceback, search_first
from inherited_learned.errors import InputError, UserCodeError, describe
from inherited_learned.machine import reuse_freed_memory
from inherited_learned.runs.launch.resources import Threads
from inherited_learned.runs.launch.run import Run
from inherited_learned.runs.storage.folder import RunFolder, State

log = logging.getLogger(__name__)

_REPORT_SECONDS = 1.0
_PUBLISH_SECONDS = 120
_FULL_BYTES = 2**20
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class _Stop(Exception):
    """Everything is saved, and the process should end."""


@dataclass(frozen=True)
class Worker:
    """The callable that submitit pickles. `launcher` is set for a local run, which must not outlive that process."""

    threads: Threads
    launcher: int | None = None
    gpu: str | None = None

    def __call__(self, run: Run) -> None:
        """Do one run's work, and record how it ended."""
        monitor = _Monitor(run.folder, self.launcher)
        logging.basicConfig(format="%(asctime)s %(message)s", stream=sys.stdout)
        logging.getLogger("inherited_learned").setLevel(logging.INFO)
        os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
        reuse_freed_memory()
        search_first(*run.import_folders)
        if self.gpu is not None:
            os.environ["CUDA_VISIBLE_DEVICES"] = self.gpu
        log.info("%s, in %s (threads: %d, GPU: %s)", run.name, run.folder.path, self.threads.total, self.gpu or None)
        phase = self._work(run, monitor)
        if self.launcher is None:
            # A server that hangs must not hold the allocation.
            publisher = threading.Thread(target=_publish_to_server, args=(run.folder,), daemon=True)
            publisher.start()
            publisher.join(_PUBLISH_SECONDS)
        if phase != "done":
            # Not sys.exit, which would wait for an analysis step that is still computing.
            with contextlib.suppress(SystemExit, OSError):
                monitor.requeue_if_asked()
                sys.stdout.flush()
            os._exit(1)

    def checkpoint(self, run: Run) -> submitit.helpers.DelayedSubmission:
        """submitit requeues only a callable that has this method. All state is in the folder."""
        return submitit.helpers.DelayedSubmission(self, run)

    def _work(self, run: Run, monitor: "_Monitor") -> str:
        lock = run.folder.lock()
        while not lock.is_locked:
            try:
                lock.acquire(timeout=1)
            except Timeout:
                if monitor.must_stop():
                    return "interrupted"
        try:
            if not run.is_done():
                monitor.report(0.0, "starting")
                run.folder.remove_partial_files()
                from inherited_learned.runs.launch.execute import execute

                execute(run, monitor, self.threads)
            ending = replace(monitor.state, phase="done", progress=1.0, detail="")
        except _Stop:
            ending = replace(monitor.state, phase="interrupted", detail=f"stopped at {monitor.state.detail}")
        except Exception as error:
            detail = describe(error)
            if run.components and not isinstance(error, UserCodeError):
                detail = "\n".join(filter(None, [detail, own_traceback(error)]))
            ending = replace(monitor.state, phase="failed", detail=detail)
            log.error("%s", detail, exc_info=not isinstance(error, InputError | OSError | UserCodeError))
        with contextlib.suppress(OSError):  # on a full disk the launcher works out the cause by itself
            run.folder.set_state(ending)
        lock.release()
        return ending.phase


def record_death(run: Run, log_file: Path) -> dict[Path, str]:
    """Called by a launcher once a worker is gone. If that left no word, work out why, and return it by folder."""
    folder = run.folder
    with folder.lock_if_free() as free:
        state = folder.state()
        if not free or run.is_done() or state.phase in ("failed", "interrupted"):
            return {}
        if shutil.disk_usage(folder.path).free < _FULL_BYTES:
            cause = describe(OSError(errno.ENOSPC, "", str(folder.path)))
        else:
            lines = log_file.read_text(errors="replace").splitlines()[-5:] if log_file.exists() else []
            said = [line.strip() for line in lines if "error" in line.lower()]
            reason = said[-1][:200] if said else "by a signal, or for lack of memory"
            cause = f"It was killed at {state.detail or 'its start'} ({reason}). Repeat the command to resume it."
        with contextlib.suppress(OSError):
            folder.set_state(State("failed", state.progress, cause, os.path.relpath(log_file, folder.output_dir)))
        return {folder.path: cause}


def _publish_to_server(folder: RunFolder) -> None:
    """A compute node never writes an SQLite file, whose locks fail on network file systems."""
    from inherited_learned.runs.tracking.store import is_server, tracking_uri

    if is_server(tracking_uri(folder.output_dir)):
        from inherited_learned.runs.tracking.publish import try_publish

        if problem := try_publish(folder.output_dir, [folder]):
            log.warning("%s", problem)


@dataclass
class _Monitor:
    """Signals are only noted when they come, and acted on at the next point where everything is saved."""

    folder: RunFolder
    launcher: int | None
    state: State = field(default_factory=lambda: State("running"))
    signals: set[int] = field(default_factory=set)
    reported_at: float = -_REPORT_SECONDS

    def __post_init__(self) -> None:
        self.controller = os.getppid()
        self.parent = psutil.Process(self.launcher) if self.launcher else None
        self.requeue: Any = signal.signal(signal.SIGUSR2, self._note)
        signal.signal(signal.SIGTERM, self._note)
        self.state = replace(
            self.state, log=os.path.relpath(submitit.JobEnvironment().paths.stdout, self.folder.output_dir)
        )

    def _note(self, number: int, frame: FrameType | None) -> None:
        self.signals.add(number)

    def must_stop(self) -> bool:
        if self.parent is None:
            # Slurm follows SIGTERM with SIGKILL or SIGUSR2. Leaving before that could forfeit the requeue.
            return signal.SIGUSR2 in self.signals
        try:
            orphaned = not self.parent.is_running() or self.parent.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            orphaned = True
        return bool(self.signals) or orphaned or os.getppid() != self.controller

    def report(self, progress: float, detail: str) -> None:
        self.state = replace(self.state, progress=progress, detail=detail)
        if time.monotonic() - self.reported_at >= _REPORT_SECONDS:
            self.folder.set_state(self.state)
            self.reported_at = time.monotonic()

    def wants_checkpoint(self) -> bool:
        return bool(self.signals) or self.must_stop()

    def at_safe_point(self) -> None:
        if self.must_stop():
            raise _Stop
        self.signals.discard(signal.SIGTERM)

    def requeue_if_asked(self) -> None:
        if self.parent is None and signal.SIGUSR2 in self.signals:
            self.requeue(signal.SIGUSR2, None)
