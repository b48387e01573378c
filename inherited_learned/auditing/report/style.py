"""The colours and finish that every figure shares."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from numbers import Real

import matplotlib
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text
from matplotlib.ticker import LogFormatter, ScalarFormatter

_LONGEST = 36  # letters of a name in a figure
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = {"input": "#BBBBBB", "clock": "#E69F00", "untrained": "#56B4E9", "trained": "#0072B2", "contrast": "#D55E00"}


def drawable(name: object, number: int) -> str:
    """A user's name; or its place in a list, from 1, if the font lacks one of its letters."""
    text = f"{name:,}" if isinstance(name, Real) else str(name)
    font = get_font(findfont(FontProperties()))
    is_legible = text.strip() and text.isprintable() and all(font.get_char_index(ord(letter)) for letter in text)
    if not is_legible:
        return f"no. {number + 1}"
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"


def image_of(figure: Figure, kind: str) -> bytes:
    """The figure as a file of this kind, such as `png` or `pdf`. Its text is shown as typed, never as mathematics."""
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    buffer = io.BytesIO()
    # Journals refuse the default fonts of a PDF, Type 3.
    with _as_typed(figure), matplotlib.rc_context({"pdf.fonttype": 42}) if kind == "pdf" else nullcontext():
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
