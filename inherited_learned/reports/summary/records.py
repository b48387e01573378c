"""What a summary needs of one run, and a table of such runs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pandas import DataFrame

_LIKELIHOOD = re.compile(r"group_([^/]+)/likelihood")


@dataclass(frozen=True)
class Audited:
    """A label, or a named statistic, that a run's audit judged."""

    name: str
    stem: str  # what the names of its metrics begin with
    is_statistic: bool = False

    @property
    def column(self) -> str:
        """The name of its verdicts in a table of runs."""
        return f"verdict/statistic/{self.name}" if self.is_statistic else f"verdict/{self.name}"

    @property
    def metrics(self) -> tuple[str, str, str]:
        """The names of its value without training, of its value after training, and of their difference."""
        change = "difference" if self.is_statistic else "learned"
        return f"{self.stem}/untrained", f"{self.stem}/trained", f"{self.stem}/{change}"


@dataclass(frozen=True, eq=False)
class RunRecord:
    """One run, under one analysis. Only a run that is done has results, or any settings of its analysis."""

    name: str
    folder: Path
    state: str  # as `status` shows it, or "damaged"
    detail: str = ""  # what it is doing, or why it stopped
    settings: Mapping[str, Any] = field(default_factory=dict)  # by config key, with `data.*` and `*.version`
    changed: frozenset[str] = frozenset()  # the keys that are not at their defaults
    metrics: Mapping[str, float] = field(default_factory=dict)
    curves: Sequence[Mapping[str, float]] = ()  # one entry an epoch
    verdicts: Mapping[Audited, str] = field(default_factory=dict)
    audit_page: Path | None = None

    @property
    def is_done(self) -> bool:
        """Whether it has results."""
        return self.state == "done"

    @property
    def fold(self) -> int | None:
        """The one that it held out, if it is part of a cross-validation."""
        return self.settings.get("env.fold")

    @cached_property
    def likelihoods(self) -> dict[str, float]:
        """In a choice task, that of each held-out participant, or episode."""
        of_groups = (name for name in self.metrics if name.startswith("group_"))
        return {match[1]: self.metrics[name] for name in of_groups if (match := _LIKELIHOOD.fullmatch(name))}

    def row(self) -> dict[str, Any]:
        """Everything but its curves, by column."""
        verdicts = {audited.column: verdict for audited, verdict in self.verdicts.items()}
        about = {"run": self.name, "state": self.state, "detail": self.detail, "folder": str(self.folder)}
        return {**about, **self.settings, **verdicts, **self.metrics}


def columns_of(runs: Sequence[RunRecord]) -> list[str]:
    """Those of a table of these runs: how they stand, then their settings, their verdicts and their metrics."""
    settings = dict.fromkeys(key for run in runs for key in run.settings)
    verdicts = dict.fromkeys(audited.column for run in runs for audited in run.verdicts)
    metrics = dict.fromkeys(name for run in runs for name in run.metrics)
    return ["run", "state", "detail", "folder", *settings, *verdicts, *metrics]


def frame_of(runs: Sequence[RunRecord]) -> "DataFrame":
    """One row a run."""
    import pandas as pd

    return pd.DataFrame([run.row() for run in runs], columns=columns_of(runs))
