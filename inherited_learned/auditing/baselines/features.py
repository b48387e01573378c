"""The baselines that need no network: chance, the step number, the inputs, and a user's references."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from inherited_learned.analysis.baselines import clock_features
from inherited_learned.auditing.baselines.baseline import CHANCE, CLOCK, INPUT, RECENT, Cohort
from inherited_learned.auditing.baselines.inputs import Inputs
from inherited_learned.networks.arrays import checked_states, flat, misfit
from inherited_learned.networks.network import Recorded


def feature_rungs(observed: Inputs, references: Mapping[str, Any]) -> dict[str, Cohort]:
    """In the order of the ladder. The inputs are left out if they never vary."""
    episodes = observed.episodes
    rungs = {
        CHANCE: _rung(CHANCE, episodes.steps, lambda: None),
        CLOCK: _rung(CLOCK, episodes.steps, lambda: clock_features(episodes.clock, episodes.clock)),
    }
    if observed.varies or observed.initial is not None:
        rungs[INPUT] = input_rung(observed)
    if observed.varies and observed.window > 1:
        window = observed.window
        rungs[RECENT] = _rung(RECENT, episodes.steps, partial(observed.features, window), observed.tokens(window))
    for name, value in references.items():
        if (features := flat(value, episodes, axes=2)) is None:
            raise misfit(f"Reference {name!r}", value, episodes, ", features")
        checked = checked_states(features, episodes, f"The values of reference {name!r}")
        rungs[name] = replace(_rung(name, episodes.steps, partial(np.asarray, checked)), is_contrasted=True)
    return rungs


def input_rung(observed: Inputs) -> Cohort:
    """The current input, with the episode's initial state."""
    return _rung(INPUT, observed.episodes.steps, partial(observed.features, 1), observed.tokens(1))


def _rung(name: str, steps: int, make: Callable[[], np.ndarray | None], tokens: np.ndarray | None = None) -> Cohort:
    def features() -> np.ndarray:
        made = make()
        return np.zeros((steps, 0), dtype=np.float32) if made is None else made

    return Cohort([Recorded(f"the rung {name!r}", features)], is_features=True, tokens=tokens)
