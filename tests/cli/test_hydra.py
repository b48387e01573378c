"""What a user of Hydra expects to work."""

import os
import subprocess
import sys

import pytest
import yaml

from inherited_learned import InputError
from inherited_learned.cli.main import main
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.launch.plan import plan
from tests.helpers import COMMAND, ROOT

TABLE = ["env=choices", "env.participant=who", "env.choice=key", "env.folds=2"]


def values(key, *overrides):
    return [request.settings[key] for request in compose(overrides, multirun=True)]


@pytest.mark.system
def test_a_glob_sweeps_the_options_that_fit(caplog):
    assert values("encoding", "encoding=glob(*)", "env.episodes=4") == ["onehot", "random", "structural"]
    assert "encoding=graded does not go with env=radial as its keys are" in caplog.text
    assert "encoding=tiles does not go with env=radial" in caplog.text
    assert values("encoding", "env=arena", "encoding=glob(*)") == ["tiles", "velocity"]
    assert values("architecture", "architecture=glob(*rnn,exclude=dis*)") == ["ctrnn", "rnn"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("encoding=glob(z*)", "matches nothing"),
        ("seed=glob(*)", "matches nothing"),
        ("encoding=glob(t*)", "needs env=arena"),
        ("encoding=random,tiles", "needs env=arena"),
        ("hydra/sweeper=optuna", "basic sweeper"),
        ("hydra.sweeper._target_=hydra_plugins.OptunaSweeper", "basic sweeper"),
        ("+hydra.sweeper.n_trials=5", "basic sweeper"),
        ("+hydra.sweeper.params.seed=1", "only from a file"),
        ("sweeps=search", "basic sweeper"),
        ("sweeps=tuned", "basic sweeper"),
        ("train.lr=interval(0,1)", "not a list"),
    ],
)
def test_what_is_not_run_is_refused_in_words(words, message, tmp_path):
    for name, text in {
        "sweeps/search.yaml": "# @package _global_\ndefaults:\n  - override /hydra/sweeper: optuna",
        "sweeps/tuned.yaml": "# @package _global_\ndefaults:\n  - override /hydra/sweeper: tuner\n"
        "hydra: {sweeper: {params: {train.lr: 'interval(0,1)'}}}",
        "hydra/sweeper/tuner.yaml": "_target_: lab.Tuner",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        compose(words.split(), multirun=True, config_dir=tmp_path)


@pytest.mark.system
def test_files_and_columns_are_swept_and_real_commas_kept(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, name in enumerate(["a.csv", "é (2).csv", "x,y.csv"]):
        rows = "".join(f"{who},{t % 2},{int(t > number)},{t % 3 // 2},1\n" for who in "pq" for t in range(6))
        (tmp_path / name).write_text(f'who,key,won,007,"won,late"\n{rows}', encoding="utf-8")
    won = [*TABLE, "env.reward=won"]
    assert values("env.data", *won, "env.data=x,y.csv", "seed=0,1") == ["x,y.csv"] * 2
    assert values("env.data", *won, "env.data=x,*.csv") == ["x,*.csv"]
    assert values("env.data", *won, "env.data=a.csv,x,y.csv,é (2).csv") == ["a.csv", "x,y.csv", "é (2).csv"]
    assert values("env.data", *won, "env.data=a.csv,'b,c.csv'") == ["a.csv", "b,c.csv"]
    assert values("env.reward", *TABLE, "env.data=a.csv", "env.reward=won,late") == ["won,late"]
    assert values("env.cohort", "env=tree", "env.cohort=restricted, unrestricted") == ["restricted", "unrestricted"]
    assert values("env.data", "env=tree", "env.data=${hydra:runtime.cwd}/a.csv") == [str(tmp_path / "a.csv")]
    assert values("env.keep", *won, "env.data=a.csv", "env.keep=null,007") == [None, ["007"]]
    runs = plan(compose([*TABLE, "env.data=a.csv,é (2).csv", "env.reward=won,007"], multirun=True))
    assert runs[0].run.name.endswith("env.data=a.csv env.reward=won (custom)")
    assert len({entry.run.name for entry in runs}) == len(runs) == 3  # the files agree in the column 007
    with pytest.raises(InputError, match="Add -m"):
        compose([*won, "env.data=a.csv,é (2).csv"])


def test_a_charset_reads_a_file_and_is_no_part_of_the_identity(tmp_path):
    def identity(charset, *overrides):
        rows = "".join(f"{who},{'左右'[t % 2]},{t // 2 % 2}\n" for who in "pq" for t in range(6))
        (tmp_path / "t.csv").write_text(f"who,key,won\n{rows}", encoding=charset)
        return plan(compose([*TABLE, "env.reward=won", f"env.data={tmp_path}/t.csv", *overrides]))[0].manifest.identity

    assert identity("shift_jis", "env.charset=shift_jis") == identity("utf-8")


def test_cfg_prints_each_part_and_resolves(capsys):
    def shown(words):
        assert main(words.split()) == 0
        return list(yaml.safe_load_all(capsys.readouterr().out))

    assert [job["seed"] for job in shown("--cfg job --resolve -m seed=3,4")] == [3, 4]
    assert shown("--cfg job -p train train.epochs=${analysis.splits}")[0]["epochs"] == 20
    slurm = "launcher=slurm launcher.cpus=3 --cfg"
    assert shown(f"{slurm} hydra")[0]["hydra"]["launcher"]["cpus_per_task"] == "${launcher.cpus}"
    assert shown(f"{slurm} hydra --resolve")[0]["hydra"]["launcher"]["cpus_per_task"] == 3
    (whole,) = shown(f"{slurm} all --resolve")
    assert (whole["env"]["name"], whole["hydra"]["launcher"]["cpus_per_task"]) == ("radial", 3)


@pytest.mark.system
def test_info_shows_where_the_config_comes_from():
    said = subprocess.check_output([*COMMAND, "--info", "env=bandit"], text=True)
    assert all(part in said for part in ("Config search path", "Defaults Tree", "pair/bandit_disrnn", "SlurmLauncher"))


@pytest.mark.system
def test_bash_completes_groups_keys_and_a_users_options(tmp_path):
    (program := tmp_path / "inherited-learned").write_text(
        f'#!/bin/sh\nexec "{sys.executable}" -m inherited_learned "$@"'
    )
    program.chmod(0o755)
    script = """eval "$(inherited-learned -sc install=bash)"; complete -p inherited-learned > /dev/null || exit 1
    for COMP_LINE in "$@"; do
        COMP_CWORD=$(($(wc -w <<< "$COMP_LINE") - 1)); hydra_bash_completion; echo "${COMPREPLY[*]}"
    done"""
    lines = ["e", "env=tree --dry-run env.coh", "--config-dir examples/lab architecture=l"]
    command = ["bash", "-c", script, "bash", *(f"inherited-learned {line}" for line in lines)]
    said = subprocess.check_output(command, text=True, cwd=ROOT, env=os.environ | {"PATH": f"{tmp_path}:{os.defpath}"})
    assert said.splitlines() == ["encoding. encoding= env. env=", "env.cohort=", "architecture=leaky architecture=lstm"]
