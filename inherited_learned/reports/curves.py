"""The figure of one run's training, for any kind of task."""

from collections.abc import Mapping, Sequence

from inherited_learned.auditing.report.style import COLOURS, image_of
from inherited_learned.reports.plots import new_figure
from inherited_learned.reports.words import metric_in_words
from inherited_learned.training.loop import score_name


def training_image(title: str, curves: Sequence[Mapping[str, float]], stop_at: float | None) -> bytes:
    """A PNG of the training loss or return, and of the validation score with any criterion."""
    last = curves[-1] if curves else {}
    trained = next((name for name in ("train/return", "train/loss_bits") if name in last), "train/loss")
    figure = new_figure(title)
    left, right = figure.subplots(1, 2)
    for axes, name in ((left, trained), (right, score_name(last) or "val/loss")):
        epochs = [epoch for epoch, entry in enumerate(curves, start=1) if name in entry]
        axes.plot(epochs, [curves[epoch - 1][name] for epoch in epochs], ".-", color=COLOURS["trained"])
        axes.set(xlabel="epoch", ylabel=metric_in_words(name))
        axes.locator_params(axis="x", integer=True)
    if stop_at is not None:
        right.axhline(stop_at, linestyle="--", color=COLOURS["contrast"], label="criterion")
        right.legend(loc="lower right")
    return image_of(figure, "png")
