"""What a released version stored must open in every later one. Never regenerate these folders: add a new one."""

import shutil
from pathlib import Path

import pytest

from inherited_learned import load_run
from inherited_learned.cli.main import main
from inherited_learned.models.replay import replay
from inherited_learned.runs.tracking.publish import publish
from inherited_learned.training.targets import score_actions
from tests.helpers import published_from


def test_format_1_opens_and_keeps_its_identity(out, capsys):
    shutil.copytree(Path(__file__).parent / "format_1", out / "runs")
    run = load_run("seed0", output_dir=out)
    validation = run.task.validation.chunked(run.config.train.chunk_length)
    score = score_actions(replay(run.model(), validation).probabilities, validation.actions)
    assert score.ll_bits == pytest.approx(run.metrics["val/ll_bits"], abs=1e-5)
    assert run.model(trained=False).hidden_size == 4
    publish(out)
    assert published_from(out)[0].metrics == run.metrics
    words = ["env=tree", "env.data=simulated", "env.episodes=5", "architecture.hidden_size=4", "train.epochs=2"]
    assert main([*words, "analysis=none", "--dry-run", f"output_dir={out}"]) == 0
    assert "1 done" in capsys.readouterr().out
