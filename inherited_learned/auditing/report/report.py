"""The result of an audit."""

import math
import os
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from inherited_learned.auditing.contrast import Estimate
from inherited_learned.auditing.report import text as audit_text
from inherited_learned.auditing.report.forms import Saveable
from inherited_learned.auditing.report.lesions import lesion_name
from inherited_learned.auditing.report.methods import methods
from inherited_learned.auditing.report.records import Finding, Results, Use, as_in_tables
from inherited_learned.auditing.report.statistics import statistic_content, statistic_metrics, statistic_rows
from inherited_learned.auditing.report.stored import json_text, report_file, report_from
from inherited_learned.auditing.report.terminal import terminal_text
from inherited_learned.auditing.report.uses import use_of
from inherited_learned.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_COLUMNS = ("label", "verdict", "provisional", "section", "name", "value", "low", "high")


class Report(Results, Saveable):
    """What an audit found. Print it, save it as a page, or read its `verdicts`.

    Attributes:
        findings: by label, a `Finding` with all its numbers.
        statistics: by name, a `StatisticResult`.
        measures: likewise, of the user's own measures.
        lesions: a `LesionEffect` for each lesion.
        skills: a `Skill` for each trained network whose task is known, which says whether it has learned that.
        readout: by rung, how well the actions are decoded from it; empty if there are none.
        notes: what qualifies the whole audit.
        setup: what was audited and how.

    Examples:
        >>> report = il.audit(model, episodes, start=start, untrained=Network, labels=["position"])
        >>> report.findings["position"].effects.learned.low > 0.05
        True
        >>> report.save("audit.html").name
        'audit.html'
    """

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The report that `save` wrote to a `.json` file, or that a run keeps as `audit.json`.

        Examples:
            >>> report = il.audit(model, episodes, untrained=Network, labels=["position"])
            >>> il.Report.load(report.save("audit.json")).verdicts == report.verdicts
            True
        """
        with report_file(path) as content:
            if "reports" in content:
                raise InputError(f"{path} holds several layers or checkpoints. Open it with il.ReportGrid.load.")
            return report_from(cls, content)

    @property
    def verdicts(self) -> dict[str, str]:
        """By label: `inherited`, `learned`, `both`, `reduced`, `absent` or `inconclusive`."""
        return {label: finding.verdict for label, finding in self.findings.items()}

    @property
    def uses(self) -> dict[str, str]:
        """By label: whether the network uses it, in words. A finding's `use` has the verdict and the numbers."""
        return {label: use_of(finding, self.setup) for label, finding in self.findings.items()}

    @property
    def methods(self) -> str:
        """A paragraph for a manuscript."""
        return methods(self)

    def plot(
        self,
        label: str,
        kind: str = "ladder",
        *,
        network: str = "trained",
        ax: "Axes | None" = None,
        save: str | os.PathLike[str] | None = None,
    ) -> "Axes":
        """Draw one of the page's figures, and return its axes.

        Args:
            label: a label's name, or for a ladder a statistic's.
            kind: `"ladder"`, `"time"`, `"states"` or `"across_time"`.
            network: for the last two, `"trained"` or `"untrained"`.
            ax: the Matplotlib axes to draw on; by default those of a new figure.
            save: a `.pdf`, `.svg` or `.png` file for the axes' whole figure, with the fonts that journals ask for.

        Examples:
            >>> report = il.audit(model, episodes, untrained=Network, labels=["position"])
            >>> report.plot("position", save="ladder.pdf").get_xlabel()
            'variance explained (R²)'
        """
        from inherited_learned.auditing.report.figures.common import drawn
        from inherited_learned.auditing.report.figures.plotting import of_report

        return drawn(of_report(self, label, kind, network), ax, save)

    def __repr__(self) -> str:
        return terminal_text(self)

    def to_frame(self) -> "pd.DataFrame":
        """One row a number, with its interval where it has one. `untrained` and `twins` are as in `metrics`.

        In the section `use`, the `verdict` is on whether the label is used.
        """
        import pandas as pd

        return pd.DataFrame(list(self._rows()), columns=list(_COLUMNS))

    def to_json(self) -> str:
        """Everything but the probes and the labels' directions. An undefined number is null."""
        scatters = {label: asdict(each.scatter) for label, each in self.findings.items() if each.scatter}
        return json_text(self.content() | ({"scatter": scatters} if scatters else {}))

    def content(self) -> dict[str, Any]:
        """What `to_json` writes, apart from the points of the scatter plots: each record, with its words."""
        findings = {}
        for label, finding in self.findings.items():
            words = {"sentence": audit_text.sentence(finding), "caveats": audit_text.caveats(finding, self.setup)}
            findings[label] = words | asdict(replace(finding, scatter=None, probes=(), use=_storable(finding.use)))
            del findings[label]["scatter"], findings[label]["probes"]
        return {
            "verdicts": self.verdicts,
            "uses": self.uses,
            "findings": findings,
            "statistics": statistic_content(self.statistics),
            "measures": statistic_content(self.measures),
            "readout": {name: asdict(rung) for name, rung in self.readout.items()},
            "lesions": [asdict(lesion) for lesion in self.lesions],
            "skills": [asdict(skill) | {"has_learned": skill.has_learned} for skill in self.skills],
            "notes": self.notes,
            "methods": self.methods,
            "setup": asdict(self.setup),
        }

    def metrics(self) -> dict[str, float]:
        """Flat numbers for a tracker: `<label>/<rung>`, and `<label>/inherited` and `/learned` with their intervals.

        `<label>/untrained` is what the verdict compares with. Given a start, that is its score, and `/twins` theirs.
        `<label>/use` is the effect of its swap. A statistic's are `statistic/<name>/trained`, `/untrained` and
        `/difference`, among others, and a measure's begin with `measure/`.
        """
        numbers = ((label, *each) for label, finding in self.findings.items() for each in finding.numbers().items())
        labels = {f"{label}/{name}": value for label, name, value in numbers if not math.isnan(value)}
        return labels | statistic_metrics(self.statistics) | statistic_metrics(self.measures, "measure")

    def _page(self, *, whole: bool) -> str:
        from inherited_learned.auditing.report.page import page

        return page(self, whole=whole)

    def _rows(self) -> Iterator[tuple[Any, ...]]:
        for label, finding in self.findings.items():
            for section, name, value in _numbers(finding):
                yield label, finding.verdict, bool(finding.provisional), section, name, *_ends(value)
            if self.setup.swaps:
                for name, value in (("effect", finding.use.effect), ("score_change", finding.use.score_change)):
                    yield label, finding.use.verdict, False, "use", name, *_ends(value)
        yield from statistic_rows(self.statistics)
        yield from statistic_rows(self.measures, "measure")
        for name, rung in as_in_tables(self.readout).items():
            yield "", "", False, "action_bits", name, *_ends(rung.bits)
        for lesion in self.lesions:
            name = lesion_name(lesion, self.setup)
            parts: dict[str, Estimate | float] = {
                "change": lesion.change,
                "controls": float(np.mean(lesion.controls)),
                "excess": lesion.excess,
            }
            parts["variance_share"] = lesion.variance_share
            parts |= {"remaining": lesion.remaining} if lesion.remaining else {}
            for part, value in parts.items():
                yield "", "", False, f"lesion_{part}", name, *_ends(value)


def _storable(use: Use) -> Use:
    return replace(use, directions=None, each=tuple(map(_storable, use.each)))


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
    yield from (("effect", f"learned_{name}", part.gain) for name, part in finding.parts.items())
    yield from (("share", *each) for each in (vars(finding.shares).items() if finding.shares else ()))
    yield from (("stretch", f"steps {each.first} to {each.last}", each.gain) for each in finding.stretches)
    yield from (("conditional", name, gain) for name, gain in finding.conditional.items())
    yield from (("against", name, Estimate(each.difference, *each.interval)) for name, each in finding.against.items())
    rungs = as_in_tables(finding.rungs)
    yield from (("score", name, rung.score) for name, rung in rungs.items())
    for measure in ("bits", "accuracy") if finding.classes else ():
        yield from ((measure, name, getattr(rung, measure)) for name, rung in rungs.items())
    for stage, shapes in as_in_tables(finding.shapes).items():
        table = np.mean([(*shape.components, shape.rsa, shape.partial_rsa) for shape in shapes], axis=0)
        names = [*(f"pc{k + 1}" for k in range(len(table) - 2)), "rsa", "partial_rsa"]
        yield from ((name, stage, value) for name, value in zip(names, table.tolist(), strict=True))
