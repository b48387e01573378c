"""Choose among several sets of features by the training episodes alone, and so anew in each fold."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from inherited_learned.auditing.measures.decoding.scoring import Losses
from inherited_learned.auditing.splits.split import Split
from inherited_learned.auditing.targets import Target


def best_by_fold(candidates: Mapping[str, Sequence[Losses]]) -> list[str]:
    """For each fold, the candidate whose networks have the least loss on its inner folds. A tie goes to the first."""
    names = list(candidates)
    inner = [np.mean([losses.inner for losses in candidates[name]], axis=0) for name in names]
    return [names[at] for at in np.argmin(inner, axis=0)]


def spliced(by_fold: Sequence[Losses], target: Target, split: Split) -> Losses:
    """The losses of the first on the first fold's held-out steps, of the second on the second's, and so on."""
    by_unit, by_cell = np.zeros_like(by_fold[0].by_unit), np.zeros_like(by_fold[0].by_cell)
    right, predicted, first = [], [], 0
    for losses, (_, test) in zip(by_fold, split.folds(target.scored), strict=True):
        by_unit[split.unit[test]] = losses.by_unit[split.unit[test]]
        by_cell[split.cell[test]] = losses.by_cell[split.cell[test]]
        right.append(losses.right[first : first + len(test)])
        predicted.append(losses.predicted[first : first + len(test)])
        first += len(test)
    return replace(
        by_fold[-1],
        by_unit=by_unit,
        by_cell=by_cell,
        right=np.concatenate(right),
        predicted=np.concatenate(predicted),
        linear_maps=np.concatenate([losses.linear_maps[fold : fold + 1] for fold, losses in enumerate(by_fold)]),
        inner=np.array([losses.inner[fold] for fold, losses in enumerate(by_fold)]),
        converged=all(losses.converged for losses in by_fold),
        training=float(np.mean([losses.training for losses in by_fold])),
        rank=max(losses.rank for losses in by_fold),
        drawn_in=max(losses.drawn_in for losses in by_fold),
    )
