"""The audit itself, from subjects to report. Every way in ends here, and so does every run's study."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import compress
from typing import Any

from inherited_learned import __version__
from inherited_learned.auditing.calibrated import beyond_calibration
from inherited_learned.auditing.evidence import RESAMPLES
from inherited_learned.auditing.findings import Readings, finding_of
from inherited_learned.auditing.interventions import COMPONENT_LESIONS, Components, LesionTest
from inherited_learned.auditing.ladder import NETWORKS, Ladder, Source, Store
from inherited_learned.auditing.outcomes import ClosedLoop, OpenLoop, Outcome
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.progress import Tick, progress
from inherited_learned.auditing.replays import HeldOut
from inherited_learned.auditing.report.records import Finding, LesionEffect, Setup
from inherited_learned.auditing.report.report import Report
from inherited_learned.auditing.scoring import Losses
from inherited_learned.auditing.shapes import Sample, View, views_of
from inherited_learned.auditing.statistics.compare import compare_statistics
from inherited_learned.auditing.statistics.measure import Measurements, measure_statistics
from inherited_learned.auditing.statistics.records import StatisticResult
from inherited_learned.auditing.subjects import Subjects
from inherited_learned.auditing.targets import Target, shared_mask
from inherited_learned.auditing.threads import results_of, threads_that_fit
from inherited_learned.errors import InputError


@dataclass(frozen=True, eq=False)
class Audit:
    """One set of networks on one split. A study can ask for any part, and the report then reuses it."""

    plan: Plan
    subjects: Subjects
    store: Store = field(default_factory=dict[Source, dict[str, Losses]])
    components: Components | None = None  # the lesions of principal components to report, if not the usual two
    views: dict[Source, list[View]] = field(default_factory=dict)  # each network's geometry, one for each label
    measured: dict[Source, Measurements] = field(default_factory=dict)  # each network's statistics

    def __post_init__(self) -> None:
        if self.subjects.starts and {"start", "start_noisy"} & set(self.plan.options.references):
            raise InputError("A reference cannot be called 'start' beside start=: choose a name that no rung has.")

    @cached_property
    def ladder(self) -> Ladder:
        """The probes."""
        return Ladder(self.plan, self.subjects, self.store)

    @cached_property
    def held_out(self) -> dict[str, list[HeldOut]]:
        """Replays of the first fold's held-out episodes, by each `trained` network and each `start` that can play."""
        held = self.ladder.screened.split.fold[self.plan.episodes.offsets[:-1]] == 0
        players = {"trained": self.subjects.players, "start": self.subjects.start_players}
        return {rung: [HeldOut(play, held) for play in each] for rung, each in players.items()}

    def targets_for(self, source: Source) -> list[Target]:
        """What the report reads from a source: the labels, and from a plain one the actions too."""
        action = self.plan.action
        plain = not (source.noisy or source.conditional or source.rung in self.subjects.further)
        if action and plain and self.ladder.screened.split.folds(action.scored):
            return [*self.plan.targets, action]
        return self.plan.targets

    def report(self) -> Report:
        """Climb the ladder for every label, judge, and lesion."""
        plan, subjects, screened = self.plan, self.subjects, self.ladder.screened
        # First, so that a score function that does not work is found before the probes are fitted.
        options, tests = plan.options, self._lesion_tests()
        total = len(self.ladder.sources) - 1 if plan.targets else len(self._networks)
        total += len(tests) * (len(COMPONENT_LESIONS) + len(plan.targets))
        with progress(total, shown=options.progress) as tick:
            findings = self._findings(tick) if plan.targets else []
            statistics = self._statistics(tick) if plan.statistics else {}
            results: list[LesionEffect | str] = []
            for number, test in enumerate(tests):
                # The direction of a variable that is not there is only noise.
                held = [finding.rungs["trained"].each[number] >= options.smallest_effect for finding in findings]
                results += test.lesions(number, self.components, list(compress(plan.targets, held)), tick)
        notes = [*screened.notes, *subjects.notes, *(note for test in tests for note in test.outcome.notes)]
        notes += [each for each in results if isinstance(each, str)]
        return Report(
            setup=self._setup(tests[0].outcome.words if tests else ""),
            findings={finding.label: finding for finding in findings[: len(plan.targets)]},
            readout=findings[-1].rungs if len(findings) > len(plan.targets) else {},
            lesions=tuple(each for each in results if isinstance(each, LesionEffect)),
            notes=tuple(dict.fromkeys([*notes, *beyond_calibration(plan.targets, screened.width)])),
            statistics=statistics,
        )

    def _lesion_tests(self) -> list[LesionTest]:
        plan, subjects, split = self.plan, self.subjects, self.ladder.screened.split

        def outcome(number: int, replays: HeldOut) -> Outcome:
            if subjects.evaluators:
                return ClosedLoop.of(subjects.evaluators[number])
            return OpenLoop.of(replays, subjects.score, plan, split)

        networks = self.held_out["trained"] if plan.options.lesion_controls and plan.targets else []
        return [LesionTest(each, split, plan.options, outcome(number, each)) for number, each in enumerate(networks)]

    def _findings(self, tick: Tick) -> list[Finding]:
        """Of the labels, and then of the actions if there are any."""
        plan, ladder, inputs = self.plan, self.ladder, self.plan.observed.at
        labels = [
            Readings(target, split, Sample.of(target, split, inputs, ladder.screened.width, plan.options.seed))
            for target, split in ladder.screened.labels.values()
        ]
        actions = [Readings(each, ladder.screened.split) for each in self.targets_for(Source("chance"))[len(labels) :]]
        # The widest features are the conditional ones, which hold two networks' states.
        width = ladder.screened.width * (1 + plan.options.conditional)
        threads = plan.options.threads or threads_that_fit(plan.episodes.steps, width)
        found = results_of(self._jobs([entry.sample for entry in labels if entry.sample], tick), threads)
        self.views.update({source: views for (kind, source), views in found.items() if kind == "views"})
        for source in ladder.sources:
            for entry, losses in zip([*labels, *actions], found["losses", source], strict=False):
                entry.losses[source] = losses
        for source in self._networks:
            for entry, view in zip(labels, self.views[source], strict=True):
                entry.views.setdefault(source.rung, []).append(view)
        tail = plan.options.alpha / len(labels)
        return [finding_of(entry, self.subjects, plan.episodes.clock, plan.options, tail) for entry in labels + actions]

    def _jobs(self, samples: list[Sample], tick: Tick) -> Iterator[tuple[tuple[str, Source], Callable[[], Any]]]:
        """The probes and the geometry. Users' own code, in networks and statistics, runs as this is advanced."""
        ladder, networks = self.ladder, self._networks
        for source in ladder.sources:
            if source.rung != "chance":
                tick(_doing(source))
            yield ("losses", source), ladder.reader(source, self.targets_for(source))
            if source in networks:
                if source not in self.views:
                    yield ("views", source), partial(views_of, samples, ladder.states(source))
                self._measure(source)  # now, while its states are at hand

    @property
    def _networks(self) -> list[Source]:
        return [each for each in self.ladder.sources if each.rung in NETWORKS and not (each.noisy or each.conditional)]

    def _measure(self, source: Source) -> Measurements:
        plan, source = self.plan, self.ladder.same_as(source)
        if plan.statistics and source not in self.measured:
            makers = self.subjects.networks.get(source.rung)
            first_untrained = "start" if self.subjects.starts else "untrained"
            self.measured[source] = measure_statistics(
                plan.statistics,
                self.ladder.given_states(source),
                plan.episodes,
                self.ladder.screened.split,
                shared_mask(plan.episodes, plan.options),
                plan.options.seed,
                network=makers[source.number]() if makers else None,
                shuffled=source in (Source("trained"), Source(first_untrained)),
            )
        return self.measured.get(source, {})

    def _statistics(self, tick: Tick) -> dict[str, StatisticResult]:
        plan, subjects = self.plan, self.subjects
        found: dict[str, list[Measurements]] = {rung: [] for rung in NETWORKS}
        for source in self._networks:
            if not plan.targets:
                tick(source.words)
            found[source.rung].append(self._measure(source))
        compared = [*found["trained"], *(found["start"] or found["untrained"])]
        # One that failed makes no claim, so it does not widen the others' intervals.
        tested = sum(not any(math.isnan(each[name].value) for each in compared) for name in plan.statistics)
        return compare_statistics(
            plan.statistics,
            found["trained"],
            found["start"],
            found["untrained"],
            plan.options.alpha / 2 / max(tested, 1),
            unit=self.ladder.screened.split.name,
            step_zero=subjects.step_zero,
            provisional=subjects.provisional,
        )

    def _setup(self, measure: str) -> Setup:
        plan, subjects, screened = self.plan, self.subjects, self.ladder.screened
        options = plan.options
        return Setup(
            title=str(options.title),
            version=__version__,
            subject=subjects.description,
            twin_origin=subjects.twin_origin,
            episodes=plan.split.units if plan.split.name == "episode" else len(plan.episodes),
            steps=plan.episodes.steps,
            unit=screened.split.name,
            units=screened.split.units,
            folds=int(screened.split.fold.max()) + 1,
            trained=len(subjects.trained),
            twins=len(subjects.twins),
            smallest_effect=float(options.smallest_effect),
            alpha=float(options.alpha),
            readout_noise=float(options.readout_noise),
            window=plan.observed.window,
            resamples=RESAMPLES,
            seed=int(options.seed),
            measure=measure,
            propagates=subjects.propagates,
            width=screened.width,
            paired=bool(subjects.starts),
            closed_loop=bool(measure and subjects.evaluators),
        )


def run_audit(plan: Plan, subjects: Subjects) -> Report:
    """The whole audit at once."""
    return Audit(plan, subjects).report()


def _doing(source: Source) -> str:
    if source.noisy:
        return f"{source.words}, with read-out noise"
    return f"{source.words}, given the clock, the input and a twin" if source.conditional else source.words
