import csv
import os
import pty
import subprocess

import pytest

from inherited_learned.cli.main import main
from tests.helpers import COMMAND, LIGHT, ROOT, TINY, cli, run_here, started, tracked


@pytest.mark.system
def test_the_headline_command_shortened_then_repeated_then_its_tables(tmp_path):
    words = ["env=radial", "encoding=random", "-m", "seed=0,1", *TINY, *LIGHT, "analysis=full"]
    text = cli(tmp_path, *words)
    assert "radial-random-gru-seed1" in text
    assert "2 done" in text
    assert "\x1b" not in text
    assert "2 already done, 0 to do" in cli(tmp_path, *words)
    assert [run.info.status for run in tracked(tmp_path)[1]] == ["FINISHED"] * 2
    text = cli(tmp_path, "tables")
    assert text.count("sweeps=") == 1 and "runs=published" in text
    with (tmp_path / "paper" / "table_9.csv").open(encoding="utf-8") as file:
        cell = next(row for row in csv.DictReader(file) if row["row"] == "Random, trained")
    wanted = [run.data.metrics["pc1_rho/trained"] for run in tracked(tmp_path)[1]]
    assert (float(cell["mean"]), cell["n"], cell["marks"]) == (
        pytest.approx(sum(wanted) / 2),
        "2",
        "simulated; shortened",
    )


@pytest.mark.system
def test_a_terminal_gets_a_progress_bar(out):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "200"}
    command = [*COMMAND, *TINY, "train.epochs=300", f"output_dir={out}"]
    with started(command, stdout=subprocess.DEVNULL, stderr=theirs, env=environment) as process:
        os.close(theirs)
        screen = b""
        try:
            while block := os.read(ours, 65536):
                screen += block
        except OSError:  # Linux's way of saying that the other end has closed
            os.close(ours)
        assert process.wait() == 0
    assert all(part in screen.decode() for part in ("━", "all runs", "epoch"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("stats", "Did you mean status"),
        ("--frobnicate", "--frobnicate"),
        ("tables", "make run"),
        ("ui", "make run"),
        ("tables outdir=x", "output_dir"),
        ("architecture.hidden_size=-1", "hidden_size"),
        ("env=tree", "env.data=simulated"),
        ("data", "github.com"),
        ("env=tree env.data=bad.csv", "bad.csv, row 3"),
        ("env=tree env.data=absent.csv", "not a file"),
        ("env=tree env.data=simulated env.episodes=5 env.holdout=B1", "no 'B1'"),
        ("env.episodes=5 encoding=random encoding.classes=30", "25 nodes"),
        ("env.episodes=5 output_dir=bad.csv", "is a file"),
        ("env.episodes=5 device=cuda", "no GPU"),
        ("env.episodes=5 launcher=slurm", "needs sbatch"),
        ("-m launcher.jobs=1,2", "cannot differ"),
    ],
)
def test_bad_input_stops_before_anything_is_written(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (tmp_path / "bad.csv").write_text("mouse,bout,node\na,0,0\na,0,5\n")
    assert main(words.split()) == 2
    said = capsys.readouterr().err
    assert message in said
    assert len(said.splitlines()) <= 5
    assert [path.name for path in tmp_path.iterdir()] == ["bad.csv"]


def test_a_dry_run_and_status_say_what_is_done(out, capsys):
    run_here(out, *TINY)
    assert main([*TINY, "--dry-run", "seed=0,1", "-m", f"output_dir={out}"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()[:2]] == ["done", "would"]
    assert len(list((out / "runs").iterdir())) == 1
    assert main(["status", f"output_dir={out}"]) == 0
    assert "1 done, 0 running" in capsys.readouterr().out
    assert len(tracked(out)[1]) == 1


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_reader_that_leaves_early_gets_no_error_message(unbuffered):
    reading, writing = os.pipe()
    os.close(reading)
    settings = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    done = subprocess.run([*COMMAND, "--help"], stdout=writing, stderr=subprocess.PIPE, env=settings, check=False)
    os.close(writing)
    assert (done.returncode, done.stderr) == (1, b"")


def test_make_refuses_options_outside_args():
    def make(*words):
        return subprocess.run(["make", "-n", "-C", ROOT, "run", *words], capture_output=True, text=True, check=False)

    assert "inside ARGS" in make("train.epochs=5").stderr
    assert "seed=0,1,2,3,4 train.epochs=5" in make("ARGS=train.epochs=5").stdout


def test_data_checks_the_real_mice(real_data, capsys):
    assert main(["data"]) == 0
    assert "restricted: 10 mice, 1578 bouts, 150042 decisions (as published)" in capsys.readouterr().out
