"""`status`: list the runs, and publish what MLflow lacks."""

import sys
from collections.abc import Sequence

from inherited_learned.cli.common import no_runs, print_statuses, read_options
from inherited_learned.runs.storage.folder import is_read_only, output_dir_of, run_folders
from inherited_learned.runs.storage.status import statuses
from inherited_learned.runs.tracking.publish import bring_up_to_date


def main(words: Sequence[str]) -> int:
    """Returns the exit status."""
    output_dir = output_dir_of(read_options(words, output_dir="outputs")["output_dir"])
    folders = run_folders(output_dir)
    if not folders:
        print(no_runs(output_dir))
        return 0
    print_statuses(statuses(folders))
    sys.stdout.flush()
    if is_read_only(output_dir):
        print("This folder is read-only, so MLflow was left as it is.")
        return 0
    outcome = bring_up_to_date(output_dir)
    for problem in outcome.problems:
        print(f"Warning: {problem}", file=sys.stderr)
    rest = " for all other runs" if outcome.problems else ""
    print(f"MLflow is up to date{rest} ({outcome.changed} runs published or corrected).")
    return 0
