"""A run's answers on use reach the table, the summary, the closing lines and MLflow."""

import re
import sys

import pandas as pd
import pytest

import inherited_learned as il
from inherited_learned.cli.main import main
from inherited_learned.runs.tracking.publish import publish
from tests.helpers import run_here
from tests.runs.test_publish import tracked

TASK = """
import numpy as np

import inherited_learned as il


def task():
    cue, light, coin = np.random.default_rng(0).integers(2, size=(3, 300))
    seen = np.random.default_rng(1).normal(0, 0.1, (300, 4, 2)) + np.column_stack([cue, light])[:, None]
    return il.Episodes.from_arrays(seen, np.tile(cue[:, None], 4), labels={"cue": cue, "light": light, "coin": coin})
"""


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "env").mkdir()
    (tmp_path / "env" / "lit.yaml").write_text("name: lit\n_target_: lit_task.task\nsimulated: true\n")
    (tmp_path / "lit_task.py").write_text(TASK)
    yield tmp_path
    sys.modules.pop("lit_task", None)


@pytest.mark.system
def test_a_trained_network_gets_answers_and_one_that_did_not_learn_is_named(lab, out, capsys, monkeypatch):
    training = ["env=lit", "architecture.hidden_size=4", "train.epochs=8", "train.batch_size=16"]
    run_here(out, *training, "train.lr=0.03,1e-9", config_dir=lab)
    table = il.load_results(out).set_index("train.lr")
    assert table.loc[0.03, ["use_verdict/cue", "use_verdict/light", "use_verdict/coin"]].tolist() == [
        "yes",
        "no",
        "untested",
    ]
    assert table.loc[0.03, "audit/cue/use"] == pytest.approx(2, abs=0.6)
    assert table.loc[1e-9, "use_verdict/cue"] == "untested"

    run = il.load_run(table.loc[0.03, "folder"], trust_code=True)
    again = il.audit(run.model(), run.episodes, twins=2, progress=False)
    assert [finding.use.verdict for finding in again.findings.values()] == ["yes", "no", "untested"]

    monkeypatch.setattr("inherited_learned.reports.summary.page.image_of", lambda *_: b"")
    assert main(["summary", f"output_dir={out}"]) == 0
    said = capsys.readouterr().out
    assert re.search(r"cue +train.lr=0.03 .*used: 1 yes", said)
    assert re.findall(r"with (\S+): the network has not learned its task", said) == ["train.lr=1e-09"]
    assert "Does the network use it?" in (out / "summary" / "index.html").read_text(encoding="utf-8")
    rows = pd.read_csv(out / "summary" / "summary.csv").set_index(["train.lr", "metric"])
    assert rows.loc[(0.03, "audit/light/use"), "verdicts"] == "1 no"

    assert run.metrics["audit/cue/matched"] == pytest.approx(run.audit().findings["cue"].against["matched"].untrained)

    publish(out)
    assert {run.data.tags["use_verdict.cue"] for run in tracked(out)[1]} == {"yes", "untested"}
