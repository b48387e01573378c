"""`tables`: write both papers' tables and figures, from the runs in an output folder or from a `runs.csv`."""

from collections.abc import Sequence
from pathlib import Path

from inherited_learned.cli.common import existing_output_dir, has_runs, no_runs, output_option, read_options
from inherited_learned.errors import counted
from inherited_learned.runs.storage.folder import output_dir_of
from inherited_learned.runs.tracking.publish import publish

_PUBLISHED = Path("docs", "results", "runs.csv")
_OWN = {"graph": ("mazes", "own_mazes.md"), "choices": ("choices", "own_choices.md")}


def main(words: Sequence[str]) -> int:
    """Returns the exit status."""
    options = read_options(words, output_dir="outputs", runs="")
    output_dir, given = output_dir_of(options["output_dir"]), options["runs"].removesuffix("+local")
    if not words and not has_runs(output_dir) and _PUBLISHED.is_file():
        given = "published"
    results, origin = [], ""
    if not given or options["runs"].endswith("+local"):
        from inherited_learned.runs.tracking.collect import collect

        publish(existing_output_dir(options["output_dir"]))
        if not (results := collect(output_dir)):
            raise no_runs(output_dir)

    from inherited_learned.components.catalog import ROOT
    from inherited_learned.reports.papers.pages import write_paper
    from inherited_learned.reports.papers.stored import merged, read_runs

    if given:
        path = ROOT / _PUBLISHED if given == "published" else Path(given).expanduser()
        source = f"the published {_PUBLISHED}" if given == "published" else path.name
        origin = f"Built from {source} and from local runs." if results else f"Built from {source}."
        results = merged(read_runs(path), results)
        print(origin)
    commands = write_paper(results, output_dir / "paper", output_option(output_dir), origin)
    own = [result.params["env"] for result in results if result.params["env"] in _OWN and result.source != "real"]
    if commands and len(own) < len(results):
        print("Some of the papers' cells or figures are missing. This command fills them:", *commands, sep="\n  ")
        if not given:
            print("These tables hold your runs alone. For the project's own results, add runs=published.")
            print(f"For what your own sweep showed, run: inherited-learned summary{output_option(output_dir)}")
    print(f"Built from {counted(len(results), 'run')}: {output_dir / 'paper' / 'README.md'}")
    for env, (what, name) in _OWN.items():
        if env in own:
            print(f"Your own {what} are in {output_dir / 'paper' / name}")
    return 0
