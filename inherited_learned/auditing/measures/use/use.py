"""The measure: each label is swapped in a trained network, and what follows gives the verdict."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from inherited_learned.auditing.baselines.baseline import TRAINED
from inherited_learned.auditing.contrast import FEWEST_UNITS, Estimate, between, t_interval
from inherited_learned.auditing.measures.lesions.outcomes import ClosedLoop, OpenLoop, Outcome, Outcomes
from inherited_learned.auditing.measures.measure import Measure, Traced
from inherited_learned.auditing.measures.use import checks
from inherited_learned.auditing.measures.use.effects import Behaviour, Effect
from inherited_learned.auditing.measures.use.folds import Fitter, Fitting
from inherited_learned.auditing.measures.use.holding import without_own_choice
from inherited_learned.auditing.measures.use.playing import effect_in_play
from inherited_learned.auditing.measures.use.questions import Question
from inherited_learned.auditing.measures.use.swaps import effects_in_replay
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.report.records import NOT_SWAPPED, Finding, Skill, Use
from inherited_learned.auditing.report.text import listed
from inherited_learned.auditing.splits.screening import Screened
from inherited_learned.networks.network import Network

_MOST_REMAINING = 0.5
_UNREPEATABLE = (
    "the network gives other outputs each time that it runs, which would pass for the effect of a swap. Draw its noise "
    "from a global generator, or seed its own in each call"
)
_NO_EDITS = "no swaps were made, since the network cannot be run so that a change in these states reaches an output"
_SURVIVES = (
    "most of it can still be read after the swap, in a mixture with something else that the outputs depend on. Give "
    "that as a label too"
)
_OTHER_ROUTE = (
    "it may reach the outputs by a route that the swap does not touch, such as another layer's memory, an LSTM's cell "
    "or a skip connection. If a layer holds that route, name it in swap_layer="
)


@dataclass(frozen=True, eq=False)
class UseMeasure(Measure):
    """Its reading is a `Use` for each label."""

    plan: Plan
    screened: Screened
    networks: Sequence[Network]  # for each trained network, the layer in which labels are swapped
    skills: Sequence[Skill | None]  # likewise
    outcomes: Outcomes

    def applies_to(self, traced: Traced) -> bool:
        """Only a trained network has a task to use anything for."""
        return traced.baseline == TRAINED

    def read(self, traced: Traced) -> list[Use]:
        """It runs the user's model, and so stays in the calling thread."""
        network, skill = self.networks[traced.number], self.skills[traced.number]
        first = self.outcomes.of(network)
        if skill is not None and not skill.has_learned:
            return [Use("untested", skill.shortfall) for _ in self.plan.questions]
        if isinstance(first, OpenLoop) and not checks.repeats_itself(first.replays):
            return [Use("untested", _UNREPEATABLE) for _ in self.plan.questions]
        states = traced.cache.states(network, self.plan.episodes)
        has_other_memory = cache(partial(checks.remembers_elsewhere, first.replays))
        subject = _Subject(self, network, states, first, has_other_memory)
        return [subject.use_of(question) for question in self.plan.questions]


@dataclass(frozen=True, eq=False)
class _Subject:
    """One network, with what its labels share."""

    measure: UseMeasure
    network: Network
    states: np.ndarray
    first: Outcome  # of the audit's first fold
    has_other_memory: Callable[[], bool]

    def use_of(self, question: Question) -> Use:
        plan, split = self.measure.plan, self.measure.screened.for_label(question.target)
        if not split.folds(question.steps):
            return Use("untested", f"it is not scored in enough {split.name}s to both find its code and swap it")
        fitter = Fitter(plan.episodes, split, self.states, plan.options.seed, not self.network.propagates)
        ways = [list(question.others)]
        if isinstance(self.first, OpenLoop):
            ways = without_own_choice(question.others, self.first, self.measure.screened.split.fold == 0)
        use, *rest = (self._use_in(each, fitter) for others in ways for each in fitter.fittings(question, others))
        if any(each.verdict != use.verdict for each in rest):
            tied = dict.fromkeys(repr(name) for each in (use, *rest) for name in each.not_held)
            reason = f"the answer depends on whether {listed(list(tied))} can be held fixed. Say that in hold_fixed="
            return replace(use, verdict="inconclusive", reason=reason)
        if use.verdict != "untested" and (doubt := split.doubt or question.target.doubt):
            return replace(use, verdict="inconclusive", reason=doubt)
        return use

    def _use_in(self, fitting: Fitting, fitter: Fitter) -> Use:
        use, smallest = fitting.described(), self.measure.plan.options.smallest_effect
        if not isinstance(self.first, ClosedLoop) and fitting.units < FEWEST_UNITS:
            reason = f"a verdict needs {FEWEST_UNITS} held-out {fitting.split.name}s"
            return replace(use, verdict="inconclusive", reason=reason)
        # A label that the states hold only through the others can be tested: there is then nothing more to use.
        if checks.share_held(fitting.seen) < smallest:
            alone = fitter.fittings(fitting.question, ())[0] if use.held_fixed else fitting
            if checks.share_held(alone.seen) < smallest:
                return replace(use, reason="these states hold too little of it to swap")
        if not (effects := self._effects(fitting)):
            return replace(use, reason="no output that varies, and counts for behaviour, comes at or after its steps")
        return self._judged(use, fitting, effects)

    def _effects(self, fitting: Fitting) -> list[Effect]:
        options = self.measure.plan.options
        tail = options.alpha / len(self.measure.plan.questions)
        if isinstance(self.first, ClosedLoop):
            return [effect_in_play(fitting, self.first, tail)]
        outcome_of = partial(self.measure.outcomes.replayed, self.network)
        return effects_in_replay(fitting, outcome_of, max(self.first.influence, options.smallest_effect), tail)

    def _judged(self, use: Use, fitting: Fitting, effects: Sequence[Effect]) -> Use:
        """`yes` if any of the effects shows it, and `no` only if all do."""
        smallest, unit = self.measure.plan.options.smallest_effect, "episode"
        if not isinstance(self.first, ClosedLoop):
            unit = fitting.split.name
        if not all(np.isfinite(each.size.value) for each in effects):
            return replace(use, verdict="inconclusive", reason="its swap made the outputs infinite or NaN")
        shown = [each for each in effects if each.size.low > smallest and each.is_borne_out]
        largest = max(shown or effects, key=lambda each: each.size.value)
        use = replace(use, effect=largest.size, score_change=largest.score_change)
        if shown:
            return replace(use, verdict="inconclusive" if largest.doubt_of_yes else "yes", reason=largest.doubt_of_yes)

        # What is held fixed may leave this one little room to vary, and so any effect small.
        if all(each.size.high < smallest * fitting.room for each in effects):
            remains = checks.remains_of(fitting.codes[0], fitting.seen, self.states)
            reason = largest.doubt_of_no or self._doubt_of_no(fitting, remains)
            return replace(use, verdict="inconclusive" if reason else "no", reason=reason, remaining=remains.share)
        if np.isnan(largest.size.low):
            reason = f"a verdict needs {FEWEST_UNITS} {unit}s"
        elif largest.size.low > smallest:
            reason = (
                "the intact outputs do not clearly vary with it in that way, so the effect may come from error in its "
                f"fitted code. More {unit}s would tell"
            )
        elif largest.size.high < smallest and fitting.room < 1:
            reason = "it varies little between episodes at the same step, and in the same classes of any other labels"
        else:
            reason = f"the effect is too near the smallest that matters. More {unit}s may tell"
        if use.held_fixed and not np.isnan(largest.size.low):
            reason += ". If a label that was held fixed follows from this one, leave it out with hold_fixed="
        return replace(use, verdict="inconclusive", reason=reason)

    def _doubt_of_no(self, fitting: Fitting, remains: checks.Remains) -> str:
        """Why a swap that changed nothing may yet have missed a use; or nothing."""
        survives, plays = remains.share > _MOST_REMAINING, isinstance(self.first, ClosedLoop)
        if self.first.replays.intact.outputs is None:  # so they cannot clear either doubt
            if survives:
                return _SURVIVES
            return _OTHER_ROUTE if self.has_other_memory() else ""
        held, seen = fitting.held(0), fitting.seen
        behaviour = Behaviour.of(
            self.measure.outcomes.replayed(self.network, held), np.flatnonzero(held), fitting.context
        )
        least = self.measure.plan.options.smallest_effect / 2 * behaviour.variance.mean()
        follow = partial(
            checks.outputs_follow, rows=seen.rows, behaviour=behaviour, episodes=fitting.episodes, least=least
        )
        has_other_memory = self.has_other_memory()
        if (survives or has_other_memory) and follow(remains.products, later=True):
            return _SURVIVES if survives else _OTHER_ROUTE
        if plays and not has_other_memory:  # the outputs may follow a label that the return does not need
            return ""
        # With no other memory, only later inputs can bring it back, and it was not needed meanwhile.
        return _OTHER_ROUTE if follow(seen.features, later=has_other_memory) else ""


def with_uses(
    findings: Mapping[str, Finding], read: Mapping[str, Sequence[list[Use]]], options: Options
) -> dict[str, Finding]:
    """The findings, with this measure's readings by rung, or with why there are none."""
    if read:
        uses = [_joined(each, options.alpha / len(findings)) for each in zip(*read[TRAINED], strict=True)]
    elif options.pool == "mean":
        uses = [Use("untested", "it is read from the mean of the states, which the network never reads")] * len(
            findings
        )
    else:
        uses = [Use("untested", _NO_EDITS) if options.makes_swaps else NOT_SWAPPED] * len(findings)
    return {label: replace(finding, use=use) for (label, finding), use in zip(findings.items(), uses, strict=True)}


def _joined(uses: Sequence[Use], tail: float) -> Use:
    """Of several networks: the verdict of over half of them, unless one has the opposite."""
    if len(uses) == 1:
        return uses[0]
    verdicts = [each.verdict for each in uses]
    commonest = max(verdicts, key=verdicts.count)
    is_agreed = 2 * verdicts.count(commonest) > len(uses) and not {"yes", "no"} <= set(verdicts)
    example = replace(uses[verdicts.index(commonest)], each=tuple(uses), directions=None)

    def mean_of(estimates: Sequence[Estimate]) -> Estimate:
        known = [each for each in estimates if np.isfinite(each.value)]
        if len(known) < 2:
            return known[0] if known else Estimate(np.nan)
        # The networks share their episodes, so they may differ by less than any one of them is uncertain.
        values = np.array([each.value for each in known])
        mean = t_interval(float(values.mean()), [between(values, 1 / len(values))], tail)
        low, high = np.mean([(each.low, each.high) for each in known], axis=0).tolist()
        return Estimate(mean.value, min(mean.low, low), max(mean.high, high))

    effect, change = mean_of([each.effect for each in uses]), mean_of([each.score_change for each in uses])
    example = replace(example, effect=effect, score_change=change)
    return example if is_agreed else replace(example, verdict="inconclusive", reason="the networks disagree")
