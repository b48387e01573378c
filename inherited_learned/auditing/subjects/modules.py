"""A user's modules, copied, examined and given twins, so that any of their layers can be audited."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle
from typing import Any, Self

import torch
from torch import nn

from inherited_learned.auditing.baselines.altered import AlteredTwins, Matched, altered_builds
from inherited_learned.auditing.baselines.baseline import (
    ENCODER_AFTER,
    ENCODER_BEFORE,
    ENCODER_ONLY,
    START,
    TRAINED,
    TWINS,
    Cohort,
)
from inherited_learned.auditing.options import ModelOptions
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.subjects.arrays import recorded
from inherited_learned.auditing.subjects.further import as_networks, further_members
from inherited_learned.auditing.subjects.subjects import (
    NAMES,
    Subjects,
    replay_notes,
    unfair_noise,
)
from inherited_learned.errors import InputError
from inherited_learned.networks.network import Network
from inherited_learned.networks.torch.capture.examination import examine
from inherited_learned.networks.torch.capture.hooks import hook_notes
from inherited_learned.networks.torch.capture.own_noise import noisy_layers
from inherited_learned.networks.torch.capture.replayer import Replayer, joint_trial
from inherited_learned.networks.torch.checkpoints import state_dict_of, state_dicts_among
from inherited_learned.networks.torch.contents import unwrapped
from inherited_learned.networks.torch.layer import LayerNetwork, Layers
from inherited_learned.networks.torch.memory import require_room_for_twins
from inherited_learned.networks.torch.placement import audit_copy, keep_from_rounding
from inherited_learned.networks.torch.twins.encoders import find_encoder, layers_behind, with_trained_encoders
from inherited_learned.networks.torch.twins.examiner import Build, kept_if_small
from inherited_learned.networks.torch.twins.making import Twins, twins_of
from inherited_learned.networks.torch.twins.step_zero import require_alike, with_weights
from inherited_learned.networks.torch.twins.weights import TrainedWeights
from inherited_learned.networks.traceable import Traceable, is_traceable


@dataclass(frozen=True, eq=False)
class Modules:
    """The audit's own copies of the trained networks, with their twins and the way to replay each layer."""

    plan: Plan
    options: ModelOptions
    models: list[nn.Module]
    twins: Twins
    layers: list[str]  # those to audit
    replayers: Mapping[str, Replayer]  # of the layers, and of the encoder
    swapped: Replayer | None  # of `swap_layer=`
    encoder: str  # empty if none was named
    behind_encoder: Sequence[str]  # the layers that read it
    notes: Sequence[str]
    noisy: Mapping[str, Mapping[str, bool]]  # by baseline and layer: whether its first network draws noise
    _weights: dict[Build, Layers] = field(default_factory=dict)  # of the untrained networks, which all cells share
    _networks: dict[tuple[Build, str, str], Network] = field(default_factory=dict)
    _gains: dict[tuple[str, str], Cohort] = field(default_factory=dict)  # likewise, by rung and layer

    @classmethod
    def of(
        cls, originals: Sequence[nn.Module], layers: Sequence[str | None], plan: Plan, options: ModelOptions
    ) -> Self:
        """All that can be found wanting in the networks is found here, before any long replay."""
        require_room_for_twins(originals[0], options.twins)
        models = _copies(originals)
        model, encoder = models[0], "" if options.encoder is None else find_encoder(models[0], options.encoder)
        examined = _examined(model, [*layers, encoder] if encoder else layers, plan, options)
        audited = {replayer.layer: replayer for replayer in examined[: len(layers)]}
        replayers = {replayer.layer: replayer for replayer in examined}
        every = list(replayers.values())
        swapped = None if options.swap_layer is None else _examined(model, [options.swap_layer], plan, options)[0]
        for index, each in enumerate(models):
            every[0].materialise(each, options.twins + index)
            keep_from_rounding(each, every[0].copy(each), joint_trial(every))
        weights, notes = TrainedWeights.of(originals, options.frozen, joint_trial(every)), list[str]()
        untrained = state_dicts_among(options.untrained, model, "untrained=", notes)
        start = state_dicts_among(options.start, model, "start=", notes)
        twins = twins_of(models, weights, every, untrained, start, options.twins)
        notes = [*twins.notes, *notes, *hook_notes(model, (build() for build in twins.models))]
        behind = layers_behind(encoder, audited, twins.models[0](), model) if encoder else []
        first = {rung: each[0] for rung, each in ((TWINS, twins.models), (START, twins.starts)) if each}
        noisy = {rung: dict(zip(replayers, noisy_layers(every, build()), strict=True)) for rung, build in first.items()}
        return cls(plan, options, models, twins, list(audited), replayers, swapped, encoder, behind, notes, noisy)

    def subjects(self, models: Sequence[nn.Module]) -> dict[str, Subjects]:
        """For each layer of `models`, which are the trained networks or one checkpoint."""
        trained = [self._layers_of(partial(_itself, model)) for model in models]
        builds = with_trained_encoders(self.twins, models, self.encoder) if self.encoder else []
        halfway = [self._layers_of(build) for build in builds]
        members = further_members(self.plan, models, self.options.twins, partial(self._altered, models), self._member)
        return {layer: self._of_layer(layer, trained, halfway, members) for layer in self.layers}

    def _of_layer(
        self, layer: str, trained: Sequence[Layers], halfway: Sequence[Layers], members: Mapping[str, Cohort]
    ) -> Subjects:
        replayer, twins, evaluate = self.replayers[layer], self.twins, self.options.evaluate

        def numbered(weights: Sequence[Layers], words: str, name: str = layer) -> list[Network]:
            own = self.replayers[name]
            return [LayerNetwork(each, own, f"{words} {at}", evaluate) for at, each in enumerate(weights)]

        def adapted(member: Any, words: str) -> Network:
            if isinstance(member, Layers):
                return LayerNetwork(member, member.replayers[self.layers.index(layer)], words)
            if is_traceable(member):
                return Traceable(member, words, self.plan.episodes, self.plan.options.seed)
            return recorded(self.plan.episodes, member, words)

        further = as_networks(members, adapted, self.plan, sees_the_future=replayer.sees_the_future)
        for rung in [rung for cohort in further.values() for rung in cohort.among]:  # no checkpoint changes these
            further[rung] = self._gains.setdefault((rung, layer), further[rung])
        if layer in self.behind_encoder:
            before = self._untrained(twins.starts or twins.models, self.encoder, "untrained encoder")
            further[ENCODER_BEFORE] = Cohort(before)
            further[ENCODER_AFTER] = Cohort(numbered(trained, "trained encoder", self.encoder))
            further[ENCODER_ONLY] = Cohort(numbered(halfway, "the trained encoder before twin"))
        swapped, notes = [], replayer.notes
        if self.swapped is not None and self.swapped.layer != layer:
            words = f"layer {self.swapped.layer!r} of {NAMES[TRAINED]}"
            for at, each in enumerate(trained):
                swapped.append(
                    LayerNetwork(Layers(each.build, [self.swapped]), self.swapped, f"{words} {at}", evaluate)
                )
            notes += tuple(
                f"For the swaps in {self.swapped.layer!r}: {note}" for note in self.swapped.notes if note not in notes
            )
        return Subjects(
            description=replayer.describe(self.models[0]),
            trained=numbered(trained, NAMES[TRAINED]),
            twins=self._untrained(twins.models, layer, NAMES[TWINS]),
            starts=self._untrained(twins.starts, layer, NAMES[START]),
            swapped=swapped,
            further=further,
            twin_origin=twins.origin,
            step_zero=twins.step_zero,
            provisional=twins.provisional,
            doubt=twins.doubt,
            unfair=unfair_noise(replayer.is_noisy, {rung: layers[layer] for rung, layers in self.noisy.items()}),
            kept=twins.kept,
            has_noise=replayer.is_noisy,
            notes=[*notes, *self.notes, *replay_notes(self.plan, plays=bool(evaluate))],
        )

    def _untrained(self, builds: Sequence[Build], layer: str, words: str) -> list[Network]:
        """The same objects at every checkpoint, so that the cache knows them again."""
        for number, build in enumerate(builds):
            weights = self._weights.setdefault(build, self._layers_of(build))
            network = LayerNetwork(weights, self.replayers[layer], f"{words} {number}")
            self._networks.setdefault((build, layer, words), network)
        return [self._networks[build, layer, words] for build in builds]

    def _layers_of(self, build: Build) -> Layers:
        return Layers(build, list(self.replayers.values()))

    def _altered(self, models: Sequence[nn.Module], baseline: AlteredTwins) -> list[Layers]:
        def normalised(build: Build, model: nn.Module) -> nn.Module:
            return self.twins.normaliser.normalised(build(), model)

        pairs = zip(altered_builds(baseline, self.twins.models, models, self.plan.options.seed), cycle(models))
        builds = [kept_if_small(partial(normalised, build, model), model) for build, model in pairs]
        if not isinstance(baseline, Matched):
            builds[0]()  # so that a wrong name is refused now
        return [self._layers_of(build) for build in builds]

    def _member(self, given: Any) -> Any:
        """Of a user's baseline. A module may have another architecture, if it has layers of the same names."""
        if isinstance(given, Mapping | str | os.PathLike):
            weights = state_dict_of(given, self.models[0], "A baseline")
            given = weights if isinstance(weights, nn.Module) else with_weights(self.models[0], weights, "A baseline")
        if not isinstance(given, nn.Module):
            return given
        model = audit_copy(as_modules(given)[0])
        probes_only = replace(self.plan, options=self.plan.options.without_edits())
        return Layers(partial(_itself, model), _examined(model, self.layers, probes_only, self.options))


def as_modules(model: Any) -> list[nn.Module]:
    """One network, or a list of them, as a list. Anything that cannot be audited is refused."""
    models = list(model) if isinstance(model, list | tuple) and model else [model]
    for index, each in enumerate(models):
        if is_traceable(each) and not isinstance(each, nn.Module):
            raise InputError(f"{_named(index)} has a trace method, which gives its states. Drop layer= and forward=.")
        if not isinstance(each, nn.Module):
            fix = "Give it a trace method, or for arrays use audit_states."
            if isinstance(getattr(each, "policy", None), nn.Module):
                fix = "Pass its network, as in agent.policy."
            raise InputError(f"{_named(index)} is a {type(each).__name__}, not a torch.nn.Module. {fix}")
        if isinstance(unwrapped(each), torch.jit.ScriptModule):
            raise InputError(
                f"{_named(index)} is a TorchScript module, whose inner calls cannot be seen. Pass the module that it "
                "was made from, or a new one after new.load_state_dict(scripted.state_dict())."
            )
    return models


def _examined(model: nn.Module, layers: Sequence[str | None], plan: Plan, options: ModelOptions) -> list[Replayer]:
    return examine(
        model,
        plan.episodes,
        layers,
        options.forward,
        options.score,
        initial=plan.observed.initial,
        seed=plan.options.seed,
        lesions=plan.options.makes_edits,
        played=options.evaluate is not None,
        noise=options.noise,
        require_width=plan.require_within_limits,
    )


def _copies(originals: Sequence[nn.Module]) -> list[nn.Module]:
    """Of the trained networks, which must all have one architecture."""
    models = [audit_copy(each) for each in originals]
    for index, each in enumerate(models):
        require_alike(each, models[0], _named(index))
    return models


def _named(index: int) -> str:
    return f"Model {index}" if index else "The model"


def _itself(model: nn.Module) -> nn.Module:
    return model
