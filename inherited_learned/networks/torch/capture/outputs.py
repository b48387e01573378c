"""What is kept of a model's outputs, where they are too many to hold, as a language model's are."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from torch import from_numpy, nn

from inherited_learned.data.episodes import Episodes
from inherited_learned.data.observations import is_tokens
from inherited_learned.errors import InputError
from inherited_learned.networks.network import Score
from inherited_learned.networks.scores import USERS_SCORE, Kept, checked_score

_WIDEST_OUTPUTS, _OUTPUTS_SAMPLED, _SKETCHED = 1024, 256, 64
_FEWEST_WORDS = 16  # in a vocabulary; fewer outputs may match its size by chance


@dataclass(frozen=True, eq=False)
class Summary:
    """What is kept of one batch's outputs, where those of all the steps would be too many to hold."""

    keep: Callable[[np.ndarray, Episodes], np.ndarray]  # gives `(steps, columns)`
    score: Kept | None  # None if what is kept is some of the outputs

    def __call__(self, outputs: np.ndarray, episodes: Episodes) -> np.ndarray:
        """From the `(steps, outputs)` of some whole episodes."""
        return self.keep(outputs, episodes)


def summary_for(model: nn.Module, episodes: Episodes, width: int, score: Score | None, causal: bool) -> Summary | None:
    """For `width` outputs a step: None if they are few and not a language model's. `causal` is of those outputs."""
    actions, wide = episodes.actions, width > _WIDEST_OUTPUTS
    if score is not None:
        return Summary(lambda outputs, some: _each_step(score, outputs, some), Kept(USERS_SCORE)) if wide else None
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


def _next_tokens(episodes: Episodes) -> np.ndarray:
    following = np.roll(episodes.observations, -1)
    following[episodes.offsets[1:] - 1] = -1
    return following


def _bits(logits: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The log-likelihood of the wanted classes, or NaN where that is negative; and a sketch of the probabilities."""
    tensor = from_numpy(logits)
    totals = tensor.logsumexp(dim=1)
    logs = logits[np.arange(len(wanted)), wanted] - totals.numpy()
    sketch = _sketch((tensor - totals[:, None]).exp_().numpy())
    return np.column_stack([np.where(wanted >= 0, logs / np.log(2), np.nan), sketch])


def _sketch(outputs: np.ndarray) -> np.ndarray:
    """A few random sums of the outputs, which keep their squared distances on average."""
    return outputs @ _signs(outputs.shape[1])


@lru_cache(maxsize=1)
def _signs(outputs: int) -> np.ndarray:
    return np.random.default_rng(0).choice([-1, 1], (outputs, _SKETCHED)).astype(np.float32) / _SKETCHED**0.5


def _each_step(score: Score, outputs: np.ndarray, episodes: Episodes) -> np.ndarray:
    values = checked_score(score, episodes)(outputs)
    if values.ndim == 0:
        raise InputError(
            f"The model has {outputs.shape[1]:,} outputs a step, too many to hold, so score gets a few episodes at a "
            "time. Return one value a step, and not one in all."
        )
    return np.column_stack([values, _sketch(outputs)])
