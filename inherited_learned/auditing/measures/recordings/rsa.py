"""Representational similarity analysis: are the conditions that are far apart in the brain far apart in the network?"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial.distance import squareform

from inherited_learned.analysis.likeness import (
    ceiling_of_halves,
    ceiling_of_subjects,
    distances,
    distances_by_time,
    rank_correlations,
)
from inherited_learned.auditing.contrast import Reading
from inherited_learned.auditing.measures.recordings.cells import Layout
from inherited_learned.auditing.measures.recordings.likeness import Comparison, Likeness, Screen
from inherited_learned.auditing.measures.recordings.responses import responses_of
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.splits.split import Split, deal
from inherited_learned.data.arrays import as_array
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError

MOST_CELLS = 2000
_MOST_BLOCKS = 200  # of conditions, which are left out in turn
_FEWEST_AT_A_TIME = 4  # cells, on average, for their mean distance to be known


@dataclass(frozen=True, eq=False)
class Similarity(Likeness):
    """The mean over subjects of Spearman's ρ between two representational dissimilarity matrices, or RDMs."""

    rdms: Any
    recordings: Any
    layout: Layout
    repeats: bool
    distance: str
    centre: bool

    def comparison(self, episodes: Episodes, mask: np.ndarray) -> Comparison:
        """Of the subjects' RDMs, or of the one that the recordings give."""
        if self.recordings is None:
            cells = self.layout.cells(episodes, mask)
            _require_few(len(cells))
            subjects = _matrices(self.rdms, len(cells))
            self.layout.require_covered(cells, np.ones(len(cells), dtype=bool))
            return _Distances(cells, None, self, subjects)
        responses = responses_of(self.recordings, self.layout, self.repeats, episodes, mask)
        _require_few(len(responses.cells))
        if self.distance == "correlation" and responses.values.shape[1] < 3:
            raise InputError("A correlation between patterns needs three channels. Use distance='euclidean'.")
        return _Distances(responses.cells, responses, self, self.rdm(responses.values)[None])

    def rdm(self, patterns: np.ndarray) -> np.ndarray:
        """(cells, cells), from `(cells, units)`."""
        return distances(patterns - patterns.mean(axis=0) if self.centre else patterns, self.distance)


@dataclass(frozen=True, eq=False)
class _Distances(Comparison):
    settings: Similarity
    subjects: np.ndarray  # (subjects, cells, cells)

    def reading(self, patterns: np.ndarray, split: Split, *, is_features: bool) -> Reading:
        """Features that come from no network have no units to correlate, so their distances are Euclidean."""
        return self._of_rdm(distances(patterns, "euclidean") if is_features else self.settings.rdm(patterns), split)

    def reading_of_clock(self, patterns: np.ndarray, split: Split) -> Reading:
        """Where the same times recur, its distances are those that other conditions have at these times."""
        times, time = np.unique(self.cells.time, return_inverse=True)
        if not 1 < len(times) <= len(time) / _FEWEST_AT_A_TIME:
            return super().reading_of_clock(patterns, split)
        return self._of_rdm(distances_by_time(self.subjects.mean(axis=0), self._pairs(split), time, split.fold), split)

    def _of_rdm(self, model: np.ndarray, split: Split) -> Reading:
        """Its variance is that of a jackknife over the conditions, plus that between the subjects."""
        block = split.unit if split.units <= _MOST_BLOCKS else deal(split.unit, _MOST_BLOCKS, 0)
        found = rank_correlations(model, self.subjects, self._pairs(split), block)
        without, people = found.without.mean(axis=0), len(found.whole)
        parts = [(without - without.mean()) * np.sqrt(1 - 1 / len(without))]
        if people > 1:
            parts.append((found.whole - found.whole.mean()) / np.sqrt(people * (people - 1)))
        deviations = np.concatenate(parts)
        sources = tuple(map(len, parts))
        return Reading(float(found.whole.mean()), deviations * np.sqrt(len(deviations)), min(sources) - 1, 1.0, sources)

    def ceiling(self, split: Split) -> tuple[float, ...]:
        if len(self.subjects) > 1:
            return ceiling_of_subjects(self.subjects, self._pairs(split))
        halves = self.responses and self.responses.halves
        if not halves or np.isnan(halves).any():
            return ()
        return (ceiling_of_halves(self.settings.rdm(halves[0]), self.settings.rdm(halves[1]), self._pairs(split)),) * 2

    def method(self, split: Split) -> str:
        settings, people = self.settings, len(self.subjects)
        kind = "Euclidean" if settings.distance == "euclidean" else "correlation"
        centred = ", after each unit was centred," if settings.centre else ""
        whose = f"each of {people} subjects', and averaged" if people > 1 else "the recorded ones"
        words = (
            f"For {{name}}, the {kind} distances between the network's {len(self.cells):,} responses{centred} were "
            f"compared by Spearman's ρ with {whose}. The sampling variance is that of a jackknife over {split.units:,} "
            f"{split.name}s, {'plus that between subjects' if people > 1 else 'and leaves out that between subjects'}."
        )
        if split.units < len(self.cells):
            words += f" Pairs within one {split.name} were left out."
        if people > 1:
            words += (
                " The noise ceiling is a subject's mean ρ with the mean ranks of the others, and with those of all."
            )
        elif self.ceiling(split):
            words += " The noise ceiling is from halves of the repeats, by the Spearman–Brown formula."
        return words

    def split(self, of_steps: Split, options: Options, screen: Screen | None = None) -> Split:
        """RDMs are of distinct stimuli, so that each episode is a condition, whatever its group."""
        if self.responses is None and self.cells.condition is None:
            of_steps = replace(of_steps, name="condition", unit=of_steps.episode, doubt="", notes=())
        return super().split(of_steps, options, screen)

    def _pairs(self, split: Split) -> np.ndarray:
        """Those that every subject has. Two cells of one condition or block are alike for being near in time."""
        return np.isfinite(self.subjects).all(axis=0) & (split.unit[:, None] != split.unit)


def _require_few(cells: int) -> None:
    if not 3 <= cells <= MOST_CELLS:
        raise InputError(
            f"An RDM here has 3 to {MOST_CELLS:,} rows, and this would have {cells:,}. Average by condition."
        )


def _matrices(given: Any, size: int) -> np.ndarray:
    """(subjects, size, size), from matrices or from their upper triangles."""
    wanted = f"Give ({size}, {size}), or its upper triangle of {size * (size - 1) // 2:,} values, or one a subject."
    try:
        values = as_array(getattr(given, "dissimilarities", given)).astype(np.float64)
    except ValueError:
        raise InputError(f"The RDMs are not numbers of one shape. {wanted}") from None
    if values.ndim in (2, 3) and values.shape[-2:] == (size, size):
        matrices = values.reshape(-1, size, size)
    elif values.ndim in (1, 2) and values.shape[-1] == size * (size - 1) // 2:
        matrices = np.array([squareform(row, checks=False) for row in np.atleast_2d(values)])
    else:
        raise InputError(f"The RDMs have the shape {values.shape}, and the network has {size} responses. {wanted}")
    apart = matrices[:, ~np.eye(size, dtype=bool)]
    if np.isinf(apart).any() or not np.isfinite(apart).all(axis=0).any():
        raise InputError("The RDMs must be finite numbers, with NaN for a pair that a subject lacks.")
    size_of_values = np.nanmax(np.abs(apart))
    if not np.allclose(matrices, matrices.swapaxes(1, 2), atol=1e-4 * size_of_values, equal_nan=True):
        raise InputError(f"An RDM is not symmetric. {wanted}")
    if values.shape[-2:] == (size, size) and (matrices.diagonal(0, 1, 2).min(axis=1) > np.nanmax(apart, axis=1)).any():
        raise InputError("An RDM is largest on its diagonal, so it holds similarities. Give 1 less those.")
    return matrices
