"""How well an `inconclusive` report foretells the number of episodes that would settle its verdict.

Each simulated scenario is drawn 64 times too large. Its first part is audited, and then ever larger disjoint samples.
"""

import argparse
import re
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.calibration import REPORTED_SEED
from benchmarks.resuming import outcomes_of
from benchmarks.scenarios import Simulation, simulate
from inherited_learned.training.loop import one_thread

LARGEST, GROWTHS, SAMPLES = 64, (1, 2, 4, 8, 16, 32), 5


def advised_growth(simulation: Simulation) -> float | None:
    """The factor that its report names, if it names one."""
    found = re.search(r"About (\d+) times as many", simulation.audit().findings["y"].effects.reason)
    return float(found[1]) if found else None


def needed_growth(whole: Simulation) -> float | None:
    """The factor from which half of the samples get a verdict, interpolated; None if the largest does not do."""
    base, rates = whole.scenario.episodes // LARGEST, []
    for growth in GROWTHS:
        samples = np.arange(LARGEST * base).reshape(-1, growth * base)[:SAMPLES]
        rates.append(np.mean([whole.select(each).audit().verdicts["y"] != "inconclusive" for each in samples]))
        if rates[-1] >= 0.75:
            break
    too_few = [at for at, rate in enumerate(rates) if rate < 0.5]
    if not too_few:
        return 1.0
    last = too_few[-1]
    if last == len(rates) - 1:
        return None
    return float(GROWTHS[last] * 2 ** ((0.5 - rates[last]) / (rates[last + 1] - rates[last])))


def case(seed: int, index: int) -> tuple[float | None, float | None]:
    """The advised factor and the needed one."""
    whole = simulate(seed, index, most_units=48, most_rows=1000, growth=LARGEST)
    advised = advised_growth(whole.select(np.arange(whole.scenario.episodes)[-whole.scenario.episodes // LARGEST :]))
    return advised, needed_growth(whole) if advised else None


def main() -> None:
    """Print how often the advice is within a factor of two, and of three."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", type=int, nargs="?", default=300)
    parser.add_argument("--seed", type=int, default=REPORTED_SEED)
    parser.add_argument("--keep", type=Path, help="a file from which a stopped run resumes")
    given = parser.parse_args()
    advised = [each for each in outcomes_of(partial(case, given.seed), given.scenarios, given.keep) if each[0]]
    ratios = np.array([told / needed for told, needed in advised if needed])
    within = [np.mean(abs(np.log(ratios)) <= np.log(factor) + 1e-9) for factor in (2, 3)]
    print(
        f"Of {len(advised)} reports with advice, {len(ratios)} are settled by {GROWTHS[-1]} times the episodes or "
        f"fewer. The advice is within a factor of two in {within[0]:.0%} of those, and of three in {within[1]:.0%}. It "
        f"is over twice too high in {np.mean(ratios > 2):.0%}. Its median is {np.median(ratios):.2f} of the need."
    )


if __name__ == "__main__":
    with one_thread():
        main()
