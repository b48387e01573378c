"""The tutorials, shortened. Each must still come to the conclusion that its page draws."""

import re
import runpy
from pathlib import Path

import pandas as pd
import pytest
import torch

import inherited_learned as il
from inherited_learned.cli.main import main
from tests.helpers import ROOT, run_here
from tests.system.test_manual import HOW_TO, blocks, commands, save_files

pytestmark = pytest.mark.system
TUTORIALS = ROOT / "docs" / "tutorials"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shortened(code, changes):
    for long, short in changes.items():
        assert long in code
        code = code.replace(long, short)
    return code


def overrides(words, changes):
    """The command's keys, with some of their values replaced."""
    given = dict(word.split("=", 1) for word in words if "=" in word)
    return [f"{key}={value}" for key, value in (given | changes).items()]


def test_an_rnn_and_the_snippets_that_go_on_from_it():
    page, reference = TUTORIALS / "rnn.md", HOW_TO / "audit.md"
    changes = {"range(300)": "range(150)", "trials(300)": "trials(120)", "score=score": "score=score, twins=3"}
    exec(shortened("".join(blocks(page, "python")), changes), names := {})
    report = names["report"]
    assert (report.verdicts["cue"], report.verdicts["relevant"]) == ("inherited", "both")
    assert report.uses["relevant"].startswith("Yes") and report.statistics["dimensions"].untrained < 4
    assert Path("audit.html").exists()

    changes = {"range(8)": "range(3)", "score=score": "score=score, twins=2, labels=['relevant']"}
    exec(shortened("".join(blocks(reference, "python")), changes), names)
    assert main(commands(reference)[0]) == 0
    assert "relevant,both" in Path("states.csv").read_text(encoding="utf-8")


def test_a_sweep_of_ones_own(tmp_path, monkeypatch):
    page = TUTORIALS / "sweep.md"
    save_files(page, tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    sweep, summary = commands(page)
    run_here(tmp_path / "outputs", *overrides(sweep, {"seed": 0}), config_dir=tmp_path)
    assert main(summary) == 0 and Path("outputs/summary/index.html").exists()
    fast, slow = (run for _, run in il.load_results().sort_values("architecture.tau").iterrows())
    assert fast["verdict/cue"] in ("learned", "both") and slow["verdict/cue"] == "inherited"
    assert fast["audit/cue/untrained"] < 0.5 < slow["audit/cue/untrained"]


def test_a_task_function(tmp_path, monkeypatch):
    page = TUTORIALS / "task.md"
    save_files(page, tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    sweep, summary = commands(page)
    run_here(tmp_path / "outputs", *overrides(sweep, {"seed": 0}), config_dir=tmp_path)
    assert main(summary) == 0 and Path("outputs/summary/index.html").exists()
    weak, strong = (run for _, run in il.load_results().sort_values("architecture.gain").iterrows())
    assert min(weak["val/score"], strong["val/score"]) >= 0.95 and weak["use_verdict/amount"] == "yes"
    assert weak["audit/amount/untrained"] < 0.5 < strong["audit/amount/untrained"]


def test_an_agent():
    changes = {"episodes=40": "episodes=16", "env.side, 300": "env.side, 150", "=returns": "=returns, twins=2"}
    exec(shortened("".join(blocks(TUTORIALS / "agent.md", "python")[:-1]), changes), names := {})
    report = names["report"]
    assert report.verdicts["side"] in ("learned", "both") and report.verdicts["light"] == "reduced"
    assert report.uses["side"].startswith("Yes") and report.uses["light"].startswith("No")


def test_a_language_model(tmp_path):
    """A tiny GPT-2 that was never trained stands in for the download. It must get no credit."""
    from pydoc_data.topics import topics

    from transformers import GPT2Config, GPT2Model, GPT2Tokenizer

    torch.manual_seed(0)
    GPT2Tokenizer().train_new_from_iterator([topics["types"]], 400).save_pretrained(tmp_path / "tiny")
    GPT2Model(GPT2Config(vocab_size=400, n_embd=16, n_layer=3, n_head=2)).save_pretrained(tmp_path / "tiny")
    changes = {"distilbert/distilgpt2": "tiny", "4000": "1000"}
    exec(shortened(blocks(TUTORIALS / "agent.md", "python")[-1], changes), names := {})
    verdicts = names["grid"].verdicts
    assert [layer for layer, *_ in verdicts] == ["drop", "h.2"] and not {"learned", "both"} & set(verdicts.values())


def test_ones_own_choices(tmp_path):
    page = TUTORIALS / "choices.md"
    script, table = re.search(r"^python (\S+) (\S+)$", page.read_text(encoding="utf-8"), re.M).groups()
    runpy.run_path(str(ROOT / script))["nine_learners"](sessions=4).to_csv(table, index=False)
    fit, *others = commands(page)
    run_here(tmp_path / "outputs", *overrides(fit, {"train.epochs": 2, "train.epoch_steps": 20}))
    assert [main(words) for words in others] == [0] * len(others)
    comparison = Path("outputs/paper/own_choices.md").read_text(encoding="utf-8")
    assert "q_learning (individual)" in comparison and "disrnn, seed 0" in comparison
    runs = il.load_results()
    assert len(runs) == 3 and (runs["baseline/q_learning/individual/likelihood"] > 0.52).all()
    assert pd.read_csv("matches.tsv", sep="\t")["follows"].notna().any()


def test_the_page_on_use(capsys):
    exec("".join(blocks(HOW_TO / "use.md", "python")), {})
    cue, light, intact, steered = capsys.readouterr().out.splitlines()
    assert cue.startswith("Yes: the network uses 'cue' during") and light == "no"
    assert float(intact) == pytest.approx(0.5, abs=0.1) and float(steered) > 0.95
