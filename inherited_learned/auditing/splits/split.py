"""Which steps are held out together, and when."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from inherited_learned.auditing.cache import digest_of
from inherited_learned.auditing.options import Options
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError

_TIME_BINS = 24
_MOST_IN_ONE = 0.8  # of a probe's training steps: with more in one unit, too few are left to choose a penalty on
_INNER_BLOCKS = 10


@dataclass(frozen=True, eq=False)
class Split:
    """Each step's unit, fold and bin of time. A unit is held out whole, and is what the bootstrap draws.

    Attributes:
        name: of the unit: `episode`, `group` or `block`.
        unit: `(steps,)`, numbered from 0.
        fold: `(steps,)`, when the step is held out; −1 for never.
        time: `(steps,)`, the bin of the step number.
        episode: `(steps,)`.
        doubt: why no verdict on this split can be trusted, and what would settle that; or empty.
        notes: what a report must say of it.
    """

    name: str
    unit: np.ndarray
    fold: np.ndarray
    time: np.ndarray
    episode: np.ndarray
    doubt: str = ""
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, episodes: Episodes, options: Options) -> Self:
        """By group if there are groups, and into the options' folds or their one held-out part."""
        name = options.split_by or ("episode" if episodes.groups is None else "group")
        if name == "group" and episodes.groups is None:
            raise InputError("These episodes have no groups: pass groups= when you build them, or split_by='episode'.")
        owners = np.arange(len(episodes)) if name == "episode" else np.asarray(episodes.groups)
        names, unit = np.unique(owners, return_inverse=True)
        if len(names) < 2:
            fix = "Pass split_by='episode'." if len(episodes) > 1 else "Cut a long recording up with .chunked(length)."
            raise InputError(f"There is only one {name}, so none can be held out. {fix}")
        if options.held_out is None:
            fold = deal(unit, options.folds, options.seed)
        else:
            held = np.asarray(options.held_out)
            if held.shape != (len(episodes),) or held.dtype != bool or held.all() or not held.any():
                raise InputError(f"held_out needs True or False for each of {len(episodes)} episodes, some of each.")
            if np.isin(unit[held], unit[~held]).any():
                raise InputError("held_out cuts through a group. Hold out whole groups, or pass split_by='episode'.")
            fold = held - 1
        index, clock = episodes.episode_index, options.time.steps(episodes)
        return cls(name, unit[index], fold[index], time_bins(clock - clock.min(), _TIME_BINS), index)

    @property
    def units(self) -> int:
        """How many there are."""
        return int(self.unit.max()) + 1

    @property
    def bins(self) -> int:
        """How many bins of time there are."""
        return int(self.time.max()) + 1

    @cached_property
    def cell(self) -> np.ndarray:
        """(steps,): a number for each pair of a bin of time and a unit that occurs."""
        return np.unique(self.time * self.units + self.unit, return_inverse=True)[1]

    @cached_property
    def digest(self) -> str:
        """Of all that a measure sees of it."""
        return digest_of(self.unit, self.fold, self.time, self.episode)

    def doubted(self, doubt: str = "", *notes: str) -> Self:
        """With this doubt, unless it has one already, and with these further notes."""
        return replace(self, doubt=self.doubt or doubt, notes=(*self.notes, *filter(None, notes)))

    def inner_units(self, steps: np.ndarray) -> np.ndarray:
        """What a probe that is trained on these steps holds out in turn, to choose its penalty.

        Those are the units, unless nearly all the steps lie in one, as with a single animal. Its episodes then stand
        in, or stretches of its one episode.
        """
        for owner in (self.unit[steps], self.episode[steps]):
            if np.bincount(owner).max() <= _MOST_IN_ONE * len(steps):
                return owner
        return np.arange(len(steps)) * _INNER_BLOCKS // len(steps)

    def merged(self, owner: np.ndarray, name: str, options: Options) -> Self:
        """With larger units: `owner` gives the new unit of each old one. A held-out part that was given stays."""
        unit = np.unique(owner, return_inverse=True)[1][self.unit]
        fold = deal(unit, options.folds, options.seed) if options.held_out is None else self.fold
        return replace(self, name=name, unit=unit, fold=fold)

    def folds(self, scored: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """The training steps and the held-out steps of each fold that has both."""
        pairs = [(scored & (self.fold != fold), scored & (self.fold == fold)) for fold in range(self.fold.max() + 1)]
        return [(np.flatnonzero(train), np.flatnonzero(test)) for train, test in pairs if train.any() and test.any()]

    def tested(self, scored: np.ndarray) -> np.ndarray:
        """The steps that are held out in some fold."""
        return np.concatenate([np.zeros(0, dtype=int), *(test for _, test in self.folds(scored))])


def time_bins(clock: np.ndarray, most: int) -> np.ndarray:
    """Each step's bin: its own step number if those are few enough, and otherwise one of about equal size."""
    if clock.max() < most:
        return clock
    edges = np.unique(np.quantile(clock, np.linspace(0, 1, most, endpoint=False), method="lower"))
    return np.searchsorted(edges, clock, side="right") - 1


def deal(unit: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """A random fold for each unit, as evenly as can be, in the shape of `unit`."""
    return (np.random.default_rng(seed).permutation(unit.max() + 1) % folds)[unit]
