"""What an audit will decode, from which baselines and on which split."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from inherited_learned.analysis.baselines import clock_features
from inherited_learned.auditing.arrays import checked_states, flat, for_probes, initial_states, misfit
from inherited_learned.auditing.inputs import Inputs
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.splits import Split
from inherited_learned.auditing.statistics.statistic import Statistic, checked_statistics
from inherited_learned.auditing.targets import Target, action_target, shared_mask, targets_of
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError

RESERVED = (
    "chance",
    "clock",
    "input",
    "recent",
    "untrained",
    "trained",
    "untrained_noisy",
    "trained_noisy",
    "encoder_untrained",
    "encoder_trained",
    "encoder_only",
)
MOST_STATE_VALUES = 500_000_000  # steps × units of one network: 2 GB, of which a probe needs a few times as much
MOST_CURVATURE_VALUES = 500_000_000  # classes × units², as a probe for many classes holds


@dataclass(frozen=True, eq=False)
class Plan:
    """All that can be settled, and found wanting, before any network is run."""

    episodes: Episodes
    options: Options
    split: Split
    targets: list[Target]
    action: Target | None
    observed: Inputs
    baselines: dict[str, Callable[[], np.ndarray | None]]  # the features of each rung that needs no network, if any
    statistics: dict[str, Statistic]

    @classmethod
    def of(cls, episodes: Episodes, given: dict[str, Any], unchecked: Mapping[str, Statistic] | None = None) -> Self:
        """From the options as the user gave them. `unchecked` are statistics that may yet fail on these episodes."""
        if not isinstance(episodes, Episodes):
            raise InputError(
                f"episodes is a {type(episodes).__name__}. Build it with Episodes.from_arrays or read_episodes."
            )
        options = Options.of(given)
        targets, split = targets_of(episodes, options), Split.of(episodes, options)
        statistics = checked_statistics(options.statistics, episodes, shared_mask(episodes, options))
        statistics |= unchecked or {}
        if not (targets or statistics):
            raise InputError("There is no label to audit: pass labels= when you build the episodes.")
        for target in targets:
            if not split.folds(target.scored):
                raise InputError(f"Label {target.name!r} is scored in too few {split.name}s to both fit and test it.")
        action = action_target(episodes, options)
        action = action if action and split.folds(action.scored) else None
        observed = Inputs(episodes, initial_states(options.initial_state, episodes), options.window)
        return cls(episodes, options, split, targets, action, observed, _baselines(observed, options), statistics)

    def features_of(self, rung: str) -> Callable[[], np.ndarray | None] | None:
        """As in `baselines`, but `input` is always there, though a report leaves it out if the input never varies."""
        return partial(self.observed.features, 1) if rung == "input" else self.baselines.get(rung)

    def require_within_limits(self, units: int, name: str) -> None:
        """Refuse states of this width if they, or their probes, would not fit in memory."""
        steps, fewer_units = self.episodes.steps, "or fewer units, as with ':sample256' after a layer's name"
        if steps * units > MOST_STATE_VALUES:
            raise InputError(
                f"{name} has {units:,} units at {steps:,} steps, or {4e-9 * steps * units:.1f} GB for each network, "
                f"and the limit is {4e-9 * MOST_STATE_VALUES:.0f} GB. Use at most {MOST_STATE_VALUES // units:,} "
                f"steps, with episodes.select, {fewer_units}."
            )
        for target in self.targets:
            if len(target.classes) * units**2 > MOST_CURVATURE_VALUES:
                raise InputError(
                    f"{name} has {units:,} units, which allow {MOST_CURVATURE_VALUES // units**2} classes, and label "
                    f"{target.name!r} has {len(target.classes)}. Use fewer classes, {fewer_units}."
                )


def _baselines(observed: Inputs, options: Options) -> dict[str, Callable[[], np.ndarray | None]]:
    episodes = observed.episodes
    rungs: dict[str, Callable[[], np.ndarray | None]] = {
        "clock": lambda: clock_features(episodes.clock, episodes.clock)
    }
    if observed.varies or observed.initial is not None:
        rungs["input"] = partial(observed.features, 1)
    if observed.varies and observed.window > 1:
        rungs["recent"] = partial(observed.features, observed.window)
    for name, value in options.references.items():
        if name in RESERVED or not isinstance(name, str):
            raise InputError(f"A reference cannot be called {name!r}: choose a name that no rung has.")
        if (features := flat(value, episodes, axes=2)) is None:
            raise misfit(f"Reference {name!r}", value, episodes, ", features")
        rungs[name] = partial(for_probes, checked_states(features, episodes, f"The values of reference {name!r}"))
    return rungs
