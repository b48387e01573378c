"""Read run folders into the table of results. It writes nothing."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from inherited_learned.components.component import TARGET
from inherited_learned.data.files import DamagedArrays, read_arrays
from inherited_learned.errors import InputError, describe
from inherited_learned.reports.records import DAMAGED, DONE, UNKNOWN, RunRecord
from inherited_learned.runs.config.identity import Analysis, training_identity
from inherited_learned.runs.config.settings import FILE_KEYS, LISTS, Settings
from inherited_learned.runs.storage.audits import verdicts_of
from inherited_learned.runs.storage.folder import AUDIT_PAGE, Manifest, Results, RunFolder
from inherited_learned.runs.storage.status import Status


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


def with_earlier_results(status: Status) -> Status:
    """A run that has finished once stays done, whatever becomes of a further analysis."""
    if status.phase == DONE or status.results is None or status.unreadable:
        return status
    cause = status.detail.partition("\n")[0]
    further = "a further analysis failed" if status.phase == "failed" else f"a further analysis is {status.phase}"
    return replace(status, phase=DONE, detail=f"{further}: {cause}" if cause else further)


def stored_analyses(found: Sequence[Status]) -> dict[RunFolder, list[Analysis]]:
    """For each finished run that has several analyses, those that can be read."""
    several: dict[RunFolder, list[Analysis]] = {}
    for status in found:
        paths = sorted(status.folder.path.glob("analyses/*/results.json")) if status.phase == DONE else []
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
    record = replace(record, settings=settings, changes=manifest.changes, created=manifest.created)
    if status.phase != DONE:
        return [record]
    record = replace(record, curves=status.curves, held_out_digest=cache(partial(_held_out_digest, folder)))
    wanted = [folder.results(analysis) for analysis in analyses] or [status.results]
    return [_with_results(record, folder, results) for results in wanted if results]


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
    if not folder.task_file.exists():  # as in a shared store; such a run is then pooled with no other
        return {"data.inputs": manifest.identity}
    from inherited_learned.envs.episode_dataset import digest_of
    from inherited_learned.runs.kinds import kind_in

    arrays, header = read_arrays(folder.task_file)
    if (kind := kind_in(header)) is None:
        return {"data.inputs": manifest.identity}
    digests.add(found := digest_of(kind.unpack(arrays, header).episodes))
    return {"data.inputs": found}


def _held_out_digest(folder: RunFolder) -> str:
    """Of who was held out and what they chose, whatever the network was shown."""
    try:
        arrays, _ = read_arrays(folder.task_file)
    except DamagedArrays:
        return ""
    if not {"groups", "actions", "offsets", "held_out"} <= arrays.keys():
        return ""
    lengths = np.diff(arrays["offsets"])
    held = np.repeat(arrays["held_out"], lengths)
    people = np.repeat(arrays["groups"].astype(str), lengths)[held]
    return hashlib.sha256(people.tobytes() + arrays["actions"][held].astype("<i8").tobytes()).hexdigest()


def _with_results(record: RunRecord, folder: RunFolder, results: Results) -> RunRecord:
    analysis, home = results.analysis, folder.analysis_folder(results.analysis)
    settings = {f"analysis.{key}": value for key, value in analysis.settings.items()} | _listed(analysis)
    settings |= {"analysis.level": analysis.level, "analysis.version": analysis.version}
    verdicts = verdicts_of(folder, results)
    if any(verdict.word == UNKNOWN for verdict in verdicts.values()) and not record.detail:
        record = replace(record, detail="its audit is missing or damaged, so its verdicts are unknown")
    last_epoch = {name: value for entry in record.curves[-1:] for name, value in entry.items() if name != "time"}
    return replace(
        record,
        settings={**record.settings, **settings},
        changes={**record.changes, **analysis.changes},
        metrics=last_epoch | results.metrics,
        verdicts=verdicts,
        audit_page=home / AUDIT_PAGE if verdicts and (home / AUDIT_PAGE).exists() else None,
        analysis=analysis.identity,
        load_arrays=partial(_arrays, home / "arrays.npz"),
    )


def _listed(analysis: Analysis) -> Settings:
    """Each of its lists of components, such as `analysis.steps`, as their names; and then their own keys."""
    found: Settings = {}
    for key in LISTS:
        own = getattr(analysis, key.removeprefix("analysis."))
        names = sorted(name.removeprefix(f"{key}.") for name in own if name.rpartition(".")[0] == key)
        found |= {key: ",".join(names) or None, **own}
    return found


def _arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        return read_arrays(path)[0]
    except DamagedArrays:
        return {}  # the figures that need them are then reported as missing


def _one_path_a_data_set(records: list[RunRecord]) -> list[RunRecord]:
    """A file that has moved holds the same data, so its runs all get the first one's path."""
    first: dict[tuple, Settings] = {}
    named = []
    for record in records:
        data = tuple(record.settings.get(key) for key in ("env", "data.source", "data.digest"))
        paths = first.setdefault(data, {key: record.settings[key] for key in FILE_KEYS if key in record.settings})
        named.append(replace(record, settings={**record.settings, **paths}))
    return named
