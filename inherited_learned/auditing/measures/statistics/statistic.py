"""What a statistic is, and the check of a user's `statistics=`."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from inherited_learned.auditing.measures.statistics.shuffles import Shuffle, shuffled_steps
from inherited_learned.auditing.targets import mask_of
from inherited_learned.data.episodes import Episodes, offsets_of
from inherited_learned.errors import InputError
from inherited_learned.networks.arrays import flat, misfit

UNMASKED_CLOCK = "unmasked_clock"  # a label with each step's number in its episode, where a mask has left steps out


class Network(NamedTuple):
    """A network, and how the audit runs it. One of our own policies needs only the first field.

    Attributes:
        model: the module.
        layer: as in `audit`.
        forward: as in `audit`.
        initial_state: one row for each episode.
    """

    model: Any
    layer: str | None = None
    forward: Callable[..., Any] | None = None
    initial_state: np.ndarray | None = None


class AgainstRecordings:
    """The function of a statistic that lines the states up with recordings, and finds its own sampling variance."""

    def comparison(self, episodes: Episodes, mask: np.ndarray) -> Any:
        """The recordings made ready for these steps, or else refused."""
        raise NotImplementedError

    def value(self, states: np.ndarray, episodes: Episodes, mask: np.ndarray) -> float:
        """For one network."""
        raise NotImplementedError

    def __call__(self, states: np.ndarray, episodes: Episodes) -> float:
        """At all the steps."""
        return self.value(states, episodes, np.ones(episodes.steps, dtype=bool))


@dataclass(frozen=True, eq=False)
class Statistic:
    """One number from a network's states, and how to judge a difference in it.

    Pass it to an audit in `statistics=`, or call it with `(states, episodes)` for its value alone.

    Attributes:
        function: `function(states, episodes)`, with flat `(steps, units)` states. Or another `Statistic`, to amend it.
        smallest_effect: the least difference that matters, in the statistic's units; by default 5% of its size.
        mask: the steps to use, as booleans or a label's name, in place of the audit's mask.
        arrays: further per-step arrays, which the function finds among `episodes.labels`.
        prepare: `prepare(episodes)` gives the episodes that the function gets. It may refuse them with an `InputError`.
        shuffle: `shuffle(states, episodes, rng)` gives states under the usual null. None skips that test.
        splits: how often the episodes are dealt into two halves, to measure the sampling error.
        needs_network: the function gets a `Network` in place of the states, with whole episodes and no shuffle.

    Examples:
        >>> activity = il.Statistic(lambda states, episodes: abs(states).mean(), smallest_effect=0.02)
        >>> report = il.audit(model, episodes, untrained=Network, labels=["east"], statistics={"activity": activity})
        >>> report.statistics["activity"].verdict in ("higher", "lower", "same", "inconclusive")
        True
    """

    function: Callable[..., Any]
    smallest_effect: float | None = None
    _: KW_ONLY
    mask: Any = None
    arrays: Mapping[str, Any] | None = field(default=None, repr=False)
    prepare: Callable[[Episodes], Episodes] | None = None
    shuffle: Shuffle | None = shuffled_steps
    splits: int = 16
    needs_network: bool = False

    def __post_init__(self) -> None:
        if isinstance(inner := _built(self.function), Statistic):
            for each in fields(self):
                if each.name == "function" or getattr(self, each.name) is each.default:
                    object.__setattr__(self, each.name, getattr(inner, each.name))
        _require_two_arguments(self.function)
        effect = self.smallest_effect
        if effect is not None and not (isinstance(effect, Real) and 0 <= float(effect) < math.inf):
            raise InputError(f"smallest_effect must be a number from 0, in the statistic's own units, not {effect!r}.")
        if not isinstance(self.splits, int) or self.splits < 2:
            raise InputError(f"splits must be a whole number, 2 or more, not {self.splits!r}.")

    def __call__(self, states: Any, episodes: Episodes) -> float:
        """Its value for one network's states, in any layout that `audit_states` takes; or for a `Network`."""
        rows, seen = self.view(episodes, None)
        if self.needs_network:
            return float(self.function(states if isinstance(states, Network) else Network(states), seen))
        if (found := flat(states, episodes, axes=2)) is None:
            raise misfit("states", states, episodes, ", units")
        if isinstance(self.function, AgainstRecordings):
            return self.function.value(found, episodes, self.steps(episodes, None))
        return float(self.function(found[rows], seen))

    def steps(self, episodes: Episodes, mask: np.ndarray | None) -> np.ndarray:
        """(steps,) mask of those that it reads. `mask` is the audit's."""
        return mask_of(None if self.needs_network else mask if self.mask is None else self.mask, episodes)

    def view(self, episodes: Episodes, mask: np.ndarray | None) -> tuple[np.ndarray, Episodes]:
        """The rows that it reads, and the episodes that its function gets. `mask` is the audit's."""
        labels = dict(episodes.labels)
        for name, values in (self.arrays or {}).items():
            found = flat(values, episodes, axes=2)
            if found is None and (found := flat(values, episodes, axes=1)) is None:
                raise misfit(f"The array {name!r}", values, episodes, ", ...")
            labels[name] = found
        rows = np.flatnonzero(self.steps(episodes, mask))
        if not len(rows):
            raise InputError("Its mask leaves no step.")
        if len(rows) < episodes.steps:
            labels[UNMASKED_CLOCK] = episodes.clock
        seen = _only(replace(episodes, labels=labels), rows)
        return rows, self.prepare(seen) if self.prepare else seen


def checked_statistics(
    given: Any, episodes: Episodes | None = None, mask: np.ndarray | None = None
) -> dict[str, Statistic]:
    """A user's `statistics=`, by name. Given the episodes, it also refuses one that needs labels which they lack."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f'statistics must be a dict such as {{"name": function}}, not a {type(given).__name__}.')
    checked = {}
    for name, each in given.items():
        if not (isinstance(name, str) and name.strip()):
            raise InputError(f"A statistic's name must be text, not {name!r}.")
        try:
            checked[name] = each if isinstance(each, Statistic) else Statistic(each)
            if episodes is not None and isinstance(function := checked[name].function, AgainstRecordings):
                function.comparison(episodes, checked[name].steps(episodes, mask))
            elif episodes is not None:
                checked[name].view(episodes, mask)
        except InputError as error:
            raise InputError(f"Statistic {name!r}: {error}") from None
    return checked


def _only(episodes: Episodes, rows: np.ndarray) -> Episodes:
    """A copy with just these steps, and without the episodes that have none of them."""
    kept, lengths = np.unique(episodes.episode_index[rows], return_counts=True)
    steps = replace(episodes, offsets=np.arange(episodes.steps + 1), groups=None, initial_state=None).select(rows)
    groups = None if episodes.groups is None else episodes.groups[kept]
    initial = None if episodes.initial_state is None else episodes.initial_state[kept]
    return replace(steps, offsets=offsets_of(lengths), groups=groups, initial_state=initial)


def _signature(function: Any) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):  # compiled functions may have none
        return None


def _built(function: Any) -> Any:
    """A function that makes a statistic, such as `participation_ratio`, may be given without its brackets."""
    signature = _signature(function)
    if signature is None or signature.return_annotation is not Statistic:
        return function
    if needed := [name for name, each in signature.parameters.items() if each.default is each.empty]:
        name = getattr(function, "__name__", "function")
        raise InputError(f"{name} makes a statistic, so call it first: {name}({', '.join(needed)}).")
    return function()


def _require_two_arguments(function: Any) -> None:
    if not callable(function):
        raise InputError(f"It must be a function of (states, episodes), not a {type(function).__name__}.")
    if signature := _signature(function):
        try:
            signature.bind("states", "episodes")
        except TypeError:
            raise InputError(f"Its function must take (states, episodes), and it takes {signature}.") from None
