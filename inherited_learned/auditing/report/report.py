"""The result of an audit, and the forms in which it can be kept."""

import json
import math
import os
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from inherited_learned.auditing.report import text as audit_text
from inherited_learned.auditing.report.lesions import lesion_name, use_of
from inherited_learned.auditing.report.methods import methods
from inherited_learned.auditing.report.records import Estimate, Finding, Results
from inherited_learned.auditing.report.terminal import terminal_text
from inherited_learned.data.files import write_bytes
from inherited_learned.data.spreadsheets import csv_text
from inherited_learned.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

FORMATS = (".html", ".csv", ".json")
_COLUMNS = ("label", "verdict", "provisional", "section", "name", "value", "low", "high")


class Report(Results):
    """What an audit found. Print it, save it as a page, or read its `verdicts`."""

    @property
    def verdicts(self) -> dict[str, str]:
        """By label: `inherited`, `learned`, `both`, `reduced`, `absent` or `inconclusive`."""
        return {label: finding.verdict for label, finding in self.findings.items()}

    @property
    def uses(self) -> dict[str, str]:
        """By label: one sentence on whether the network uses it."""
        return {label: use_of(finding, self.lesions, self.setup) for label, finding in self.findings.items()}

    @property
    def methods(self) -> str:
        """A paragraph for a manuscript."""
        return methods(self.setup, list(self.findings.values()), self.lesions)

    def __repr__(self) -> str:
        return terminal_text(self.setup, list(self.findings.values()), self.lesions, self.notes)

    def _repr_html_(self) -> str:
        from inherited_learned.auditing.report.page import page

        return page(self, whole=False)

    def to_html(self) -> str:
        """One page that needs no other file, and runs no script."""
        from inherited_learned.auditing.report.page import page

        return page(self, whole=True)

    def to_frame(self) -> "pd.DataFrame":
        """One row a number, with its interval where it has one."""
        import pandas as pd

        return pd.DataFrame(list(self._rows()), columns=list(_COLUMNS))

    def to_csv(self) -> str:
        """The rows of `to_frame`."""
        rows = ([None if isinstance(v, float) and math.isnan(v) else v for v in row] for row in self._rows())
        return csv_text([_COLUMNS, *rows])

    def to_json(self) -> str:
        """Everything but the points of the scatter plots. An undefined number is null."""
        findings = {}
        for label, finding in self.findings.items():
            words = {"sentence": audit_text.sentence(finding), "caveats": audit_text.caveats(finding, self.setup)}
            findings[label] = words | asdict(replace(finding, scatter=None))
            del findings[label]["scatter"]
        content = {
            "verdicts": self.verdicts,
            "uses": self.uses,
            "findings": findings,
            "readout": {name: asdict(rung) for name, rung in self.readout.items()},
            "lesions": [asdict(lesion) for lesion in self.lesions],
            "notes": self.notes,
            "methods": self.methods,
            "setup": asdict(self.setup),
        }
        return json.dumps(json.loads(json.dumps(content), parse_constant=lambda _: None), indent=1, ensure_ascii=False)

    def metrics(self) -> dict[str, float]:
        """Flat numbers for a tracker: `<label>/<rung>`, and `<label>/inherited` and `/learned` with their intervals.

        `<label>/untrained` is what the verdict compares with. Given a start, that is its score, and `/twins` theirs.
        """
        flat: dict[str, float] = {}
        for label, finding in self.findings.items():
            scores = {name: rung.score.value for name, rung in finding.rungs.items() if name != "chance"}
            if self.setup.paired:
                scores["twins"] = scores["untrained"]
                scores |= {
                    f"untrained{end}": scores[f"start{end}"] for end in ("", "_noisy") if f"start{end}" in scores
                }
            flat |= {f"{label}/{name}": score for name, score in scores.items()}
            for name, part in (("inherited", finding.effects.inherited), ("learned", finding.effects.learned)):
                ends = {f"{label}/{name}_low": part.low, f"{label}/{name}_high": part.high}
                flat |= {f"{label}/{name}": part.value, **ends}
        return {name: value for name, value in flat.items() if not math.isnan(value)}

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write `.html`, `.csv` or `.json`, as the name ends."""
        target = checked_path(path)
        text = {".html": self.to_html, ".csv": self.to_csv, ".json": self.to_json}[target.suffix.lower()]()
        write_bytes(target, text.encode())
        return target

    def _rows(self) -> Iterator[tuple[Any, ...]]:
        for label, finding in self.findings.items():
            for section, name, value in _numbers(finding):
                yield label, finding.verdict, bool(finding.provisional), section, name, *_ends(value)
        for name, rung in self.readout.items():
            yield "", "", False, "action_bits", name, *_ends(rung.bits)
        for lesion in self.lesions:
            name = lesion_name(lesion, self.setup)
            parts: dict[str, Estimate | float] = {
                "change": lesion.change,
                "controls": float(np.mean(lesion.controls)),
                "excess": lesion.excess,
            }
            parts["variance_share"] = lesion.variance_share
            erased = {"remaining": lesion.remaining, "beyond_rest": lesion.beyond_rest}
            parts |= {part: value for part, value in erased.items() if value is not None}
            for part, value in parts.items():
                yield "", "", False, f"lesion_{part}", name, *_ends(value)


def checked_path(path: str | os.PathLike[str]) -> Path:
    """A place to save a report, whose ending says in which form."""
    target = Path(path).expanduser()
    if target.suffix.lower() not in FORMATS:
        raise InputError(f"Cannot tell what to write to {target}: end its name in {', '.join(FORMATS)}.")
    return target


def _ends(value: Any) -> tuple[float, float, float]:
    return (value.value, value.low, value.high) if isinstance(value, Estimate) else (float(value), math.nan, math.nan)


def _numbers(finding: Finding) -> Iterator[tuple[str, str, Estimate | float]]:
    for suffix, effects in (
        ("", finding.effects),
        ("_noisy", finding.noisy),
        ("_against_twins", finding.against_twins),
    ):
        if effects is not None:
            yield "effect", f"inherited{suffix}", effects.inherited
            yield "effect", f"learned{suffix}", effects.learned
            if effects.share is not None:
                yield "effect", f"inherited_share{suffix}", effects.share
    yield from (("stretch", f"steps {each.first} to {each.last}", each.gain) for each in finding.stretches)
    yield from (("conditional", name, gain) for name, gain in finding.conditional.items())
    yield from (("score", name, rung.score) for name, rung in finding.rungs.items())
    for measure in ("bits", "accuracy") if finding.classes else ():
        yield from ((measure, name, getattr(rung, measure)) for name, rung in finding.rungs.items())
    for stage, shapes in finding.shapes.items():
        table = np.mean([(*shape.components, shape.rsa, shape.partial_rsa) for shape in shapes], axis=0)
        names = [*(f"pc{k + 1}" for k in range(len(table) - 2)), "rsa", "partial_rsa"]
        yield from ((name, stage, value) for name, value in zip(names, table.tolist(), strict=True))
