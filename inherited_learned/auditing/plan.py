"""What an audit will decode, from which baselines and on which split."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from inherited_learned.analysis.baselines import clock_features
from inherited_learned.auditing.arrays import checked_states, flat, initial_states, misfit, standardised
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.splits import Split
from inherited_learned.auditing.targets import Target, action_target, targets_of
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError

RESERVED = ("chance", "clock", "input", "recent", "untrained", "trained", "untrained_noisy", "trained_noisy")
_MOST_RECENT_FEATURES = 256


@dataclass(frozen=True, eq=False)
class Plan:
    """All that can be settled, and found wanting, before any network is run."""

    episodes: Episodes
    options: Options
    split: Split
    targets: list[Target]
    action: Target | None
    baselines: dict[str, Callable[[], np.ndarray]]  # the features of each rung that needs no network

    @classmethod
    def of(cls, episodes: Episodes, given: dict[str, Any]) -> Self:
        """From the options as the user gave them."""
        if not isinstance(episodes, Episodes):
            raise InputError(
                f"episodes is a {type(episodes).__name__}. Build it with Episodes.from_arrays or read_episodes."
            )
        options = Options.of(given)
        targets, split = targets_of(episodes, options), Split.of(episodes, options)
        for target in targets:
            if not split.folds(target.scored):
                raise InputError(f"Label {target.name!r} is scored in too few {split.name}s to both fit and test it.")
        action = action_target(episodes, options)
        action = action if action and split.folds(action.scored) else None
        return cls(episodes, options, split, targets, action, _baselines(episodes, options))

    def inputs(self) -> np.ndarray:
        """The features of the rung `input`, or zeros if there is none."""
        if "input" in self.baselines:
            return self.baselines["input"]()
        return np.zeros((self.episodes.steps, 1), dtype=np.float32)


def window_of(episodes: Episodes, options: Options) -> int:
    """How many steps of input the rung `recent` has."""
    widest = max(_MOST_RECENT_FEATURES // episodes.observations.shape[1], 2)
    return int(min(options.window, widest, episodes.lengths.max()))


def _baselines(episodes: Episodes, options: Options) -> dict[str, Callable[[], np.ndarray]]:
    """The features of the input include the episode's initial state."""
    initial = initial_states(options.initial_state, episodes)

    def last_inputs(window: int) -> np.ndarray:
        clock, inputs = episodes.clock, standardised(episodes.observations)
        start = [] if initial is None else [standardised(initial.reshape(len(initial), -1))[episodes.episode_index]]
        return np.hstack([*(np.roll(inputs, lag, axis=0) * (clock >= lag)[:, None] for lag in range(window)), *start])

    rungs: dict[str, Callable[[], np.ndarray]] = {"clock": lambda: clock_features(episodes.clock, episodes.clock)}
    varies = bool(np.ptp(episodes.observations, axis=0).any())
    if varies or initial is not None:
        rungs["input"] = partial(last_inputs, 1)
    if varies and (window := window_of(episodes, options)) > 1:
        rungs["recent"] = partial(last_inputs, window)
    for name, value in options.references.items():
        if name in RESERVED or not isinstance(name, str):
            raise InputError(f"A reference cannot be called {name!r}: choose a name that no rung has.")
        if (features := flat(value, episodes, axes=2)) is None:
            raise misfit(f"Reference {name!r}", value, episodes, ", features")
        rungs[name] = partial(np.asarray, checked_states(features, episodes, f"The values of reference {name!r}"))
    return rungs
