"""Replay held-out episodes with another episode's value of a label in their states.

With h the intact states, and s the shift that the label's code gives for the donor's value, there are two replays:

    at once:   h + s
    carried:   h + s + (I − R)(a − h) − d

where a is the state that the network arrives at, and R the code's `reader`. The first shows what the label does at its
own step, but wipes out whatever the network computes from it later. The second lets that through. Left at that, the
part of s which the network keeps would be added anew at every step, and pile up. So d, the part of (I − R)(a − h) that
the swap predicted in the first replay, is taken off.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inherited_learned.auditing.measures.lesions.outcomes import OpenLoop
from inherited_learned.auditing.measures.lesions.replays import HeldOut
from inherited_learned.auditing.measures.use.code import Code
from inherited_learned.auditing.measures.use.donors import donors_of
from inherited_learned.auditing.measures.use.effects import Behaviour, Effect, Moved, effects_of
from inherited_learned.auditing.measures.use.folds import Fitting

Replace = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from the states that arrive, and their places in the swap


def effects_in_replay(
    fitting: Fitting, outcome_of: Callable[[np.ndarray], OpenLoop], influence: float, tail: float
) -> list[Effect]:
    """Of each replay: at the steps that are swapped, and at all from an episode's first swap on.

    Args:
        fitting: the label.
        outcome_of: from a mask of the held-out steps to the network's behaviour there.
        influence: the share of the outputs' variance that this layer has any say in.
        tail: of each side of the intervals.
    """
    episodes, rng = fitting.episodes, np.random.default_rng(fitting.seed)
    behaviours, by_fold = [], []
    for place, code in enumerate(fitting.codes):
        held = fitting.held(place)
        outcome, rows = outcome_of(held), np.flatnonzero(held)
        pool = np.flatnonzero(fitting.steps & ~held)
        donors = donors_of(np.flatnonzero(fitting.steps & held), pool, fitting.context, episodes, rng)
        swap = Swap(code, outcome.replays, rows, fitting.steps[held], donors)
        behaviours.append(Behaviour.of(outcome, rows, fitting.context))
        by_fold.append(list(map(behaviours[-1].moved, swap.outputs(fitting.states[code.fitted.rows]))))

    counted = np.concatenate([each.rows for each in behaviours])
    variance = influence * np.concatenate([each.variance for each in behaviours])
    replays = [Moved(*map(np.concatenate, zip(*folds, strict=True))) for folds in zip(*by_fold, strict=False)]
    so_far = np.cumsum(fitting.steps)
    has_begun = so_far > (so_far - fitting.steps)[episodes.offsets[:-1]][episodes.episode_index]
    windows = [fitting.steps[counted], has_begun[counted]]
    effects = list(effects_of(replays, windows, variance, fitting.split.unit[counted], tail))
    if variance[(fitting.question.steps & ~fitting.steps)[counted]].sum() > variance.sum() / 2:
        doubt = "the outputs vary chiefly at steps that could not be swapped"
        return [each._replace(doubt_of_no=doubt) for each in effects]
    return effects


@dataclass(frozen=True, eq=False)
class Swap:
    """One label in one fold."""

    code: Code
    replays: HeldOut
    held: np.ndarray  # the held-out steps, as rows of all the audit's episodes
    swapped: np.ndarray  # a mask of those
    donors: np.ndarray  # for each step that is swapped

    def outputs(self, training_states: np.ndarray) -> Iterator[np.ndarray]:
        """Of each replay. A layer that carries nothing to its next step needs only the first."""
        rows, intact = self.held[self.swapped], self.replays.intact.states[self.swapped]
        changes = self.code.changes(rows, self.donors)
        wanted = intact + self.code.shifts(changes, rows)
        arrived = intact.copy()

        def at_once(states: np.ndarray, places: np.ndarray) -> np.ndarray:
            arrived[places] = states
            return wanted[places]

        yield self._replayed(at_once)
        episode = self.replays.episodes.episode_index[self.swapped]
        follows_a_swap = np.diff(episode, prepend=-1) == 0
        if not (self.replays.network.propagates and follows_a_swap.any() and np.isfinite(arrived).all()):
            return

        kept = np.eye(intact.shape[1], dtype=np.float32) - self.code.reader(training_states)
        changes *= follows_a_swap[:, None]
        piling = self.code.regressed((arrived - intact) @ kept, changes, rows)
        wanted -= piling.predict(changes, self.code.context.cells[rows])
        yield self._replayed(lambda states, places: wanted[places] + (states - intact[places]) @ kept)

    @cached_property
    def _places(self) -> np.ndarray:
        """Of each held-out step among those that are swapped."""
        return np.cumsum(self.swapped) - 1

    def _replayed(self, replaced: Replace) -> np.ndarray:
        def edit(states: np.ndarray, rows: np.ndarray) -> np.ndarray:
            now, edited = self.swapped[rows], states.copy()
            with np.errstate(over="ignore", invalid="ignore"):  # states that blow up are reported as such
                edited[now] = replaced(states[now], self._places[rows[now]])
            return edited

        outputs = self.replays.network.trace(self.replays.episodes, edit).outputs
        assert outputs is not None
        return outputs
