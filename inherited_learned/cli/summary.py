"""`summary`: what a sweep showed, for any runs. It reads the run folders alone, and changes nothing in them."""

import os
from collections.abc import Sequence
from pathlib import Path

from inherited_learned.cli.common import print_verdicts, read_options
from inherited_learned.errors import InputError, counted
from inherited_learned.reports.summary.conditions import sweep_of
from inherited_learned.reports.summary.selection import selected_runs
from inherited_learned.runs.frames import statuses_in
from inherited_learned.runs.records import records_of, stored_analyses

_DEFAULTS = {"output_dir": "outputs", "out": "", "metrics": "", "analyses": "last"}


def main(words: Sequence[str]) -> int:
    """Any KEY=VALUE that is no option selects runs. Returns the exit status."""
    keys = [word.partition("=")[0] for word in words if "=" in word]
    options = read_options(words, **dict.fromkeys(keys, "") | _DEFAULTS)
    wanted = {"analysis.level" if key == "analysis" else key: options[key] for key in keys if key not in _DEFAULTS}
    if options["analyses"] not in ("last", "all"):
        raise InputError(f"analyses={options['analyses']} will not do: it must be last or all.")
    output_dir = Path(options["output_dir"]).expanduser().resolve()
    found = statuses_in(output_dir)
    folder = _writable(Path(options["out"]).expanduser().resolve() if options["out"] else output_dir / "summary")
    several = stored_analyses(found)
    runs = selected_runs(records_of(found, several if options["analyses"] == "all" else {}), wanted)
    remarks = [f"Selected by {' '.join(f'{key}={value}' for key, value in wanted.items())}."] if wanted else []
    if options["analyses"] == "last" and (count := len({run.folder for run in runs} & {each.path for each in several})):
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


def _writable(folder: Path) -> Path:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file. Name a folder for the summary with out=DIR.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{nearest} is read-only. Add out=DIR to write the summary elsewhere.")
    return folder
