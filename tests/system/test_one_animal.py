"""One simulated rat's sessions, in points and in Parquet, from the command to every place that shows a result."""

import re

import numpy as np
import pandas as pd
import pytest

from inherited_learned import load_run
from inherited_learned.cli.main import main
from tests.helpers import run_here

pytestmark = pytest.mark.system
WIN, LOSS, ALPHA, BETA = 150, -50, 0.4, 0.025  # β is for a point


def sessions(count=12, trials=150):
    """A Q-learner, whose better lever changes every 25 trials."""
    rng, rows = np.random.default_rng(0), []
    for day in range(count):
        values = np.zeros(2)
        for trial in range(trials):
            best = trial // 25 % 2
            key = int(rng.random() < 1 / (1 + np.exp(BETA * (values[0] - values[1]))))
            points = WIN if rng.random() < (0.8 if key == best else 0.2) else LOSS
            values[key] += ALPHA * (points - values[key])
            rows.append({"rat": "R7", "day": day, "best": best, "key": key, "points": points})
    return pd.DataFrame(rows)


def test_results_are_in_points_and_intervals_are_said_to_be_over_episodes(out, tmp_path, capsys):
    table = sessions()
    table.to_parquet(tmp_path / "rat.parquet")
    folders = run_here(
        out,
        *("env=choices", f"env.data={tmp_path / 'rat.parquet'}", "env.simulated=true", "env.model=q_learning"),
        *("env.participant=rat", "env.episode=day", "env.choice=key", "env.reward=points"),
        *("env.context=best", "env.correct=best", "env.split_by=episode", "env.folds=2", "env.fold=0,1"),
        *("train.epochs=3", "train.epoch_steps=5", "train.batch_size=4", "architecture.hidden_size=2"),
    )
    runs, scored = [load_run(folder.path) for folder in folders], []
    for run in runs:
        assert run.metrics["cognitive/beta/in_user_units"] == pytest.approx(BETA, rel=0.25)
        assert (run.metrics["scale/reward/low"], run.metrics["scale/reward/high"]) == (LOSS, WIN)
        assert run.metrics["accuracy/n/encounter_1"] == 6
        scored += [name for name in run.metrics if re.fullmatch("group_.*/likelihood", name)]
    assert sorted(scored) == sorted(f"group_R7_{day}/likelihood" for day in range(1, 13))
    assert runs[0].latents().reward.tolist() == table.points.tolist()
    assert main(["tables", f"output_dir={out}"]) == main(["summary", f"output_dir={out}"]) == 0
    printed = capsys.readouterr().out
    assert "Your own choices are in" in printed and "the papers' cells" not in printed
    assert "what is held out and counted is episodes" in (out / "paper" / "own_choices.md").read_text(encoding="utf-8")
    summary = (out / "summary" / "index.html").read_text(encoding="utf-8")
    assert "Held-out episodes" in summary and "Held-out participants" not in summary
