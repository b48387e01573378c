"""A user's own components, from a folder of their own."""

import json
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from inherited_learned import InputError, load_run
from inherited_learned.cli.main import main
from inherited_learned.components.source import own_files
from inherited_learned.envs.agents import q_learning
from inherited_learned.envs.choice_dataset import trials_of
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.launch.execute import execute
from inherited_learned.runs.launch.plan import plan
from inherited_learned.runs.launch.resources import Threads
from inherited_learned.runs.storage.folder import run_folders
from inherited_learned.runs.tracking.publish import publish
from inherited_learned.tasks.choices.training import likelihood
from tests.helpers import ROOT, TINY, Quiet, StopsAt, assert_same_run, published_from, run_here

LAB = """
import numpy as np, torch
import inherited_learned as il
from lab_parts import SCALE

class Core(torch.nn.Module):
    def __init__(self, input_size, hidden_size, leak: float | None = 0.5):
        super().__init__()
        self.rnn = torch.nn.RNN(input_size, hidden_size)
        self.mask = torch.tensor(np.random.rand(hidden_size), dtype=torch.float32)  # in no checkpoint
    def forward(self, x, state):
        return self.rnn(SCALE * x * self.mask + (np.random.rand() if self.training else 0), state)

def task(episodes, reward=1, animals=0):
    cues = np.random.choice([-1, 1], episodes)
    observations = [[cue, 0, 0, 0] for cue in cues]
    labels = {"cue, as ±1": cues, "side": [[None, None, "LR"[int(cue > 0)], "LR"[int(cue > 0)]] for cue in cues]}
    labels |= {"drift": [np.r_[np.nan, np.random.randn(3)] for _ in cues], "constant": [reward] * episodes}
    actions = [[None, None, None, "left" if cue < 0 else "right"] for cue in cues]
    return il.Episodes.from_arrays(observations, actions, labels, np.arange(episodes) % animals if animals else None)

class Learner:
    parameters = {"alpha": (0.3, 0, 1), "beta": (3, 0, 30)}
    def __init__(self, initial: float): self.initial = initial
    def start(self, responses, alpha, beta): self.q, self.alpha, self.beta = [self.initial] * responses, alpha, beta
    def predict(self, stimulus): return (odds := np.exp(self.beta * np.array(self.q))) / odds.sum()
    def learn(self, stimulus, choice, reward): self.q[choice] += self.alpha * (reward - self.q[choice])
    def variables(self, stimulus): return {"q_0": self.q[0], "q_1": self.q[1]}
"""
FILES = {
    "lab_code.py": LAB,
    "lab_parts.py": "SCALE = 1.0",
    "lab_step.py": "def norm(run, power):\n w = run.model().embed.weight\n return {'a (b)': w.norm(power), 'w': w}",
    "architecture/mine.yaml": "name: mine\n_target_: lab_code.Core\nhidden_size: 8",
    "architecture/stock.yaml": "name: elman\n_target_: torch.nn.RNN\nhidden_size: 8",
    "env/cued.yaml": "name: cued\n_target_: lab_code.task\nepisodes: 100",
    "cognitive/learner.yaml": "name: learner\n_target_: lab_code.Learner\ninitial: 0.5",
    "step/norm.yaml": "name: norm\n_target_: lab_step.norm\npower: 2",
}
OWN = ["env=cued", "architecture=mine", "train.epochs=3", "analysis=none"]


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(textwrap.dedent(text), encoding="utf-8")


def forget():
    for name in [name for name in sys.modules if name.startswith("lab_")]:
        del sys.modules[name]


@pytest.fixture(autouse=True)
def lab(tmp_path, monkeypatch):
    (folder := tmp_path / "lab").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    write(FILES)
    yield
    forget()


def planned(*overrides):
    return plan(compose(overrides, config_dir=Path()))[0]


def finished(out, *overrides, **options):
    return load_run(run_here(out, *overrides, config_dir=Path(), **options)[0].path, trust_code=True)


def test_plain_episodes_are_learned_audited_published_and_tabled(out):
    run = finished(out, *OWN, "analysis=full", "train.epochs=15", "train.lr=0.03", "train.batch_size=16")
    assert (run.metrics["val/accuracy"], run.task.validation.action_names) == (1, ("left", "right"))
    assert (len(run.task.validation), run.params["target"], run.params["encoding"]) == (20, "actions", "none")
    assert {name.split("/")[1] for name in run.metrics if "audit" in name} == {"cue_as_1", "side", "drift"}
    assert (
        run.metrics["audit/side/trained"]
        > 0.9
        > 0.1
        > max(run.metrics[f"audit/{name}"] for name in ("side/input", "drift/trained"))
    )
    assert "cue, as ±1" in next(run.path.rglob("audit.html")).read_text(encoding="utf-8")
    forget()
    write({"lab_code.py": "raise SystemExit('imported')"})
    assert main(["status", f"output_dir={out}"]) == 0
    assert published_from(out)[0].metrics == run.metrics
    opened = load_run(run.path)
    assert (opened.config.architecture._target_, len(opened.episodes), opened.kept_epochs[-1]) == (
        "lab_code.Core",
        100,
        15,
    )
    for load in (opened.model, opened.audit):
        with pytest.raises(InputError, match="trust_code=True"):
            load()
    assert main(["audit", str(run.path), f"out={out / 'refused.html'}"]) != 0
    with pytest.raises(SystemExit, match="imported"):
        main(["audit", str(run.path), f"out={out / 'trusted.html'}", "trust_code=true"])


def test_groups_are_held_out_whole_unless_asked_otherwise():
    def sides(*overrides):
        (request,) = compose([*OWN, "+env.animals=10", *overrides], config_dir=Path())
        task = request.tasks.build(request.settings)
        return len(set(task.train.groups)), len(set(task.validation.groups))

    assert (sides(), sides("env.holdout=3"), sides("env.split_by=episode")[0]) == ((8, 2), (9, 1), 10)


def test_a_run_with_own_code_resumes_exactly_and_loads_as_it_was_trained(tmp_path):
    overrides = [*OWN, "checkpoint_seconds=0", "train.chunk_length=3"]
    with pytest.raises(KeyboardInterrupt):
        finished(tmp_path / "a", *overrides, monitor=StopsAt("epoch 2"))
    resumed, whole = finished(tmp_path / "a", *overrides), finished(tmp_path / "b", *overrides)
    assert_same_run(resumed.folder, whole.folder)
    assert torch.equal(resumed.model().core.mask, whole.model(trained=False).core.mask)
    assert not torch.equal(whole.kind.untrained(1).core.mask, whole.model().core.mask)
    write({"lab_parts.py": "SCALE = 2.0"})
    with pytest.warns(UserWarning, match="has changed"):
        whole.model()
    assert (whole.path / "source" / "lab_parts.py.txt").read_text() == "SCALE = 1.0"


def test_identity_follows_own_source_and_names_a_library(tmp_path):
    def identities():
        return [planned(*TINY, f"architecture={name}").manifest.identity for name in ("mine", "stock", "gru")]

    before, queued = identities(), planned(*OWN, f"output_dir={tmp_path}")
    assert planned(*TINY, "architecture=mine", "+architecture.leak=null").manifest.identity != before[0]
    write({"lab_step.py": "# which no core imports"})
    assert identities() == before
    write({"lab_parts.py": "SCALE = 2.0"})
    assert [old == new for old, new in zip(before, identities(), strict=True)] == [False, True, True]
    assert sys.modules["lab_code"].SCALE == 2
    queued.prepare()
    with pytest.raises(InputError, match="edited after this run was queued"):
        execute(queued.run, Quiet(), Threads())


def test_own_files_are_followed_through_packages_and_functions():
    write(
        {"lab_p/__init__.py": "", "lab_p/a.py": "import numpy\ndef f():\n    from .sub import b", "lab_p/idle.py": ""}
    )
    write({"lab_p/sub/b.py": "import lab_parts, absent, json, inherited_learned"})
    sys.path.append(str(Path.cwd()))
    assert set(own_files("lab_p.a.f")) == {"lab_p", "lab_p.a", "lab_p.sub.b", "lab_parts"}
    assert own_files("torch.nn.RNN") == {}


def test_a_stock_core_loads_without_trust_and_an_altered_folder_runs_nothing(tmp_path):
    overrides = [*TINY, "architecture=stock"]
    folder = finished(tmp_path, *overrides).folder
    assert isinstance(load_run(folder.path).model().core, torch.nn.RNN)
    stored = json.loads((folder.path / "run.json").read_text())
    stored["params"]["architecture._target_"] = "lab_code.Core"
    folder.write("run.json", stored)
    with pytest.raises(InputError, match="trust_code"):
        load_run(folder.path).model()
    with pytest.raises(InputError, match="names other code"):
        finished(tmp_path, *overrides, "analysis=quick")
    assert "lab_code" not in sys.modules


def test_a_step_is_added_or_edited_without_repeating_any_other(out):
    plain = finished(out, *TINY, "analysis=quick").metrics
    stamps = {path: path.stat().st_mtime_ns for path in out.rglob("*") if path.suffix == ".pt" or "steps" in path.parts}
    stamps = {path: stamp for path, stamp in stamps.items() if path.is_file()}
    for power in (2, 1):
        run = finished(out, *TINY, "analysis=quick", "analysis.steps=norm", f"analysis.steps.norm.power={power}")
        wanted = np.linalg.norm(run.arrays["step/norm/w"].ravel(), power)
        assert run.metrics == plain | {"step/norm/a_b_": pytest.approx(wanted)}
    write({"lab_step.py": "def norm(run, power): return {'seed': run.config.seed + 7}"})
    assert finished(out, *TINY, "analysis.steps=[norm]").metrics["step/norm/seed"] == 7
    assert {path: path.stat().st_mtime_ns for path in stamps} == stamps and len(run_folders(out)) == 1
    publish(out)
    assert published_from(out)[0].metrics["step/norm/seed"] == 7


def test_a_cognitive_model_in_plain_python_plays_and_is_fitted_as_the_compiled_one_is(tmp_path):
    def choices(*overrides):
        (request,) = compose(["env=bandit", "env.episodes=6", "env.trials=40", *overrides], config_dir=Path())
        return request.tasks.build(request.settings).episodes

    ours = choices("env.agent=q_learning")
    np.testing.assert_array_equal(choices("env.agent=learner").actions, ours.actions)
    assert (choices("env.agent=learner", "env.agent.initial=0").actions != ours.actions).any()
    rows = zip(ours.episode_index, ours.actions, ours.labels["reward"], strict=True)
    write({"t.csv": "who,key,won\n" + "".join(f"{who},{key},{won}\n" for who, key, won in rows)})
    table = ["env=choices", "env.data=t.csv", "env.participant=who", "env.choice=key", "env.reward=won", "env.folds=3"]
    run = finished(tmp_path, *table, "env.model=learner", "train.epochs=1", "train.epoch_steps=1", "analysis=quick")

    def compiled(episodes, **parameters):
        return likelihood(q_learning().replay(trials_of(episodes), 2, **parameters).probabilities, episodes)

    fitted = {name: run.metrics[f"cognitive/{name}"] for name in ("alpha", "beta")}
    assert run.metrics["reference/cognitive/likelihood"] == pytest.approx(compiled(run.task.validation, **fitted))
    assert compiled(run.task.train, **fitted) > compiled(run.task.train)


def test_own_keys_keep_their_types_and_a_file_that_an_encoding_reads_counts():
    assert planned(*OWN, "+env.reward=1e-3").manifest.params["env.reward"] == 0.001
    write({"lab_e.py": "import numpy\ndef read(maze, path: str): return numpy.loadtxt(path) * numpy.eye(maze.nodes)"})
    write({"encoding/read.yaml": "name: read\n_target_: lab_e.read\npath: gain.txt", "gain.txt": "1"})
    before = planned(*TINY, "encoding=read").manifest.identity
    write({"gain.txt": "2"})
    assert planned(*TINY, "encoding=read").manifest.identity != before


def test_labels_are_checked_before_training_and_their_kinds_can_be_given():
    audited = [*OWN, "analysis=full"]
    for override in ("analysis.kinds={drift:angle}", "+analysis.kinds.drift=angle"):
        assert planned(*audited, override).run.analyses[0].settings["kinds"] == {"drift": "angle"}
    for override, message in {
        "analysis.kinds={side:number}": "holds text",
        "analysis.kinds={drif:angle}": "Did you mean drift",
        "encoding=random": "Use encoding=none",
        "target=state_policy": "must be actions",
        "architecture.leak=1": r"mine.yaml does not set architecture.leak",
    }.items():
        with pytest.raises(InputError, match=message):
            planned(*audited, override)


def test_a_mistyped_key_of_a_plug_in_is_answered_with_the_nearest():
    write({"architecture/slip.yaml": "name: slip\n_target_: torch.nn.GRU\nhiden_size: 8"})
    for override, nearest in {
        "architecture.hiden_size=4": r"architecture.hidden_size\?",
        "architecture.leek=1": r"architecture.leak, with a \+",
        "+architecture.leek=1": "leak",
        "env.episods=4": "env.episodes",
        "analysis.steps.norm.powr=1": "analysis.steps.norm.power",
        "architecture=slip": "hidden_size",
    }.items():
        with pytest.raises(InputError, match=f"Did you mean {nearest}"):
            planned(*OWN, "analysis.steps=norm", override)


def test_a_released_copy_of_a_built_in_file_still_names_the_same_run():
    table = ROOT / "examples/choices/simulated_trials.csv"
    keys = {"data": str(table), "participant": "subject", "choice": "key", "reward": "won", "folds": 3}
    built_in = yaml.safe_load((ROOT / "conf/env/choices.yaml").read_text())
    del built_in["env"]["_target_"], built_in["env"]["charset"]
    write({"env/ours.yaml": "# @package _global_\n" + yaml.safe_dump(built_in | {"env": built_in["env"] | keys})})
    direct = planned("env=choices", "architecture=mlp", *(f"env.{key}={value}" for key, value in keys.items()))
    assert planned("env=ours", "architecture=mlp").manifest.identity == direct.manifest.identity


CORE = "import torch\nclass X(torch.nn.GRU):\n    "
EPISODES = "import inherited_learned as il\ndef X(): return il.Episodes.from_arrays([[1, 2]] * 4, "


@pytest.mark.parametrize(
    ("group", "keys", "code", "message"),
    [
        ("architecture", "_target_: lab_absent.X", "", "No module named 'lab_absent'.*PYTHONPATH"),
        ("architecture", "_target_: lab_bad.Y", "", "no attribute 'Y'"),
        ("architecture", "_target_: null", "", "needs a `_target_`"),
        ("architecture", "name: ../up", "", "needs a `name`"),
        ("architecture", "name: gru", "", "`name` of its own"),
        ("architecture", "", "X = 3", "not a function or a class"),
        ("architecture", "hidden_size: 0", CORE + "pass", "from 1 to 1024"),
        ("architecture", "", CORE + "def __init__(self, size): ...", r"must take \(input_size, hidden_size"),
        ("architecture", "taus: 1", CORE + "def __init__(self, a, b, tau=1): ...", "Did you mean tau"),
        ("architecture", "", CORE + "def __init__(self, a, b, tau): ...", "architecture.tau.*given a value"),
        ("architecture", "tau: slow", CORE + "def __init__(self, a, b, tau: float): ...", "tau=slow.*number"),
        ("architecture", "", CORE + "def forward(self, x): ...", r"called as core\(x, state\)"),
        ("architecture", "", CORE + "def forward(self, x, h): return x[-1], h", r"\(time, batch, hidden_size\)"),
        ("architecture", "_target_: torch.nn.RNN\nlayers: 2", "", "no key layers. Did you mean num_layers"),
        ("architecture", "_target_: torch.nn.GRU\nbatch_first: true", "", "batch_first=true will not do"),
        ("architecture", "_target_: torch.nn.LSTM\nbidirectional: true", "", "bidirectional=true will not do"),
        ("architecture", "dropuot: 0.1", CORE + "def __init__(self, a, b): ...", "Did you mean dropout"),
        ("env", "simulatd: true", "def X(): ...", "Did you mean simulated"),
        ("architecture", "_target_: torch.nn.GRUCell", "", r"core\(x, state\)"),
        ("architecture", "inner: {_target_: torch.nn.ReLU}", CORE + "pass", "outermost"),
        ("env", "", "def X(): return [1]", "returned a list. Return Episodes"),
        ("env", "", EPISODES + "None)", "no actions"),
        ("env", "", EPISODES + "[[0.5, 1]] * 4)", "whole number"),
        ("env", "", EPISODES + "[[0, 5000]] * 4)", "below 256"),
        ("env", "trails: 3", "def X(trials=1): ...", "Did you mean trials"),
        ("encoding", "", "def X(maze): return [[1.0]]", r"shape \(25 nodes, features\)"),
        ("encoding", "", "def X(): ...", r"must take \(task"),
        ("cognitive", "", "class X: parameters = {}", "no `start`"),
        ("cognitive", "", "import lab_code\ndef X(): return lab_code.Learner(float('nan'))", "add up to 1"),
        ("step", "", "def X(): ...", r"must take \(run"),
    ],
)
def test_a_wrong_component_is_refused_in_a_line_that_names_its_file(group, keys, code, message):
    content = {"name": "bad", "_target_": "lab_bad.X"} | ({"hidden_size": 4} if group == "architecture" else {})
    write({f"{group}/bad.yaml": yaml.safe_dump(content | (yaml.safe_load(keys) or {})), "lab_bad.py": code})
    chosen = {"cognitive": ["env=bandit", "env.agent=bad"], "step": ["analysis.steps=bad"]}.get(group, [f"{group}=bad"])
    with pytest.raises(InputError, match=message) as caught:
        planned(*chosen, *([] if group == "env" else ["env.episodes=4"]))
    said = str(caught.value)
    assert said.startswith(f"{group}/bad.yaml") and said.count("bad.yaml") == 1 and "\n" not in said


@pytest.mark.parametrize(
    ("code", "last"),
    [
        ("import lab_absent", "ModuleNotFoundError"),
        ("def X(:", "SyntaxError"),
        ("def X():\n    return open('absent.csv')", "FileNotFoundError"),
    ],
)
def test_an_error_in_own_code_shows_its_traceback_and_none_of_ours(code, last, capsys):
    write({"env/bad.yaml": "name: bad\n_target_: lab_bad.X", "lab_bad.py": code})
    assert main(["--config-dir", ".", "env=bad"]) == 1
    said = capsys.readouterr().err
    assert "env/bad.yaml" in said and 'lab_bad.py", line' in said and said.splitlines()[-1].startswith(last)
    assert "inherited_learned" not in said and not Path("outputs").exists()
