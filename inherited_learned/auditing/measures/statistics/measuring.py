"""A statistic as a measure: on all the episodes, on halves of them for its sampling variance, and under its shuffle."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from inherited_learned.auditing.baselines.baseline import TRAINED
from inherited_learned.auditing.contrast import FEWEST_EFFECTIVE_UNITS, FEWEST_UNITS, Reading, effective_units
from inherited_learned.auditing.measures.compare import Measurement, failed
from inherited_learned.auditing.measures.measure import Measure, Traced
from inherited_learned.auditing.measures.statistics.shuffles import Shuffle
from inherited_learned.auditing.measures.statistics.statistic import Network, Statistic
from inherited_learned.auditing.splits.split import deal
from inherited_learned.data.arrays import as_array
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError, UserCodeError, describe
from inherited_learned.models.seeding import seeded
from inherited_learned.networks.torch.copying import copy_of

SHUFFLES = 39  # so that a value outside their range has a two-sided p of 0.05

Draw = tuple[np.ndarray, int, Shuffle | None]  # some episodes, a number for the random generators, and any shuffle


@dataclass(frozen=True, eq=False)
class _Values:
    """Of a statistic in some draws. One that failed is NaN, and `failure` is the first cause."""

    values: np.ndarray
    failure: str


class StatisticMeasure(Measure):
    """Its reading is a `Measurement`. Every network gets the same halves, so that they can be compared half by half."""

    def __init__(self, statistic: Statistic, mask: np.ndarray | None, seed: int, reference: str) -> None:
        """The first trained network is also shuffled, and so is the first of the baseline `reference`."""
        self.statistic, self.smallest_effect = statistic, statistic.smallest_effect
        self._mask, self._seed, self._shuffled = mask, seed, ((TRAINED, 0), (reference, 0))

    def read(self, traced: Traced) -> Measurement:
        """A statistic that fails says why, and costs no other its verdict."""
        try:
            return self._measured(traced)
        except UserCodeError:
            raise
        except Exception as error:
            return failed(describe(error))

    def _measured(self, traced: Traced) -> Measurement:
        statistic, seed = self.statistic, self._seed
        traced.load()
        rows, episodes = statistic.view(traced.episodes, self._mask)
        subject = _network_of(traced) if statistic.needs_network else traced.states[rows]
        owner = np.unique(traced.split.unit[rows][episodes.offsets[:-1]], return_inverse=True)[1]
        everything, units = np.arange(len(episodes)), effective_units(np.bincount(owner, episodes.lengths))

        def on(chosen: np.ndarray, draw: int, shuffle: Shuffle | None) -> float:
            # Copies, so that a function which works in place spoils nothing.
            part, given = episodes.select(chosen), _part_of(subject, episodes, chosen)
            if shuffle:
                given = shuffle(given, part, np.random.default_rng([seed, draw]))
            with seeded(seed + draw):  # a function that draws random numbers gets the same ones for every network
                return _number(statistic.function(given, part))

        def in_each(kind: str, draws: Sequence[Draw]) -> _Values:
            """Networks with the same states, such as a start that is also a twin, share these."""
            if statistic.needs_network or not draws:
                return _tried(on, draws)
            known, key = traced.cache.readings_of_states(traced.network), (statistic, kind, traced.split.digest)
            if key not in known:
                known[key] = _tried(on, draws)
            return known[key]

        value = on(everything, 0, None)
        halves: list[Draw] = []
        if owner.max() + 1 >= FEWEST_UNITS and units >= FEWEST_EFFECTIVE_UNITS:
            for number in range(statistic.splits):
                side = deal(owner, 2, seed * statistic.splits + number)
                halves += [(everything[side == half], 1 + 2 * number + half, None) for half in (0, 1)]
        shuffles: list[Draw] = []
        if statistic.shuffle and not statistic.needs_network and (traced.baseline, traced.number) in self._shuffled:
            shuffles = [(everything, draw, statistic.shuffle) for draw in range(SHUFFLES)]
        on_halves, nulls = in_each("halves", halves), in_each("shuffles", shuffles)
        pairs = on_halves.values.reshape(-1, 2)
        # Two disjoint halves are independent, have the same bias, and have twice the variance of the whole.
        deviations = (pairs[:, 1] - pairs[:, 0]) / 2
        freedom = 1 / (1 / len(pairs) + 1 / (units - 1)) if halves else 0.0
        return Measurement(Reading(value, deviations, freedom), pairs.mean(axis=1), nulls.values, on_halves.failure)


def _tried(on: Callable[..., float], draws: Sequence[Draw]) -> _Values:
    values, failures = [], []
    for draw in draws:
        try:
            values.append(on(*draw))
        except Exception as error:
            values.append(math.nan)
            failures.append(describe(error))
    return _Values(np.array(values), next(iter(failures), ""))


def _network_of(traced: Traced) -> Network:
    if (call := traced.network.call()) is None:
        raise InputError("It needs a PyTorch network, and not only its states.")
    return Network(*call)


def _part_of(subject: np.ndarray | Network, episodes: Episodes, chosen: np.ndarray) -> Any:
    if not isinstance(subject, Network):
        return subject[episodes.rows_of(chosen)]
    initial = None if subject.initial_state is None else subject.initial_state[chosen]
    return subject._replace(model=copy_of(subject.model), initial_state=initial)


def _number(result: Any) -> float:
    array = as_array(result)
    if array.dtype.kind not in "biuf":
        raise InputError(f"It gave a {type(result).__name__}, where one real number is needed.")
    if array.size != 1:
        raise InputError(f"It gave {array.size} numbers, where one is needed.")
    if not math.isfinite(value := float(array.item())):
        raise InputError(f"It gave {'NaN' if math.isnan(value) else 'an infinite value'}.")
    return value
