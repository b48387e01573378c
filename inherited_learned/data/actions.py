"""Check the actions that users pass to `Episodes.from_arrays`, and their weights."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from inherited_learned.data.arrays import flatten
from inherited_learned.data.cells import is_missing, is_number
from inherited_learned.errors import InputError

UNSCORED = -1
_MOST_SLIPS = 4  # distinct fractions among actions that are taken for mistakes, and not for a continuous action


def _is_continuous(values: np.ndarray) -> bool:
    """Vectors, unless they are one-hot; and numbers with fractions, unless they are a few codes with a slip."""
    if values.dtype.kind not in "biuf" or np.isinf(values).any():
        return False
    if values.size != len(values):
        rows = values.reshape(len(values), -1)
        return not (np.isin(rows, (0, 1)).all() and (rows.sum(axis=1) <= 1).all())
    return len(np.unique(values[values % 1 > 0])) > _MOST_SLIPS


def coded_actions(
    actions: Sequence[ArrayLike], lengths: list[int], *, continuous: bool | None = None, is_weighted: bool = False
) -> tuple[np.ndarray, tuple[str, ...] | None]:
    """`(steps,)` codes, with the word for each if they were words; or `(steps, size)` amounts."""
    values = flatten("actions", actions, lengths)
    # A column of floats with negative whole numbers may be targets such as ±1, or codes with gaps.
    is_signed_column = values.ndim > 1 and values.dtype.kind == "f" and bool((values < 0).any())
    if continuous is None:
        continuous = _is_continuous(values) or (is_weighted and values.ndim > 1 and values.dtype.kind == "f")
    else:
        is_signed_column = False
    if continuous and (values.dtype.kind not in "biuf" or np.isinf(values).any()):
        raise InputError("Continuous actions must be finite numbers, with NaN where there is none.")
    if continuous:
        return values.reshape(len(values), -1).astype(np.float32), None
    if values.size != len(values) or values.dtype.kind not in "biufU":
        raise InputError(
            "actions must be a word or finite numbers at each step. "
            "For one-hot rows, pass their argmax, or else continuous=True."
        )
    values = values.ravel()

    def refuse(bad: np.ndarray, fix: str) -> InputError:
        row, offsets = int(np.argmax(bad)), np.cumsum([0, *lengths])
        episode = int(np.searchsorted(offsets, row, side="right")) - 1
        step = row - offsets[episode]
        return InputError(f"Episode {episode} has the action {values[row].item()!r} at step {step}. {fix}")

    if values.dtype.kind == "U":
        words, places = np.unique(values, return_inverse=True)
        given = np.array([not is_missing(word) or (word == "-" and "+" in words) for word in words.tolist()])
        numeric = np.array([is_number(word) for word in words.tolist()])
        if numeric.any():  # as text, 10 would be coded before 2
            raise refuse(numeric[places], "Pass numbers as numbers, not as text.")
        return np.where(given, np.cumsum(given) - 1, UNSCORED)[places], tuple(words[given].tolist())
    codes = np.where(values >= 0, values.astype(np.float64), UNSCORED)
    bad = (codes != np.round(codes)) | (codes >= 2**53)
    if bad.any():
        raise refuse(bad, "Actions must be one whole number a step, from 0 (negative or NaN where there is none).")
    as_amounts = "If they are amounts, pass continuous=True."
    if np.unique(values[values == values]).tolist() == [-1, 1]:
        fix = f"If it is a response, use 0 for it. {as_amounts}"
        warnings.warn(f"The actions are -1 and 1, and -1 is not scored. {fix}", stacklevel=3)
    elif is_signed_column:
        warnings.warn(
            f"The actions are read as classes, and the negative ones are not scored. {as_amounts}", stacklevel=3
        )
    return codes.astype(np.int64), None


def checked_weights(weights: Sequence[ArrayLike], actions: np.ndarray, lengths: list[int]) -> np.ndarray:
    """`(steps,)`, or `(steps, size)` for continuous actions. A class's weight counts where it is the action."""
    values = flatten("weights", weights, lengths)
    if values.dtype.kind not in "biuf" or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError("The weights must be finite numbers from 0. Use 0 where an action does not count.")
    values = values.reshape(len(values), -1).astype(np.float32)
    width, outputs = values.shape[1], actions.shape[1] if actions.ndim > 1 else int(actions.max()) + 1
    if width == 1:
        return values[:, 0]
    if width < outputs or (actions.ndim > 1 and width > outputs):
        raise InputError(f"There are {width} weights a step, and {outputs} outputs. Give one a step, or one for each.")
    return values if actions.ndim > 1 else values[np.arange(len(values)), actions]


def weighted_means(amounts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(size,): the best constant for `(steps, size)` amounts. One that has no weight may be NaN."""
    totals = (weights * np.nan_to_num(amounts)).sum(axis=0, dtype=np.float64)
    return totals / weights.sum(axis=0, dtype=np.float64).clip(min=1e-300)
