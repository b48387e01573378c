"""Audits as HTML pages. Jinja escapes every value, so that users' text stays text."""

from base64 import b64encode
from collections.abc import Mapping, Sequence

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from inherited_learned.auditing.report import text as audit_text
from inherited_learned.auditing.report.answers import answers_of
from inherited_learned.auditing.report.figures.plotting import grid_image, report_image
from inherited_learned.auditing.report.lesions import lesion_name, lesion_reading
from inherited_learned.auditing.report.methods import methods
from inherited_learned.auditing.report.records import Cell, LesionEffect, Results, Shape
from inherited_learned.auditing.report.statistics import difference_of, figure, statistic_remarks, statistic_sentence
from inherited_learned.auditing.report.style import COLOURS
from inherited_learned.auditing.report.uses import unlearned, use_of


def page(report: Results, *, whole: bool) -> str:
    """Of one audit."""
    findings = list(report.findings.values())
    return _template("audit.html").render(
        title=report.setup.title,
        report=report,
        setup=report.setup,
        findings=findings,
        methods=methods(report),
        statistics=list(report.compared.values()),
        statistic_sentence=statistic_sentence,
        statistic_remarks=statistic_remarks,
        difference_of=difference_of,
        figure=figure,
        answers_of=answers_of,
        unlearned=unlearned(report),
        use_of=use_of,
        whole=whole,
        lesion_name=lesion_name,
        lesion_reading=lesion_reading,
        colours=COLOURS,
        image=lambda name: b64encode(report_image(report, name)).decode(),
        geometry=_geometry,
        lesion_range=_lesion_range(report.lesions),
    )


def grid_page(reports: Mapping[Cell, Results], notes: Sequence[str], methods: str, *, whole: bool) -> str:
    """Of the audits of several layers and checkpoints."""
    layers, steps = (list(dict.fromkeys(each)) for each in zip(*reports, strict=True))
    last = {layer: reports[Cell(layer, steps[-1])] for layer in layers}
    maps = {
        label: [[reports[Cell(layer, step)].findings[label] for step in steps] for layer in layers]
        for label in last[layers[0]].findings
    }
    statistics = {
        name: [[reports[Cell(layer, step)].compared[name] for step in steps] for layer in layers]
        for name in last[layers[0]].compared
    }
    return _template("grid.html").render(
        title=last[layers[0]].setup.title,
        layers=layers,
        steps=steps,
        last=last,
        maps=maps,
        statistics=statistics,
        statistic_sentence=statistic_sentence,
        difference_of=difference_of,
        figure=figure,
        lesion_name=lesion_name,
        lesion_reading=lesion_reading,
        notes=notes,
        methods=methods,
        use_of=use_of,
        whole=whole,
        image=lambda name: b64encode(grid_image(reports, name)).decode(),
    )


def _template(name: str) -> Template:
    loader = PackageLoader("inherited_learned.auditing.report", "templates")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"number": audit_text.number, "interval": audit_text.with_interval}
    return environment.get_template(name, globals={"text": audit_text})


def _geometry(shapes: Sequence[Shape]) -> list[str]:
    """Each measure's mean over the networks, with its range if there are several."""
    table = np.array([(*shape.components, shape.rsa, shape.partial_rsa) for shape in shapes])
    cells = ([audit_text.number(value) for value in (row.mean(), row.min(), row.max())] for row in table.T)
    return [f"{mean} ({low} to {high})" if len(shapes) > 1 and mean != "–" else mean for mean, low, high in cells]


def _lesion_range(lesions: Sequence[LesionEffect]) -> tuple[float, float]:
    values = [
        0.0,
        *(v for each in lesions for v in (each.change.value, each.change.low, each.change.high, *each.controls)),
    ]
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    return low, high if high > low else low + 1
