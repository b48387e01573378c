"""What the tasks share whose trials all have one length, and so are drawn as whole arrays."""

from collections.abc import Mapping

import numpy as np

from inherited_learned.data.episodes import Episodes

SECONDS_A_STEP = 0.02


def trials_of(
    inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, labels: Mapping[str, np.ndarray]
) -> Episodes:
    """From arrays of `(trials, steps, size)`, and labels of `(trials, steps)` with NaN where they are not scored."""
    trials, steps = inputs.shape[:2]

    def flat(values: np.ndarray) -> np.ndarray:
        return values.reshape(trials * steps, *values.shape[2:]).astype(np.float32)

    return Episodes(
        observations=flat(inputs),
        offsets=np.arange(trials + 1) * steps,
        actions=flat(targets),
        labels={name: flat(values) for name, values in labels.items()},
        weights=flat(weights),
    )


def by_trial(values: np.ndarray, episodes: Episodes) -> np.ndarray:
    """`(trials, steps, ...)` from one row a step."""
    return values.reshape(len(episodes), -1, *values.shape[1:])
