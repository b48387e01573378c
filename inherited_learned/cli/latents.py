"""`latents`: a choice task's trials with the network's latents, its participants' embeddings, or matching latents."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from inherited_learned.cli.common import read_options
from inherited_learned.data.files import write_bytes
from inherited_learned.errors import InputError, counted, suggest

if TYPE_CHECKING:
    from inherited_learned.runs.load import StoredRun

_FILES = {"trials": "latents.tsv", "embeddings": "embeddings.tsv", "matches": "matches.tsv"}
_OWN_OPTIONS = {"against": "embeddings", "threshold": "matches"}


def main(words: Sequence[str]) -> int:
    """Returns the exit status."""
    sources = [word for word in words if "=" not in word or Path(word).exists()]
    defaults = {"table": "trials", "out": "", "against": "", "threshold": "", "output_dir": "outputs"}
    options = read_options([word for word in words if word not in sources], **defaults, trust_code="false")
    if (table := options["table"]) not in _FILES:
        raise InputError(f"There is no table={table}. {suggest(table, _FILES)}")
    for key, owner in _OWN_OPTIONS.items():
        if options[key] and table != owner:
            raise InputError(f"{key}= goes with table={owner}. Add that, or drop it.")
    if not sources or (len(sources) > 1 and table != "matches"):
        raise InputError("Name one run's folder, or a part of its name. Only table=matches takes several.")
    target = Path(options["out"] or _FILES[table]).expanduser()
    for path in [target, _figure_beside(target)] if table == "embeddings" else [target]:
        if path.exists():
            raise InputError(f"{path} exists already. Remove it, or name another with out=FILE.tsv.")

    from inherited_learned.runs.load import load_run
    from inherited_learned.tasks.choices.latent_table import to_tsv

    output_dir, trust_code = options["output_dir"], options["trust_code"].lower() == "true"
    if table == "matches":
        folders = dict.fromkeys(folder for source in sources for folder in _folders(source, output_dir))
        runs = [load_run(folder, trust_code=trust_code) for folder in folders]
        _write_matches(runs, _threshold(options["threshold"] or "0.8"), target)
        return 0
    run = load_run(sources[0], output_dir=output_dir, trust_code=trust_code)
    if table == "embeddings":
        _write_embeddings(run, options["against"], target)
        return 0
    trials = run.latents()
    write_bytes(target, to_tsv(trials))
    print(f"Wrote {len(trials):,} trials of {run.name} to {target}")
    return 0


def _figure_beside(target: Path) -> Path:
    return target.with_name(f"{target.name.removesuffix('.tsv')}.png")


def _folders(source: str, output_dir: str) -> list[Path]:
    from inherited_learned.runs.storage.folder import run_folders

    if (path := Path(source).expanduser()).is_dir():
        return [path.resolve()]
    found = [each.path.resolve() for each in run_folders(Path(output_dir).expanduser()) if source in each.path.name]
    if not found:
        raise InputError(f"No run in {output_dir} matches {source!r}. Name a run's folder, or a part of its name.")
    return found


def _threshold(text: str) -> float:
    from inherited_learned.data.cells import number

    value = number(text, ".")
    if value is None or not 0 < value < 1:
        raise InputError(f"threshold={text} will not do: it must be a correlation between 0 and 1, such as 0.8.")
    return value


def _write_matches(runs: Sequence["StoredRun"], least: float, target: Path) -> None:
    from inherited_learned.tasks.choices.latent_matches import latent_matches
    from inherited_learned.tasks.choices.latent_table import to_tsv

    matches = latent_matches(runs, least)
    write_bytes(target, to_tsv(matches))
    sets = matches.drop_duplicates("set")
    for row in sets[sets.runs > 1].itertuples():
        print(f"Set {row.set}, in {row.runs} of {len(runs)} runs: {row.follows}")
    print(
        f"Of {counted(len(sets), 'set')} of latents, {sets.recurs.sum()} in most runs and {(sets.runs == 1).sum()} in "
        f"only one. Wrote them to {target}"
    )


def _write_embeddings(run: "StoredRun", against: str, target: Path) -> None:
    from inherited_learned.auditing.report.style import image_of
    from inherited_learned.models.disrnn import DisRNN
    from inherited_learned.tasks.choices.figures.individuals import embedding_figure, embedding_table
    from inherited_learned.tasks.choices.latent_table import to_tsv
    from inherited_learned.tasks.choices.study.individuals import individuals

    model = run.model()
    if not (isinstance(model, DisRNN) and model.subjects):
        raise InputError(f"{run.name} has no embeddings. Train a DisRNN with architecture.subject_size=2.")
    if against and against not in (traits := run.task.traits):
        hint = suggest(against, traits) if traits else "Name it in env.keep when you train."
        raise InputError(f"against={against} is not a kept column with one value for each participant. {hint}")
    found = individuals(run.task, model)
    table, figure = embedding_table(found.arrays), embedding_figure(run.name, found.metrics, found.arrays, against)
    write_bytes(target, to_tsv(table))
    write_bytes(_figure_beside(target), image_of(figure, "png"))
    print(f"Wrote {counted(len(table), 'participant')} of {run.name} to {target} and {_figure_beside(target)}")
