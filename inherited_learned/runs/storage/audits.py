"""The verdicts of a run's audit, from the JSON that its folder keeps."""

from inherited_learned.errors import InputError
from inherited_learned.reports.records import Audited, Verdict
from inherited_learned.reports.verdicts import verdicts_in
from inherited_learned.runs.storage.checking import read_json
from inherited_learned.runs.storage.folder import AUDIT_PAGE, AUDIT_RECORD, Results, RunFolder
from inherited_learned.runs.storage.migrations import verdicts_on_page


def verdicts_of(folder: RunFolder, results: Results) -> dict[Audited, Verdict]:
    """Of each label, and then of each statistic. There are none if the analysis had no audit."""
    home = folder.analysis_folder(results.analysis)
    try:
        if audit := read_json(home / AUDIT_RECORD, dict):
            return verdicts_in(audit)
    except (InputError, KeyError, TypeError):
        pass  # the damage is reported with the run's status
    return verdicts_on_page(home / AUDIT_PAGE, results.metrics)
