"""How far a swap moved the outputs, as a multiple of their variance between episodes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from inherited_learned.auditing.contrast import FEWEST_UNITS, Estimate, Reading, sampling_of, t_interval
from inherited_learned.auditing.measures.lesions.outcomes import OpenLoop
from inherited_learned.auditing.measures.use.context import POOLED, TIME, Context

_LEAST_BETWEEN = 0.01  # of the outputs' whole variance: the unit of an effect, where they vary with little but time


class Moved(NamedTuple):
    """One replay, at each step that counts for behaviour."""

    distance: np.ndarray  # squared, from the intact outputs
    undone: np.ndarray  # how far they went back on what the context leaves unexplained in the intact ones
    score: np.ndarray  # its change; NaN if there is only one score in all


@dataclass(frozen=True, eq=False)
class Behaviour:
    """The intact outputs of one fold, at the steps that count."""

    outcome: OpenLoop
    rows: np.ndarray  # those steps, among all the audit's
    outputs: np.ndarray
    unexplained: np.ndarray  # less what the context explains
    variance: np.ndarray  # (rows,): the squared distance from the mean at that time

    @classmethod
    def of(cls, outcome: OpenLoop, held: np.ndarray, context: Context) -> Self:
        """`held` are the fold's steps."""
        rows, outputs = held[outcome.scoring.counted], outcome.compared(outcome.replays.outputs())
        between, whole = (np.square(context.centred(outputs, rows, each)).sum(axis=1) for each in (TIME, POOLED))
        variance = between + max(_LEAST_BETWEEN * whole.mean() - between.mean(), 0)
        return cls(outcome, rows, outputs, context.beyond(outputs, rows), variance)

    def moved(self, outputs: np.ndarray) -> Moved:
        """From the outputs of a replay."""
        with np.errstate(over="ignore", invalid="ignore"):
            change = self.outcome.compared(outputs) - self.outputs
            scores = self.outcome.scoring.of(outputs) - self.outcome.intact
            score = scores[self.outcome.scoring.counted] if scores.ndim else np.full(len(change), np.nan)
            return Moved(np.square(change).sum(axis=1), -(change * self.unexplained).sum(axis=1), score)


class Effect(NamedTuple):
    """Of one replay, over one set of steps."""

    size: Estimate
    is_borne_out: bool  # whether the intact outputs go with the label in the way that the swap says
    score_change: Estimate
    doubt_of_no: str = ""  # why a small effect would show nothing
    doubt_of_yes: str = ""  # and why a large one would


def effects_of(
    replays: Sequence[Moved], windows: Sequence[np.ndarray], variance: np.ndarray, units: np.ndarray, tail: float
) -> Iterator[Effect]:
    """Of each replay in each window, which is a mask. `variance` and `units` have a value for each step too."""
    if not variance.any():
        return
    for moved in replays:
        scored = np.isfinite(moved.score)
        score_change = mean_over(moved.score[scored], units[scored], tail)
        for window in filter(np.any, windows):
            # Outputs that hardly vary in the window would make much of any change.
            among = window if variance[window].mean() > variance.mean() else np.ones_like(window)
            size = Estimate(float(moved.distance[window].mean() / variance[among].mean()))
            undone = mean_over(moved.undone[window], units[window], tail)
            if not np.isnan(undone.low):
                size = mean_over(moved.distance * window / window.mean(), units, tail, variance * among / among.mean())
            yield Effect(size.clipped(0, np.inf), undone.low > 0, score_change)


def mean_over(values: np.ndarray, units: np.ndarray, tail: float, wholes: np.ndarray | float = 1.0) -> Estimate:
    """The mean of `values` over that of `wholes`, with an interval if the steps lie in enough episodes or groups."""
    if not len(values):
        return Estimate(np.nan)
    reading = Reading.of_ratio(values, wholes, units)
    if reading.freedom + 1 < FEWEST_UNITS:
        return Estimate(reading.value)
    return t_interval(reading.value, [sampling_of([reading])], tail)
