"""`analysis.baselines` in whole runs."""

import numpy as np
import pandas as pd
import pytest

from inherited_learned import load_run
from inherited_learned.errors import InputError
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.launch.plan import plan
from tests.helpers import run_here

ALONE = ["train.epochs=0", "analysis.baselines=[logistic]", "analysis.baselines.logistic.lags=1"]


def two_step_table(path, change=lambda table: table):
    """Eight made-up planners with three days each, who win or lose 50 points. Which ship flies where differs."""
    rng, rows = np.random.default_rng(0), []
    for who in range(8):
        for day in range(3):
            goal = 0
            for trial in range(40):
                ship = goal ^ who % 2 ^ (rng.random() < 0.1)
                planet = ship ^ who % 2 ^ (rng.random() < 0.3)
                won = rng.random() < (0.8 if planet == trial // 10 % 2 else 0.2)
                goal = planet if won else 1 - planet
                rows.append((f"p{who}", day, "LR"[ship], ("red", "blue")[planet], 50 if won else -50))
    change(pd.DataFrame(rows, columns=["who", "day", "ship", "planet", "points"])).to_csv(path, index=False)
    keys = ["participant=who", "episode=day", "choice=ship", "reward=points", "after=planet", "folds=3"]
    return ["env=choices", f"env.data={path}", *(f"env.{key}" for key in keys)]


def finished(out, *overrides, **options):
    return load_run(run_here(out, *overrides, **options)[0].path)


def test_the_two_step_model_is_the_best_baseline_for_planners_and_adding_it_trains_nothing(tmp_path):
    network = [*two_step_table(tmp_path / "t.csv"), "train.epochs=1", "train.epoch_steps=1", "analysis=none"]
    network += ["architecture=gru", "train.fused=false"]
    before = finished(tmp_path, *network, "env.model=two_step")
    trained_at = before.folder.checkpoint("trained").stat().st_mtime_ns
    run = finished(tmp_path, *network, "env.model=two_step", "analysis.baselines=[forgetting,two_step,sr]")
    assert (run.path, run.folder.checkpoint("trained").stat().st_mtime_ns) == (before.path, trained_at)
    metrics = run.metrics
    assert metrics["baseline/two_step/parameter/weight"] > 0.8
    assert metrics["baseline/two_step/pooled/likelihood"] == pytest.approx(metrics["reference/cognitive/likelihood"])
    assert metrics["reference/best_baseline/likelihood"] > metrics["baseline/forgetting/pooled/likelihood"] + 0.03
    assert not [name for name in metrics if name.startswith("baseline/sr")]
    assert len(run.arrays["baseline/two_step/participants"]) == len(run.arrays["baseline/two_step/parameter/beta"]) == 8


@pytest.mark.parametrize("unit", ["group", "episode"])
def test_no_held_out_choice_reaches_a_fit_or_the_choice_of_the_best(tmp_path, unit):
    def run(name, rows=()):
        def always_left(table):
            table.loc[list(rows), "ship"] = "L"
            return table

        return finished(tmp_path, *two_step_table(tmp_path / name, always_left), *ALONE, f"env.split_by={unit}")

    first = run("a.csv")
    held = first.task.held_out[first.episodes.episode_index]
    changed, control = run("b.csv", np.flatnonzero(held)), run("c.csv", np.flatnonzero(~held)[:30])
    fitted = [name for name in first.metrics if name.endswith("training_score") or "/parameter/" in name]
    assert len(fitted) == 5
    assert all(changed.metrics[name] == first.metrics[name] != control.metrics[name] for name in fitted)
    for fit in ("pooled", "individual"):
        names = [f"baseline/logistic/{fit}/group_{name}/likelihood" for name in first.task.units[first.task.held_out]]
        whole = f"baseline/logistic/{fit}/likelihood"
        assert np.exp(np.log([first.metrics[name] for name in names]).mean()) == pytest.approx(first.metrics[whole])
        assert changed.metrics[whole] != first.metrics[whole]


def test_a_users_model_is_a_baseline_too(tmp_path):
    (tmp_path / "cognitive").mkdir()
    (tmp_path / "cognitive" / "coin.yaml").write_text("name: coin\n_target_: bent_coin.Coin\n")
    (tmp_path / "bent_coin.py").write_text(
        "class Coin:\n    parameters = {'p': (0.5, 0, 1)}\n"
        "    def start(self, responses, p): self.p = p\n"
        "    def predict(self, stimulus): return [1 - self.p, self.p]\n"
        "    def learn(self, stimulus, choice, reward): pass\n"
    )
    overrides = ["env=bandit", "env.episodes=5", "env.trials=20", "train.epochs=0", "analysis.baselines=coin"]
    run = finished(tmp_path / "out", *overrides, config_dir=tmp_path)
    assert run.metrics["baseline/coin/parameter/p"] == pytest.approx(run.task.train.actions.mean(), abs=1e-3)


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        (["env=bandit", "analysis.baselines=[sr,two_step]"], "None of analysis.baselines applies: sr needs"),
        (["env=bandit", "analysis.baselines=gq"], "gql"),
        (["env=bandit", "train.epochs=0"], "Add analysis.baselines=all"),
        (["env=bandit", "env.agent=two_step"], "needs env.after"),
        (["env=radial", "analysis.baselines=all"], "has no use for"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(overrides, said):
    with pytest.raises(InputError, match=said):
        plan(compose([*overrides, "env.episodes=4"]))
