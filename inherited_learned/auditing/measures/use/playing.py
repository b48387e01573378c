"""Swap a label while the agent plays, where no step has a label, and there is no intact replay to start from.

Each state is matched with the nearest recorded one, its *anchor*, which says whether the label is scored there, in
which stratum, and with what value. The part of the state that reads as the label then becomes a donor's. That also
brings in the donor's noise, so a control does the same with a donor that has the anchor's own value.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from inherited_learned.analysis.patterns import rows_by_code
from inherited_learned.auditing.measures.lesions.outcomes import ClosedLoop
from inherited_learned.auditing.measures.use.code import Code
from inherited_learned.auditing.measures.use.context import STRATA
from inherited_learned.auditing.measures.use.donors import drawn_from
from inherited_learned.auditing.measures.use.effects import Effect, mean_over
from inherited_learned.auditing.measures.use.folds import Fitting
from inherited_learned.data.episodes import Edit

_MOST_ANCHORS, _STEPS_TRIED = 3000, 1000
_RECOGNISED = 0.7  # of the recorded steps that are to be swapped, and of those that would be
_UNTIMED = "in play only the states can tell which steps to swap, and these do not. Test it without evaluate="
_MOST_CONTROL_HARM = 0.5  # of the harm from holding all the states at their mean


def effect_in_play(fitting: Fitting, outcome: ClosedLoop, tail: float) -> Effect:
    """How far the swap's return falls short of its control's, as a share of what the states are worth."""
    seed, training = fitting.seed, np.flatnonzero(~fitting.held(0))
    rows = np.random.default_rng(seed).permutation(training)[:_MOST_ANCHORS]
    rows = np.union1d(rows, fitting.codes[0].fitted.rows[:1])  # so that there is a donor, however rare the label
    anchors = Anchors.of(fitting.codes[0], fitting.states, rows, fitting.steps)
    swapped, control = outcome.scores(anchors.swap(seed)), outcome.scores(anchors.control(seed))
    worth = outcome.intact - outcome.held_still
    size = mean_over(control - swapped, outcome.unit, tail, worth)
    effect = Effect(size, True, mean_over(swapped - control, outcome.unit, tail))

    tried = np.random.default_rng(seed).permutation(np.flatnonzero(fitting.held(0)))[:_STEPS_TRIED]
    found = anchors.swapped[anchors.nearest(fitting.states[tried], np.random.default_rng(seed))]
    wanted = fitting.steps[tried]
    if (found & wanted).sum() < _RECOGNISED * wanted.sum():
        effect = effect._replace(doubt_of_no=_UNTIMED)
    if fitting.question.period and (found & wanted).sum() < _RECOGNISED * found.sum():
        effect = effect._replace(doubt_of_yes=_UNTIMED)
    if np.mean(outcome.intact - control) > _MOST_CONTROL_HARM * worth.mean():
        effect = effect._replace(doubt_of_no="even a donor with the same value costs most of the return")
    return effect


@dataclass(frozen=True, eq=False)
class Anchors:
    """Recorded steps of the training episodes."""

    states: np.ndarray  # (anchors, units)
    swapped: np.ndarray  # (anchors,) mask
    strata: np.ndarray
    values: np.ndarray  # (anchors, columns), of the label
    reader: np.ndarray  # (units, units)

    @classmethod
    def of(cls, code: Code, states: np.ndarray, rows: np.ndarray, swapped: np.ndarray) -> Self:
        """At `rows` of all the audit's `states`. `swapped` masks the steps at which the label is to be swapped."""
        reader = code.reader(states[code.fitted.rows])
        return cls(states[rows], swapped[rows], code.context.cells[rows, STRATA], code.variable.columns(rows), reader)

    def swap(self, seed: int) -> Edit:
        """With a new donor at each step."""
        rng, pool = np.random.default_rng(seed), np.flatnonzero(self.swapped)
        return self._edit(lambda anchors: drawn_from(pool, anchors, self.strata, rng), seed)

    def control(self, seed: int) -> Edit:
        """With the donor whose value is nearest to the anchor's, drawn at random among equals."""
        rng, pool = np.random.default_rng(seed), np.flatnonzero(self.swapped)
        alike = np.arange(len(self.states))
        for _, members in rows_by_code(self.strata[pool]):
            own = pool[members]
            distances = cdist(self.values[own], self.values[own]) + 1e-6 * rng.random((len(own), len(own)))
            np.fill_diagonal(distances, np.inf)
            alike[own] = own[distances.argmin(axis=1)]
        return self._edit(lambda anchors: alike[anchors], seed)

    def nearest(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The anchor of each of `(n, units)` states, at random among those that are equally near."""
        mean, weighted, sizes = self._metric
        distances = sizes - 2 * (states - mean) @ weighted.T
        return (distances + 1e-4 * sizes.mean() * rng.random(distances.shape, dtype=np.float32)).argmin(axis=1)

    @cached_property
    def _metric(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """In which the label's part counts for as much as the whole state, however faint it is."""
        mean = self.states.mean(axis=0)
        centred = self.states - mean
        weight = centred.var(axis=0).sum() / max((centred @ self.reader).var(axis=0).sum(), 1e-30)
        weighted = centred + weight * centred @ self.reader @ self.reader.T
        return mean, weighted, (weighted * centred).sum(axis=1)

    def _edit(self, donors_for: Callable[[np.ndarray], np.ndarray], seed: int) -> Edit:
        rng = np.random.default_rng([seed, 1])

        def edit(states: np.ndarray, rows: np.ndarray) -> np.ndarray:
            anchors = self.nearest(states, rng)
            change = (self.states[donors_for(anchors)] - states) @ self.reader
            return (states + change * self.swapped[anchors, None]).astype(states.dtype)

        return edit
