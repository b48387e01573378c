"""`latents`: a choice task's trials with the network's latents, for use as regressors."""

from collections.abc import Sequence
from pathlib import Path

from inherited_learned.cli.common import read_options
from inherited_learned.data.files import write_bytes
from inherited_learned.errors import InputError


def main(words: Sequence[str]) -> int:
    """Returns the exit status."""
    sources = [word for word in words if "=" not in word or Path(word).exists()]
    options = read_options(
        [word for word in words if word not in sources], out="latents.tsv", output_dir="outputs", trust_code="false"
    )
    if len(sources) != 1:
        raise InputError("Name one run's folder, or a part of its name.")
    if (target := Path(options["out"]).expanduser()).exists():
        raise InputError(f"{target} exists already. Remove it, or name another with out=FILE.tsv.")

    from inherited_learned.reports.latent_table import to_tsv
    from inherited_learned.runs.load import load_run

    run = load_run(sources[0], output_dir=options["output_dir"], trust_code=options["trust_code"].lower() == "true")
    table = run.latents()
    write_bytes(target, to_tsv(table))
    print(f"Wrote {len(table):,} trials of {run.name} to {target}")
    return 0
