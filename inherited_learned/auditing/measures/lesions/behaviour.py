"""What a network's outputs mean, and the score by which harm to them is measured. More is better."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_softmax

from inherited_learned.data.actions import weighted_means
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError
from inherited_learned.networks.network import Score
from inherited_learned.networks.scores import USERS_SCORE, Kept, checked_score

OfOutputs = Callable[[np.ndarray], np.ndarray]
_LEAST_PROBABILITY = 1e-12


@dataclass(frozen=True, eq=False)
class Scoring:
    """What a network's outputs mean.

    Attributes:
        words: the behavioural score, for the report.
        of: from outputs to their `(steps,)` scores, NaN where there is none; or to one number.
        counted: a mask of the steps that count for behaviour, whatever the labels' mask.
        compared: from outputs to those whose distances matter, which for classes are probabilities.
        chooses: whether they are the probabilities of the episodes' discrete actions.
        tasks: each like `of`, for how well the task is done at all those steps; none if nothing says what it is.
        constants: outputs that need no network, of which the best is the one to beat.
    """

    words: str
    of: OfOutputs
    counted: np.ndarray
    compared: OfOutputs
    chooses: bool
    tasks: Sequence[OfOutputs]
    constants: Sequence[np.ndarray]


def scoring_for(intact: np.ndarray, episodes: Episodes, mask: np.ndarray, score: Score | None) -> Scoring:
    """The user's score; or else the fit to the actions, if the outputs can be those; or else their stability."""
    actions, compared, chooses, tasks = episodes.actions, _as_they_are, False, list[OfOutputs]()
    words, function = (
        "the agreement of the outputs with the intact network's (R²)",
        _fit_to(intact, np.isfinite(intact)),
    )
    constants = [np.nanmean(intact, axis=0)]
    if isinstance(score, Kept):
        compared = score.compared
    elif actions is not None and actions.shape == intact.shape:
        weights = episodes.action_weights()
        tasks = [_fit_to(actions, weights)]
        constants.append(weighted_means(actions, weights))
        if np.nansum(tasks[0](intact)) > 0:
            words, function = "the agreement of the outputs with the continuous actions (R²)", tasks[0]
    # An action or two may never be taken, but far more outputs than actions are something else.
    elif actions is not None and actions.ndim == 1 and actions.max() < max(intact.shape[1], 2) <= 2 * actions.max() + 2:
        choices = _Choices.of(intact, episodes)
        words, function, compared, chooses = choices.words, choices.bits, choices.probabilities, True
        tasks = [choices.bits, choices.hits]  # a network may be right, and yet far too sure
        constants.append(choices.commonest)
    if score is not None:
        words = score.words if isinstance(score, Kept) else USERS_SCORE
        function = checked_score(score, episodes)
        tasks = [function]

    values = function(intact)
    if not np.isfinite(values).any() or np.isinf(values).any():
        raise InputError("The intact network's score is infinite, or NaN throughout. Check its outputs and score=.")
    if values.ndim == 0:
        words = f"{words}, which is one number and so has no sampling error here"
        return Scoring(words, function, np.isfinite(intact).all(axis=1), compared, chooses, tasks, constants)
    known = np.isfinite(values)
    # A mask may pick a delay in which there is no behaviour to score.
    scored = known & mask if (known & mask).any() else known
    return Scoring(
        words, lambda outputs: np.where(scored, function(outputs), np.nan), known, compared, chooses, tasks, constants
    )


def _as_they_are(outputs: np.ndarray) -> np.ndarray:
    return outputs


def _fit_to(wanted: np.ndarray, weights: np.ndarray) -> OfOutputs:
    """A score for each step whose mean is R², by these weights. It is NaN where nothing counts."""
    weights = np.broadcast_to(weights, wanted.shape)
    counts, has_gaps = weights.any(axis=1), not weights.all()

    def errors(outputs: np.ndarray) -> np.ndarray:
        squares = weights * (outputs.astype(np.float64) - wanted) ** 2
        return (np.where(weights > 0, squares, 0) if has_gaps else squares).sum(axis=1)

    variance = float(errors(weighted_means(wanted, weights))[counts].mean()) if counts.any() else 0.0
    return lambda outputs: np.where(counts, 1 - errors(outputs) / (variance or 1.0), np.nan)


@dataclass(frozen=True, eq=False)
class _Choices:
    """Outputs that choose among discrete actions. A single output is for the second of two."""

    actions: np.ndarray
    weights: np.ndarray  # (steps,), with a mean of 1, and NaN where an action does not count
    outputs: int
    are_probabilities: bool  # or else logits

    @classmethod
    def of(cls, intact: np.ndarray, episodes: Episodes) -> Self:
        bounded = bool(intact.min() >= 0 and intact.max() <= 1)
        sum_to_one = intact.shape[1] == 1 or np.allclose(intact.sum(axis=1), 1, atol=1e-3)
        weights = episodes.action_weights().astype(np.float64)
        weights = np.where(weights > 0, weights * np.count_nonzero(weights) / (weights.sum() or 1), np.nan)
        return cls(episodes.require_actions(), weights, intact.shape[1], bounded and sum_to_one)

    @property
    def words(self) -> str:
        read_as = "probabilities" if self.are_probabilities else "logits"
        return f"the log-likelihood of the actions in bits a step, with the outputs read as {read_as}"

    @property
    def commonest(self) -> np.ndarray:
        """The outputs that give each action its frequency."""
        known = self.weights > 0
        counts = np.bincount(self.actions[known], self.weights[known], minlength=max(self.outputs, 2))
        shares = (counts / max(counts.sum(), 1)).clip(min=_LEAST_PROBABILITY)
        return (shares if self.are_probabilities else np.log(shares / shares[0]))[-self.outputs :]

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        return np.exp(self._logs(outputs))

    def bits(self, outputs: np.ndarray) -> np.ndarray:
        chosen = self._logs(outputs)[np.arange(len(self.actions)), self.actions]
        return self.weights * chosen / np.log(2)

    def hits(self, outputs: np.ndarray) -> np.ndarray:
        return self.weights * (self._logs(outputs).argmax(axis=1) == self.actions)

    def _logs(self, outputs: np.ndarray) -> np.ndarray:
        outputs = outputs.astype(np.float64)
        if self.outputs == 1:
            outputs = np.hstack([1 - outputs if self.are_probabilities else np.zeros_like(outputs), outputs])
        if self.are_probabilities:
            return np.log(outputs.clip(min=_LEAST_PROBABILITY))
        return log_softmax(outputs, axis=1)
