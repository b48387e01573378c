"""What the verbs share: reading their options, and printing how runs stand."""

import os
import shlex
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.cells import cell_len

from inherited_learned.errors import InputError, suggest
from inherited_learned.runs.storage.folder import PHASES, output_dir_of
from inherited_learned.runs.storage.status import Status

if TYPE_CHECKING:
    from inherited_learned.reports.summary.conditions import Sweep

_MOST_VERDICTS = 60
_SUMMARY = {  # each heading takes two lines
    "val/score": ("task", "score"),
    "val/return": ("mean", "return"),
    "val/r2": ("R²", "trained"),
    "val/loss": ("held-out", "loss"),
    "train/updates_to_criterion": ("updates to", "criterion"),
    "val/ll_bits": ("LL, bits", "trained"),
    "reference/memoryless/ll_bits": ("LL, bits", "memoryless"),
    "val/likelihood": ("likelihood", "trained"),
    "reference/agent/likelihood": ("likelihood", "the agent"),
    "reference/cognitive/likelihood": ("likelihood", "cognitive model"),
    "disrnn/open_latents": ("open", "latents"),
    "val/junction_accuracy": ("junction", "trained"),
    "val/position_error_m": ("position", "error, m"),
    "gridness/mean/untrained/share": ("grid-like share", "untrained"),
    "gridness/mean/trained/share": ("grid-like share", "trained"),
    "pc1_rho/untrained": ("PC1 rho", "untrained"),
    "pc1_rho/trained": ("PC1 rho", "trained"),
    "probe/node/untrained": ("node probe", "untrained"),
    "probe/node/trained": ("node probe", "trained"),
}


def read_options(words: Sequence[str], **defaults: str) -> dict[str, str]:
    """A verb's KEY=VALUE words, over its defaults."""
    chosen = dict(defaults)
    for word in words:
        key, equals, value = word.partition("=")
        if key not in defaults or not equals or not value:
            hint = suggest(key, [f"{name}=..." for name in defaults]) if defaults else "This verb takes no options."
            raise InputError(f"Cannot use {word!r} here. {hint}")
        chosen[key] = value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" else value
    return chosen


def flag_of(options: dict[str, str], key: str) -> bool:
    """The value of an option that is true or false."""
    if options[key].lower() not in ("true", "false"):
        raise InputError(f"{key}={options[key]} will not do: it must be true or false.")
    return options[key].lower() == "true"


def has_runs(output_dir: Path) -> bool:
    """With a tracking server there may be runs to read although none was made here."""
    return bool(os.environ.get("MLFLOW_TRACKING_URI")) or any(
        (output_dir / name).exists() for name in ("mlflow.db", "runs")
    )


def existing_output_dir(text: str) -> Path:
    """Refuses one that has no runs."""
    if not has_runs(output_dir := output_dir_of(text)):
        raise no_runs(output_dir)
    return output_dir


def no_runs(output_dir: Path) -> InputError:
    """The error that says how to make some."""
    where = output_option(output_dir)
    return InputError(
        f"There are no finished runs in {output_dir}. Make some with `make run`, that is\n"
        f"  python -m inherited_learned env=radial encoding=random -m seed=0,1,2,3,4{where}\n"
        "or make all of the papers' with `make paper`. `tables runs=published` needs none."
    )


def output_option(output_dir: Path) -> str:
    """What to add to a command so that it uses this folder."""
    if output_dir == Path("outputs").resolve():
        return ""
    near = output_dir.is_relative_to(Path.cwd())
    return f" output_dir={shlex.quote(str(output_dir.relative_to(Path.cwd()) if near else output_dir))}"


def print_statuses(found: Sequence[Status], names: Sequence[str] = ()) -> None:
    """A table of the runs with their main metrics, and then why any failed. `names` replace their full names."""
    names = names or [status.name for status in found]
    measured = [status.results.metrics if status.results else {} for status in found]
    shown = [name for name in _SUMMARY if any(_cell(metrics, name) for metrics in measured)]
    rows = [list(line) for line in zip(("", "run"), ("", "state"), *(_SUMMARY[name] for name in shown), strict=True)]
    for name, status, metrics in zip(names, found, measured, strict=True):
        rows.append([name, status.phase, *(_cell(metrics, metric) for metric in shown)])
    remarks = [f"  ({status.detail})" if status.detail and status.phase != "failed" else "" for status in found]
    for line, remark in zip(_aligned(rows), ["", "", *remarks], strict=True):
        print(line + remark)
    if "val/ll_bits" in shown:
        print("LL is the log-likelihood of a held-out action: 0 is perfect, and lower is worse.")
    if "reference/memoryless/ll_bits" in shown:
        print("Memoryless is a look-up table of the current observation.")
    if "pc1_rho/trained" in shown:
        print("PC1 rho is the first principal component's correlation with distance from the start.")
    if shown and any(status.manifest and status.manifest.params.get("env.folds") for status in found):
        print("A run of a cross-validation is scored on one fold alone. `summary` puts the folds together.")
    for name, status in zip(names, found, strict=True):
        if status.phase == "failed":
            print(f"\nFailed: {name}\n  {status.detail}" + (f"\n  log: {status.log}" if status.log else ""))
    counts = Counter(status.phase for status in found)
    print("\n" + ", ".join(f"{counts[phase]} {phase}" for phase in PHASES) + ".")


def _cell(metrics: Mapping[str, float], name: str) -> str:
    if name == "train/updates_to_criterion" and "train/met_criterion" in metrics:
        return f"{metrics[name]:.0f}" if name in metrics else "never met"
    if name == "val/loss" and "val/r2" in metrics:
        return ""
    return f"{metrics[name]:.3f}" if name in metrics else ""


def print_verdicts(sweep: "Sweep") -> None:
    """For each label and statistic, how many of each condition's runs got each verdict."""
    rows = []
    for audited in sweep.audited:
        for condition in sweep.conditions:
            if tally := condition.tally(audited):
                remarks = filter(
                    None,
                    [
                        *sweep.own_marks(condition),
                        condition.beside_matched(audited),
                        condition.changed_by_noise(audited),
                    ],
                )
                uses = f"used: {answers}" if (answers := condition.use_tally(audited)) else ""
                rows.append([audited.name, condition.label(), tally, uses, "; ".join(remarks)])
    if rows:
        marks = f" ({', '.join(sweep.shared_marks)})" if sweep.shared_marks else ""
        print(f"\nVerdicts, counted over runs{marks}:", *_aligned(rows[:_MOST_VERDICTS]), sep="\n  ")
        if len(rows) > _MOST_VERDICTS:
            print(f"  and {len(rows) - _MOST_VERDICTS} more, in the summary")
        if sweep.side_effects:
            print(f"Through their options' defaults, these also differ in {', '.join(sweep.side_effects)}.")
    for condition in sweep.conditions:
        where = f" with {_printable(condition.label())}" if condition.label() else ""
        if condition.unskilled:
            print(f"Warning{where}: {condition.unskilled}. It does no better than a constant output.")
        if condition.overfitted:
            print(
                f"Warning{where}: {condition.overfitted}, with a held-out likelihood far below that in training. Give "
                "more trials, or see 'Too few trials' in the manual."
            )


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """In columns, by the width that a terminal gives each cell."""
    rows = [[_printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True) if width]
        lines.append("  ".join(cells).rstrip())
    return lines


def _printable(text: str) -> str:
    """A user's name stays as it is, but for the signs that a terminal would obey, which are spelled out."""
    return "".join(ascii(sign)[1:-1] if unicodedata.category(sign) in ("Cc", "Cs") else sign for sign in text)
