import numpy as np

import inherited_learned as il


def task():
    rng = np.random.default_rng(0)
    cue = rng.integers(2, size=80)
    seen = 0.1 * rng.normal(size=(80, 8, 1))
    seen[:, 0, 0] += 2 * cue - 1
    actions = np.repeat(cue[:, None], 8, axis=1)
    labels = {"cue, as ±1": cue, "θ <now>": seen[..., 0]}
    return il.Episodes.from_arrays(seen, actions, labels=labels)
