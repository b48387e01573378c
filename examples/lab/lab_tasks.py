"""A simulated task of the lab's own, as plain episodes."""

import numpy as np

import inherited_learned as il


def pulse_counting(episodes: int, steps: int, data_seed: int) -> il.Episodes:
    """Pulses come from the left and the right. At the go signal, the answer is the side that had more."""
    rng = np.random.default_rng(data_seed)
    observations, actions, lead, answer = [], [], [], []
    for _ in range(episodes):
        count = 2 * rng.integers(steps // 4, steps // 2) + 1  # odd, so there is no tie
        pulses = np.append(rng.choice([-1, 1], count), 0)
        right = int(pulses.sum() > 0)
        observations.append(np.column_stack([pulses == -1, pulses == 1, pulses == 0]))
        actions.append([-1] * count + [right])  # -1: nothing to predict at this step
        lead.append(pulses.cumsum() / np.sqrt(steps))
        answer.append([None] * count + [("left", "right")[right]])  # None: not scored at this step
    return il.Episodes.from_arrays(observations, actions, labels={"lead": lead, "answer": answer})
