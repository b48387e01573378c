"""Small networks that are trained on the field's usual tasks, each with an input that the task does not need."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.use.cases import Case, Causes, Task, Trials, at_step, leaky, normal_causes, throughout

_STEPS, _UNITS, _UPDATES, _BATCH = 16, 32, 400, 64


class RateCell(nn.Module):
    """One step of a rate network's currents."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.inputs, self.recurrent = nn.Linear(inputs, _UNITS), nn.Linear(_UNITS, _UNITS, bias=False)

    def forward(self, x: Tensor, currents: Tensor) -> Tensor:
        return 0.6 * currents + 0.4 * (self.inputs(x) + self.recurrent(currents.tanh()))


class Network(nn.Module):
    """A core of one of the `ARCHITECTURES`, and a linear head."""

    def __init__(self, architecture: str, inputs: int, outputs: int) -> None:
        super().__init__()
        stock = nn.LSTM if architecture == "LSTM" else nn.GRU
        layers = 2 if architecture.startswith("stacked") else 1
        self.core = RateCell(inputs) if architecture == "rate" else stock(inputs, _UNITS, layers, batch_first=True)
        self.head = nn.Linear(_UNITS, outputs)

    def forward(self, x: Tensor) -> Tensor:
        if not isinstance(self.core, RateCell):
            return self.head(self.core(x)[0])
        currents = [x.new_zeros(len(x), _UNITS)]
        for step in x.unbind(1):
            currents.append(self.core(step, currents[-1]))
        return self.head(torch.stack(currents[1:], dim=1).tanh())


ARCHITECTURES = {
    "GRU": "core",
    "LSTM": "core",
    "rate": "core",
    "stacked GRU": "core",
    "stacked GRU, below": "core:layer0",
}


def trained_case(name: str, architecture: str, rng: np.random.Generator) -> Case:
    """Trained from a random start."""
    task = TASKS[name](rng)
    example = task.trials(task.causes(_BATCH, rng))
    assert example.targets is not None
    chooses = example.targets.ndim == 2
    outputs = int(example.targets.max()) + 1 if chooses else example.targets.shape[2]
    untrained = partial(Network, architecture, example.inputs.shape[2], outputs)
    torch.manual_seed(rng.integers(2**31))
    network = untrained()
    _train(network, task, rng)
    options = {"layer": ARCHITECTURES[architecture], "untrained": untrained}
    return Case(name, task, network.eval(), partial(_run, chooses), options)


def flip_flop(rng: np.random.Generator) -> Task:
    """Two or three bits are set by pulses, and must be shown. One more is set in the same way, and need not be."""
    names = [*"abc"[: rng.integers(2, 4)], "spare"]

    def causes(count: int, rng: np.random.Generator) -> Causes:
        pulses = rng.choice([-1.0, 1.0], (len(names), count, _STEPS))
        pulses[..., 1:] *= rng.random(pulses[..., 1:].shape) < 0.25
        return dict(zip(names, pulses, strict=True))

    def trials(causes: Causes) -> Trials:
        pulses = np.stack([causes[name] for name in names], axis=2)
        latest = np.maximum.accumulate((pulses != 0) * np.arange(_STEPS)[:, None], axis=1)
        bits = np.take_along_axis(pulses, latest, axis=1)
        return Trials(pulses, dict(zip(names, np.moveaxis(bits, 2, 0).astype(int), strict=True)), bits[..., :-1])

    return Task(causes, trials)


def context(rng: np.random.Generator) -> Task:
    """Two noisy streams, and a context that says whose sign to report at the end (after Mante et al. 2013).

    The labels are the cued stream and the other, as numbers or as signs; or each stream's sign, and the right choice.
    """
    naming = rng.integers(3)
    names = ("colour", "motion") if naming == 2 else ("cued", "uncued")

    def causes(count: int, rng: np.random.Generator) -> Causes:
        cue = rng.integers(2, size=count)
        strengths = {name: rng.choice([-0.5, 0.5], count) if naming else rng.uniform(-1, 1, count) for name in names}
        order = 0 * cue if naming == 2 else cue  # a cause of its own, so that another context leaves the streams
        return {"context": cue, "order": order, **strengths, "noise": rng.normal(0, 0.5, (count, _STEPS, 2))}

    def trials(causes: Causes) -> Trials:
        both = np.column_stack([causes[name] for name in names])
        both = np.where(causes["order"][:, None], both[:, ::-1], both)
        choice = both[np.arange(len(both)), causes["context"]] > 0
        cues = throughout(np.eye(2)[causes["context"]], _STEPS)
        labels = {name: causes[name] > 0 if naming else causes[name] for name in names} | {"context": causes["context"]}
        targets = np.where(np.arange(_STEPS) >= _STEPS - 4, choice[:, None], -1)
        inputs = np.dstack([throughout(both, _STEPS) + causes["noise"], cues])
        return Trials(inputs, labels | ({"choice": choice} if naming == 2 else {}), targets)

    return Task(causes, trials)


def matching(rng: np.random.Generator) -> Task:
    """Is a test stimulus the same as an earlier sample? A light is on throughout. The test has a label in half."""
    labelled = ["sample", "light"] + ["test"] * rng.integers(2)

    def causes(count: int, rng: np.random.Generator) -> Causes:
        return {name: rng.integers(2, size=count) for name in ("sample", "test", "light")}

    def trials(causes: Causes) -> Trials:
        sample, test, light = (2.0 * causes[name] - 1 for name in ("sample", "test", "light"))
        inputs = np.dstack([at_step(sample, 0, 10), at_step(test, 5, 10), throughout(light, 10)])
        targets = np.where(np.arange(10) >= 8, (sample == test)[:, None], -1)
        noise = np.random.default_rng(len(light)).normal(0, 0.1, inputs.shape)
        return Trials(inputs + noise, {name: causes[name] for name in labelled}, targets)

    return Task(causes, trials)


def recall(rng: np.random.Generator) -> Task:
    """Name one of four cues at the end of a ragged episode. A colour is shown throughout, and often agrees with it."""
    agreement = rng.choice([0.0, 0.5])

    def causes(count: int, rng: np.random.Generator) -> Causes:
        cue, other = rng.integers(4, size=(2, count))
        found = {"cue": cue, "colour": np.where(rng.random(count) < agreement, cue, other)}
        noise = rng.normal(0, 0.1, (count, _STEPS, 9))
        return found | {"onset": rng.integers(3, size=count), "length": rng.integers(6, 13, count), "noise": noise}

    def trials(causes: Causes) -> Trials:
        last = at_step(np.ones(len(causes["cue"])), causes["length"] - 1, _STEPS)
        shown = at_step(np.eye(4)[causes["cue"]], causes["onset"], _STEPS)
        inputs = np.dstack([shown, throughout(np.eye(4)[causes["colour"]], _STEPS), last]) + causes["noise"]
        targets = np.where(last > 0, causes["cue"][:, None], -1)
        return Trials(inputs, {name: causes[name] for name in ("cue", "colour")}, targets, causes["length"])

    return Task(causes, trials)


def summing(rng: np.random.Generator) -> Task:
    """Give the leaky sums of `a` and `c`. The input `b` is correlated with `a`."""

    def trials(causes: Causes) -> Trials:
        inputs = np.stack([causes[name] for name in "abc"], axis=2)
        sums = leaky(inputs, 0.6)
        return Trials(inputs, dict(zip("abc", np.moveaxis(sums, 2, 0), strict=True)), sums[..., ::2])

    return Task(normal_causes("a b c", _STEPS, correlation=rng.choice([0.0, 0.5, 0.8])), trials)


def two_back(rng: np.random.Generator) -> Task:
    """Name the symbol of two steps before. The labels are the present symbol, and that of an idle second stream."""

    def causes(count: int, rng: np.random.Generator) -> Causes:
        return {name: rng.integers(3, size=(count, _STEPS)) for name in ("symbol", "idle")}

    def trials(causes: Causes) -> Trials:
        targets = np.where(np.arange(_STEPS) >= 2, np.roll(causes["symbol"], 2, axis=1), -1)
        return Trials(np.dstack([np.eye(3)[each] for each in causes.values()]), dict(causes), targets)

    return Task(causes, trials)


def _train(network: nn.Module, task: Task, rng: np.random.Generator) -> None:
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
    for _ in range(_UPDATES):
        trials = task.trials(task.causes(_BATCH, rng))
        outputs, targets = network(torch.tensor(trials.inputs).float()), torch.tensor(trials.targets)
        if targets.ndim == 2:
            loss = nn.functional.cross_entropy(outputs.transpose(1, 2), targets.long(), ignore_index=-1)
        else:
            loss = nn.functional.mse_loss(outputs, targets.float())
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()


@torch.no_grad()
def _run(chooses: bool, network: Any, inputs: np.ndarray) -> np.ndarray:
    outputs = network(torch.tensor(inputs).float())
    return (outputs.softmax(dim=2) if chooses else outputs).numpy()


TASKS: dict[str, Callable[[np.random.Generator], Task]] = {
    "flip-flop": flip_flop,
    "context": context,
    "matching": matching,
    "recall": recall,
    "summing": summing,
    "two back": two_back,
}
