"""A sweep's tables, for the page and for LaTeX."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from inherited_learned.reports.cells import Cell, Table, number
from inherited_learned.reports.estimates import Mean, mean_of
from inherited_learned.reports.keys import file_word, text_of
from inherited_learned.reports.records import Audited
from inherited_learned.reports.summary.conditions import BY_PARTICIPANT, Condition, Sweep
from inherited_learned.reports.summary.contrasts import MOST_VALUES_ALL_PAIRS, Contrast
from inherited_learned.reports.summary.selection import meanings_of

_MOST_KEY_COLUMNS, _MOST_METRIC_COLUMNS, _MOST_CONTRASTS = 3, 4, 30
_MEANS = (
    "Means over n seeds, with Student's 95% intervals. One seed gives no interval, and neither do seeds that all give "
    "the same value. Seeds share their data and split, so the intervals leave out the spread from those."
)
_FOLDS = "Folds are not seeds: a seed's value is the mean of its folds, each with the same weight."
_PARTICIPANTS = (
    "The normalised likelihood of each held-out {unit}'s choices, averaged over seeds. Means and Student's 95% "
    "intervals are over the n {unit}s. They ignore the spread between seeds, and that folds share training data."
)
_LABELS = (
    "A score is how well a linear probe reads the label from the states, from 0 (chance) to 1 (perfect). The last "
    "column counts the verdicts of the runs' own audits, which are not derived from these means; a ? marks a "
    "provisional one. Learned: training made the label readable. Inherited: an untrained network reads it about as "
    "well. Both: some of each. Reduced: training made it less readable. Absent: neither network holds it. Each "
    "comparison is repeated with noise added to the states, and a note says where that gives another verdict. Where "
    "training has the credit, a note also counts the verdicts against untrained twins whose weights are as large as "
    "the trained ones. Only 'higher' shows that the structure of the weights was needed, and not just their size."
)
_USES = (
    "A swap gives the states another episode's value of the label, with the other labels held fixed. Its effect is the "
    "squared distance that the outputs move, over their variance, and is 2 for a label that alone sets them. The last "
    "column counts the runs' own verdicts. A label is untested if the states hold too little of it, or if the network "
    "does no better than a constant output."
)
_FEW_STEPS = "* Not the difference of the two scores: the probes had few steps, and the audit's gain allows for that."
_STATISTICS = (
    "Untrained is what the run's audit compared with: the network before training, or else untrained twins. The "
    "last column counts those audits' verdicts on whether the trained value is higher, lower or the same; a ? marks "
    "a provisional one."
)
_CONTRASTS = (
    "Each contrast is between two conditions that differ in one key. A key's values are all compared with each other, "
    f"or with the first if there are more than {MOST_VALUES_ALL_PAIRS}. Conditions with the same data and seeds get a "
    "paired t test, as do those where one lacks some of the other's seeds; all others get Welch's t test.",
    "The intervals are at 95% each, and are not corrected. Holm's p is corrected for all the contrasts of its metric, "
    "and not for the number of metrics. A metric that is the same in all conditions is left out.",
)


def with_interval(mean: Mean, *, signed: bool = False, style: str = "") -> str:
    """Such as "0.512 [0.497, 0.527]", with enough digits to show the interval."""
    style = style or _style(mean)
    text = number(mean.value, style)
    if signed and mean.value > 0 and text.strip("0."):
        text = f"+{text}"
    return f"{text} [{', '.join(number(end, style) for end in mean.interval)}]" if mean.interval else text


def _style(mean: Mean) -> str:
    size = max(map(abs, (mean.value, *(mean.interval or ())))) or 1.0  # NaN and infinity fail the next test
    if not 1e-4 <= size < 1e7:
        return ".2e"
    decimals = max(2 - math.floor(math.log10(size)), 3 if size < 10 else 0)
    needed = -math.floor(math.log10(mean.interval[1] - mean.value or 1)) if mean.interval else 0
    return f".{min(max(decimals, needed), decimals + 2)}f"


def _key_columns(sweep: Sweep) -> list[str]:
    return list(sweep.keys) if 0 < len(sweep.keys) <= _MOST_KEY_COLUMNS else ["Condition"]


def _key_cells(sweep: Sweep, condition: Condition) -> list[str]:
    if _key_columns(sweep) == ["Condition"]:
        return [condition.label() or "all runs"]
    return [text_of(condition.settings.get(key, "")) for key in sweep.keys]


def _cell(condition: Condition, metric: str, *, signed: bool = False, style: str = "") -> str:
    if (mean := mean_of(condition.values(metric).values())) is None:
        return ""
    fewer = [f"n={mean.n}"] if mean.n < len(condition.seeds) else []
    remarks = ", ".join([*fewer, *condition.marks_of(metric)])
    text = with_interval(mean, signed=signed, style=style)
    return f"{text} ({remarks})" if remarks else text


def _table(sweep: Sweep, name: str, title: str, lines: list[list[str]], notes: Sequence[str]) -> Table:
    """The first line is the header. A column that is empty throughout is left out."""
    header, *rows = zip(*(column for column in zip(*lines, strict=True) if any(column[1:])), strict=True)
    shared = [f"For all runs: {', '.join(sweep.shared_marks)}."] if sweep.shared_marks else []
    return Table(name, title, header, [(label, [*map(Cell, rest)]) for label, *rest in rows], [*shared, *notes])


def _seed_notes(sweep: Sweep) -> list[str]:
    return [_MEANS, _FOLDS] if any(len(each.folds) > 1 for each in sweep.conditions) else [_MEANS]


def condition_tables(sweep: Sweep, metrics: Sequence[str]) -> Iterator[Table]:
    """A row for each condition and a column for each metric, in tables that are narrow enough for a page."""
    for part, start in enumerate(range(0, len(metrics) or 1, _MOST_METRIC_COLUMNS), start=1):
        some = metrics[start : start + _MOST_METRIC_COLUMNS]
        lines = [[*_key_columns(sweep), "n", "Note", *some]]
        for each in sweep.conditions:
            cells = [_cell(each, metric) for metric in some]
            if any(cells) or part == 1:
                lines.append([*_key_cells(sweep, each), str(len(each.seeds)), ", ".join(sweep.own_marks(each)), *cells])
        name, title = (f"conditions_{part}", "Further metrics") if start else ("conditions", "Each condition")
        if len(lines) > 1:
            yield _table(sweep, name, title, lines, [*_seed_notes(sweep), *meanings_of(some)])


def participant_tables(sweep: Sweep) -> Iterator[Table]:
    """For choice tasks: the likelihood over held-out participants or episodes, which has an interval with one seed."""
    for unit in dict.fromkeys(each.unit for each in sweep.conditions):
        lines = [[*_key_columns(sweep), "n", "Likelihood", "Note"]]
        for each in (each for each in sweep.conditions if each.unit == unit):
            if mean := mean_of(each.values(BY_PARTICIPANT).values()):
                marks = ", ".join(sweep.own_marks(each))
                lines.append([*_key_cells(sweep, each), str(mean.n), with_interval(mean), marks])
        if len(lines) > 1:
            yield _table(sweep, f"{unit}s", f"Held-out {unit}s", lines, [_PARTICIPANTS.format(unit=unit)])


def audit_tables(sweep: Sweep) -> Iterator[Table]:
    """Trained beside untrained, with the verdicts: tables for the labels, their use, and any named statistics."""
    for name, title, heads, note in (
        ("labels", "Learned or inherited?", ("Label", "Untrained", "Trained", "Gain"), _LABELS),
        ("statistics", "Statistics of the states", ("Statistic", "Untrained", "Trained", "Difference"), _STATISTICS),
    ):
        lines = [[heads[0], *(_key_columns(sweep) if sweep.keys else ()), "n", *heads[1:], "Note", "Verdicts"]]
        for audited in (each for each in sweep.audited if each.is_statistic == (name == "statistics")):
            lines += [_audit_line(sweep, each, audited) for each in sweep.conditions if each.tally(audited)]
        if len(lines) > 1:
            starred = [_FEW_STEPS] if any(line[-3].endswith("*") for line in lines) else []
            yield _table(sweep, name, title, lines, [*_seed_notes(sweep), note, *starred])
        if name == "labels":
            yield from _use_tables(sweep)


def _use_tables(sweep: Sweep) -> Iterator[Table]:
    lines = [["Label", *(_key_columns(sweep) if sweep.keys else ()), "n", "Effect of a swap", "Note", "Verdicts"]]
    for audited, each in product(sweep.audited, sweep.conditions):
        if tally := each.use_tally(audited):
            keys, marks = _key_cells(sweep, each) if sweep.keys else (), [*sweep.own_marks(each), each.unskilled]
            effect = _cell(each, audited.use_metric, style=".3f")
            lines.append([audited.name, *keys, str(len(each.seeds)), effect, "; ".join(filter(None, marks)), tally])
    if len(lines) > 1:
        yield _table(sweep, "uses", "Does the network use it?", lines, [*_seed_notes(sweep), _USES])


def _audit_line(sweep: Sweep, condition: Condition, audited: Audited) -> list[str]:
    before, after, change = audited.metrics
    style, keys = "" if audited.is_statistic else ".3f", _key_cells(sweep, condition) if sweep.keys else ()
    cells = [_cell(condition, name, signed=name == change, style=style) for name in (before, after, change)]
    if condition.allows_for_few_steps(audited):
        cells[-1] += " *"
    remarks = [*sweep.own_marks(condition), condition.beside_matched(audited), condition.changed_by_noise(audited)]
    marks = "; ".join(filter(None, remarks))
    return [audited.name, *keys, str(len(condition.seeds)), *cells, marks, condition.tally(audited)]


def contrast_tables(sweep: Sweep, contrasts: Sequence[Contrast]) -> Iterator[Table]:
    """A row for each contrast of each metric. If they are too many for a page, each metric gets a table."""
    header = ["Metric", "Contrast", "At", "Difference", "p", "Holm's p", "Test", "Note"]
    lines = [_contrast_line(sweep, each) for each in contrasts]
    if len(lines) > _MOST_CONTRASTS:
        for metric in dict.fromkeys(line[0] for line in lines):
            own = [header[1:], *(line[1:] for line in lines if line[0] == metric)]
            yield _table(sweep, f"contrasts_{file_word(metric)}", f"Contrasts of {metric}", own, _CONTRASTS)
    elif lines:
        yield _table(sweep, "contrasts", "Contrasts", [header, *lines], _CONTRASTS)


def _contrast_line(sweep: Sweep, contrast: Contrast) -> list[str]:
    key, sides, difference = contrast.key, (contrast.second, contrast.first), contrast.difference
    metric = f"likelihood by {contrast.first.unit}" if contrast.metric == BY_PARTICIPANT else contrast.metric
    values = " − ".join(text_of(side.settings[key]) for side in sides)
    held = " and ".join(dict.fromkeys(filter(None, (side.label(without=key) for side in sides))))
    p = ["" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}" for p in (difference.p, contrast.holm_p)]
    marks = ", ".join(mark for mark in contrast.marks if mark not in sweep.shared_marks)
    return [metric, f"{key}: {values}", held, with_interval(difference, signed=True), *p, contrast.method, marks]


def following_tables(sweep: Sweep) -> Iterator[Table]:
    """The settings that differ between conditions though nobody swept them, for each set of their values."""
    keys = [key for key in sweep.following if not key.endswith("_")]
    sets: dict[tuple[str, ...], list[Condition]] = {}
    for each in sweep.conditions:
        sets.setdefault(tuple(text_of(each.settings.get(key, "")) for key in keys), []).append(each)
    if keys:
        shared = [set.intersection(*({*each.label().split(" ")} for each in members)) for members in sets.values()]
        names = [
            " ".join(word for word in members[0].label().split(" ") if word in words) or "others"
            for members, words in zip(sets.values(), shared, strict=True)
        ]
        lines = [["Key", *names], *map(list, zip(keys, *sets, strict=True))]
        yield replace(_table(sweep, "following", "Settings that follow from the varied keys", lines, []), notes=())
