"""What makes two runs, or two analyses, the same."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from inherited_learned.runs.config.schema import FILE_KEYS, LEVELS, Settings

# Raise these when a change to the code changes results. Runs made before it are then neither reused nor pooled.
TRAINING_VERSION = 1
ANALYSIS_VERSION = 3

_TRAINING_GROUPS = ("env", "encoding", "architecture", "target", "seed", "train", "irl", "pretrain")


def fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def training_settings(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if key.partition(".")[0] in _TRAINING_GROUPS}


def training_identity(params: Settings, data_digest: str) -> str:
    """The digest stands in for the files' paths, so a file can move or change format.

    Unset keys are left out, so that a later release can add one without changing any identity.
    """
    kept = {key: value for key, value in params.items() if key not in FILE_KEYS and value is not None}
    return fingerprint([TRAINING_VERSION, data_digest, kept])


@dataclass(frozen=True)
class Analysis:
    """The level is no part of the identity: a higher level adds steps to a lower one and changes none."""

    level: str
    settings: Settings  # without the `analysis.` prefix
    changes: Settings  # those that differ from the defaults, by their full keys
    version: int = ANALYSIS_VERSION

    @property
    def identity(self) -> str:
        return fingerprint([self.version, self.settings])

    def reaches(self, level: str) -> bool:
        return LEVELS.index(self.level) >= LEVELS.index(level)

    def covers(self, other: "Analysis") -> bool:
        return self.identity == other.identity and self.reaches(other.level)
