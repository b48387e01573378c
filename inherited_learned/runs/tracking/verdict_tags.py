"""The verdicts of a run's audit as MLflow tags, by which the UI can filter."""

from typing import TYPE_CHECKING

from inherited_learned.runs.storage.audits import verdicts_of
from inherited_learned.runs.storage.folder import Results, RunFolder
from inherited_learned.runs.tracking.store import Store

if TYPE_CHECKING:
    from mlflow.entities import Run

ALL_VERDICTS = "verdicts"  # the tag that lists each different one
_FAMILIES = ("verdict.", "noisy_verdict.", "use_verdict.", "matched_verdict.", "statistic_verdict.")


def set_verdict_tags(store: Store, run: "Run", folder: RunFolder, results: Results) -> None:
    """Tag the run with these results' verdicts, in place of any earlier ones."""
    from mlflow.entities import RunTag

    tags = _tags_of(folder, results)
    for name in run.data.tags:
        if name.startswith(_FAMILIES) and name not in tags:
            store.client.delete_tag(run.info.run_id, name)
    store.client.log_batch(run.info.run_id, tags=[RunTag(name, value) for name, value in tags.items()])


def _tags_of(folder: RunFolder, results: Results) -> dict[str, str]:
    tags, words = {}, set()
    for audited, verdict in verdicts_of(folder, results).items():
        name = audited.stem.partition("/")[2]
        family = "statistic_verdict" if audited.is_statistic else "verdict"
        tags[f"{family}.{name}"] = verdict.word
        if verdict.under_noise:
            tags[f"noisy_verdict.{name}"] = verdict.under_noise
        if verdict.use:
            tags[f"use_verdict.{name}"] = verdict.use
        if verdict.against_matched and not audited.is_statistic:
            tags[f"matched_verdict.{name}"] = verdict.against_matched
        words.add(verdict.word)
    return tags | {ALL_VERDICTS: ", ".join(sorted(words)) or "none"}
