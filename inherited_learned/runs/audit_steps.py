"""A run's audit as steps of its analysis, and as what those leave in its folder."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from inherited_learned.analysis.findings import Findings, metric_words, prefixed
from inherited_learned.auditing.cache import Cache
from inherited_learned.auditing.engine import Audit
from inherited_learned.auditing.measures.decoding.decoding import Decoding
from inherited_learned.auditing.report.report import Report
from inherited_learned.auditing.report.statistics import statistic_metrics
from inherited_learned.auditing.report.stored import json_text
from inherited_learned.runs.config.identity import Analysis, statistics_in
from inherited_learned.runs.config.statistics import build_statistic
from inherited_learned.runs.storage.folder import AUDIT_PAGE, AUDIT_RECORD
from inherited_learned.runs.storage.stages import Stage
from inherited_learned.runs.task import Task


def cache_of(task: Task, analysis: Analysis | None, *, writable: bool) -> Cache:
    """The probes that the run has stored. Analyses that differ only in their statistics share them."""
    if analysis is None:
        return Cache()
    return Cache(task.folder.analysis_folder(replace(analysis, statistics={})) / "probes", writable=writable)


def statistics_of(task: Task, analysis: Analysis | None) -> dict[str, Any]:
    """Those that the analysis names, by name."""
    listed = statistics_in(analysis.statistics) if analysis else []
    return {each.name: build_statistic(task.trusted(each)) for each in listed}


def audit_steps(engine: Audit, analysis: Analysis) -> dict[str, Stage]:
    """A step for each network's probes, so that an interruption loses little, and then the report."""

    def fit(rung: str, number: int) -> Findings:
        traced = engine.traced(rung, number)
        for measure in engine.measures.values():
            if isinstance(measure, Decoding) and measure.applies_to(traced) and not traced.failure():
                measure.read(traced)
        return Findings({})

    found: dict[str, Stage] = {}
    for each in engine.every_network() if engine.plan.targets else ():
        found[f"probes-{each.baseline}-{each.number}"] = partial(fit, each.baseline, each.number)
    return found | {analysis.audit_step: partial(audit_step, engine.report)}


def audit_step(audited: Callable[[], Report]) -> Findings:
    """The report's metrics, with its page and its JSON."""
    report = audited()
    words = metric_words(report.findings)  # a user's label may hold signs that MLflow refuses
    findings = {words[label]: finding for label, finding in report.findings.items()}
    metrics = prefixed("audit", replace(report, findings=findings, statistics={}).metrics())
    words = metric_words(report.statistics)
    metrics |= statistic_metrics({words[name]: result for name, result in report.statistics.items()})
    texts = {AUDIT_PAGE: report.to_html(), AUDIT_RECORD: json_text(report.content())}  # the page alone has single steps
    return Findings(metrics, {name: np.frombuffer(text.encode(), dtype=np.uint8) for name, text in texts.items()})
