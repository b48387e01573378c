"""A maze run's audit, from which its study takes every probe, replay and lesion."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from inherited_learned.analysis.findings import LABELS, stream
from inherited_learned.analysis.projections import Projection
from inherited_learned.analysis.subspaces import Subspace
from inherited_learned.auditing.engine import Audit
from inherited_learned.auditing.measures.lesions.replays import component_lesions, random_lesions
from inherited_learned.auditing.targets import MOST_CLASSES
from inherited_learned.envs.maze_dataset import MazeDataset
from inherited_learned.runs.policy_audit import Policies, policy_audit
from inherited_learned.training.settings import TrainSettings

# Table 7's set, as (first, last) principal component.
COMPONENTS = {"pc1": (1, 1), "pc2": (2, 2), "pc3": (3, 3), "pc4": (4, 4), "pcs2_4": (2, 4), "pcs5_50": (5, 50)}
CONTRASTED = {"pc1": "PC1", "pcs2_4": "PC2–4"}  # these have matched controls, and these names in the report


def maze_audit(
    policies: Policies,
    task: MazeDataset,
    training: TrainSettings,
    *,
    seed: int,
    lesion_controls: int = 5,
    **options: Any,
) -> Audit:
    """On every step of the run. `options` go to `policy_audit`."""
    labels = dict(task.episodes.labels)
    # The network is not told the action before a chunk's first step.
    labels["previous_action"] = np.where(training.sequences(task.episodes).clock > 0, labels["previous_action"], -1)
    return policy_audit(
        policies,
        replace(task.episodes, labels=labels),
        task.held_out,
        labels=maze_kinds(task),
        chunk_length=None if training.carry_state else training.chunk_length,
        components=partial(_reported, seed, lesion_controls) if lesion_controls > 1 else None,
        seed=seed,
        **options,
    )


def maze_kinds(task: MazeDataset) -> dict[str, str]:
    """The labels that are audited, each with its kind."""
    labels = task.episodes.labels
    kinds = {task.maze.axis: "number"} | {name: "class" for name in LABELS if name in labels}
    if "visit_bits" in labels:
        kinds["visit_bits"] = "vector"
    if task.maze.nodes > MOST_CLASSES:
        del kinds["node"]
    return kinds


def lesion_set(space: Subspace, seed: int, controls: int, *, to_mean: bool) -> dict[str, Sequence[Projection]]:
    """Each condition's lesions: one for a set of components, and several draws for a random control."""
    if space.rank == 0:
        return {}
    rng, lesions = stream(seed, "lesions"), component_lesions(space, COMPONENTS, to_mean=to_mean)
    shares = {f"matched_{name}": lesions[name].share_of(space) for name in CONTRASTED if name in lesions}
    return {name: [lesion] for name, lesion in lesions.items()} | {
        name: random_lesions(space, share, controls, rng, to_mean=to_mean)
        for name, share in {"random": None, **shares}.items()
    }


def _reported(seed: int, controls: int, space: Subspace) -> dict[str, tuple[Projection, Sequence[Projection]]]:
    found = lesion_set(space, seed, controls, to_mean=True)
    return {shown: (found[name][0], found[f"matched_{name}"]) for name, shown in CONTRASTED.items() if name in found}
