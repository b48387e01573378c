"""`analysis.statistics`, from the command line to the functions that the audit is given."""

from pathlib import Path

import numpy as np
import pytest

from inherited_learned import InputError, load_run
from inherited_learned.models.replay import replay
from inherited_learned.runs.config.identity import statistics_in
from inherited_learned.runs.config.statistics import build_statistic
from tests.helpers import TINY
from tests.runs.test_plugins import OWN, finished, lab, planned, write  # noqa: F401

CODE = """
def power(states, episodes, exponent: int = 1): return (states**exponent).sum()
def scaled(by: float): return lambda states, episodes: by * states.sum()
def swapped(episodes, states): ...
def number(): return 3
def unary(): return lambda states: 0
"""


@pytest.fixture(autouse=True)
def files(lab):  # noqa: F811
    write({"lab_statistics.py": CODE})
    keys = {"power": "exponent: 2", "scaled": "by: 10", "swapped": "", "number": "", "unary": ""}
    write({f"statistic/{name}.yaml": f"name: {name}\n_target_: lab_statistics.{name}\n{keys[name]}" for name in keys})
    write({"statistic/cube.yaml": "name: power\n_target_: lab_statistics.power\nexponent: 3"})


def analysis_of(*overrides):
    return planned(*TINY, "analysis=full", *overrides).run.analyses[0]


def test_a_target_is_the_function_or_makes_it():
    analysis = analysis_of("analysis.statistics=[power,scaled]", "analysis.statistics.scaled.by=100")
    built = {each.name: build_statistic(each) for each in statistics_in(analysis.statistics)}
    assert {name: function(np.array([1, 2]), None) for name, function in built.items()} == {"power": 5, "scaled": 300}


def test_statistics_and_their_source_change_only_the_analysis():
    unset, named = analysis_of(), analysis_of("analysis.statistics=power")
    assert unset.identity == unset.shared_identity == named.shared_identity != named.identity
    assert not [key for key in named.settings if key.startswith("statistics")]
    assert analysis_of("analysis.statistics=[power]").identity == named.identity
    assert analysis_of("analysis.statistics=power", "analysis.statistics.power.exponent=4").identity != named.identity
    Path("lab_statistics.py").write_text(CODE + "# a remark")
    assert analysis_of("analysis.statistics=power").identity == named.identity
    Path("lab_statistics.py").write_text(CODE + "EDITED = True")
    assert analysis_of("analysis.statistics=power").identity != named.identity
    assert planned(*TINY, "analysis.statistics=power").manifest.identity == planned(*TINY).manifest.identity


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("powr", "no analysis.statistics=powr. Did you mean power"),
        ("swapped", r"swapped.yaml.*must take \(states, episodes"),
        ("number", "number.yaml.*returned a int"),
        ("unary", r"unary.yaml.*function of \(states, episodes\)"),
        ("[power,cube]", "both named power"),
        ("power analysis.statistics.power.exponent=high", "exponent=high will not do"),
        ("power analysis.statistics.power.exponet=3", "Did you mean analysis.statistics.power.exponent"),
        ("power analysis.statistics.scaled.by=3", "does not use"),
    ],
)
def test_a_wrong_statistic_is_refused_before_any_work(words, message):
    with pytest.raises(InputError, match=message):
        analysis_of(*f"analysis.statistics={words}".split())


def test_a_run_reports_its_statistics_and_fits_no_probe_again(tmp_path):
    small = *OWN, "analysis=full", "analysis.noise=false"
    folder = finished(tmp_path / "out", *small).folder
    kept = {path: path.stat().st_mtime_ns for path in folder.path.glob("analyses/*/probes/*")}
    run = finished(tmp_path / "out", *small, "analysis.statistics=[power,participation_ratio,gridness]")
    assert kept and kept == {path: path.stat().st_mtime_ns for path in folder.path.glob("analyses/*/probes/*")}
    assert not [name for name in run.metrics if "gridness" in name]  # it has no positions, and fails alone
    for name, trained in (("trained", True), ("start", False)):
        states = replay(run.model(trained=trained), run.episodes).states
        assert run.metrics[f"statistic/power/{name}"] == pytest.approx((states**2).sum(), rel=1e-4)
    page = (folder.analysis_folder(folder.results().analysis) / "audit.html").read_text()
    assert '<span class="statistic">participation_ratio</span>' in page
    with pytest.raises(InputError, match="trust_code"):
        load_run(folder.path).audit()
