"""Whole runs on the choice tasks."""

import numpy as np
import pandas as pd
import pytest
import torch

from inherited_learned import load_run
from inherited_learned.cli.main import main
from inherited_learned.models.replay import replay
from inherited_learned.runs.storage.folder import run_folders
from inherited_learned.runs.tracking.publish import publish
from tests.helpers import LIGHT, TINY, StopsAt, assert_same_run, published_from, run_here, task_for

SHORT = ["train.epochs=3", "train.epoch_steps=2", "train.batch_size=4", "architecture.hidden_size=2", "analysis=none"]
PIPELINE = ["env.model=filter", "pretrain.agents=12", "pretrain.finetune_epochs=2"]


def finished(out, *overrides):
    return load_run(run_here(out, *overrides)[0].path)


def people(path, change=lambda table: table):
    """Made-up choices of six people, and the keys that read them."""
    rng = np.random.default_rng(0)
    cue, state = rng.integers(2, size=240), np.arange(240) // 10 % 2
    key = cue ^ np.roll(state, 1) ^ (rng.random(240) < 0.15)
    names = np.repeat(["=1+1", "Zoë", "c", "d", "e", "f"], 40)
    won = (key == cue ^ state) ^ (rng.random(240) < 0.1)
    table = pd.DataFrame({"who": names, "cue": cue, "key pressed": key, "won": 1 * won, "state": state})
    table = table.assign(onset=np.arange(240) * 2.5, right=cue ^ state)
    table.loc[7, "key pressed"] = None
    change(table).to_csv(path, index=False)
    columns = ["participant=who", "choice=key pressed", "reward=won", "stimulus=cue", "context=state", "correct=right"]
    return ["env=choices", f"env.data={path}", *(f"env.{key}" for key in [*columns, "keep=onset", "folds=3"])]


@pytest.mark.parametrize("network", ["disrnn", "gru"])
def test_nothing_of_a_held_out_participant_reaches_the_fold(tmp_path, network):
    wide_enough = f"architecture={network}", "architecture.hidden_size=8"  # two ReLUs can both be dead

    def run(name, *whose):
        def scramble(table):
            own = table.who.isin(whose)
            table.loc[own, ["won", "cue"]] = 1 - table.loc[own, ["won", "cue"]].to_numpy()[::-1]
            return table

        return finished(tmp_path, *people(tmp_path / name, scramble), *SHORT, *PIPELINE, *wide_enough)

    first = run("a.csv")
    held, trained = run("b.csv", *first.task.validation.groups), run("c.csv", *first.task.train.groups[:2])
    torch.testing.assert_close(first.model().state_dict(), held.model().state_dict(), rtol=0, atol=0)
    assert first.metrics["val/likelihood"] != held.metrics["val/likelihood"]
    assert held.metrics["cognitive/hazard"] == first.metrics["cognitive/hazard"] != trained.metrics["cognitive/hazard"]
    agents = first.kind.simulated()
    assert (len(agents), set(agents.groups)) == (12, set(first.task.train.groups))
    assert not np.array_equal(agents.select([0]).actions, agents.select([4]).actions)


@pytest.mark.parametrize("stop", [1, 3, 4])
def test_the_pipeline_resumes_exactly_in_every_stage(tmp_path, stop):
    overrides = [*people(tmp_path / "t.csv"), *SHORT, *PIPELINE, "architecture.warmup=0.4", "checkpoint_seconds=0"]
    overrides += ["train.stopping_fraction=0.3"]
    with pytest.raises(KeyboardInterrupt):
        run_here(tmp_path / "a", *overrides, monitor=StopsAt(f"epoch {stop}/5"))
    run_here(tmp_path / "a", *overrides, monitor=(monitor := StopsAt(None)))
    assert monitor.seen[0] == f"epoch {stop + 1}/5"
    assert_same_run(run_folders(tmp_path / "a")[0], whole := run_here(tmp_path / "b", *overrides)[0])
    assert ["train/penalty" in entry for entry in whole.curves()] == [False, True, True, True, True]


def test_early_stopping_keeps_the_best_epoch(tmp_path):
    overfits = ["architecture=gru", "train.epochs=6", "train.lr=0.05", "train.validate_every=1", "analysis=none"]
    run = finished(tmp_path, *people(tmp_path / "t.csv"), *overfits)
    curves = run.folder.curves()
    best = np.argmax([entry["train/stopping_likelihood"] for entry in curves])
    assert run.metrics["model/best_epoch"] == best + 1 < 6
    assert run.metrics["val/likelihood"] == curves[best]["val/likelihood"] != curves[4]["val/likelihood"]


def test_a_users_table_gives_likelihoods_figures_and_regressors(out, tmp_path, capsys):
    run = finished(out, *people(tmp_path / "t.csv"), *SHORT, "env.model=filter", "analysis=quick")
    assert main(["latents", str(run.path), f"out={tmp_path / 'z.tsv'}"]) == 0
    assert (tmp_path / "z.tsv").read_bytes() == next(run.path.rglob("latents.tsv")).read_bytes()
    assert main(["latents", str(run.path), f"out={tmp_path / 'z.tsv'}"]) == 2
    table, model = pd.read_csv(tmp_path / "z.tsv", sep="\t"), run.model()
    assert (table.participant[0], table.participant[40], table.onset[239]) == ("'=1+1", "Zoë", 597.5)
    assert np.flatnonzero(table.choice.isna()).tolist() == [7]
    np.testing.assert_allclose(table.latent_1, replay(model, run.episodes).states[:, model.order[0]], atol=1e-5)
    scored = table[table.held_out == 1].dropna()
    by_hand = np.exp(np.log(np.where(scored.choice == 1, scored.p_1, scored.p_0)).mean())
    assert run.metrics["val/likelihood"] == pytest.approx(by_hand, abs=1e-5)
    groups = [name.removesuffix("steps") for name in run.metrics if name.endswith("/steps")]
    each, steps = ([run.metrics[group + name] for group in groups] for name in ("likelihood", "steps"))
    assert np.exp(np.average(np.log(each), weights=steps)) == pytest.approx(by_hand, abs=1e-5)
    figures = {path.stem for path in run.path.rglob("*.png")}
    assert figures == {"training", "encounters", "bottlenecks", "latents", "update_rules", "graph", "habits"}
    publish(out)
    assert published_from(out)[0].metrics == run.metrics


def test_the_default_sizes_follow_the_task():
    assert task_for("env=bandit", "env.episodes=4").episodes.observations.shape == (800, 2)
    from inherited_learned.runs.config.compose import compose

    sizes = [compose([f"env={env}", "architecture=disrnn"])[0].settings for env in ("reversal", "bandit", "tree")]
    assert [(s["architecture.hidden_size"], s["architecture.update_width"]) for s in sizes] == [
        (10, 20),
        (5, 8),
        (10, 20),
    ]


@pytest.mark.system
def test_the_defaults_recover_q_learning_and_an_untrained_network_does_not(tmp_path):
    run = finished(tmp_path, "env=bandit", "architecture=disrnn", "analysis=quick")
    assert run.metrics["disrnn/open_latents"] == 2
    assert min(run.metrics["recovery/q_0"], run.metrics["recovery/q_1"]) > 0.95
    assert run.metrics["val/likelihood"] == pytest.approx(run.metrics["reference/agent/likelihood"], abs=0.005)
    assert run.metrics["recovery/passed"] == 1
    assert finished(tmp_path, "env=bandit", *SHORT, "analysis=quick").metrics["recovery/passed"] == 0


@pytest.mark.system
def test_a_disrnn_is_audited_and_lesioned_on_the_reversal_task_and_in_a_maze(tmp_path):
    run = finished(tmp_path, "env=reversal", "env.episodes=20", *SHORT, "analysis=full")
    assert run.metrics["audit/pair/input"] > 0.99 > 0.05 > run.metrics["audit/context/input"]
    assert run.metrics["lesion/latent_1/played/inference"] != run.metrics["lesion/none/played/inference"]
    maze = finished(tmp_path, *TINY[:3], *LIGHT, "architecture=disrnn")
    assert maze.metrics["lesion/pc1/trained/tv"] > 0
    assert maze.metrics["disrnn/open_latents"] == 8
