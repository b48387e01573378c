"""The manual's commands and snippets, in order and with short runs. test_tutorials.py has how-to/audit.md too."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from inherited_learned import load_run
from inherited_learned.cli.main import VERBS, main
from inherited_learned.runs.config.compose import compose
from tests.helpers import LIGHT, ROOT, run_here
from tests.runs.test_individuals import nine_learners

pytestmark = pytest.mark.system
HOW_TO = ROOT / "docs" / "how-to"
WITH_COMMANDS = ["sweep", "summary", "slurm", "mlflow", "mazes", "choices", "tasks", "agents"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def save_files(page, folder):
    """Each block, under the name on its first line."""
    for block in blocks(page, "python") + blocks(page, "yaml"):
        path = folder / block.removeprefix("# ").partition("\n")[0]
        path.parent.mkdir(exist_ok=True)
        path.write_text(block, encoding="utf-8")


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "")
    found = re.findall(r"^(?:inherited-learned|python -m inherited_learned) (.*)$", lines, re.M)
    return [shlex.split(line, comments=True) for line in found]


def shortened(words):
    """The first of the runs that the command asks for. Composing it whole checks every key as it is written."""
    first = compose([word for word in words if not word.startswith("-")], multirun=True)[0].settings
    short = ["seed=0", "train.epochs=1", "analysis=quick", "architecture.hidden_size=4", "launcher=local"]
    if "train.epoch_steps" in first:
        short += ["train.epoch_steps=2"]
    short += ["env.data=simulated", "env.episodes=30"] if "env.episodes" in first else []
    short += ["env.fold=0"] if first["env"] == "choices" else []
    short += ["pretrain.agents=10"] if first.get("pretrain.agents") else []
    short += [f"{group}={first[group]}" for group in ("encoding", "architecture", "env")]
    keys = tuple(word.partition("=")[0] + "=" for word in short)
    return [word for word in words if not word.startswith(("-", "launcher", *keys))] + short


@pytest.mark.parametrize("name", ["README", *WITH_COMMANDS])
def test_the_commands_run(name, tmp_path, monkeypatch, request):
    page = ROOT / "README.md" if name == "README" else HOW_TO / f"{name}.md"
    if name == "choices":
        request.getfixturevalue("real_data")
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    assert commands(page)
    for words in commands(page):
        if words[0] not in VERBS:
            assert all(folder.read("training.json") for folder in run_here(tmp_path / "outputs", *shortened(words)))
        elif words[0] != "ui":  # which a browser tests
            assert main(words) == 0


def test_the_commands_for_reading_a_disrnn_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nine_learners(sessions=3, trials=20).to_csv("nine_learners.csv", index=False)
    for words in commands(HOW_TO / "latents.md"):
        if words[0] in VERBS:
            assert main(words) == 0
            continue
        given = dict(word.split("=") for word in words if word != "-m") | {"train.epochs": 1, "train.epoch_steps": 2}
        run_here(given.pop("output_dir", "outputs"), *(f"{key}={value}" for key, value in given.items()))
    assert {path.name for path in tmp_path.iterdir()} > {"matches.tsv", "embeddings.tsv", "embeddings.png"}
    assert list(Path("signals").rglob("signal.png"))


def test_no_page_has_untested_commands():
    pages = [page for page in (ROOT / "docs").rglob("*.md") if page.parent.name != "tutorials"]
    assert {page.stem for page in pages if commands(page)} == {*WITH_COMMANDS, "latents", "audit", "extend"}


def test_the_snippets_for_a_table_and_a_stored_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    words = {"cue": rng.choice(["blue", "red"], 1200), "choice": rng.choice(["left", "right"], 1200)}
    table = pd.DataFrame({"bout": np.arange(1200) // 20, "speed": rng.normal(size=1200), **words})
    table.assign(depth=table.speed + 0.1 * rng.normal(size=1200)).to_csv("trials.csv", index=False)
    run_here(tmp_path / "outputs", "encoding=random", "seed=1", "env.episodes=20", "train.epochs=1", "analysis=none")
    names = {}
    for page in ("tables", "sweep"):
        exec("".join(blocks(HOW_TO / f"{page}.md", "python")), names)
    assert names["episodes"].feature_names == ("speed", "cue=blue", "cue=red")
    assert names["trained"].shape == names["untrained"].shape == (names["validation"].steps, 128)


def test_the_snippet_of_a_network_in_numpy_prints_what_it_says(capsys):
    (code,) = blocks(HOW_TO / "frameworks.md", "python")
    exec(code, {"__name__": "__main__"})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^print.*  # (.*)$", code, re.M)


def test_the_snippets_that_go_on_from_the_apis_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names, printed = {}, {}
    for page in ("../api/README", "../../README", "baselines", "recordings", "figures"):
        exec("".join(blocks(HOW_TO / f"{page}.md", "python")), names)
        printed[page] = capsys.readouterr().out.partition("\n")[0]
    assert printed["../../README"] == "both yes"
    assert printed["baselines"] == printed["recordings"] == "higher higher"
    assert Path("figure.pdf").exists() and Path("comparison/index.html").exists()


def test_the_snippets_for_a_language_model(tmp_path, capsys):
    """A tiny BERT that was never trained stands in for the download."""
    from transformers import BertConfig, BertModel, BertTokenizer

    code = "".join(blocks(HOW_TO / "language.md", "python"))
    BertTokenizer().train_new_from_iterator([code], 400).save_pretrained(tmp_path)
    BertModel(
        BertConfig(vocab_size=400, hidden_size=32, num_hidden_layers=3, num_attention_heads=2, intermediate_size=32)
    ).save_pretrained(tmp_path)
    exec(code.replace("sentence-transformers/all-MiniLM-L6-v2", str(tmp_path)), names := {})
    assert capsys.readouterr().out == "True\n" and names["report"].findings["role"].own_probe


def test_the_sweep_from_python_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks(HOW_TO / "summary.md", "python")), names := {})
    assert len(names["runs"]) == len(names["finished"]) == 4
    assert names["best"].metrics["val/ll_bits"] == names["runs"]["val/ll_bits"].max()


def test_the_plug_ins_run(tmp_path, monkeypatch):
    page = HOW_TO / "extend.md"
    for each in (ROOT / "docs" / "tutorials" / "sweep.md", page):
        save_files(each, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    runs = []
    for words in commands(page):
        overrides = [word for word in words if "=" in word]
        short = ["train.epochs=1"]
        short += [] if "env=cart" in words else ["env.episodes=30"]
        short += [] if "architecture=small" in words else ["architecture.hidden_size=4"]
        short += ["train.epoch_steps=2"] if {"env=bandit", "env=cart"} & {*words} else LIGHT
        runs.append(load_run(run_here(tmp_path / "outputs", *overrides, *short, config_dir=tmp_path)[0].path).metrics)
    wanted = ["val/loss", "audit/spin/trained", "rollout/pc1/trained/success", "audit/habit/trained"]
    assert all(name in metrics for name, metrics in zip([*wanted, "step/activity/active_share"], runs, strict=True))
    assert runs[2]["lesion/propagates"] == 1
