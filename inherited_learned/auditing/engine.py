"""The audit itself, from subjects to report. Every way in ends here."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np

from inherited_learned import __version__
from inherited_learned.auditing.calibrated import beyond_calibration
from inherited_learned.auditing.drift import guard_against_drift, recorded_order
from inherited_learned.auditing.evidence import RESAMPLES
from inherited_learned.auditing.findings import finding_of
from inherited_learned.auditing.interventions import COMPONENT_LESIONS, LesionTest
from inherited_learned.auditing.ladder import Readings, baselines_of, climb, inputs_of, pieces_of_work, window_of
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.progress import progress
from inherited_learned.auditing.repeats import keep_copies_together
from inherited_learned.auditing.report.records import LesionEffect, Setup
from inherited_learned.auditing.report.report import Report
from inherited_learned.auditing.shapes import Sample
from inherited_learned.auditing.splits import Split
from inherited_learned.auditing.subjects import Subjects
from inherited_learned.auditing.targets import Target, action_target, targets_of
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError


@dataclass(frozen=True, eq=False)
class Plan:
    """All that can be settled, and found wanting, before any network is run."""

    episodes: Episodes
    options: Options
    split: Split
    targets: list[Target]
    action: Target | None
    baselines: dict[str, np.ndarray]

    @classmethod
    def of(cls, episodes: Episodes, given: dict[str, Any]) -> Self:
        """From the options as the user gave them."""
        if not isinstance(episodes, Episodes):
            raise InputError(
                f"episodes is a {type(episodes).__name__}. Build it with Episodes.from_arrays or read_episodes."
            )
        options = Options.of(given)
        targets, split = targets_of(episodes, options), Split.of(episodes, options)
        for target in targets:
            if not split.folds(target.scored):
                raise InputError(f"Label {target.name!r} is scored in too few {split.name}s to both fit and test it.")
        action = action_target(episodes, options)
        action = action if action and split.folds(action.scored) else None
        return cls(episodes, options, split, targets, action, baselines_of(episodes, options))


def run_audit(plan: Plan, subjects: Subjects) -> Report:
    """Screen the data, climb the ladder for every label, judge, and lesion."""
    episodes, options = plan.episodes, plan.options
    if subjects.starts and {"start", "start_noisy"} & set(options.references):
        raise InputError("A reference cannot be called 'start' beside start=: choose a name that no rung has.")
    states = subjects.trained[0]()
    subjects = replace(subjects, trained=[lambda: states, *subjects.trained[1:]])
    split, notes, doubt = keep_copies_together(plan.split, episodes, plan.targets, states, options)
    labels = _screened(plan, split, subjects, doubt)
    actions = [Readings(plan.action, split, None)] if plan.action and split.folds(plan.action.scored) else []
    players = subjects.players if options.lesion_controls else ()
    # First, so that a score function that does not work is found before the probes are fitted.
    tests = [LesionTest.of(play, subjects.score, episodes, split, options) for play in players]
    total = pieces_of_work(len(plan.baselines), subjects, options)
    total += len(tests) * (len(COMPONENT_LESIONS) + len(plan.targets))
    with progress(total, shown=options.progress) as tick:
        notes += climb(plan.baselines, subjects, episodes, labels, actions, options, tick)
        tail = options.alpha / len(plan.targets)
        findings = [finding_of(entry, subjects, episodes.clock, options, tail) for entry in (*labels, *actions)]
        results: list[LesionEffect | str] = []
        for index, test in enumerate(tests):
            # The direction of a variable that is not there is only noise.
            held = [finding.rungs["trained"].each[index] >= options.smallest_effect for finding in findings]
            results += test.lesions(index, list(compress(plan.targets, held)), tick)
    setup = Setup(
        title=str(options.title),
        version=__version__,
        subject=subjects.description,
        twin_origin=subjects.twin_origin,
        episodes=len(episodes),
        steps=episodes.steps,
        unit=split.name,
        units=split.units,
        folds=int(split.fold.max()) + 1,
        trained=len(subjects.trained),
        twins=len(subjects.twins),
        smallest_effect=float(options.smallest_effect),
        alpha=float(options.alpha),
        readout_noise=float(options.readout_noise),
        window=window_of(episodes, options),
        resamples=RESAMPLES,
        seed=int(options.seed),
        measure=tests[0].measure.words if tests else "",
        propagates=subjects.propagates,
        width=states.shape[1],
        paired=bool(subjects.starts),
    )
    notes += beyond_calibration(plan.targets, setup.width)
    return Report(
        setup=setup,
        findings={finding.label: finding for finding in findings[: len(plan.targets)]},
        readout=findings[-1].rungs if actions else {},
        lesions=tuple(each for each in results if isinstance(each, LesionEffect)),
        notes=tuple(dict.fromkeys([*notes, *subjects.notes, *(each for each in results if isinstance(each, str))])),
    )


def _screened(plan: Plan, split: Split, subjects: Subjects, doubt: str) -> list[Readings]:
    """Empty readings for each label, on the split that its drift allows."""

    def networks() -> Iterator[np.ndarray]:
        return (sources[0]() for sources in (subjects.trained, subjects.starts or subjects.twins))

    order, found = recorded_order(plan.episodes, subjects.trained[0]()), []
    for target in plan.targets:
        target = replace(target, doubt=target.doubt or doubt)
        target, own = guard_against_drift(target, split, plan.episodes, order, networks, plan.targets, plan.options)
        found.append(Readings(target, own, Sample.of(target, inputs_of(plan.baselines), plan.options.seed)))
    return found
