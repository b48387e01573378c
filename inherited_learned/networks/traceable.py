"""A user's own network, in any framework: an object with a method `trace(episodes, edit=None)`."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from inherited_learned.data.arrays import as_array
from inherited_learned.data.episodes import Edit, Episodes
from inherited_learned.errors import InputError
from inherited_learned.models.seeding import seeded
from inherited_learned.networks.network import Network, Played, Score, trial_episodes
from inherited_learned.networks.scores import checked_returns

_CONTRACT = (
    "trace(episodes, edit=None) returns (states, outputs): arrays with one row for each of episodes.steps, or None for "
    "the outputs."
)
_EDIT = "At every step, call states = edit(states, rows) with those states' flat step numbers, and go on from that."


def is_traceable(model: Any) -> bool:
    """Whether it is a network with a `trace` method. Arrays have one too, for the sum of their diagonal."""
    trace = getattr(model, "trace", None)
    if hasattr(model, "forward"):  # a module may have that name for something else, such as an eligibility trace
        return inspect.ismethod(trace) and list(inspect.signature(trace).parameters)[:1] == ["episodes"]
    return callable(trace) and not isinstance(model, type) and not hasattr(model, "shape")


@dataclass(frozen=True, eq=False)
class Lesioned:
    """What `evaluate` is given for such a network. Play with its `trace`, or call its `edit` in a loop of your own."""

    network: Any
    edit: Edit

    def trace(self, episodes: Episodes) -> Any:
        """The network's own `trace`, with the lesion."""
        return self.network.trace(episodes, edit=self.edit)


class Traceable(Network):
    """Its results are checked. The global generators are seeded for each call, so noise drawn from them repeats."""

    def __init__(
        self,
        model: Any,
        words: str,
        episodes: Episodes,
        seed: int,
        score: Score | None = None,
        evaluate: Callable[[Any], Any] | None = None,
    ) -> None:
        if not is_traceable(model):
            raise InputError(f"{words.capitalize()} is a {type(model).__name__}, with no trace method. {_CONTRACT}")
        self.words, self.score, self.can_play = words, score, evaluate is not None
        self._model, self._seed, self._evaluate = model, seed, evaluate
        self._examples = trial_episodes(episodes)

    def trace(self, episodes: Episodes, edit: Edit | None = None) -> Played:
        """With an edit, the states are those that it gave, whichever the user's method returns."""
        if edit is None:
            return self._checked(episodes)
        edited: list[tuple[np.ndarray, np.ndarray]] = []

        def recording(states: Any, rows: Any) -> np.ndarray:
            states, rows = as_array(states), as_array(rows)
            if states.ndim != 2 or rows.shape != states.shape[:1] or rows.dtype.kind not in "iu":
                raise InputError(f"trace called edit with states {states.shape} and rows {rows.shape}. {_EDIT}")
            edited.append((np.array(rows), np.array(edit(states, rows))))
            return edited[-1][1].copy()

        played = self._checked(episodes, edit=recording)
        rows = np.concatenate([np.zeros(0, dtype=int), *(rows for rows, _ in edited)])
        if not np.array_equal(np.sort(rows), np.arange(episodes.steps)):
            raise InputError(f"trace did not give edit each of the {episodes.steps} steps once. {_EDIT}")
        return played._replace(states=np.concatenate([states for _, states in edited])[np.argsort(rows)])

    def play(self, edit: Edit | None) -> np.ndarray:
        """By the user's `evaluate`."""
        calls = 0

        def counting(states: Any, rows: Any = None) -> np.ndarray:
            nonlocal calls
            calls += 1
            states = as_array(states)
            flat = states.reshape(-1, states.shape[-1])
            return states if edit is None else edit(flat, np.full(len(flat), -1)).reshape(states.shape)

        assert self._evaluate is not None
        with seeded(self._seed):
            returned = self._evaluate(Lesioned(self._model, counting))
        if not calls:
            raise InputError("evaluate never used the trace or the edit of its argument, so no lesion could act.")
        return checked_returns(returned)

    def model(self) -> Any:
        """As it was given."""
        return self._model

    @cached_property
    def is_noisy(self) -> bool:
        """Whether its states change with the seed of the global generators, or from one call to the next."""
        other = copy.copy(self)
        other._seed += 1
        first, second = self.states(self._examples), other.states(self._examples)
        return not np.allclose(first, second, rtol=1e-4, atol=1e-6 * np.nan_to_num(abs(first)).max(), equal_nan=True)

    @cached_property
    def response(self) -> tuple[bool, bool]:
        """Whether an edit reaches the outputs, and whether later steps. Refuses a `trace` that misuses it."""
        parameters = inspect.signature(self._model.trace).parameters
        if "edit" not in parameters and all(each.kind != each.VAR_KEYWORD for each in parameters.values()):
            return False, False
        arrived: list[np.ndarray] = []

        def pushed(size: float) -> tuple[np.ndarray | None, np.ndarray]:
            def push(states: np.ndarray, rows: np.ndarray) -> np.ndarray:
                arrived.append(states.flatten())
                return states + (size * np.sin(np.arange(1, states.shape[1] + 1))).astype(states.dtype)

            arrived.clear()
            return self.trace(self._examples, push).outputs, np.concatenate(arrived)

        intact, seen = self.trace(self._examples).states, self.trace(self._examples, lambda states, _: states).states
        if not np.isfinite(intact).all():  # which is refused later, with the episode's number
            return False, False
        repeats = np.allclose(intact, self.trace(self._examples).states, rtol=1e-4, atol=1e-6 * abs(intact).max())
        if intact.shape != seen.shape or (repeats and not np.allclose(intact, seen, atol=1e-4 * abs(intact).max())):
            raise InputError(f"trace gives edit other states than those that it returns for these rows. {_EDIT}")
        size, still = float(intact.std()) or 1.0, pushed(0.0)
        # A saturated output, such as a confident softmax, may need a hard push, and from one side.
        moved = [pushed(times * size) for times in (1, -10, 10, -1000, 1000)]
        reaches = still[0] is not None and any(not np.allclose(still[0], np.asarray(each[0])) for each in moved)
        return reaches, not np.allclose(still[1], moved[0][1])

    def _checked(self, episodes: Episodes, **edit: Edit) -> Played:
        with seeded(self._seed):
            returned = self._model.trace(episodes, **edit)
        if not (isinstance(returned, tuple | list) and len(returned) == 2):
            raise InputError(f"The trace of {self.words} returned a {type(returned).__name__}. {_CONTRACT}")
        states = np.array(as_array(returned[0]))
        outputs = None if returned[1] is None else np.array(as_array(returned[1]))
        if outputs is not None and outputs.ndim == 1:
            outputs = outputs[:, None]
        for name, array in (("states", states), ("outputs", outputs)):
            if array is not None and (array.ndim != 2 or len(array) != episodes.steps):
                raise InputError(
                    f"The trace of {self.words} gave {name} of shape {array.shape} for {episodes.steps} steps. "
                    f"{_CONTRACT}"
                )
        return Played(states, outputs)
