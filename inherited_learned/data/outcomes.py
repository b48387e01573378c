"""Read the columns of a choice table that are known only after the choice."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inherited_learned.data.cells import BLANK_WORDS
from inherited_learned.data.choice_checks import require_amounts
from inherited_learned.data.columns import Column, as_label, matches
from inherited_learned.errors import InputError

MOST_CATEGORIES = 64


class After(NamedTuple):
    """A column that is known only after the choice."""

    name: str
    values: tuple[str, ...]  # the categories that its codes stand for; empty if it holds amounts
    gaps: bool  # whether it is ever missing on a trial that has a response


def as_outcome(
    column: Column, responded: np.ndarray, rewards: np.ndarray, no_response: Sequence[str], *, categorical: bool
) -> tuple[After, np.ndarray]:
    """Amounts or the codes of categories, with NaN for a gap and on a missed trial."""
    words, numbers = list(column.words), column.numbers.copy()
    marked = matches(column, no_response) >= 0
    for word in np.flatnonzero(marked).tolist():
        if _means_no_response(column, word, marked, responded, rewards, categorical):
            words[word], numbers[word] = "", np.nan
    column = replace(column, words=words, numbers=numbers, typed=False)
    values = as_label(column, None)
    is_text = values.dtype.kind == "U"
    gaps = np.isin(np.char.lower(values), ["", *BLANK_WORDS]) if is_text else np.isnan(values)
    known, names = responded & ~gaps, list[str]()
    if not known.any():
        raise InputError(f"{column.name} is empty on every trial that has a response. Leave it out of env.after.")
    if is_text or categorical:
        kinds = categories_in(column, values[known])
        values, names = np.searchsorted(kinds, values), [str(kind) if is_text else f"{kind:.15g}" for kind in kinds]
    else:
        require_amounts(column, known)
    outcome = After(column.name, tuple(names), bool((responded & gaps).any()))
    return outcome, np.where(known, values, np.nan).astype(np.float32)


def categories_in(column: Column, values: np.ndarray) -> np.ndarray:
    """The distinct ones of a column's values, in order."""
    kinds = np.unique(values)
    if len(kinds) > MOST_CATEGORIES:
        raise InputError(
            f"{column.name} holds {len(kinds)} categories, and the limit is {MOST_CATEGORIES}. Write an amount as "
            "plain numbers, and leave it out of env.categorical."
        )
    return kinds


def _means_no_response(
    column: Column, word: int, marked: np.ndarray, responded: np.ndarray, rewards: np.ndarray, categorical: bool
) -> bool:
    """The choice's mark, such as 0 or -1, may be a true value in another column. Where that is open, it is refused."""
    mark, values = column.numbers[word], column.numbers[column.codes]
    others = np.unique(values[responded & ~marked[column.codes] & ~np.isnan(values)])
    if np.isnan(mark) or not (values[responded] == mark).any():
        return True
    if not len(others):
        return bool(np.isnan(values[responded]).any())  # a number among words
    if len(others) == 1:
        return False  # one of two values, as in a state of 0 or 1
    if categorical:
        return True
    if not others[0] < mark < others[-1] and mark != 0 and mark not in rewards[responded]:
        return True
    if not marked[column.codes[~responded]].all():
        return False  # missed trials show that the column does not use the mark
    raise column.error(
        int(np.argmax(responded & (values == mark))),
        f"{column.name} is {column.words[word]!r}, which may be an amount or the mark in env.no_response. Name the "
        "column in env.categorical, or leave the cells of missed responses empty and drop env.no_response.",
    )
