"""Draw labels whose use is known, ask the audit about each, and count its errors. All of the data is simulated.

The method was developed on seed 0, and the manual's table is of seed 1.
"""

import argparse
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from benchmarks.use.cases import Answer, answers
from benchmarks.use.trained import ARCHITECTURES, TASKS, trained_case
from benchmarks.use.wired import KINDS, wired_case
from inherited_learned.training.loop import one_thread

EPISODES = (100, 200, 400, 800)
MOST_FALSE, LEAST_RIGHT = 0.05, 0.85


def of_wired(seed: int, episodes: Sequence[int]) -> Iterator[Answer]:
    """A new network of each kind, for each of these numbers of episodes."""
    for (number, kind), (repeat, count) in product(enumerate(KINDS), enumerate(episodes)):
        rng = np.random.default_rng([seed, 0, number, repeat])
        yield from answers(wired_case(kind, rng), count, rng)


def of_trained(seed: int, repeats: int) -> tuple[list[Answer], list[Answer]]:
    """So many networks of each architecture for each task: in replay, and then in play."""
    replayed, played = [], []
    for number, (task, architecture, _) in enumerate(product(TASKS, ARCHITECTURES, range(repeats))):
        rng = np.random.default_rng([seed, 1, number])
        case, count = trained_case(task, architecture, rng), int(rng.choice(EPISODES))
        replayed += answers(case, count, rng)
        played += answers(case, count, rng, closed_loop=True)
    return replayed, played


def counts(found: Sequence[Answer]) -> tuple[int, int, int, int, int]:
    """The labels that are used, and unused; the false `yes`, and false `no`; and the right answers."""
    used, unused = ([each.use.verdict for each in found if each.right == word] for word in ("yes", "no"))
    return len(used), len(unused), unused.count("yes"), used.count("no"), used.count("yes") + unused.count("no")


def row(title: str, found: Sequence[Answer]) -> str:
    """Of the manual's table."""
    used, unused, false_yes, false_no, right = counts(found)
    verdicts = [each.use.verdict for each in found if each.right]
    cells = [used, unused, false_yes, false_no, verdicts.count("inconclusive"), verdicts.count("untested")]
    return f"| {title} | {' | '.join(map(str, cells))} | {right / max(used + unused, 1):.0%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    seed = parser.parse_args().seed
    wired, (trained, played) = list(of_wired(seed, 2 * EPISODES)), of_trained(seed, 2)
    both = wired + trained
    print("| Labels | Used | Unused | False `yes` | False `no` | `inconclusive` | `untested` | Right |")
    print("|---|---|---|---|---|---|---|---|")
    for kind in (*KINDS, *TASKS):
        print(row(f"{'Wired' if kind in KINDS else 'Trained'}: {kind}", [each for each in both if each.kind == kind]))
    for count in EPISODES:
        print(row(f"All with {count} episodes", [each for each in both if each.episodes == count]))
    print(row("**All**", both), row("The trained networks again, in closed loop", played), sep="\n")
    print(f"Left out, as too near the smallest effect: {sum(not each.right for each in both)} of {len(both)}")
    shown = [each for each in wired if each.use.verdict == each.right == "yes"]
    covered = np.mean([each.use.effect.low <= each.truth <= each.use.effect.high for each in shown])
    ratios = np.quantile([each.use.effect.value / each.truth for each in shown], [0.05, 0.5, 0.95]).round(2)
    print(f"Wired and used: the interval holds the true effect in {covered:.0%}. Its ratio's 5%, 50%, 95%: {ratios}")
    used, unused, false_yes, false_no, right = counts(both)
    if false_yes > MOST_FALSE * unused or false_no > MOST_FALSE * used or right < LEAST_RIGHT * (used + unused):
        raise SystemExit("The answers missed a target.")


if __name__ == "__main__":
    with one_thread():
        main()
