"""The audit itself, from subjects to report. Every way in ends here."""

from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

import numpy as np

from inherited_learned import __version__
from inherited_learned.auditing.findings import finding_of
from inherited_learned.auditing.interventions import COMPONENT_LESIONS, LesionTest
from inherited_learned.auditing.ladder import baselines_of, climb, pieces_of_work, window_of
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.progress import progress
from inherited_learned.auditing.report.records import LesionEffect, Setup
from inherited_learned.auditing.report.report import Report
from inherited_learned.auditing.scoring import Split
from inherited_learned.auditing.subjects import Subjects
from inherited_learned.auditing.targets import Target, action_target, targets_of
from inherited_learned.auditing.verdicts import RESAMPLES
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
    episodes, options, split = plan.episodes, plan.options, plan.split
    players = subjects.players if options.lesion_controls else ()
    # First, so that a score function that does not work is found before the probes are fitted.
    benches = [LesionTest.of(play, subjects.score, episodes, split, options) for play in players]
    total = pieces_of_work(len(plan.baselines), subjects, options)
    total += len(benches) * (len(COMPONENT_LESIONS) + len(plan.targets))
    with progress(total, shown=options.progress) as tick:
        readings = climb(plan.baselines, subjects, plan.targets, plan.action, split, options, tick)
        tail = options.alpha / len(plan.targets)
        findings = [finding_of(entry, subjects, split, episodes.clock, options, tail) for entry in readings]
        results: list[LesionEffect | str] = []
        for index, bench in enumerate(benches):
            # The direction of a variable that is not there is only noise.
            held = [finding.rungs["trained"].each[index] >= options.smallest_effect for finding in findings]
            results += bench.lesions(index, list(compress(plan.targets, held)), tick)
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
        measure=benches[0].measure.words if benches else "",
        propagates=subjects.propagates,
    )
    return Report(
        setup=setup,
        findings={finding.label: finding for finding in findings[: len(plan.targets)]},
        readout=findings[-1].rungs if plan.action else {},
        lesions=tuple(each for each in results if isinstance(each, LesionEffect)),
        notes=tuple(dict.fromkeys([*subjects.notes, *(each for each in results if isinstance(each, str))])),
    )
