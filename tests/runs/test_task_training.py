"""Regression, fresh trials, whole networks, objectives, agents and kinds of task, from a user's own folder."""

import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import inherited_learned as il
from inherited_learned.cli.main import main
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.launch.plan import plan
from tests.helpers import TINY, StopsAt, assert_same_run, run_here

LAB = """
import gymnasium, numpy as np, torch
import inherited_learned as il

def sums(episodes, rng, fault=""):
    rng = np.random.default_rng({"unseeded": None, "fixed": 0}[fault]) if fault in ("unseeded", "fixed") else rng
    steps = [rng.normal(size=(length, 1)) / 3 for length in rng.integers(5, 9, size=episodes)]
    totals = [each.cumsum(axis=0) for each in steps]
    targets = [np.c_[each, 9 * rng.normal(size=each.shape)] for each in totals]
    weights = [np.tile([1.0, 0.0], (len(each), 1)) for each in steps]
    if fault == "width" and rng.random() < 0.2:
        steps = [np.c_[each, each] for each in steps]
    weights = {"negative": [-w for w in weights], "none": [0 * w for w in weights], "short": [w[1:] for w in weights],
               "wide": [np.c_[w, w] for w in weights]}.get(fault, weights)
    labels = {"total": [each[:, 0] for each in totals]}
    if fault == "no actions":
        return il.Episodes.from_arrays(steps, labels=labels)
    return il.Episodes.from_arrays(steps, targets, labels, weights=weights)

def last_error(outputs, episodes):
    last = episodes.offsets[1:] - 1
    return -np.abs(outputs[last, 0] - episodes.labels["total"][last]).mean()

@il.scored_by(last_error)
def stored(fault=""):
    return sums(200, np.random.default_rng(0), fault)

def one_delay(episodes, rng, time_first=False):
    seen = rng.normal(size=(episodes, rng.integers(2, 9), 1))
    seen = seen.swapaxes(0, 1) if time_first else seen
    return il.Episodes.from_arrays(seen, seen)

@il.scored_by(lambda outputs, episodes: np.nan)
def unscored():
    return stored()

def words(episodes, rng):
    cues = rng.choice(3, size=episodes, p=[0.1, 0.45, 0.45])
    return il.Episodes.from_arrays(np.eye(3)[cues][:, None], [["abc"[cue]] for cue in cues])

class Net(torch.nn.Module):
    def __init__(self, input_size, output_size, width=12, bidirectional=False, batch_first=True):
        super().__init__()
        self.rnn = torch.nn.GRU(input_size, width, batch_first=batch_first, bidirectional=bidirectional)
        self.out = torch.nn.Linear(width * (1 + bidirectional), output_size)
    def forward(self, x):
        return self.out(self.rnn(x)[0])

def from_label(run, fault=""):
    errors = (run.outputs[..., 0] - run.labels["total"])[run.mask].square()
    return {"shape": errors, "detached": errors.mean().detach()}.get(fault, errors.mean())

def usual(run):
    return (run.weights * (run.outputs - run.targets).square()).sum() / run.weights.sum()

class Guess(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(-1, 1, (2,)), gymnasium.spaces.Discrete(2)
    def __init__(self, seeded=True):
        self.seeded = seeded
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cues, self.time = (self.np_random if self.seeded else np.random.default_rng()).integers(2, size=2), 0
        return np.float32(2 * self.cues - 1), {}
    def step(self, action):
        self.time += 1
        info = {"cue": self.cues[0], "distractor": self.cues[1]}
        return np.zeros(2, np.float32), float(self.time == 3 and action == self.cues[0]), self.time == 3, False, info

def guess(seeded=True) -> gymnasium.Env:
    return Guess(seeded)
"""
OWN_KIND = """
from dataclasses import dataclass
import numpy as np, torch
import inherited_learned as il
from inherited_learned.data.files import pack_arrays
from inherited_learned.training.loop import Losses

@dataclass
class Points:
    values: np.ndarray
    source, digest = "simulated", ""
    @property
    def episodes(self):
        return il.Episodes.from_samples(self.values)
    def pack(self):
        return pack_arrays({"values": self.values}, {"centre": {}})

def points(mean: float) -> Points:
    return Points(np.float32(mean + np.array([[-1.0], [1.0]])))

class Distance(il.Objective):
    def batches(self, epoch, rng):
        return [self.points] * 20
    def backward(self, batch):
        (loss := (self.model.bias - batch).square().mean()).backward()
        return Losses(loss.item(), 0.0, 1)
    def validate(self):
        return {"centre": self.model.bias.item()}

class Centre(il.Task):
    name, returns = "centre", Points
    @classmethod
    def unpack(cls, arrays, header):
        return Points(arrays["values"])
    def untrained(self, seed):
        torch.manual_seed(seed)
        return torch.nn.Linear(1, 1)
    def objective(self, model):
        objective = Distance(model, self.settings)
        objective.points = torch.from_numpy(self.data.values)
        return objective
"""
FILES = {
    "task_lab.py": LAB,
    "kind_lab.py": OWN_KIND,
    "env/sums.yaml": "name: sums\n_target_: task_lab.sums\nepisodes: 400\nfault: ''",
    "env/stored.yaml": "name: stored\n_target_: task_lab.stored\nfault: ''",
    "env/delay.yaml": "name: delay\n_target_: task_lab.one_delay",
    "env/unscored.yaml": "name: unscored\n_target_: task_lab.unscored",
    "env/words.yaml": "name: words\n_target_: task_lab.words",
    "env/guess.yaml": "name: guess\n_target_: task_lab.guess\nseeded: true",
    "env/points.yaml": "name: points\n_target_: kind_lab.points\nmean: 3.0",
    "architecture/net.yaml": "name: net\n_target_: task_lab.Net\nlayer: rnn\nbidirectional: false",
    "objective/label.yaml": "name: label\n_target_: task_lab.from_label\nfault: ''",
    "objective/usual.yaml": "name: usual\n_target_: task_lab.usual",
}
SHORT = ["train.epochs=4", "train.epoch_steps=3", "analysis=none"]
SMALL = ["architecture.hidden_size=12", "architecture.dropout=0", "train.lr=0.02"]


@pytest.fixture(autouse=True)
def lab(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (path := tmp_path / "lab" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    monkeypatch.chdir(tmp_path / "lab")
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    yield
    for name in ("task_lab", "kind_lab"):
        sys.modules.pop(name, None)


def finished(out, *overrides, **options):
    return il.load_run(run_here(out, *overrides, config_dir=Path(), **options)[0].path, trust_code=True)


def test_fresh_regression_stops_at_its_criterion_and_ignores_what_has_no_weight(tmp_path):
    run = finished(tmp_path, "env=sums", *SMALL, "train.stop_at=0.97", "train.epoch_steps=5")
    scores = [entry["val/r2"] for entry in run.folder.curves()]
    assert max(scores[:-1]) < 0.97 <= scores[-1] == run.metrics["val/r2"] and run.epochs == len(scores) < 40
    assert run.metrics["train/updates_to_criterion"] == 5 * len(scores)
    held_out = run.task.validation
    outputs, wanted = il.trace(run.model(), held_out).outputs[:, 0], held_out.actions[:, 0]
    assert run.metrics["val/r2"] == pytest.approx(1 - np.mean((outputs - wanted) ** 2) / wanted.var(), abs=1e-5)
    report = run.audit()
    assert report.findings["total"].use.verdict == "yes" and report.lesions[0].intact > 0.9


def test_a_run_that_never_meets_its_criterion_is_marked(out, capsys):
    finished(out, "env=sums", *SMALL, *SHORT, "train.stop_at=0.9999")
    finished(out, "env=sums", *SMALL, *SHORT, "train.stop_at=-5")
    assert main(["status", f"output_dir={out}"]) == main(["summary", f"output_dir={out}"]) == 0
    assert capsys.readouterr().out.count("never met") >= 1
    assert "1 run never met the criterion" in next(out.rglob("summary/*.html")).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "words",
    [
        ["env=context", "architecture.hidden_size=8"],
        ["env=sums", "architecture=net", "objective=label"],
        ["env=gym", "architecture=rate", "architecture.hidden_size=8", "train.validation_episodes=10"],
    ],
)
def test_a_stopped_run_resumes_to_the_same_digits(tmp_path, words):
    words = [*words, *SHORT, "checkpoint_seconds=0"]
    whole = finished(tmp_path / "whole", *words)
    with pytest.raises(KeyboardInterrupt):
        finished(tmp_path / "parts", *words, monitor=StopsAt("epoch 2/"))
    assert_same_run(whole.folder, finished(tmp_path / "parts", *words).folder)


def test_a_run_that_is_stopped_just_as_it_meets_its_criterion_trains_no_further(tmp_path):
    words = ["env=sums", *SMALL, *SHORT, "checkpoint_seconds=0", "train.stop_at=-5"]
    with pytest.raises(KeyboardInterrupt):
        finished(tmp_path, *words, monitor=StopsAt("epoch 1/"))
    assert finished(tmp_path, *words).kept_epochs == [0, 1]


def test_what_is_drawn_once_for_a_batch_varies_in_the_validation_trials(tmp_path):
    run = finished(tmp_path, "env=delay", *SMALL, *SHORT)
    assert set(run.task.validation.lengths) == set(range(2, 9)) and len(run.task.validation) == 1024


def test_words_for_actions_keep_their_codes_in_batches_that_lack_one(tmp_path):
    run = finished(tmp_path, "env=words", *SMALL, "train.batch_size=3", "train.epochs=8", "analysis=none")
    assert run.metrics["val/accuracy"] == 1


def test_a_whole_network_learns_by_its_own_loss_and_is_audited_by_its_layer(tmp_path):
    words = ["env=stored", "env.fault=no actions", "architecture=net", "objective=label", "train.lr=0.03"]
    run = finished(tmp_path, *words, "train.epochs=25", "train.batch_size=16")
    assert type(run.model()).__name__ == "Net" and run.metrics["val/loss"] < 0.01 < -1 / run.metrics["val/score"] / 10
    assert run.metrics["audit/total/trained"] > 0.95 > run.metrics["audit/total/input"]
    report = il.audit(run.model(), run.episodes, twins=2, lesion_controls=0, progress=False)
    assert report.setup.width == 12 and report.findings["total"].rungs["trained"].score.value > 0.95
    with pytest.raises(il.InputError, match="trust_code"):
        il.load_run(run.path).model()


@pytest.mark.parametrize("bidirectional", [False, True])
def test_a_whole_networks_updates_are_those_of_a_plain_loop_without_padding(tmp_path, bidirectional):
    words = ["env=stored", "architecture=net", f"architecture.bidirectional={bidirectional}", "analysis=none"]
    words += ["train.epochs=3", "train.batch_size=999", "train.lr=0.05"]
    run = finished(tmp_path, *words)
    model, train = run.model(trained=False), run.task.train
    optimizer = torch.optim.Adam(model.parameters(), 0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 3)
    for _ in range(3):
        pieces = torch.from_numpy(train.observations).split(train.lengths.tolist())
        outputs = torch.cat([model(piece[None])[0, :, 0] for piece in pieces])
        optimizer.zero_grad()
        (outputs - torch.from_numpy(train.actions[:, 0])).square().mean().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
    for each in (run, finished(tmp_path, *words, "objective=usual")):
        torch.testing.assert_close(each.model().state_dict(), model.state_dict(), atol=2e-4, rtol=1e-3)


def test_a_penalty_on_the_states_makes_them_smaller(tmp_path):
    words = ["env=sums", "architecture=net", "train.epochs=2", "train.lr=0.02", "analysis=none"]
    runs = finished(tmp_path, *words), finished(tmp_path, *words, "objective=activity", "objective.penalty=3")
    plain, quiet = (np.square(il.states(run.model(), run.episodes)).mean() for run in runs)
    assert quiet < plain / 3


def test_an_agent_learns_and_its_audit_finds_which_cue_its_return_depends_on(tmp_path):
    run = finished(tmp_path, "env=guess", "architecture.hidden_size=16", "train.epochs=4", "train.lr=0.01")
    report = run.audit()
    assert run.metrics["val/return"] == 1 and len(run.episodes) == 400
    assert report.findings["cue"].use.verdict == "yes" and report.findings["distractor"].use.verdict != "yes"
    again = il.audit(run.model(), run.episodes, twins=2, lesion_controls=2, progress=False)
    for each in (report, again):
        assert each.lesions[0].intact == 1 and each.lesions[0].change.value < -0.3
    assert il.load_run(run.path).episodes.steps == 1200  # which needs no trust


def test_a_stored_run_cannot_have_gymnasium_import_a_module(tmp_path):
    run = finished(tmp_path, "env=gym", "env.id=json:CartPole-v1", *SHORT)
    with pytest.raises(il.InputError, match="trust_code"):
        _ = il.load_run(run.path).episodes


def test_a_kind_of_task_from_outside_the_package_trains_resumes_and_is_summarised(out):
    words = ["env=points", "encoding=none", "train.lr=0.1", "train.epochs=10", "checkpoint_seconds=0"]
    with pytest.raises(KeyboardInterrupt):
        finished(out, *words, monitor=StopsAt("epoch 2/"))
    run = finished(out, *words)
    assert run.metrics["val/centre"] == pytest.approx(3, abs=0.01) == run.model().bias.item()
    assert main(["summary", f"output_dir={out}", "metrics=val/centre"]) == 0


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("env=sums env.fault=negative", "weights must be finite numbers from 0"),
        ("env=sums env.fault=none", "No action counts"),
        ("env=sums env.fault=short", "weights"),
        ("env=sums env.fault=wide", "4 weights a step, and 2 outputs"),
        ("env=sums env.fault=width", "shapes"),
        ("env=sums env.fault=unseeded", "Draw all of them from `rng`"),
        ("env=sums env.fault=fixed", "the same trials for every batch"),
        ("env=delay +env.time_first=true", "asked for 64 episodes"),
        ("env=unscored", "score is NaN"),
        ("env=sums architecture=net +architecture.batch_first=false analysis=none", "batch_first=True"),
        ("env=context architecture.g=2", "architecture.gain"),
        ("env=sums train.stop_at=95", "could never be met"),
        ("env=sums analysis.labels=[totl]", "Did you mean"),
        ("env=sums objective=label objective.fault=shape", "returned the shape"),
        ("env=sums objective=label objective.fault=detached", "no gradient"),
        ("env=sums objective=label +objective.outputs=5", "the actions need 2"),
        ("env=sums architecture=net architecture.layer=rn", "rnn"),
        ("env=sums train.passes=2", "train.passes does not apply"),
        ("env=radial objective=usual", "does not go with env=radial"),
        ("env=guess architecture=net", "Give only its core"),
        ("env=guess env.seeded=false", "the same seed gave another episode"),
        ("env=guess analysis.labels=[cu]", "Did you mean"),
        ("env=gym env.id=CartPol-v1", "CartPole"),
        ("env=gym env.id=Pendulum-v1", "Discrete"),
    ],
)
def test_what_cannot_work_is_refused_before_training(words, named):
    with pytest.raises(il.InputError, match=named):
        plan(compose(words.split(), config_dir=Path()))


def test_the_rate_network_takes_a_maze_and_can_be_analysed_without_its_noise(tmp_path):
    run = finished(tmp_path, *TINY, "architecture=rate")
    noisy, quiet = (
        il.states(run.model(), run.episodes, noise=noise)[run.episodes.clock == 0] for noise in (True, False)
    )
    assert len(np.unique(noisy, axis=0)) == 20 > len(np.unique(quiet, axis=0))
