"""The score by which a lesion's harm is measured. More is better."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from inherited_learned.auditing.arrays import as_array
from inherited_learned.auditing.subjects import Score
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError

_LEAST_PROBABILITY = 1e-12


@dataclass(frozen=True, eq=False)
class Measure:
    """A behavioural score, with its description for the report."""

    words: str
    of: Callable[[np.ndarray], np.ndarray]  # from outputs to `(steps,)`, NaN where unscored; or to one number


def measure_for(intact: np.ndarray, episodes: Episodes, mask: np.ndarray, score: Score | None) -> Measure:
    """The user's score; or else the likelihood of the actions, if the outputs can be that; or else their stability."""
    actions = episodes.actions
    if score is not None:
        words, function = "the score function's value", _checked(score, episodes)
    # An action or two may never be taken, but far more outputs than actions are something else.
    elif actions is not None and actions.max() < max(intact.shape[1], 2) <= 2 * actions.max() + 2:
        words, function = _likelihood(intact, actions)
    else:
        variance = float(intact.var(axis=0, dtype=np.float64).sum()) or 1.0
        words = "the agreement of the outputs with the intact network's (R²)"

        def function(outputs: np.ndarray) -> np.ndarray:
            return 1 - ((outputs.astype(np.float64) - intact) ** 2).sum(axis=1) / variance

    values = function(intact)
    if not np.isfinite(values).any() or np.isinf(values).any():
        raise InputError("The intact network's score is infinite, or NaN throughout. Check its outputs and score=.")
    if values.ndim == 0:
        return Measure(f"{words}, which is one number and so has no sampling error here", function)
    known = np.isfinite(values)
    # A mask may pick a delay in which there is no behaviour to score.
    scored = known & mask if (known & mask).any() else known
    return Measure(words, lambda outputs: np.where(scored, function(outputs), np.nan))


def _likelihood(intact: np.ndarray, actions: np.ndarray) -> tuple[str, Callable[[np.ndarray], np.ndarray]]:
    single = intact.shape[1] == 1
    bounded = bool(intact.min() >= 0 and intact.max() <= 1)
    probabilities = bounded and (single or np.allclose(intact.sum(axis=1), 1, atol=1e-3))

    def bits(outputs: np.ndarray) -> np.ndarray:
        outputs = outputs.astype(np.float64)
        if single:
            outputs = np.hstack([1 - outputs if probabilities else np.zeros_like(outputs), outputs])
        logs = np.log(outputs.clip(min=_LEAST_PROBABILITY)) if probabilities else log_softmax(outputs, axis=1)
        return np.where(actions >= 0, logs[np.arange(len(actions)), actions] / np.log(2), np.nan)

    read_as = "probabilities" if probabilities else "logits"
    return f"the log-likelihood of the actions in bits a step, with the outputs read as {read_as}", bits


def _checked(score: Score, episodes: Episodes) -> Callable[[np.ndarray], np.ndarray]:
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
