"""Sort runs into conditions: those that differ in nothing but their seed and their fold."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

from inherited_learned.errors import counted
from inherited_learned.reports.keys import FOLD, Settings, is_provenance, place_of, text_of, token, varied_keys
from inherited_learned.reports.records import (
    SOURCES,
    Audited,
    RunRecord,
    convergence_marks,
    is_overfitted,
    unconverged_probes,
)

BY_PARTICIPANT = (
    "group_*/likelihood"  # stands for a choice task's likelihoods, as one value a held-out `Condition.unit`
)
_MOST_KEYS_IN_FULL = 3
_LISTS = ("analysis.steps", "analysis.statistics", "analysis.baselines")

Fold = int | None  # None in a task that has no folds
Values = dict[int | str, float]  # by seed, or by participant


@dataclass(frozen=True, eq=False)
class Condition:
    """The runs with one set of settings."""

    settings: Settings
    named_by: Sequence[str]  # the keys in its label
    runs: Sequence[RunRecord]  # finished or not
    _known: dict[tuple, Values] = field(default_factory=dict, init=False, repr=False)

    def label(self, *, without: str = "") -> str:
        """Its KEY=VALUE for the keys that vary."""
        return " ".join(f"{key}={text_of(self.settings[key])}" for key in self.named_by if key != without)

    @cached_property
    def _finished(self) -> dict[int, dict[Fold, RunRecord]]:
        found: dict[int, dict[Fold, RunRecord]] = defaultdict(dict)
        for run in self.runs:
            if run.is_done:
                found[run.settings["seed"]][run.fold] = run
        return dict(sorted(found.items()))

    @cached_property
    def folds(self) -> tuple[Fold, ...]:
        """The most that any seed has finished."""
        sets = Counter(tuple(sorted(folds, key=lambda fold: fold or 0)) for folds in self._finished.values())
        return max(sets, key=lambda folds: (len(folds), sets[folds]), default=())

    @cached_property
    def seeds(self) -> dict[int, Mapping[Fold, RunRecord]]:
        """The seeds that have all of `folds`. Any other was scored on other people, and would not be a repeat."""
        return {seed: runs for seed, runs in self._finished.items() if runs.keys() == set(self.folds)}

    @property
    def used(self) -> list[RunRecord]:
        """The runs that its numbers come from."""
        return [run for runs in self.seeds.values() for run in runs.values()]

    @property
    def unit(self) -> str:
        """What its folds hold out."""
        return "episode" if self.settings.get("env.split_by") == "episode" else "participant"

    def values(self, metric: str, folds: Collection[Fold] | None = None) -> Values:
        """Each seed's value, as the mean over its folds; or each participant's, as the mean over the seeds."""
        asked = metric, tuple(folds or self.folds)
        if asked not in self._known:
            self._known[asked] = self._values(*asked)
        return self._known[asked]

    def _values(self, metric: str, folds: Collection[Fold]) -> Values:
        chosen = {seed: [runs[fold] for fold in folds] for seed, runs in self.seeds.items()}
        if metric == BY_PARTICIPANT:
            return _by_participant(chosen.values())
        return {
            seed: _mean([run.metrics[metric] for run in runs])
            for seed, runs in chosen.items()
            if all(metric in run.metrics for run in runs)
        }

    def tally(self, audited: Audited) -> str:
        """Such as "2 learned, 1 inconclusive": how many runs' own audits gave each verdict."""
        counts = Counter(run.verdicts[audited].word for run in self.used if audited in run.verdicts)
        return ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())

    def use_tally(self, audited: Audited) -> str:
        """Such as "2 yes, 1 no": how many runs' audits gave each answer on whether the label is used."""
        counts = Counter(run.verdicts[audited].use for run in self.used if audited in run.verdicts)
        return ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common() if verdict)

    @property
    def unskilled(self) -> str:
        """Such as "in 2 of 5 runs, the network has not learned its task"; or nothing, if all have."""
        count = sum(any(verdict.is_unskilled for verdict in run.verdicts.values()) for run in self.used)
        if not count:
            return ""
        if len(self.used) == 1:
            return "the network has not learned its task"
        return f"in {count} of {len(self.used)} runs, the network has not learned its task"

    @property
    def overfitted(self) -> str:
        """Such as "2 runs overfitted"; or nothing, if none did."""
        count = sum(is_overfitted(run.metrics) for run in self.used)
        return f"{counted(count, 'run')} overfitted" if count else ""

    def changed_by_noise(self, audited: Audited) -> str:
        """Such as "with read-out noise, 2 inherited become both"; or nothing, if it changes no run's verdict."""
        verdicts = (run.verdicts[audited] for run in self.used if audited in run.verdicts)
        counts = Counter((each.word, each.under_noise) for each in verdicts if each.under_noise)
        changes = [
            f"{count} {word} {'becomes' if count == 1 else 'become'} {under_noise}"
            for (word, under_noise), count in counts.most_common()
        ]
        return f"with read-out noise, {' and '.join(changes)}" if changes else ""

    def beside_matched(self, audited: Audited) -> str:
        """Such as "against untrained weights of that size: 2 higher", of the runs that credit training."""
        counts = Counter(run.verdicts[audited].against_matched for run in self.used if audited in run.verdicts)
        tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common() if verdict)
        return f"against untrained weights of that size: {tally}" if tally else ""

    def allows_for_few_steps(self, audited: Audited) -> bool:
        """Whether a label's gain is not the difference of its two scores, since the audit has corrected it."""
        untrained, trained, gains = map(self.values, audited.metrics)
        seeds = () if audited.is_statistic else untrained.keys() & trained.keys() & gains.keys()
        return any(abs(trained[seed] - untrained[seed] - gains[seed]) > 0.002 for seed in seeds)

    def share_of_folds(self, folds: Collection[Fold]) -> str:
        """Such as "2 of 10 folds", or nothing if these are all."""
        total = self.settings.get("env.folds")
        return f"{len(folds)} of {total} folds" if total and 0 < len(folds) < total else ""

    @property
    def data_marks(self) -> list[str]:
        """Whether its data are simulated or a user's own, and whether its numbers are from only some of the folds."""
        source = self.settings["data.source"]
        return [mark for mark in (SOURCES.get(source, source), self.share_of_folds(self.folds)) if mark]

    @cached_property
    def gaps(self) -> list[str]:
        """Which of its runs its numbers lack."""
        states = Counter(run.state for run in self.runs if not run.is_done)
        gaps = [f"{counted(count, 'run')} {state}" for state, count in states.items()]
        short = len(self._finished) - len(self.seeds)
        return [*gaps, f"{counted(short, 'seed')} with other folds left out"] if short else gaps

    @property
    def marks(self) -> list[str]:
        """All that a reader must be told of its numbers."""
        short = sum(run.metrics.get("train/met_criterion") == 0 for run in self.used)
        unmet = [f"{counted(short, 'run')} never met the criterion"] if short else []
        return self.data_marks + self.gaps + unmet + ([self.overfitted] if self.overfitted else [])

    def marks_of(self, metric: str) -> list[str]:
        """What is to be said of this metric alone."""
        marks = convergence_marks([metric], self._unconverged)
        if infinite := sum(math.isinf(run.metrics.get(metric, 0)) for run in self.used):
            marks.append(f"infinite in {counted(infinite, 'run')}")
        return marks

    @cached_property
    def _unconverged(self) -> set[str]:
        return unconverged_probes(name for run in self.used for name in run.metrics)


@dataclass(frozen=True, eq=False)
class Sweep:
    """Some runs, and their conditions."""

    runs: Sequence[RunRecord]
    keys: Sequence[str]  # that tell the conditions apart
    following: Sequence[str]  # the keys that vary only because those do
    conditions: Sequence[Condition]

    @cached_property
    def audited(self) -> list[Audited]:
        """Every label, and then every statistic."""
        found = dict.fromkeys(audited for each in self.conditions for run in each.used for audited in run.verdicts)
        return sorted(found, key=lambda audited: audited.is_statistic)

    @cached_property
    def shared_marks(self) -> list[str]:
        """Those that hold for every condition, and so are said once."""
        first = self.conditions[0].data_marks if self.conditions else []
        return [mark for mark in first if all(mark in each.marks for each in self.conditions)]

    @cached_property
    def side_effects(self) -> list[str]:
        """The settings in which conditions differ only because their options have other defaults."""
        keys = (key for key in self.following if not is_provenance(key))
        values = {key: {token(each.settings, key) for each in self.conditions if key in each.settings} for key in keys}
        return [key for key, found in values.items() if len(found) > 1]

    def own_marks(self, condition: Condition) -> list[str]:
        """Those that are left to be said beside it."""
        return [mark for mark in condition.marks if mark not in self.shared_marks]

    def series(self, key: str) -> list[list[Condition]]:
        """The conditions, in sets that differ only in `key`, or in settings that only some of its options have."""

        def is_held(other: str) -> bool:
            is_optional = other.startswith(f"{key}.") and any(other not in each.settings for each in self.conditions)
            return other != key and not is_optional

        held, found = list(filter(is_held, self.keys)), defaultdict(list)
        for condition in self.conditions:
            if key in condition.settings:
                found[tuple(token(condition.settings, other) for other in held)].append(condition)
        return list(found.values())


def sweep_of(runs: Sequence[RunRecord]) -> Sweep:
    """A run whose settings cannot be read is in no condition."""
    known = [run for run in runs if run.settings]
    rows, changed = _with_expected_analyses(known), {key for run in known for key in changed_keys(run)}
    keys, following = varied_keys(rows, changed)
    grouped: dict[tuple[str, ...], tuple[Settings, list[RunRecord]]] = {}
    for run, row in zip(known, rows, strict=True):
        grouped.setdefault(tuple(token(row, key) for key in keys), (row, []))[1].append(run)
    groups = sorted(grouped.values(), key=lambda group: [place_of(group[0].get(key)) for key in keys])

    def labelled(in_full: Collection[str]) -> list[Condition]:
        conditions = []
        for row, members in groups:
            wanted = {*in_full, *(key for run in members for key in changed_keys(run))}
            conditions.append(Condition(row, [key for key in keys if key in row and key in wanted], members))
        return conditions

    # With many keys, a label leaves out those that are at their defaults, as long as no two labels are then the same.
    conditions = labelled(set(keys) - changed)
    if len(keys) <= _MOST_KEYS_IN_FULL or len({each.label() for each in conditions}) < len(conditions):
        conditions = labelled(keys)
    return Sweep(runs, keys, following, conditions)


def changed_keys(run: RunRecord) -> set[str]:
    """Those that are not at their defaults, with any list of steps, statistics or baselines."""
    return {*run.changes, *(key for key in _LISTS if run.settings.get(key))}


def _with_expected_analyses(runs: Sequence[RunRecord]) -> list[Settings]:
    """An unfinished run has no analysis yet. It is counted with the finished runs that are most like it."""

    def likenesses(run: RunRecord) -> tuple[object, ...]:
        keys = (key for key in run.settings if key not in ("seed", FOLD) and not key.startswith("analysis."))
        training = frozenset((key, text) for key in keys if (text := token(run.settings, key)))
        return training, run.settings.get("env"), None

    finished = {likeness: run.settings for run in runs if run.is_done for likeness in likenesses(run)}
    rows: list[Settings] = []
    for run in runs:
        like = {} if run.is_done else next((finished[each] for each in likenesses(run) if each in finished), {})
        rows.append({**run.settings, **{key: value for key, value in like.items() if key.startswith("analysis.")}})
    return rows


def _by_participant(seeds: Iterable[Sequence[RunRecord]]) -> Values:
    """From the seeds that have such scores in every fold. A run with analysis=none has none."""
    found = defaultdict(list)
    for runs in seeds:
        if all(run.likelihoods for run in runs):
            for name, value in (item for run in runs for item in run.likelihoods.items()):
                found[name].append(value)
    return {name: _mean(values) for name, values in found.items()}


def _mean(values: Sequence[float]) -> float:
    """Unlike `fmean` alone, it takes infinite values of both signs."""
    return fmean(values) if all(map(math.isfinite, values)) else sum(values)
