"""`tables`: write the paper's tables and figures from the stored runs."""

from collections.abc import Sequence

from inherited_learned.cli.common import existing_output_dir, no_runs, output_option, read_options
from inherited_learned.runs.publish import publish


def main(words: Sequence[str]) -> int:
    output_dir = existing_output_dir(read_options(words, output_dir="outputs")["output_dir"])

    from inherited_learned.reports.paper import write_paper
    from inherited_learned.runs.collect import collect

    publish(output_dir)
    results = collect(output_dir)
    if not results:
        raise no_runs(output_dir)
    commands = write_paper(results, output_dir / "paper", output_option(output_dir))
    print(f"Built from {len(results)} run{'s' * (len(results) != 1)}: {output_dir / 'paper' / 'README.md'}")
    if any(result.params["env"] == "graph" for result in results):
        print(f"Your own mazes are in {output_dir / 'paper' / 'own_mazes.md'}")
    if commands:
        print("Some of the paper's cells or figures are missing. These commands fill them:", *commands, sep="\n  ")
    return 0
