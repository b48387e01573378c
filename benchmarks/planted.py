"""Simulated audits whose right answer is known. Each case takes a seed, and audits one label called `y`."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from scipy.optimize import brentq
from scipy.signal import lfilter
from torch import Tensor, nn

import inherited_learned as il

EPISODES, STEPS, TWINS = 200, 20, 8
LEVEL, SPREAD = 0.3, 0.02  # of the planted twins' scores
VERDICT_ONLY = {"readout_noise": 0, "conditional": False, "window": 1, "lesion_controls": 0, "progress": False}


@dataclass(frozen=True, eq=False)
class Case:
    report: il.Report
    labels: np.ndarray  # (episodes, time), NaN where not scored
    trained: np.ndarray  # (episodes, time, units)
    untrained: np.ndarray  # the same, of one twin


def autocorrelated(rng: np.random.Generator, *shape: int, memory: float = 0.5) -> np.ndarray:
    """Standard normal at each step, and correlated along the second axis."""
    shocks = rng.standard_normal(shape)
    shocks[:, 1:] *= np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], shocks, axis=1)


def amplitude_for(score: float, *, binary: bool) -> float:
    """The `a` for which the best reader of `a * y + noise` has this score."""
    if not binary:
        return float(np.sqrt(score / (1 - score)))
    noise, weights = np.polynomial.hermite_e.hermegauss(61)
    return brentq(
        lambda a: 1 - np.average(np.logaddexp(0, -2 * a * (a + noise)), weights=weights) / np.log(2) - score, 0, 9
    )


def planted_gain(
    seed: int, gain: float, *, binary: bool, steps: int = STEPS, scale: float = 1.0, level: float = LEVEL, **options
) -> Case:
    """Noisy states in which the trained network scores `gain` more than a twin would. `scale` multiplies the twins'."""
    rng = np.random.default_rng([seed, binary, steps, round(1000 * abs(gain))])
    y = autocorrelated(rng, EPISODES, steps)
    y = np.sign(y) if binary else y

    def states(gain: float) -> np.ndarray:
        score = max(level + SPREAD * rng.standard_normal(), 1e-6) + gain
        values = autocorrelated(rng, EPISODES, steps, 4)
        values[..., 0] += amplitude_for(score, binary=binary) * y
        return values @ rng.standard_normal((4, 4))

    trained, twins = states(gain), [scale * states(0) for _ in range(TWINS)]
    episodes = il.Episodes.from_arrays(np.zeros_like(y), labels={"y": y})
    return Case(il.audit_states(trained, twins, episodes, **VERDICT_ONLY | options), y, trained, twins[0])


class Network(nn.Module):
    def __init__(self, hidden: int = 24) -> None:
        super().__init__()
        self.rnn, self.out = nn.GRU(2, hidden, batch_first=True), nn.Linear(hidden, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.out(self.rnn(inputs)[0])


class Small(Network):
    """With so few units the twins differ widely, which is when a lucky one is most easily taken for a trained one."""

    def __init__(self) -> None:
        super().__init__(hidden=5)


class Reservoir(nn.Module):
    """A tanh network whose recurrent gain is far above that of a generic reset."""

    def __init__(self, hidden: int = 24, gain: float = 1.2) -> None:
        super().__init__()
        self.rnn = nn.RNN(2, hidden, batch_first=True, bias=False)
        nn.init.orthogonal_(self.rnn.weight_hh_l0, gain)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.rnn(inputs)[0]


Task = Callable[[np.random.Generator, int], tuple[np.ndarray, np.ndarray]]  # inputs, and labels that may be NaN


def cue(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A cue at the first step, noise in its channel throughout, and a label scored at the last 5 of 30 steps."""
    inputs, side = rng.standard_normal((count, 30, 2)) * [0.1, 0.3], rng.integers(2, size=count)
    inputs[:, 0, 0] += 2 * side - 1
    return inputs, np.where(np.arange(30) >= 25, side[:, None], np.nan)


def parity(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    bits = rng.integers(2, size=(count, 16))
    return np.stack([2.0 * bits - 1, np.ones(bits.shape)], axis=2), bits.cumsum(axis=1) % 2.0


def first_channel(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The sign of a linear function of the current input."""
    inputs = rng.standard_normal((count, 10, 2))
    return inputs, 1.0 * (inputs[..., 0] + 0.3 * inputs[..., 1] > 0)


def with_label(task: Task, label: Callable[[np.random.Generator, np.ndarray], np.ndarray]) -> Task:
    def relabelled(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        inputs = task(rng, count)[0]
        return inputs, label(rng, inputs)

    return relabelled


linear = with_label(first_channel, lambda rng, x: x[..., 0] + 0.3 * x[..., 1])
last_input = with_label(first_channel, lambda rng, x: 1.0 * (np.roll(x[..., 0], 2, axis=1) > 0))
distractor = with_label(cue, lambda rng, x: 1.0 * (x[..., 1] > 0))
noise = with_label(first_channel, lambda rng, x: 1.0 * rng.integers(2, size=x.shape[:2]))
drift = with_label(first_channel, lambda rng, x: autocorrelated(rng, *x.shape[:2], memory=0.98))


def built(kind: Callable[[], nn.Module], seed: int) -> nn.Module:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return kind()


@cache
def _trained(task: Task, decay: float) -> nn.Module:
    model, rng = built(Network, 0), np.random.default_rng(0)
    optimizer = torch.optim.Adam(model.parameters(), 0.03, weight_decay=decay)
    for update in range(1500):
        inputs, labels = (torch.tensor(part, dtype=torch.float32) for part in task(rng, 64))
        # The cue is asked for at every step, so that the gradient need not cross the whole delay at first.
        labels = labels[:, -1:].expand(labels.shape) if task is cue else labels
        loss = nn.functional.binary_cross_entropy_with_logits(model(inputs)[..., 0], labels)
        if loss < 0.05 and update > (300 if decay else 0):
            return model
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    raise RuntimeError(f"The network did not learn {task.__name__}, so nothing is planted.")


def trained_on(task: Task, decay: float = 0.0) -> nn.Module:
    """One network for each task, which is then audited on new episodes and against new twins."""
    return copy.deepcopy(_trained(task, decay))


def audited(model: nn.Module, task: Task, seed: int, *, count: int = EPISODES, **options) -> Case:
    inputs, labels = task(np.random.default_rng([1, seed]), count)
    episodes = il.Episodes.from_arrays(inputs, labels={"y": labels})
    report = il.audit(model, episodes, seed=seed, **VERDICT_ONLY | {"untrained": type(model)} | options)
    with torch.no_grad():
        pair = (model, built(type(model), 10_000 + seed))
        return Case(report, labels, *(each.rnn(torch.tensor(inputs).float())[0].numpy() for each in pair))


CREDIT = ("learned", "both")
NO_CREDIT = ("inherited", "reduced", "absent", "inconclusive")
# Each case's right verdicts, and how to make it from a seed.
CASES: dict[str, tuple[tuple[str, ...], Callable[[int], Case]]] = {
    "A linear function of the current input": (("inherited",), lambda s: audited(trained_on(first_channel), linear, s)),
    "A cue held across a long, noisy delay": (CREDIT, lambda s: audited(trained_on(cue), cue, s)),
    "The parity of the inputs so far": (CREDIT, lambda s: audited(trained_on(parity), parity, s)),
    "An input that training discards": (("reduced",), lambda s: audited(trained_on(cue, 1e-3), distractor, s)),
    "Noise": (("absent",), lambda s: audited(trained_on(first_channel), noise, s)),
    "An unrelated slow drift": (("absent",), lambda s: audited(trained_on(first_channel), drift, s)),
    "The parity, in three episodes": (("inconclusive",), lambda s: audited(trained_on(parity), parity, s, count=3)),
    "The cue, in a never-trained reservoir": (NO_CREDIT, lambda s: audited(built(Reservoir, s), cue, s)),
    "No gain, but twins 100 times fainter": (NO_CREDIT, lambda s: planted_gain(s, 0, binary=True, scale=0.01)),
}
