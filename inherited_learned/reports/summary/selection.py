"""Which runs, and which of their metrics, a summary is of."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from inherited_learned.errors import InputError, suggest
from inherited_learned.reports.keys import is_number, text_of
from inherited_learned.reports.records import RunRecord

_MAIN_METRICS = {  # with what the page says of each
    "val/score": "is the task's own score on held-out episodes",
    "val/return": "is the mean summed reward of the validation episodes",
    "val/r2": "is the share of the held-out targets' weighted variance that the outputs explain",
    "val/loss": "",
    "train/updates_to_criterion": "counts the updates until the criterion was met, in the runs that met it",
    "val/likelihood": "is the geometric mean of the probabilities of the held-out choices",
    "val/ll_bits": "is the mean log2 probability of the held-out actions, so higher is better",
    "val/accuracy": "is the share of held-out actions that were the network's first choice",
    "val/junction_accuracy": "",
    "val/position_error_m": "",
    "disrnn/open_latents": "counts the latents that carry information",
    "step/*": "",
    "probe/node/untrained": "",
    "probe/node/trained": "is the accuracy with which a linear probe reads the maze's node from the states",
    "pc1_rho/untrained": "",
    "pc1_rho/trained": "is the correlation of the states' first principal component with distance from the start",
    "gridness/mean/untrained/share": "",
    "gridness/mean/trained/share": "is the share of units that are grid-like",
    "reference/memoryless/ll_bits": "is what a table of the current observation scores",
    "reference/agent/likelihood": "is what the agent that made the choices scores",
    "reference/cognitive/likelihood": "is what the fitted cognitive model scores",
    "reference/best_baseline/likelihood": "is what the baseline that fits the training data best scores",
    "baseline/*/pooled/likelihood": "",
}
MOST_METRICS = 100
_MOST_LISTED = 12


def selected_runs(runs: Sequence[RunRecord], wanted: Mapping[str, str]) -> list[RunRecord]:
    """Those that have, for each key, one of its comma-separated values.

    A run that cannot be told to differ is kept, so that no failed or damaged run is hidden.
    """
    for key, text in wanted.items():
        seen = dict.fromkeys(text_of(run.settings[key]) for run in runs if key in run.settings)
        if not seen:
            keys = {
                "output_dir",
                "out",
                "metrics",
                "analyses",
                "shared",
                *(name for run in runs for name in run.settings),
            }
            raise InputError(f"{key} is no option of `summary`, and no run has that key. {suggest(key, keys)}")
        values = [text] if text in seen else text.split(",")
        for value in values:
            if not any(key in run.settings and _matches(run.settings[key], value) for run in runs):
                raise InputError(f"No selected run has {key}={value}. They have: {', '.join([*seen][:_MOST_LISTED])}.")
        runs = [
            run
            for run in runs
            if any(_matches(run.settings.get(key), value) for value in values)
            or not run.settings
            or (key.startswith("analysis.") and not run.is_done)
        ]
    return list(runs)


def _matches(setting: Any, typed: str) -> bool:
    if is_number(setting):
        with suppress(ValueError):
            return setting == float(typed)
    return text_of(setting) == typed or (not isinstance(setting, str) and text_of(setting).replace(" ", "") == typed)


def selected_metrics(runs: Sequence[RunRecord], patterns: Sequence[str] = ()) -> list[str]:
    """The metrics that match, where `*` stands for anything. With no patterns, the main ones of each kind of task."""
    names = dict.fromkeys(name for run in runs for name in run.metrics)
    found: dict[str, None] = {}
    for pattern in patterns or _MAIN_METRICS:
        matching = [name for name in names if fnmatchcase(name, pattern)]
        if patterns and names and not matching:
            hint = suggest(pattern, names)
            hint = hint if len(hint) < 200 else f"Their names begin with {', '.join(_families(names))}."
            raise InputError(f"No finished run has a metric {pattern}. {hint}")
        found |= dict.fromkeys(matching)
    if not patterns and all("val/likelihood" in run.metrics for run in runs if run.is_done):
        found.pop("val/ll_bits", None)  # its logarithm
    if not patterns and all("val/r2" in run.metrics for run in runs if "val/loss" in run.metrics):
        found.pop("val/loss", None)
    if patterns and len(found) > MOST_METRICS:
        raise InputError(
            f"metrics={','.join(patterns)} matches {len(found)} metrics, and a summary shows at most {MOST_METRICS}. "
            "Name fewer. Every summary's by_run.csv has them all."
        )
    return list(found)


def meanings_of(metrics: Sequence[str]) -> list[str]:
    """A sentence for each that is one of our main ones."""
    return [f"{name} {_MAIN_METRICS[name]}." for name in metrics if _MAIN_METRICS.get(name)]


def _families(names: Mapping[str, None]) -> list[str]:
    return sorted({name.partition("/")[0] + "/" for name in names if not name.startswith("group_")})
