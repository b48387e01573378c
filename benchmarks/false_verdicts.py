"""How often a built-in statistic is called `higher` or `lower` for an untrained network that is passed off as trained.

Each simulated data set has ten untrained networks of one kind. Each of them is tried against the next eight as its
twins, so tries share twins. It prints the tables of docs/method/error-rates.md, and fails if a rate is too high.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from scipy.stats import binomtest
from torch import nn

import inherited_learned as il
from inherited_learned.auditing.baselines.baseline import Cohort
from inherited_learned.auditing.cache import Cache
from inherited_learned.auditing.measures.compare import Measurement, compare
from inherited_learned.auditing.measures.grounds import Grounds
from inherited_learned.auditing.measures.measure import Traced
from inherited_learned.auditing.measures.statistics.measuring import StatisticMeasure
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.splits.split import Split
from inherited_learned.envs.arena import HALF_SIDE, ArenaDataset, cell_codes, square_of
from inherited_learned.models.banino import BaninoNetwork
from inherited_learned.networks.network import Recorded
from inherited_learned.training.loop import one_thread

NETWORKS, TWINS, UNITS, EPISODES, STEPS, TILES = 10, 8, 12, 48, 20, 8
ALPHA = 0.05
CLAIMS = ("higher", "lower")
STATISTICS = {
    "participation_ratio": il.statistics.participation_ratio(),
    "ccgp": il.statistics.ccgp("context", "stimulus"),
    "parallelism": il.statistics.parallelism("context", "stimulus"),
    "shattering": il.statistics.shattering(["context", "stimulus"]),
    "selectivity": il.statistics.selectivity("context"),
    "spatial_information": il.statistics.spatial_information(bins=TILES),
    "gridness": il.statistics.gridness(bins=12),
    "time_cells": il.statistics.time_cells(),
    "cka": il.statistics.cka("neurons"),
    "stable_points": il.statistics.stable_points(input=0, starts=16),
    "slowest_time_constant": il.statistics.slowest_time_constant(input=0, starts=16),
}


def simulated(rng: np.random.Generator) -> il.Episodes:
    """The input shows a context, a stimulus and a tile of the floor. The `neurons` are a noisy function of it."""
    context, stimulus = np.arange(EPISODES)[:, None].repeat(STEPS, 1) % 2, rng.integers(3, size=(EPISODES, STEPS))
    wandering = rng.uniform(0, 2 * np.pi, (EPISODES, 1, 2)) + rng.normal(0, 0.4, (EPISODES, STEPS, 2)).cumsum(axis=1)
    position = np.arcsin(np.sin(wandering)) * 2 * HALF_SIDE / np.pi
    tiles = rng.normal(0, 0.5, (TILES**2, 4))[square_of(position, TILES)]
    inputs = np.concatenate([np.eye(2)[context], np.eye(3)[stimulus], tiles], axis=2).astype(np.float32)
    neurons = np.tanh(inputs @ rng.normal(size=(9, 10))) + rng.normal(0, 0.5, (EPISODES, STEPS, 10))
    labels = {"context": context, "stimulus": stimulus, "position": position, "neurons": neurons}
    return il.Episodes.from_arrays(inputs, labels=labels)


def untrained(kind: int) -> nn.RNNBase:
    """A GRU, an LSTM, or a tanh RNN with its recurrent weights doubled, which may have any number of attractors."""
    network = (nn.GRU, nn.LSTM, nn.RNN)[kind](9, UNITS, batch_first=True).requires_grad_(False)
    network.weight_hh_l0.mul_(2 if isinstance(network, nn.RNN) else 1)
    return network


class Untrained(Recorded):
    """A network's states, with the module for the statistics that run it."""

    def __init__(self, states: np.ndarray, model: nn.Module) -> None:
        super().__init__("the network", lambda: states)
        self._model = model

    def call(self) -> tuple[nn.Module]:
        return (self._model,)


def measure_all(
    statistics: Mapping[str, il.Statistic], network: Untrained, number: int, episodes: il.Episodes, split: Split
) -> dict[str, Measurement]:
    """Only network 0 is shuffled."""
    traced = Traced("untrained", number, episodes, Cohort([network] * (number + 1)), Cache(), lambda: split)
    return {name: StatisticMeasure(each, None, 0, "untrained").read(traced) for name, each in statistics.items()}


def tries(
    statistics: Mapping[str, il.Statistic], measured: Sequence[Mapping[str, Measurement]], split: Split
) -> Iterator[tuple[str, str]]:
    """Each statistic's name with a verdict, a `strict` one in which any effect matters, or that of its shuffle."""
    for index, own in enumerate(measured):
        twins = [measured[(index + 1 + other) % len(measured)] for other in range(TWINS)]
        for name, statistic in statistics.items():
            networks = {"trained": [own[name]], "untrained": [each[name] for each in twins]}
            found = compare(name, networks, statistic.smallest_effect, Grounds(), split, ALPHA / 2)
            yield name, found.verdict
            if found.shuffle:
                yield name, "shuffled"
                yield name, f"shuffle {found.shuffle.verdict}"
            yield name, f"strict {compare(name, networks, 0, Grounds(), split, ALPHA / 2).verdict}"


def small_networks(data_set: int) -> Iterator[tuple[str, str]]:
    """Every built-in, on one data set."""
    torch.manual_seed(data_set)
    episodes, measured = simulated(np.random.default_rng(data_set)), []
    inputs, split = torch.from_numpy(episodes.observations).view(EPISODES, STEPS, -1), Split.of(episodes, Options())
    for number in range(NETWORKS):
        model = untrained(data_set % 3)
        network = Untrained(model(inputs)[0].flatten(0, 1).numpy(), model)
        measured.append(measure_all(STATISTICS, network, number, episodes, split))
    return tries(STATISTICS, measured, split)


@torch.no_grad()
def arena_on_tiles() -> Iterator[tuple[str, str]]:
    """The first paper's untrained network, whose units on tiles pass for grid cells."""
    torch.manual_seed(0)
    task, measured = ArenaDataset(200, 0, TILES, 16, (0,)), []
    statistics, split = {"gridness, arena on tiles": il.statistics.gridness()}, Split.of(task.episodes, Options())
    first = torch.from_numpy(cell_codes(task.paths.position[:, 0], task.paths.heading[:, 0]))
    for number in range(NETWORKS):
        model = BaninoNetwork(task.features, units=256)
        states = model.linear(model.states(torch.from_numpy(task.inputs(task.paths)), first)).flatten(0, 1).numpy()
        measured.append(measure_all(statistics, Untrained(states, model), number, task.episodes, split))
    shares = [each.reading.value for found in measured for each in found.values()]
    print(f"On tiles, {np.mean(shares):.1%} of the arena's untrained units are grid-like (SD {np.std(shares):.1%}).")
    return tries(statistics, measured, split)


def main() -> None:
    """Print a row for each statistic."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_sets", type=int, nargs="?", default=20)
    counts: dict[str, Counter] = defaultdict(Counter)
    for found in (*map(small_networks, range(parser.parse_args().data_sets)), arena_on_tiles()):
        for name, verdict in found:
            counts[name][verdict] += 1
    print("| Statistic | Tries | False | False, with `smallest_effect=0` | `same` | Outside its shuffles |")
    print("|---" * 6 + "|")
    missed = []
    for name, count in counts.items():
        false, strict, passed = (sum(count[f"{kind}{c}"] for c in CLAIMS) for kind in ("", "strict ", "shuffle "))
        total = false + count["same"] + count["inconclusive"]
        shuffles = f"{passed} of {count['shuffled']}" if count["shuffled"] else ""
        print(f"| {name} | {total} | {false} | {strict} | {count['same']} | {shuffles} |")
        if binomtest(false, total, ALPHA, "greater").pvalue < 0.05:
            missed.append(name)
    if missed:
        raise SystemExit(f"Too many false verdicts: {', '.join(missed)}")


if __name__ == "__main__":
    with one_thread():
        main()
