"""Read every label from every rung of the ladder."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from inherited_learned.analysis.baselines import clock_features
from inherited_learned.analysis.probes import with_readout_noise
from inherited_learned.auditing.arrays import checked_states, flat, initial_states, misfit, spread, standardised
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.progress import Tick
from inherited_learned.auditing.scoring import Losses, Split, decode
from inherited_learned.auditing.shapes import Sample, View
from inherited_learned.auditing.subjects import Subjects
from inherited_learned.auditing.targets import Target
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError

RESERVED = ("chance", "clock", "input", "recent", "untrained", "trained", "untrained_noisy", "trained_noisy")
# The conditional probes: the clock, the input and one twin; then those with another twin, or a trained network.
GIVEN, GIVEN_UNTRAINED, GIVEN_TRAINED = "\0given", "\0untrained", "\0trained"
_MOST_RECENT_FEATURES = 256


@dataclass(frozen=True, eq=False)
class Readings:
    """One label's results by rung, with an entry for each network on it."""

    target: Target
    sample: Sample | None  # None for the actions, which get neither geometry nor the further comparisons
    losses: dict[str, list[Losses]] = field(default_factory=lambda: defaultdict(list))
    views: dict[str, list[View]] = field(default_factory=lambda: defaultdict(list))


def window_of(episodes: Episodes, options: Options) -> int:
    widest = max(_MOST_RECENT_FEATURES // episodes.observations.shape[1], 2)
    return int(min(options.window, widest, episodes.lengths.max()))


def baselines_of(episodes: Episodes, options: Options) -> dict[str, np.ndarray]:
    """The features of each rung that needs no network. Those of the input include the episode's initial state."""
    clock, inputs = episodes.clock, standardised(episodes.observations)
    initial = initial_states(options.initial_state, episodes)
    start = [] if initial is None else [standardised(initial.reshape(len(initial), -1))[episodes.episode_index]]
    rungs = {"clock": clock_features(clock, clock)}
    if start or inputs.any():
        rungs["input"] = np.hstack([inputs, *start])
    if inputs.any() and (window := window_of(episodes, options)) > 1:
        lags = [np.roll(inputs, lag, axis=0) * (clock >= lag)[:, None] for lag in range(window)]
        rungs["recent"] = np.hstack([*lags, *start])
    for name, value in options.references.items():
        if name in RESERVED or not isinstance(name, str):
            raise InputError(f"A reference cannot be called {name!r}: choose a name that no rung has.")
        if (features := flat(value, episodes, axes=2)) is None:
            raise misfit(f"Reference {name!r}", value, episodes, ", features")
        rungs[name] = checked_states(features, episodes, f"The values of reference {name!r}")
    return rungs


def pieces_of_work(baselines: int, subjects: Subjects, options: Options) -> int:
    networks = len(subjects.trained) + len(subjects.twins)
    conditional = len(subjects.trained) + min(len(subjects.twins), 2) if options.conditional else 0
    return baselines + networks * (2 if options.readout_noise else 1) + conditional + len(subjects.tuned)


def climb(
    baselines: dict[str, np.ndarray],
    subjects: Subjects,
    targets: Sequence[Target],
    action: Target | None,
    split: Split,
    options: Options,
    tick: Tick,
) -> list[Readings]:
    """The labels' readings, followed by those of the actions if there are any."""
    inputs = baselines.get("input", np.zeros((len(split.unit), 1), dtype=np.float32))
    labels = [Readings(target, Sample.of(target, inputs, options.seed)) for target in targets]
    everything = labels + ([] if action is None else [Readings(action, None)])

    def read(rung: str, features: np.ndarray | None, readings: list[Readings]) -> None:
        for entry, losses in zip(readings, decode(features, [entry.target for entry in readings], split), strict=True):
            entry.losses[rung].append(losses)

    read("chance", None, everything)
    for rung, features in baselines.items():
        tick(f"the rung {rung!r}")
        read(rung, features, everything)
    given = [baselines["clock"], inputs]
    for stage, sources in (("untrained", subjects.twins), ("trained", subjects.trained)):
        for index, source in enumerate(sources):
            name = f"{stage} network {index + 1} of {len(sources)}"
            tick(name)
            states = source()
            sd = spread(states)
            read(stage, states, everything)
            for entry in labels:
                entry.views[stage] += [entry.sample.view(states)] if entry.sample else []
            if options.readout_noise:
                tick(f"{name}, with read-out noise")
                rng = np.random.default_rng([options.seed, index, stage == "trained"])
                wanted = [entry for entry in labels if entry.target.with_noise]
                read(f"{stage}_noisy", with_readout_noise(states, options.readout_noise * sd, rng), wanted)
            if options.conditional and (stage == "trained" or index < 2):
                tick(f"{name}, given the clock, the input and a twin")
                # Scaled alike, or whitening would take the fainter block for the other's rounding error.
                blocks = [*given, states / np.float32(sd or 1)]
                rung = GIVEN_TRAINED if stage == "trained" else GIVEN_UNTRAINED if index else GIVEN
                read(rung, np.hstack(blocks), labels)
                given = blocks if rung == GIVEN else given
    for rung, source in subjects.tuned.items():
        tick(f"a twin with {rung}")
        read(rung, source(), labels)
    return everything
