"""An audit as one HTML page. Jinja escapes every value, so that users' text stays text."""

from base64 import b64encode
from collections.abc import Sequence

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from inherited_learned.auditing.report import text as audit_text
from inherited_learned.auditing.report.figures import RUNG_COLOURS, class_key, finding_image
from inherited_learned.auditing.report.lesions import lesion_name, lesion_reading, use_of
from inherited_learned.auditing.report.methods import methods
from inherited_learned.auditing.report.records import LesionEffect, Results, Shape


def page(report: Results, *, whole: bool) -> str:
    """The whole document, or a fragment for a notebook, whose styles touch nothing else."""
    loader = PackageLoader("inherited_learned.auditing.report", "templates")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"number": audit_text.number, "interval": audit_text.with_interval}
    return environment.get_template("audit.html").render(
        report=report,
        setup=report.setup,
        findings=list(report.findings.values()),
        methods=methods,
        use_of=use_of,
        whole=whole,
        text=audit_text,
        lesion_name=lesion_name,
        lesion_reading=lesion_reading,
        colours=RUNG_COLOURS,
        class_key=class_key,
        image=lambda finding: b64encode(finding_image(finding)).decode(),
        geometry=_geometry,
        lesion_range=_lesion_range(report.lesions),
    )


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
