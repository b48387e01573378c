"""The flip-flop task (Sussillo and Barak, 2013): hold the sign of the last pulse on each channel."""

from typing import Annotated

import numpy as np

from inherited_learned.components.options import EpisodeCount, number, whole
from inherited_learned.data.episodes import Episodes
from inherited_learned.envs.scores import scored_by
from inherited_learned.envs.trials import trials_of

_PULSE, _GRACE = 3, 5  # steps from a pulse's onset: for which it lasts, and for which its output does not count


def share_within_half(outputs: np.ndarray, episodes: Episodes) -> float:
    """Of the outputs that count, the share within 0.5 of their target. A constant gets at most a half."""
    return float(np.average(np.abs(outputs - episodes.require_actions()) < 0.5, weights=episodes.action_weights()))


@scored_by(share_within_half)
def trials(
    episodes: EpisodeCount,
    rng: np.random.Generator,
    bits: Annotated[int, whole(1, 6)] = 3,
    steps: Annotated[int, whole(20, 900)] = 100,
    pulse_rate: Annotated[float, number("a probability up to 0.2", ge=0, le=0.2)] = 0.04,
) -> Episodes:
    """Each channel gets a pulse of ±1 at the first step, and then a new one with the chance `pulse_rate` a step."""
    shape, time = (episodes, steps, bits), np.arange(steps)[:, None]
    onsets = (rng.random(shape) < pulse_rate) | (time == 0)
    last_onset = np.maximum.accumulate(onsets * time, axis=1)
    signs = np.take_along_axis(rng.integers(2, size=shape) * 2 - 1, last_onset, axis=1)
    since = time - last_onset
    counts, is_up = since >= _GRACE, signs > 0
    labels = {f"bit_{bit + 1}": np.where(counts[..., bit], is_up[..., bit], np.nan) for bit in range(bits)}
    if bits > 1:
        labels["state"] = np.where(counts.all(axis=2), is_up @ 2 ** np.arange(bits), np.nan)
    return trials_of(signs * (since < _PULSE), signs, counts, labels)
