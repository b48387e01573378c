"""What a step of any analysis gives back, and the names that its metrics are made of. Reports use these too."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

STAGES = ("untrained", "trained")
RUNGS = ("input", "clock", *STAGES)
NOISY_RUNGS = ("untrained_noisy", "trained_noisy")
BASELINE_FITS = ("pooled", "individual")
LABELS = ("node", "previous_action", "visit_bits", "n_visited", "arm", "cue", "place")
# Where each stretch of an episode begins. Even edges keep both parities, and so all depths of a tree, in each.
STRETCHES = (0, 2, 4, 8, 16, 32, 64, 128)


@dataclass(frozen=True)
class Findings:
    """What one step of an analysis found."""

    metrics: dict[str, float]  # NaN where a value is undefined
    arrays: dict[str, np.ndarray] = field(default_factory=dict)


def prefixed(prefix: str, values: Mapping[str, float]) -> dict[str, float]:
    """Each value under `prefix/name`."""
    return {f"{prefix}/{name}": float(value) for name, value in values.items()}


def stream(seed: int, purpose: str) -> np.random.Generator:
    """A generator of its own for each purpose, so that no result depends on which steps ran before."""
    return np.random.default_rng([seed, *purpose.encode()])


def stretches(clock: np.ndarray) -> dict[str, np.ndarray]:
    """Masks of the steps in each stretch that has any, by its name in the metrics."""
    index = np.searchsorted(STRETCHES, clock, side="right") - 1
    return {f"from_step_{STRETCHES[k]}": index == k for k in np.unique(index)}


def metric_word(name: str) -> str:
    """A user's name for a group or an action, or a hash of it if it cannot stand in a metric's name."""
    plain = re.fullmatch(r"[A-Za-z0-9_-]{1,40}", name) and name not in ("balanced", "bits")
    return name if plain else f"x{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def metric_words(names: Iterable[str]) -> dict[str, str]:
    """A word for each of a user's names that MLflow takes: with `_` for other signs, or a hash where two would meet."""
    words = {name: re.sub(r"[^\w-]+", "_", name)[:100] for name in names}
    listed = list(words.values())
    return {name: word if word and listed.count(word) == 1 else metric_word(name) for name, word in words.items()}
