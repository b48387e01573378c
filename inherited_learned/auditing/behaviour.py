"""The score by which a lesion's harm is measured. More is better."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax
from torch import from_numpy, nn

from inherited_learned.auditing.arrays import as_array
from inherited_learned.auditing.subjects import Score
from inherited_learned.data.episodes import Episodes
from inherited_learned.data.observations import is_tokens
from inherited_learned.errors import InputError

_LEAST_PROBABILITY = 1e-12
_WIDEST_OUTPUTS, _OUTPUTS_SAMPLED = 1024, 256
_FEWEST_WORDS = 16  # in a vocabulary; fewer outputs may match its size by chance
_USERS = "the score function's value"


@dataclass(frozen=True, eq=False)
class Measure:
    """A behavioural score, with its description for the report."""

    words: str
    of: Callable[[np.ndarray], np.ndarray]  # from outputs to `(steps,)`, NaN where unscored; or to one number


@dataclass(frozen=True, eq=False)
class Summary:
    """What is kept of one batch's outputs, where those of all the steps would be too many to hold."""

    keep: Callable[[np.ndarray, Episodes], np.ndarray]  # gives `(steps, columns)`
    score: "Kept | None"  # None if what is kept is some of the outputs

    def __call__(self, outputs: np.ndarray, episodes: Episodes) -> np.ndarray:
        """From the `(steps, outputs)` of some whole episodes."""
        return self.keep(outputs, episodes)


@dataclass(frozen=True)
class Kept:
    """The score of outputs that have been summarised as each step's score."""

    words: str

    def __call__(self, outputs: np.ndarray, episodes: Episodes) -> np.ndarray:
        """(steps,)."""
        return outputs[:, 0]


def summary_for(model: nn.Module, episodes: Episodes, width: int, score: Score | None, causal: bool) -> Summary | None:
    """For `width` outputs a step: None if they are few and not a language model's. `causal` is of those outputs."""
    actions, wide = episodes.actions, width > _WIDEST_OUTPUTS
    if score is not None:
        return Summary(lambda outputs, some: _each_step(score, outputs, some), Kept(_USERS)) if wide else None
    if wide and actions is not None and actions.ndim == 1 and actions.max() < width:
        words = "the log-likelihood of the actions in bits a step, with the outputs read as logits"
        return Summary(lambda outputs, some: _bits(outputs, some.require_actions()), Kept(words))
    vocabularies = {part.num_embeddings for part in model.modules() if isinstance(part, nn.Embedding)}
    if is_tokens(episodes.observations) and actions is None and causal and episodes.lengths.max() > 1:  # noqa: SIM102
        if width in vocabularies and width > max(episodes.observations.max(), _FEWEST_WORDS):
            words = "the log-likelihood of the next token in bits, with the outputs read as logits"
            return Summary(lambda outputs, some: _bits(outputs, _next_tokens(some)), Kept(words))
    columns = np.sort(np.random.default_rng(0).permutation(width)[:_OUTPUTS_SAMPLED])
    return Summary(lambda outputs, _: outputs[:, columns], None) if wide else None


def measure_for(intact: np.ndarray, episodes: Episodes, mask: np.ndarray, score: Score | None) -> Measure:
    """The user's score; or else the fit to the actions, if the outputs can be those; or else their stability."""
    actions = episodes.actions
    if score is not None:
        words, function = score.words if isinstance(score, Kept) else _USERS, _checked(score, episodes)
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
        return Measure(f"{words}, which is one number and so has no sampling error here", function)
    known = np.isfinite(values)
    # A mask may pick a delay in which there is no behaviour to score.
    scored = known & mask if (known & mask).any() else known
    return Measure(words, lambda outputs: np.where(scored, function(outputs), np.nan))


def _fit_to(wanted: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A score for each step whose mean is R². It is NaN where `wanted` is."""
    known = wanted[np.isfinite(wanted).all(axis=1)]
    variance = float(known.var(axis=0, dtype=np.float64).sum()) if len(known) else 0.0
    return lambda outputs: 1 - ((outputs.astype(np.float64) - wanted) ** 2).sum(axis=1) / (variance or 1.0)


def _next_tokens(episodes: Episodes) -> np.ndarray:
    following = np.roll(episodes.observations, -1)
    following[episodes.offsets[1:] - 1] = -1
    return following


def _bits(logits: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """(steps, 1): the log-likelihood of the wanted classes, or NaN where that is negative."""
    logs = logits[np.arange(len(wanted)), wanted] - from_numpy(logits).logsumexp(dim=1).numpy()
    return np.where(wanted >= 0, logs / np.log(2), np.nan)[:, None]


def _each_step(score: Score, outputs: np.ndarray, episodes: Episodes) -> np.ndarray:
    values = _checked(score, episodes)(outputs)
    if values.ndim == 0:
        raise InputError(
            f"The model has {outputs.shape[1]:,} outputs a step, too many to hold, so score gets a few episodes at a "
            "time. Return one value a step, and not one in all."
        )
    return values[:, None]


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
