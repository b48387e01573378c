"""Geometry, for the twins as for the trained networks: principal components and representational similarity."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.distance import pdist
from scipy.stats import rankdata

from inherited_learned.analysis.geometry import spearman
from inherited_learned.analysis.subspaces import Subspace, principal_components
from inherited_learned.auditing.baselines.baseline import STAGES
from inherited_learned.auditing.measures.measure import Measure, Traced
from inherited_learned.auditing.report.records import Shape
from inherited_learned.auditing.splits.split import Split
from inherited_learned.auditing.targets import Target
from inherited_learned.data.episodes import distinct_rows

COMPONENTS = 3
RSA_STEPS, SCATTER_STEPS = 300, 1200
_FEWEST_PCA_STEPS, _PCA_WORK = 10_000, 10**9
InputsAt = Callable[[np.ndarray], np.ndarray]  # the current input at some steps, as `Inputs.at` gives it


@dataclass(frozen=True, eq=False)
class View:
    """One network's geometry, and some steps in the plane of its first two components."""

    shape: Shape
    points: np.ndarray  # (points, 2)
    explained: np.ndarray  # (2,)


class _Geometry(NamedTuple):
    """Of one network at a sample's steps. It uses no label."""

    explained: np.ndarray  # by each component
    scores: np.ndarray  # on the first few
    ranks: np.ndarray  # of the distances between the first RSA_STEPS


@dataclass(frozen=True, eq=False)
class Sample:
    """The steps at which one label's geometry is measured, the same for every network."""

    target: Target
    steps: np.ndarray  # in random order, so that any first few are a sample too
    label_ranks: np.ndarray  # of the distances between the first RSA_STEPS
    input_ranks: np.ndarray

    @classmethod
    def of(cls, target: Target, split: Split, inputs_at: InputsAt, units: int, seed: int) -> Self:
        """The held-out steps: all of them, unless that is slow in a layer with so many units."""
        most = max(_FEWEST_PCA_STEPS, _PCA_WORK // units**2)
        steps = np.random.default_rng(seed).permutation(np.sort(split.tested(target.scored)))[:most]
        few = steps[:RSA_STEPS]
        return cls(target, steps, _distance_ranks(target.columns(few)), _distance_ranks(inputs_at(few)))

    @property
    def colours(self) -> np.ndarray:
        """The label at the steps of a scatter plot, in the user's units; or its class codes."""
        values = self.target.values[self.steps[:SCATTER_STEPS]]
        if self.target.kind == "angle":
            return np.arctan2(values[:, 1], values[:, 0])
        return values if self.target.classes else (self.target.origin + self.target.scale * values)[:, 0]

    def view(self, geometry: _Geometry) -> View:
        """How one network's geometry bears on this label."""
        explained, scores, ranks = geometry
        spare = COMPONENTS - scores.shape[1]
        shape = Shape(
            (*map(self._correlation, scores.T), *[np.nan] * spare),
            partial_correlation(ranks, self.label_ranks, np.zeros(len(ranks))),
            partial_correlation(ranks, self.label_ranks, self.input_ranks),
        )
        points = np.pad(scores[:SCATTER_STEPS], [(0, 0), (0, spare)])[:, :2]
        return View(shape, points, np.pad(explained, (0, 2))[:2])

    def _correlation(self, component: np.ndarray) -> float:
        """Spearman's for a number, as in the paper; and otherwise the multiple correlation with the label's columns."""
        values, centred = self.target.values[self.steps], component - component.mean(dtype=np.float64)
        if self.target.kind == "number":
            return abs(spearman(component, values[:, 0]))
        if self.target.classes:
            fitted = (np.bincount(values, centred) / np.bincount(values).clip(min=1))[values]
        else:
            values = values - values.mean(axis=0)
            fitted = values @ np.linalg.lstsq(values, centred, rcond=None)[0]
        return float(np.sqrt(fitted @ fitted / (centred @ centred)))


class Geometry(Measure):
    """Its reading is a `View` for each label."""

    in_threads = True

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.samples = samples

    def applies_to(self, traced: Traced) -> bool:
        """The trained networks, their starts and the twins."""
        return traced.baseline in STAGES

    def read(self, traced: Traced) -> list[View]:
        """In the order of the samples."""
        return views_of(self.samples, traced.features())


def views_of(samples: Sequence[Sample], states: np.ndarray) -> list[View]:
    """For each label, of one network's `(steps, units)` states. Labels with the same steps share the costly part."""
    geometries = {}
    for key, steps in {sample.steps.tobytes(): sample.steps for sample in samples}.items():
        space = principal_components(chosen := states[steps])
        scores, ranks = component_scores(space, chosen), _distance_ranks(chosen[:RSA_STEPS])
        geometries[key] = _Geometry(space.explained, scores, ranks)
    return [sample.view(geometries[sample.steps.tobytes()]) for sample in samples]


def component_scores(space: Subspace, states: np.ndarray) -> np.ndarray:
    """(steps, components), on the first few. Equal states get equal scores, or rounding would break ties in ranks."""
    table, codes = distinct_rows(states)
    return space.scores(table, COMPONENTS)[codes]


def partial_correlation(first: np.ndarray, second: np.ndarray, given: np.ndarray) -> float:
    """NaN if `given` leaves nothing of either."""
    given = given - given.mean()
    left = []
    for values in (first - first.mean(), second - second.mean()):
        rest = values - given * (given @ values) / max(given @ given, 1e-300)
        if not rest @ rest > 1e-9 * (values @ values):
            return np.nan
        left.append(rest / np.linalg.norm(rest))
    return float(left[0] @ left[1])


def _distance_ranks(rows: np.ndarray) -> np.ndarray:
    distances = pdist(rows.astype(np.float64))
    # Rounded, or else rounding error would order the distances that are equal.
    return rankdata((distances / (distances.max() or 1)).round(6))
