"""Cross-validation by participant: the runs that differ only in their fold, read as one result."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from inherited_learned.reports.records import RunRecord
from inherited_learned.reports.results import Results, Sample, Setup, first_of, marks_of


@dataclass(frozen=True, eq=False)
class Folds:
    """The finished folds of one cross-validation."""

    runs: list[RunRecord]  # of one seed, in the order of their folds

    @property
    def whole(self) -> bool:
        """Whether every fold has finished."""
        return len(self.runs) == self.runs[0].params["env.folds"]

    @property
    def trained(self) -> bool:
        """Whether its runs trained a network, and did not only fit baselines."""
        return self.runs[0].params["train.epochs"] > 0

    @property
    def by_episode(self) -> bool:
        """Whether what its folds hold out, and `by_participant` gives, are episodes."""
        return self.runs[0].params.get("env.split_by") == "episode"

    def by_participant(self, prefix: str = "") -> dict[str, float]:
        """Each held-out participant's likelihood under the network, or with `reference/NAME/` under that model."""
        pattern = re.compile(rf"{re.escape(prefix)}group_([^/]+)/likelihood")
        named = ((pattern.fullmatch(name), value) for run in self.runs for name, value in run.metrics.items())
        return {match[1]: value for match, value in named if match}

    def sample(self, *rows: Iterable[float], metrics: Iterable[str] = ()) -> Sample:
        """These rows of values, which come from `metrics`, as a sample. It is marked if some folds are missing."""
        first, values = self.runs[0], np.array([list(row) for row in rows])
        part = [] if self.whole else [f"{len(self.runs)} of {first.params['env.folds']} folds"]
        return Sample(self.runs, values, marks_of(self.runs, metrics) + part, ("env.fold", "pretrain.agents"))

    def by_fold(self, *metrics: str) -> Sample | None:
        """The metrics with one value a fold, or None if a fold lacks one."""
        if all(name in run.metrics for run in self.runs for name in metrics):
            return self.sample(*([run.metrics[name] for run in self.runs] for name in metrics), metrics=metrics)
        return None

    def accuracies(self) -> dict[str, float]:
        """The `accuracy/...` means and standard errors that one run with all the participants would have had."""
        pooled = {}
        for name in {name for run in self.runs for name in run.metrics if re.match("accuracy/(?!n/)(?!.*/se$)", name)}:
            counted, having = f"accuracy/n/{name.split('/', 2)[2]}", [r.metrics for r in self.runs if name in r.metrics]
            mean, se, n = np.array([[m[name], m.get(f"{name}/se", 0), m[counted]] for m in having]).T
            pooled[name] = centre = float(np.average(mean, weights=n))
            if n.sum() > 1:
                squares = (se**2 * n * (n - 1) + n * (mean - centre) ** 2).sum()
                pooled[f"{name}/se"] = float(np.sqrt(squares / (n.sum() - 1) / n.sum()))
        return pooled


def cross_validations(groups: Iterable[dict[int, RunRecord]]) -> list[Folds]:
    """One for each seed and set of settings. The order of the groups is kept."""
    found: dict[tuple[str, int], list[RunRecord]] = {}
    for group in groups:
        for seed, run in sorted(group.items()) if first_of(group).params["env"] == "choices" else ():
            found.setdefault((run.key("env.fold"), seed), []).append(run)
    return [Folds(sorted(runs, key=lambda run: run.params["env.fold"])) for runs in found.values()]


def folds_of(results: Results, setup: Setup) -> Folds | None:
    """The nearest to the default settings, and of those the one with the most folds."""
    return min(
        (folds for folds in cross_validations(results.of(setup)) if folds.trained),
        key=lambda folds: (len(folds.runs[0].changes.keys() - {"env.fold"}), -len(folds.runs)),
        default=None,
    )
