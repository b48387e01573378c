"""A swap that changes nothing shows that a label is unused only if it removed the label, and left it no way round."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from inherited_learned.analysis.patterns import whitener
from inherited_learned.analysis.subspaces import principal_components
from inherited_learned.auditing.measures.lesions.replays import HeldOut
from inherited_learned.auditing.measures.use.code import Code, Seen
from inherited_learned.auditing.measures.use.context import TIME
from inherited_learned.auditing.measures.use.effects import Behaviour
from inherited_learned.data.episodes import Episodes
from inherited_learned.networks.network import trial_episodes

_COMPONENTS, _RIDGE, _BINS, _ROWS_PROBED = 12, 0.01, 8, 4000
_NOISE = 0.2  # of the leading component's SD: nearly every network mixes its inputs faintly
_LAGS = np.concatenate([np.arange(16), np.geomspace(16, 4096, 17).round().astype(int)])
_WIDEST_OUTPUTS = 8
_CLEARLY = 5.0  # standard errors


def share_held(seen: Seen) -> float:
    """How much of the label the states hold beyond its context, from 0 to 1, on steps that the code never saw.

    Each axis's share of the label adds to a ratio of signal to noise.
    """
    variances = np.square(seen.states).sum(axis=0)
    explained = (seen.own_part * seen.states).sum(axis=0)
    ratio = max(float((explained[variances > 0] / variances[variances > 0]).sum()), 0.0)
    return ratio / (1 + ratio)


class Remains(NamedTuple):
    """What is left of a label in the states, once its code is taken out."""

    share: float  # of the label, that a nonlinear probe finds
    products: np.ndarray  # (rows, features), whitened: of the label with the leading components of what is left


def remains_of(code: Code, held_out: Seen, states: np.ndarray) -> Remains:
    """From all the audit's `states`. The probe reads noisy components and their products, through any link."""

    def without_the_code(seen: Seen) -> np.ndarray:
        return code.context.centred(states[seen.rows] - seen.own_part @ code.axes.T, seen.rows, TIME)

    rng = np.random.default_rng(0)
    some = rng.permutation(len(code.fitted.rows))[:_ROWS_PROBED]
    fitted = Seen(*(each[some] for each in code.fitted))
    fitting, testing = without_the_code(fitted), without_the_code(held_out)
    space = principal_components(fitting)
    variances = space.variances[:_COMPONENTS]
    first, second = np.triu_indices(len(variances))
    noise = _NOISE * np.sqrt(variances.max(initial=0))
    sd = np.sqrt(variances + noise**2)

    def features(rest: np.ndarray) -> np.ndarray:
        scores = ((space.scores(rest, _COMPONENTS) + noise * rng.standard_normal((len(rest), len(sd)))) / sd).astype(
            np.float32
        )
        found = np.hstack([scores, scores[:, first] * scores[:, second]])
        return found - found.mean(axis=0)

    design, tested, label = features(fitting), features(testing), held_out.label
    gram = design.T @ design + _RIDGE * len(design) * np.eye(design.shape[1])
    predicted = tested @ np.linalg.solve(gram, design.T @ fitted.label)
    share = sum(map(_explained_by_rank, predicted.T, label.T)) / max(np.square(label).sum(), 1e-12)
    columns = held_out.features[:, code.kinds[0]][:, -_COMPONENTS:]
    products = (columns[:, :, None] * tested[:, None, : len(sd)]).reshape(len(label), -1)
    return Remains(float(share), products @ whitener(products, _RIDGE))


def outputs_follow(
    features: np.ndarray, rows: np.ndarray, behaviour: Behaviour, episodes: Episodes, least: float, *, later: bool
) -> bool:
    """Whether whitened features of some steps explain a variance of `least` in the intact outputs, then or `later`."""
    outputs, owner = behaviour.unexplained, episodes.episode_index
    if outputs.shape[1] > _WIDEST_OUTPUTS:
        outputs = outputs @ principal_components(outputs).axes[:, :_WIDEST_OUTPUTS]
    if not outputs.size:
        return False
    for lag in _LAGS[episodes.lengths.max() > _LAGS] if later else [0]:
        places = np.searchsorted(behaviour.rows, rows + lag).clip(max=len(outputs) - 1)
        then = behaviour.rows[places]
        paired = (then == rows + lag) & (owner[then] == owner[rows])
        if paired.any() and _vary_together(features[paired], outputs[places[paired]], owner[then[paired]], least):
            return True
    return False


def repeats_itself(replays: HeldOut) -> bool:
    """Whether the same episodes give the same outputs again. Other noise would pass for the effect of a swap."""
    few = trial_episodes(replays.episodes)
    first, second = (replays.network.trace(few).outputs for _ in range(2))
    return not _differ(first, second)


def remembers_elsewhere(replays: HeldOut) -> bool:
    """Whether earlier inputs still matter when these states are held at their mean, as through an LSTM's cell."""
    few, rng = trial_episodes(replays.episodes), np.random.default_rng(0)
    same = (few.clock % 3 == 2) | (np.diff(few.episode_index, append=-1) != 0)
    others = replays.episodes.observations[rng.integers(replays.episodes.steps, size=few.steps)]
    others[same] = few.observations[same]

    def held_still(episodes: Episodes) -> tuple[np.ndarray, np.ndarray | None]:
        arrived = np.zeros((episodes.steps, len(replays.space.mean)))

        def edit(states: np.ndarray, rows: np.ndarray) -> np.ndarray:
            arrived[rows] = states
            return np.broadcast_to(replays.space.mean, states.shape).astype(states.dtype)

        outputs = replays.network.trace(episodes, edit).outputs
        return arrived[same], None if outputs is None else outputs[same]

    return any(map(_differ, held_still(few), held_still(replace(few, observations=others))))


def _explained_by_rank(predicted: np.ndarray, wanted: np.ndarray) -> float:
    """The sum of squares between the bins of the prediction."""
    bins = np.searchsorted(np.quantile(predicted, np.arange(1, _BINS) / _BINS), predicted)
    return float((np.bincount(bins, wanted) ** 2 / np.bincount(bins).clip(min=1)).sum())


def _vary_together(features: np.ndarray, outputs: np.ndarray, owner: np.ndarray, least: float) -> bool:
    """By the products of different episodes' covariances, whose mean is 0 if the two are unrelated."""
    owners = np.unique(owner, return_inverse=True)[1] % 256  # which bounds the work
    members = csr_array((np.ones(len(owner)), (owners, np.arange(len(owner)))))
    by_episode = np.hstack([members @ (features * output[:, None]) for output in outputs.T]) / len(owner)
    products = by_episode @ by_episode.T
    np.fill_diagonal(products, 0)
    return bool(products.sum() > max(least, _CLEARLY * np.sqrt(2 * np.square(products).sum())))


def _differ(first: np.ndarray | None, second: np.ndarray | None) -> bool:
    if first is None or second is None:
        return False
    return not np.allclose(first, second, rtol=0, atol=1e-3 * np.nanstd(first) + 1e-12, equal_nan=True)
