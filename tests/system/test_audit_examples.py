"""The examples and the planted cases, as they are written."""

import importlib
import runpy

import pytest

from benchmarks.planted import CASES, CREDIT, NO_CREDIT
from inherited_learned import load_run
from inherited_learned.envs.gym_episodes import rollouts
from tests.helpers import ROOT, run_here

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


def test_a_folder_of_checkpoints(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = ROOT / "examples" / "checkpoints.py"
    verdicts = runpy.run_path(str(path))["grid"].verdicts
    assert (verdicts["rnn", 0, "total"], verdicts["rnn", 200, "total"]) == ("inherited", "both")
    assert verdicts["rnn", 200, "now"] == "reduced"
    assert len(path.read_text(encoding="utf-8").splitlines()) <= 30 and (tmp_path / "audit.html").exists()


def test_the_minigrid_agent_is_trained_and_audited(tmp_path, monkeypatch):
    monkeypatch.chdir(folder := ROOT / "examples" / "memory_agent")
    monkeypatch.syspath_prepend(folder)
    short = "seed=0", "env.episodes=100", "train.epochs=1", "analysis.steps.memory.games=2"
    (run,) = run_here(tmp_path, "sweeps=memory", *short, config_dir=folder)
    metrics = load_run(run.path).metrics
    for label in ("position", "heading", "cue"):
        parts = (metrics[f"step/memory/{label}_learned_{part}"] for part in ("encoder", "recurrence"))
        assert sum(parts) == pytest.approx(metrics[f"step/memory/{label}_learned"], abs=1e-6)
    assert metrics["step/memory/heading_input"] > 0.5


def test_the_minigrid_expert_wins_every_game(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples" / "memory_agent")
    task = importlib.import_module("memory_task")
    expert = task.Expert(slips=0, seed=0)
    assert min(sum(each.rewards) for each in rollouts(task.make_env(), expert, 30, labeller=expert.labels)) > 0.7


@pytest.mark.parametrize("name", CASES)
def test_a_planted_case_gets_its_verdict(name):
    right, make = CASES[name]
    effects = make(0).report.findings["y"].effects
    assert effects.verdict in right and (effects.share is None or effects.share.high < 0.15)
