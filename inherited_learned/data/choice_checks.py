"""Refuse the columns of a choice table that would be read without a fault, and yet not mean what their key says."""

from collections.abc import Mapping, Sequence

import numpy as np

from inherited_learned.data.columns import Column
from inherited_learned.data.episodes import Episodes, distinct_rows
from inherited_learned.data.gap_codes import refuse_gap_codes
from inherited_learned.errors import InputError

ACCURACY_FIX = (
    "env.correct names the better response on each trial, spelt as in env.choice, and not whether the choice was "
    "right. Name such a column, or leave the key out."
)
_CLEAR, _FEWEST_TRIALS = 4.0, 3  # a difference in standard errors, and the trials on each side of it


def refuse_copies(columns: Mapping[str, Column], names: Sequence[str], others: Sequence[str], problem: str) -> None:
    """By their cells, since a column answers to several spellings, and may have a copy. `problem` gets both names."""
    for name in names:
        for other in others:
            first, second = columns[name], columns[other]
            if first.words == second.words and np.array_equal(first.codes, second.codes):
                raise InputError(problem.format(name=name, other=other))


def require_amounts(column: Column, counted: np.ndarray) -> None:
    """On the `counted` trials, no number may be a code for a gap, or beyond what a network can take."""
    refuse_gap_codes(column, counted)
    present = np.unique(column.codes[counted])
    sizes = np.nan_to_num(np.abs(column.numbers[present]))
    if sizes.max(initial=0) > np.finfo(np.float32).max:
        raise column.refuse(present[sizes.argmax()], "which is too large. Rescale the column.")


def refuse_accuracy(name: str, episodes: Episodes) -> None:
    """With responses of 0 and 1, a column of right and wrong reads just like one of better responses.

    The contexts tell them apart, or else the rewards do.
    """
    answered = episodes.require_actions() >= 0
    labels = {key: values[answered] for key, values in episodes.labels.items()}
    choice, correct, reward = episodes.require_actions()[answered], labels["correct"], labels["reward"]
    if "context" in labels:
        situation = [episodes.episode_index[answered], labels["shown"], labels["session"], labels["context"]]
        counts = [_distinct(*situation, *more) for more in ([], [correct == choice], [correct])]
        if counts[0] == counts[1] < counts[2] and len(np.unique(choice)) == len(np.unique(correct)) == 2:
            raise InputError(f"{name} changes with the choice within one context, as accuracy does. {ACCURACY_FIX}")
    named = choice == correct
    # Choosing a response should pay more when it is named than when it is not, and more than choosing another.
    when_named = [_lead(reward[choice == k], named[choice == k]) for k in np.unique(choice)]
    over_others = [_lead(reward[correct == k], named[correct == k]) for k in np.unique(correct)]
    if min(when_named) < -_CLEAR and min(over_others) < _CLEAR / 2:
        raise InputError(f"A response pays less when {name} names it, so {name} may hold accuracy. {ACCURACY_FIX}")


def _distinct(*columns: np.ndarray) -> int:
    return len(distinct_rows(np.column_stack(columns))[0])


def _lead(values: np.ndarray, mask: np.ndarray) -> float:
    """Welch's t of the masked values against the rest, or 0 where there are too few."""
    sides = values[mask].astype(np.float64), values[~mask].astype(np.float64)
    if min(map(len, sides)) < _FEWEST_TRIALS or values.min() == values.max():
        return 0.0
    # A few equal rewards may be so by chance, so no side's variance is taken to be less than its share of the whole.
    error = np.sqrt(sum(max(side.var(ddof=1), values.var() / len(side)) / len(side) for side in sides))
    return float((sides[0].mean() - sides[1].mean()) / error)
