"""What an audit will decode, from which baselines and on which split."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from inherited_learned.auditing.baselines.altered import MATCHED, AlteredTwins, Matched, Tuned
from inherited_learned.auditing.baselines.baseline import (
    CHANCE,
    CLOCK,
    ENCODER_AFTER,
    ENCODER_BEFORE,
    ENCODER_ONLY,
    INPUT,
    RECENT,
    STAGES,
    Baseline,
    Cohort,
)
from inherited_learned.auditing.baselines.ceiling import Ceiling
from inherited_learned.auditing.baselines.features import feature_rungs
from inherited_learned.auditing.baselines.inputs import Inputs
from inherited_learned.auditing.measures.decoding.own_probes import OwnProbe, own_probes
from inherited_learned.auditing.measures.statistics.statistic import Statistic, checked_statistics
from inherited_learned.auditing.measures.use.questions import Question, questions_of
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.pooling import Averaging, pooled
from inherited_learned.auditing.splits.split import Split
from inherited_learned.auditing.targets import Target, action_target, shared_mask, targets_of
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError
from inherited_learned.networks.arrays import (
    MOST_STATE_VALUES,
    initial_states,
)

_NOISY = tuple(f"{stage}_noisy" for stage in STAGES)
_OF_ENCODERS = (ENCODER_BEFORE, ENCODER_AFTER, ENCODER_ONLY)
_RESERVED = (CHANCE, CLOCK, INPUT, RECENT, *STAGES, "twins", *_NOISY, *_OF_ENCODERS)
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
    features: dict[str, Cohort]  # the baselines that need no network
    statistics: dict[str, Statistic]
    questions: list[Question]  # on each target's use
    probes: dict[str, OwnProbe]  # by label, where they are not the default one
    averaging: Averaging | None  # of the states, with `pool="mean"`

    @classmethod
    def of(cls, episodes: Episodes, options: Options, unchecked: Mapping[str, Statistic] | None = None) -> Self:
        """`unchecked` are further statistics, which may yet fail on these episodes."""
        require_episodes(episodes)
        episodes = replace(episodes, initial_state=initial_states(options.initial_state, episodes))
        averaging = None
        if options.pool:
            episodes, options, averaging = pooled(episodes, options)
        targets, split = targets_of(episodes, options), Split.of(episodes, options)
        statistics = checked_statistics(options.statistics, episodes, shared_mask(episodes, options))
        statistics |= unchecked or {}
        if not (targets or statistics or options.measures):
            raise InputError("There is no label to audit: pass labels= when you build the episodes.")
        for target in targets:
            if not split.folds(target.scored):
                raise InputError(f"Label {target.name!r} is scored in too few {split.name}s to both fit and test it.")
        _require_own_names(options, statistics)
        action = action_target(episodes, options)
        action = action if action and split.folds(action.scored) else None
        observed = Inputs(episodes, episodes.initial_state, options.window)
        features = feature_rungs(observed, options.references, averaging)
        questions, probes = questions_of(episodes, targets, options), own_probes(options.probe, targets, options.seed)
        of_states = averaging if options.pool == "mean" else None
        return cls(
            episodes, options, split, targets, action, observed, features, statistics, questions, probes, of_states
        )

    @property
    def has_bag_of_words(self) -> bool:
        """Whether that is what the rung `input` reads."""
        return INPUT in self.features and self.features[INPUT].learner is not None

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


def require_episodes(episodes: Any) -> None:
    """Refuse anything else."""
    if not isinstance(episodes, Episodes):
        fix = "Build it with Episodes.from_arrays or read_episodes."
        raise InputError(f"episodes is a {type(episodes).__name__}. {fix}")


def _require_own_names(options: Options, statistics: Mapping[str, Statistic]) -> None:
    for name in options.references:
        if name in (*_RESERVED, MATCHED):
            raise InputError(f"A reference cannot be called {name!r}: choose a name that no rung has.")
    for name, given in options.baselines.items():
        is_taken = name == MATCHED and not isinstance(given, Matched | None)
        if is_taken or name in (*_RESERVED, "inherited", "learned", "use", *options.references):
            raise InputError(f"A baseline cannot be called {name!r}, which the report uses already. Rename it.")
        if isinstance(given, type) and issubclass(given, Baseline | AlteredTwins | Tuned | Ceiling):
            raise InputError(f"Baseline {name!r} is a class. Give an instance of it, as in {given.__name__}().")
    if sum(isinstance(given, Ceiling) for given in options.baselines.values()) > 1:
        raise InputError("An audit takes one ceiling. Drop the others.")
    for name in options.measures:
        if name in statistics:
            raise InputError(f"A measure and a statistic are both called {name!r}. Rename one.")
