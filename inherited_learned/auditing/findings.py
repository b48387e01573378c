"""One label's readings, gathered into a finding: its rungs, its verdict and what qualifies them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.stats import entropy

from inherited_learned.auditing.evidence import FEWEST_UNITS, Comparison, Evidence, allowance_for, overlooked_by
from inherited_learned.auditing.ladder import GIVEN, GIVEN_TRAINED, GIVEN_UNTRAINED, Readings
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.report.records import Effects, Finding, Rung, Scatter
from inherited_learned.auditing.scoring import Losses
from inherited_learned.auditing.splits import Split
from inherited_learned.auditing.subjects import Subjects
from inherited_learned.auditing.targets import Target
from inherited_learned.auditing.timing import evidence_by_time, gains_by_time, stretches_of
from inherited_learned.auditing.verdicts import Supply, against_twins, judge

_STAGES = ("untrained", "start", "trained")
_MOST_UNSEEN = 0.1  # of the held-out steps, in classes that the probe never met
_CLASSES_NAMED = 5
_FEW_ROWS = 0.25  # of the smallest effect: a loss to few rows from which it is allowed for


def finding_of(readings: Readings, subjects: Subjects, clock: np.ndarray, options: Options, tail: float) -> Finding:
    """`clock` is each step's number in its episode, and `tail` the error rate of each one-sided test."""
    target, split, chance = readings.target, readings.split, readings.losses["chance"][0]
    tested, smallest = split.tested(target.scored), options.smallest_effect
    units = np.unique(split.unit[tested])
    entries = [losses for networks in readings.losses.values() for losses in networks]
    names = [rung for rung, networks in readings.losses.items() for _ in networks]
    columns = {rung: [index for index, name in enumerate(names) if name == rung] for rung in readings.losses}
    by_unit = np.column_stack([losses.by_unit[units] for losses in entries])
    held_out = Evidence(chance.by_unit[units], by_unit, tail, options.seed)
    rank = max(losses.rank for stage in _STAGES for losses in readings.losses.get(stage, ()))
    rows = min(len(train) for train, _ in split.folds(target.scored))
    supply = Supply(split.name, independent_values(target, split), rows, rank)
    evidence = _allowing_for_few_rows(held_out, entries, columns, smallest)
    ranks, fitted = np.array([losses.rank for losses in entries]), supply.independent * rows / target.scored.sum()
    evidence = replace(evidence, overlooked=overlooked_by(evidence.scores, ranks, fitted))
    doubt, notes = _doubts(readings, tested, smallest)

    def compared(suffix: str) -> tuple[Comparison, Comparison]:
        """The comparison that gives the verdict, and the one with the twins."""
        trained = columns[f"trained{suffix}"]
        twins = against_twins(evidence, trained, columns[f"untrained{suffix}"], subjects.step_zero, smallest)
        return Comparison(trained, columns[f"start{suffix}"], paired=True) if subjects.starts else twins, twins

    def judged(comparison: Comparison) -> Effects:
        effects = judge(evidence, comparison, supply, smallest)
        if doubt and len(units) >= FEWEST_UNITS:
            return replace(effects, verdict="inconclusive", share=None, reason=doubt)
        return effects

    comparisons = {suffix: compared(suffix) for suffix in ("", "_noisy") if f"trained{suffix}" in columns}
    main, twins = comparisons[""]
    if twins.untrained != columns["untrained"]:
        resets = held_out.scores[columns["untrained"][subjects.step_zero :]].mean()
        notes.append(
            f"Generic resets score {resets:.2f}, unlike the step-0 weights, so they are not this network's "
            "initialisation. The step-0 weights alone set the untrained level."
        )
    if not all(losses.converged for losses in entries):
        notes.append("A probe stopped before it had converged, so a score may be too low.")
    chosen = {f"untrained{suffix}": pair[1] for suffix, pair in comparisons.items()}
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
        accuracy = float(np.mean([entries[column].right for column in members])) / len(tested)
        # Not against the loss at chance, which is a little over the entropy and would give two classes 1.01 bits.
        bits = entropy(np.bincount(target.values[tested]), base=2) - by_unit[:, members].sum(axis=0) / len(tested)
        return replace(rung, accuracy=accuracy, bits=float(bits.clip(min=0).mean()))

    steps = [clock[tested[split.time[tested] == time]] for time in np.unique(split.time[tested])]
    gains, effects = gains_by_time(evidence, by_time, main), judged(main)
    spans = [(int(each.min()), int(each.max())) for each in steps]
    added = {"trained": GIVEN_TRAINED, "untrained": GIVEN_UNTRAINED}
    credited = effects.verdict in ("learned", "both")
    return Finding(
        label=target.name,
        kind=target.kind,
        classes=target.classes,
        unit=split.name,
        units=len(units),
        steps=len(tested),
        times=tuple(float(each.mean()) for each in steps),
        rungs={name: rung_of(name) for name in columns if name not in (GIVEN, *added.values())},
        effects=effects,
        noisy=judged(comparisons["_noisy"][0]) if "_noisy" in comparisons else None,
        against_twins=judged(twins) if main.paired else None,
        allowed_for_few_rows=evidence.allowance is not None,
        gain_over_time=gains,
        stretches=stretches_of(gains, spans, smallest) if evidence.enough and not doubt and len(gains) > 1 else (),
        provisional=subjects.provisional if credited and not main.paired else "",
        conditional={
            stage: evidence.gain(Comparison(columns[rung], columns[GIVEN]))
            for stage, rung in added.items()
            if rung in columns
        },
        shapes={
            stage: tuple(view.shape for view in views[: len(columns[stage])]) for stage, views in readings.views.items()
        },
        scatter=_scatter(readings),
        notes=(*target.notes, *notes),
    )


def _allowing_for_few_rows(
    held_out: Evidence, entries: Sequence[Losses], columns: dict[str, list[int]], smallest: float
) -> Evidence:
    """The same evidence, unless few rows cost the probes of some stage enough to bear on a verdict."""
    allowance = allowance_for(1 - held_out.raw, np.array([losses.training for losses in entries]))
    most = max(allowance[columns[stage]].mean() for stage in _STAGES if stage in columns)
    return replace(held_out, allowance=allowance) if most > _FEW_ROWS * smallest else held_out


def _doubts(readings: Readings, tested: np.ndarray, smallest: float) -> tuple[str, list[str]]:
    """Why no verdict can be trusted, or nothing; and notes on lesser flaws in the data."""
    unseen, notes = _unseen(readings.target, readings.split)
    doubts = [readings.target.doubt]
    if unseen > _MOST_UNSEEN:
        fix = f"Merge rare classes, or give each in more {readings.split.name}s"
        doubts.append(f"{unseen:.0%} of its held-out steps are in classes that the probe never met. {fix}")
    for rung, found in readings.left_out.items():
        for wild in found:
            notes.append(f"Scored as chance, and kept out of its probe's training: {wild.words}.")
            if rung in _STAGES and wild.steps[tested].mean() > smallest / 2:
                doubts.append(f"{wild.words}. Mend the cause, or mask or drop those episodes")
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
    note = f"Absent from a probe's training, and so counted as errors at {len(lost):,} steps: class {listed}."
    return len(lost) / len(split.tested(target.scored)), [note]


def _scatter(readings: Readings) -> Scatter | None:
    if readings.sample is None:
        return None
    first = {stage: views[0] for stage, views in readings.views.items()}
    points, explained = ({stage: getattr(v, part) for stage, v in first.items()} for part in ("points", "explained"))
    return Scatter(readings.sample.colours, points, explained)
