"""How often a network is `higher` than the matched twins when it has only larger weights, and when it has learned.

The networks are GRUs, LSTMs and tanh RNNs, and the label is the input of some steps ago. All data are simulated.
"""

import argparse
import copy
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy.stats import binomtest
from torch import Tensor, nn

import inherited_learned as il
from benchmarks.calibration import MOST_FALSE, REPORTED_SEED, row
from benchmarks.planted import CREDIT, VERDICT_ONLY, built
from benchmarks.resuming import outcomes_of
from inherited_learned.training.loop import one_thread

CORES = {"GRU": nn.GRU, "LSTM": nn.LSTM, "tanh RNN": nn.RNN}
INPUTS, STEPS, EPISODES = 3, 20, 200
GAINS = (0.15, 0.3)  # beyond the matched twins
NULLS = ("only rescaled", "trained, then shuffled")
LEAST_POWER = 0.8
_TOLERANCE, _MOST_UPDATES, _LOOK_EVERY = 0.03, 400, 5
_REFERENCE_EPISODES, _REFERENCE_TWINS = 300, 12


class Memory(nn.Module):
    """A recurrent layer with a linear read-out."""

    def __init__(self, core: str, units: int) -> None:
        super().__init__()
        self.rnn, self.out = CORES[core](INPUTS, units, batch_first=True), nn.Linear(units, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.out(self.rnn(inputs)[0])[..., 0]


@dataclass(frozen=True)
class Outcome:
    """One network's audit."""

    kind: str
    core: str
    verdict: str
    against_matched: str


@dataclass(frozen=True, eq=False)
class Setting:
    """One task and architecture, with the network at step 0."""

    core: str
    units: int
    lag: int
    start: nn.Module
    rng: np.random.Generator

    @classmethod
    def of(cls, seed: int, index: int) -> "Setting":
        rng = np.random.default_rng([seed, index])
        core, units = list(CORES)[index % len(CORES)], int(rng.choice([16, 32, 64]))
        return cls(core, units, int(rng.integers(4, 9)), built(partial(Memory, core, units), rng.integers(2**31)), rng)

    def inputs(self, episodes: int) -> Tensor:
        return torch.from_numpy(self.rng.standard_normal((episodes, STEPS, INPUTS), dtype=np.float32))

    def audit(self, kind: str, model: nn.Module) -> Outcome:
        inputs = self.inputs(EPISODES).numpy()
        label = np.pad(inputs[:, : -self.lag, 0], [(0, 0), (self.lag, 0)], constant_values=np.nan)
        episodes, factory = il.Episodes.from_arrays(inputs, labels={"y": label}), partial(Memory, self.core, self.units)
        seed = int(self.rng.integers(2**20))
        report = il.audit(model, episodes, start=self.start, untrained=factory, seed=seed, **VERDICT_ONLY)
        finding = report.findings["y"]
        return Outcome(kind, self.core, finding.verdict, finding.against["matched"].verdict)

    @torch.no_grad()
    def score(self, model: nn.Module, inputs: Tensor) -> float:
        """The adjusted R² of least squares, on a sample so large that it stands for the true score."""
        states = model.rnn(inputs)[0][:, self.lag :].flatten(0, 1).double().numpy()
        design, label = np.column_stack([states, np.ones(len(states))]), inputs[:, : -self.lag, 0].ravel().numpy()
        weights = np.linalg.lstsq(design.T @ design, design.T @ label, rcond=1e-13)[0]
        return float(1 - ((label - design @ weights) ** 2).sum() / (len(label) - design.shape[1]) / label.var())

    def true_gain(self, model: nn.Module, inputs: Tensor, twins: int) -> float:
        """Beyond the mean of new matched twins."""
        scores = []
        for _ in range(twins):
            twin = built(partial(Memory, self.core, self.units), self.rng.integers(2**31))
            il.baselines.Matched().alter(twin, model)
            scores.append(self.score(twin, inputs))
        return self.score(model, inputs) - float(np.mean(scores))

    def trained(self) -> list[nn.Module]:
        """Checkpoints along one training, the last of which has learned the task."""
        model, kept = copy.deepcopy(self.start), []
        optimizer = torch.optim.Adam(model.parameters(), 0.01)
        for update in range(1, _MOST_UPDATES + 1):
            inputs = self.inputs(32)
            loss = (model(inputs)[:, self.lag :] - inputs[:, : -self.lag, 0]).square().mean()
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            kept.append(copy.deepcopy(model))
            if loss < 0.05 and update >= _LOOK_EVERY:
                break
        return kept

    def with_gain(self, checkpoints: list[nn.Module], gain: float) -> nn.Module | None:
        """One whose true gain is that, found by bisection; or None."""
        inputs, low, high = self.inputs(_REFERENCE_EPISODES), 0, len(checkpoints) - 1
        while low < high:
            middle = (low + high) // 2
            if self.true_gain(checkpoints[middle], inputs, 2) < gain:
                low = middle + 1
            else:
                high = middle
        found = self.true_gain(checkpoints[low], self.inputs(2 * _REFERENCE_EPISODES), _REFERENCE_TWINS)
        return checkpoints[low] if abs(found - gain) <= _TOLERANCE else None


@torch.no_grad()
def rescaled(setting: Setting) -> nn.Module:
    """The start, with each tensor multiplied by a factor of its own."""
    model = copy.deepcopy(setting.start)
    for name, weight in model.named_parameters():
        weight.mul_(setting.rng.uniform(1.2, 2.5) if "weight_hh" in name else np.exp(setting.rng.uniform(-1, 1)))
    return model


@torch.no_grad()
def shuffled(setting: Setting, trained: nn.Module) -> nn.Module:
    """Each tensor's values in a new order, within each gate or over all of them."""
    model, by_gate = copy.deepcopy(trained), setting.rng.random() < 0.5
    for weight in model.rnn.parameters():
        for block in weight.split(setting.units) if by_gate else [weight]:
            block.copy_(block.flatten()[setting.rng.permutation(block.numel())].view_as(block))
    return model


def case(seed: int, nulls: int, index: int) -> list[dict]:
    """The audits that one training gives."""
    setting = Setting.of(seed, index)
    checkpoints = setting.trained()
    models = {NULLS[0]: rescaled(setting), NULLS[1]: shuffled(setting, checkpoints[-1])} if index < nulls else {}
    models |= {f"learned {gain:g} beyond them": setting.with_gain(checkpoints, gain) for gain in GAINS}
    return [asdict(setting.audit(kind, model)) for kind, model in models.items() if model is not None]


def main() -> None:
    """Print the table of docs/method/error-rates.md, and exit with an error if a rate misses its target."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trainings", type=int, nargs="?", default=120)
    parser.add_argument("--nulls", type=int, default=100, help="how many of them give a network of each null kind")
    parser.add_argument("--seed", type=int, default=REPORTED_SEED)
    parser.add_argument("--keep", type=Path, help="a file from which a stopped run resumes")
    given = parser.parse_args()
    found = outcomes_of(partial(case, given.seed, given.nulls), given.trainings, given.keep)
    outcomes, missed = [Outcome(**each) for some in found for each in some], []
    row("Networks", "How many", "Credited against their start", "`higher` than `matched`", *CORES)
    row(*["---"] * (4 + len(CORES)))
    for kind in (*NULLS, *(f"learned {gain:g} beyond them" for gain in GAINS)):
        part = [each for each in outcomes if each.kind == kind]
        higher = [each.core for each in part if each.against_matched == "higher"]
        by_core = [f"{higher.count(core)} of {sum(each.core == core for each in part)}" for core in CORES]
        row(kind, len(part), sum(each.verdict in CREDIT for each in part), len(higher), *by_core)
        if kind in NULLS and binomtest(len(higher), len(part), MOST_FALSE, "greater").pvalue < 0.05:
            missed.append(kind)
    if len(higher) < LEAST_POWER * len(part):
        missed.append(kind)
    if missed:
        raise SystemExit(f"Missed the target: {'; '.join(missed)}")


if __name__ == "__main__":
    with one_thread():
        main()
