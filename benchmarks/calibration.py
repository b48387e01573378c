"""How often the verdicts are right on random simulated scenarios, and how the probes compare with scikit-learn's.

It prints the tables of docs/method/error-rates.md, and exits with an error if a rate misses its target.
"""

import argparse
import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import inherited_learned as il
from benchmarks.planted import CREDIT, VERDICT_ONLY
from benchmarks.resuming import outcomes_of
from benchmarks.scenarios import BANDS, USUAL_ROWS, Scenario, Simulation, simulate, simulate_large
from inherited_learned.analysis.baselines import marginal
from inherited_learned.auditing.measures.decoding.calibrated import MOST_ROWS
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.report.records import SMALLEST_EFFECT
from inherited_learned.training.loop import one_thread

REPORTED_SEED = 1  # the method's constants were chosen on seed 0
MOST_FALSE, LEAST_POWER, CLEAR = 0.05, 0.8, 0.15
COMPARED, MOST_BEHIND = 50, 0.05


@dataclass(frozen=True)
class Outcome:
    """One scenario's audit."""

    scenario: Scenario
    verdict: str
    gain: tuple[float, float, float]  # the estimate and its interval
    scores: dict[str, tuple[float, float]]  # ours and scikit-learn's, by rung; empty if they were not compared


# For each wrong verdict: the verdicts that make the claim, and whether the claim is false of a scenario.
ERRORS: dict[str, tuple[tuple[str, ...], Callable[[Scenario], bool]]] = {
    "False credit": (CREDIT, lambda truth: truth.gain <= SMALLEST_EFFECT),
    "False `reduced`": (("reduced",), lambda truth: truth.gain >= -SMALLEST_EFFECT),
    "False `absent`": (("absent",), lambda truth: truth.level + max(truth.gain, 0) >= SMALLEST_EFFECT),
    "`learned` for `both`": (("learned",), lambda truth: truth.level >= CLEAR and truth.gain > SMALLEST_EFFECT),
    "False `inherited`": (("inherited",), lambda truth: truth.gain > SMALLEST_EFFECT or truth.level < SMALLEST_EFFECT),
}


def outcome_of(simulation: Simulation, *, compared: bool) -> Outcome:
    """Audit a simulation and, if asked, fit scikit-learn's probes too."""
    report = simulation.audit()
    learned = report.findings["y"].effects.learned
    scores = _beside_scikit_learn(simulation, report) if compared else {}
    return Outcome(simulation.scenario, report.verdicts["y"], (learned.value, learned.low, learned.high), scores)


def errors(outcomes: Sequence[Outcome], name: str) -> tuple[int, int]:
    """How often a claim was made, among the scenarios in which it is false."""
    claims, is_false = ERRORS[name]
    verdicts = [each.verdict for each in outcomes if is_false(each.scenario)]
    return sum(verdict in claims for verdict in verdicts), len(verdicts)


def power(outcomes: Sequence[Outcome]) -> tuple[int, int]:
    """How often the verdict was right, among the clear cases."""
    clear = [each for each in outcomes if each.scenario.level >= CLEAR]
    right = [each.verdict == "inherited" for each in clear if each.scenario.gain == 0]
    right += [each.verdict == "both" for each in clear if each.scenario.gain >= CLEAR]
    return sum(right), len(right)


def _beside_scikit_learn(simulation: Simulation, report: il.Report) -> dict[str, tuple[float, float]]:
    plan, rungs = Plan.of(simulation.episodes, Options.of(VERDICT_ONLY)), report.findings["y"].rungs
    networks = {"trained": simulation.trained, "untrained": simulation.twins[0]}
    features = {
        rung: each.networks[0].states(plan.episodes) for rung, each in plan.features.items() if rung != "chance"
    }
    features |= {rung: states.reshape(-1, states.shape[2]) for rung, states in networks.items()}
    return {rung: (rungs[rung].each[0], _stock_score(rows, plan)) for rung, rows in features.items()}


def _stock_score(features: np.ndarray, plan: Plan) -> float:
    """On standardised features and the audit's folds, and scored as the audit does."""
    (target,), loss, chance = plan.targets, 0.0, 0.0
    y = target.values
    for train, test in plan.split.folds(target.scored):
        stock = RidgeCV(np.logspace(-3, 5, 9))
        if target.classes:
            stock = LogisticRegressionCV(Cs=np.logspace(-4, 2, 7), cv=3, scoring="neg_log_loss", max_iter=200)
        with warnings.catch_warnings(action="ignore"):
            probe = make_pipeline(StandardScaler(), stock).fit(features[train].astype(np.float64), y[train])
        if target.classes:
            chances = np.full((len(test), len(target.classes)), 1 / len(train) / len(target.classes))
            chances[:, probe.classes_] = probe.predict_proba(features[test])
            loss -= np.log(chances[np.arange(len(test)), y[test]].clip(min=1e-12)).sum()
            chance -= np.log(marginal(y[train], len(target.classes))[y[test]]).sum()
        else:
            loss += ((probe.predict(features[test]).reshape(y[test].shape) - y[test]) ** 2).sum()
            chance += ((y[train].mean() - y[test]) ** 2).sum()
    return max(float(1 - loss / chance), 0.0)


def row(*cells: object) -> None:
    """Print one line of a Markdown table."""
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def _rate(count: int, total: int) -> str:
    return f"{count} of {total} ({count / total:.1%})" if total else "–"


def _verdict_table(outcomes: list[Outcome], large: list[Outcome]) -> list[str]:
    """Print it, and return the targets that were missed."""
    parts = {f"{low:g} to {high:g}": outcomes[band :: len(BANDS)] for band, (low, high) in enumerate(BANDS)}
    row("Rows for each unit", *ERRORS, "Clear cases right", "`inconclusive`", "Interval holds the true gain")
    row(*["---"] * (len(ERRORS) + 4))
    missed = []
    parts |= {"All of those": outcomes} | ({f"{USUAL_ROWS:,} to {MOST_ROWS:,} rows in all": large} if large else {})
    for name, part in parts.items():
        declined = sum(each.verdict == "inconclusive" for each in part)
        covered = sum(each.gain[1] <= each.scenario.gain <= each.gain[2] for each in part)
        rates = [errors(part, error) for error in ERRORS]
        row(
            name,
            *(_rate(*each) for each in (*rates, power(part))),
            *(f"{n / len(part):.0%}" for n in (declined, covered)),
        )
        for error, (count, total) in zip(ERRORS, rates, strict=True):
            by_chance = part is not outcomes and binomtest(count, max(total, 1), MOST_FALSE, "greater").pvalue > 0.05
            if error.startswith("False") and count > MOST_FALSE * total and not by_chance:
                missed.append(f"{error}, {name}")
    right, clear = power(outcomes[len(BANDS) - 1 :: len(BANDS)])
    return [*missed, "the clear cases with ample rows"] if right < LEAST_POWER * clear else missed


def _probe_table(outcomes: list[Outcome]) -> None:
    pairs = [(each.scenario, rung, *scores) for each in outcomes for rung, scores in each.scores.items()]
    leads = np.array([ours - stock for _, _, ours, stock in pairs])
    print(
        f"\nOf {len(leads)} rungs, ours is over {MOST_BEHIND} ahead of scikit-learn's in {(leads > MOST_BEHIND).sum()} "
        f"and over {MOST_BEHIND} behind in {(leads < -MOST_BEHIND).sum()}. Its mean lead is {leads.mean():+.3f}.\n"
    )
    row("States", "Label", "Units", "Episodes × steps", "Step-to-step correlation", "Rung", "Ours", "scikit-learn")
    row(*["---"] * 8)
    for each, rung, ours, stock in pairs:
        if ours < stock - MOST_BEHIND:
            size = f"{each.episodes} × {each.steps}"
            row(each.family, each.label, each.units, size, each.memory, rung, f"{ours:.2f}", f"{stock:.2f}")


def _stored_outcome(seed: int, usual: int, index: int) -> dict:
    simulation = simulate(seed, index) if index < usual else simulate_large(seed, index - usual)
    return asdict(outcome_of(simulation, compared=index < min(COMPARED, usual)))


def main() -> None:
    """Audit the scenarios that are not yet in the file, and print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", type=int, nargs="?", default=600)
    parser.add_argument("--large", type=int, default=60, help="how many more, with up to a million rows")
    parser.add_argument("--seed", type=int, default=REPORTED_SEED)
    parser.add_argument("--keep", type=Path, help="a file of outcomes, one a line, from which a stopped run resumes")
    given = parser.parse_args()
    stored = outcomes_of(
        partial(_stored_outcome, given.seed, given.scenarios), given.scenarios + given.large, given.keep
    )
    everything = [Outcome(**each | {"scenario": Scenario(**each["scenario"])}) for each in stored]
    outcomes = everything[: given.scenarios]
    missed = _verdict_table(outcomes, everything[given.scenarios :])
    _probe_table(outcomes)
    if missed:
        raise SystemExit(f"Missed the target: {'; '.join(missed)}")


if __name__ == "__main__":
    with one_thread():
        main()
