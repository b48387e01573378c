"""The ceiling beside exact filters: on three simulated hidden Markov models, and on the real mice in the tree."""

import argparse
from dataclasses import dataclass
from itertools import product

import numpy as np

import inherited_learned as il
from benchmarks.calibration import REPORTED_SEED, row
from benchmarks.planted import VERDICT_ONLY
from inherited_learned.training.loop import one_thread

MOST_BEHIND = 0.05


@dataclass(frozen=True, eq=False)
class HiddenMarkovModel:
    """It starts in a uniformly random state."""

    moves: np.ndarray  # (states, states)
    emissions: np.ndarray  # (states, symbols)

    def sample(self, rng: np.random.Generator, episodes: int, steps: int) -> tuple[np.ndarray, np.ndarray]:
        """The states and the symbols, each `(episodes, steps)`."""
        states = [rng.integers(len(self.moves), size=episodes)]
        for _ in range(steps - 1):
            states.append(_drawn(rng, self.moves[states[-1]]))
        return np.transpose(states), np.transpose([_drawn(rng, self.emissions[each]) for each in states])

    def beliefs(self, symbols: np.ndarray) -> np.ndarray:
        """`(episodes, steps, states)`: the exact filter."""
        prior, found = np.ones((len(symbols), len(self.moves))), []
        for seen in symbols.T:
            joint = prior * self.emissions.T[seen]
            found.append(joint / joint.sum(axis=1, keepdims=True))
            prior = found[-1] @ self.moves
        return np.stack(found, axis=1)


def _drawn(rng: np.random.Generator, chances: np.ndarray) -> np.ndarray:
    return (chances.cumsum(axis=1)[:, :-1] < rng.random((len(chances), 1))).sum(axis=1)


def _sticky(size: int, stay: float) -> np.ndarray:
    return np.where(np.eye(size, dtype=bool), stay, (1 - stay) / (size - 1))


def _ring(size: int) -> HiddenMarkovModel:
    moves = 0.15 * np.eye(size) + 0.85 * np.roll(np.eye(size), 1, axis=1)
    return HiddenMarkovModel(moves, _sticky(3, 0.9)[[0, 0, 1, 2, 0, 1, 1, 2]])


MODELS = {
    "Mess3: three sticky states": HiddenMarkovModel(_sticky(3, 0.9), _sticky(3, 0.85)),
    "Two states, slow and faint": HiddenMarkovModel(_sticky(2, 0.99), _sticky(2, 0.65)),
    "A ring of eight states with three symbols": _ring(8),
}


def ceiling_of(episodes: il.Episodes, label: str, ceiling: il.baselines.Ceiling, **options) -> tuple[float, float]:
    """Its score and its accuracy. The states that are audited beside it are only noise."""
    noise = list(np.random.default_rng(0).standard_normal((3, episodes.steps, 2)))
    keywords = VERDICT_ONLY | {"labels": [label], "kinds": {label: "class"}, "baselines": {"ceiling": ceiling}}
    rung = il.audit_states(noise[0], noise[1:], episodes, **keywords, **options).findings[label].rungs["ceiling"]
    return rung.score.value, rung.accuracy


def beside_the_filter(model: HiddenMarkovModel, seed: int, episodes: int, steps: int) -> tuple[float, float]:
    """The scores of the ceiling and of the exact filter, on the same steps."""
    states, symbols = model.sample(np.random.default_rng(seed), episodes, steps)
    loss = -np.log(np.take_along_axis(model.beliefs(symbols), states[..., None], axis=2)).mean()
    at_chance = -np.log(np.bincount(states.ravel())[states] / states.size).mean()
    found = ceiling_of(il.Episodes.from_tokens(symbols, labels={"state": states}), "state", il.baselines.Ceiling())
    return found[0], float(1 - loss / at_chance)


def main() -> None:
    """Print the tables of docs/method/error-rates.md."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=REPORTED_SEED)
    parser.add_argument("--run", help="the folder of a finished run in the tree, to set beside its filters")
    given = parser.parse_args()
    row("Hidden Markov model", "Episodes of 50 steps", "Ceiling", "Exact filter")
    row(*["---"] * 4)
    scores = {}
    for (name, model), episodes in product(MODELS.items(), (400, 2000)):
        scores[name] = beside_the_filter(model, given.seed, episodes, steps=50)
        row(name, f"{episodes:,}", *(f"{score:.3f}" for score in scores[name]))
    if given.run:
        _in_the_tree(given.run)
    if missed := [name for name, (ours, exact) in scores.items() if abs(ours - exact) > MOST_BEHIND]:
        raise SystemExit(f"Missed the target: {'; '.join(missed)}")


def _in_the_tree(folder: str) -> None:
    """On the run's own split, with the state reset where the run's network and its filters reset theirs."""
    run = il.load_run(folder)
    length = run.params["train.chunk_length"]
    held_out = np.repeat(run.task.held_out, -(-run.episodes.lengths // length))
    options = {"held_out": held_out, "split_by": "episode"}
    score, accuracy = ceiling_of(run.episodes.chunked(length), "node", il.baselines.Ceiling(), **options)
    print(f"\nIn the tree, the ceiling scores {score:.3f} on the node, with an accuracy of {accuracy:.3f}.")
    for name in ("observations", "second_order", "actions"):
        print(f"filter/{name}/accuracy is {run.metrics[f'filter/{name}/accuracy']:.3f}")


if __name__ == "__main__":
    with one_thread():
        main()
