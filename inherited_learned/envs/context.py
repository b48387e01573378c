"""Context-dependent integration (Mante et al., 2013): report the sign of whichever noisy input the context names."""

from itertools import accumulate

import numpy as np

from inherited_learned.components.options import EpisodeCount, FromZero
from inherited_learned.data.episodes import Episodes
from inherited_learned.envs.scores import scored_by
from inherited_learned.envs.trials import by_trial, trials_of

# The first step of each period after the fixation, and the trial's length.
CONTEXT, STIMULUS, DELAY, DECISION, STEPS = accumulate((5, 17, 40, 5, 5))
_COHERENCES = (-0.4, -0.2, -0.1, 0.1, 0.2, 0.4)
_WEIGHT_AT_REST = 0.2


def worst_accuracy(outputs: np.ndarray, episodes: Episodes) -> float:
    """How often the decision has the right sign: in trials whose inputs agree, or conflict in either context.

    It is the least of these three shares, so ignoring the context gets at most a half.
    """
    decisions = by_trial(outputs, episodes)[:, DECISION:, 0].mean(axis=1)
    context, cued, ignored = (
        by_trial(episodes.labels[name], episodes)[:, -1] for name in ("context", "cued_coherence", "ignored_coherence")
    )
    is_right, conflicts = decisions * cued > 0, cued * ignored < 0
    kinds = ~conflicts, conflicts & (context == 0), conflicts & (context == 1)
    return min(float(is_right[kind].mean()) for kind in kinds if kind.any())


@scored_by(worst_accuracy)
def trials(episodes: EpisodeCount, rng: np.random.Generator, input_noise: FromZero = 0.3) -> Episodes:
    """The inputs are two coherences with noise of this SD at each step, and the context as a one-hot pair."""
    trial, time = np.arange(episodes), np.arange(STEPS)
    context, coherences = rng.integers(2, size=episodes), rng.choice(_COHERENCES, size=(episodes, 2))
    cued, ignored = coherences[trial, context], coherences[trial, 1 - context]
    inputs = np.zeros((episodes, STEPS, 4))
    noise = input_noise * rng.standard_normal((episodes, DELAY - STIMULUS, 2))
    inputs[:, STIMULUS:DELAY, :2] = coherences[:, None] + noise
    inputs[trial, CONTEXT:DECISION, 2 + context] = 1
    targets, weights = np.zeros((2, episodes, STEPS, 1))
    targets[:, DECISION:, 0] = np.sign(cued)[:, None]
    weights[:, :STIMULUS], weights[:, DECISION:] = _WEIGHT_AT_REST, 1

    def from_step(first: int, values: np.ndarray) -> np.ndarray:
        return np.where(time >= first, values[:, None], np.nan)

    # The coherences are scored once the stimulus is over, where the states hold only what has been kept of it.
    labels = {
        "context": from_step(CONTEXT, context),
        "cued_coherence": from_step(DELAY, cued),
        "ignored_coherence": from_step(DELAY, ignored),
        "answer": from_step(DELAY, cued > 0),
    }
    return trials_of(inputs, targets, weights, labels)
