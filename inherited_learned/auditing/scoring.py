"""Decode labels from one set of features, on held-out episodes, and total the losses by episode and by time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from inherited_learned.analysis.baselines import marginal
from inherited_learned.analysis.probes import Design, fit_probe
from inherited_learned.analysis.regression import fit_ridge
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.targets import Target
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError

_TIME_BINS = 24


@dataclass(frozen=True, eq=False)
class Split:
    name: str  # of the unit: "episode" or "group"
    unit: np.ndarray  # (steps,): the episode or group, which is kept whole
    fold: np.ndarray  # (steps,): when the step is held out; -1 for never
    time: np.ndarray  # (steps,): the bin of the step number

    @classmethod
    def of(cls, episodes: Episodes, options: Options) -> Self:
        name = options.split_by or ("episode" if episodes.groups is None else "group")
        if name == "group" and episodes.groups is None:
            raise InputError("These episodes have no groups: pass groups= when you build them, or split_by='episode'.")
        owners = np.arange(len(episodes)) if name == "episode" else np.asarray(episodes.groups)
        names, unit = np.unique(owners, return_inverse=True)
        if len(names) < 2:
            fix = "Pass split_by='episode'." if len(episodes) > 1 else "Cut a long recording up with .chunked(length)."
            raise InputError(f"There is only one {name}, so none can be held out. {fix}")
        if options.held_out is None:
            fold = (np.random.default_rng(options.seed).permutation(len(names)) % options.folds)[unit]
        else:
            held = np.asarray(options.held_out)
            if held.shape != (len(episodes),) or held.dtype != bool or held.all() or not held.any():
                raise InputError(f"held_out needs True or False for each of {len(episodes)} episodes, some of each.")
            if np.isin(unit[held], unit[~held]).any():
                raise InputError("held_out cuts through a group. Hold out whole groups, or pass split_by='episode'.")
            fold = held - 1
        clock, index = episodes.clock, episodes.episode_index
        edges = np.unique(np.quantile(clock, np.linspace(0, 1, _TIME_BINS, endpoint=False), method="lower"))
        edges = np.arange(_TIME_BINS) if clock.max() < _TIME_BINS else edges
        return cls(name, unit[index], fold[index], np.searchsorted(edges, clock, side="right") - 1)

    @property
    def units(self) -> int:
        return int(self.unit.max()) + 1

    def folds(self, scored: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """The training steps and the held-out steps of each fold that has both."""
        pairs = [(scored & (self.fold != fold), scored & (self.fold == fold)) for fold in range(self.fold.max() + 1)]
        return [(np.flatnonzero(train), np.flatnonzero(test)) for train, test in pairs if train.any() and test.any()]

    def tested(self, scored: np.ndarray) -> np.ndarray:
        return np.concatenate([np.zeros(0, dtype=int), *(test for _, test in self.folds(scored))])


@dataclass(frozen=True, eq=False)
class Losses:
    """Held-out bits for classes, and otherwise squared errors."""

    by_unit: np.ndarray
    by_time: np.ndarray
    right: int  # steps whose likeliest class was the true one
    converged: bool


def decode(features: np.ndarray | None, targets: Sequence[Target], split: Split) -> list[Losses]:
    """With no features this is chance: the training steps' frequencies or mean."""
    losses = np.zeros((len(targets), len(split.unit)))
    right, converged = np.zeros(len(targets), dtype=int), np.ones(len(targets), dtype=bool)
    alike: dict[bytes, list[int]] = {}  # labels that are scored at the same steps share their whitening
    for index, target in enumerate(targets):
        alike.setdefault(target.scored.tobytes(), []).append(index)
    for members in alike.values():
        for train, test in split.folds(targets[members[0]].scored):
            design = None if features is None else Design.of(features[train], whiten=True)
            ready = None if features is None or design is None else (design, features[test])
            for index in members:
                target, truth = targets[index], targets[index].values[test]
                predicted, ended = _predict(target, train, split.unit[train], ready)
                converged[index] &= ended
                if target.classes:
                    predicted = np.broadcast_to(predicted, (len(test), len(target.classes)))
                    losses[index, test] = -np.log2(predicted[np.arange(len(test)), truth])
                    right[index] += (predicted.argmax(axis=1) == truth).sum()
                else:
                    losses[index, test] = ((predicted - truth) ** 2).sum(axis=1)
    return [
        Losses(np.bincount(split.unit, loss), np.bincount(split.time, loss), int(hits), bool(ended))
        for loss, hits, ended in zip(losses, right, converged, strict=True)
    ]


def _predict(
    target: Target, train: np.ndarray, units: np.ndarray, ready: tuple[Design, np.ndarray] | None
) -> tuple[np.ndarray, bool]:
    values = target.values[train]
    if ready is None or ready[0].basis.shape[1] == 0 or (values == values[0]).all():
        return marginal(values, len(target.classes)) if target.classes else values.mean(axis=0), True
    design, held_out = ready
    if not target.classes:
        return fit_ridge(design, values, units).predict(held_out), True
    with torch.inference_mode():  # small fits are mostly bookkeeping, and this saves some
        probe = fit_probe(design, values, units)
    return probe.probabilities(held_out, len(target.classes)), probe.converged
