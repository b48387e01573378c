"""The colours and finish that every figure shares."""

import io

from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = {"input": "#BBBBBB", "clock": "#E69F00", "untrained": "#56B4E9", "trained": "#0072B2", "contrast": "#D55E00"}


def image_of(figure: Figure, kind: str) -> bytes:
    """The figure as a file of this kind, such as `png` or `pdf`."""
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=150, metadata={"CreationDate": None} if kind == "pdf" else None)
    return buffer.getvalue()
