"""The inherited and the learned part of one label, over depth and over training."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from inherited_learned.auditing.contrast import Estimate
from inherited_learned.auditing.report.records import Finding
from inherited_learned.auditing.report.style import COLOURS, image_of

_MOST_TICKS, _MOST_IN_KEY = 14, 8
_PARTS = {"encoder": "#009E73", "recurrence": "#CC79A7"}


def curves_image(layers: Sequence[str], steps: Sequence[Any], findings: Sequence[Sequence[Finding]]) -> bytes:
    """A PNG. `findings` is by layer and then by checkpoint, and there is a panel for each that varies."""
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    panels = list(figure.subplots(1, 2 if len(layers) > 1 and len(steps) > 1 else 1, squeeze=False, sharey=True)[0])
    panels[0].set_ylabel("score")
    names = [_drawable(layer, number) for number, layer in enumerate(layers)]
    if len(layers) > 1 or len(steps) == 1:
        title = "Over depth" if len(steps) == 1 else f"Over depth, at checkpoint {_drawable(steps[-1], len(steps) - 1)}"
        _draw_effects(panels[0], [row[-1] for row in findings])
        _finish(panels[0], title, "layer", names)
    if len(steps) > 1:
        if len(layers) == 1:
            _draw_effects(panels[-1], findings[0])
        else:
            _draw_layers(panels[-1], names, findings)
        title = "Over training" if len(layers) == 1 else "The learned part, over training"
        _finish(panels[-1], title, "checkpoint", [_drawable(step, number) for number, step in enumerate(steps)])
    return image_of(figure, "png")


def _draw_effects(axes: Axes, findings: Sequence[Finding]) -> None:
    _draw(axes, [each.effects.inherited for each in findings], "inherited", color=COLOURS["untrained"])
    _draw(axes, [each.effects.learned for each in findings], "learned", color=COLOURS["trained"])
    for name, colour in _PARTS.items():
        if any(each.parts for each in findings):
            gains = [each.parts[name].gain if each.parts else Estimate(np.nan) for each in findings]
            _draw(axes, gains, f"by the {name}", color=colour, linestyle="--")


def _draw_layers(axes: Axes, names: Sequence[str], findings: Sequence[Sequence[Finding]]) -> None:
    in_key = np.linspace(0, len(names) - 1, _MOST_IN_KEY).round()
    for number, (name, row) in enumerate(zip(names, findings, strict=True)):
        colour = colormaps["viridis"](0.9 * number / (len(names) - 1))
        _draw(axes, [each.effects.learned for each in row], name if number in in_key else "", color=colour)


def _draw(axes: Axes, estimates: Sequence[Estimate], label: str, **style: Any) -> None:
    values, low, high = np.array([(each.value, each.low, each.high) for each in estimates]).T
    axes.plot(values, marker="o", markersize=4, label=label, **style)
    axes.vlines(np.arange(len(values)), low, high, color=style["color"], linewidth=1)


def _finish(axes: Axes, title: str, across: str, names: Sequence[str]) -> None:
    ticks = np.unique(np.linspace(0, len(names) - 1, _MOST_TICKS).round().astype(int))
    slanted: dict[str, Any] = {"rotation": 30, "ha": "right"} if sum(len(names[tick]) for tick in ticks) > 45 else {}
    axes.set_xticks(ticks, [names[tick] for tick in ticks], **slanted)
    axes.axhline(0, color="#999999", linewidth=0.6, zorder=0)
    axes.set(title=title, xlabel=across)
    axes.legend(fontsize=8, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def _drawable(name: Any, number: int) -> str:
    """A name, or its place in the list if it may need another font."""
    text = f"{name:,}" if isinstance(name, Real) else str(name)
    return text if text and text.isascii() and text.isprintable() and text[0] != "_" else f"no. {number + 1}"
