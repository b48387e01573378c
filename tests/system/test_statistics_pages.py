"""The snippets on statistics and on fixed points, and two of the further studies."""

import runpy

import pytest

from tests.helpers import ROOT
from tests.system.test_manual import blocks

pytestmark = pytest.mark.system
SHORT = ("seed=0", "train.epochs=1", "architecture.hidden_size=4", "env.episodes=60")


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_snippets_give_what_the_pages_say(tmp_path):
    names = {}
    for page in ("api/README.md", "how-to/statistics.md", "how-to/fixed-points.md"):
        exec("".join(blocks(ROOT / "docs" / page, "python")), names)
    assert names["report"].measures["mlp"].verdict == "higher"
    assert len(names["found"].points) == 27 and (tmp_path / "fixed_points.png").exists()


@pytest.mark.parametrize(
    ("script", "more"), [("tmaze_attractor", "irl.epochs=2"), ("reversal_abstraction", "train.epoch_steps=2")]
)
def test_the_scripts_compare_every_statistic(script, more):
    report = runpy.run_path(str(ROOT / "examples" / f"{script}.py"))["main"](*SHORT, more)
    assert report.statistics and all(each.low <= each.difference <= each.high for each in report.statistics.values())
