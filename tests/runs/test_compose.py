import pytest

from inherited_learned import InputError
from inherited_learned.components.catalog import option_files
from inherited_learned.machine import memory_gb
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.launch.plan import plan
from inherited_learned.runs.launch.resources import Threads, at_once_now, share_out
from tests.helpers import TINY


def values(key, *overrides, **flags):
    return [request.settings[key] for request in compose(overrides, **flags)]


def identities(*overrides):
    run = plan(compose([*TINY, *overrides]))[0].run
    return run.folder.path.name, run.analyses[0].identity


def test_defaults():
    assert values("target") == ["actions"]
    (tree,) = compose(["env=tree"])
    assert [tree.settings[key] for key in ("encoding", "architecture", "target", "env.holdout")] == [
        "structural",
        "gru",
        "state_policy",
        None,
    ]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("env=maze", "no env=maze"),
        ("sweeps=tre", "Did you mean tree"),
        ("+sweep=tree", "Did you mean sweeps"),
        ("epochs=3", "Did you mean train.epochs"),
        ("train.epoch=3", "Did you mean train.epochs"),
        ("+train.momentum=3", "no option train.momentum"),
        ("architecture.hidden_size=-4", "from 1 to 1024"),
        ("train.epochs=2.5", "whole number"),
        ("train.lr=nan", "above 0"),
        ("seed=true", "whole number"),
        ("~seed", "seed=None"),
        ("train=3", "config cannot|no option"),
        ("train.lr=${nothing}", "config cannot"),
        ("target=rewards", "state_policy or actions"),
        ("env.cohort=unrestricted", "needs env=tree"),
        ("env.data=real", "no real data"),
        ("env=tree env.episodes=5", "only to simulated"),
        ("env=arena architecture=gru", "Use architecture=banino"),
        ("encoding=tiles", "needs env=arena"),
        ("env=arena train.chunk_length=5", "does not apply to env=arena"),
        ("env=tree target=irl", "state_policy or actions"),
        ("irl.lr=1", "needs env=tmaze"),
        ("train.epochs=0", "from 1 to"),
        ("env=graph", "path of a table of edges"),
        ("env.episodes=5 architecture=gtrxl architecture.hidden_size=6", "Use a multiple"),
        ("architecture.heads=2", "needs architecture=gtrxl"),
        ("launcher.partition=a", "needs launcher=slurm"),
        ("launcher=local hydra/launcher=submitit_slurm", "disagree"),
        ("seed=0,1", "Add -m"),
        ("sweeps=tree seed=range(1000000000)", "limit is 10000"),
        ("sweeps=tree seed=range(0)", "no values"),
        ("seed=[0", "Cannot read"),
        ("seed=0 tree", "KEY=VALUE"),
    ],
)
def test_a_slip_gets_a_short_message(overrides, message):
    with pytest.raises(InputError, match=message) as caught:
        plan(compose(overrides.split()))
    assert len(str(caught.value)) < 250


@pytest.mark.parametrize("name", option_files("sweeps"))
def test_every_named_sweep_composes(name):
    lone = name in ("actor_critic_long", "actor_critic_path", "reversal_path")  # one long run each
    assert (len(compose([f"sweeps={name}"])) == 1) is lone


def test_the_command_line_overrides_a_sweeps_grid():
    assert len(compose(["sweeps=four_axes"])) == 24
    assert values("seed", "sweeps=tree", "seed=7,8", "encoding=random") == [7, 8]
    assert values("env", "sweeps=tree,radial", "seed=0") == ["tree", "tree", "radial", "radial"]
    assert set(values("train.epochs", "sweeps=four_axes", "train.epochs=1", "env=tree", "encoding=onehot")) == {1}


def test_both_ways_of_asking_for_slurm_agree():
    ours = compose(["launcher=slurm", "launcher.partition=gpu", "launcher.timeout_min=9"])[0].slurm
    assert (
        compose(["hydra/launcher=submitit_slurm", "hydra.launcher.partition=gpu", "hydra.launcher.timeout_min=9"])[
            0
        ].slurm
        == ours
    )
    assert (ours["partition"], ours["timeout_min"]) == ("gpu", 9)


def test_a_users_folder_adds_options_and_sweeps(tmp_path):
    for name, text in {
        "architecture/wide.yaml": "defaults: [gru, _self_]\nhidden_size: 256",
        "sweeps/mine.yaml": "# @package _global_\nhydra: {sweeper: {params: {architecture: 'wide,mlp'}}}",
    }.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    assert values("architecture.hidden_size", "sweeps=mine", config_dir=tmp_path) == [256, 128]
    (tmp_path / "architecture" / "gru.yaml").write_text("hidden_size: 1")
    with pytest.raises(InputError, match="named like a built-in"):
        compose([], config_dir=tmp_path)


def test_identity_follows_what_changes_results():
    training, analysis = identities()
    for harmless in ("device=cpu", "output_dir=x", "analysis=full", "train.clip_norm=1", "encoding.seed=4"):
        assert identities(harmless) == (training, analysis)
    for change in ("seed=1", "train.lr=0.1", "env.split_seed=1", "env.data_seed=1", "target=state_policy"):
        assert identities(change)[0] != training
    assert identities("analysis.permutations=9")[0] == training
    assert identities("analysis.permutations=9")[1] != analysis


def test_identity_follows_a_files_content_and_not_its_place(tmp_path):
    def planned(name, last):
        (tmp_path / name).write_text(f"mouse,bout,node\na,0,0\na,0,1\na,1,0\na,1,{last}\n")
        return plan(compose(["env=tree", f"env.data={tmp_path / name}"]))[0].manifest

    assert planned("a.csv", 1).identity == planned("é (2).csv", 1).identity != planned("a.csv", 2).identity
    assert planned("a.csv", 1).data_source == "custom"


def test_one_training_serves_several_analyses():
    (entry,) = plan(compose([*TINY, "analysis=quick,full", "analysis.seed=0,1"], multirun=True))
    assert [(analysis.level, analysis.settings["seed"]) for analysis in entry.run.analyses] == [
        ("full", 0),
        ("full", 1),
    ]


def test_the_last_round_takes_in_the_runs_that_are_left_over():
    assert [at_once_now(unended, 2, 64, mem_gb=1.5) for unended in (5, 4, 3, 2, 1)] == [2, 2, 3, 2, 2]
    assert at_once_now(17, 16, 64, mem_gb=1.5) == 17
    assert at_once_now(3, 2, 4, mem_gb=1.5) == 2


def test_cores_and_memory_are_shared_out(tmp_path):
    assert share_out(100, 16, 64, mem_gb=1.5) == (16, Threads(1, 1))
    assert share_out(4, 16, 64, mem_gb=1.5) == (4, Threads(4, 1))
    assert share_out(100, 16, 6, mem_gb=2.5) == (2, Threads(8, 3))
    assert share_out(100, 2, 0.5, mem_gb=1.5) == (1, Threads(2, 1))
    assert share_out(100, 2, 64, mem_gb=1.5, jobs=8) == (8, Threads(1, 1))
    (tmp_path / "job" / "step").mkdir(parents=True)
    (tmp_path / "job" / "memory.max").write_text(f"{2**27}\n")
    (tmp_path / "job" / "step" / "memory.max").write_text("max\n")
    (tmp_path / "membership").write_text("0::/job/step\n")
    assert memory_gb(tmp_path, tmp_path / "membership") == 0.125
