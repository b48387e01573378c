"""The 127-way probe beside scikit-learn, and the Mantel test beside a loop over SciPy, on one thread.

Both read the states of the untrained GRU in the tree. Arguments are overrides, such as `env.data=simulated`.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from unittest.mock import patch
from warnings import catch_warnings

import numpy as np
from scipy import optimize, special, stats
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression

from inherited_learned.analysis.design import Design
from inherited_learned.analysis.geometry import mantel, mean_by
from inherited_learned.analysis.softmax import fit_softmax
from inherited_learned.analysis.subspaces import affine
from inherited_learned.models.policies import build_model
from inherited_learned.models.replay import replay
from inherited_learned.runs.config.compose import compose
from inherited_learned.runs.config.tasks import TaskBuilder
from inherited_learned.training.loop import one_thread

PENALTY, PERMUTATIONS = 10.0, 9999
NEAR, SAME = 2e-3, 2e-4  # margins on the held-out loss, in nats a step


def timed(work: Callable) -> tuple[float, object]:
    started, result = time.perf_counter(), work()
    return time.perf_counter() - started, result


def probe(states: np.ndarray, nodes: np.ndarray, test_states: np.ndarray, test_nodes: np.ndarray) -> str:
    """Ours runs to convergence, and scikit-learn until its held-out loss reaches ours. Checking that is not timed."""
    design, (seen, labels) = Design.of(states, whiten=True), np.unique(nodes, return_inverse=True)
    rows, known = design.rows[design.codes], np.isin(test_nodes, seen)
    test, answers = (
        affine(test_states[known], design.mean, design.basis, intercept=True),
        seen.searchsorted(test_nodes[known]),
    )

    def held_out(weights: np.ndarray) -> float:
        return -special.log_softmax(test @ weights.T.astype(np.float32), axis=1)[np.arange(len(test)), answers].mean()

    fit_softmax(rows[:500], labels[:500], len(seen), PENALTY)  # compiles
    ours, fit = timed(partial(fit_softmax, rows, labels, len(seen), PENALTY))
    loss, times, losses = held_out(fit.weights), [], []

    def stop_there(weights: np.ndarray) -> None:
        nonlocal started
        times.append(time.perf_counter() - started)
        losses.append(held_out(weights.reshape(len(seen), -1, order="F")))
        started = time.perf_counter() - times[-1]
        if losses[-1] <= loss + SAME:
            raise StopIteration

    stock, features = LogisticRegression(C=1 / PENALTY, max_iter=5000, tol=1e-8), rows[:, :-1].copy()
    with (
        patch.object(
            optimize, "minimize", lambda *given, **named: minimize(*given, **named | {"callback": stop_there})
        ),
        catch_warnings(action="ignore"),
    ):
        started = time.perf_counter()
        stock.fit(features, labels)
    if not times or not -NEAR <= held_out(np.c_[stock.coef_, stock.intercept_]) - loss <= SAME:
        raise SystemExit("scikit-learn did not stop at our held-out loss.")
    reached = {margin: times[np.argmax(np.array(losses) <= loss + margin)] for margin in (NEAR, SAME)}
    theirs = ", ".join(f"{seconds:.1f} s to within {m:g} ({seconds / ours:.1f}×)" for m, seconds in reached.items())
    return f"{len(seen)}-way probe of {len(rows)} steps: ours {ours:.2f} s to {loss:.4f} nats; scikit-learn {theirs}"


def mantel_test(neural: np.ndarray, model: np.ndarray) -> str:
    def looped() -> tuple[float, float]:
        pairs, rng = np.triu_indices(len(model), k=1), np.random.default_rng(0)
        orders = [np.arange(len(model)), *(rng.permutation(len(model)) for _ in range(PERMUTATIONS))]
        rho = np.array(
            [stats.spearmanr(neural[np.ix_(order, order)][pairs], model[pairs]).statistic for order in orders]
        )
        return rho[0], (np.abs(rho) >= abs(rho[0])).mean()

    mantel(neural, model, permutations=1)  # compiles
    (ours, test), (theirs, (rho, p)) = timed(partial(mantel, neural, model, permutations=PERMUTATIONS)), timed(looped)
    if abs(test.rho - rho) > 1e-9 or abs(test.p - p) > 4 * np.sqrt(2 * p * (1 - p) / PERMUTATIONS):
        raise SystemExit(f"The Mantel tests differ: {test}, against {rho} and {p}")
    return f"Mantel test (p = {p:.2g}): spearmanr in a loop {theirs:.1f} s, ours {ours:.3f} s: {theirs / ours:.0f}×"


def main(overrides: list[str]) -> None:
    task = TaskBuilder().build(compose(["env=tree", *overrides])[0].settings)
    model = build_model("gru", task.encoding.shape[1], task.maze.actions, seed=0, hidden_size=128, dropout=0)
    parts = [part.chunked(200) for part in (task.train, task.validation)]
    states, nodes, *test = (each for part in parts for each in (replay(model, part).states, part.labels["node"]))
    print(probe(states, nodes, *test), flush=True)
    means = mean_by(states, nodes, task.maze.nodes)[np.unique(nodes)]
    unrelated = np.random.default_rng(0).normal(size=(len(means), 3))  # so that p is not simply the least possible
    print(mantel_test(cdist(means, means), cdist(unrelated, unrelated)))


if __name__ == "__main__":
    with one_thread():
        main(sys.argv[1:])
