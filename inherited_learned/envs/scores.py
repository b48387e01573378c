"""A task's own score, which an environment's function carries with it."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])
TaskScore = Callable[[np.ndarray, Episodes], float]
CONVENTION = "A score is called as score(outputs, episodes), and returns one number."
_ATTRIBUTE = "_task_score"


def scored_by(score: TaskScore) -> Callable[[FunctionT], FunctionT]:
    """A decorator for an environment's function. Its runs report `val/score`, to which `train.stop_at` applies.

    Args:
        score: `score(outputs, episodes)` gives one number for the held-out episodes, and more is better. The outputs
            are `(steps, outputs)`: the amounts, or the probability of each action.

    Examples:
        >>> def right_sign(outputs, episodes):
        ...     last = episodes.offsets[1:] - 1
        ...     return np.mean(np.sign(outputs[last]) == np.sign(episodes.actions[last]))
        >>> @il.scored_by(right_sign)
        ... def trials(episodes, rng): ...
    """
    if not callable(score):
        raise InputError(f"scored_by was given a {type(score).__name__}. {CONVENTION}")

    def decorate(function: FunctionT) -> FunctionT:
        setattr(function, _ATTRIBUTE, score)
        return function

    return decorate


def score_of(function: Callable[..., Any]) -> TaskScore | None:
    """The score that an environment's function carries, if any."""
    return getattr(function, _ATTRIBUTE, None)
