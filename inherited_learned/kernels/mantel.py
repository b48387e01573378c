"""The inner loop of the Mantel test."""

import numpy as np

from inherited_learned.kernels.arithmetic import kernel


@kernel
def permuted_products(first: np.ndarray, second: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """For each order of the items of `first`, the sum over pairs of its entry times that of `second`."""
    sums = np.zeros(len(orders))
    for index, order in enumerate(orders):
        total = 0.0
        for i in range(len(order)):
            moved, fixed = first[order[i]], second[i]
            for j in range(i):
                total += moved[order[j]] * fixed[j]
        sums[index] = total
    return sums
