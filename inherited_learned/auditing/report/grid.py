"""The result of `audit_many`: a report for each layer at each checkpoint, and the forms that show them together."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from inherited_learned.auditing.report.forms import Saveable
from inherited_learned.auditing.report.records import Cell, Finding
from inherited_learned.auditing.report.report import Report
from inherited_learned.auditing.report.statistics import statistic_metrics
from inherited_learned.auditing.report.stored import json_text, report_file, report_from
from inherited_learned.auditing.report.terminal import grid_text
from inherited_learned.auditing.report.text import counted, listed
from inherited_learned.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class ReportGrid(Saveable):
    """What `audit_many` found. Print it, save it as a page, or read its `verdicts`.

    Attributes:
        reports: `reports[layer, checkpoint]` is that cell's whole `Report`.
        alpha: the rate of false credit for learning, over all the cells and labels.
        left_out: by step, why a checkpoint has no reports.

    Examples:
        >>> grid = il.audit_many(model, episodes, layers=["rnn"], untrained=Network, labels=["position"])
        >>> il.ReportGrid.load(grid.save("grid.json")).verdicts
        {('rnn', 'trained', 'position'): 'both'}
    """

    reports: Mapping[Cell, Report]
    alpha: float
    left_out: Mapping[Any, str] = field(default_factory=dict)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The grid that `save` wrote to a `.json` file."""
        with report_file(path) as content:
            if "findings" in content:
                raise InputError(f"{path} holds one audit. Open it with il.Report.load.")
            cells = content["reports"]
            reports = {Cell(each["layer"], each["checkpoint"]): report_from(Report, each) for each in cells}
            return cls(reports, content["alpha"], dict(content.get("left_out", ())))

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
        """By layer, the reports of the last checkpoint, which have any swaps and lesions."""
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
        return [f"Checkpoint {step} is left out: {why}" for step, why in self.left_out.items()] + [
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

    def plot(
        self,
        label: str,
        by: str | None = None,
        *,
        at: Any = None,
        ax: "Axes | None" = None,
        save: str | os.PathLike[str] | None = None,
    ) -> "Axes":
        """Draw a label's scores, or a statistic's values, in the trained network and in each baseline.

        Args:
            label: its name.
            by: `"layer"` or `"checkpoint"`; by default the first of these of which there are several.
            at: by layer, the checkpoint, which is otherwise the last. By checkpoint, the layer, or else all of them.
            ax: as in `Report.plot`.
            save: likewise.
        """
        from inherited_learned.auditing.report.figures.common import drawn
        from inherited_learned.auditing.report.figures.plotting import of_grid

        return drawn(of_grid(self.reports, label, by, at), ax, save)

    def __repr__(self) -> str:
        return grid_text(self.reports, self.notes)

    def to_frame(self) -> "pd.DataFrame":
        """One row for each layer, checkpoint and label, with its verdict, its effects and each rung's score.

        A statistic or a measure has rows too, with its name as the `label` and `statistic` true.
        """
        import pandas as pd

        return pd.DataFrame(list(self._rows()))

    def to_json(self) -> str:
        """Each cell's report, as `Report.to_json` gives it, without the points of the scatter plots."""
        cells = [cell._asdict() | report.content() for cell, report in self.reports.items()]
        left_out = list(self.left_out.items())
        return json_text({"alpha": self.alpha, "methods": self.methods, "left_out": left_out, "reports": cells})

    def _page(self, *, whole: bool) -> str:
        from inherited_learned.auditing.report.page import grid_page

        return grid_page(self.reports, self.notes, self.methods, whole=whole)

    def _rows(self) -> Iterator[dict[str, Any]]:
        for cell, report in self.reports.items():
            for label, finding in report.findings.items():
                row = {"label": label, "verdict": finding.verdict, "provisional": bool(finding.provisional)}
                row |= {"verdict_noisy": finding.noisy.verdict} if finding.noisy else {}
                row |= {"verdict_use": finding.use.verdict} if report.setup.swaps else {}
                row |= {f"verdict_{name}": part.verdict for name, part in finding.parts.items()}
                row |= {f"verdict_against_{name}": each.verdict for name, each in finding.against.items()}
                yield cell._asdict() | row | {"statistic": False} | finding.numbers()
            for name, result in report.compared.items():
                row = {"label": name, "verdict": result.verdict, "provisional": bool(result.provisional)}
                numbers = {key.rpartition("/")[2]: value for key, value in statistic_metrics({name: result}).items()}
                yield cell._asdict() | row | {"statistic": True} | numbers
