"""All that is asked about the labels: the measures to take, and the findings that their readings make."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from inherited_learned.auditing.baselines.baseline import CHANCE, START, TRAINED, TWINS
from inherited_learned.auditing.measures.decoding.across_time import AcrossTimeDecoding, across_time_of
from inherited_learned.auditing.measures.decoding.choosing import best_by_fold, spliced
from inherited_learned.auditing.measures.decoding.decoding import ConditionalDecoding, Decoding, NoisyDecoding
from inherited_learned.auditing.measures.decoding.findings import LabelLosses, finding_of
from inherited_learned.auditing.measures.decoding.scoring import Losses
from inherited_learned.auditing.measures.geometry import Geometry, Sample, View
from inherited_learned.auditing.measures.grounds import Grounds
from inherited_learned.auditing.measures.measure import Measure, Readings, Traced
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.report.records import Finding, FittedProbe, Rung, Scatter
from inherited_learned.auditing.splits.screening import Screened
from inherited_learned.auditing.targets import Target
from inherited_learned.networks.arrays import probes_scaling

_NOT_CALIBRATED = (
    "The verdicts' error rates were measured with the default probe. With this one there is no allowance for few "
    "steps, so a network with fewer active units can seem to have gained."
)
_DIGITS = 4  # of the points in a scatter plot


class _Scaling(Measure):
    """Its reading is how the trained states were centred and scaled for the probes."""

    def applies_to(self, traced: Traced) -> bool:
        return traced.baseline == TRAINED

    def read(self, traced: Traced) -> tuple[np.ndarray, float]:
        return probes_scaling(traced.states)


@dataclass(frozen=True, eq=False)
class Labels:
    """Those of one plan, on its screened split."""

    plan: Plan
    screened: Screened

    def measures(self, first_twin: Traced, reference: str) -> dict[str, Measure]:
        """The widest probes come first, so that no thread is left to finish one alone."""
        plan, screened, found = self.plan, self.screened, dict[str, Measure]()
        if not plan.targets:
            return found
        if plan.options.conditional:
            found["conditional"] = ConditionalDecoding(plan, screened, first_twin)
        found["decoding"] = Decoding(plan, screened)
        if plan.options.readout_noise:
            found["noisy"] = NoisyDecoding(plan, screened, reference)
        if plan.options.across_time:
            found["across time"] = AcrossTimeDecoding(plan, screened)
        return found | {"geometry": Geometry(self._samples), "scaling": _Scaling()}

    def findings(self, readings: Readings, grounds: Grounds) -> dict[str, Finding]:
        """By label."""
        found = {}
        for place, target in enumerate(self.plan.targets):
            finding = self._finding(target, place, readings, grounds)
            views = {rung: [each[place] for each in networks] for rung, networks in readings["geometry"].items()}
            # Of the twins, only those that set the level.
            counted = {rung: each[: len(finding.rungs[rung].each)] for rung, each in views.items()}
            shapes = {rung: tuple(view.shape for view in each) for rung, each in counted.items()}
            trained = zip(readings["decoding"][TRAINED], readings["scaling"][TRAINED], strict=True)
            probes = tuple(
                self._probe(target, losses[place], *scaling)
                for losses, scaling in trained
                if losses[place].linear_maps.size
            )
            scatter = _scatter(self._samples[place], views)
            if self.plan.options.across_time:
                read = {rung: [each[place] for each in networks] for rung, networks in readings["across time"].items()}
                level = {rung: each[: len(finding.rungs[rung].each)] for rung, each in read.items()}
                finding = replace(finding, across_time=across_time_of(target, level))
            if own := self.plan.probes.get(target.name):
                finding = replace(finding, own_probe=own.words, notes=(*finding.notes, _NOT_CALIBRATED))
            found[target.name] = replace(finding, shapes=shapes, scatter=scatter, probes=probes)
        return found

    def readout(self, readings: Readings, grounds: Grounds) -> Mapping[str, Rung]:
        """How well the actions are decoded from each rung; or nothing."""
        action, place = self.plan.action, len(self.plan.targets)
        if not action or not place or len(readings["decoding"][CHANCE][0]) == place:
            return {}
        return self._finding(action, place, readings, grounds).rungs

    @cached_property
    def _samples(self) -> list[Sample]:
        plan, screened = self.plan, self.screened
        return [
            Sample.of(target, screened.for_label(target), plan.observed.at, screened.width, plan.options.seed)
            for target in plan.targets
        ]

    def _finding(self, target: Target, place: int, readings: Readings, grounds: Grounds) -> Finding:
        def losses_in(measure: str) -> dict[str, list[Losses]]:
            by_rung = readings.get(measure, {}).items()
            return {rung: [each[place] for each in networks] for rung, networks in by_rung if place < len(networks[0])}

        plan, rungs, noisy = self.plan, dict[str, list[Losses]](), losses_in("noisy")
        for rung, losses in losses_in("decoding").items():
            rungs[rung] = losses
            if rung in noisy:
                rungs[f"{rung}_noisy"] = noisy[rung]
        split, chosen = self.screened.for_label(target), {}
        for rung in grounds.contrasted:
            if candidates := {each: rungs[each] for each in grounds.candidates(rung) if each in rungs}:
                chosen[rung] = tuple(best_by_fold(candidates))
                by_network = zip(*(candidates[each] for each in chosen[rung]), strict=True)
                rungs[rung] = [spliced(by_fold, target, split) for by_fold in by_network]
        label = LabelLosses(target, split, rungs, losses_in("conditional"), chosen)
        clock = plan.options.time.steps(plan.episodes)
        return finding_of(label, grounds, clock, plan.options, plan.options.alpha / len(plan.targets))

    def _probe(self, target: Target, losses: Losses, centre: np.ndarray, scale: float) -> FittedProbe:
        """In the units of the user's own states and label."""
        folds = self.screened.for_label(target).folds(target.scored)
        weights = losses.linear_maps[:, :-1] / scale
        intercepts, predicted = losses.linear_maps[:, -1] - centre @ weights, losses.predicted
        if not target.classes:
            weights = weights * target.scale
            intercepts, predicted = (target.origin + target.scale * each for each in (intercepts, predicted))
        steps = np.concatenate([test for _, test in folds])
        fold = np.repeat(np.arange(len(folds)), [len(test) for _, test in folds])
        order = np.argsort(steps)
        return FittedProbe(weights, intercepts, steps[order], fold[order], predicted[order])


def _scatter(sample: Sample, views: Mapping[str, Sequence[View]]) -> Scatter:
    first = {TWINS: views.get(START, views[TWINS])[0], TRAINED: views[TRAINED][0]}
    points = {stage: _rounded(view.points) for stage, view in first.items()}
    colours = sample.colours if sample.target.classes else _rounded(sample.colours)
    return Scatter(colours, points, {stage: view.explained for stage, view in first.items()})


def _rounded(values: np.ndarray) -> np.ndarray:
    """To a few digits of their range, so that they are short as text."""
    size = float(np.ptp(values))
    return values.astype(np.float64).round(_DIGITS - int(np.log10(size))) if size else values.astype(np.float64)
