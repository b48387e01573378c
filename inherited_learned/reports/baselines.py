"""The baselines of a cross-validation, and the best of them in each fold. They may come from runs of their own."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from inherited_learned.analysis.findings import BASELINE_FITS
from inherited_learned.reports.folds import Folds, cross_validations
from inherited_learned.reports.records import RunRecord
from inherited_learned.reports.results import Results

_SCORE = re.compile(r"baseline/([^/]+/[^/]+)/training_score")
_SPLIT = ("env.folds", "env.split_seed", "env.split_by")


@dataclass(frozen=True, eq=False)
class Baselines:
    """A fit is named by its model and its kind, as in `gql/pooled`."""

    folds: Folds

    @cached_property
    def fits(self) -> list[str]:
        """Those that every fold has, the pooled ones first."""
        shared = set.intersection(*(set(_training_scores(run)) for run in self.folds.runs))
        return [fit for kind in BASELINE_FITS for fit in sorted(shared) if fit.endswith(f"/{kind}")]

    def by_participant(self, fit: str) -> dict[str, float]:
        """Each held-out participant's likelihood under one fit."""
        return self.folds.by_participant(f"baseline/{fit}/")

    def chosen(self, kinds: Sequence[str] = BASELINE_FITS) -> list[str]:
        """For each fold, the fit of these kinds that scores best on its training participants."""
        each = [_training_scores(run) for run in self.folds.runs]
        return [max((fit for fit in own if fit.partition("/")[2] in kinds), key=own.__getitem__) for own in each]

    def best(self, kinds: Sequence[str] = BASELINE_FITS) -> dict[str, float]:
        """Each participant's likelihood under the fit that was chosen without them."""
        pairs = zip(self.folds.runs, self.chosen(kinds), strict=True)
        each = (Folds([run]).by_participant(f"baseline/{fit}/") for run, fit in pairs)
        return {name: value for scores in each for name, value in scores.items()}

    def choices_in_words(self, kinds: Sequence[str] = BASELINE_FITS) -> str:
        """Such as "gql (pooled) in 7 folds and sr (pooled) in 3 folds"."""
        counts = Counter(self.chosen(kinds)).most_common()
        return " and ".join(f"{label_of(fit)} in {n} fold{'s' if n > 1 else ''}" for fit, n in counts)

    def flagged(self, flag: str, wanted: bool) -> list[str]:
        """The models whose `converged` or `at_limits` has this truth value in some fold."""
        names = dict.fromkeys(fit.partition("/")[0] for fit in self.fits)
        runs = self.folds.runs
        return [name for name in names if any(bool(r.metrics.get(f"baseline/{name}/{flag}")) == wanted for r in runs)]


def label_of(fit: str) -> str:
    """As a table names it."""
    return "{} ({})".format(*fit.split("/"))


def all_baselines(results: Results) -> list[Baselines]:
    """For each data set and split: the cross-validation with the most folds, then the most fits, then the newest."""
    found = [Baselines(folds) for folds in cross_validations(results.groups)]
    ranked = sorted(
        (each for each in found if each.fits),
        key=lambda each: (
            len(each.folds.runs),
            len(each.fits),
            each.folds.runs[0].versions,
            each.folds.runs[0].created,
        ),
    )
    return [*{_split_of(each.folds): each for each in ranked}.values()]


def baselines_for(folds: Folds, among: Iterable[Baselines]) -> Baselines | None:
    """Those on the same data and the same folds."""
    return next((each for each in among if _split_of(each.folds) == _split_of(folds)), None)


def _split_of(folds: Folds) -> tuple[object, ...]:
    run = folds.runs[0]
    return run.digest, *(run.params.get(key) for key in _SPLIT)


def _training_scores(run: RunRecord) -> dict[str, float]:
    return {match[1]: value for name, value in sorted(run.metrics.items()) if (match := _SCORE.fullmatch(name))}
