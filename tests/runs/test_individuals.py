"""Whole runs with embeddings, a signal, or a path of penalties, and the verb that reads them."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from inherited_learned.cli.main import main
from inherited_learned.errors import InputError
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.launch.plan import plan
from inherited_learned.runs.storage.folder import run_folders
from inherited_learned.training.checkpoints import load_checkpoint
from tests.helpers import StopsAt, assert_same_run, run_here
from tests.runs.test_choice_family import SHORT, finished

nine_learners = runpy.run_path(str(Path(__file__).parents[2] / "examples/choices/nine_learners.py"))["nine_learners"]
COLUMNS = ["participant=learner", "episode=session", "choice=key", "reward=won", "keep=rate", "folds=3"]
PARTS = ["architecture.subject_size=2", "env.signal=error"]
PATH = ["architecture.penalty_path=[1000,1]", "architecture.path_epochs=2", "train.stopping_fraction=0.5"]


def learners(path, change=lambda table: table, sessions=2, trials=20):
    change(nine_learners(sessions, trials)).to_csv(path, index=False)
    return ["env=choices", f"env.data={path}", "env.simulated=true", *(f"env.{key}" for key in COLUMNS)]


def test_nothing_of_a_held_out_trial_reaches_the_weights_or_an_earlier_prediction(tmp_path):
    first = finished(tmp_path, *learners(tmp_path / "a.csv"), *SHORT, *PARTS, *PATH)
    late = first.latents().eval("held_out == 1 and episode == 2 and trial >= 10").to_numpy()

    def altered(table):
        return table.assign(key=table.key ^ late, error=table.error + 50 * late)

    second = finished(tmp_path, *learners(tmp_path / "b.csv", altered), *SHORT, *PARTS, *PATH)
    torch.testing.assert_close(first.model().state_dict(), second.model().state_dict(), rtol=0, atol=0)
    one, other = first.latents(), second.latents()
    for name in "p_1", "embedding_1":
        np.testing.assert_array_equal(one[name] != other[name], late & (one.trial > 10))
    scored = one[one.held_out == 1]
    by_hand = np.exp(np.log(np.where(scored.choice == "1", scored.p_1, scored.p_0)).mean())
    assert (len(scored), first.metrics["val/likelihood"]) == (120, pytest.approx(by_hand))


def test_a_path_resumes_exactly_and_keeps_the_chosen_network(tmp_path):
    overrides = [*learners(tmp_path / "t.csv"), *SHORT, *PARTS, *PATH, "checkpoint_seconds=0", "train.lr=0.05"]
    overrides += ["train.epoch_steps=10"]
    with pytest.raises(KeyboardInterrupt):
        run_here(tmp_path / "a", *overrides, monitor=StopsAt("epoch 4/5"))
    run_here(tmp_path / "a", *overrides)
    run = finished(tmp_path / "b", *overrides)
    assert_same_run(run_folders(tmp_path / "a")[0], run.folder)
    metrics = run.metrics
    assert (metrics["path/chosen_scale"], metrics["path/2/scale"], metrics["path/inner_units"]) == (1, 1000, 3)
    assert metrics["path/2/shortfall"] > metrics["path/2/shortfall_se"]
    kept = load_checkpoint(run.folder.checkpoint("path-1"))["model"]
    torch.testing.assert_close(run.model().state_dict(), kept, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["env=bandit", "env.episodes=9", "architecture.subject_size=2"], "two or more participants"),
        (["env=bandit", "env.episodes=9", "architecture.signal_weight=2"], "Set env.signal"),
        (["env=bandit", "env.episodes=9", "architecture.path_epochs=2"], "needs a path"),
        (["env=bandit", "env.episodes=9", "architecture.penalty_path=[1,2]"], "needs 3 inner"),
        (["env=bandit", "architecture.penalty_path=[1,1]"], "two or more different numbers"),
        (["env=radial", "env.episodes=9", "architecture=disrnn", "architecture.subject_size=2"], "for choice tasks"),
    ],
)
def test_keys_that_cannot_be_served_are_refused_before_training(overrides, words):
    with pytest.raises(InputError, match=words):
        plan(compose(overrides))


def test_the_verb_exports_embeddings_and_matches_latents(tmp_path, capsys):
    table = learners(tmp_path / "t.csv")
    runs = [finished(tmp_path, *table, *SHORT, PARTS[0], f"env.fold={fold}") for fold in (0, 1)]
    out, embeddings = f"out={tmp_path / 'e.tsv'}", ["latents", str(runs[0].path), "table=embeddings"]
    assert main([*embeddings, "against=rates", out]) == 2
    assert "Did you mean rate?" in capsys.readouterr().err
    assert main([*embeddings, "against=rate", out]) == 0
    exported, model = pd.read_csv(tmp_path / "e.tsv", sep="\t").set_index("participant"), runs[0].model()
    assert exported.rate.tolist() == pytest.approx(np.arange(1, 10) / 10)
    assert exported.index[exported.learned == 1].tolist() == list(model.subjects.names)
    np.testing.assert_allclose(exported.embedding_2[exported.learned == 1], model.subjects.vectors.data[:, 1], 1e-5)
    assert (tmp_path / "e.png").read_bytes().startswith(b"\x89PNG")

    matches = ["latents", "disrnn", "table=matches", f"output_dir={tmp_path}"]
    assert main([*matches, f"out={tmp_path / 'm.tsv'}"]) == 0
    found = pd.read_csv(tmp_path / "m.tsv", sep="\t")
    assert sorted(found.run) == sorted(2 * [run.path.name for run in runs])
    pair, (one, other) = found[found.set == 1], (run.latents() for run in runs)
    first, second = (pair.set_index("run").latent[run.path.name] for run in runs)
    assert pair.r.tolist() == pytest.approx([1, one[f"latent_{first}"].corr(other[f"latent_{second}"])], abs=1e-4)
    assert pair.recurs.all()  # the same seed, hardly trained
    finished(tmp_path, "env=bandit", "env.episodes=9", *SHORT)
    assert main([*matches, f"out={tmp_path / 'n.tsv'}"]) == 2
    assert "different choices" in capsys.readouterr().err


@pytest.mark.system
def test_learning_rates_and_a_prediction_error_are_recovered_and_noise_is_not(tmp_path):
    table = [*learners(tmp_path / "t.csv", sessions=30, trials=100), "env.split_by=episode", "analysis=quick"]
    small = ["architecture.hidden_size=3", "architecture.update_width=8", "architecture.update_layers=2"]
    small += ["train.epochs=10", "train.batch_size=32", "train.lr=0.01"]
    run = finished(tmp_path, *table, *small, *PARTS)
    metrics = run.metrics
    assert abs(metrics["embedding/rate/rho"]) > 0.9
    assert metrics["signal/head/r2_low"] > metrics["signal/untrained/r2"] > metrics["signal/task/r2"] > 0.5
    assert metrics["signal/gain_on_untrained_low"] > 0
    assert {"signal", "embedding_rate", "graph"} < {path.stem for path in run.path.rglob("*.png")}
    noise = finished(tmp_path, *table, *small, "train.epochs=3", "env.signal=noise").metrics
    for name in "head/r2", "trained/r2", "gain_on_untrained":
        assert noise[f"signal/{name}_low"] < 0
        assert abs(noise[f"signal/{name}"]) < 0.01
