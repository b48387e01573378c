"""The forward pass of an exact belief filter over a maze's hidden state."""

import numpy as np

from inherited_learned.kernels.arithmetic import kernel


@kernel
def filter_beliefs(
    node: np.ndarray,
    following: np.ndarray,
    policy: np.ndarray,
    classes: np.ndarray,
    seen: np.ndarray,
    taken: np.ndarray,
    clock: np.ndarray,
    best: np.ndarray,
    entropy: np.ndarray,
    predicted: np.ndarray,
) -> None:
    """Fill `best`, `entropy` and `predicted` from the belief at each step. The last two must start at zero."""
    prior, looks = np.ones(len(node)), classes[node]
    for step in range(len(seen)):
        if clock[step] == 0:
            prior[:] = 1
        possible = np.flatnonzero(looks == seen[step])
        belief = prior[possible] / prior[possible].sum()
        prior, over_nodes = np.zeros(len(node)), np.zeros(len(classes))
        for index, state in enumerate(possible):
            over_nodes[node[state]] += belief[index]
            for action in range(policy.shape[1]):
                weight = belief[index] * policy[state, action]
                predicted[step, action] += weight
                if taken[step] < 0 or taken[step] == action:
                    prior[following[state, action]] += weight
        best[step] = over_nodes.argmax()
        for chance in over_nodes:
            if chance > 0:
                entropy[step] -= chance * np.log2(chance)
