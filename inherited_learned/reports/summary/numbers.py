"""A sweep's numbers, unrounded, as CSV."""

from collections.abc import Sequence

from inherited_learned.data.spreadsheets import csv_text
from inherited_learned.reports.estimates import Mean, mean_of
from inherited_learned.reports.keys import FOLD, is_number, text_of
from inherited_learned.reports.summary.conditions import BY_PARTICIPANT, Condition, Sweep
from inherited_learned.reports.summary.contrasts import Contrast
from inherited_learned.reports.table import table_of, without_attachments


def _csv_keys(sweep: Sweep, condition: Condition) -> list:
    values = (condition.settings.get(key, "") for key in sweep.keys)
    return [value if is_number(value) else text_of(value) for value in values]


def _numbers(mean: Mean | None) -> list[float | None]:
    return [mean.value, *(mean.interval or (None, None)), mean.sd, mean.n] if mean else [None, None, None, None, 0]


def summary_csv(sweep: Sweep, metrics: Sequence[str]) -> str:
    """A line for each condition and metric. A condition with no finished run has one line, with no metric."""
    has_folds = any(run.fold is not None for run in sweep.runs)
    verdict_of = {name: audited for audited in sweep.audited for name in audited.metrics}
    use_of = {audited.use_metric: audited for audited in sweep.audited if not audited.is_statistic}
    folds = [FOLD] if has_folds else []
    lines: list[list] = [[*sweep.keys, *folds, "metric", "mean", "low", "high", "sd", "n", "over", "verdicts", "marks"]]
    for each in sweep.conditions:
        keys = _csv_keys(sweep, each)
        if has_folds:
            keys.append(" ".join(str(fold) for fold in each.folds if fold is not None))
        for metric in dict.fromkeys([*metrics, *verdict_of, *use_of, BY_PARTICIPANT]):
            mean = mean_of(each.values(metric).values())
            verdicts = each.tally(verdict_of[metric]) if metric in verdict_of else ""
            if metric in use_of:
                verdicts = each.use_tally(use_of[metric])
            if mean or verdicts:
                over = f"{each.unit}s" if metric == BY_PARTICIPANT else "seeds"
                noise = each.changed_by_noise(verdict_of[metric]) if metric in verdict_of else ""
                unskilled = each.unskilled if metric in use_of else ""
                is_gain = metric in verdict_of and metric == verdict_of[metric].metrics[2]
                few = "allows for few steps" if is_gain and each.allows_for_few_steps(verdict_of[metric]) else ""
                marks = "; ".join(filter(None, [*each.marks, *each.marks_of(metric), noise, unskilled, few]))
                lines.append([*keys, metric, *_numbers(mean), over, verdicts, marks])
        if not each.seeds:
            lines.append([*keys, None, *_numbers(None), "seeds", "", "; ".join(each.marks)])
    return csv_text(lines)


def contrasts_csv(contrasts: Sequence[Contrast]) -> str:
    """A line for each contrast. The difference is `condition` less `reference`."""
    header = "metric", "key", "condition", "reference", "difference", "low", "high", "p", "holm_p", "test", "marks"
    lines: list[Sequence] = [header]
    for each in contrasts:
        mean, sides = each.difference, (each.second.label(), each.first.label())
        numbers = mean.value, *(mean.interval or (None, None)), mean.p, each.holm_p
        lines.append([each.metric, each.key, *sides, *numbers, each.method, "; ".join(each.marks)])
    return csv_text(lines)


def runs_csv(sweep: Sweep) -> str:
    """A line for each run, with all its settings, verdicts and metrics."""
    table = without_attachments(table_of(sweep.runs)).astype(object)
    return csv_text([list(table.columns), *table.where(table.notna(), None).to_numpy().tolist()])
