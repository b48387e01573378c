"""Every statistic of one network: on all the episodes, on halves of them, and under its shuffle."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from inherited_learned.auditing.copying import copy_of
from inherited_learned.auditing.evidence import FEWEST_UNITS, effective_units
from inherited_learned.auditing.splits import Split, deal
from inherited_learned.auditing.statistics.statistic import Network, Statistic
from inherited_learned.data.arrays import as_array
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError, describe
from inherited_learned.models.seeding import seeded

SHUFFLES = 39  # so that a value outside their range has a two-sided p of 0.05


class Measurement(NamedTuple):
    """One statistic of one network. Whatever failed is NaN, and `failure` is the first cause."""

    value: float = math.nan
    halves: np.ndarray = np.zeros((0, 2))  # (splits, 2); none if there are too few episodes
    shuffled: np.ndarray = np.zeros(0)
    units: float = 0.0  # Kish's count of the episodes, or groups, by their steps
    failure: str = ""


Measurements = Mapping[str, Measurement]  # of one network, by statistic


def measure_statistics(
    statistics: Mapping[str, Statistic],
    states: np.ndarray,
    episodes: Episodes,
    split: Split,
    mask: np.ndarray | None,
    seed: int,
    *,
    network: Network | None = None,
    shuffled: bool = True,
) -> dict[str, Measurement]:
    """Calls with one seed use the same halves and shuffles, so that networks can be compared half by half.

    states: `(steps, units)`, as the network gave them: not centred or scaled.
    network: for the statistics that need one.
    shuffled: whether to run the shuffles too. A report uses those of one trained and one untrained network.
    """
    found = {}
    for name, statistic in statistics.items():
        try:
            rows, seen = statistic.view(episodes, mask)
            if statistic.needs_network and network is None:
                raise InputError("It needs the network itself, and only its states were given.")
            subject = network if statistic.needs_network else states[rows]
            owner = np.unique(split.unit[rows][seen.offsets[:-1]], return_inverse=True)[1]
            found[name] = _measure(statistic, subject, seen, owner, seed, shuffled)
        except Exception as error:
            found[name] = Measurement(failure=describe(error))
    return found


def _measure(
    statistic: Statistic, subject: Any, episodes: Episodes, owner: np.ndarray, seed: int, shuffled: bool
) -> Measurement:
    """`owner` numbers each episode's unit of sampling. A failure on all the episodes is raised."""
    everything, failures = np.arange(len(episodes)), list[str]()

    def on(chosen: np.ndarray, draw: int, shuffle: Callable[..., np.ndarray] | None = None) -> float:
        # Copies, so that a function which works in place spoils nothing.
        part, given = episodes.select(chosen), _part_of(subject, episodes, chosen)
        if shuffle:
            given = shuffle(given, part, np.random.default_rng([seed, draw]))
        with seeded(seed + draw):  # a function that draws random numbers gets the same ones for every network
            return _number(statistic.function(given, part))

    def tried(compute: Callable[[], float]) -> float:
        try:
            return compute()
        except Exception as error:
            failures.append(describe(error))
            return math.nan

    value, halves = on(everything, 0), []
    for number in range(statistic.splits if owner.max() + 1 >= FEWEST_UNITS else 0):
        side = deal(owner, 2, seed * statistic.splits + number)
        halves += [tried(partial(on, everything[side == half], 1 + 2 * number + half)) for half in (0, 1)]
    draws = range(SHUFFLES if shuffled and statistic.shuffle and not statistic.needs_network else 0)
    nulls = [tried(partial(on, everything, draw, statistic.shuffle)) for draw in draws]
    units = effective_units(np.bincount(owner, episodes.lengths))
    return Measurement(value, np.reshape(halves, (-1, 2)), np.array(nulls), units, next(iter(failures), ""))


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
