"""The papers' set-ups, and the groups of finished runs that stand for each. Nothing is ever pooled across groups."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from inherited_learned.reports.records import SOURCES, RunRecord, convergence_marks, unconverged_probes

PAPER_EPOCHS, BANINO_EPOCHS = 200, 3000
_COMMAND = "python -m inherited_learned sweeps="
# Runs that differ in these answer another question, and never stand in for one another.
_DEFINING = ("target", "env.cohort", "env.holdout", "encoding.tiles", "env.agent", "pretrain.agents")
_ALWAYS_SIMULATED = ("radial", "tmaze", "arena", "box")
_NO_PUBLISHED_LENGTH = ("bandit", "reversal", "choices", "box")


def epochs_short(run: RunRecord) -> int:
    """Of the published training. A run in the arena with no training at all is the untrained baseline."""
    env, epochs = run.params["env"], run.params["train.epochs"]
    if env in _NO_PUBLISHED_LENGTH or not epochs:
        return 0
    return max((BANINO_EPOCHS if env == "arena" else PAPER_EPOCHS) - epochs, 0)


def marks_of(runs: Sequence[RunRecord], metrics: Iterable[str]) -> list[str]:
    """What a reader must be told of these metrics of these runs: their data, and whether they are short or outdated."""
    first = runs[0]
    marks = SOURCES[first.source], "shortened" if epochs_short(first) else "", "older code" if first.outdated else ""
    unconverged = unconverged_probes(name for run in runs for name in run.metrics)
    return [*filter(None, marks), *convergence_marks(metrics, unconverged)]


@dataclass(frozen=True)
class Setup:
    """A condition of the paper."""

    env: str
    encoding: str = "structural"
    architecture: str = "gru"
    given: tuple[tuple[str, object], ...] = ()  # further params that define it
    sweep: str = field(default="", compare=False)  # the named sweep that makes it, if not that of its maze

    @property
    def params(self) -> dict[str, object]:
        """The settings that a run must have, by key."""
        return {"env": self.env, "encoding": self.encoding, "architecture": self.architecture, **dict(self.given)}

    def matches(self, result: RunRecord) -> bool:
        """Whether the run has these settings, and no other change that would make it another experiment."""
        named = all(result.params.get(key) == value for key, value in self.params.items())
        return named and not any(key in result.changes and key not in self.params for key in _DEFINING)

    def made_by(self, sweep: str, given: Mapping[str, object] | None = None, **options: str) -> "Setup":
        """A variant with further settings, and the name of the sweep that makes its runs."""
        return replace(self, sweep=sweep, given=tuple((given or {}).items()), **options)


def command_for(*setups: Setup) -> str:
    """One command that makes all of them at the paper's settings."""
    # The sweeps named after the two mazes have the GRU under both encodings.
    names = (setup.sweep or ("memoryless" if setup.architecture == "mlp" else setup.env) for setup in setups)
    return _COMMAND + ",".join(sorted(set(names)))


def joined(commands: Iterable[str]) -> str:
    """One command that does all that these do, and trains no run twice. Empty if there are none."""
    names = {name for command in commands if command for name in command.removeprefix(_COMMAND).split(",")}
    return _COMMAND + ",".join(sorted(names)) if names else ""


def is_share_of_folds(mark: str) -> bool:
    """Whether it is one such as "2 of 10 folds", which says that a cross-validation is not whole."""
    return mark.endswith(" folds")


Term = tuple[Setup, str]


@dataclass(frozen=True, eq=False)
class Sample:
    """Some metrics, seed by seed."""

    runs: list[RunRecord]  # of the first term's setup
    values: np.ndarray  # (terms, seeds)
    marks: list[str]
    given: Sequence[str] = ()  # settings that the table's own labels state

    @property
    def changes(self) -> str:
        """The runs' settings that differ from the paper's, apart from those that the set-up asks for."""
        return ", ".join(f"{key}={value}" for key, value in self.runs[0].changes.items() if key not in self.given)


@dataclass(frozen=True)
class Missing:
    """Stands in for a value that no run gives."""

    command: str  # empty if the runs are there and the value is undefined for them


@dataclass
class Results:
    """All the finished runs, and their groups."""

    all: list[RunRecord]
    groups: list[dict[int, RunRecord]] = field(init=False)  # each by seed; the closest to the paper's settings first

    def __post_init__(self) -> None:
        newest = {run.params["env"]: run.versions for run in sorted(self.all, key=lambda run: run.versions)}
        self.all = [replace(run, outdated=run.versions < newest[run.params["env"]]) for run in self.all]
        grouped: dict[str, dict[int, RunRecord]] = {}
        for result in sorted(self.all, key=lambda result: (result.created, len(result.metrics))):
            grouped.setdefault(result.key(), {})[result.seed] = result
        self.groups = sorted(grouped.values(), key=_distance_from_paper)
        self._by_setup: dict[Setup, list[dict[int, RunRecord]]] = {}

    def of(self, setup: Setup) -> list[dict[int, RunRecord]]:
        """The groups that match the set-up, with the closest to the paper's settings first."""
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
                marks = marks_of(runs, (metric for _, metric in terms))
                return Sample(runs, np.array(table), marks, list(terms[0][0].params))
        # Asking again would change nothing where a run at the paper's settings has had its full analysis.
        setups = {setup for setup, _ in terms}
        complete = (
            len(setups) == 1
            and not terms[0][0].sweep
            and any(
                not run.changes
                and "rsa/nodes" in run.metrics
                and (run.source == "real" or run.params["env"] in _ALWAYS_SIMULATED)
                for group in self.of(terms[0][0])
                for run in group.values()
            )
        )
        return Missing("" if complete else command_for(*setups))

    def _partner(self, group: dict[int, RunRecord], own: Setup, other: Setup) -> dict[int, RunRecord]:
        """The group of `other` that has the same data, split and remaining settings."""
        differing = [key for key in own.params | other.params if own.params.get(key) != other.params.get(key)]

        def alike(run: RunRecord) -> tuple[str, dict[str, Any]]:
            return run.key(*differing), {key: value for key, value in run.changes.items() if key not in differing}

        for candidate in self.of(other):
            if alike(first_of(candidate)) == alike(first_of(group)):
                return candidate
        return {}


def first_of(group: dict[int, RunRecord]) -> RunRecord:
    """The group's run with the lowest seed."""
    return group[min(group)]


def _distance_from_paper(group: dict[int, RunRecord]) -> tuple:
    run = first_of(group)
    newest = tuple(-version for version in run.versions)
    return list(SOURCES).index(run.source), epochs_short(run), len(run.changes), newest, -len(group), run.key()
