"""The subjects of an audit of whole networks, which say for themselves what their states are.

They are objects with a `trace` method, in any framework, or the package's own policies.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Self, cast

import numpy as np
from torch import nn

from inherited_learned.auditing.baselines.altered import AlteredTwins, Matched, altered_builds
from inherited_learned.auditing.baselines.baseline import START, TRAINED, TWINS, Cohort
from inherited_learned.auditing.options import ModelOptions
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.subjects.arrays import recorded
from inherited_learned.auditing.subjects.further import as_networks, further_members
from inherited_learned.auditing.subjects.subjects import (
    NAMES,
    ONE_TWIN,
    Subjects,
    built_by,
    is_factory,
    replay_notes,
    unfair_noise,
)
from inherited_learned.errors import InputError
from inherited_learned.models.model import Model
from inherited_learned.models.noise import Noise
from inherited_learned.models.replay import noise_of, with_noise
from inherited_learned.networks.network import Network, trial_episodes
from inherited_learned.networks.torch.checkpoints import state_dict_of
from inherited_learned.networks.torch.copying import copy_of
from inherited_learned.networks.torch.policy import PolicyNetwork, described_policy, policy_notes
from inherited_learned.networks.torch.twins.step_zero import with_weights
from inherited_learned.networks.traceable import Traceable, is_traceable

_OF_MODULES = ("forward", "frozen", "swap_layer", "encoder")  # options that need a module's parts


def is_whole(model: Any, layer: object, options: ModelOptions) -> bool:
    """Whether it is to be audited as a whole network, and not by one of its layers."""
    return (is_traceable(model) or isinstance(model, Model)) and layer is None and options.forward is None


def whole_subjects(models: Sequence[Any], plan: Plan, options: ModelOptions) -> Subjects:
    """From the arguments of `audit`."""
    for name in _OF_MODULES:
        if getattr(options, name):
            raise InputError(f"{name}= is for a layer of a torch.nn.Module, and this is a whole network. Drop it.")
    if len({isinstance(each, Model) for each in models}) > 1:
        raise InputError("The trained networks must all be of one kind.")
    first, rng = models[0], np.random.default_rng(plan.options.seed)
    adapter = Adapter.of(first, plan, options)
    given = as_list(options.untrained)
    factories = [each for each in given if is_factory(each)]
    if len(factories) > 1:
        raise InputError("untrained= takes one factory, alone or in a list with untrained networks.")
    starts = as_list(options.start)
    if starts and len(starts) != len(models):
        raise InputError(f"start= takes one network for each model: {len(models)}, not {len(starts)}.")
    if not (given or starts):
        raise InputError("This network needs untrained=: a function from a seed to a new network, or a list of them.")
    saved = [each for each in given if not is_factory(each)] if given else starts
    subjects = adapter.subjects(models, starts, saved, next(iter(factories), None), options.twins, rng)
    _require_distinct(subjects, plan, are_starts=not given)
    return subjects


def with_other_trained(subjects: Subjects, models: Sequence[Any], plan: Plan, options: ModelOptions) -> Subjects:
    """The same twins and starts, beside another checkpoint."""
    adapter = Adapter.of(models[0], plan, options)
    return replace(subjects, trained=adapter.trained(models), further=adapter.further(models, subjects.twins))


@dataclass(frozen=True, eq=False)
class Adapter:
    """Gives the engine's form to networks like one model."""

    like: Any
    plan: Plan
    options: ModelOptions
    noise: Noise | None = None  # of a policy

    @classmethod
    def of(cls, model: Any, plan: Plan, options: ModelOptions) -> Self:
        """A policy's own noise is looked for here."""
        if not isinstance(model, Model):
            return cls(model, plan, options)
        make = partial(policy_copy, model, is_silenced=not options.noise)
        noise = noise_of(make, plan.episodes, plan.options.seed, in_training=options.noise)
        return cls(model, plan, options, noise)

    def subjects(
        self,
        models: Sequence[Any],
        starts: Sequence[Any],
        saved: Sequence[Any],
        factory: Callable[..., Any] | None,
        count: int,
        rng: np.random.Generator,
    ) -> Subjects:
        """The twins are those that were `saved` before training, and `count` from any factory."""
        seeds = twin_seeds(rng, count)
        twins = [partial(_itself, each) for each in saved]
        twins += [partial(built_by, factory, seed) for seed in seeds if factory]
        origins = [f"{len(saved)} with the step-0 weights"] if saved else []
        origins += [f"{count if saved else 'all'} from the network's own initialiser"] if factory else []
        trained, untrained = self.trained(models), {}
        untrained[TWINS] = [self.network(make, f"{NAMES[TWINS]} {at}") for at, make in enumerate(twins)]
        untrained[START] = [
            self.network(partial(_itself, each), f"{NAMES[START]} {at}") for at, each in enumerate(starts)
        ]
        has_noise = self._is_noisy(trained[0])
        return Subjects(
            description=self._description(trained[0]),
            trained=trained,
            twins=untrained[TWINS],
            starts=untrained[START],
            further=self.further(models, untrained[TWINS]),
            twin_origin=" and ".join(origins),
            provisional=ONE_TWIN if len(twins) == 1 else "",
            unfair=unfair_noise(has_noise, {rung: self._is_noisy(each[0]) for rung, each in untrained.items() if each}),
            has_noise=has_noise,
            notes=[*self._notes(trained[0]), *replay_notes(self.plan, plays=bool(self.options.evaluate))],
        )

    def trained(self, models: Sequence[Any]) -> list[Network]:
        """With what each can do under a lesion, if there are to be any."""
        networks = [self.network(partial(_itself, each), f"{NAMES[TRAINED]} {at}") for at, each in enumerate(models)]
        for network in networks:
            if isinstance(network, PolicyNetwork):
                network.propagates = self.like.propagates
            elif isinstance(network, Traceable) and self.plan.options.makes_edits:
                reaches, network.propagates = network.response
                network.can_edit = reaches or network.can_play
        return networks

    def network(self, make: Callable[[], Any], words: str) -> Network:
        """A policy is built when it is first needed, and any other network at once."""
        if isinstance(self.like, Model):
            policy = cache(lambda: self._policy(make(), words))
            return PolicyNetwork(policy, words, self.options.score, self.options.evaluate, self.plan.options.seed)
        plan, options = self.plan, self.options
        return Traceable(make(), words, plan.episodes, plan.options.seed, options.score, options.evaluate)

    def further(self, models: Sequence[Any], twins: Sequence[Network]) -> dict[str, Cohort]:
        """The other baselines. Twins can be altered only if they are modules like the trained networks."""

        def alter(baseline: AlteredTwins) -> Sequence[Any]:
            builds = altered_builds(baseline, [twin.model for twin in twins], models, self.plan.options.seed)
            if not isinstance(baseline, Matched):
                builds[0]()  # so that a wrong name is refused now
            return builds

        has_weights = isinstance(self.like, Model) or all(
            isinstance(each, nn.Module) for each in (self.like, *(twin.model() for twin in twins))
        )
        members = further_members(self.plan, models, self.options.twins, alter if has_weights else None)
        return as_networks(members, self._member, self.plan)

    def _member(self, given: Any, words: str) -> Network:
        """Of a baseline: a network, what builds it, or its states."""
        if isinstance(given, partial):
            return self.network(given, words)
        if is_traceable(given):
            return Traceable(given, words, self.plan.episodes, self.plan.options.seed)
        if isinstance(given, Model | Mapping) and isinstance(self.like, Model):
            return self.network(partial(_itself, given), words)
        return recorded(self.plan.episodes, given, words)

    def _is_noisy(self, network: Network) -> bool:
        return network.is_noisy if isinstance(network, Traceable) else self.noise is not None

    def _policy(self, given: Any, words: str) -> Model:
        if isinstance(given, Mapping | str | os.PathLike):
            weights = state_dict_of(given, self.like, words.capitalize())
            given = weights if isinstance(weights, nn.Module) else with_weights(self.like, weights, words.capitalize())
        if not isinstance(given, Model):
            raise InputError(f"{words.capitalize()} is a {type(given).__name__}. Give a network like the trained one.")
        policy = policy_copy(given, is_silenced=not self.options.noise)
        return with_noise(policy, self.noise if type(given) is type(self.like) else None)

    def _description(self, network: Network) -> str:
        if isinstance(self.like, Model):
            return described_policy(self.like)
        units = network.states(self.plan.episodes.select([0])).shape[1]
        self.plan.require_within_limits(units, "The network")
        return f"the states of the network ({type(self.like).__name__}, {units} units)"

    def _notes(self, network: Network) -> list[str]:
        if isinstance(self.like, Model):
            return policy_notes(self.like)
        if not self.plan.options.makes_edits:
            return []
        if not network.can_edit:
            return ["There are no lesions, since trace takes no edit, or gives no outputs that an edit changes."]
        if not network.propagates and self.plan.episodes.lengths.max() > 1:
            return ["Lesions do not propagate: trace does not carry the edited states to the next step."]
        return []


def twin_seeds(rng: np.random.Generator, count: int) -> list[int]:
    """Far from the small numbers that people use for seeds, so that no twin is a start again."""
    return rng.integers(2**20, 2**31, size=count).tolist()


def _require_distinct(subjects: Subjects, plan: Plan, *, are_starts: bool) -> None:
    """On a few episodes, so that a factory which ignores its seed, or gives the trained network, is found at once."""
    few = trial_episodes(plan.episodes)
    seen = {network.states(few).tobytes(): network for network in subjects.trained}
    for twin in subjects.twins:
        states = twin.states(few)
        other = seen.setdefault(states.tobytes(), twin)
        if other is not twin and np.ptp(states) > 0 and not are_starts:
            raise InputError(
                f"{twin.words.capitalize()} has the same states as {other.words}. untrained= must give networks that "
                "were never trained, each from a seed of its own."
            )


def policy_copy(policy: Model, *, is_silenced: bool = False) -> Model:
    """On the CPU. The user's own is left as it was."""
    copy = cast(Model, copy_of(policy)).cpu().eval()
    if is_silenced:
        copy.silence()
    return copy


def as_list(value: Any) -> list[Any]:
    """One network or several, or None for none."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def _itself(value: Any) -> Any:
    return value
