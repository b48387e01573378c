"""All that it takes to read what earlier releases stored. No result of theirs is ever rewritten.

Format 1 differs from today's in three ways:

- It named a user's component by a digest of its modules' very bytes, and by nothing of the files that its keys name.
  A command that asks for the same code is given that name again, so its runs are found, and new seeds pool with them.
- It kept an audit only as a page, from which the verdicts are read.
- It kept an audit that had failed as a finished step with nothing in it.
"""

import hashlib
import html
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from inherited_learned.analysis.findings import metric_words
from inherited_learned.components.component import Component
from inherited_learned.components.digests import DIGITS, code_digest
from inherited_learned.data.files import DamagedArrays, read_arrays
from inherited_learned.errors import InputError
from inherited_learned.reports.records import UNKNOWN, Audited, Verdict
from inherited_learned.runs.config.identity import Analysis, fingerprint, own_components
from inherited_learned.runs.config.settings import Settings
from inherited_learned.runs.storage.folder import AUDIT_PAGE, RunFolder, run_folders

_ADOPTED = "adopted.json"  # today's digests of the code and files that go by old names, from when they were first met
_HEADING = re.compile(r'<span class="(label|statistic)">([^<]*)</span>\s*<span class="verdict \w+">(\w+\??)</span>')
_SUMMARY = re.compile(r'<p class="sentence">.*?</p>\s*<ul class="small">(.*?)</ul>', re.DOTALL)
_UNDER_NOISE = re.compile(r"With read-out noise the verdict is &#39;(\w+)")
_SCORE = re.compile(r"(audit|statistic)/(.+)/trained")

Adopted = dict[str, str]


class _Stored(NamedTuple):
    """A user's component, as one run names it."""

    component: Component
    folder: RunFolder
    seed: int


@dataclass(eq=False)
class EarlierNames:
    """The names that the runs of one output folder have for a user's components."""

    output_dir: Path
    notices: list[str] = field(default_factory=list)  # for the user, on what had to be taken on trust

    def applied_to(self, settings: Settings) -> tuple[Settings, Adopted]:
        """The settings with each component under its stored name, and what `record_adoption` is to keep of that."""
        adopted: Adopted = {}
        for present in own_components(settings):
            # A run of the same seed has the first say, in case folders of both formats were put together.
            stored = sorted(self._stored.get(present.target, []), key=lambda each: each.seed != settings["seed"])
            named = replace(present, source=self._name_of_code(present, stored))
            if named.source != present.source:
                adopted[str(named.source)] = str(present.source)
            if named.reads and self._files_go_unnamed(named, stored):
                adopted[_files_key(named)] = named.reads
                named = replace(named, reads=None)
            if named != present:
                dropped = present.settings().keys() - named.settings().keys()
                settings = {key: value for key, value in (settings | named.settings()).items() if key not in dropped}
        return settings, adopted

    def _name_of_code(self, present: Component, stored: list[_Stored]) -> str | None:
        judged = set()
        for old, folder, _ in stored:
            if old.source in judged:
                continue
            if old.source == present.source or _has_same_code(old, folder, present, self._adopted):
                return old.source
            judged.add(old.source)
        return present.source

    def _files_go_unnamed(self, named: Component, stored: list[_Stored]) -> bool:
        """Whether there are runs that read these files and hold no digest of them, and the files have stayed since."""
        if not _is_of_format_1(named):
            return False
        naming = _naming_files(named).items()
        alike = (old for old, _, _ in stored if old.source == named.source and naming <= old.options.items())
        if all(old.reads for old in alike):
            return False
        if _files_key(named) in self._adopted:
            return self._adopted[_files_key(named)] == named.reads
        texts = dict.fromkeys(name.partition(": ")[0] for name in named.files())
        redo = "remove their analyses/ folders" if named.key.startswith("analysis.") else "add force=true"
        self.notices.append(
            f"Note: the stored runs with {named.title} hold no hash of {', '.join(texts)}. Running this command takes "
            f"it, so that any later change is noticed. If there was one since they were made, {redo}."
        )
        return True

    @cached_property
    def _stored(self) -> dict[str, list[_Stored]]:
        """By target. Each seed lists a component once, which keeps a large sweep quick."""
        found: dict[str, list[_Stored]] = {}
        seen = set()
        for folder in run_folders(self.output_dir):
            with suppress(InputError):  # a damaged run is reported where it is used
                for each in _components_in(folder):
                    if (key := (each.seed, fingerprint(each.component.settings()))) not in seen:
                        seen.add(key)
                        found.setdefault(each.component.target, []).append(each)
        return found

    @cached_property
    def _adopted(self) -> Adopted:
        return {key: digest for folder in run_folders(self.output_dir) for key, digest in _adopted(folder).items()}


def record_adoption(folder: RunFolder, adopted: Mapping[str, str]) -> None:
    """Keep what the old names now stand for, so that a later change to the code or to a file is noticed."""
    earlier = _adopted(folder)
    if adopted.keys() - earlier.keys():
        folder.write(_ADOPTED, {**adopted, **earlier})


def is_as_stored(stored: Component, folder: RunFolder) -> bool:
    """Whether a component that this run names still has the code and the files that it had, as far as is known."""
    if not folder.exists():  # it is only being tried
        return True
    present, adopted = stored.identified(), _adopted(folder)
    if stored.source != present.source and not _has_same_code(stored, folder, present, adopted):
        return False
    reads = stored.reads or adopted.get(_files_key(stored))
    return reads is None or reads == present.reads


def audit_had_failed(folder: RunFolder, analysis: Analysis) -> bool:
    """Whether the failure of this analysis's audit was kept as if it were a result."""
    if not analysis.reaches("full") or (folder.analysis_folder(analysis) / AUDIT_PAGE).exists():
        return False
    with suppress(DamagedArrays):
        return not read_arrays(folder.step_file(analysis, analysis.audit_step))[0]
    return False


def discard_failed_audit(folder: RunFolder, analysis: Analysis) -> None:
    """So that it is tried again."""
    if audit_had_failed(folder, analysis):
        folder.step_file(analysis, analysis.audit_step).unlink()


def verdicts_on_page(page: Path, metrics: Collection[str]) -> dict[Audited, Verdict]:
    """Those of an audit that has no JSON. If the page is lost too, what has a score among `metrics` is `unknown`."""
    text = ""
    with suppress(OSError):
        text = page.read_text(encoding="utf-8", errors="replace")
    headings = _HEADING.findall(text) if "</html>" in text else []
    under_noise = [next(iter(_UNDER_NOISE.findall(caveats)), "") for caveats in _SUMMARY.findall(text)]
    scored = [match.groups() for name in metrics if (match := _SCORE.fullmatch(name))]
    found = {}
    for kind, prefix in (("label", "audit"), ("statistic", "statistic")):
        words = [word for each, word in scored if each == prefix]
        said = {html.unescape(name): verdict for each, name, verdict in headings if each == kind}
        said = said or dict.fromkeys(words, UNKNOWN)
        for name, word in metric_words(said).items():
            # A metric has a plain word for a name with odd signs, or in the oldest folders the name itself.
            stem = f"{prefix}/{name if name in words and word not in words else word}"
            noisy = under_noise.pop(0) if kind == "label" and under_noise else ""
            found[Audited(name, stem, kind == "statistic")] = Verdict(said[name], noisy)
    return found


def _components_in(folder: RunFolder) -> Iterator[_Stored]:
    params = folder.manifest().params
    yield from (_Stored(component, folder, params["seed"]) for component in own_components(params))
    for path in folder.path.glob("analyses/*/results.json"):
        if results := folder.results_in(path.parent.name):
            for component in own_components(results.analysis.components):
                yield _Stored(component, folder, params["seed"])


def _adopted(folder: RunFolder) -> Adopted:
    with suppress(InputError):
        return folder.read(_ADOPTED, Adopted) or {}
    return {}


def _is_of_format_1(component: Component) -> bool:
    """Its digests were shorter. Code from an installed library has none in either format."""
    return len(component.source or "") != DIGITS


def _has_same_code(old: Component, folder: RunFolder, present: Component, adopted: Adopted) -> bool:
    """Either today's bytes give the old digest, or the run's own copy of the modules does, and means the same."""
    if old.source is None or not _is_of_format_1(old):
        return False
    if old.source in adopted:
        return adopted[old.source] == present.source
    code = present.code(by_calls=False)
    if old.source == _old_digest(code):
        return True
    try:
        kept = {module: folder.source_file(module).read_bytes() for module in code}
    except OSError:
        return False
    return old.source == _old_digest(kept) and code_digest(kept) == code_digest(code)


def _old_digest(code: Mapping[str, bytes]) -> str:
    return hashlib.sha256(repr(sorted(code.items())).encode()).hexdigest()[:12]


def _naming_files(component: Component) -> Settings:
    """Those of its options that name files."""
    return {
        key: value for key, value in component.options.items() if component.with_options({key: value}).given_files()
    }


def _files_key(component: Component) -> str:
    return fingerprint([component.target, component.source, _naming_files(component)])
