"""Lesions of one trained network, each against random subspaces that remove as much variance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from torch import Tensor

from inherited_learned.analysis.erasure import Erasure, fit_erasure, largest_rest
from inherited_learned.analysis.lesions import Lesion, lesion_along, random_directions
from inherited_learned.analysis.subspaces import Subspace, principal_components
from inherited_learned.auditing.behaviour import Measure, measure_for
from inherited_learned.auditing.evidence import FEWEST_UNITS, Evidence, between, resampled_sums, t_interval
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.progress import Tick
from inherited_learned.auditing.report.records import Estimate, LesionEffect
from inherited_learned.auditing.scoring import decode
from inherited_learned.auditing.splits import Split, deal
from inherited_learned.auditing.subjects import Player, Score
from inherited_learned.auditing.targets import Target, shared_mask
from inherited_learned.data.episodes import Episodes

COMPONENT_LESIONS = {"PC1": 1, "PC1–3": 3}
_MOST_AMPLIFICATION = 2.0  # of an erasure's mean squared size, from the intact states to the lesioned replay


@dataclass(frozen=True, eq=False)
class LesionTest:
    """One network ready for lesions, which are fitted outside the first fold and tested on it."""

    play: Player
    episodes: Episodes
    split: Split
    options: Options
    held: np.ndarray  # (episodes,) mask
    measure: Measure
    intact: np.ndarray  # the measure's values

    @classmethod
    def of(cls, play: Player, score: Score | None, episodes: Episodes, split: Split, options: Options) -> Self:
        """Replays the intact network, and so finds at once if the score function does not work."""
        held = split.fold[episodes.offsets[:-1]] == 0
        outputs = play(np.flatnonzero(held), None).outputs
        assert outputs is not None
        measure = measure_for(outputs, episodes.select(held), shared_mask(episodes, options)[split.fold == 0], score)
        return cls(play, episodes, split, options, held, measure, measure.of(outputs))

    def lesions(self, network: int, targets: Sequence[Target], tick: Tick) -> Iterator[LesionEffect | str]:
        """Each lesion's effect, or a note on why it has none."""
        fitting = np.flatnonzero(self.split.fold != 0)
        states = self.play(np.flatnonzero(~self.held), None).states
        space, rng = principal_components(states), np.random.default_rng([self.options.seed, network])
        planned: dict[str, int | Target] = {name: n for name, n in COMPONENT_LESIONS.items() if n < space.rank}
        for target in targets:
            width = len(target.classes) - 1 if target.classes else target.values.shape[1]
            if width > space.rank / 2:
                yield f"{target.name!r} was not erased: that takes {width} of the states' {space.rank} dimensions."
            elif target.scored[fitting].any():
                planned[f"erase {target.name}"] = target
        everything = float(self._change(lesion_along(np.eye(len(space.mean)), space, to_mean=True))[1].mean())
        for name, aim in planned.items():
            tick(f"the lesion {name!r}")
            lesion: Lesion | Erasure
            if isinstance(aim, Target):
                known = aim.scored[fitting]
                lesion, method = self._erasure(states[known], aim.columns(fitting[known]), space)
            else:
                lesion, method = lesion_along(space.axes[:, :aim], space, to_mean=True), "components"
            controls = [
                lesion_along(random_directions(space, rng, share=lesion.variance_share), space, to_mean=True)
                for _ in range(self.options.lesion_controls)
            ]
            lesioned, change = self._change(lesion)
            changes = np.array([self._change(control)[1] for control in controls])
            rest = self._change(largest_rest(lesion, space))[1] if isinstance(lesion, Erasure) else change
            if not all(np.isfinite(values).all() for values in (lesioned, change, changes, rest)):
                yield f"The lesion {name!r} is left out: it, or a control, made states or scores infinite or NaN."
                continue
            each, tail = changes.reshape(len(controls), -1).mean(axis=1), self.options.alpha / len(planned)
            yield LesionEffect(
                network=network,
                name=name,
                method=method,
                rank=lesion.rank,
                variance_share=lesion.variance_share,
                intact=float(np.nanmean(self.intact)),
                without_states=everything,
                change=self._mean(change, tail) if change.ndim else Estimate(float(change)),
                controls=tuple(each.tolist()),
                control_rank=float(np.mean([control.rank for control in controls])),
                control_variance_share=float(np.mean([control.variance_share for control in controls])),
                excess=self._mean(change - changes.mean(axis=0), tail, between(each, 1 + 1 / len(each))),
                remaining=self._remaining(aim, lesioned, tail) if isinstance(aim, Target) else None,
                label=aim.name if isinstance(aim, Target) else None,
                beyond_rest=self._mean(change - rest, tail) if isinstance(aim, Target) else None,
            )

    def _erasure(self, states: np.ndarray, columns: np.ndarray, space: Subspace) -> tuple[Erasure, str]:
        """LEACE, unless the recurrence amplifies it: the harm would then come from that, and not from the erasure."""
        sizes: list[tuple[float, int]] = []

        def fitted(*, orthogonal: bool) -> Erasure:
            erasure = fit_erasure(states, columns, orthogonal=orthogonal)
            # It was fitted to the label's steps, but acts on all, and its controls must match what it removes there.
            patterns, readers = erasure.patterns.numpy(), erasure.readers.numpy()
            removed = ((patterns @ readers.T @ space.axes) ** 2).sum(axis=0) @ space.explained
            return replace(erasure, variance_share=float(removed))

        def measured(before: Tensor) -> Tensor:
            after = leace(before)
            sizes.append((float((after - before).double().square().sum()), before.numel() // before.shape[-1]))
            return after

        leace = fitted(orthogonal=False)
        self.play(np.flatnonzero(self.held), measured)
        squares, steps = np.sum(sizes, axis=0)
        expected = leace.variance_share * space.variances.sum()
        if leace.variance_share <= 1 and squares / steps <= _MOST_AMPLIFICATION * expected:
            return leace, "LEACE"
        return fitted(orthogonal=True), "orthogonal"

    def _change(self, lesion: Lesion | Erasure) -> tuple[np.ndarray, np.ndarray]:
        """The lesioned states, and the change in the measure at each scored step."""
        states, outputs = self.play(np.flatnonzero(self.held), lesion)
        assert outputs is not None
        change = self.measure.of(outputs) - self.intact
        return states, change[np.isfinite(self.intact)] if change.ndim else change

    def _mean(self, change: np.ndarray, tail: float, *terms: tuple[float, float]) -> Estimate:
        if change.ndim == 0:
            return t_interval(float(change), terms, tail)
        names, unit = np.unique(self.split.unit[self.split.fold == 0][np.isfinite(self.intact)], return_inverse=True)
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
        split = replace(self.split, unit=unit, fold=fold, time=self.split.time[steps])
        target = replace(target, values=target.values[steps], scored=target.scored[steps])
        units = np.unique(unit[split.tested(target.scored)])
        if not len(units):
            return None
        chance, probe = (decode(features, [target], split)[0].by_unit[units] for features in (None, lesioned))
        return Evidence(chance, probe[:, None], tail, self.options.seed).level([0])
