"""One label's readings, gathered into a finding: its rungs, its verdict and what qualifies them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np
from scipy.stats import entropy

from inherited_learned.auditing.baselines.baseline import CHANCE, ENCODER_ONLY, STAGES, START, TRAINED, TWINS
from inherited_learned.auditing.contrast import FEWEST_UNITS, Contrast, Estimate, contrast_of
from inherited_learned.auditing.measures.decoding.evidence import Comparison, Evidence, allowance_for, detection_limits
from inherited_learned.auditing.measures.decoding.scoring import Losses
from inherited_learned.auditing.measures.decoding.shares import shares_of
from inherited_learned.auditing.measures.decoding.timing import evidence_by_time, gains_by_time, stretches_of
from inherited_learned.auditing.measures.decoding.verdicts import Supply, against_twins, judge, judge_part
from inherited_learned.auditing.measures.grounds import Grounds
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.report.records import Effects, Finding, Part, Rung
from inherited_learned.auditing.splits.split import Split
from inherited_learned.auditing.targets import Target
from inherited_learned.errors import counted

_MOST_UNSEEN = 0.1  # of the held-out steps, in classes that the probe never met
_CLASSES_NAMED = 5
_CREDIT = ("learned", "both")
_FEW_ROWS = 0.25  # of the smallest effect: a loss to few rows from which it is allowed for


@dataclass(frozen=True, eq=False)
class LabelLosses:
    """One label's losses in every network."""

    target: Target
    split: Split
    rungs: Mapping[str, Sequence[Losses]]  # by the report's names, which end in `_noisy` under read-out noise
    conditional: Mapping[str, Sequence[Losses]]
    chosen: Mapping[str, tuple[str, ...]]  # for a tuned baseline, the rung that it stands for in each fold


def finding_of(readings: LabelLosses, grounds: Grounds, clock: np.ndarray, options: Options, tail: float) -> Finding:
    """`clock` is each step's number, counted from any event, and `tail` the error rate of each one-sided test."""
    target, split, chance = readings.target, readings.split, readings.rungs[CHANCE][0]
    tested, smallest = split.tested(target.scored), options.smallest_effect
    units, entries = np.unique(split.unit[tested]), list[Losses]()
    columns, conditional = _add_columns(entries, readings.rungs), _add_columns(entries, readings.conditional)
    by_unit = np.column_stack([losses.by_unit[units] for losses in entries])
    held_out = Evidence(chance.by_unit[units], by_unit, tail, options.seed)
    rank = max(entries[column].rank for rung in STAGES for column in columns.get(rung, ()))
    rows = min(len(train) for train, _ in split.folds(target.scored))
    independent = independent_values(target, split)
    supply = Supply(split.name, rows, independent * rows / target.scored.sum(), rank)
    evidence = _allowing_for_few_rows(held_out, entries, columns, smallest)
    ranks = np.array([losses.rank for losses in entries])
    evidence = replace(evidence, limits=detection_limits(ranks, supply.independent_rows))
    doubt, notes = _doubts(readings)

    def compared(baseline: str, suffix: str = "") -> Comparison:
        trained, untrained = columns[f"{TRAINED}{suffix}"], columns[f"{baseline}{suffix}"]
        if baseline == TWINS:
            return against_twins(evidence, trained, untrained, grounds.step_zero, smallest)
        like = columns[TWINS] if grounds.lacks_spread(baseline, len(untrained)) else None
        return Comparison(trained, untrained, like, paired=grounds.cohort(baseline).paired)

    def judged(comparison: Comparison, baseline: str) -> Effects:
        effects = judge(evidence, comparison, supply, smallest)
        reason = doubt if len(units) >= FEWEST_UNITS else ""
        if effects.verdict in (*_CREDIT, "reduced"):
            reason = reason or grounds.unfair.get(baseline, "")
        return replace(effects, verdict="inconclusive", share=None, reason=reason) if reason else effects

    def contrasted(baseline: str) -> Contrast:
        if reason := grounds.why_lost(baseline):
            return Contrast("inconclusive", reason=reason)
        comparison = compared(baseline)
        level, gain = float(evidence.scores[comparison.untrained].mean()), evidence.gain(comparison)
        contrast = contrast_of(level, gain, smallest, evidence.errors(comparison), split.name, of_twins=False)
        return grounds.allowed(replace(contrast, chosen=readings.chosen.get(baseline, ())), baseline, doubt)

    baseline = grounds.reference
    main, twins = compared(baseline), compared(TWINS)
    noisy = compared(baseline, "_noisy") if f"{TRAINED}_noisy" in columns else None
    if twins.untrained != columns[TWINS]:
        resets = held_out.scores[columns[TWINS][grounds.step_zero :]].mean()
        notes.append(
            f"Generic resets score {resets:.2f}, unlike the step-0 weights, so they are not this network's "
            "initialisation. The step-0 weights alone set the untrained level."
        )
    if not all(losses.converged for losses in entries):
        notes.append("A probe stopped before it had converged, so a score may be too low.")
    is_doubted = bool(doubt or grounds.unfair.get(baseline))
    parts = _parts(evidence, main, columns, smallest, doubted=is_doubted)
    chosen = {TWINS: twins} | ({f"{baseline}_noisy": noisy} if noisy else {})
    columns |= {name: list(comparison.untrained) for name, comparison in chosen.items()}
    by_time = evidence_by_time(held_out, chance, entries, split, tested)

    def rung_of(name: str) -> Rung:
        members, like = columns[name], chosen[name].like if name in chosen else None
        levels = [each.level(members, like) for each in by_time]
        rung = Rung(
            score=held_out.level(members, like),
            each=tuple(held_out.scores[members].tolist()),
            over_time=tuple(level.value for level in levels),
            band=tuple((level.low, level.high) for level in levels),
        )
        if not target.classes:
            return rung
        accuracy = float(np.mean([entries[column].right for column in members]))
        # Not against the loss at chance, which is a little over the entropy and would give two classes 1.01 bits.
        bits = entropy(np.bincount(target.values[tested]), base=2) - by_unit[:, members].sum(axis=0) / len(tested)
        return replace(rung, accuracy=accuracy, bits=float(bits.clip(min=0).mean()))

    steps = [clock[tested[split.time[tested] == time]] for time in np.unique(split.time[tested])]
    gains, effects = gains_by_time(evidence, by_time, main), judged(main, baseline)
    spans = [(int(each.min()), int(each.max())) for each in steps]
    is_timed = evidence.enough and not is_doubted and len(gains) > 1
    ceiling = next((rung for rung in grounds.contrasted if grounds.cohort(rung).learner and rung in columns), "")
    return Finding(
        label=target.name,
        kind=target.kind,
        classes=target.classes,
        unit=split.name,
        units=len(units),
        steps=len(tested),
        times=tuple(float(each.mean()) for each in steps),
        rungs={name: rung_of(name) for name in columns},
        effects=effects,
        noisy=judged(noisy, baseline) if noisy else None,
        against_twins=judged(twins, TWINS) if main.paired else None,
        allowed_for_few_rows=evidence.allowance is not None,
        gain_over_time=gains,
        stretches=stretches_of(gains, spans, smallest) if is_timed else (),
        parts=parts,
        provisional=grounds.provisional_if(credited=effects.verdict in _CREDIT),
        conditional=_conditional_gains(evidence, conditional),
        against={name: contrasted(name) for name in grounds.contrasted if name in columns or grounds.why_lost(name)},
        ceiling=ceiling,
        shares=shares_of(evidence, main, columns[ceiling], smallest) if ceiling and not is_doubted else None,
        notes=(*target.notes, *split.notes, *notes),
    )


def _add_columns(entries: list[Losses], rungs: Mapping[str, Sequence[Losses]]) -> dict[str, list[int]]:
    """Add the rungs' losses to the entries. Returns the places of each rung's."""
    columns = {}
    for name, losses in rungs.items():
        columns[name] = list(range(len(entries), len(entries) + len(losses)))
        entries += losses
    return columns


def _parts(
    evidence: Evidence, main: Comparison, columns: dict[str, list[int]], smallest: float, *, doubted: bool
) -> dict[str, Part]:
    """The learned part, split at the networks whose encoder alone is trained. Each of those is paired with its twin."""
    if ENCODER_ONLY not in columns:
        return {}
    bases = cycle(columns[START if main.paired else TWINS])
    pairs = [pair for pair in zip(columns[ENCODER_ONLY], bases, strict=False) if pair[1] in main.untrained]
    halfway, untrained = ([pair[side] for pair in pairs] for side in (0, 1))
    like = None if main.like is None else columns[ENCODER_ONLY]
    gains = {
        "encoder": evidence.gain(Comparison(halfway, untrained, paired=True)),
        "recurrence": evidence.gain(Comparison(main.trained, halfway, like, main.paired)),
    }
    return {name: Part("inconclusive", gain) if doubted else judge_part(gain, smallest) for name, gain in gains.items()}


def _conditional_gains(evidence: Evidence, columns: dict[str, list[int]]) -> dict[str, Estimate]:
    """What the trained networks, and a second twin, add to a probe that has the clock, the input and the first twin."""
    if not columns:
        return {}
    given, *second = columns[TWINS]
    added = {TRAINED: columns[TRAINED], TWINS: second}
    return {stage: evidence.gain(Comparison(places, [given])) for stage, places in added.items() if places}


def _allowing_for_few_rows(
    held_out: Evidence, entries: Sequence[Losses], columns: dict[str, list[int]], smallest: float
) -> Evidence:
    """The same evidence, unless few rows cost the probes of some stage enough to bear on a verdict."""
    allowance = allowance_for(1 - held_out.raw, np.array([losses.training for losses in entries]))
    most = max(allowance[columns[stage]].mean() for stage in STAGES if stage in columns)
    return replace(held_out, allowance=allowance) if most > _FEW_ROWS * smallest else held_out


def _doubts(readings: LabelLosses) -> tuple[str, list[str]]:
    """Why no verdict can be trusted, or nothing; and notes on lesser flaws in the data."""
    unseen, notes = _unseen(readings.target, readings.split)
    doubts = [readings.target.doubt, readings.split.doubt]
    if unseen > _MOST_UNSEEN:
        fix = f"Merge rare classes, or give each in more {readings.split.name}s"
        doubts.append(f"{unseen:.0%} of its held-out steps are in classes that the probe never met. {fix}")
    for rung, networks in readings.rungs.items():
        if rung in STAGES:
            notes += [
                f"Drawn in to the range of the other episodes: {each.drawn_in}." for each in networks if each.drawn_in
            ]
    return next(filter(None, doubts), ""), list(dict.fromkeys(notes))


def independent_values(target: Target, split: Split) -> float:
    """The scored steps over their design effect: as many as the steps if these are unrelated, or as the episodes."""
    sums, squares = _deviations(target, split)
    return float(target.scored.sum() * squares / max((sums**2).sum(), squares))


def _deviations(target: Target, split: Split) -> tuple[np.ndarray, float]:
    """The label's deviations from its mean, summed in each unit as `(units, columns)`; and their sum of squares."""
    steps = np.flatnonzero(target.scored)
    unit = split.unit[steps]
    if target.classes:
        width = len(target.classes)
        counts = np.bincount(unit * width + target.values[steps], minlength=split.units * width).reshape(-1, width)
        shares = counts.sum(axis=0) / len(steps)
        sums, squares = counts - counts.sum(axis=1, keepdims=True) * shares, len(steps) * (1 - shares @ shares)
    else:
        centred = target.values[steps] - target.values[steps].mean(axis=0)
        sums, squares = np.column_stack([np.bincount(unit, column) for column in centred.T]), (centred**2).sum()
    return sums, float(squares)


def _unseen(target: Target, split: Split) -> tuple[float, list[str]]:
    """The share of held-out steps whose class was absent from the probe's training, and a note that names them."""
    if not target.classes:
        return 0.0, []
    values = target.values
    lost = np.concatenate(
        [values[test][~np.isin(values[test], values[fit])] for fit, test in split.folds(target.scored)]
    )
    if not len(lost):
        return 0.0, []
    names = [target.classes[code] for code in np.unique(lost)]
    listed = ", ".join(names[:_CLASSES_NAMED])
    if len(names) > _CLASSES_NAMED:
        listed += f" and {len(names) - _CLASSES_NAMED} more"
    note = f"Absent from a probe's training, and so counted as errors at {counted(len(lost), 'step')}: class {listed}."
    return len(lost) / len(split.tested(target.scored)), [note]
