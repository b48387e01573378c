import matplotlib
import pytest
from matplotlib.backends.backend_agg import RendererAgg

from inherited_learned.auditing.report.style import image_of
from inherited_learned.reports.plots import new_figure


@pytest.mark.parametrize("name", [r"$\nonsense{$", r"from $1 to \$2 and $3"])
def test_names_are_drawn_as_typed_and_a_log_axis_keeps_its_powers(name, monkeypatch):
    drawn, draw, before = [], RendererAgg.draw_text, dict(matplotlib.rcParams.items())

    def watched(self, gc, x, y, text, prop, angle, ismath=False, mtext=None):
        drawn.append((text, ismath))
        draw(self, gc, x, y, text, prop, angle, ismath, mtext)

    monkeypatch.setattr(RendererAgg, "draw_text", watched)
    figure = new_figure(name, name)
    axes = figure.subplots()
    axes.plot([name, f"{name} "], [1, 100], label=name)
    axes.set(yscale="log", ylabel=name, title=name)
    axes.legend()
    for _ in range(2):
        image_of(figure, "png")
    assert {text.strip() for text, is_math in drawn if not is_math} == {name}
    assert {text for text, is_math in drawn if is_math} == {rf"$\mathdefault{{10^{{{k}}}}}$" for k in range(3)}
    assert dict(matplotlib.rcParams.items()) == before
