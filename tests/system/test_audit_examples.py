"""The examples and the planted cases, as they are written."""

import importlib
import runpy
import subprocess
import sys

import pytest

from benchmarks.planted import CASES, NO_CREDIT
from inherited_learned import Report, load_run
from inherited_learned.envs.gym_episodes import rollouts
from tests.helpers import ROOT, run_here

pytestmark = pytest.mark.system


def example(name):
    return runpy.run_path(str(ROOT / "examples" / name))["main"]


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


def test_a_network_in_jax_is_audited_with_lesions(tmp_path):
    done = subprocess.run([sys.executable, ROOT / "examples" / "jax_rnn.py"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    report = Report.load(tmp_path / "audit.json")
    assert report.verdicts["cue"] in ("learned", "both") and report.uses["cue"].startswith("Yes")
    assert report.setup.propagates
