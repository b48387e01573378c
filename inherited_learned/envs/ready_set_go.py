"""Ready-set-go (Jazayeri and Shadlen, 2010): after Set, ramp up to 1 over as long as passed between Ready and Set."""

import numpy as np

from inherited_learned.components.options import EpisodeCount
from inherited_learned.data.episodes import Episodes
from inherited_learned.envs.scores import scored_by
from inherited_learned.envs.trials import SECONDS_A_STEP, by_trial, trials_of

_STEPS, _PULSE = 100, 3
_TOLERANCE, _OVERRUN = 0.1, 1.2  # in intervals: how far Go may be off, and for how long after Set the target counts


def share_on_time(outputs: np.ndarray, episodes: Episodes) -> float:
    """The share of trials in which the output first reaches 1 within a tenth of the interval of the right time."""
    ready, set_at = by_trial(episodes.observations, episodes).argmax(axis=1).T
    interval, has_gone = set_at - ready, by_trial(outputs, episodes)[..., 0] >= 1
    error = np.abs(has_gone.argmax(axis=1) - set_at - interval)
    return float(np.mean(has_gone.any(axis=1) & (error <= _TOLERANCE * interval + 1e-9)))


@scored_by(share_on_time)
def trials(episodes: EpisodeCount, rng: np.random.Generator) -> Episodes:
    """Ready and Set are pulses on an input each, 20 to 40 steps apart. The labels are in seconds."""
    ready, interval = rng.integers(5, 12, size=(episodes, 1)), rng.integers(20, 41, size=(episodes, 1))
    since_ready = np.arange(_STEPS) - ready
    since_set = since_ready - interval
    inputs = np.stack([(since >= 0) & (since < _PULSE) for since in (since_ready, since_set)], axis=2)
    targets, weights = np.maximum(since_set / interval, 0), since_set <= _OVERRUN * interval + 1e-9
    measuring, producing = (since_ready >= 0) & (since_set < 0), (since_set >= 0) & (since_set <= interval)
    labels = {
        "interval": np.where(producing, interval * SECONDS_A_STEP, np.nan),
        "time_since_ready": np.where(measuring, since_ready * SECONDS_A_STEP, np.nan),
        "time_left": np.where(producing, (interval - since_set) * SECONDS_A_STEP, np.nan),
    }
    return trials_of(inputs, targets[..., None], weights[..., None], labels)
