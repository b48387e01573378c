"""What each rule on outliers and repeats is worth: the verdicts on simulated dirty data, with the rule and without."""

import argparse
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import NamedTuple
from unittest import mock

import numpy as np

import inherited_learned as il
from benchmarks.calibration import REPORTED_SEED, row
from benchmarks.planted import VERDICT_ONLY, autocorrelated
from inherited_learned.auditing import targets
from inherited_learned.auditing.measures.decoding import decoding
from inherited_learned.auditing.outliers import Tamed
from inherited_learned.auditing.splits import repeats, screening
from inherited_learned.training.loop import one_thread


class Case(NamedTuple):
    """The arrays are `(episodes, time, ...)`, and the first network is the trained one."""

    inputs: np.ndarray
    label: np.ndarray
    networks: list[np.ndarray]
    truth: str
    held_out: np.ndarray | None = None  # in place of folds, as in a run


Dirt = Callable[[np.random.Generator], Case]


def _holding(rng: np.random.Generator, code: np.ndarray, strength: float) -> np.ndarray:
    states = rng.standard_normal((*code.shape, 8))
    states[..., 0] += strength * code
    return states @ np.linalg.qr(rng.standard_normal((8, 8)))[0]


def _unchanged(rng: np.random.Generator) -> Case:
    number = autocorrelated(rng, 300, 10)
    label = number if rng.random() < 0.5 else number > 0
    return Case(0 * number, label, [_holding(rng, number, 1.5) for _ in range(5)], "inherited")


def blow_ups(rng: np.random.Generator) -> Case:
    """In one to six episodes, of the trained network or else of every twin."""
    case = _unchanged(rng)
    for states in case.networks[:1] if rng.random() < 0.5 else case.networks[1:]:
        chosen = rng.choice(len(states), rng.integers(1, 7), replace=False)
        states[chosen, 3:] *= np.geomspace(5, 10 ** rng.uniform(2, 12), 7)[:, None]
    return case


def long_tail(rng: np.random.Generator) -> Case:
    """A label that is twenty times larger in a tenth of the episodes, and states that follow it."""
    label = autocorrelated(rng, 300, 10) * np.where(rng.random((300, 1)) < 0.1, 20, 1)
    faint = [_holding(rng, label, 0.5) for _ in range(4)]
    return Case(0 * label, label, [_holding(rng, label, 10), *faint], "both")


def missing_codes(rng: np.random.Generator) -> Case:
    """−999 in place of 1% of a label that training added."""
    label = autocorrelated(rng, 300, 10)
    networks = [_holding(rng, label, strength) for strength in (1.5, 0, 0, 0, 0)]
    return Case(0 * label, np.where(rng.random(label.shape) < 0.01, -999, label), networks, "learned")


def copies(rng: np.random.Generator) -> Case:
    """Each episode is there two to four times, and only the trained states tell them apart. Half have no inputs."""
    order = rng.permutation(np.arange(40).repeat(rng.integers(2, 5)))
    inputs, label = rng.standard_normal((40, 10)) * rng.integers(2), rng.standard_normal((40, 1)).repeat(10, axis=1)
    memorable = rng.standard_normal((40, 1, 60)) + 0.1 * rng.standard_normal((40, 10, 60))
    networks = [memorable, *rng.standard_normal((4, 40, 10, 60))]
    return Case(inputs[order], label[order], [states[order] for states in networks], "absent")


def few_kinds(rng: np.random.Generator) -> Case:
    """The parity of one to four bits, which a task repeats by itself."""
    bits = rng.integers(1, 5)
    inputs = np.pad(rng.integers(2, size=(150, bits)), [(0, 0), (0, 3)])
    label = inputs.sum(axis=1, keepdims=True).repeat(bits + 3, axis=1) % 2
    return Case(inputs, label, [_holding(rng, label, strength) for strength in (6, 0, 0, 0, 0)], "learned")


def biased_walks(rng: np.random.Generator) -> Case:
    """Walks of eight steps that mostly go one way, so that the commonest recur by chance."""
    inputs = np.where(rng.random((150, 8)) < rng.uniform(0.8, 0.97), 1, -1).cumsum(axis=1)
    label = inputs + 0.5
    networks = [_holding(rng, label, strength) for strength in (1, 0, 0, 0, 0)]
    return Case(inputs, label, networks, "learned", np.arange(150) < 50 if rng.random() < 0.5 else None)


# Each rule, and what stands in for a part of the package to take it out.
OUTLIER_RULES = {
    "drawing in far states": (decoding, "tamed", lambda states, _: Tamed(states)),
    "also trying them as they are": (decoding, "best_by_fold", lambda _: ["tamed"] * 2),
    "the search for stray labels": (targets, "stray_values", lambda values: np.zeros(len(values), dtype=bool)),
}
REPEAT_RULES = {
    "keeping copies together": (screening, "keep_copies_together", lambda split, *_: split),
    "allowing repeats by chance": (repeats, "_BY_CHANCE", np.inf),
    "allowing frequent conditions": (repeats, "_A_CONDITION", np.inf),
}


def outcome(dirt: Dirt, seed: list[int]) -> str:
    """`right`, `false` or `inconclusive`."""
    case = dirt(np.random.default_rng(seed))
    episodes = il.Episodes.from_arrays(case.inputs, labels={"y": case.label})
    trained, *twins = case.networks
    verdict = il.audit_states(trained, twins, episodes, held_out=case.held_out, **VERDICT_ONLY).verdicts["y"]
    if verdict == "inconclusive":
        return verdict
    return "right" if verdict == case.truth else "false"


def _table(kinds: Sequence[Dirt], rules: Mapping[str, tuple], seed: int, tries: int) -> None:
    row("Taken out", *(dirt.__name__.replace("_", " ") for dirt in kinds))
    row(*["---"] * (1 + len(kinds)))
    for name, patch in {"nothing": None, **rules}.items():
        with mock.patch.object(*patch) if patch else nullcontext():
            counts = [Counter(outcome(dirt, [seed, at]) for at in range(tries)) for dirt in kinds]
        row(name, *(f"{each['right']} / {each['false']}" for each in counts))
    print()


def main() -> None:
    """Print the tables of docs/method/error-rates.md. A cell has the right verdicts, and then the false ones."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tries", type=int, nargs="?", default=20)
    parser.add_argument("--seed", type=int, default=REPORTED_SEED)
    given = parser.parse_args()
    _table([blow_ups, long_tail, missing_codes], OUTLIER_RULES, given.seed, given.tries)
    _table([copies, few_kinds, biased_walks], REPEAT_RULES, given.seed, given.tries)


if __name__ == "__main__":
    with one_thread():
        main()
