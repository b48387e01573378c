"""`compare`: the summary of a sweep, for networks that were trained and audited elsewhere."""

import io
import math
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from inherited_learned.auditing.report.records import Finding, StatisticResult
from inherited_learned.auditing.report.report import Report
from inherited_learned.errors import InputError
from inherited_learned.reports.keys import is_number
from inherited_learned.reports.records import DONE, RunRecord
from inherited_learned.reports.render import to_markdown
from inherited_learned.reports.summary import numbers, tables
from inherited_learned.reports.summary.conditions import Sweep, sweep_of
from inherited_learned.reports.summary.contrasts import Contrast, contrasts_of
from inherited_learned.reports.verdicts import verdicts_in

_KEY = "condition"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` found. Print it, save it as a page, or read its tables."""

    _sweep: Sweep
    _remarks: Sequence[str]

    def to_frame(self) -> pd.DataFrame:
        """A row for each condition and metric, with the mean over its networks, the 95% interval and the verdicts."""
        return _frame(numbers.summary_csv(self._sweep, ()))

    def contrasts(self) -> pd.DataFrame:
        """A row for each difference between two conditions, in a trained score or in a learned part."""
        return _frame(numbers.contrasts_csv(self._contrasts))

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the page, with each table as CSV and LaTeX and each figure as PDF and PNG. Returns the page's path."""
        from inherited_learned.reports.summary.page import PAGE, write_summary

        home = Path(folder).expanduser()
        if home.suffix == ".html" or home.is_file():
            raise InputError(
                f"A comparison is a page with its tables and figures beside it. Name a folder, not {home}."
            )
        write_summary(self._sweep, home, self._metrics, self._remarks, title="A comparison of audits")
        return home / PAGE

    def __repr__(self) -> str:
        made = [*tables.audit_tables(self._sweep), *tables.contrast_tables(self._sweep, self._contrasts)]
        return "\n".join([*self._remarks, *(to_markdown(replace(table, notes=()), "") for table in made)])

    @property
    def _metrics(self) -> list[str]:
        names = (metric for audited in self._sweep.audited for metric in audited.metrics[1:])
        return [name for name in names if any(name in run.metrics for run in self._sweep.runs)]

    @property
    def _contrasts(self) -> list[Contrast]:
        return contrasts_of(self._sweep, self._metrics)


def compare(conditions: Mapping[Any, Any], *, simulated: bool = False) -> Comparison:
    """Contrast the audits of several conditions, such as architectures or curricula. Each network is one sample.

    Args:
        conditions: by name or number, a list of reports, or of their `.json` files; or one report of several networks.
            Give a dict by seed in place of the list, and networks with the same seed are paired across conditions.
        simulated: whether the data are simulated, which the page and every caption then say.

    Returns:
        A `Comparison`.

    Examples:
        >>> def audited(network):
        ...     return il.audit(network, episodes, untrained=Network, labels=["position"], lesion_controls=0)
        >>> found = il.compare({"trained": [audited(model)], "random": [audited(Network()) for _ in range(2)]})
        >>> found.save("comparison").name, len(found.contrasts())
        ('index.html', 2)
    """
    if not isinstance(conditions, Mapping) or not conditions:
        raise InputError('compare takes a dict of conditions, as in {"GRU": reports, "LSTM": other_reports}.')
    by_seed = {isinstance(given, Mapping) for given in conditions.values()}
    if len(by_seed) > 1:
        raise InputError("Give every condition as a dict by seed, to pair them, or else none.")
    runs, every, unpaired = list[RunRecord](), list[Report](), count()
    for name, given in conditions.items():
        reports = list(_reports(name, given))
        every += [report for _, report in reports]
        networks = [(seed, report, number) for seed, report in reports for number in range(report.setup.trained)]
        twins = [_twins_of(report) for _, report, _ in networks]
        for place, (seed, report, number) in enumerate(networks):
            settings = {_KEY: name if is_number(name) else str(name), "seed": next(unpaired) if seed is None else seed}
            turn = _Turn(twins[:place].count(twins[place]), twins.count(twins[place]))
            runs.append(_record(report, number, turn, settings, simulated))
    return Comparison(sweep_of(runs), _remarks(every))


class _Turn(NamedTuple):
    """A network's place among those of its condition that were set against the same twins."""

    place: int
    sharing: int

    def level(self, twins: Sequence[float], level: float) -> float:
        """That of its own share of the twins. One level for all would leave its error out of every interval."""
        shares = [np.mean(twins[place % len(twins) :: self.sharing]) for place in range(self.sharing)]
        return float(level + shares[self.place] - np.mean(shares))


def _twins_of(report: Report) -> list[tuple[float, ...]]:
    """Their values, by which the same twins are known again."""
    of_labels = [finding.rungs["untrained"].each for finding in report.findings.values()]
    return of_labels or [result.twins for result in report.compared.values()]


def _reports(name: Any, given: Any) -> Iterator[tuple[int | None, Report]]:
    entries = given if isinstance(given, list | tuple) else [given]
    pairs = list(given.items()) if isinstance(given, Mapping) else [(None, each) for each in entries]
    if not pairs:
        raise InputError(f"The condition {name!r} has no reports.")
    seen = set()
    for seed, each in pairs:
        report = Report.load(each) if isinstance(each, str | os.PathLike) else each
        if not isinstance(report, Report):
            fix = "Give reports of il.audit; of a grid, give one cell, as in grid.last[layer]."
            raise InputError(f"The condition {name!r} holds a {type(report).__name__}. {fix}")
        if isinstance(given, Mapping) and not (isinstance(seed, Integral) and report.setup.trained == 1):
            raise InputError(
                f"In the condition {name!r}, each key must be a seed, with the report of that one network."
            )
        if (identity := id(each) if isinstance(each, Report) else Path(each).resolve()) in seen:
            raise InputError(f"The condition {name!r} has one report twice, which would count as two networks.")
        seen.add(identity)
        yield None if seed is None else int(seed), report


def _record(report: Report, network: int, turn: _Turn, settings: dict[str, Any], simulated: bool) -> RunRecord:
    """A report of several networks has one verdict for them all, which is counted once."""
    content = report.content()
    verdicts = verdicts_in(content | {"statistics": content["statistics"] | content["measures"]})
    metrics: dict[str, float] = {}
    for audited in verdicts:
        if audited.is_statistic:
            values = _of_statistic(report.compared[audited.name], network, turn)
        else:
            values = _of_label(report.findings[audited.name], network, turn)
        metrics |= dict(zip((*audited.metrics, audited.use_metric), values, strict=False))
    facts = {"data.source": "simulated" if simulated else "", "data.digest": ""}
    return RunRecord(
        f"{settings[_KEY]}, network {settings['seed']}",
        None,
        DONE,
        settings=settings | facts,
        changes={_KEY: settings[_KEY]},
        metrics={name: value for name, value in metrics.items() if not math.isnan(value)},
        verdicts=verdicts if network == 0 else {},
    )


def _of_label(finding: Finding, network: int, turn: _Turn) -> tuple[float, ...]:
    """Its score before and after training, the learned part with its allowance for few rows, and its swap's effect."""
    rungs = finding.rungs
    after = np.array(rungs["trained"].each)
    if "start" in rungs:
        before, level = rungs["start"].each[network], float(np.mean(rungs["start"].each))
    else:
        level = rungs["untrained"].score.value
        before = turn.level(rungs["untrained"].each, level)
    allowance = finding.effects.learned.value - (after.mean() - level)
    use = finding.use.each[network] if finding.use.each else finding.use
    return before, after[network], after[network] - before + allowance, use.effect.value


def _of_statistic(result: StatisticResult, network: int, turn: _Turn) -> tuple[float, ...]:
    before = result.starts[network] if result.starts else turn.level(result.twins, result.untrained)
    return before, result.each[network], result.each[network] - before


def _remarks(reports: Sequence[Report]) -> list[str]:
    """Scores of other kinds are refused. Other differences between the audits are only named."""
    for label in {label for report in reports for label in report.findings}:
        kinds = {report.findings[label].kind for report in reports if label in report.findings}
        if len(kinds) > 1:
            raise InputError(f"{label!r} is a {' and a '.join(sorted(kinds))} in two reports. Audit both with kinds=.")
    facts: dict[str, set[Any]] = {
        "number of steps": {report.setup.steps for report in reports},
        "number of scored steps": _scored_steps(reports),
        "smallest effect": {report.setup.smallest_effect for report in reports},
        "pooling": {report.setup.pool for report in reports},
        "use of a start": {report.setup.paired for report in reports},
        "probes": {
            frozenset(filter(None, (each.own_probe for each in report.findings.values()))) for report in reports
        },
        "version of the method": {report.setup.method_version for report in reports},
    }
    differing = [name for name, values in facts.items() if len(values) > 1]
    return [f"The audits differ in their {' and '.join(differing)}, which can change a score."] if differing else []


def _scored_steps(reports: Sequence[Report]) -> set[int]:
    """Their numbers, for the label on which the reports differ most. Another mask is what changes them."""
    by_label = defaultdict(set)
    for report in reports:
        for label, finding in report.findings.items():
            by_label[label].add(finding.steps)
    return max(by_label.values(), key=len, default=set())


def _frame(csv: str) -> pd.DataFrame:
    return pd.read_csv(io.StringIO(csv), keep_default_na=False, na_values=[""])
