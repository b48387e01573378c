"""The split is screened once, before any measure, and carries any doubt to all of them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from inherited_learned.auditing.cache import digest_of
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

    def for_label(self, target: Target) -> Split:
        """One that the plan lacks has the audit's own split."""
        return self.of_labels.get(target.name, self.split)

    @cached_property
    def digest(self) -> str:
        """Of all the splits."""
        return digest_of(*(each.digest for each in (self.split, self.of_states, *self.of_labels.values())))


def screen(plan: Plan, trained: np.ndarray, untrained: Callable[[], np.ndarray]) -> Screened:
    """From the states of a trained network, and of an untrained one, which is run only if that is needed."""
    episodes, options = plan.episodes, plan.options
    split = keep_copies_together(plan.split, episodes, plan.targets, trained, options)
    notes, split = list(split.notes), replace(split, notes=())
    if (unit := dominant_unit(tamed(trained, episodes).states)) is not None:
        notes.append(
            f"Unit {unit} of trained network 0 holds nearly all of its variance. The probes ignore that, but it "
            "sets the size of the read-out noise, the geometry and the first component."
        )

    def networks() -> Iterator[np.ndarray]:
        yield trained
        yield untrained()

    order, remarked = recorded_order(episodes, trained), split.doubted("", few_conditions(episodes, trained))
    of_labels = {
        target.name: split_for_label(target, remarked, episodes, order, networks, plan.targets, options)
        for target in plan.targets
    }
    of_states = split
    if plan.statistics or options.measures:
        of_states = split_for_states(split, episodes, order, networks(), shared_mask(episodes, options), options)
        notes += [f"For the statistics and measures: {note}" for note in of_states.notes]
    return Screened(split, of_labels, of_states, (*notes, *plan.observed.notes), trained.shape[1])
