import copy

import numpy as np
import pytest

from inherited_learned.components.catalog import builtin_targets
from inherited_learned.envs.arena import ArenaDataset
from inherited_learned.models.banino import BaninoNetwork
from inherited_learned.models.batch import Batcher
from inherited_learned.models.policies import build_model
from inherited_learned.models.seeding import seeded
from inherited_learned.tasks.arena.path_integration import PathIntegration, PathSettings, RMSProp
from inherited_learned.training.loop import train
from tests.helpers import TINY, StopsAt, random_episodes, run_here

POLICIES = sorted(builtin_targets("architecture").keys() - {"banino", "distance_rnn", "disrnn"})
ARENA = ["env=arena", "env.episodes=20", "train.epochs=3", "train.epoch_paths=25", "analysis=none"]
RUNS = {
    "maze": TINY,
    "carried": [*TINY, "train.carry_state=true", "train.chunk_length=7"],
    "irl": ["env=tmaze", *TINY],
    "disrnn": ["env=bandit", "env.episodes=20", "env.trials=20", "train.epochs=3", "analysis=quick"],
    "arena": ARENA,
    "rate": ["env=context", "train.epochs=3", "train.epoch_steps=3", "architecture.dale=true", "analysis=none"],
    "objective": ["env=flip_flop", "objective=activity", "train.epochs=3", "train.epoch_steps=3", "analysis=none"],
    "agent": ["env=gym", "train.epochs=3", "train.epoch_steps=2", "analysis=none"],
    "noisy agent": ["env=gym", "architecture=rate", "train.epochs=3", "train.epoch_steps=2", "analysis=none"],
    "box": ["env=box", "train.epochs=3", "train.epoch_walks=64", "analysis=none"],
}


def close(found, wanted, tolerance):
    return (found.cpu() - wanted).norm() <= tolerance * wanted.norm() + 1e-7


@pytest.mark.parametrize("name", POLICIES)
def test_outputs_and_gradients_are_the_cpus(name):
    episodes = random_episodes(np.random.default_rng(0), [3, 29, 1, 8, 8])
    on_cpu = build_model(name, 5, 3, seed=0, hidden_size=32, dropout=0.0)
    on_cpu.silence()
    on_gpu, traces = copy.deepcopy(on_cpu).cuda(), []
    for model in (on_cpu, on_gpu):
        traces.append(model(Batcher.of(episodes, model.device).batch(np.arange(5))))
        traces[-1].logits.square().sum().backward()
    assert close(traces[1].states, traces[0].states, 3e-3)
    if on_cpu.propagates:
        assert close(traces[1].carry, traces[0].carry, 3e-3)
    for wanted, found in zip(on_cpu.parameters(), on_gpu.parameters(), strict=True):
        assert wanted.grad is None or close(found.grad, wanted.grad, 1e-2)


def test_the_arenas_updates_are_the_cpus():
    with seeded(0):
        start = BaninoNetwork(3, dropout=0.0)
    settings, models, curves = PathSettings(epochs=3, epoch_paths=205), [], []
    for device in ("cpu", "cuda"):
        models.append(model := copy.deepcopy(start).to(device))
        optimizer = RMSProp(model.parameters(), settings.lr, 1e-5)
        curves.append(list(train(PathIntegration(model, settings, ArenaDataset(20, 0)), optimizer, seed=0)))
    for wanted, found in zip(*curves, strict=True):
        assert found == pytest.approx(wanted, rel=1e-4)
    for before, wanted, found in zip(start.parameters(), *(model.parameters() for model in models), strict=True):
        assert close(found.cpu() - before, wanted - before, 0.03)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_resumes_on_the_gpu_as_if_it_had_not_stopped(tmp_path, name):
    words = [*RUNS[name], "device=cuda", "checkpoint_seconds=0"]
    (whole,) = run_here(tmp_path / "whole", *words)
    with pytest.raises(KeyboardInterrupt):
        run_here(tmp_path / "parts", *words, monitor=StopsAt("epoch 1/"))
    (resumed,) = run_here(tmp_path / "parts", *words)
    assert resumed.training().provenance["device"] == "cuda"
    for wanted, found in zip(whole.curves(), resumed.curves(), strict=True):
        assert found | {"time": 0} == pytest.approx(wanted | {"time": 0}, rel=1e-5)


@pytest.mark.parametrize("name", RUNS)
def test_the_cpu_can_finish_what_the_gpu_began(tmp_path, name):
    words = [*RUNS[name], "checkpoint_seconds=0"]
    with pytest.raises(KeyboardInterrupt):
        run_here(tmp_path, *words, "device=cuda", monitor=StopsAt("epoch 1/"))
    (folder,) = run_here(tmp_path, *words, "device=cpu")
    assert folder.training().provenance["device"] == "cpu"
