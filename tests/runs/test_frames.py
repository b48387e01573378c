"""Sweeps from Python."""

import json
import signal
import subprocess
import sys

import pytest

from inherited_learned import load_results, sweep
from inherited_learned.errors import InputError
from inherited_learned.runs.storage.folder import run_folders
from tests.helpers import ROOT, TINY, epochs_saved, run_here, started, wait_until

SCRIPT = """
import json, logging, os, signal, sys
import hydra, numpy, torch
from hydra.core.global_hydra import GlobalHydra
from inherited_learned.runs.frames import sweep

def state():
    loggers = [(each.level, each.disabled) for each in map(logging.getLogger, ("", "mine", "mlflow", "urllib3"))]
    generators = torch.get_rng_state().tolist(), numpy.random.get_state()[1].tolist()
    ours = {name: value for name, value in os.environ.items() if name.startswith("MLFLOW")}
    own = GlobalHydra.instance().hydra, hydra.version.getbase(), signal.getsignal(signal.SIGINT), os.getcwd()
    return loggers, list(logging.root.handlers), generators, ours, own

logging.basicConfig(level=logging.WARNING)
with hydra.initialize(version_base="1.2"):
    before = state()
    try:
        sweep(*sys.argv[1:])
    except KeyboardInterrupt:
        runs = sweep(*sys.argv[1:], "seed=0")
    assert state() == before, [(a, b) for a, b in zip(state(), before) if a != b]
print(runs[["state", "seed", "val/ll_bits"]].to_json(orient="records"))
"""


def test_a_sweep_returns_its_own_runs_and_the_folder_all(out, capsys):
    (other,) = run_here(out, *TINY, "seed=7")
    folders = run_here(out, *TINY, "train.lr=0.001,0.01")
    runs = sweep(*TINY, "-m", "train.lr=0.01,0.001", f"output_dir={out}", progress=False)
    assert capsys.readouterr() == ("", "")
    assert runs["train.lr"].tolist() == [0.01, 0.001] and set(runs["state"]) == {"done"}
    assert runs["val/ll_bits"].tolist() == [folder.results().metrics["val/ll_bits"] for folder in folders[::-1]]
    everything = load_results(out).set_index("folder")
    assert len(everything) == 3 and everything.loc[str(other.path), ["seed", "data.source"]].tolist() == [
        7,
        "simulated",
    ]
    planned = sweep(*TINY, "seed=7,8", "dry_run=true", f"output_dir={out}")
    assert planned["state"].tolist() == ["done", "to do"] and len(run_folders(out)) == 3


def test_a_sweep_over_the_analysis_has_a_row_for_each(out):
    words = [*TINY, "analysis=quick", "analysis.lookup_window=1,3"]
    run_here(out, *words)
    runs = sweep(*words, f"output_dir={out}")
    assert runs["analysis.lookup_window"].tolist() == [1, 3] and runs["reference/lookup/ll_bits"].nunique() == 2
    assert load_results(out)["analysis.lookup_window"].tolist() == [3]
    assert sorted(load_results(out, analyses="all")["analysis.lookup_window"]) == [1, 3]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["train.lrr=1"], "train.lr"),
        ([["env=radial"]], "a string of its own"),
        (["--dry-run"], "dry_run=true"),
        (["summary"], "KEY=VALUE"),
        (["launcher.jobs=1,2"], "cannot differ"),
    ],
)
def test_bad_input_is_an_input_error(words, message, tmp_path):
    with pytest.raises(InputError, match=message):
        sweep(*words, f"output_dir={tmp_path}")
    with pytest.raises(InputError, match="no runs"):
        load_results(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_released_folder_opens(tmp_path):
    (tmp_path / "runs").symlink_to(ROOT / "tests" / "formats" / "format_1")
    (run,) = load_results(tmp_path).to_dict("records")
    assert (run["env"], run["analysis.version"], run["val/ll_bits"]) == ("tree", 1, -1.64721590842957)


@pytest.mark.system
def test_a_script_with_no_main_guard_is_interrupted_resumes_and_keeps_its_own_state(out, tmp_path, monkeypatch):
    words = [*TINY, "train.epochs=150", "checkpoint_seconds=0.01"]
    (script := tmp_path / "script.py").write_text(SCRIPT)
    monkeypatch.delenv("MLFLOW_LOGGING_LEVEL")
    command = [sys.executable, script, *words, "seed=0,1", "launcher.jobs=1", f"output_dir={out}"]
    with started(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        wait_until(lambda: any(epochs_saved(out)) or process.poll() is not None)
        process.send_signal(signal.SIGINT)
        printed, progress = process.communicate(timeout=300)
    assert process.returncode == 0, progress
    (whole,) = run_here(tmp_path / "whole", *words)
    wanted = pytest.approx(whole.results().metrics["val/ll_bits"], abs=1e-9)
    assert json.loads(printed) == [{"state": "done", "seed": 0, "val/ll_bits": wanted}]
    assert "radial-structural-gru-seed0: done" in progress and "env.episodes" not in progress
