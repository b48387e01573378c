"""An audit of 8,000 steps × 512 units beside scikit-learn's probes on one core, and then on two cores beside one.

The states are of simulated GRUs: one audited network and three twins. The labels are a number and five classes.
"""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from scipy.signal import lfilter
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.metrics import log_loss, r2_score
from sklearn.preprocessing import StandardScaler

import inherited_learned as il
from benchmarks.audit import Network
from inherited_learned.models.seeding import seeded
from inherited_learned.training.loop import one_thread

EPISODES, LENGTH, UNITS, TWINS = 200, 40, 512, 3
LEAN = {"conditional": False, "readout_noise": 0}
MOST_SHORTFALL = 0.02  # of our score below scikit-learn's
T = TypeVar("T")


def timed(work: Callable[[], T]) -> tuple[float, T]:
    """The lesser of two times, since the first may compile."""
    times = []
    for _ in range(2):
        started, result = time.perf_counter(), work()
        times.append(time.perf_counter() - started)
    return min(times), result


def simulated() -> tuple[il.Episodes, list[Network], list[np.ndarray]]:
    inputs = np.random.default_rng(0).standard_normal((EPISODES, LENGTH, 12), dtype=np.float32)
    traces = lfilter([0.2], [1, -0.8], inputs, axis=1)
    labels = {"number": traces[..., 0], "class": traces[..., 1:6].argmax(axis=2)}
    with seeded(0), torch.no_grad():
        models = [Network(UNITS) for _ in range(1 + TWINS)]
        states = [model.rnn(torch.from_numpy(inputs))[0].flatten(0, 1).numpy() for model in models]
    return il.Episodes.from_arrays(inputs, labels=labels), models, states


def stock_scores(states: np.ndarray, episodes: il.Episodes) -> dict[str, float]:
    """R², and the share of the classes' entropy that is explained, over two folds of episodes."""
    number, classes, scores = episodes.labels["number"], episodes.labels["class"], []
    for train in (episodes.episode_index % 2 == fold for fold in range(2)):
        scaled = StandardScaler().fit(states[train]).transform(states)
        ridge = RidgeCV(np.logspace(-4, 4, 9)).fit(scaled[train], number[train])
        logistic = LogisticRegressionCV(Cs=5, cv=3, max_iter=200).fit(scaled[train], classes[train])
        blind = np.tile(np.bincount(classes[train]) / train.sum(), ((~train).sum(), 1))
        left = log_loss(classes[~train], logistic.predict_proba(scaled[~train])) / log_loss(classes[~train], blind)
        scores.append([r2_score(number[~train], ridge.predict(scaled[~train])), 1 - left])
    return dict(zip(("number", "class"), np.mean(scores, axis=0), strict=True))


def main() -> None:
    warnings.simplefilter("ignore")  # scikit-learn stops at its 200 iterations
    episodes, models, states = simulated()
    of_states = partial(il.audit_states, states[0], states[1:], episodes, progress=False)
    with one_thread():
        stock, scores = timed(lambda: [stock_scores(each, episodes) for each in states])
    ours, report = timed(partial(of_states, threads=1, **LEAN))
    print(f"scikit-learn {stock:.1f} s, audit_states {ours:.1f} s: {stock / ours:.1f}×")
    for label, wanted in scores[0].items():
        found = report.findings[label].rungs["trained"].each[0]
        print(f"  {label}: its score {wanted:.3f}, ours {found:.3f}")
        if found < wanted - MOST_SHORTFALL:
            raise SystemExit("Our probe reads less than scikit-learn's.")
    audits = {
        "the same audit": partial(of_states, **LEAN),
        "audit_states with every default": of_states,
        "audit, with its replays and lesions": partial(il.audit, models[0], episodes, layer="rnn", progress=False),
    }
    for name, audit in audits.items():
        (one, first), (two, second) = (timed(partial(audit, threads=threads)) for threads in (1, 2))
        if first.to_html() != second.to_html() or not first.to_frame().equals(second.to_frame()):
            raise SystemExit("The results depend on the number of threads.")
        print(f"{name}: one core {one:.1f} s, two cores {two:.1f} s: {one / two:.2f}×, with the same digits")


if __name__ == "__main__":
    main()
