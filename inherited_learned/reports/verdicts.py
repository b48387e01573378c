"""An audit's verdicts as the table of results has them."""

from typing import Any

from inherited_learned.analysis.findings import metric_words
from inherited_learned.reports.records import Audited, Verdict

MATCHED = "matched"  # the baseline's name in the JSON


def verdicts_in(audit: dict[str, Any]) -> dict[Audited, Verdict]:
    """Of each label, and then of each statistic, from a report's JSON."""
    return _labels(audit) | _statistics(audit["statistics"])


def _labels(audit: dict[str, Any]) -> dict[Audited, Verdict]:
    found, findings = {}, audit["findings"]
    is_unskilled = not all(skill["has_learned"] for skill in audit["skills"])
    for name, word in metric_words(findings).items():
        finding = findings[name]
        verdict = finding["effects"]["verdict"]
        noisy = (finding["noisy"] or finding["effects"])["verdict"]
        under_noise, use = "" if noisy == verdict else noisy, finding["use"]["verdict"]
        found[Audited(name, f"audit/{word}")] = Verdict(
            _marked(verdict, finding), under_noise, use, is_unskilled, _matched(verdict, finding)
        )
    return found


def _statistics(results: dict[str, Any]) -> dict[Audited, Verdict]:
    found = {}
    for name, word in metric_words(results).items():
        audited = Audited(name, f"statistic/{word}", is_statistic=True)
        result, verdict = results[name], results[name]["verdict"]
        found[audited] = Verdict(_marked(verdict, result), against_matched=_matched(verdict, result))
    return found


def _marked(verdict: str, entry: dict[str, Any]) -> str:
    return f"{verdict}?" if entry["provisional"] else verdict


def _matched(verdict: str, entry: dict[str, Any]) -> str:
    is_credited = verdict in ("learned", "both", "higher", "lower")
    return entry["against"][MATCHED]["verdict"] if is_credited and MATCHED in entry["against"] else ""
