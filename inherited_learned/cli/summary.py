"""`summary`: what a sweep showed, for any runs. It changes nothing in the run folders."""

import os
from collections.abc import Sequence
from pathlib import Path

from inherited_learned.cli.common import flag_of, print_verdicts, read_options
from inherited_learned.errors import InputError, counted
from inherited_learned.reports.records import RunRecord
from inherited_learned.reports.summary.conditions import sweep_of
from inherited_learned.reports.summary.selection import selected_runs
from inherited_learned.runs.results import results_table

_DEFAULTS = {"output_dir": "outputs", "out": "", "metrics": "", "analyses": "last", "shared": "false"}


def main(words: Sequence[str]) -> int:
    """Any KEY=VALUE that is no option selects runs. Returns the exit status."""
    keys = [word.partition("=")[0] for word in words if "=" in word]
    options = read_options(words, **dict.fromkeys(keys, "") | _DEFAULTS)
    wanted = {"analysis.level" if key == "analysis" else key: options[key] for key in keys if key not in _DEFAULTS}
    output_dir = Path(options["output_dir"]).expanduser().resolve()

    from inherited_learned.reports.table import records_in

    with results_table(output_dir, analyses=options["analyses"], shared=flag_of(options, "shared")) as table:
        runs = selected_runs(records_in(table), wanted)
    folder = _writable(Path(options["out"]).expanduser().resolve() if options["out"] else output_dir / "summary")
    remarks = [f"Selected by {' '.join(f'{key}={value}' for key, value in wanted.items())}."] if wanted else []
    if count := sum(run.folder is None for run in runs):
        remarks.append(f"From other folders, by way of the shared store: {counted(count, 'run')}.")
    if options["analyses"] == "last" and (count := sum(map(_has_other_analyses, runs))):
        remarks.append(
            f"The last analysis of each run is shown. analyses=all adds those of {counted(count, 'run')} before it."
        )

    from inherited_learned.reports.summary.page import PAGE, write_summary

    sweep = sweep_of(runs)
    write_summary(sweep, folder, [name for name in options["metrics"].split(",") if name], remarks)
    done = sum(run.is_done for run in runs)
    varied = ", ".join(sweep.keys) or "nothing but seeds and folds"
    print(f"{counted(len(sweep.conditions), 'condition')} from {counted(done, 'finished run')}. What varies: {varied}.")
    if done < len(runs):
        print(f"Left out as failed, unfinished or damaged: {counted(len(runs) - done, 'run')}. The page lists them.")
    print(*remarks, sep="\n", end="\n" if remarks else "")
    print_verdicts(sweep)
    print(f"The summary is in {folder / PAGE}")
    return 0


def _has_other_analyses(run: RunRecord) -> bool:
    return run.is_done and run.folder is not None and len(list(run.folder.glob("analyses/*/results.json"))) > 1


def _writable(folder: Path) -> Path:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file. Name a folder for the summary with out=DIR.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{nearest} is read-only. Add out=DIR to write the summary elsewhere.")
    return folder
