"""The examples and the planted cases, as they are written."""

import runpy

import pytest

from benchmarks.planted import CASES, CREDIT, NO_CREDIT
from tests.helpers import ROOT

pytestmark = pytest.mark.system


def example(name):
    return runpy.run_path(str(ROOT / "examples" / name))["main"]


def test_neurogym(tmp_path):
    report = example("neurogym_rnn.py")(tmp_path / "audit.html")
    assert report.verdicts["match"] in CREDIT and report.setup.propagates
    assert report.verdicts["sample, late in the delay"] == "inherited"
    assert report.lesions[0].change.high < 0 and "simulated" in (tmp_path / "audit.html").read_text(encoding="utf-8")


def test_an_lstm_fitted_to_real_choices(real_data, tmp_path):
    path = real_data.parent / "dezfouli2019" / "choices_diagno.csv.zip"
    if not path.exists():
        pytest.skip("INHERITED_LEARNED_DATA has no dezfouli2019")
    report = example("bandit_lstm.py")(path, tmp_path / "audit.html")
    assert (report.setup.unit, report.setup.units, report.setup.episodes) == ("group", 26, 312)
    given = report.findings["last reward"]  # it is an input, so there is nothing to learn
    assert given.verdict in NO_CREDIT and given.effects.inherited.low > 0.9 and report.lesions[0].intact > -0.6


@pytest.mark.parametrize("name", CASES)
def test_a_planted_case_gets_its_verdict(name):
    right, make = CASES[name]
    effects = make(0).report.findings["y"].effects
    assert effects.verdict in right and (effects.share is None or effects.share.high < 0.15)
