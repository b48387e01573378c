"""The score by which a lesion's harm is measured. More is better."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError
from inherited_learned.networks.network import Score
from inherited_learned.networks.scores import USERS_SCORE, Kept, checked_score

_LEAST_PROBABILITY = 1e-12


@dataclass(frozen=True, eq=False)
class Scoring:
    """A behavioural score, with its description for the report."""

    words: str
    of: Callable[[np.ndarray], np.ndarray]  # from outputs to `(steps,)`, NaN where unscored; or to one number


def scoring_for(intact: np.ndarray, episodes: Episodes, mask: np.ndarray, score: Score | None) -> Scoring:
    """The user's score; or else the fit to the actions, if the outputs can be those; or else their stability."""
    actions = episodes.actions
    if score is not None:
        words, function = score.words if isinstance(score, Kept) else USERS_SCORE, checked_score(score, episodes)
    elif actions is not None and actions.shape == intact.shape and np.nansum(_fit_to(actions)(intact)) > 0:
        words, function = "the agreement of the outputs with the continuous actions (R²)", _fit_to(actions)
    # An action or two may never be taken, but far more outputs than actions are something else.
    elif actions is not None and actions.ndim == 1 and actions.max() < max(intact.shape[1], 2) <= 2 * actions.max() + 2:
        words, function = _likelihood(intact, actions)
    else:
        words, function = "the agreement of the outputs with the intact network's (R²)", _fit_to(intact)
    values = function(intact)
    if not np.isfinite(values).any() or np.isinf(values).any():
        raise InputError("The intact network's score is infinite, or NaN throughout. Check its outputs and score=.")
    if values.ndim == 0:
        return Scoring(f"{words}, which is one number and so has no sampling error here", function)
    known = np.isfinite(values)
    # A mask may pick a delay in which there is no behaviour to score.
    scored = known & mask if (known & mask).any() else known
    return Scoring(words, lambda outputs: np.where(scored, function(outputs), np.nan))


def _fit_to(wanted: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A score for each step whose mean is R². It is NaN where `wanted` is."""
    known = wanted[np.isfinite(wanted).all(axis=1)]
    variance = float(known.var(axis=0, dtype=np.float64).sum()) if len(known) else 0.0
    return lambda outputs: 1 - ((outputs.astype(np.float64) - wanted) ** 2).sum(axis=1) / (variance or 1.0)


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
