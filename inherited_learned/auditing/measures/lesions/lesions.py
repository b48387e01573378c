"""Lesions of one trained network, each against random subspaces that remove as much variance."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from inherited_learned.analysis.projections import Projection, fit_erasure
from inherited_learned.analysis.subspaces import Subspace
from inherited_learned.auditing.contrast import FEWEST_UNITS, Estimate, between, t_interval
from inherited_learned.auditing.measures.decoding.evidence import Evidence, resampled_sums
from inherited_learned.auditing.measures.decoding.scoring import decode
from inherited_learned.auditing.measures.lesions.outcomes import Outcome
from inherited_learned.auditing.measures.lesions.replays import HeldOut, component_lesions, random_lesions
from inherited_learned.auditing.measures.measure import Traced
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.progress import Tick
from inherited_learned.auditing.report.records import LesionEffect
from inherited_learned.auditing.splits.split import Split, deal
from inherited_learned.auditing.targets import Target
from inherited_learned.networks.network import Played

COMPONENT_LESIONS = {"PC1": (1, 1), "PC1–3": (1, 3)}
Components = Callable[
    [Subspace], Mapping[str, tuple[Projection, Sequence[Projection]]]
]  # each lesion with its controls
_NOT_FINITE = "The lesion {name!r} is left out: it, or a control, made states or scores infinite or NaN."


@dataclass(frozen=True, eq=False)
class LesionTest:
    """One network ready for lesions, which are tested on the first fold. An erasure is fitted outside it."""

    traced: Traced
    split: Split
    options: Options
    outcome: Outcome

    @property
    def replays(self) -> HeldOut:
        """Of the first fold."""
        return self.outcome.replays

    def lesions(
        self, components: Components | None, targets: Sequence[Target], tick: Tick
    ) -> Iterator[LesionEffect | str]:
        """Each lesion's effect, or a note on why it has none."""
        space, rng = self.replays.space, np.random.default_rng([self.options.seed, self.traced.number])
        fitting, erased = np.flatnonzero(self.split.fold != 0), []

        def controls_for(lesion: Projection) -> Sequence[Projection]:
            return random_lesions(space, lesion.share_of(space), self.options.lesion_controls, rng, to_mean=True)

        usual = component_lesions(space, COMPONENT_LESIONS, to_mean=True)
        planned = components(space) if components else {k: (each, controls_for(each)) for k, each in usual.items()}
        planned = {name: pair for name, pair in planned.items() if pair[0].rank < space.rank}
        for target in targets:
            width = len(target.classes) - 1 if target.classes else target.values.shape[1]
            if width > space.rank / 2:
                yield f"{target.name!r} was not erased: that takes {width} of the states' {space.rank} dimensions."
            elif target.scored[fitting].any():
                erased.append(target)
        tail = self.options.alpha / max(len(planned) + len(erased), 1)
        for name, (lesion, controls) in planned.items():
            tick(f"the lesion {name!r}")
            yield self._effect(name, "components", lesion, self._change(lesion), controls, tail)
        states = self.traced.cache.states(self.traced.network, self.traced.episodes)[fitting] if erased else np.empty(0)
        for target in erased:
            tick(f"the erasure of {target.name!r}")
            known = target.scored[fitting]
            erasure = fit_erasure(states[known], target.columns(fitting[known]))
            name, lesioned = f"erase {target.name}", self.replays.lesioned(erasure)
            effect = self._effect(name, "LEACE", erasure, self._change(erasure, lesioned), controls_for(erasure), tail)
            if isinstance(effect, str) or not np.isfinite(lesioned.states).all():
                yield _NOT_FINITE.format(name=name)
                continue
            yield replace(effect, label=target.name, remaining=self._remaining(target, lesioned.states, tail))

    def _effect(
        self,
        name: str,
        method: str,
        lesion: Projection,
        change: np.ndarray,
        controls: Sequence[Projection],
        tail: float,
    ) -> LesionEffect | str:
        changes = np.array([self._change(control) for control in controls])
        if not (np.isfinite(change).all() and np.isfinite(changes).all()):
            return _NOT_FINITE.format(name=name)
        space, each = self.replays.space, changes.reshape(len(controls), -1).mean(axis=1)
        return LesionEffect(
            network=self.traced.number,
            name=name,
            method=method,
            rank=lesion.rank,
            variance_share=lesion.share_of(space),
            intact=float(np.nanmean(self.outcome.intact)),
            without_states=float(self._from_intact(self.outcome.held_still).mean()),
            change=self._mean(change, tail) if change.ndim else Estimate(float(change)),
            controls=tuple(each.tolist()),
            control_rank=float(np.mean([control.rank for control in controls])),
            control_variance_share=float(np.mean([control.share_of(space) for control in controls])),
            excess=self._mean(change - changes.mean(axis=0), tail, between(each, 1 + 1 / len(each))),
        )

    def _change(self, lesion: Projection, replayed: Played | None = None) -> np.ndarray:
        """The change in each of the outcome's scores."""
        return self._from_intact(self.outcome.scores(lesion, replayed))

    def _from_intact(self, scores: np.ndarray) -> np.ndarray:
        change = scores - self.outcome.intact
        return change[np.isfinite(self.outcome.intact)] if change.ndim else change

    def _mean(self, change: np.ndarray, tail: float, *terms: tuple[float, float]) -> Estimate:
        if change.ndim == 0:
            return t_interval(float(change), terms, tail)
        names, unit = np.unique(self.outcome.unit[np.isfinite(self.outcome.intact)], return_inverse=True)
        if len(names) < FEWEST_UNITS:
            return Estimate(float(change.mean()))
        sums = resampled_sums(np.column_stack([np.bincount(unit, change), np.bincount(unit)]), self.options.seed)
        variance = float((sums[:, 0] / sums[:, 1]).var()) * len(names) / (len(names) - 1)
        return t_interval(float(change.mean()), [(variance, len(names) - 1), *terms], tail)

    def _remaining(self, target: Target, lesioned: np.ndarray, tail: float) -> Estimate | None:
        """A new probe, fitted and tested within the held-out episodes: on the eraser's own it could not fail."""
        steps = self.split.fold == 0
        unit = np.unique(self.split.unit[steps], return_inverse=True)[1]
        fold = deal(unit, 2, self.options.seed)
        split = Split(self.split.name, unit, fold, self.split.time[steps], self.split.episode[steps])
        target = replace(target, values=target.values[steps], scored=target.scored[steps])
        units = np.unique(unit[split.tested(target.scored)])
        if not len(units):
            return None
        chance, probe = (decode(features, [target], split)[0].by_unit[units] for features in (None, lesioned))
        return Evidence(chance, probe[:, None], tail, self.options.seed).level([0])
