"""What the figures share: the rungs' colours and names, legends, and the axes to draw on."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from inherited_learned.auditing.report.records import Finding, Setup
from inherited_learned.auditing.report.style import COLOURS, drawable, image_of
from inherited_learned.auditing.report.text import rung_words
from inherited_learned.data.files import write_bytes
from inherited_learned.errors import InputError

_RUNG_COLOURS = {**COLOURS, "input": "#999999", "recent": "#444444", "start": "#009E73", "matched": "#CC79A7"}
_OTHER = "#8C6D31"
_FORMATS = (".pdf", ".svg", ".png")
AS_TYPED: dict[str, Any] = {"parse_math": False}  # or a name with two dollar signs would be set as mathematics


def colour_of(rung: str) -> str:
    """A rung has one colour in every figure, with or without read-out noise."""
    return _RUNG_COLOURS.get(rung.removesuffix("_noisy"), _OTHER)


def name_of(rung: str, number: int, setup: Setup) -> str:
    """In words that the font has."""
    return drawable(rung_words(rung, setup), number)


def score_words(finding: Finding) -> str:
    """For an axis."""
    return "share of the entropy" if finding.classes else "variance explained (R²)"


def legend(axes: Axes, handles: Mapping[str, Any], **options: Any) -> None:
    """To the right of the axes, so that it hides no data."""
    labels = [f" {name}" if name.startswith("_") else name for name in handles]  # which Matplotlib would leave out
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False, "fontsize": "small"}
    made = axes.legend(list(handles.values()), labels, **place | options)
    for text in (*made.get_texts(), made.get_title()):
        text.set(**AS_TYPED)


def drawn(draw: Callable[[Axes], None], ax: Axes | None, save: str | os.PathLike[str] | None) -> Axes:
    """Draw on the user's axes, or else on a new figure, which a notebook shows unless it is saved."""
    path = None if save is None else Path(save).expanduser()
    if path and path.suffix.lower() not in _FORMATS:
        raise InputError(f"Cannot tell what to write to {path}: end its name in {', '.join(_FORMATS)}.")
    if ax is not None and not isinstance(ax, Axes):
        raise InputError(f"ax is a {type(ax).__name__}. Give one of Matplotlib's axes.")
    if ax is None:
        import matplotlib.pyplot as plt

        ax = (Figure if path else plt.figure)(figsize=(5.5, 3.2), layout="constrained").subplots()
    draw(ax)
    ax.spines[["top", "right"]].set_visible(False)
    if path:
        figure = ax.get_figure(root=True)
        assert figure is not None
        write_bytes(path, image_of(figure, path.suffix.lower()[1:]))
    return ax
