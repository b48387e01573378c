"""What makes two runs, or two analyses, the same."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

from inherited_learned.components.component import FILE, TARGET, WRITES, Component
from inherited_learned.runs.config.settings import (
    BASELINES,
    COGNITIVE_KEYS,
    FILE_KEYS,
    LEVELS,
    LISTS,
    STATISTICS,
    STEPS,
    Settings,
)

# Raise these when a change to the code changes results. Runs made before it are then neither reused nor pooled.
TRAINING_VERSION = 1
ANALYSIS_VERSION = 3

_BESIDE_TRAINING = (
    "analysis",
    "launcher",
    "tracking",
    "device",
    "output_dir",
    "checkpoint_seconds",
    "force",
    "dry_run",
)


def fingerprint(value: Any) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def training_settings(settings: Settings) -> Settings:
    """Those that a run's folder and MLflow keep as its params."""
    return {key: value for key, value in _placeless(settings).items() if key.partition(".")[0] not in _BESIDE_TRAINING}


def listed_settings(settings: Settings, listing: str) -> Settings:
    """Those of the components that one of `LISTS` names."""
    return {key: value for key, value in _placeless(settings).items() if key.startswith(f"{listing}.")}


def steps_in(settings: Settings) -> list[Component]:
    """A user's further analysis steps."""
    return _listed(settings, STEPS)


def statistics_in(settings: Settings) -> list[Component]:
    """The statistics that the audit is to compare between the network and its twins."""
    return _listed(settings, STATISTICS)


def baselines_in(settings: Settings) -> list[Component]:
    """The cognitive models that a network is measured against."""
    return _listed(settings, BASELINES)


def own_components(settings: Settings) -> list[Component]:
    """All that are not ours, in training and in the analysis."""
    found = []
    for key in (name.removesuffix(f".{TARGET}") for name in settings if name.endswith(f".{TARGET}")):
        group = "cognitive" if key in COGNITIVE_KEYS else LISTS.get(key.rpartition(".")[0], key)
        found.append(Component.of(settings, key, group))
    return [component for component in found if not component.is_builtin]


def _listed(settings: Settings, listing: str) -> list[Component]:
    keys = [key for key in listed_settings(settings, listing) if key.count(".") == 2]
    return [Component.of(settings, key, LISTS[listing]) for key in keys]


def _placeless(settings: Settings) -> Settings:
    """Without where a component was described, and what it writes."""
    return {key: value for key, value in settings.items() if not key.endswith((f".{FILE}", f".{WRITES}"))}


def training_identity(params: Settings, data_digest: str) -> str:
    """The digest stands in for the files' paths, so a file can move or change format.

    Our own unset keys are left out, so that a later release can add one without changing any identity.
    """
    foreign = tuple(key.removesuffix(TARGET) for key in params if key.endswith(TARGET) and key != f"env.{TARGET}")
    kept = {
        key: value
        for key, value in params.items()
        if key not in FILE_KEYS and (value is not None or key.startswith(foreign))
    }
    return fingerprint([TRAINING_VERSION, data_digest, kept])


@dataclass(frozen=True)
class Analysis:
    """The level is no part of the identity: a higher level adds steps to a lower one and changes none."""

    level: str
    settings: Settings  # without the `analysis.` prefix
    changes: Settings  # those that differ from the defaults, by their full keys
    version: int = ANALYSIS_VERSION
    steps: Settings = field(default_factory=dict)  # of a user's further steps, by their full keys
    statistics: Settings = field(default_factory=dict)  # likewise
    baselines: Settings = field(default_factory=dict)

    @property
    def identity(self) -> str:
        """Names its folder."""
        return fingerprint([self.shared_identity, self.components]) if self.components else self.shared_identity

    @property
    def components(self) -> Settings:
        """The settings of its steps, statistics and baselines."""
        return self.steps | self.statistics | self.baselines

    @property
    def audit_step(self) -> str:
        """The name of the only step of ours that is made again for other statistics."""
        return f"audit-{fingerprint(self.statistics)}" if self.statistics else "audit"

    @property
    def shared_identity(self) -> str:
        """Of our own steps, which adding or editing a statistic or a user's step does not repeat."""
        return fingerprint([self.version, self.settings])

    @property
    def is_empty(self) -> bool:
        """Whether it asks for nothing beyond training."""
        return self.level == "none" and not self.steps and not self.baselines

    def reaches(self, level: str) -> bool:
        """Whether it has the steps of that level."""
        return LEVELS.index(self.level) >= LEVELS.index(level)

    def covers(self, other: "Analysis") -> bool:
        """Whether it does all that the other does."""
        return self.identity == other.identity and self.reaches(other.level)
