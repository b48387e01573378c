"""The manual's commands and snippets, in order and with short runs. test_tutorials.py has docs/audit.md too."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from inherited_learned import load_run
from inherited_learned.cli.main import VERBS, main
from inherited_learned.runs.config.compose import compose
from tests.helpers import LIGHT, ROOT, run_here
from tests.runs.test_individuals import nine_learners

pytestmark = pytest.mark.system
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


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


@pytest.mark.parametrize(
    "name", ["README", "running", "summary", "slurm", "tracking", "mazes", "disrnn", "baselines", "tasks", "agents"]
)
def test_the_commands_run(name, tmp_path, monkeypatch, request):
    (page,) = (page for page in PAGES if page.stem == name)
    if name == "disrnn":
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
    for words in commands(ROOT / "docs" / "disrnn-reading.md"):
        if words[0] in VERBS:
            assert main(words) == 0
            continue
        given = dict(word.split("=") for word in words if word != "-m") | {"train.epochs": 1, "train.epoch_steps": 2}
        run_here(given.pop("output_dir", "outputs"), *(f"{key}={value}" for key, value in given.items()))
    assert {path.name for path in tmp_path.iterdir()} > {"matches.tsv", "embeddings.tsv", "embeddings.png"}
    assert list(Path("signals").rglob("signal.png"))


def test_no_page_has_untested_commands_or_dead_links():
    tested = {
        "README",
        "running",
        "summary",
        "slurm",
        "tracking",
        "mazes",
        "disrnn",
        "disrnn-reading",
        "baselines",
        "audit",
        "extending",
        "tasks",
        "agents",
    }
    assert {page.stem for page in PAGES if commands(page)} == tested
    for page in [*PAGES, *(ROOT / "docs" / "results").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)$", target.read_text(encoding="utf-8"), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], page


def test_the_snippets_run(tmp_path, monkeypatch):
    class Network(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.rnn = torch.nn.GRU(1, 16, batch_first=True)

        def forward(self, x):
            return self.rnn(x)[0]

    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    words = {"cue": rng.choice(["blue", "red"], 1200), "choice": rng.choice(["left", "right"], 1200)}
    table = pd.DataFrame({"bout": np.arange(1200) // 20, "speed": rng.normal(size=1200), **words})
    table.assign(depth=table.speed + 0.1 * rng.normal(size=1200)).to_csv("trials.csv", index=False)
    run_here(tmp_path / "outputs", "encoding=random", "seed=1", "env.episodes=20", "train.epochs=1", "analysis=none")
    names = {"model": Network(), "make_model": Network}
    for page in (ROOT / "README.md", ROOT / "docs" / "files.md", ROOT / "docs" / "reference.md"):
        exec("".join(blocks(page, "python")), names)
    assert names["report"].verdicts == {"depth": "inherited"} and Path("audit.html").exists()
    assert names["episodes"].feature_names == ("speed", "cue=blue", "cue=red")
    assert names["trained"].shape == names["untrained"].shape == (names["validation"].steps, 128)


def test_the_snippets_of_ones_own_network_baseline_and_measure_print_what_they_say(capsys):
    code = "".join(blocks(ROOT / "docs" / "audit-own.md", "python"))
    exec(code, {"__name__": "__main__"})
    *verdicts, correlation = capsys.readouterr().out.splitlines()
    assert verdicts == re.findall(r"^print.*  # (.*)$", code, re.M)[:-1] and float(correlation) > 0.99


def test_the_snippets_that_go_on_from_the_apis_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names, printed = {}, {}
    for page in ("api/README", "audit-baselines", "recordings", "figures"):
        exec("".join(blocks(ROOT / "docs" / f"{page}.md", "python")), names)
        printed[page] = capsys.readouterr().out.partition("\n")[0]
    assert printed["audit-baselines"] == printed["recordings"] == "higher higher"
    assert Path("figure.pdf").exists() and Path("comparison/index.html").exists()


def test_the_snippets_for_a_language_model(tmp_path, capsys):
    """A tiny BERT that was never trained stands in for the download."""
    from transformers import BertConfig, BertModel, BertTokenizer

    code = "".join(blocks(ROOT / "docs" / "language.md", "python"))
    BertTokenizer().train_new_from_iterator([code], 400).save_pretrained(tmp_path)
    BertModel(
        BertConfig(vocab_size=400, hidden_size=32, num_hidden_layers=3, num_attention_heads=2, intermediate_size=32)
    ).save_pretrained(tmp_path)
    exec(code.replace("sentence-transformers/all-MiniLM-L6-v2", str(tmp_path)), names := {})
    assert capsys.readouterr().out == "True\n" and names["report"].findings["role"].own_probe


def test_the_sweep_from_python_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks(ROOT / "docs" / "summary.md", "python")), names := {})
    assert len(names["runs"]) == len(names["finished"]) == 4
    assert names["best"].metrics["val/ll_bits"] == names["runs"]["val/ll_bits"].max()


def test_the_plug_ins_run(tmp_path, monkeypatch):
    page = ROOT / "docs" / "extending.md"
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
        short += ["analysis=quick"] if "env=radial" in words else []
        runs.append(load_run(run_here(tmp_path / "outputs", *overrides, *short, config_dir=tmp_path)[0].path).metrics)
    wanted = ["val/loss", "audit/cue/learned", "audit/spin/trained", "rollout/pc1/trained/success", "pc1_rho/trained"]
    wanted += ["audit/habit/trained"]
    assert all(name in metrics for name, metrics in zip([*wanted, "step/activity/active_share"], runs, strict=True))
    assert runs[3]["lesion/propagates"] == 1
