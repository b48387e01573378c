"""A lab's own folder, and NeuroGym, with the package installed from a wheel."""

import shutil
import subprocess
import tomllib

import pandas as pd
import pytest

from inherited_learned import load_run
from inherited_learned.runs.storage.folder import run_folders
from tests.helpers import ROOT
from tests.test_bounds import pins

pytestmark = [pytest.mark.system, pytest.mark.xdist_group("slurm")]


def command(python, folder):
    def run(*words, expect=0):
        program = python.with_name("inherited-learned")
        done = subprocess.run([program, *words], cwd=folder, capture_output=True, text=True, timeout=900)
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


@pytest.mark.parametrize("launcher", ["local", "slurm"])
def test_a_lab_sweeps_its_own_core_and_task(launcher, wheel, installed, tmp_path, request):
    if launcher == "slurm":
        request.getfixturevalue("slurm")
    lab = shutil.copytree(ROOT / "examples" / "lab", tmp_path / "our lab")
    # Locally from inside the folder, and on Slurm from outside it.
    where, folder = (lab, ".") if launcher == "local" else (tmp_path, "our lab")
    run = command(installed(wheel), where)
    sweep = [
        "--config-dir",
        folder,
        "sweeps=lab",
        f"launcher={launcher}",
        "seed=0",
        "env.episodes=300",
        "train.lr=0.01",
    ]
    assert "2 done" in run(*sweep)
    for each in run_folders(where / "outputs"):
        metrics = load_run(each.path).metrics
        assert metrics["val/accuracy"] > 0.9 and metrics["audit/lead/trained"] > 0.8 > metrics["audit/lead/input"]
        assert 1 <= metrics["step/dimension/trained"] < 32
    if launcher == "slurm":
        return
    assert "2 already done" in run(*sweep)
    core = lab / "lab_cores.py"
    failing = (
        "        if self.training and x.shape[1] > 7:\n            raise KeyError('mine')\n        return torch.stack"
    )
    core.write_text(core.read_text().replace("        return torch.stack", failing))
    said = run(*sweep, expect=1)
    assert "1 already done, 1 to do" in said and 'lab_cores.py", line' in said and "KeyError: 'mine'" in said
    for module in lab.glob("*.py"):
        module.write_text("raise SystemExit('imported')")
    assert "2 done" in run("status")
    run("tables")
    assert sorted(pd.read_csv(lab / "outputs" / "paper" / "runs.csv").architecture) == ["gru", "leaky"]


EXAMPLE = """
import runpy, sys, torch

torch.set_num_threads(1)  # other tests run beside this one
report = runpy.run_path(sys.argv[1])["main"]("audit.html")
assert report.verdicts["match"] in ("learned", "both") and report.setup.propagates, report
assert report.verdicts["sample, late in the delay"] == "inherited", report
assert report.lesions[0].change.high < 0, report
"""
EVERY_TASK = """
import warnings

import numpy as np
from neurogym.envs.registration import all_envs

from inherited_learned import InputError
from inherited_learned.envs.episode_dataset import digest_of
from inherited_learned.envs.neurogym_trials import trials, worst_accuracy

warnings.simplefilter("error", UserWarning)
refused = []
for task in all_envs(collections=True):
    try:
        digests = [digest_of(trials(task, 25, seed)) for seed in (0, 0, 0, 1)]
    except InputError:
        refused.append(task)
    else:
        assert digests[0] == digests[1] == digests[2] != digests[3], task
assert len(refused) < 9, refused

mixed = trials("yang19", 400, 0)
assert mixed.observations.shape[1] == 33 + 20 and len(set(mixed.labels["task"])) == 20
assert len(set(zip(mixed.labels["task"], mixed.observations[:, 33:].argmax(axis=1)))) == 20
right = np.eye(17)[mixed.actions]
assert worst_accuracy(right, mixed) == 1 and (mixed.actions == 0).mean() > 0.7
assert all(worst_accuracy(np.eye(17)[[action] * mixed.steps], mixed) == 0 for action in range(17))
right[mixed.labels["task"] == "yang19.dms"] = np.eye(17)[0]
assert worst_accuracy(right, mixed) == 0
"""


def test_neurogym_in_an_environment_of_its_own(wheel, installed, tmp_path):
    extra = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["neurogym"]
    pinned = pins("constraints.txt") | pins("constraints-neurogym.txt")
    (tmp_path / "constraints.txt").write_text("".join(f"{name}=={version}\n" for name, version in pinned.items()))
    python = installed(wheel, "--constraint", tmp_path / "constraints.txt", *extra)
    for check in (EXAMPLE, EVERY_TASK):
        subprocess.run([python, "-c", check, ROOT / "examples" / "neurogym_rnn.py"], cwd=tmp_path, check=True)
    assert "simulated" in (tmp_path / "audit.html").read_text(encoding="utf-8")
    run = command(python, tmp_path)
    words = ["env=neurogym", "env.task=PerceptualDecisionMaking-v0", "env.episodes=400", "architecture=ctrnn"]
    words += ["architecture.hidden_size=16", "train.epochs=150", "train.lr=0.02"]
    assert "(simulated)" in run(*words)
    metrics = load_run(run_folders(tmp_path / "outputs")[0].path).metrics
    assert metrics["val/accuracy"] > 0.97  # 21 steps in 22 ask for fixation
    assert metrics["audit/ground_truth/trained"] > 0.2 > 0.05 > metrics["audit/ground_truth/input"]
    assert "1 done, 0 to do" in run(*words, "--dry-run")
    assert 0.6 < metrics["val/score"] < metrics["val/accuracy"]
    assert "R²" in run("env=neurogym", "env.task=ReachingDelayResponse", "train.epochs=1", "analysis=none")
    assert "1 to do" in run("env=neurogym", "env.task=[yang19.go,yang19.anti]", "env.episodes=50", "--dry-run")
    assert "no target action" in run("env=neurogym", "env.task=Bandit-v0", expect=2)
