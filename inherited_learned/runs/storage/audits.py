"""The verdicts of a run's audit, from the JSON that its folder keeps."""

from typing import Any

from inherited_learned.errors import InputError
from inherited_learned.reports.records import Audited, Verdict
from inherited_learned.runs.storage.checking import read_json
from inherited_learned.runs.storage.folder import AUDIT_PAGE, AUDIT_RECORD, Results, RunFolder
from inherited_learned.runs.storage.migrations import verdicts_on_page
from inherited_learned.runs.storage.stages import metric_words

MATCHED = "matched"  # the baseline's name in the file


def verdicts_of(folder: RunFolder, results: Results) -> dict[Audited, Verdict]:
    """Of each label, and then of each statistic. There are none if the analysis had no audit."""
    home = folder.analysis_folder(results.analysis)
    try:
        if audit := read_json(home / AUDIT_RECORD, dict):
            return _labels(audit) | _statistics(audit["statistics"])
    except (InputError, KeyError, TypeError):
        pass  # the damage is reported with the run's status
    return verdicts_on_page(home / AUDIT_PAGE, results.metrics)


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
