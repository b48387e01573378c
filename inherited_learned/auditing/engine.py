"""The audit itself, from subjects to report. Every way in ends here, and so does every run's study."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import numpy as np

from inherited_learned import __version__
from inherited_learned.auditing.calibrated import beyond_calibration
from inherited_learned.auditing.evidence import RESAMPLES
from inherited_learned.auditing.findings import Readings, finding_of
from inherited_learned.auditing.interventions import COMPONENT_LESIONS, Components, LesionTest
from inherited_learned.auditing.ladder import NETWORKS, Ladder, Source, Store
from inherited_learned.auditing.plan import Plan, window_of
from inherited_learned.auditing.progress import Tick, progress
from inherited_learned.auditing.replays import HeldOut
from inherited_learned.auditing.report.records import Finding, LesionEffect, Setup
from inherited_learned.auditing.report.report import Report
from inherited_learned.auditing.scoring import Losses
from inherited_learned.auditing.shapes import Sample
from inherited_learned.auditing.subjects import Subjects
from inherited_learned.auditing.targets import Target
from inherited_learned.errors import InputError


@dataclass(frozen=True, eq=False)
class Audit:
    """One set of networks on one split. A study can ask for any part, and the report then reuses it."""

    plan: Plan
    subjects: Subjects
    store: Store = field(default_factory=dict[Source, dict[str, Losses]])
    components: Components | None = None  # the lesions of principal components to report, if not the usual two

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
        action, plain = self.plan.action, not (source.noisy or source.conditional or source.rung in self.subjects.tuned)
        if action and plain and self.ladder.screened.split.folds(action.scored):
            return [*self.plan.targets, action]
        return self.plan.targets

    def report(self) -> Report:
        """Climb the ladder for every label, judge, and lesion."""
        plan, subjects, screened = self.plan, self.subjects, self.ladder.screened
        options, replays = plan.options, self.held_out["trained"] if plan.options.lesion_controls else []
        # First, so that a score function that does not work is found before the probes are fitted.
        tests = [LesionTest.of(each, subjects.score, plan.episodes, screened.split, options) for each in replays]
        total = len(self.ladder.sources) - 1 + len(tests) * (len(COMPONENT_LESIONS) + len(plan.targets))
        with progress(total, shown=options.progress) as tick:
            findings = self._findings(tick)
            results: list[LesionEffect | str] = []
            for number, test in enumerate(tests):
                # The direction of a variable that is not there is only noise.
                held = [finding.rungs["trained"].each[number] >= options.smallest_effect for finding in findings]
                results += test.lesions(number, self.components, list(compress(plan.targets, held)), tick)
        notes = [*screened.notes, *subjects.notes, *(each for each in results if isinstance(each, str))]
        return Report(
            setup=self._setup(tests[0].measure.words if tests else ""),
            findings={finding.label: finding for finding in findings[: len(plan.targets)]},
            readout=findings[-1].rungs if len(findings) > len(plan.targets) else {},
            lesions=tuple(each for each in results if isinstance(each, LesionEffect)),
            notes=tuple(dict.fromkeys([*notes, *beyond_calibration(plan.targets, screened.width)])),
        )

    def _findings(self, tick: Tick) -> list[Finding]:
        """Of the labels, and then of the actions if there are any."""
        plan, ladder, inputs = self.plan, self.ladder, self.plan.inputs()
        labels = [
            Readings(target, split, Sample.of(target, split, inputs, ladder.screened.width, plan.options.seed))
            for target, split in ladder.screened.labels.values()
        ]
        actions = [Readings(each, ladder.screened.split) for each in self.targets_for(Source("chance"))[len(labels) :]]
        for source in ladder.sources:
            if source.rung != "chance":
                tick(_doing(source))
            for entry, losses in zip([*labels, *actions], ladder.read(source, self.targets_for(source)), strict=False):
                entry.losses[source] = losses
            if source.rung in NETWORKS and not (source.noisy or source.conditional):
                _add_views(labels, source.rung, ladder.states(source))
        tail = plan.options.alpha / len(labels)
        return [finding_of(entry, self.subjects, plan.episodes.clock, plan.options, tail) for entry in labels + actions]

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
            window=window_of(plan.episodes, options),
            resamples=RESAMPLES,
            seed=int(options.seed),
            measure=measure,
            propagates=subjects.propagates,
            width=screened.width,
            paired=bool(subjects.starts),
        )


def run_audit(plan: Plan, subjects: Subjects) -> Report:
    """The whole audit at once."""
    return Audit(plan, subjects).report()


def _doing(source: Source) -> str:
    if source.noisy:
        return f"{source.words}, with read-out noise"
    return f"{source.words}, given the clock, the input and a twin" if source.conditional else source.words


def _add_views(labels: Sequence[Readings], rung: str, states: np.ndarray) -> None:
    for entry in labels:
        if entry.sample:
            entry.views.setdefault(rung, []).append(entry.sample.view(states))
