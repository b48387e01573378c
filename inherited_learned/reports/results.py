"""Finished runs, sorted into groups that differ only in their seed. Nothing is ever pooled across groups."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

PAPER_EPOCHS = 200
PAPER_SEEDS = "0,1,2,3,4"
# Runs that differ in these answer another question, and never stand in for one another.
_DEFINING = ("target", "env.cohort", "env.holdout")
_SOURCES = {"real": "", "custom": "custom data", "simulated": "simulated"}


@dataclass(frozen=True, eq=False)
class Result:
    name: str
    params: Mapping[str, str]
    metrics: Mapping[str, float]
    source: str
    digest: str
    analysis: str  # the analysis's identity
    versions: tuple[int, int]  # of training and of analysis
    changes: Mapping[str, Any]  # the settings that differ from the defaults, which are the paper's
    created: float = 0.0
    load_arrays: Callable[[], Mapping[str, np.ndarray]] = dict

    @property
    def seed(self) -> int:
        return int(self.params["seed"])

    def key(self, *ignored: str) -> str:
        """Equal for runs that differ only in their seed and in the `ignored` params or groups of params."""
        skip = ("seed", "env.data", *ignored)
        kept = {
            name: value
            for name, value in self.params.items()
            if name not in skip and name.partition(".")[0] not in skip and value != "null"
        }
        analysis = None if "analysis" in skip else self.analysis
        return json.dumps([kept, self.source, self.digest, self.versions[0], analysis], sort_keys=True)

    @property
    def marks(self) -> list[str]:
        shortened = int(self.params["train.epochs"]) < PAPER_EPOCHS
        return [mark for mark in (_SOURCES[self.source], "shortened" * shortened) if mark]


@dataclass(frozen=True)
class Setup:
    """A condition of the paper."""

    env: str
    encoding: str = "structural"
    architecture: str = "gru"

    def matches(self, result: Result) -> bool:
        named = all(result.params[key] == value for key, value in vars(self).items())
        return named and not any(key in result.changes for key in _DEFINING)


def command_for(*setups: Setup) -> str:
    """One sweep that makes all of them at the paper's settings."""
    values = {key: ",".join(sorted({vars(setup)[key] for setup in setups})) for key in vars(setups[0])}
    chosen = " ".join(f"{key}={value}" for key, value in values.items())
    level = " analysis=quick" if values["architecture"] == "mlp" else ""
    return f"python -m inherited_learned {chosen}{level} -m seed={PAPER_SEEDS}"


Term = tuple[Setup, str]


@dataclass(frozen=True, eq=False)
class Sample:
    """Some metrics, seed by seed."""

    runs: list[Result]  # of the first term's setup
    values: np.ndarray  # (terms, seeds)
    marks: list[str]

    @property
    def changes(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in self.runs[0].changes.items())


@dataclass(frozen=True)
class Missing:
    command: str  # empty if the runs are there and the value is undefined for them


@dataclass
class Results:
    all: list[Result]
    groups: list[dict[int, Result]] = field(init=False)  # each by seed; the closest to the paper's settings first

    def __post_init__(self) -> None:
        grouped: dict[str, dict[int, Result]] = {}
        for result in sorted(self.all, key=lambda result: (result.created, len(result.metrics))):
            grouped.setdefault(result.key(), {})[result.seed] = result
        self.groups = sorted(grouped.values(), key=_distance_from_paper)
        self._newest = max((result.versions for result in self.all), default=(0, 0))
        self._by_setup: dict[Setup, list[dict[int, Result]]] = {}

    def of(self, setup: Setup) -> list[dict[int, Result]]:
        if setup not in self._by_setup:
            self._by_setup[setup] = [group for group in self.groups if setup.matches(first_of(group))]
        return self._by_setup[setup]

    def sample(self, *terms: Term) -> Sample | Missing:
        """From the best group that has every term. Terms of other setups are paired with it by seed."""
        for group in self.of(terms[0][0]):
            chosen = [group if setup == terms[0][0] else self._partner(group, terms[0][0], setup) for setup, _ in terms]
            having = [
                {seed for seed, run in found.items() if metric in run.metrics}
                for found, (_, metric) in zip(chosen, terms, strict=True)
            ]
            if seeds := sorted(set.intersection(*having)):
                table = [
                    [found[s].metrics[name] for s in seeds] for found, (_, name) in zip(chosen, terms, strict=True)
                ]
                runs = [group[seed] for seed in seeds]
                return Sample(runs, np.array(table), self._marks(runs, (metric for _, metric in terms)))
        # Asking again would change nothing where a run at the paper's settings has had its full analysis.
        setups = {setup for setup, _ in terms}
        complete = len(setups) == 1 and any(
            not run.changes and "rsa/nodes" in run.metrics and (run.source == "real" or run.params["env"] == "radial")
            for group in self.of(terms[0][0])
            for run in group.values()
        )
        return Missing("" if complete else command_for(*setups))

    def _partner(self, group: dict[int, Result], own: Setup, other: Setup) -> dict[int, Result]:
        """The group of `other` that has the same data, split and remaining settings."""
        differing = ["architecture"] * (own.architecture != other.architecture) + ["encoding"] * (
            own.encoding != other.encoding
        )
        first = first_of(group)
        for candidate in self.of(other):
            second = first_of(candidate)
            if second.key(*differing) == first.key(*differing) and second.changes == first.changes:
                return candidate
        return {}

    def _marks(self, runs: list[Result], metrics: Iterable[str]) -> list[str]:
        flags = [name.removeprefix("unconverged/") for run in runs for name in run.metrics if name.startswith("unconv")]
        unconverged = any(f"{metric}/".startswith(f"{flag}/") for metric in metrics for flag in flags)
        extra = ["probe not converged"] * unconverged + ["older code"] * (runs[0].versions < self._newest)
        return runs[0].marks + extra


def first_of(group: dict[int, Result]) -> Result:
    return group[min(group)]


def _distance_from_paper(group: dict[int, Result]) -> tuple:
    run = first_of(group)
    shortfall = max(PAPER_EPOCHS - int(run.params["train.epochs"]), 0)
    newest = tuple(-version for version in run.versions)
    return list(_SOURCES).index(run.source), shortfall, len(run.changes), newest, -len(group), run.key()
