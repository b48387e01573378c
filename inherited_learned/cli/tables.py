"""`tables`: write both papers' tables and figures, from the runs in an output folder or from a `runs.csv`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from inherited_learned.cli.common import flag_of, no_runs, output_option, read_options
from inherited_learned.errors import counted
from inherited_learned.runs.results import results_table
from inherited_learned.runs.storage.folder import output_dir_of, run_folders

if TYPE_CHECKING:
    from pandas import DataFrame

_PUBLISHED = Path("docs", "results", "runs.csv")
_OWN = {"graph": ("mazes", "own_mazes.md"), "choices": ("choices", "own_choices.md")}


def main(words: Sequence[str]) -> int:
    """Returns the exit status."""
    options = read_options(words, output_dir="outputs", runs="", shared="false")
    output_dir, given = output_dir_of(options["output_dir"]), options["runs"].removesuffix("+local")
    shared, has_runs = flag_of(options, "shared"), bool(run_folders(output_dir))
    if not words and not has_runs and _PUBLISHED.is_file():
        given = "published"
    if given and not options["runs"].endswith("+local") and not shared:
        _write(None, given, output_dir, shared=False)
        return 0
    if not (has_runs or shared):
        raise no_runs(output_dir)
    with results_table(output_dir, shared=shared) as table:
        if not (table["state"] == "done").any():
            raise no_runs(output_dir)
        _write(table, given, output_dir, shared=shared)
    return 0


def _write(table: "DataFrame | None", given: str, output_dir: Path, *, shared: bool) -> None:
    """From the local `table`, from the `given` file of results, or from both."""
    from inherited_learned.components.catalog import ROOT
    from inherited_learned.papers.pages import write_paper
    from inherited_learned.papers.stored import read_runs
    from inherited_learned.reports.table import joined_tables

    sources = [] if table is None else ["local runs"]
    if table is not None and (unfinished := int((table["state"] != "done").sum())):
        print(f"Left out as failed, unfinished or damaged: {counted(unfinished, 'run')}.")
    if shared:
        sources.append("other folders' runs in the shared store")
    if given:
        stored = read_runs(ROOT / _PUBLISHED if given == "published" else Path(given).expanduser())
        table = stored if table is None else joined_tables(stored, table)
        sources.insert(0, f"the published {_PUBLISHED}" if given == "published" else Path(given).name)
    assert table is not None
    origin = f"Built from {' and from '.join(sources)}." if given or shared else ""
    if origin:
        print(origin)
    done = table[table["state"] == "done"]
    commands = write_paper(done, output_dir / "paper", output_option(output_dir), origin)
    own = done.loc[done["env"].isin(_OWN) & (done["data.source"] != "real"), "env"].tolist()
    if commands and len(own) < len(done):
        print("Some of the papers' cells or figures are missing. This command fills them:", *commands, sep="\n  ")
        if not origin:
            print("These tables hold your runs alone. For the project's own results, add runs=published.")
            print(f"For what your own sweep showed, run: inherited-learned summary{output_option(output_dir)}")
    print(f"Built from {counted(len(done), 'run')}: {output_dir / 'paper' / 'README.md'}")
    for env, (what, name) in _OWN.items():
        if env in own:
            print(f"Your own {what} are in {output_dir / 'paper' / name}")
