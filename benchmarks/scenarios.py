"""Random simulated audits whose true scores are known: those that the best linear probe has with unlimited rows."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import torch
from scipy.optimize import brentq
from scipy.special import logsumexp, ndtr, xlogy
from scipy.stats import norm
from torch import nn

import inherited_learned as il
from benchmarks.planted import VERDICT_ONLY, autocorrelated, built
from inherited_learned.auditing.measures.decoding.calibrated import MOST_ROWS, UNITS

BANDS = ((0.5, 2), (2, 10), (10, 50), (50, 200))  # of rows for each unit
USUAL_ROWS = 20_000  # the most in those bands; the large scenarios go on from there
MOST_LARGE_VALUES = 16_000_000  # rows × units of one network
FEWEST_ROWS, FEWEST_EPISODES = 32, 20
LABELS = ("number", "number", "number", "sign", "2 classes", "5 classes")
SPECTRA = {  # the SD along each axis, from its place between 0 and 1 and its number from 1
    "flat": lambda place, number: np.ones(len(place)),
    "1/k": lambda place, number: number**-0.5,
    "1/k²": lambda place, number: 1 / number,
    "exponential": lambda place, number: 10 ** (-2 * place),
    "spiked": lambda place, number: np.where(number <= 4, 10.0, 1.0),
}
PLACES = ("leading axes", "all axes", "all axes", "later axes")  # of the label in the states
CHANGES = ("nothing", "nothing", "spectrum", "silences units", "adds units")  # that training makes beside its gain
CORES = {"GRU": nn.GRU, "LSTM": nn.LSTM, "tanh RNN": nn.RNN, "ReLU RNN": nn.RNN}


@dataclass(frozen=True)
class Scenario:
    """What was drawn. `level` is the untrained networks' true score, and `gain` what the trained one adds to it."""

    family: str
    label: str
    change: str
    units: int
    episodes: int
    steps: int
    memory: float  # the correlation between one step and the next
    twins: int
    paired: bool
    level: float
    gain: float

    @property
    def rows_a_unit(self) -> float:
        return self.episodes * self.steps / self.units


@dataclass(frozen=True, eq=False)
class Simulation:
    """A scenario's data. The states are `(episodes, steps, units)`."""

    scenario: Scenario
    episodes: il.Episodes
    trained: np.ndarray
    twins: list[np.ndarray]
    start: np.ndarray | None

    def audit(self) -> il.Report:
        return il.audit_states(self.trained, self.twins, self.episodes, start=self.start, **VERDICT_ONLY)

    def select(self, episodes: np.ndarray) -> "Simulation":
        """The same networks on some of the episodes."""
        start = None if self.start is None else self.start[episodes]
        twins = [twin[episodes] for twin in self.twins]
        scenario = replace(self.scenario, episodes=len(episodes))
        return Simulation(scenario, self.episodes.select(episodes), self.trained[episodes], twins, start)


def simulate(
    seed: int, index: int, *, most_units: int = UNITS[1], most_rows: int = USUAL_ROWS, growth: int = 1
) -> Simulation:
    """The bands of rows for each unit take turns. With `growth`, it has that many times the episodes."""
    rng = np.random.default_rng([seed, index])
    rows = 0
    while not FEWEST_ROWS <= rows <= most_rows:
        units = round(_log_uniform(rng, UNITS[0], most_units))
        rows = int(units * _log_uniform(rng, *BANDS[index % len(BANDS)]))
    return _drawn(rng, units, rows, most_rows, growth)


def simulate_large(seed: int, index: int) -> Simulation:
    """With more rows than any in the bands, and as many units as memory allows."""
    rng = np.random.default_rng([seed, index, 1])
    rows = int(_log_uniform(rng, USUAL_ROWS, MOST_ROWS))
    units = round(_log_uniform(rng, UNITS[0], min(MOST_LARGE_VALUES // rows, UNITS[1])))
    return _drawn(rng, units, rows, MOST_ROWS, 1)


def _drawn(rng: np.random.Generator, units: int, rows: int, most_rows: int, growth: int) -> Simulation:
    """A quarter of the scenarios have real untrained networks."""
    real = rng.random() < 0.25
    steps = int(rng.choice([each for each in (1, 5, 20) if rows // each >= FEWEST_EPISODES]))
    level = rng.choice([0, rng.uniform(0.02, 0.15), rng.uniform(0.15, 0.8)], p=[0.2, 0.1, 0.7])
    gain = rng.choice(
        [0, rng.uniform(-0.15, 0.15), rng.uniform(0.15, 0.5), -rng.uniform(0.15, 0.5)], p=[0.4, 0.15, 0.35, 0.1]
    )
    scenario = Scenario(
        family=str(rng.choice(list(CORES if real else SPECTRA))),
        label=str(rng.choice(LABELS[2:4] if real else LABELS)),
        change=str(rng.choice(CHANGES[:4] if real else CHANGES)),
        units=units,
        episodes=growth * (-(-rows // steps) if rows + steps <= most_rows else rows // steps),
        steps=steps,
        memory=float(rng.choice([0, 0.5, 0.9, 1], p=[0.3, 0.3, 0.3, 0.1])),
        twins=int(rng.choice([4, 8])),
        paired=bool(rng.random() < 0.25),
        level=float(level),
        gain=float(np.clip(gain, -level, 0.97 - level)),
    )
    return _real(scenario, rng) if real else _planted(scenario, rng)


def true_score(label: str, strength: float) -> float:
    """Of a channel `strength × code + noise`. The code is a standard normal number, or a class's one-hot row."""
    explained = strength**2 / (1 + strength**2)
    if label == "number":
        return explained
    if label == "sign":
        chances = ndtr(strength * norm.ppf((np.arange(4000) + 0.5) / 4000))
        return float(1 + 2 * xlogy(chances, chances).mean() / np.log(2))
    logits = strength * _normal_sample(int(label[0]))
    logits[:, 0] += strength**2
    return float(1 - (logsumexp(logits, axis=1) - logits[:, 0]).mean() / np.log(int(label[0])))


def strength_for(label: str, score: float) -> float:
    """The inverse of `true_score`."""
    return 0.0 if score < 1e-4 else brentq(lambda strength: true_score(label, strength) - score, 0, 300, xtol=1e-4)


@cache
def _normal_sample(width: int) -> np.ndarray:
    half = np.random.default_rng(0).standard_normal((10_000, width))
    return np.vstack([half, -half])


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _rotation(rng: np.random.Generator, size: int) -> np.ndarray:
    return np.linalg.qr(rng.standard_normal((size, size), dtype=np.float32))[0]


def _planted(scenario: Scenario, rng: np.random.Generator) -> Simulation:
    """Gaussian states. The networks see the same episodes, so they may share some of their noise about the label."""
    shape, memory, label = (scenario.episodes, scenario.steps), scenario.memory, scenario.label
    number = autocorrelated(rng, *shape, memory=memory)
    y, code = (number > 0 if label == "sign" else number), number[..., None]
    if label.endswith("classes"):
        y = (ndtr(number) * int(label[0])).astype(int)
        code = np.eye(int(label[0]))[y]
    shared, common = rng.choice([0, 0.5, 0.9]), autocorrelated(rng, *code.shape, memory=memory)
    few, spread, place = max(scenario.units // 8, code.shape[2]), rng.choice([0, 0.005, 0.01]), rng.choice(PLACES)

    def states(score: float, active: int, spectrum: str, place: str) -> np.ndarray:
        values = autocorrelated(rng, *shape, active, memory=memory).astype(np.float32)
        signal = values[..., : code.shape[2]]
        signal[:] = np.sqrt(1 - shared) * signal + np.sqrt(shared) * common + strength_for(label, score) * code
        signal /= signal.std()
        mixing = _rotation(rng, active) if place == "all axes" else np.eye(active, dtype=np.float32)
        mixing = np.roll(mixing, active // 2 if place == "later axes" else 0, axis=1)
        mixing *= SPECTRA[spectrum](np.arange(active) / active, np.arange(1.0, active + 1))
        return (values.reshape(-1, active) @ (mixing @ _rotation(rng, scenario.units)[:active])).reshape(*shape, -1)

    def level() -> float:
        return float(np.clip(scenario.level + spread * rng.standard_normal(), 0, None)) if scenario.level else 0.0

    before = (few if scenario.change == "adds units" else scenario.units, scenario.family, place)
    after = (few if scenario.change == "silences units" else scenario.units, scenario.family, place)
    if scenario.change == "spectrum":
        after = (scenario.units, str(rng.choice(list(SPECTRA))), rng.choice(PLACES))
    own = level()
    return Simulation(
        scenario,
        il.Episodes.from_arrays(np.zeros(shape), labels={"y": y}),
        trained=states(min(own + scenario.gain, 0.99), *after),
        twins=[states(level(), *before) for _ in range(scenario.twins)],
        start=states(own, *before) if scenario.paired else None,
    )


def _real(scenario: Scenario, rng: np.random.Generator) -> Simulation:
    """Untrained recurrent networks on random inputs. The label is a noisy mix of the last three inputs.

    One further unit holds the planted gain, or noise. The networks' own share is measured on a large separate sample.
    """
    width, hidden, label = int(rng.choice([2, 8, 32])), scenario.units - 1, scenario.label
    mix = rng.standard_normal((3, width)) * [[1], [0.5], [0.25]]
    wanted = strength_for(label, min(scenario.level, scenario.level + scenario.gain))
    options = {"nonlinearity": "relu"} if scenario.family == "ReLU RNN" else {}

    def sample(episodes: int) -> tuple[np.ndarray, np.ndarray]:
        """Each episode's first four steps are a run-up, and are not scored."""
        inputs = autocorrelated(rng, episodes, scenario.steps + 4, width, memory=scenario.memory)
        return inputs, sum(np.roll(inputs, lag, axis=1)[:, 4:] @ mix[lag] for lag in range(3))

    def network() -> nn.Module:
        return built(lambda: CORES[scenario.family](width, hidden, batch_first=True, **options), rng.integers(2**31))

    @torch.no_grad()
    def states(model: nn.Module, inputs: np.ndarray) -> np.ndarray:
        return model(torch.tensor(inputs, dtype=torch.float32))[0][:, 4:].numpy()

    own, (inputs, driven) = network(), sample(scenario.episodes)
    many, driven_many = sample((4000 + 6 * hidden) // scenario.steps)
    size, reference = driven_many.std(), states(own, many).reshape(-1, hidden)
    active = np.arange(hidden) < (hidden // 2 if scenario.change == "silences units" else hidden)
    share = wanted**2 / (1 + wanted**2)
    latent = np.sqrt(share) * driven / size + np.sqrt(1 - share) * rng.standard_normal(driven.shape)
    explained = share * _adjusted_r2(reference, driven_many.ravel())
    kept = explained if active.all() else share * _adjusted_r2(reference[:, active], driven_many.ravel())
    # The precisions of independent channels add, and a channel's is its strength squared.
    base, base_kept = np.sqrt(explained / (1 - explained)), np.sqrt(kept / (1 - kept))
    raised = strength_for(label, min(true_score(label, base) + abs(scenario.gain), 0.98))
    extra = np.sqrt(max(raised**2 - base**2, 0)) if scenario.gain else 0.0
    before, after = (0.0, extra) if scenario.gain > 0 else (extra, 0.0)
    level = true_score(label, np.hypot(base, before))
    gain = true_score(label, np.hypot(base_kept, after)) - level

    def with_unit(values: np.ndarray, strength: float) -> np.ndarray:
        unit = (strength * latent + rng.standard_normal(latent.shape)) / np.sqrt(1 + strength**2)
        return np.dstack([values, values.std(axis=(0, 1)).mean() * unit]).astype(np.float32)

    first = states(own, inputs)
    last = first * active
    if scenario.change == "spectrum":
        last = last @ _rotation(rng, hidden) / np.arange(1, hidden + 1) ** 0.5
    return Simulation(
        Scenario(**vars(scenario) | {"level": level, "gain": gain}),
        il.Episodes.from_arrays(inputs[:, 4:], labels={"y": latent > 0 if label == "sign" else latent}),
        trained=with_unit(last, after),
        twins=[with_unit(states(network(), inputs), before) for _ in range(scenario.twins)],
        start=with_unit(first, before) if scenario.paired else None,
    )


def _adjusted_r2(states: np.ndarray, values: np.ndarray) -> float:
    design = np.column_stack([states, np.ones(len(states))])
    weights, _, rank, _ = np.linalg.lstsq(design.T @ design, design.T @ values, rcond=1e-13)
    return max(1 - ((values - design @ weights) ** 2).sum() / (len(values) - rank) / values.var(ddof=1), 0.0)
