"""Do one run's work in its folder: train, then analyse. Whatever is already stored there is not done again."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import suppress
from functools import partial
from typing import Protocol

import numpy as np
import torch

from inherited_learned.auditing.threads import thread_pool
from inherited_learned.data.files import pack_arrays, write_bytes
from inherited_learned.errors import InputError, describe
from inherited_learned.runs.config.identity import Analysis, fingerprint, steps_in
from inherited_learned.runs.launch.device import choose_device
from inherited_learned.runs.launch.own_steps import run_step
from inherited_learned.runs.launch.resources import Threads
from inherited_learned.runs.launch.run import Run
from inherited_learned.runs.load import StoredRun
from inherited_learned.runs.storage.folder import ANALYSIS_FILES, Results, RunFolder
from inherited_learned.runs.storage.migrations import discard_failed_audit
from inherited_learned.runs.storage.notes import Timing
from inherited_learned.runs.storage.provenance import provenance
from inherited_learned.runs.storage.stages import cached
from inherited_learned.training.checkpoints import DamagedCheckpoint, load_checkpoint, save_checkpoint
from inherited_learned.training.loop import one_thread

log = logging.getLogger(__name__)


class Monitor(Protocol):
    """How a run tells of its progress, and learns that it must stop."""

    def report(self, progress: float, detail: str) -> None:
        """`progress` runs from 0 to 1."""

    def wants_checkpoint(self) -> bool:
        """Whether a signal is waiting for the work so far to be saved."""

    def at_safe_point(self) -> None:
        """Called when nothing is unsaved. May raise to end the run."""


def execute(run: Run, monitor: Monitor, threads: Threads) -> None:
    """The caller holds the run's lock."""
    run.require_unchanged()
    save_timing = _start_timing(run.folder)
    try:
        with one_thread():
            _train_and_analyse(run, monitor, threads, save_timing)
    finally:
        with suppress(OSError):  # which must not hide why the run ended
            save_timing()


def _start_timing(folder: RunFolder) -> Callable[[], None]:
    """Returns what adds the time from now on to the folder's record."""
    earlier, began = Timing.of(folder) or Timing(time.time(), 0.0), time.monotonic()
    earlier.save(folder)
    return lambda: Timing(earlier.started, earlier.seconds + time.monotonic() - began).save(folder)


def _train_and_analyse(run: Run, monitor: Monitor, threads: Threads, save_timing: Callable[[], None]) -> None:
    stored = StoredRun(run.folder, trust_code=True)
    share = 0.5 if any(analysis.reaches("probes") for analysis in run.analyses) else 0.95
    each = (1 - share) / len(run.analyses)
    if run.folder.training() is None:
        _train_where_it_can(run, stored, partial(_train, run, stored, monitor, share, save_timing))
    for number, analysis in enumerate(run.analyses):

        def report(done: float, detail: str, start: float = share + number * each) -> None:
            monitor.report(start + each * done, detail)
            monitor.at_safe_point()

        if not run.has(analysis):
            _analyse(run, stored, _at_level_reached(run.folder, analysis), threads, report)
    run.folder.make_current(run.analyses[-1])


def _at_level_reached(folder: RunFolder, analysis: Analysis) -> Analysis:
    """Making a lost figure again must not replace the results of a higher level with those of a lower one."""
    with suppress(InputError):
        if (results := folder.results(analysis)) and results.analysis.covers(analysis):
            return results.analysis
    return analysis


def _train_where_it_can(run: Run, stored: StoredRun, train_on: Callable[[torch.device], None]) -> None:
    """If `auto` took a GPU that turns out too small, too old or unfit for a user's core, the CPU takes over."""
    model = stored.kind.untrained(stored.params["seed"])
    device, reason = choose_device(run.device, model, cpu_reason=stored.kind.cpu_reason(model))
    log.info("training on %s (%s)", device, reason)
    try:
        train_on(device)
    except (RuntimeError, TypeError, AssertionError) as error:  # as PyTorch reports these
        if run.device != "auto" or device.type == "cpu":
            raise
        log.warning("training on cpu, since %s could not (%s)", device, describe(error))
        train_on(torch.device("cpu"))


def _train(
    run: Run, stored: StoredRun, monitor: Monitor, share: float, save_timing: Callable[[], None], device: torch.device
) -> None:
    folder, task, total = run.folder, stored.kind, stored.epochs
    model = task.untrained(stored.params["seed"])
    resumed = _last_checkpoint(folder)
    if resumed is None:
        save_checkpoint(folder.checkpoint("untrained"), model.state_dict())
    optimizer, curves = task.optimizer(model.to(device)), []
    if resumed is not None:
        model.load_state_dict(resumed["model"])
        optimizer.load_state_dict(resumed["optimizer"])
        curves = resumed["curves"]
        log.info("resuming after epoch %d", len(curves))
    saved_at = time.monotonic()
    for metrics in task.train(model, optimizer, curves):
        curves.append({**metrics, "time": time.time()})
        shown = ", ".join(f"{name} {metrics[name]:.4f}" for name in metrics if name != "train/lr")
        log.info("epoch %d/%d: %s", len(curves), total, shown)
        monitor.report(share * len(curves) / total, f"epoch {len(curves)}/{total}")
        if len(curves) in stored.kept_epochs[:-1]:
            save_checkpoint(folder.checkpoint(f"epoch-{len(curves)}"), model.state_dict())
        if monitor.wants_checkpoint() or time.monotonic() - saved_at >= run.checkpoint_seconds:
            if folder.checkpoint("resume").exists():
                folder.checkpoint("resume").replace(folder.checkpoint("resume-previous"))
            content = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "curves": curves}
            save_checkpoint(folder.checkpoint("resume"), content)
            folder.write("curves.json", curves)
            save_timing()
            saved_at = time.monotonic()
            monitor.at_safe_point()
    save_checkpoint(folder.checkpoint("trained"), model.cpu().state_dict())
    folder.write("curves.json", curves)
    last = curves[-1].items() if curves else ()
    final = task.summary(model) | {name: value for name, value in last if name.startswith("val/")}
    final["model/parameters"] = sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad)
    folder.write("training.json", {"metrics": final, "provenance": {**provenance(), "device": device.type}})
    for name in ("resume", "resume-previous"):
        folder.checkpoint(name).unlink(missing_ok=True)


def _last_checkpoint(folder: RunFolder) -> dict | None:
    for path in (folder.checkpoint("resume"), folder.checkpoint("resume-previous")):
        if path.exists():
            try:
                return load_checkpoint(path)
            except DamagedCheckpoint:
                log.warning("%s is damaged, so the epochs that only it held will be repeated", path.name)
    return None


def _analyse(
    run: Run, stored: StoredRun, analysis: Analysis, threads: Threads, report: Callable[[float, str], None]
) -> None:
    run.require_unchanged()  # training may have taken hours
    folder, steps = run.folder, stored.kind.steps(analysis)
    home = folder.analysis_folder(analysis)
    discard_failed_audit(folder, analysis)
    # Each step computes on one thread, so running several at once changes no result.
    large = thread_pool(threads.large)
    small = thread_pool(threads.total - threads.large) if threads.total > threads.large else large
    try:
        futures = [
            (large if stored.kind.is_large(name) else small).submit(cached, step, folder.step_file(analysis, name))
            for name, step in steps.items()
        ]
        pending = set(futures)
        while pending:
            running = ", ".join(name for name, future in zip(steps, futures, strict=True) if future.running())
            done = len(steps) - len(pending)
            report(done / len(steps), f"analysis {done}/{len(steps)} {running}".rstrip())
            finished, pending = wait(pending, timeout=0.2, return_when=FIRST_COMPLETED)
            for future in finished:
                future.result()
    finally:
        for pool in (large, small):
            pool.shutdown(wait=False, cancel_futures=True)
    metrics, arrays = folder.read("training.json")["metrics"], dict[str, np.ndarray]()
    found = [future.result() for future in futures]
    for own in steps_in(analysis.steps):  # one at a time, since a user's code may keep global state
        report(1.0, f"step {own.name}")
        run.require_unchanged()
        stage = partial(run_step, own, stored, analysis.settings["seed"])
        found.append(cached(stage, folder.step_file(analysis, f"{own.name}-{fingerprint(own.settings())}")))
    for findings in found:
        metrics |= findings.metrics
        arrays |= findings.arrays
    for name in arrays.keys() & ANALYSIS_FILES:
        write_bytes(home / name, arrays.pop(name).tobytes())
    write_bytes(home / "arrays.npz", pack_arrays(arrays))
    for name, image in stored.kind.figures(metrics, arrays).items():
        write_bytes(home / "figures" / f"{name}.png", image)
    folder.save_results(Results(analysis, metrics, provenance()))
