"""Run or sweep."""

import atexit
import gc
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from inherited_learned.cli.common import output_option, print_statuses, print_verdicts
from inherited_learned.errors import counted
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.storage.status import Status, statuses

if TYPE_CHECKING:
    from inherited_learned.runs.launch.plan import PlannedRun

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def run(overrides: Sequence[str], *, multirun: bool, dry_run: bool, config_dir: Path | None) -> int:
    """Returns the exit status."""
    # Importing PyTorch makes objects that all last, so searching them for garbage, as it loads and at exit, is wasted.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    requests = compose(overrides, multirun=multirun, config_dir=config_dir)

    from inherited_learned.runs.launch.plan import plan
    from inherited_learned.runs.launch.sweep import check_shared, launch, swept_analyses

    check_shared(requests)
    planned, settings = plan(requests), requests[0].settings
    if any(entry.manifest.data_source == "custom" and entry.manifest.params["env"] == "tree" for entry in planned):
        _say("Note: these are not exactly the published bouts, so runs and tables mark them as custom data.")
    if dry_run or settings["dry_run"]:
        started = {s.folder: s.phase for s in statuses([e.run.folder for e in planned if e.run.folder.exists()])}
        done = [entry.run.is_done() and not settings["force"] for entry in planned]
        for entry, is_done in zip(planned, done, strict=True):
            phase = None if settings["force"] else started.get(entry.run.folder)
            verdict = "would run" if phase is None else phase if phase in ("queued", "running") else "would resume"
            print(f"{'done' if is_done else verdict:<13}{entry.run.name}")
        count = counted(len(planned), "run")
        print(f"\n{count}: {sum(done)} done, {len(done) - sum(done)} to do. Nothing was started.")
        return 0
    left_running = settings["launcher"] == "slurm" and not settings["launcher.wait"]
    where = output_option(planned[0].run.folder.output_dir)
    try:
        ended = launch(planned, requests[0])
    except KeyboardInterrupt:
        if settings["launcher"] == "slurm":
            _say(f"\nThe jobs stay in Slurm's queue: see `inherited-learned status{where}`, or end them with scancel.")
        raise
    _print_ending(planned, ended)
    analyses = " analyses=all" if swept_analyses(planned) else ""
    verb = f"status{where}" if left_running else f"summary{where}{analyses}"
    print(f"\nNext: inherited-learned {verb}\n(`tables` gives the papers' tables, and `ui` opens MLflow.)")
    fine = ("done", "queued", "running") if left_running else ("done",)
    return 0 if all(status.phase in fine for status in ended) else 1


def _print_ending(planned: "list[PlannedRun]", ended: list[Status]) -> None:
    from inherited_learned.reports.summary.conditions import sweep_of
    from inherited_learned.runs.launch.names import short_names
    from inherited_learned.runs.launch.sweep import swept_analyses
    from inherited_learned.runs.records import records_of

    names, shared = short_names([entry.manifest for entry in planned])
    if shared:
        print(f"All runs: {shared}")
    print_statuses(ended, names)
    trainings = [status.folder.training() for status in ended if status.phase == "done"]
    if devices := Counter(training.provenance.get("device", "cpu") for training in trainings if training):
        counts = ", ".join(f"{count} on {device}" for device, count in sorted(devices.items()))
        print(f"Where they were trained: {counts}.")
    print_verdicts(sweep_of(records_of(ended, swept_analyses(planned))))


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
