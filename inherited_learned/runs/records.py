"""Read run folders into the records that summaries and data frames are made of. It writes nothing."""

import html
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from inherited_learned.components.component import TARGET
from inherited_learned.errors import InputError, describe
from inherited_learned.reports.summary.records import Audited, RunRecord
from inherited_learned.runs.config.identity import Analysis, training_identity
from inherited_learned.runs.config.settings import FILE_KEYS, LISTS, Settings
from inherited_learned.runs.storage.folder import AUDIT_PAGE, Manifest, Results, RunFolder
from inherited_learned.runs.storage.stages import metric_words
from inherited_learned.runs.storage.status import Status

DAMAGED = "damaged"  # the state of a run whose records cannot be read
UNKNOWN = "unknown"  # the verdict of a label whose audit page is missing or damaged
_HEADING = re.compile(rb'<span class="(label|statistic)">([^<]*)</span>\s*<span class="verdict \w+">(\w+\??)</span>')
_SCORE = re.compile(r"(audit|statistic)/(.+)/trained")


def records_of(found: Sequence[Status], analyses: Mapping[RunFolder, Sequence[Analysis]] = {}) -> list[RunRecord]:
    """A record for each of a run's `analyses`, or else for the one last asked for. No damaged run stops the others."""
    records: list[RunRecord] = []
    digests: set[str] = set()
    for status in found:
        try:
            records += _records(status, analyses.get(status.folder, ()), digests)
        except (InputError, OSError) as error:
            records.append(RunRecord(status.name, status.folder.path, DAMAGED, describe(error)))
    return _one_path_a_data_set(records)


def stored_analyses(found: Sequence[Status]) -> dict[RunFolder, list[Analysis]]:
    """For each finished run that has several analyses, those that can be read."""
    several: dict[RunFolder, list[Analysis]] = {}
    for status in found:
        paths = sorted(status.folder.path.glob("analyses/*/results.json")) if status.phase == "done" else []
        for path in paths if len(paths) > 1 else ():
            with suppress(InputError, OSError, KeyError, TypeError):
                several.setdefault(status.folder, []).append(Analysis(**status.folder.read(path)["analysis"]))
    return several


def _records(status: Status, analyses: Sequence[Analysis], digests: set[str]) -> list[RunRecord]:
    folder, manifest = status.folder, status.manifest
    record = RunRecord(status.name, folder.path, DAMAGED if status.unreadable else status.phase, status.detail)
    if manifest is None:
        return [record]
    facts = {
        "data.source": manifest.data_source,
        "data.digest": manifest.data_digest,
        "training.version": manifest.training_version,
    }
    settings = manifest.params | facts | _own_inputs(folder, manifest, digests)
    record = replace(record, settings=settings, changed=frozenset(manifest.changes))
    if status.phase != "done":
        return [record]
    wanted = [folder.results(analysis) for analysis in analyses] or [status.results]
    return [_with_results(replace(record, curves=status.curves), folder, results) for results in wanted if results]


def _own_inputs(folder: RunFolder, manifest: Manifest, digests: set[str]) -> Settings:
    """A user's maze or encoding may read files, and then give other inputs for the same settings and behaviour.

    Their digest is in the run's identity alone. `digests` holds those met so far, which spares reading most tasks.
    """
    params, digest = manifest.params, manifest.data_digest
    is_own = any(f"{group}.{TARGET}" in params for group in ("env", "encoding"))
    if not is_own or manifest.identity == training_identity(params, digest + digest):
        return {}
    for known in digests:
        if manifest.identity == training_identity(params, digest + known):
            return {"data.inputs": known}
    from inherited_learned.envs.episode_task import digest_of
    from inherited_learned.envs.task import read_task

    digests.add(found := digest_of(read_task(folder.task_file).episodes))
    return {"data.inputs": found}


def _with_results(record: RunRecord, folder: RunFolder, results: Results) -> RunRecord:
    analysis = results.analysis
    settings = {f"analysis.{key}": value for key, value in analysis.settings.items()} | _listed(analysis)
    settings |= {"analysis.level": analysis.level, "analysis.version": analysis.version}
    page = folder.analysis_folder(analysis) / AUDIT_PAGE
    verdicts = _verdicts(page, results.metrics)
    if UNKNOWN in verdicts.values() and not record.detail:
        record = replace(record, detail=f"its {AUDIT_PAGE} is missing or damaged, so its verdicts are unknown")
    return replace(
        record,
        settings={**record.settings, **settings},
        changed=record.changed | analysis.changes.keys() | {key for key in LISTS if settings[key]},
        metrics=results.metrics,
        verdicts=verdicts,
        audit_page=page if set(verdicts.values()) - {UNKNOWN} else None,
    )


def _listed(analysis: Analysis) -> Settings:
    """Each of its lists of components, such as `analysis.steps`, as their names; and then their own keys."""
    found: Settings = {}
    for key in LISTS:
        own = getattr(analysis, key.removeprefix("analysis."))
        names = sorted(name.removeprefix(f"{key}.") for name in own if name.rpartition(".")[0] == key)
        found |= {key: ",".join(names) or None, **own}
    return found


def _verdicts(page: Path, metrics: Collection[str]) -> dict[Audited, str]:
    """As the run's own audit gave them. Its page is where the folders of every release have them."""
    scored = [match.groups() for name in metrics if "/trained" in name and (match := _SCORE.fullmatch(name))]
    headings, found = _headings(page), {}
    for kind, prefix in (("label", "audit"), ("statistic", "statistic")):
        words = [word for each, word in scored if each == prefix]
        said = {html.unescape(name): verdict for each, name, verdict in headings if each == kind}
        said = said or dict.fromkeys(words, UNKNOWN)
        for name, word in metric_words(said).items():
            # A metric has a plain word for a name with odd signs, or in older folders the name itself.
            stem = f"{prefix}/{name if name in words and word not in words else word}"
            found[Audited(name, stem, kind == "statistic")] = said[name]
    return found


def _headings(page: Path) -> list[list[str]]:
    """The kind, name and verdict of each. A page that is lost or cut short has none."""
    try:
        content = page.read_bytes()  # most of it is images, which are not worth decoding
    except OSError:
        return []
    found = _HEADING.findall(content) if b"</html>" in content[-20:] else []
    return [[part.decode(errors="replace") for part in heading] for heading in found]


def _one_path_a_data_set(records: list[RunRecord]) -> list[RunRecord]:
    """A file that has moved holds the same data, so its runs all get the first one's path."""
    first: dict[tuple, Settings] = {}
    named = []
    for record in records:
        data = tuple(record.settings.get(key) for key in ("env", "data.source", "data.digest"))
        paths = first.setdefault(data, {key: record.settings[key] for key in FILE_KEYS if key in record.settings})
        named.append(replace(record, settings={**record.settings, **paths}))
    return named
