"""The rungs of the ladder: each one's features, and each label's losses on them, which are worked out once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from threading import Lock
from typing import NamedTuple, Protocol

import numpy as np

from inherited_learned.analysis.probes import with_readout_noise
from inherited_learned.auditing.arrays import for_probes, spread
from inherited_learned.auditing.drift import guard_against_drift, recorded_order
from inherited_learned.auditing.outliers import Wild, dominant_unit
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.repeats import few_conditions, keep_copies_together
from inherited_learned.auditing.scoring import Losses, decode
from inherited_learned.auditing.splits import Split
from inherited_learned.auditing.subjects import Subjects
from inherited_learned.auditing.targets import Target

NETWORKS = {"untrained": "untrained twin", "start": "the start of network", "trained": "trained network"}
_KEPT_BYTES = 160 * 2**20  # of the latest states; the very last are kept whatever their size


class Source(NamedTuple):
    """One set of features: a baseline, or one network's states."""

    rung: str
    number: int = 0  # which of the rung's networks
    noisy: bool = False  # with read-out noise
    conditional: bool = False  # joined to the clock, the input and the first twin's states

    @property
    def name(self) -> str:
        """The rung's name in a report."""
        return f"{self.rung}_noisy" if self.noisy else self.rung

    @property
    def words(self) -> str:
        """For messages."""
        return f"{NETWORKS[self.rung]} {self.number}" if self.rung in NETWORKS else f"the rung {self.rung!r}"


_GIVEN = Source("untrained", conditional=True)  # to which the other conditional sources are joined


class Store(Protocol):
    """Where losses are kept, by source and then by label. A dict will do."""

    def get(self, source: Source, /) -> dict[str, Losses] | None:
        """A source's losses so far, or None."""

    def __setitem__(self, source: Source, losses: dict[str, Losses], /) -> None: ...


class Screened(NamedTuple):
    """The split and the labels, once copies and drift have been looked for."""

    split: Split
    labels: dict[str, tuple[Target, Split]]  # each with its notes, and with the split that its drift allows
    notes: list[str]
    width: int  # of the trained states


class _Replayed(NamedTuple):
    given: np.ndarray
    for_probes: np.ndarray


@dataclass(frozen=True, eq=False)
class Ladder:
    """Reads labels from sources, from any number of threads."""

    plan: Plan
    subjects: Subjects
    store: Store
    _locks: dict[Source, Lock] = field(default_factory=dict)
    _latest: dict[Source, _Replayed] = field(default_factory=dict)  # the last states, which are often wanted again

    @property
    def sources(self) -> list[Source]:
        """All that a report needs, in an order that replays each network once."""
        options, subjects = self.plan.options, self.subjects
        found = [Source("chance"), *map(Source, self.plan.baselines)]
        for rung, networks in (
            ("untrained", subjects.twins),
            ("start", subjects.starts),
            ("trained", subjects.trained),
        ):
            for number in range(len(networks)):
                # The widest comes first, so that no thread is left to finish it alone.
                if options.conditional and (rung == "trained" or (rung == "untrained" and number < 2)):
                    found.append(Source(rung, number, conditional=True))
                found.append(Source(rung, number))
                if options.readout_noise and not (rung == "untrained" and subjects.starts):
                    found.append(Source(rung, number, noisy=True))
        further = [Source(rung, number) for rung, each in subjects.further.items() for number in range(len(each))]
        return [*found, *further]

    @cached_property
    def screened(self) -> Screened:
        """This needs the trained network's states, and so cannot be part of the plan."""
        plan, states = self.plan, self.states(Source("trained"))
        episodes, options = plan.episodes, plan.options
        split, notes, doubt = keep_copies_together(plan.split, episodes, plan.targets, states, options)
        if (unit := dominant_unit(_tame(states, Wild.of(states, episodes, "")))) is not None:
            notes.append(
                f"Unit {unit} of trained network 0 holds nearly all of its variance. The probes ignore that, but it "
                "sets the size of the read-out noise, the geometry and the first component."
            )

        def networks() -> Iterator[np.ndarray]:
            yield states
            yield self.states(Source("start" if self.subjects.starts else "untrained"))

        order, labels = recorded_order(episodes, states), {}
        remarks = list(filter(None, [few_conditions(episodes, states)]))
        for target in plan.targets:
            doubted = replace(target, doubt=target.doubt or doubt, notes=(*target.notes, *remarks))
            labels[target.name] = guard_against_drift(doubted, split, episodes, order, networks, plan.targets, options)
        return Screened(split, labels, [*notes, *plan.observed.notes], states.shape[1])

    def split_for(self, target: Target) -> Split:
        """A label that the plan lacks has the audit's own split."""
        return self.screened.labels.get(target.name, (target, self.screened.split))[1]

    def states(self, source: Source) -> np.ndarray:
        """(steps, units): a network's own, without noise, as a probe reads them."""
        return self._replayed(source).for_probes

    def given_states(self, source: Source) -> np.ndarray:
        """The same, with the very values that the network gave."""
        return self._replayed(source).given

    def _replayed(self, source: Source) -> _Replayed:
        subjects, plain = self.subjects, self.same_as(Source(source.rung, source.number))
        if (states := self._latest.get(plain)) is None:
            networks = {"untrained": subjects.twins, "start": subjects.starts, "trained": subjects.trained}
            given = {**networks, **subjects.further}[plain.rung][plain.number]()
            for old in list(self._latest)[::-1][max(_KEPT_BYTES // given.nbytes - 1, 0) :]:
                self._latest.pop(old, None)
            self._latest[plain] = states = _Replayed(given, for_probes(given))
        return states

    def features(self, source: Source, states: np.ndarray | None = None) -> tuple[np.ndarray | None, Wild | None]:
        """What a probe is given, which is nothing for chance or for tokens alone; and the steps where that blows up."""
        plan = self.plan
        if source.rung == "chance":
            return None, None
        features = self._plain_features(source) if states is None else states
        if features is None:
            return None, None
        wild = None if source.rung == "clock" else Wild.of(features, plan.episodes, source.words)
        if source.noisy:
            # A network and its own start get the same noise, so that their comparison stays paired.
            rng = np.random.default_rng([plan.options.seed, source.number, source.rung != "untrained"])
            return with_readout_noise(features, plan.options.readout_noise * spread(_tame(features, wild)), rng), wild
        if source.conditional:
            # Scaled alike, or a probe that whitens only partly would overlook the fainter block.
            scaled = features / np.float32(spread(_tame(features, wild)) or 1)
            given = [plan.baselines["clock"](), plan.observed.features(1)] if source == _GIVEN else [self._given]
            return np.hstack([*(each for each in given if each is not None), scaled]), wild
        return features, wild

    def _plain_features(self, source: Source) -> np.ndarray | None:
        return baseline() if (baseline := self.plan.features_of(source.rung)) else self.states(source)

    def reader(self, source: Source, targets: Sequence[Target]) -> Callable[[], list[Losses]]:
        """`read`, for another thread to call. A user's network is run only by this one, and so is replayed now."""
        known = self.store.get(self.same_as(source)) or {}
        if source.rung in ("chance", *self.plan.baselines) or all(target.name in known for target in targets):
            return partial(self.read, source, targets)
        states = self._plain_features(source)
        if source.conditional and source != _GIVEN:
            _ = self._given
        return partial(self.read, source, targets, states)

    def read(self, source: Source, targets: Sequence[Target], states: np.ndarray | None = None) -> list[Losses]:
        """Each label's losses. Only those that the store lacks are worked out. `states` saves a replay."""
        source = self.same_as(source)
        with self._locks.setdefault(source, Lock()):
            known = dict(self.store.get(source) or {})
            if missing := [target for target in targets if target.name not in known]:
                splits = [self.split_for(target) for target in missing]
                (features, wild), tokens = self.features(source, states), self._tokens(source)
                for split in {id(each): each for each in splits}.values():
                    alike = [target for target, own in zip(missing, splits, strict=True) if own is split]
                    found = _decode(features, tokens, alike, split, wild)
                    known |= zip((target.name for target in alike), found, strict=True)
                self.store[source] = known
        return [known[target.name] for target in targets]

    def _tokens(self, source: Source) -> np.ndarray | None:
        """Those whose tables the source has, if the observations are tokens."""
        observed = self.plan.observed
        if source.rung == "recent":
            return observed.tokens(observed.window)
        return observed.tokens(1) if source.rung == "input" or source.conditional else None

    @cached_property
    def _given(self) -> np.ndarray:
        given, _ = self.features(_GIVEN)
        assert given is not None
        return given

    def same_as(self, source: Source) -> Source:
        """A twin that is also a start is replayed and read only once."""
        if source.rung == "untrained" and not source.conditional:
            for number, start in enumerate(self.subjects.starts):
                if start is self.subjects.twins[source.number]:
                    return source._replace(rung="start", number=number)
        return source


def _tame(states: np.ndarray, wild: Wild | None) -> np.ndarray:
    return states if wild is None else states[~wild.steps]


def _decode(
    features: np.ndarray | None, tokens: np.ndarray | None, targets: Sequence[Target], split: Split, wild: Wild | None
) -> list[Losses]:
    """Far outliers can be a rare event's code, so they are left out only for a label that is then read better."""
    found = decode(features, targets, split, tokens=tokens)
    if wild is None:
        return found
    without = decode(features, targets, split, tokens=tokens, unusable=wild.steps)
    for index, (target, rest) in enumerate(zip(targets, without, strict=True)):
        if rest.by_unit.sum() < found[index].by_unit.sum():
            share = float(wild.steps[split.tested(target.scored)].mean())
            found[index] = replace(rest, left_out=wild.words, left_out_share=share)
    return found
