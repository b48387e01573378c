"""A user's labels as the built-in statistics need them: conditions, bins and positions. A missing step is −1 or NaN."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inherited_learned.analysis.tuning import quantile_bins
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError, suggest

_MOST_CONDITIONS = 64
_FEWEST_GROUPS = 4  # to hold out groups and not episodes


@dataclass(frozen=True, eq=False)
class Conditions:
    """The combinations of some labels' values that occur."""

    of_step: np.ndarray  # (steps,)
    table: np.ndarray  # (conditions, labels): the rank of each label's value

    def as_labels(self) -> dict[str, np.ndarray]:
        """Each step's condition, and how many there are, so that a part of the episodes can tell if it lacks one."""
        return {"condition": self.of_step, "conditions": np.full(len(self.of_step), len(self.table))}


def columns_of(episodes: Episodes, name: str) -> tuple[np.ndarray, np.ndarray]:
    """A label as `(steps, columns)`, and a mask of the steps at which it is known."""
    if name not in episodes.labels:
        hint = suggest(str(name), episodes.labels) if episodes.labels else "Pass labels= when you build them."
        raise InputError(f"These episodes have no label {name!r}. {hint}")
    values = episodes.labels[name].reshape(episodes.steps, -1)
    values = values if values.dtype.kind in "biuf" else values.astype(str)
    known = (values != "" if values.dtype.kind == "U" else np.isfinite(values)).all(axis=1)
    if not known.any() or (values[known] == values[known][0]).all():
        raise InputError(f"Label {name!r} does not vary over the steps that are used.")
    return values, known


def numbers_of(episodes: Episodes, name: str) -> np.ndarray:
    """A label as `(steps, columns)` of floats, with NaN in every column of a step at which it is not known."""
    values, known = columns_of(episodes, name)
    if values.dtype.kind == "U":
        raise InputError(f"Label {name!r} holds text, where numbers are needed.")
    return np.where(known[:, None], values, np.nan)


def conditions_of(episodes: Episodes, names: Sequence[str]) -> Conditions:
    """Each condition must occur in two episodes or groups, since one is held out."""
    columns, masks = zip(*(columns_of(episodes, name) for name in names), strict=True)
    known = np.all(masks, axis=0)
    table, codes = np.unique(np.column_stack([_ranks(each[known]) for each in columns]), axis=0, return_inverse=True)
    if not 3 <= len(table) <= _MOST_CONDITIONS:
        raise InputError(
            f"The values of {', '.join(map(repr, names))} make {len(table):,} conditions, where 3 to "
            f"{_MOST_CONDITIONS} are needed. Name labels that hold classes."
        )
    owners = np.unique(np.column_stack([codes, _owners(episodes)[known]]), axis=0)[:, 0]
    if (rare := np.bincount(owners) < 2).any():
        step = np.flatnonzero(known)[np.argmax(rare[codes])]
        words = ", ".join(f"{name}={each[step].squeeze()}" for name, each in zip(names, columns, strict=True))
        raise InputError(f"The condition {words} occurs in only one episode or group. Mask it, or give more of them.")
    return Conditions(_placed(codes, known), table)


def known_conditions(episodes: Episodes) -> tuple[np.ndarray, np.ndarray]:
    """From episodes that have `Conditions.as_labels`: a mask of the steps with a condition, and their conditions."""
    known = episodes.labels["condition"] >= 0
    condition = episodes.labels["condition"][known]
    if len(np.unique(condition)) < episodes.labels["conditions"][0]:
        raise InputError("A condition is too rare to occur there.")
    return known, condition


def two_folds(episodes: Episodes) -> np.ndarray:
    """(steps,) of 0 and 1: whole groups or episodes, dealt so that both folds have every condition."""
    owner, condition, count = _owners(episodes), episodes.labels["condition"], episodes.labels["conditions"][0]
    has = np.zeros((owner.max() + 1, count + 1), dtype=bool)
    has[owner, condition] = True
    has = has[:, :count]  # the last column was that of the missing steps
    # Sorted by their rarest condition, and then dealt in turn.
    rarest = np.where(has, has.sum(axis=0) * count + np.arange(count), np.inf).min(axis=1)
    fold = np.argsort(np.lexsort((np.random.default_rng(0).random(len(has)), rarest))) % 2
    if not (has[fold == 0].any(axis=0) & has[fold == 1].any(axis=0)).all():
        raise InputError("A condition occurs in too few episodes to both fit and test a classifier.")
    return fold[owner]


def halves(episodes: Episodes, known: np.ndarray) -> np.ndarray:
    """0 or 1 at each of the `known` steps: whole groups or episodes, dealt at random."""
    names, owner = np.unique(_owners(episodes)[known], return_inverse=True)
    if len(names) < 2:
        raise InputError("It needs two episodes, to fit on one and test on the other.")
    return np.random.default_rng(0).permutation(len(names))[owner] % 2


def bins_of(episodes: Episodes, name: str, bins: int, *, equal_counts: bool) -> np.ndarray:
    """(steps,): text and single whole numbers are classes. Other numbers go into `bins` bins along each column."""
    values, known = columns_of(episodes, name)
    values = values[known]
    if values.dtype.kind != "U":
        values = values.astype(np.float64)
        whole = values.shape[1] == 1 and not (values % 1).any()
        # Whole numbers that seldom repeat are a measurement, such as pixels along a track.
        if not (whole and len(np.unique(values)) <= max(bins, np.sqrt(len(values)))):
            binned = quantile_bins if equal_counts else _even_bins
            values = np.column_stack([binned(column, bins) for column in values.T])
    return _placed(_ranks(values), known)


def _even_bins(values: np.ndarray, bins: int) -> np.ndarray:
    return np.digitize(values, np.linspace(values.min(), values.max(), bins + 1)[1:-1])


def _owners(episodes: Episodes) -> np.ndarray:
    """(steps,): what is held out whole."""
    if episodes.groups is not None:
        names, group = np.unique(episodes.groups, return_inverse=True)
        if len(names) >= _FEWEST_GROUPS:
            return group[episodes.episode_index]
    return episodes.episode_index


def _ranks(rows: np.ndarray) -> np.ndarray:
    return np.unique(rows, axis=0, return_inverse=True)[1].ravel()


def _placed(codes: np.ndarray, known: np.ndarray) -> np.ndarray:
    placed = np.full(len(known), -1)
    placed[known] = codes
    return placed
