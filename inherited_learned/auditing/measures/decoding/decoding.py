"""The measures that fit linear probes: to the states as they are, under read-out noise, and beside other features."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from inherited_learned.analysis.probes import with_readout_noise
from inherited_learned.auditing.baselines.baseline import CLOCK, STAGES, TRAINED, TWINS
from inherited_learned.auditing.cache import digest_of
from inherited_learned.auditing.measures.decoding.choosing import best_by_fold, spliced
from inherited_learned.auditing.measures.decoding.scoring import Losses, decode, decode_with, learnt
from inherited_learned.auditing.measures.measure import Measure, Traced
from inherited_learned.auditing.outliers import tamed
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.splits.screening import Screened
from inherited_learned.auditing.targets import Target
from inherited_learned.networks.arrays import for_probes, spread


class Decoding(Measure):
    """Its reading is the held-out `Losses` of each label, and then of the actions if those are read too."""

    is_plain = True  # then the actions are read too, and the trained networks' probes are kept

    def __init__(self, plan: Plan, screened: Screened) -> None:
        self.plan, self.screened, self.in_threads = plan, screened, not plan.probes

    def applies_to(self, traced: Traced) -> bool:
        """Every rung of the ladder."""
        return True

    def read(self, traced: Traced) -> list[Losses]:
        """Of all that the report needs from this network."""
        action, targets = self.plan.action, list(self.plan.targets)
        has_readout = self.is_plain and not traced.cohort.learner and (traced.is_features or traced.baseline in STAGES)
        if action and has_readout and self.screened.split.folds(action.scored):
            targets.append(action)
        return self.losses(traced, targets)

    def losses(self, traced: Traced, targets: Sequence[Target]) -> list[Losses]:
        """Of any labels. Only those that the cache lacks are worked out."""
        tokens = self._tokens(traced)
        keys = [self._key(target) for target in targets]
        # Beside features, the tokens' tables of all the labels are features too, so each result depends on them all.
        is_joint = tokens is not None and traced.states.shape[1] > 0
        method = digest_of(self._method(traced), traced.baseline == CLOCK, tokens, keys if is_joint else None)

        def compute(missing: list[int]) -> list[Losses]:
            chosen = list(targets) if is_joint else [targets[place] for place in missing]
            found = self._decoded(traced, tokens, chosen)
            return [found[targets[place]] for place in missing]

        results = traced.cache.results(traced.network, traced.episodes, Losses, method, keys, compute)
        blown = f"{traced.network.words} blows up at "
        return [replace(each, drawn_in=blown + each.drawn_in) if each.drawn_in else each for each in results]

    def _key(self, target: Target) -> str:
        """All that a label's result depends on, beside the states and the method."""
        parts: list[object] = [target.digest, self.screened.for_label(target).digest]
        if target.name in self.plan.probes:
            parts.append(self.plan.probes[target.name].token)
        if self.plan.averaging:
            parts.append(self.plan.averaging.steps)
        return digest_of(*parts)

    def _decoded(self, traced: Traced, tokens: np.ndarray | None, targets: Sequence[Target]) -> dict[Target, Losses]:
        if learner := traced.cohort.learner:
            return {target: learnt(learner, target, self.screened.for_label(target)) for target in targets}
        if not traced.states.shape[1]:
            return self._probed(traced, None, tokens, targets)
        states = traced.features()
        tame, where = (states, "") if traced.baseline == CLOCK else tamed(states, traced.episodes)
        found = self._probed(traced, self._features(traced, states, tame), tokens, targets)
        if not where:
            return found
        # Far states are a fault, or else the code of a far value of the label. The training episodes tell which.
        for target, losses in self._probed(traced, self._features(traced, tame, tame), tokens, targets).items():
            candidates = {"tamed": [replace(losses, drawn_in=where)], "as given": [found[target]]}
            chosen = [candidates[name][0] for name in best_by_fold(candidates)]
            found[target] = spliced(chosen, target, self.screened.for_label(target))
        return found

    def _probed(
        self, traced: Traced, features: np.ndarray | None, tokens: np.ndarray | None, targets: Sequence[Target]
    ) -> dict[Target, Losses]:
        by_split: dict[str, list[Target]] = {}
        found: dict[Target, Losses] = {}
        for target in targets:
            split, own = self.screened.for_label(target), self.plan.probes.get(target.name)
            if own and features is not None:
                found[target] = decode_with(own.estimator, features, target, split, tokens=tokens)
            else:
                by_split.setdefault(split.digest, []).append(target)
        for alike in by_split.values():
            split, keep = self.screened.for_label(alike[0]), self._keeps_probes(traced)
            found |= zip(alike, decode(features, alike, split, tokens=tokens, keep_probes=keep), strict=True)
        return found

    def _keeps_probes(self, traced: Traced) -> bool:
        return self.is_plain and traced.baseline == TRAINED

    def _method(self, traced: Traced) -> tuple[object, ...]:
        """All else that `_features` depends on, beside the states."""
        return "plain", self._keeps_probes(traced), traced.cohort.learner

    def _features(self, traced: Traced, states: np.ndarray, tame: np.ndarray) -> np.ndarray:
        """What the probes read. `tame` gives the states' ordinary size."""
        return states

    def _tokens(self, traced: Traced) -> np.ndarray | None:
        return traced.cohort.tokens


class NoisyDecoding(Decoding):
    """The same under read-out noise, of the trained networks and of the `reference` that the verdicts compare with."""

    is_plain = False

    def __init__(self, plan: Plan, screened: Screened, reference: str) -> None:
        super().__init__(plan, screened)
        self.reference = reference

    def applies_to(self, traced: Traced) -> bool:
        """Those two rungs."""
        return traced.baseline in (TRAINED, self.reference)

    def _seed(self, traced: Traced) -> list[int]:
        """A network and its own start get the same noise, so that their comparison stays paired."""
        return [self.plan.options.seed, traced.number, traced.baseline != TWINS]

    def _method(self, traced: Traced) -> tuple[object, ...]:
        return "noisy", self.plan.options.readout_noise, self._seed(traced)

    def _features(self, traced: Traced, states: np.ndarray, tame: np.ndarray) -> np.ndarray:
        sd = self.plan.options.readout_noise * spread(tame)
        return with_readout_noise(states, sd, np.random.default_rng(self._seed(traced)))


class ConditionalDecoding(Decoding):
    """Beside the clock, the input and the first twin's states (Hewitt et al. 2021)."""

    is_plain = False

    def __init__(self, plan: Plan, screened: Screened, first_twin: Traced) -> None:
        super().__init__(plan, screened)
        clock, twin = plan.features[CLOCK].networks[0].states(plan.episodes), first_twin.features()
        twin = tamed(twin, plan.episodes).states
        parts = [for_probes(clock), plan.observed.features(1), _scaled(twin, twin)]
        self._given = np.hstack([part for part in parts if part is not None])
        self._digest = digest_of(self._given)

    def applies_to(self, traced: Traced) -> bool:
        """The first twin, which adds nothing; a second, for scale; and the trained networks."""
        return traced.baseline == TRAINED or (traced.baseline == TWINS and traced.number < 2)

    def _method(self, traced: Traced) -> tuple[object, ...]:
        return "conditional", self._digest, _is_first_twin(traced)

    def _features(self, traced: Traced, states: np.ndarray, tame: np.ndarray) -> np.ndarray:
        return self._given if _is_first_twin(traced) else np.hstack([self._given, _scaled(states, tame)])

    def _tokens(self, traced: Traced) -> np.ndarray | None:
        return self.plan.observed.tokens(1)


def _is_first_twin(traced: Traced) -> bool:
    return (traced.baseline, traced.number) == (TWINS, 0)


def _scaled(states: np.ndarray, tame: np.ndarray) -> np.ndarray:
    """All blocks are scaled alike, or a probe that whitens only partly would overlook the fainter one."""
    return states / np.float32(spread(tame) or 1)
