"""One label's readings, gathered into a finding: its rungs, its verdict and what qualifies them."""

from dataclasses import replace

import numpy as np
from scipy.stats import entropy

from inherited_learned.auditing.ladder import GIVEN, GIVEN_TRAINED, GIVEN_UNTRAINED, Readings
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.report.records import Effects, Finding, Rung, Scatter
from inherited_learned.auditing.scoring import Split
from inherited_learned.auditing.subjects import Subjects
from inherited_learned.auditing.targets import Target
from inherited_learned.auditing.verdicts import Evidence, baseline, judge

_MOST_UNSEEN = 0.1  # of the held-out steps, in classes that the probe never met
_CLASSES_NAMED = 5
_DRIFT = 0.5  # the correlation between neighbouring episodes at which to warn


def finding_of(
    readings: Readings, subjects: Subjects, split: Split, clock: np.ndarray, options: Options, tail: float
) -> Finding:
    target, chance = readings.target, readings.losses["chance"][0]
    tested = split.tested(target.scored)
    units, bins = np.unique(split.unit[tested]), np.unique(split.time[tested])
    entries = [(rung, losses) for rung, networks in readings.losses.items() for losses in networks]
    columns = {name: [i for i, (rung, _) in enumerate(entries) if rung == name] for name in readings.losses}
    by_unit = np.column_stack([losses.by_unit[units] for _, losses in entries])
    evidence = Evidence(chance.by_unit[units], by_unit, tail, options.seed)
    unseen_share, notes = _unseen(target, split)
    independent, like, effects = independent_values(target, split), {}, dict[str, Effects]()
    for suffix in ("", "_noisy"):
        if (twins := f"untrained{suffix}") not in columns:
            continue
        chosen, like[twins] = baseline(evidence, columns[twins], subjects.step_zero, options.smallest_effect)
        if chosen != columns[twins] and not suffix:
            resets = evidence.scores[columns[twins][subjects.step_zero :]].mean()
            notes.append(
                f"Generic resets score {resets:.2f}, unlike the step-0 weights, so they are not this network's "
                "initialisation. The step-0 weights alone set the untrained level."
            )
        columns[twins] = chosen
        sides = columns[f"trained{suffix}"], chosen, like[twins]
        found = judge(evidence, *sides, smallest=options.smallest_effect, independent=independent, unit=split.name)
        if unseen_share > _MOST_UNSEEN and evidence.enough:
            reason = f"{unseen_share:.0%} of its held-out steps are in classes that the probe never met"
            found = replace(found, verdict="inconclusive", share=None, reason=reason)
        effects[suffix] = found
    if effects[""].verdict != "absent" and _drifts(target, split):
        notes.append(
            "It changes slowly from one episode to the next. If the states drift too, the two can match by chance: "
            "put neighbouring episodes into groups."
        )
    if not all(losses.converged for _, losses in entries):
        notes.append("A probe stopped before it had converged, so a score may be too low.")

    def rung_of(name: str) -> Rung:
        members = [entries[column][1] for column in columns[name]]
        score = evidence.level(columns[name], like.get(name))
        blind = chance.by_time[bins].clip(min=1e-300)
        over_time = np.mean([(1 - losses.by_time[bins] / blind).clip(min=0) for losses in members], axis=0)
        rung = Rung(score, tuple(evidence.scores[columns[name]].tolist()), tuple(over_time.tolist()))
        if not target.classes:
            return rung
        accuracy = float(np.mean([losses.right for losses in members])) / len(tested)
        # Not against the loss at chance, which is a little over the entropy and would give two classes 1.01 bits.
        bits = entropy(np.bincount(target.values[tested]), base=2) - by_unit[:, columns[name]].sum(axis=0) / len(tested)
        return replace(rung, accuracy=accuracy, bits=float(bits.clip(min=0).mean()))

    added = {"trained": GIVEN_TRAINED, "untrained": GIVEN_UNTRAINED}
    times = np.bincount(split.time[tested], clock[tested])[bins] / np.bincount(split.time[tested])[bins]
    return Finding(
        label=target.name,
        kind=target.kind,
        classes=target.classes,
        units=len(units),
        steps=len(tested),
        times=tuple(times.tolist()),
        rungs={name: rung_of(name) for name in columns if name not in (GIVEN, *added.values())},
        effects=effects[""],
        noisy=effects.get("_noisy"),
        provisional=subjects.provisional if effects[""].verdict in ("learned", "both") else "",
        conditional={k: evidence.gain(columns[rung], columns[GIVEN]) for k, rung in added.items() if rung in columns},
        shapes={
            stage: tuple(view.shape for view in views[: len(columns[stage])]) for stage, views in readings.views.items()
        },
        scatter=_scatter(readings),
        notes=(*target.notes, *notes),
    )


def independent_values(target: Target, split: Split) -> float:
    """The scored steps over their design effect: as many as the steps if these are unrelated, or as the episodes."""
    sums, squares = _deviations(target, split)
    return float(target.scored.sum() * squares / max((sums**2).sum(), squares))


def _drifts(target: Target, split: Split) -> bool:
    """Whether neighbouring episodes are alike in the label, so that one held out is not a fresh test."""
    sums, squares = _deviations(target, split)
    total, least = (sums**2).sum(), max(_DRIFT, 3 / np.sqrt(len(sums)))
    return bool(split.name == "episode" and total > squares / 2 and (sums[1:] * sums[:-1]).sum() > least * total)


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
    listed = ", ".join(names[:_CLASSES_NAMED]) + f" and {len(names) - _CLASSES_NAMED} more" * (
        len(names) > _CLASSES_NAMED
    )
    note = f"Absent from a probe's training, and so counted as errors at {len(lost):,} steps: class {listed}."
    return len(lost) / len(split.tested(target.scored)), [note]


def _scatter(readings: Readings) -> Scatter | None:
    if readings.sample is None:
        return None
    first = {stage: views[0] for stage, views in readings.views.items()}
    points, explained = ({stage: getattr(v, part) for stage, v in first.items()} for part in ("points", "explained"))
    return Scatter(readings.sample.colours, points, explained)
