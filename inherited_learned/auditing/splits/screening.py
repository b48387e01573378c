"""The split is screened once, before any measure, and carries any doubt to all of them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from inherited_learned.auditing.cache import digest_of
from inherited_learned.auditing.measures.statistics.statistic import AgainstRecordings
from inherited_learned.auditing.outliers import dominant_unit, tamed
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.splits.drift import recorded_order, split_for_label, split_for_states
from inherited_learned.auditing.splits.repeats import few_conditions, keep_copies_together
from inherited_learned.auditing.splits.split import Split
from inherited_learned.auditing.targets import Target, shared_mask


@dataclass(frozen=True, eq=False)
class Screened:
    """The plan's split, once copies and drift have been looked for. Drift can ask for longer blocks for each label."""

    split: Split  # with each episode's copies together
    of_labels: Mapping[str, Split]
    of_states: Split  # for statistics, and for users' measures
    notes: tuple[str, ...]  # of the whole audit
    width: int  # of the trained states
    for_drift: Callable[[Target, Split], Split]  # gives the split that suits any further variable

    def for_label(self, target: Target) -> Split:
        """One that the plan lacks has the audit's own split."""
        return self.of_labels.get(target.name, self.split)

    @cached_property
    def digest(self) -> str:
        """Of all the splits."""
        return digest_of(*(each.digest for each in (self.split, self.of_states, *self.of_labels.values())))


def screen(plan: Plan, trained: Callable[[], np.ndarray], untrained: Callable[[], np.ndarray]) -> Screened:
    """From what gives the states of a trained network, and of an untrained one, which is run only if that is needed."""
    episodes, options, states = plan.episodes, plan.options, trained()
    split = keep_copies_together(plan.split, episodes, plan.targets, states, options)
    notes, split = list(split.notes), replace(split, notes=())
    if (unit := dominant_unit(tamed(states, episodes).states)) is not None:
        notes.append(
            f"Unit {unit} of trained network 0 holds nearly all of its variance. The probes ignore that, but it "
            "sets the size of the read-out noise, the geometry and the first component."
        )

    def networks() -> Iterator[np.ndarray]:
        yield trained()
        yield untrained()

    def for_drift(target: Target, given: Split) -> Split:
        return split_for_label(target, given, episodes, order, networks, plan.targets, options)

    order, remarked = recorded_order(episodes, states), split.doubted("", few_conditions(episodes, states))
    of_labels = {target.name: for_drift(target, remarked) for target in plan.targets}
    of_states = split
    if options.measures or not all(isinstance(each.function, AgainstRecordings) for each in plan.statistics.values()):
        of_states = split_for_states(split, episodes, order, networks(), shared_mask(episodes, options), options)
        notes += [f"For the statistics and measures: {note}" for note in of_states.notes]
    notes += [] if plan.has_bag_of_words else plan.observed.notes
    return Screened(split, of_labels, of_states, tuple(notes), states.shape[1], for_drift)
