"""Which conditions are compared, and by which test."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from inherited_learned.reports.estimates import Mean, holm, mean_of, welch
from inherited_learned.reports.keys import is_provenance, token
from inherited_learned.reports.summary.conditions import BY_PARTICIPANT, Condition, Sweep, Values

MOST_VALUES_ALL_PAIRS = 4
_MOST_KEYS_NAMED = 3
_SPLIT_KEYS = ("env.split_seed", "env.split_by", "env.holdout", "env.validation_fraction", "env.folds")


@dataclass(frozen=True)
class Contrast:
    """`second` less `first`, for two conditions that differ in one key."""

    metric: str
    key: str
    first: Condition
    second: Condition
    difference: Mean
    method: str  # the test, and what it is over
    marks: Sequence[str]
    holm_p: float | None = None  # corrected for all the contrasts of this metric


def contrasts_of(sweep: Sweep, metrics: Sequence[str]) -> list[Contrast]:
    """Of each metric that differs between any two conditions, corrected within that metric."""
    pairs = [(key, first, second, _side_effects(sweep, first, second)) for key, first, second in _pairs(sweep)]
    found = []
    for metric in metrics:
        family = [contrast for pair in pairs if (contrast := _contrast(metric, *pair))]
        if any(each.difference.value for each in family):
            corrected = iter(holm([each.difference.p for each in family if each.difference.p is not None]))
            found += [each if each.difference.p is None else replace(each, holm_p=next(corrected)) for each in family]
    return found


def _pairs(sweep: Sweep) -> Iterator[tuple[str, Condition, Condition]]:
    for key in (key for key in sweep.keys if not is_provenance(key)):
        for series in sweep.series(key):
            values = {each: token(each.settings, key) for each in series if each.seeds}
            levels = list(dict.fromkeys(values.values()))
            references = levels if len(levels) <= MOST_VALUES_ALL_PAIRS else levels[:1]
            for first, second in combinations(values, 2):
                if values[first] in references and _differing(sweep.keys, first, second) == [key]:
                    yield key, first, second


def _differing(keys: Sequence[str], first: Condition, second: Condition) -> list[str]:
    """Of the settings that both have."""
    shared = (key for key in keys if key in first.settings and key in second.settings and not is_provenance(key))
    return [key for key in shared if token(first.settings, key) != token(second.settings, key)]


def _side_effects(sweep: Sweep, first: Condition, second: Condition) -> str:
    """An option may bring defaults of its own, such as a learning rate, and the contrast is then of those too."""
    keys = _differing(sweep.following, first, second)
    more = f" and {len(keys) - _MOST_KEYS_NAMED} more" if len(keys) > _MOST_KEYS_NAMED else ""
    return f"also differs in {', '.join(keys[:_MOST_KEYS_NAMED])}{more}" if keys else ""


def _contrast(metric: str, key: str, first: Condition, second: Condition, remark: str) -> Contrast | None:
    same_people = _same_people_held_out(first, second)
    same_data = same_people or first.settings["data.digest"] == second.settings["data.digest"]
    same_split = same_data and all(first.settings.get(name) == second.settings.get(name) for name in _SPLIT_KEYS)
    # Folds hold different people, so two conditions are compared on the folds that both have finished.
    folds = [fold for fold in first.folds if fold in second.folds] if same_split else None
    over_seeds = metric != BY_PARTICIPANT
    if folds == [] or not (over_seeds or first.unit == second.unit):
        return None
    before, after = first.values(metric, folds), second.values(metric, folds)
    one, other = mean_of(before.values()), mean_of(after.values())
    if one is None or other is None:
        return None
    unit = "seed" if over_seeds else first.unit
    marks = [remark, "" if same_split else "other held-out data", first.share_of_folds(folds or ())]
    if not (math.isfinite(one.value) and math.isfinite(other.value)):
        difference, method = Mean(other.value - one.value, min(one.n, other.n)), "no test, since a value is infinite"
    elif same_data and (paired := _paired(before, after, any_overlap=not over_seeds)):
        difference, method = paired, f"paired by {unit}, n={paired.n}"
        marks.append(f"only the {unit}s that both have" if paired.n < max(one.n, other.n) else "")
    else:
        difference, method = welch(one, other), f"unpaired, n={other.n} and {one.n}"
    for each in (first, second):
        marks += [mark for mark in each.marks if not (folds and mark == each.share_of_folds(each.folds))]
        marks += each.marks_of(metric)
    marks.append("" if over_seeds else "ignores the spread between seeds")
    return Contrast(metric, key, first, second, difference, method, list(dict.fromkeys(filter(None, marks))))


def _same_people_held_out(first: Condition, second: Condition) -> bool:
    """Whether data that differ, as they do with other columns for inputs, hold out the same people's same choices."""
    folds = [fold for fold in first.folds if fold in second.folds]
    if first.settings["data.digest"] == second.settings["data.digest"] or not folds:
        return False
    ours, theirs = (next(iter(each.seeds.values())) for each in (first, second))
    return all(ours[fold].held_out_digest() == theirs[fold].held_out_digest() != "" for fold in folds)


def _paired(before: Values, after: Values, *, any_overlap: bool) -> Mean | None:
    """Seeds are paired if one side has no seed that the other lacks, since pairing would otherwise waste both's."""
    shared = [unit for unit in before if unit in after]
    is_nested = len(shared) == min(len(before), len(after))
    if before.keys() == after.keys() or (len(shared) > 1 and (any_overlap or is_nested)):
        return mean_of([after[unit] - before[unit] for unit in shared])
    return None
