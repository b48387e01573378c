"""The baselines that need no network: chance, the step number, the inputs, and a user's references."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from inherited_learned.analysis.baselines import clock_features
from inherited_learned.auditing.baselines.bag_of_words import BagOfWords
from inherited_learned.auditing.baselines.baseline import CHANCE, CLOCK, INPUT, RECENT, Cohort
from inherited_learned.auditing.baselines.inputs import Inputs
from inherited_learned.auditing.pooling import Averaging
from inherited_learned.networks.arrays import checked_states, flat, misfit
from inherited_learned.networks.network import Recorded


def feature_rungs(
    observed: Inputs, references: Mapping[str, Any], averaging: Averaging | None = None
) -> dict[str, Cohort]:
    """In the order of the ladder. The inputs are left out if they never vary. `averaging` is for pooled episodes."""
    episodes = observed.episodes
    rungs = {CHANCE: _rung(CHANCE, episodes.steps, lambda: None)}
    rungs |= _of_whole_episodes(observed, averaging) if averaging else _of_steps(observed)
    for name, value in references.items():
        if (features := flat(value, episodes, axes=2)) is None and (features := flat(value, episodes, axes=1)) is None:
            raise misfit(f"Reference {name!r}", value, episodes, ", features")
        checked = checked_states(features.reshape(episodes.steps, -1), episodes, f"The values of reference {name!r}")
        rungs[name] = replace(_rung(name, episodes.steps, partial(np.asarray, checked)), is_contrasted=True)
    return rungs


def _of_steps(observed: Inputs) -> dict[str, Cohort]:
    episodes, window = observed.episodes, observed.window
    rungs = {CLOCK: _rung(CLOCK, episodes.steps, lambda: clock_features(episodes.clock, episodes.clock))}
    if observed.varies or observed.initial is not None:
        rungs[INPUT] = input_rung(observed)
    if observed.varies and window > 1:
        rungs[RECENT] = _rung(RECENT, episodes.steps, partial(observed.features, window), observed.tokens(window))
    return rungs


def _of_whole_episodes(observed: Inputs, averaging: Averaging) -> dict[str, Cohort]:
    """The episode's length in place of the step number, and its bag of words or mean input in place of the input."""
    steps, lengths = observed.episodes.steps, observed.episodes.lengths
    rungs = {CLOCK: _rung(CLOCK, steps, lambda: clock_features(np.repeat(lengths, lengths), lengths))}
    if (tokens := observed.tokens(1)) is not None:
        rungs[INPUT] = replace(_rung(INPUT, steps, lambda: None), learner=BagOfWords.of(tokens, averaging))
    elif observed.varies and (features := observed.features(1)) is not None:
        rungs[INPUT] = _rung(INPUT, steps, partial(averaging, features))
    return rungs


def input_rung(observed: Inputs) -> Cohort:
    """The current input, with the episode's initial state."""
    return _rung(INPUT, observed.episodes.steps, partial(observed.features, 1), observed.tokens(1))


def _rung(name: str, steps: int, make: Callable[[], np.ndarray | None], tokens: np.ndarray | None = None) -> Cohort:
    def features() -> np.ndarray:
        made = make()
        return np.zeros((steps, 0), dtype=np.float32) if made is None else made

    return Cohort([Recorded(f"the rung {name!r}", features)], is_features=True, tokens=tokens)
