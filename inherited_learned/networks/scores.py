"""What a user's `score=` and `evaluate=` functions return, checked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from inherited_learned.data.arrays import as_array
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError
from inherited_learned.networks.network import Score

USERS_SCORE = "the score function's value"


@dataclass(frozen=True)
class Kept:
    """The score of outputs that have been summarised as each step's score, and then a sketch of the outputs."""

    words: str

    def __call__(self, outputs: np.ndarray, episodes: Episodes) -> np.ndarray:
        """(steps,)."""
        return outputs[:, 0]

    def compared(self, outputs: np.ndarray) -> np.ndarray:
        """The sketch, whose distances stand for those between the outputs."""
        return outputs[:, 1:]


def checked_score(score: Score, episodes: Episodes) -> Callable[[np.ndarray], np.ndarray]:
    """A function from outputs to `(steps,)` scores, or to one, which refuses any other result."""

    def values_of(outputs: np.ndarray) -> np.ndarray:
        values = as_array(score(outputs.copy(), episodes))
        values = values[:, 0] if values.shape == (episodes.steps, 1) else values
        if values.dtype.kind not in "biuf" or values.shape not in ((), (episodes.steps,)):
            raise InputError(
                f"score returned {values.dtype} of shape {values.shape} for outputs of shape {outputs.shape}. "
                f"Return one number for each of the {episodes.steps} steps, or one in all."
            )
        return values.astype(np.float64)

    return values_of


def checked_returns(returned: Any) -> np.ndarray:
    """`(episodes,)`, from what an `evaluate` returned."""
    fix = "Return a list with one number for each episode that was played."
    if isinstance(returned, tuple) and len(returned) == 2:  # such as a mean and an SD, or returns and lengths
        raise InputError(f"evaluate returned a pair. {fix}")
    scores = as_array(returned)
    scores = scores[:, 0] if scores.shape[1:] == (1,) else scores
    if scores.dtype.kind not in "biuf" or scores.ndim != 1 or not len(scores):
        raise InputError(f"evaluate returned a {type(returned).__name__} of shape {scores.shape}. {fix}")
    return scores.astype(np.float64)
