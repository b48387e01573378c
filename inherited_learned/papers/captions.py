"""What stands around a figure of the paper: which runs it shows, the paper's own values, or word that it is missing."""

import re

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from inherited_learned.auditing.report.style import COLOURS
from inherited_learned.reports.plots import new_figure
from inherited_learned.reports.results import Missing, Sample


def caption_of(found: Sample, text: str, *, one_seed: bool = False) -> str:
    """The text, after the number of seeds and whatever sets these runs apart from the paper's."""
    seeds = f"Seed {found.runs[0].seed}" if one_seed else f"n={len(found.runs)}"
    return f"{', '.join([seeds, *found.marks, *filter(None, [found.changes])])}. {text}"


def cite(axes: Axes, places: np.ndarray, printed: list[str]) -> None:
    """Mark the paper's values, given as it prints them."""
    numbers = [re.search(r"-?[\d.]+", text.replace("−", "-")) for text in printed]
    values = [
        float(n[0]) / (100 if "%" in text else 1) if n else np.nan for n, text in zip(numbers, printed, strict=True)
    ]
    axes.plot(places, values, "D", color=COLOURS["contrast"], markeredgecolor="white", label="in the paper")


def shared_legend(figure: Figure) -> None:
    """One legend beside the figure, with each label of its panels once."""
    entries = {
        label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(list(entries.values()), list(entries), loc="outside right center", frameon=False)


def notice(title: str, found: Sample | Missing, where: str) -> tuple[Figure, str]:
    """What stands in for a figure that cannot be drawn, and the command that would make it."""
    command = found.command if isinstance(found, Missing) else ""
    text = (
        f"Missing. To make it, run\n{command}{where}" if command else "The stored runs lack the values for this figure."
    )
    figure = new_figure(title, size=(9, 2))
    figure.text(0.5, 0.45, text, ha="center", va="center", fontsize=8, family="monospace", wrap=True)
    return figure, command
