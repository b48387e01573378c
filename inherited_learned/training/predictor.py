"""Train a `Predictor` on some steps' labels, and stop early by others'."""

import copy
import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from inherited_learned.models.batch import Batcher
from inherited_learned.models.predictor import Predictor

_LEARNING_RATE, _WEIGHT_DECAY = 0.01, 0.3
_STEPS_A_BATCH, _FEWEST_EPISODES = 1000, 8
_STEPS_AT_ONCE = 2**16  # in a replay
_CHECK_EVERY, _PATIENCE = 25, 6  # updates, and checks with no gain after which the rate is cut
_WORTH_HAVING = 1e-3  # of the first loss
_CUTS = 2
_AVERAGED = 0.2  # of the updates so far: about how many the weights are averaged over


def fit_predictor(
    model: Predictor,
    batcher: Batcher,
    values: Tensor,
    fitted: np.ndarray,
    judged: np.ndarray,
    *,
    updates: int,
    rng: np.random.Generator,
) -> None:
    """Leave the model with the weights that do best at the steps `judged`. It learns only from the steps `fitted`.

    `values` is `(steps,)` classes, or `(steps, outputs)` numbers.
    """
    episodes = batcher.episodes
    is_fitted = torch.zeros(episodes.steps, dtype=torch.bool)
    is_fitted[fitted] = True
    learner = copy.deepcopy(model)  # the model itself follows it, as a moving average
    optimizer = torch.optim.AdamW(learner.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True)
    batches = _batches(np.unique(episodes.episode_index[fitted]), episodes.lengths, rng)

    def judged_loss() -> float:
        return float(_loss(outputs_at(model, batcher, judged), values[judged]))

    first = least = judged_loss()
    best, idle, cuts = copy.deepcopy(model.state_dict()), 0, 0
    for update in range(1, updates + 1):
        batch = batcher.batch(next(batches))
        counted = is_fitted[batch.rows]
        optimizer.zero_grad()
        _loss(learner(batch)[counted], values[batch.rows[counted]]).backward()
        nn.utils.clip_grad_norm_(learner.parameters(), 1.0)
        optimizer.step()
        for average, latest in zip(model.parameters(), learner.parameters(), strict=True):
            average.data.lerp_(latest.data, 1 / max(_AVERAGED * update, 1))
        # Few episodes can be learned by heart within a few updates, so the first checks come sooner.
        if update % (_CHECK_EVERY if update > 2 * _CHECK_EVERY else 5):
            continue
        loss = judged_loss()
        idle = 0 if loss < least - _WORTH_HAVING * first or update <= 2 * _CHECK_EVERY else idle + 1
        if loss < least:
            least, best = loss, copy.deepcopy(model.state_dict())
        if idle == _PATIENCE and cuts == _CUTS:
            break
        if idle == _PATIENCE:
            idle, cuts = 0, cuts + 1
            optimizer.param_groups[0]["lr"] /= 3
    model.load_state_dict(best)


@torch.no_grad()
def outputs_at(model: Predictor, batcher: Batcher, steps: np.ndarray) -> Tensor:
    """`(len(steps), outputs)`, from a replay of those steps' episodes."""
    episodes = batcher.episodes
    chosen = np.unique(episodes.episode_index[steps])
    place = torch.full((episodes.steps,), -1)
    place[steps] = torch.arange(len(steps))
    outputs = torch.empty(len(steps), model.out.out_features)
    parts = min(math.ceil(episodes.lengths[chosen].sum() / _STEPS_AT_ONCE), len(chosen))
    for some in np.array_split(chosen, parts):
        batch = batcher.batch(some)
        places = place[batch.rows]
        outputs[places[places >= 0]] = model(batch)[places >= 0]
    return outputs


def _batches(episodes: np.ndarray, lengths: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    size = max(round(_STEPS_A_BATCH / lengths[episodes].mean()), _FEWEST_EPISODES)
    while True:
        yield from np.array_split(rng.permutation(episodes), max(len(episodes) // size, 1))


def _loss(outputs: Tensor, values: Tensor) -> Tensor:
    if values.ndim == 1:
        return nn.functional.cross_entropy(outputs, values)
    return nn.functional.mse_loss(outputs, values)
