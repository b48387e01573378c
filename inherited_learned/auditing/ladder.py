"""Read every label from every rung of the ladder."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from inherited_learned.analysis.baselines import clock_features
from inherited_learned.analysis.probes import with_readout_noise
from inherited_learned.auditing.arrays import checked_states, flat, initial_states, misfit, spread, standardised
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.outliers import Wild, dominant_unit
from inherited_learned.auditing.progress import Tick
from inherited_learned.auditing.scoring import Losses, decode
from inherited_learned.auditing.shapes import Sample, View
from inherited_learned.auditing.splits import Split
from inherited_learned.auditing.subjects import Subjects
from inherited_learned.auditing.targets import Target
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError

RESERVED = ("chance", "clock", "input", "recent", "untrained", "trained", "untrained_noisy", "trained_noisy")
# The conditional probes: the clock, the input and one twin; then those with another twin, or a trained network.
GIVEN, GIVEN_UNTRAINED, GIVEN_TRAINED = "\0given", "\0untrained", "\0trained"
_MOST_RECENT_FEATURES = 256
_NETWORKS = {"untrained": "untrained twin", "start": "the start of network", "trained": "trained network"}


@dataclass(frozen=True, eq=False)
class Readings:
    """One label's results by rung, with an entry for each network on it."""

    target: Target
    split: Split
    sample: Sample | None  # None for the actions, which get neither geometry nor the further comparisons
    losses: dict[str, list[Losses]] = field(default_factory=lambda: defaultdict(list))
    views: dict[str, list[View]] = field(default_factory=lambda: defaultdict(list))
    left_out: dict[str, list[Wild]] = field(default_factory=lambda: defaultdict(list))


def window_of(episodes: Episodes, options: Options) -> int:
    """How many steps of input the rung `recent` has."""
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


def inputs_of(baselines: dict[str, np.ndarray]) -> np.ndarray:
    """The features of the rung `input`, or zeros if there is none."""
    return baselines.get("input", np.zeros((len(baselines["clock"]), 1), dtype=np.float32))


def pieces_of_work(baselines: int, subjects: Subjects, options: Options) -> int:
    """How often `climb` will call its `tick`."""
    networks = len(subjects.trained) + len(subjects.twins) + len(subjects.starts)
    conditional = len(subjects.trained) + min(len(subjects.twins), 2) if options.conditional else 0
    return baselines + networks * (2 if options.readout_noise else 1) + conditional + len(subjects.tuned)


def climb(
    baselines: dict[str, np.ndarray],
    subjects: Subjects,
    episodes: Episodes,
    labels: Sequence[Readings],
    actions: Sequence[Readings],
    options: Options,
    tick: Tick,
) -> list[str]:
    """Fill in the readings of the labels, and of the actions if there are any. Returns notes on the states."""
    everything, notes = [*labels, *actions], []

    def read(rung: str, features: np.ndarray | None, readings: Sequence[Readings], wild: Wild | None = None) -> None:
        for split in {id(entry.split): entry.split for entry in readings}.values():
            _read(rung, features, [entry for entry in readings if entry.split is split], wild)

    read("chance", None, everything)
    for rung, features in baselines.items():
        tick(f"the rung {rung!r}")
        read(rung, features, everything, None if rung == "clock" else Wild.of(features, episodes, f"the rung {rung!r}"))
    given = [baselines["clock"], inputs_of(baselines)]
    for stage, sources in (("untrained", subjects.twins), ("start", subjects.starts), ("trained", subjects.trained)):
        for index, source in enumerate(sources):
            name = f"{_NETWORKS[stage]} {index}"
            tick(name)
            states = source()
            wild = Wild.of(states, episodes, name)
            tame = states if wild is None else states[~wild.steps]
            sd = spread(tame)
            if (unit := dominant_unit(tame)) is not None and stage == "trained":
                notes.append(
                    f"Unit {unit} of {name} holds nearly all of its variance. The probes ignore that, but it sets the "
                    "size of the read-out noise, the geometry and the first component."
                )
            read(stage, states, everything, wild)
            for entry in labels if stage != "start" else ():
                entry.views[stage] += [entry.sample.view(states)] if entry.sample else []
            if options.readout_noise:
                tick(f"{name}, with read-out noise")
                # A network and its own start get the same noise, so that their comparison stays paired.
                rng = np.random.default_rng([options.seed, index, stage != "untrained"])
                wanted = [entry for entry in labels if entry.target.with_noise]
                read(f"{stage}_noisy", with_readout_noise(states, options.readout_noise * sd, rng), wanted, wild)
            if options.conditional and (stage == "trained" or (stage == "untrained" and index < 2)):
                tick(f"{name}, given the clock, the input and a twin")
                # Scaled alike, or a probe that whitens only partly would overlook the fainter block.
                blocks = [*given, states / np.float32(sd or 1)]
                rung = GIVEN_TRAINED if stage == "trained" else GIVEN_UNTRAINED if index else GIVEN
                read(rung, np.hstack(blocks), labels, wild)
                given = blocks if rung == GIVEN else given
    for rung, source in subjects.tuned.items():
        tick(f"a twin with {rung}")
        states = source()
        read(rung, states, labels, Wild.of(states, episodes, f"the twin with {rung}"))
    return notes


def _read(rung: str, features: np.ndarray | None, readings: Sequence[Readings], wild: Wild | None) -> None:
    """Far outliers can be a rare event's code, so they are left out only for a label that is then read better."""
    targets, split = [entry.target for entry in readings], readings[0].split
    found = decode(features, targets, split)
    without = found if wild is None else decode(features, targets, split, unusable=wild.steps)
    for entry, whole, rest in zip(readings, found, without, strict=True):
        better = wild is not None and rest.by_unit.sum() < whole.by_unit.sum()
        entry.losses[rung].append(rest if better else whole)
        if wild is not None and better:
            entry.left_out[rung].append(wild)
