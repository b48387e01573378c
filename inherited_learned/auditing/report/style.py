"""The colours and finish that every figure shares."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import LogFormatter, ScalarFormatter

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = {"input": "#BBBBBB", "clock": "#E69F00", "untrained": "#56B4E9", "trained": "#0072B2", "contrast": "#D55E00"}


def image_of(figure: Figure, kind: str) -> bytes:
    """The figure as a file of this kind, such as `png` or `pdf`. Its text is shown as typed, never as mathematics."""
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    buffer = io.BytesIO()
    with _as_typed(figure):
        figure.savefig(buffer, format=kind, dpi=150, metadata={"CreationDate": None} if kind == "pdf" else None)
    return buffer.getvalue()


@contextmanager
def _as_typed(figure: Figure) -> Iterator[None]:
    """Matplotlib would set `$...$` in a user's name as mathematics. An axis's own numbers, such as 10³, need that.

    This is done text by text, since rcParams are shared with the user's own figures and with other threads.
    """
    numbers: set[Text] = set()
    for axis in figure.findobj(Axis):
        ticks = axis.get_ticklabels(which="both")  # which makes all that will be drawn
        if isinstance(axis.get_major_formatter(), ScalarFormatter | LogFormatter):
            numbers |= {*ticks, axis.get_offset_text()}
    texts = [text for text in figure.findobj(Text) if text not in numbers]
    for text in texts:
        text.set_parse_math(False)
    # Wrapping measures words as mathematics whatever `parse_math` says, so there the signs are escaped instead.
    wrapped = {text: text.get_text() for text in texts if text.get_wrap()}
    for text, typed in wrapped.items():
        text.set(text=typed.replace("$", r"\$"), parse_math=True)
    try:
        yield
    finally:
        for text, typed in wrapped.items():
            text.set(text=typed, parse_math=False)
