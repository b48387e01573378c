"""RSA on the mean dissimilarity matrix of a group's seeds."""

from functools import lru_cache

import numpy as np

from inherited_learned.analysis.geometry import Mantel, mantel
from inherited_learned.reports.records import RunRecord

MODELS = {  # with the paper's pooled ρ for the trained GRU in the tree
    "depth": ("Depth", "0.858"),
    "graph_distance": ("Graph distance", "−0.246"),
    "path_hamming": ("Path Hamming", "0.451"),
    "subtree": ("Subtree", "0.009"),
}


@lru_cache(maxsize=4)
def pooled_rsa(runs: tuple[RunRecord, ...], stage: str) -> dict[str, Mantel]:
    """Empty if any run's arrays cannot be had: a pool of fewer seeds would not match the n shown."""
    matrices = []
    for run in runs:
        arrays = run.load_arrays()
        if f"rdm/{stage}" not in arrays:
            return {}
        matrices.append(arrays[f"rdm/{stage}"])
    permutations = runs[0].changes.get("analysis.permutations", 9999)
    neural = np.mean(matrices, axis=0)
    return {name: mantel(neural, arrays[f"model_rdm/{name}"], permutations=permutations) for name in MODELS}
