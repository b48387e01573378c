"""See planned runs through to their end, while a thread keeps MLflow up to date."""

import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue

from inherited_learned.errors import InputError, counted
from inherited_learned.runs.config.compose import Request
from inherited_learned.runs.config.identity import Analysis
from inherited_learned.runs.config.settings import section
from inherited_learned.runs.launch import local, slurm
from inherited_learned.runs.launch.names import short_names
from inherited_learned.runs.launch.plan import PlannedRun
from inherited_learned.runs.launch.progress import Display
from inherited_learned.runs.storage.folder import RunFolder
from inherited_learned.runs.storage.status import Status, statuses
from inherited_learned.runs.tracking.publish import try_publish

_PUBLISH_SECONDS = 15


def check_shared(requests: list[Request]) -> None:
    """Refuse a sweep over what holds for a whole command, such as its launcher."""
    first = requests[0]
    for key, value in first.settings.items():
        if key.partition(".")[0] in ("launcher", "output_dir", "force", "dry_run", "device") and any(
            request.settings.get(key) != value for request in requests
        ):
            raise InputError(f"{key} cannot differ within one sweep. Give it one value, or use two commands.")
    if any(request.slurm != first.slurm for request in requests):
        raise InputError("hydra.launcher cannot differ within one sweep. Give each of its keys one value.")


def swept_analyses(planned: list[PlannedRun]) -> dict[RunFolder, tuple[Analysis, ...]]:
    """For each run of which the sweep asks several analyses, those analyses."""
    return {entry.run.folder: entry.run.analyses for entry in planned if len(entry.run.analyses) > 1}


def launch(planned: list[PlannedRun], request: Request, *, quiet: bool = False) -> list[Status]:
    """`request` gives the launcher's settings, which all the runs share. Returns how each run stands at the end."""

    def say(text: str) -> None:
        if not quiet:
            print(text, file=sys.stderr, flush=True)

    runs, launcher = [entry.run for entry in planned], section(request.settings, "launcher")
    output_dir, force = runs[0].folder.output_dir, request.settings["force"]
    on_slurm = request.settings["launcher"] == "slurm"
    if on_slurm:
        slurm.check_slurm(runs, request.slurm)
    else:
        local.check_local(runs)
    if force and (busy := [s for s in statuses([run.folder for run in runs]) if s.phase in ("queued", "running")]):
        raise InputError(f"{busy[0].name} is {busy[0].phase}. Let it finish, or stop it, before force=true.")
    for entry in planned:
        entry.prepare(force=force)
    pending, causes = [run for run in runs if not run.is_done()], dict[Path, str]()
    say(f"{counted(len(runs), 'run')}: {len(runs) - len(pending)} already done, {len(pending)} to do.")
    logs = output_dir / "logs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    if pending and on_slurm:
        ids = slurm.submit(pending, logs, request.slurm)
        arrays = "".join(f", job {name}" for name in sorted({job.partition("_")[0] for job in ids}))
        say(f"Submitted {len(ids)} to Slurm{arrays}; {len(pending) - len(ids)} already queued.")
    names = dict(zip((run.folder for run in runs), short_names([entry.manifest for entry in planned])[0], strict=True))
    with _publishing(output_dir, [run.folder for run in runs]) as changed:
        if pending and (not on_slurm or launcher["wait"]):
            with Display(pending, [names[run.folder] for run in pending], quiet=quiet) as display:

                def tick() -> None:
                    for run in display.update():
                        changed.put(run.folder)

                causes = slurm.wait_for(pending, tick) if on_slurm else local.run_local(pending, logs, tick, **launcher)
    return [
        replace(status, phase="failed", detail=causes[status.folder.path]) if status.folder.path in causes else status
        for status in statuses([run.folder for run in runs])
    ]


@contextmanager
def _publishing(output_dir: Path, folders: list[RunFolder]) -> Iterator[SimpleQueue]:
    """Folders put in the queue are published now and then, and all of them at the end. No failure stops a run."""
    changed: SimpleQueue[RunFolder] = SimpleQueue()
    finished = threading.Event()

    def keep_publishing() -> None:
        while not finished.wait(_PUBLISH_SECONDS):
            if batch := {changed.get() for _ in range(changed.qsize())}:
                try_publish(output_dir, list(batch))

    thread = threading.Thread(target=keep_publishing, daemon=True)
    thread.start()
    try:
        yield changed
    finally:
        finished.set()
        thread.join()
        if problem := try_publish(output_dir, folders):
            print(f"Warning: {problem}", file=sys.stderr, flush=True)
