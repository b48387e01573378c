"""The result of `audit_many`: a report for each layer at each checkpoint, and the forms that show them together."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from inherited_learned.auditing.report.forms import Saveable
from inherited_learned.auditing.report.records import Cell, Finding
from inherited_learned.auditing.report.report import Report
from inherited_learned.auditing.report.statistics import statistic_metrics
from inherited_learned.auditing.report.terminal import grid_text
from inherited_learned.auditing.report.text import counted, listed

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class ReportGrid(Saveable):
    """What `audit_many` found. Print it, save it as a page, or read its `verdicts`.

    Attributes:
        reports: `reports[layer, checkpoint]` is that cell's whole `Report`.
        alpha: the rate of false credit for learning, over all the cells and labels.
    """

    reports: Mapping[Cell, Report]
    alpha: float

    @property
    def layers(self) -> list[str]:
        """In the order in which they were given."""
        return list(dict.fromkeys(cell.layer for cell in self.reports))

    @property
    def checkpoints(self) -> list[Any]:
        """The steps, in the order of training; or `["trained"]` if none were given."""
        return list(dict.fromkeys(cell.checkpoint for cell in self.reports))

    @property
    def last(self) -> dict[str, Report]:
        """By layer, the reports of the last checkpoint, which have any lesions."""
        return {layer: self.reports[Cell(layer, self.checkpoints[-1])] for layer in self.layers}

    @property
    def labels(self) -> list[str]:
        """Those that were audited."""
        return list(self.last[self.layers[0]].findings)

    @property
    def verdicts(self) -> dict[tuple[str, Any, str], str]:
        """By layer, checkpoint and label."""
        return {(*cell, label): word for cell, each in self.reports.items() for label, word in each.verdicts.items()}

    @property
    def notes(self) -> list[str]:
        """What qualifies the audits. A note that holds for only some layers names them."""
        places: dict[str, dict[str, None]] = {}
        for cell, report in self.reports.items():
            for note in report.notes:
                places.setdefault(note, {})[cell.layer] = None
        return [
            note if len(layers) == len(self.layers) else f"For {', '.join(map(repr, layers))}: {note}"
            for note, layers in places.items()
        ]

    @property
    def methods(self) -> str:
        """A paragraph for a manuscript."""
        layers, checkpoints = counted(len(self.layers), "layer"), counted(len(self.checkpoints), "checkpoint")
        return (
            f"We audited {layers} at {checkpoints}, against the same untrained networks, and divided "
            f"α = {self.alpha:g} equally among these {len(self.reports)} audits. The last layer's went as follows. "
            f"{self.last[self.layers[-1]].methods}{self._propagation}"
        )

    @property
    def _propagation(self) -> str:
        carried = {layer: report.setup.propagates for layer, report in self.last.items() if report.lesions}
        if len(set(carried.values())) < 2:
            return ""
        return f" Lesions were carried to the next step only in {listed([repr(k) for k in carried if carried[k]])}."

    def finding(self, layer: str, checkpoint: Any, label: str) -> Finding:
        """All that was found about one label in one cell."""
        return self.reports[Cell(layer, checkpoint)].findings[label]

    def __repr__(self) -> str:
        return grid_text(self.reports, self.notes)

    def to_frame(self) -> "pd.DataFrame":
        """One row for each layer, checkpoint and label, with its verdict, its effects and each rung's score.

        A statistic has rows too, with its name as the `label` and `statistic` true.
        """
        import pandas as pd

        return pd.DataFrame(list(self._rows()))

    def to_json(self) -> str:
        """Each cell's report, as `Report.to_json` gives it."""
        cells = [cell._asdict() | json.loads(report.to_json()) for cell, report in self.reports.items()]
        content = {"alpha": self.alpha, "methods": self.methods, "reports": cells}
        return json.dumps(content, indent=1, ensure_ascii=False, default=str)

    def _page(self, *, whole: bool) -> str:
        from inherited_learned.auditing.report.page import grid_page

        return grid_page(self.reports, self.notes, self.methods, whole=whole)

    def _rows(self) -> Iterator[dict[str, Any]]:
        for cell, report in self.reports.items():
            for label, finding in report.findings.items():
                row = {"label": label, "verdict": finding.verdict, "provisional": bool(finding.provisional)}
                row |= {"verdict_noisy": finding.noisy.verdict} if finding.noisy else {}
                row |= {f"verdict_{name}": part.verdict for name, part in finding.parts.items()}
                yield cell._asdict() | row | {"statistic": False} | finding.numbers()
            for name, result in report.statistics.items():
                row = {"label": name, "verdict": result.verdict, "provisional": bool(result.provisional)}
                numbers = {key.rpartition("/")[2]: value for key, value in statistic_metrics({name: result}).items()}
                yield cell._asdict() | row | {"statistic": True} | numbers
