"""An analysis step of the lab's own."""

import numpy as np

from inherited_learned.models.replay import replay


def dimension(run) -> dict[str, float]:
    """The participation ratio of the held-out states: how many dimensions they fill, before and after training."""
    found = {}
    for stage in ("untrained", "trained"):
        states = replay(run.model(trained=stage == "trained"), run.task.validation).states
        variances = np.linalg.svd(states - states.mean(axis=0), compute_uv=False) ** 2
        found[stage] = variances.sum() ** 2 / (variances**2).sum()
    return found
