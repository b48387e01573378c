"""How often the audit is right about planted answers, beside the paper probe. All of the data is simulated.

The one argument is the number of repeats, 100 by default. It exits with an error if a rate misses its target.
"""

import sys
from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks import planted
from benchmarks.calibration import row
from benchmarks.planted import CASES, CREDIT, Case, planted_gain
from inherited_learned.analysis.baselines import marginal
from inherited_learned.analysis.design import Design
from inherited_learned.analysis.probes import probe_path
from inherited_learned.training.loop import one_thread

SMALLEST = 0.05
MOST_FALSE, LEAST_POWER = 0.09, 0.9
PAPER_STEPS = 5000


def paper_verdict(case: Case) -> str | None:
    """The paper's probe on one twin, with no interval, held to our smallest effect. It reads classes only."""
    if not case.report.findings["y"].classes:
        return None
    held = np.arange(len(case.labels))[:, None] % 5 == 0
    train, test = (np.isfinite(case.labels) & side for side in (~held, held))
    labels = (case.labels > 0).astype(np.int64)
    blind, scores = np.log(marginal(labels[train], 2)[labels[test]]).sum(), []
    for states in (case.trained, case.untrained):
        sample = np.random.default_rng(0).permutation(train.sum())[:PAPER_STEPS]
        (probe,) = probe_path(Design.of(states[train][sample], whiten=False), labels[train][sample], [1.0])
        chances = probe.probabilities(states[test], 2)
        scores.append(max(1 - np.log(chances[np.arange(test.sum()), labels[test]]).sum() / blind, 0))
    gain, inherited = scores[0] - scores[1], scores[1] >= SMALLEST
    if abs(gain) > SMALLEST:
        return "reduced" if gain < 0 else "both" if inherited else "learned"
    return "inherited" if inherited else "absent"


def tally(make: Callable[[int], Case], repeats: int) -> tuple[Counter, Counter, list[float]]:
    """Our verdicts, the paper probe's, and the inherited shares where learning was credited."""
    ours, theirs, shares = Counter(), Counter(), []
    for case in map(make, range(repeats)):
        effects = case.report.findings["y"].effects
        ours[effects.verdict] += 1
        theirs.update(filter(None, [paper_verdict(case)]))
        shares += [effects.share.value] if effects.share else []
    return ours, theirs, shares


def among(counts: Counter, verdicts: tuple[str, ...]) -> int | str:
    return sum(counts[verdict] for verdict in verdicts) if counts else "–"


def main(repeats: int) -> None:
    missed, few = [], max(repeats // 10, 1)
    row(f"Planted, {few} times each", "Our verdicts", "Our errors", "The paper probe's errors")
    row(*["---"] * 4)
    for name, (right, make) in CASES.items():
        ours, theirs, shares = tally(make, few)
        found = ", ".join(f"{count} `{verdict}`" for verdict, count in ours.most_common())
        wrong = tuple({*ours, *theirs} - set(right))
        found += f"; at most {max(shares):.0%} inherited" if shares else ""
        row(name, found, among(ours, wrong), among(theirs, wrong))
        missed += [name] * (among(ours, right) < LEAST_POWER * few)

    def passed_off(seed: int) -> Case:
        return planted.audited(planted.built(planted.Small, seed), planted.last_input, seed)

    curves: dict[str, tuple[dict, tuple[int, ...]]] = {
        "Two classes": ({"binary": True}, (1, 3)),
        "A number": ({"binary": False}, (0, 1, 2, 3)),
        "A number that the twins lack": ({"binary": False, "level": 0}, (1, 3)),
        "A number, with one step an episode": ({"binary": False, "steps": 1}, (1, 3, 6)),
    }
    trials = [("An untrained GRU passed off as trained", 0, passed_off)] + [
        (name, times, partial(planted_gain, gain=times * SMALLEST, **options))
        for name, (options, multiples) in curves.items()
        for times in multiples
    ]
    print()
    row("Planted", "Gain", f"Our credit, of {repeats}", "The paper probe's")
    row(*["---"] * 4)
    for name, times, make in trials:
        ours, theirs, _ = tally(make, repeats)
        row(name, f"{times * SMALLEST:.2f}", credit := among(ours, CREDIT), among(theirs, CREDIT))
        weak = times == 3 and "one step" not in name and credit < LEAST_POWER * repeats
        missed += [f"{name} at {times}×"] * (weak or (times <= 1 and credit > MOST_FALSE * repeats))
    if missed:
        raise SystemExit(f"Missed the target: {'; '.join(missed)}")


if __name__ == "__main__":
    with one_thread():
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
