"""The audit itself: each network is traced once, each measure is taken of it, and each baseline is contrasted.

Every way in ends here, and so does every run's study. docs/architecture.md follows one audit through it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from inherited_learned import __version__
from inherited_learned.auditing.baselines.baseline import TRAINED, TWINS, Cohort
from inherited_learned.auditing.cache import METHOD_VERSION, Cache
from inherited_learned.auditing.measures.compare import compare, makes_a_claim
from inherited_learned.auditing.measures.constancy import Constancy
from inherited_learned.auditing.measures.decoding.calibrated import beyond_calibration
from inherited_learned.auditing.measures.decoding.evidence import RESAMPLES
from inherited_learned.auditing.measures.decoding.labels import Labels
from inherited_learned.auditing.measures.grounds import Grounds
from inherited_learned.auditing.measures.lesions.lesions import COMPONENT_LESIONS, Components, LesionTest
from inherited_learned.auditing.measures.lesions.outcomes import Outcome, Outcomes
from inherited_learned.auditing.measures.lesions.replays import HeldOut
from inherited_learned.auditing.measures.measure import Measure, Readings, Traced
from inherited_learned.auditing.measures.recordings.likeness import Likeness, LikenessMeasure
from inherited_learned.auditing.measures.statistics.measuring import StatisticMeasure
from inherited_learned.auditing.measures.use.skill import skill_of
from inherited_learned.auditing.measures.use.use import UseMeasure, with_uses
from inherited_learned.auditing.measures.users import UsersMeasure
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.progress import Tick, progress
from inherited_learned.auditing.report.records import Finding, LesionEffect, Setup, StatisticResult
from inherited_learned.auditing.report.report import Report
from inherited_learned.auditing.splits.screening import Screened, screen
from inherited_learned.auditing.subjects.subjects import Subjects
from inherited_learned.auditing.targets import shared_mask
from inherited_learned.auditing.threads import results_of, threads_that_fit
from inherited_learned.networks.network import Network

_NOISE = "The network and its twins run with their own noise, seeded, and without the dropout of training."
_USE = "use"
_Place = tuple[str, str, int]  # a measure's name, a rung, and a network's number there


@dataclass(frozen=True, eq=False)
class Audit:
    """One set of networks on one split. A study can ask for any part, and the report then reuses it."""

    plan: Plan
    subjects: Subjects
    cache: Cache
    components: Components | None = None  # the lesions of principal components to report, if not the usual two

    def report(self) -> Report:
        """The whole audit."""
        plan, subjects, screened = self.plan, self.subjects, self.screened
        tests = self._lesion_tests()  # first, so that a score function that does not work is found at once
        skills = [skill_of(self._outcomes.of(each), at, plan.options.alpha) for at, each in enumerate(self._swapped)]
        swaps = {_USE: UseMeasure(plan, screened, self._swapped, skills, self._outcomes)} if self._swapped else {}
        work = sum(len(cohort.networks) for cohort in self.ladder.values())
        work += len(tests) * (len(COMPONENT_LESIONS) + len(plan.targets))

        with progress(work, shown=plan.options.progress) as tick:
            readings, lost = self._read(self.measures | swaps, tick)
            grounds = self._grounds(readings, lost)
            findings = with_uses(self._labels.findings(readings, grounds), readings.get(_USE, {}), plan.options)
            compared = self._compared(readings, grounds)
            lesions = [each for test in tests for each in self._lesions(test, findings, tick)]

        notes = [*screened.notes, *subjects.notes, *([_NOISE] if subjects.has_noise else [])]
        outcomes = [*map(self._outcomes.of, self._swapped), *(test.outcome for test in tests)]
        notes += [note for outcome in outcomes for note in outcome.notes]
        notes += [each for each in lesions if isinstance(each, str)]
        notes += beyond_calibration(plan.targets, screened.width)
        return Report(
            setup=self._setup(outcomes),
            findings=findings,
            readout=self._labels.readout(readings, grounds),
            lesions=tuple(each for each in lesions if isinstance(each, LesionEffect)),
            notes=tuple(dict.fromkeys(notes)),
            statistics={name: compared[name] for name in plan.statistics},
            measures={name: compared[name] for name in plan.options.measures},
            skills=tuple(filter(None, skills)),
        )

    @cached_property
    def ladder(self) -> dict[str, Cohort]:
        """The trained networks and every baseline, by the names of their rungs."""
        return self.plan.features | self.subjects.cohorts

    @cached_property
    def screened(self) -> Screened:
        """This needs the trained network's states, and so cannot be part of the plan."""
        reference = self.subjects.reference
        return screen(self.plan, lambda: self.traced(TRAINED).features(), lambda: self.traced(reference).features())

    @cached_property
    def measures(self) -> dict[str, Measure]:
        """All that is asked of the networks, by name."""
        plan, reference, seed = self.plan, self.subjects.reference, self.plan.options.seed
        found = self._labels.measures(self.traced(TWINS), reference) | {"constancy": Constancy()}
        mask = shared_mask(plan.episodes, plan.options)
        for name, statistic in plan.statistics.items():
            if isinstance(statistic.function, Likeness):
                comparison = statistic.function.comparison(plan.episodes, statistic.steps(plan.episodes, mask))
                split = comparison.split(self.screened.split, plan.options, self.screened.for_drift)
                found[_own(name)] = LikenessMeasure(comparison, split, statistic.smallest_effect)
            else:
                found[_own(name)] = StatisticMeasure(statistic, mask, seed, reference)
        for name, measure in plan.options.measures.items():
            found[_own(name)] = UsersMeasure(name, measure, seed)
        return found

    def traced(self, rung: str, number: int = 0) -> Traced:
        """One network of the ladder. It is run when its states are first asked for."""
        plan, cohort = self.plan, self.ladder[rung]
        return Traced(rung, number, plan.episodes, cohort, self.cache, lambda: self.screened.of_states, plan.averaging)

    def every_network(self) -> Iterator[Traced]:
        """In the order of the ladder."""
        for rung, cohort in self.ladder.items():
            for number in range(len(cohort.networks)):
                yield self.traced(rung, number)

    def held_out(self, network: Network) -> HeldOut:
        """A network's replays of the first fold's held-out episodes."""
        return self._outcomes.replays(network, self.screened.split.fold == 0)

    def _read(self, measures: Mapping[str, Measure], tick: Tick) -> tuple[Readings, dict[str, str]]:
        """The one loop. Users' code runs only in this thread, and the probes are shared among others.

        It also gives the rungs that were left out, each with its reason.
        """
        lost: dict[str, str] = {}

        def jobs() -> Iterator[tuple[_Place, Callable[[], Any]]]:
            for traced in self.every_network():
                tick(traced.network.words)
                if reason := lost.get(traced.baseline) or traced.failure():
                    lost[traced.baseline] = reason
                    continue
                for name, measure in measures.items():
                    if measure.applies_to(traced):
                        yield (name, traced.baseline, traced.number), self._job(name, measure, traced)

        # The widest features are the conditional ones, which hold two networks' states.
        options, width = self.plan.options, self.screened.width * (1 + self.plan.options.conditional)
        results = results_of(jobs(), options.threads or threads_that_fit(self.plan.episodes.steps, width))
        readings: dict[str, dict[str, list[Any]]] = {name: {} for name in measures}
        for (name, rung, _), reading in results.items():
            if rung not in lost:
                readings[name].setdefault(rung, []).append(reading)
        return readings, lost

    def _job(self, name: str, measure: Measure, traced: Traced) -> Callable[[], Any]:
        """Gives the reading, on any thread. Another checkpoint's audit may have taken it of this network already."""
        known, key = self.cache.readings_of(traced.network), (name, traced.baseline, self.screened.digest)

        def read() -> Any:
            if key not in known:
                known[key] = measure.read(traced)
            return known[key]

        if key not in known:
            traced.load()
        if not measure.in_threads:
            read()
        return read

    @cached_property
    def _labels(self) -> Labels:
        return Labels(self.plan, self.screened)

    def _grounds(self, readings: Readings, lost: Mapping[str, str]) -> Grounds:
        constant = {rung: max(reasons) for rung, reasons in readings["constancy"].items()}
        return Grounds(
            ladder=self.ladder,
            lost=lost,
            step_zero=self.subjects.step_zero,
            provisional=self.subjects.provisional,
            doubt=self.subjects.doubt,
            unfair=constant | dict(self.subjects.unfair),
        )

    def _compared(self, readings: Readings, grounds: Grounds) -> dict[str, StatisticResult]:
        """The statistics and the user's measures, which share `alpha`."""
        names = [*self.plan.statistics, *self.plan.options.measures]
        tested = sum(makes_a_claim(readings[_own(name)], grounds) for name in names)
        tail, found = self.plan.options.alpha / 2 / max(tested, 1), {}
        for name in names:
            measure = self.measures[_own(name)]
            split = measure.split if isinstance(measure, LikenessMeasure) else self.screened.of_states
            result = compare(name, readings[_own(name)], measure.smallest_effect, grounds, split, tail)
            found[name] = measure.described(result) if isinstance(measure, LikenessMeasure) else result
        return found

    @cached_property
    def _outcomes(self) -> Outcomes:
        return Outcomes(self.plan, self.screened.split)

    @cached_property
    def _swapped(self) -> Sequence[Network]:
        """Each trained network, at the layer in which its labels are swapped; or none, if any cannot be edited."""
        networks = self.subjects.swapped or self.subjects.trained
        is_asked = self.plan.options.makes_swaps and self.plan.targets
        return networks if is_asked and all(each.can_edit for each in networks) else ()

    def _lesion_tests(self) -> list[LesionTest]:
        return [
            LesionTest(self.traced(TRAINED, number), self.screened.split, self.plan.options, self._outcomes.of(network))
            for number, network in enumerate(self.subjects.trained)
            if network.can_edit and self.plan.options.lesion_controls and self.plan.targets
        ]

    def _lesions(self, test: LesionTest, findings: Mapping[str, Finding], tick: Tick) -> Iterator[LesionEffect | str]:
        """They come last, since only a label that the network holds is erased: any other's direction is noise."""
        scores = {label: finding.rungs[TRAINED].each[test.traced.number] for label, finding in findings.items()}
        held = [target for target in self.plan.targets if scores[target.name] >= self.plan.options.smallest_effect]
        return test.lesions(self.components, held, tick)

    def _setup(self, outcomes: Sequence[Outcome]) -> Setup:
        plan, subjects, split, options = self.plan, self.subjects, self.screened.split, self.plan.options
        return Setup(
            title=str(options.title),
            version=__version__,
            method_version=METHOD_VERSION,
            subject=subjects.description,
            twin_origin=subjects.twin_origin,
            kept=tuple(subjects.kept),
            has_noise=subjects.has_noise,
            episodes=plan.split.units if plan.split.name == "episode" else len(plan.episodes),
            steps=plan.episodes.steps,
            unit=split.name,
            units=split.units,
            folds=int(split.fold.max()) + 1,
            trained=len(subjects.trained),
            twins=len(subjects.twins),
            smallest_effect=options.smallest_effect,
            alpha=options.alpha,
            readout_noise=options.readout_noise,
            window=plan.observed.window,
            resamples=RESAMPLES,
            seed=options.seed,
            measure=outcomes[0].words if outcomes else "",
            propagates=subjects.trained[0].propagates,
            width=self.screened.width,
            paired=bool(subjects.starts),
            closed_loop=bool(outcomes and subjects.trained[0].can_play),
            swaps=bool(self._swapped),
            swap_layer=subjects.swapped[0].layer if subjects.swapped else "",
            time=options.time,
            pool=options.pool or "",
            has_bag_of_words=plan.has_bag_of_words,
            has_time=plan.episodes.steps > len(plan.episodes),
        )


def _own(name: str) -> str:
    """A statistic or a measure of the user's, apart from the names of the built-in measures."""
    return f"own {name}"
