from types import SimpleNamespace

from inherited_learned.runs.launch import progress
from inherited_learned.runs.storage.folder import State
from tests.helpers import TINY, Quiet, run_here


def test_the_time_left_does_not_count_the_first_compilation(monkeypatch, capsys):
    now = SimpleNamespace(time=1.0, state=State())
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: now.time))
    display = progress.Display([SimpleNamespace(folder=SimpleNamespace(state=lambda: now.state))], ["run"])
    for now.time, done in ((1.0, 0.0), (61.0, 0.25), (71.0, 0.5)):
        now.state = State("running", done)
        display.update(force=True)
    assert "about 0:00:20 left" in capsys.readouterr().err


def test_the_running_step_is_named(out):
    details = []

    class Listener(Quiet):
        def report(self, progress, detail):
            details.append(detail)

    run_here(out, *TINY, "analysis=quick", monitor=Listener())
    assert any(detail.startswith("analysis 0/") and len(detail.split()) == 3 for detail in details), details
