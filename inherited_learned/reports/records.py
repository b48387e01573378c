"""One row of the table of results: a run, under one analysis."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from inherited_learned.reports.keys import FOLD

DONE = "done"
DAMAGED = "damaged"  # the state of a run whose records cannot be read
UNKNOWN = "unknown"  # the verdict of a label whose audit is missing or damaged
_OVERFITTED = 0.75  # held-out over training likelihood
SOURCES = {"real": "", "custom": "custom data", "simulated": "simulated"}  # with the mark that each gets

_LIKELIHOOD = re.compile(r"group_([^/]+)/likelihood")
_NOT_PARAMS = ("analysis.", "data.", "training.version")


@dataclass(frozen=True)
class Audited:
    """A label, or a named statistic, that a run's audit judged."""

    name: str
    stem: str  # what the names of its metrics begin with
    is_statistic: bool = False

    @property
    def column(self) -> str:
        """The name of its verdicts in the table."""
        return f"verdict/statistic/{self.name}" if self.is_statistic else f"verdict/{self.name}"

    @property
    def metrics(self) -> tuple[str, str, str]:
        """The names of its value without training, of its value after training, and of their difference."""
        change = "difference" if self.is_statistic else "learned"
        return f"{self.stem}/untrained", f"{self.stem}/trained", f"{self.stem}/{change}"

    @property
    def use_metric(self) -> str:
        """The name of the effect of a label's swap."""
        return f"{self.stem}/use"


class Verdict(NamedTuple):
    """What one run's audit said of a label or a statistic."""

    word: str  # with a ? if it is provisional
    under_noise: str = ""  # the verdict with read-out noise, if that is another
    use: str = ""  # whether the network uses the label; empty for a statistic, and for an audit that made no swaps
    is_unskilled: bool = False  # whether the network did its task no better than a constant output
    against_matched: str = ""  # where training has the credit, the verdict against twins with weights of its size


@dataclass(frozen=True, eq=False)
class RunRecord:
    """Only a run that is done has results, or any settings of its analysis."""

    name: str
    folder: Path | None  # None if the run is known only from a file of results, or from a shared store
    state: str  # as `status` shows it, or "damaged"
    detail: str = ""  # what it is doing, or why it stopped
    settings: Mapping[str, Any] = field(default_factory=dict)  # by config key, with `data.*` and `*.version`
    changes: Mapping[str, Any] = field(default_factory=dict)  # the settings that are not at their defaults
    metrics: Mapping[str, float] = field(default_factory=dict)
    curves: Sequence[Mapping[str, float]] = ()  # one entry an epoch
    verdicts: Mapping[Audited, Verdict] = field(default_factory=dict)
    audit_page: Path | None = None
    analysis: str = ""  # the identity of its analysis
    created: float = 0.0
    load_arrays: Callable[[], Mapping[str, np.ndarray]] = dict
    held_out_digest: Callable[[], str] = str  # of the people's choices that it was scored on; empty if there are none
    outdated: bool = False  # whether other runs of its environment have a later version; `Results` sets it

    @property
    def is_done(self) -> bool:
        """Whether it has results."""
        return self.state == DONE

    @property
    def seed(self) -> int:
        """The seed that it was trained with."""
        return self.settings["seed"]

    @property
    def fold(self) -> int | None:
        """The one that it held out, if it is part of a cross-validation."""
        return self.settings.get(FOLD)

    @property
    def source(self) -> str:
        """Where its data came from: one of `SOURCES`."""
        return self.settings["data.source"]

    @property
    def digest(self) -> str:
        """Of its data."""
        return self.settings["data.digest"]

    @property
    def versions(self) -> tuple[int, int]:
        """Of the code that trained it, and of the code that analysed it."""
        return self.settings["training.version"], self.settings["analysis.version"]

    @cached_property
    def params(self) -> dict[str, Any]:
        """The settings of its training."""
        return {key: value for key, value in self.settings.items() if not key.startswith(_NOT_PARAMS)}

    @cached_property
    def likelihoods(self) -> dict[str, float]:
        """In a choice task, that of each held-out participant, or episode."""
        of_groups = (name for name in self.metrics if name.startswith("group_"))
        return {match[1]: self.metrics[name] for name in of_groups if (match := _LIKELIHOOD.fullmatch(name))}

    def key(self, *ignored: str) -> str:
        """Equal for runs that differ only in their seed, and in the `ignored` params or groups of params.

        A file of results names its arrays by this, so it must stay as it is for the same run.
        """
        skip = ("seed", "env.data", "env.edges", *ignored)
        kept = {
            name: value if isinstance(value, str) else json.dumps(value)
            for name, value in self.params.items()
            if name not in skip and name.partition(".")[0] not in skip and value is not None
        }
        data = self.digest + self.settings.get("data.inputs", "")
        analysis = None if "analysis" in skip else self.analysis
        return json.dumps([kept, self.source, data, self.versions[0], analysis], sort_keys=True)


def unconverged_probes(metric_names: Iterable[str]) -> set[str]:
    """The probes that are flagged among these names. A probe's name begins those of its metrics."""
    return {name.removeprefix("unconverged/") for name in metric_names if name.startswith("unconverged/")}


def is_overfitted(metrics: Mapping[str, float]) -> bool:
    """Whether a network gives held-out choices far less probability than those that it was trained on."""
    return metrics.get("val/likelihood", 1) < _OVERFITTED * metrics.get("train/likelihood", 0)


def convergence_marks(metrics: Iterable[str], unconverged: set[str]) -> list[str]:
    """One mark if any of the metrics comes from an `unconverged` probe, and otherwise none."""
    flagged = any(f"{metric}/".startswith(f"{probe}/") for metric in metrics for probe in unconverged)
    return ["probe not converged"] if flagged else []
