"""Networks against recordings: false credit under simulated drift, and agreement with other tools on real data.

The real data are the 92 images of Kriegeskorte et al. (2008) and nelpy's linear track, in `INHERITED_LEARNED_DATA`.
`rsatoolbox` is no dependency: install it to be compared with it.
"""

import argparse
import os
from collections import Counter
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from scipy.signal import lfilter
from scipy.spatial.distance import pdist, squareform
from scipy.stats import binomtest, spearmanr
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold

import inherited_learned as il
from benchmarks.calibration import MOST_FALSE, REPORTED_SEED, row
from inherited_learned.auditing.splits.split import deal
from inherited_learned.training.loop import one_thread

STATISTICS = {"encoding": il.statistics.encoding, "rsa": lambda values: il.statistics.rsa(recordings=values)}


def _folder(name: str) -> Path:
    return Path(os.environ["INHERITED_LEARNED_DATA"]) / name


def _slow(rng: np.random.Generator, steps: int, width: int, memory: float) -> np.ndarray:
    """Noise of unit variance that stays alike for about `memory` steps."""
    kept = np.exp(-1 / memory)
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=(steps, width)), axis=0)


def drifting(kind: str, seed: list[int], *, related: bool = False) -> str:
    """The verdict on one recording, cut into pieces, whose neurons drift. The trained network is the slower one."""
    rng = np.random.default_rng(seed)
    pieces, length = int(rng.choice([20, 40, 60])), int(rng.choice([10, 25]))
    steps, memory = pieces * length, 3.0 if related else 10 ** rng.uniform(1, 3.5)
    trained = _slow(rng, steps, 12, memory * 10 ** rng.uniform(-0.5, 0.5))
    twins = [_slow(rng, steps, 12, 2) for _ in range(4)]
    signal = trained if related else _slow(rng, steps, 12, memory)
    neurons = signal + rng.uniform(0.1, 1) * signal.std() * rng.normal(size=signal.shape)
    episodes = il.Episodes.from_arrays(rng.normal(size=(pieces, length, 1)))
    statistics = {"brain": STATISTICS[kind](neurons)}
    report = il.audit_states(trained, twins, episodes, labels=[], statistics=statistics, progress=False)
    return report.statistics["brain"].verdict


def covers(seed: list[int]) -> bool:
    """Whether RSA's interval holds the difference that many more stimuli and subjects give."""
    rng = np.random.default_rng(seed)
    conditions, people = int(rng.choice([12, 30, 92])), int(rng.choice([3, 4, 12]))
    shares, spread = rng.uniform(0, 1, 2), rng.uniform(0, 1)

    def drawn(count: int, subjects: int) -> tuple[list[np.ndarray], np.ndarray]:
        brain = rng.normal(size=(count, 6))
        networks = [share * brain + (1 - share) * rng.normal(size=brain.shape) for share in shares]
        noises = np.exp(spread * rng.normal(size=subjects))
        return networks, np.array([pdist(brain + noise * rng.normal(size=brain.shape)) for noise in noises])

    gains = []
    for _ in range(60):
        (trained, start), rdms = drawn(60, 4)
        gains += [spearmanr(pdist(trained), rdm)[0] - spearmanr(pdist(start), rdm)[0] for rdm in rdms]
    (trained, start), rdms = drawn(conditions, people)
    options = {"labels": [], "statistics": {"brain": il.statistics.rsa(rdms, distance="euclidean")}, "progress": False}
    result = il.audit_states(trained, None, il.Episodes.from_samples(start), start=start, **options).statistics["brain"]
    return bool(result.low <= np.mean(gains) <= result.high)


def it_cortex() -> tuple[np.ndarray, np.ndarray]:
    """The images, and each of four people's RDM as the mean of two sessions."""
    folder = _folder("kriegeskorte2008")
    stimuli = loadmat(folder / "Kriegeskorte_Neuron2008_supplementalData.mat", simplify_cells=True)["stimuli_92objs"]
    sessions = loadmat(folder / "92_brainRDMs.mat")["RDMs"][0]
    rdms = [np.mean([session["RDM"] for session in person], axis=0) for person in sessions]
    return np.array([each["image"] for each in stimuli]), np.array(rdms)


def beside_rsatoolbox() -> dict[str, tuple[float, float]]:
    """Ours and theirs, for a sample of the pixels as the model."""
    import rsatoolbox

    images, rdms = it_cortex()
    pixels = images.reshape(len(images), -1)[:, ::50].astype(float)
    options = {"labels": [], "statistics": {"brain": il.statistics.rsa(rdms)}, "progress": False}
    ours = il.audit_states(pixels, [pixels[:, ::2]], il.Episodes.from_samples(images), **options).statistics["brain"]
    people = rsatoolbox.rdm.RDMs(np.array([squareform(each, checks=False) for each in rdms]))
    model = rsatoolbox.rdm.calc_rdm(rsatoolbox.data.Dataset(pixels), method="correlation")
    lower, upper = rsatoolbox.inference.boot_noise_ceiling(people, method="spearman")
    rho = rsatoolbox.rdm.compare(model, people, method="spearman").mean()
    return {
        "ρ of the pixels": (ours.trained, rho),
        "lower ceiling": (ours.ceiling[0], lower),
        "upper ceiling": (ours.ceiling[1], upper),
    }


def linear_track() -> tuple[list[np.ndarray], list[np.ndarray]]:
    """For each run along the track, in steps of 0.2 s: position from 0 to 1 with direction, and the units' counts."""
    folder = _folder("nelpy_linear_track")
    tetrodes = loadmat(folder / "spikes.mat")["spikes"][0, 0][0, 0][0]
    units = [unit["time"][0, 0].ravel() for each in tetrodes if each.size for unit in each[0] if unit.size]
    fields = [("time", "<u4"), ("x", "<u2"), ("y", "<u2"), ("unused", "<u2", 2)]
    frames = np.fromfile(folder / "trajectory.videoPositionTracking", dtype=fields, offset=197)
    edges = np.arange(4427, 5327, 0.2)
    place = (np.interp(edges[:-1] + 0.1, frames["time"] / 30_000, frames["x"]) - 170) / 270
    counts = np.array([np.histogram(spikes, edges)[0] for spikes in units if spikes.size]).T
    ends = np.flatnonzero((place < 0) | (place >= 1))
    runs = [slice(a + 1, b) for a, b in pairwise(ends) if (place[a] < 0) != (place[b] < 0) and b > a + 1]
    moves = [np.c_[place[run], np.full(run.stop - run.start, place[run.stop] >= 1)] for run in runs]
    return moves, [counts[run] for run in runs]


def on_the_track() -> dict[str, tuple[float, float]]:
    """Our R² and scikit-learn's, on the same folds. The model is ten bumps along the track in each direction."""
    moves, counts = linear_track()
    (place, direction), spikes = np.concatenate(moves).T, np.concatenate(counts)
    bumps = np.exp(-(((place[:, None] - np.linspace(0, 1, 10)) / 0.12) ** 2))
    states = np.hstack([bumps * direction[:, None], bumps * (1 - direction[:, None])])
    cell = (20 * direction + 20 * place // 1).astype(int)
    episodes = il.Episodes.from_arrays(moves, labels={"cell": np.split(cell, np.cumsum([*map(len, moves)])[:-1])})
    rates, means = (np.array([each[cell == at].mean(axis=0) for at in range(40)]) for each in (spikes, states))
    by_step, averaged = il.statistics.encoding(spikes), il.statistics.encoding(rates, conditions="cell")
    return {
        "R² by step": (by_step(states, episodes), _stock_ridge(states, spikes, episodes.episode_index)),
        "R² of 40 averages": (averaged(states, episodes), _stock_ridge(means, rates, np.arange(40))),
    }


def _stock_ridge(states: np.ndarray, responses: np.ndarray, unit: np.ndarray) -> float:
    varying = responses[:, np.ptp(responses, axis=0) > 0]
    values, fold, errors = (varying - varying.mean(axis=0)) / varying.std(axis=0), deal(unit, 5, 0), np.zeros(2)
    for held in (fold == each for each in range(5)):
        search = GridSearchCV(
            Ridge(), {"alpha": np.logspace(-3, 4, 22)}, scoring="neg_mean_squared_error", cv=GroupKFold(5)
        )
        search.fit(states[~held], values[~held], groups=unit[~held])
        errors += [
            np.square(values[held] - each).sum() for each in (search.predict(states[held]), values[~held].mean(0))
        ]
    return float(1 - errors[0] / errors[1])


def main() -> None:
    """Print the tables of docs/method/error-rates.md."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tries", type=int, nargs="?", default=200)
    parser.add_argument("--seed", type=int, default=REPORTED_SEED)
    given, missed = parser.parse_args(), []
    seeds = [[given.seed, at] for at in range(given.tries)]
    row("Statistic", "higher", "lower", "same", "inconclusive")
    row(*["---"] * 5)
    for kind in STATISTICS:
        counts = Counter(drifting(kind, seed) for seed in seeds)
        row(kind, *(counts[verdict] for verdict in ("higher", "lower", "same", "inconclusive")))
        missed += [kind] if binomtest(counts["higher"], given.tries, MOST_FALSE, "greater").pvalue < 0.05 else []
    print(f"\nRSA's 95% interval holds the true difference in {sum(map(covers, seeds))} of {given.tries}.\n")
    row("On real data", "Ours", "The other tool")
    row(*["---"] * 3)
    for name, (ours, theirs) in ((beside_rsatoolbox() if find_spec("rsatoolbox") else {}) | on_the_track()).items():
        row(name, f"{ours:.4f}", f"{theirs:.4f}")
        missed += [name] if abs(ours - theirs) > 0.01 else []
    if missed:
        raise SystemExit(f"Missed the target: {'; '.join(missed)}")


if __name__ == "__main__":
    with one_thread():
        main()
