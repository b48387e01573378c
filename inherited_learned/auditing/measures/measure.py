"""What is asked of one network, and the network as a measure is given it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from inherited_learned.auditing.baselines.baseline import STAGES, Cohort
from inherited_learned.auditing.cache import Cache
from inherited_learned.auditing.splits.split import Split
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import describe
from inherited_learned.networks.arrays import NotFinite, for_probes
from inherited_learned.networks.network import Network

Readings = Mapping[str, Mapping[str, Sequence[Any]]]  # by measure and then by rung: one for each network


@dataclass(eq=False)
class Traced:
    """One network on the audit's episodes.

    Attributes:
        baseline: its rung of the ladder, such as `trained`, `untrained`, `start`, `input` or a baseline's name.
        number: its place among the networks of that rung.
        episodes: those of the audit.
    """

    baseline: str
    number: int
    episodes: Episodes
    cohort: Cohort
    cache: Cache
    screened_split: Callable[[], Split]
    averaging: Callable[[np.ndarray], np.ndarray] | None = None
    _states: np.ndarray | None = None

    @property
    def states(self) -> np.ndarray:
        """`(steps, units)`, as the network gave them, or their means with `pool="mean"`. Do not change them."""
        return self.load()

    @property
    def split(self) -> Split:
        """What to hold out and resample. It is the same for every network, and is screened for copies and drift."""
        return self.screened_split()

    @property
    def is_features(self) -> bool:
        """Whether it has no network behind it, as the inputs have none. Chance, and tokens, have no units either."""
        return self.cohort.is_features

    @property
    def is_compared(self) -> bool:
        """Whether it is a trained network, a twin, a start, or a network of a further baseline."""
        is_further = self.cohort.is_contrasted or self.cohort.is_altered
        return self.baseline in STAGES or (is_further and not self.is_features)

    @property
    def network(self) -> Network:
        """Which can be run again, unless only its states were given."""
        return self.cohort.networks[self.number]

    def features(self) -> np.ndarray:
        """The states as a probe reads them, in float32."""
        return for_probes(self.states)

    def failure(self) -> str:
        """Why an altered twin cannot be run, as when its states overflow; or empty. It must cost the audit no more."""
        if not self.cohort.is_altered or self.cache.readings_of(self.network):
            return ""
        try:
            self.load()
        except NotFinite:
            return f"the states of {self.network.words} overflow, or are NaN"
        except Exception as error:
            return f"{self.network.words} cannot be run ({describe(error).rstrip('.')})"
        return ""

    def load(self) -> np.ndarray:
        """Run the network now, unless the cache has its states, and hold on to those."""
        if self._states is None:
            states = self.cache.states(self.network, self.episodes)
            self._states = self.averaging(states) if self.averaging and states.size else states.view()
            self._states.flags.writeable = False
        return self._states


class Measure:
    """A number that can be read from any network, with its sampling variance. Subclass it, and define `read`.

    Pass it to an audit, as in `measures={"name": measure}`. The audit reads the trained network and each baseline, and
    puts their contrasts in `report.measures["name"]`.

    Attributes:
        smallest_effect: the least difference that matters, in the measure's units; or None for 5% of its size.
        in_threads: whether several networks may be read at once.

    Examples:
        >>> class Activity(il.Measure):
        ...     def read(self, traced):
        ...         return il.Reading.of_ratio(abs(traced.states).mean(axis=1), 1, traced.split.unit)
        >>> report = il.audit(model, episodes, untrained=Network, labels=[], measures={"activity": Activity()})
        >>> len(report.measures["activity"].twins)
        8
    """

    smallest_effect: float | None = None
    in_threads = False

    def applies_to(self, traced: Traced) -> bool:
        """Whether to read it. By default, every network is read, and no rung of features such as the inputs."""
        return traced.is_compared

    def read(self, traced: Traced) -> Any:
        """A `Reading` of this network."""
        raise NotImplementedError
