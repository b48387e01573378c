"""A user's modules, copied, examined and given twins, so that any of their layers can be audited."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from inherited_learned.auditing.arrays import checked_states
from inherited_learned.auditing.capture import Forward, Replayer, joint_trial, replay_layers
from inherited_learned.auditing.closed_loop import Evaluate, play_with
from inherited_learned.auditing.contents import unwrapped
from inherited_learned.auditing.copying import copy_of
from inherited_learned.auditing.encoders import find_encoder, layers_behind, with_trained_encoders
from inherited_learned.auditing.examination import examine
from inherited_learned.auditing.hooks import hook_notes
from inherited_learned.auditing.options import require_whole
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.statistics.statistic import Network
from inherited_learned.auditing.step_zero import require_alike
from inherited_learned.auditing.subjects import OPEN_LOOP, SAME_INPUTS, Score, States, Subjects
from inherited_learned.auditing.twins import Twins, twins_of, with_gain
from inherited_learned.auditing.weights import TrainedWeights
from inherited_learned.errors import InputError

Replay = Callable[[nn.Module, str], np.ndarray]  # a network's (steps, units) states in the named layer


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelOptions:
    """The keywords of `audit` that concern the model. Its docstring describes each."""

    forward: Forward | None = None
    untrained: Any = None
    start: Any = None
    frozen: Sequence[str] = ()
    twins: int = 8
    score: Score | None = None
    evaluate: Evaluate | None = None
    encoder: str | None = None
    gains: Sequence[float] = ()
    recurrent: str = "weight_hh"

    def __post_init__(self) -> None:
        require_whole("twins", self.twins, 2)
        for name in ("forward", "score", "evaluate"):
            if (function := getattr(self, name)) is not None and not callable(function):
                raise InputError(f"{name} must be a function, not a {type(function).__name__}.")
        if self.score is not None and self.evaluate is not None:
            raise InputError("score= and evaluate= both say what lesions are judged by. Give one of them.")


@dataclass(frozen=True, eq=False)
class Modules:
    """The audit's own copies of the trained networks, with their twins and the way to replay each layer."""

    options: ModelOptions
    models: list[nn.Module]
    twins: Twins
    layers: list[str]  # those to audit
    replayers: Mapping[str, Replayer]  # of the layers, and of the encoder
    encoder: str  # empty if none was named
    behind_encoder: Sequence[str]  # the layers that read it
    tuned: Mapping[str, nn.Module]  # twins with another recurrent gain, by rung

    @classmethod
    def of(
        cls, originals: Sequence[nn.Module], layers: Sequence[str | None], plan: Plan, options: ModelOptions
    ) -> Self:
        """All that can be found wanting in the networks is found here, before any long replay."""
        models = _copies(originals)
        model, encoder = models[0], "" if options.encoder is None else find_encoder(models[0], options.encoder)
        played, named = options.evaluate is not None, [*layers, encoder] if encoder else layers
        examined = examine(model, plan, named, options.forward, options.score, played=played)
        audited = {replayer.layer: replayer for replayer in examined[: len(layers)]}
        replayers = {replayer.layer: replayer for replayer in examined}
        every = list(replayers.values())
        for index, each in enumerate(models):
            every[0].materialise(each, options.twins + index)
        weights = TrainedWeights.of(originals, options.frozen, joint_trial(every))
        twins = twins_of(models, weights, every, options.untrained, options.start, options.twins)
        behind = layers_behind(encoder, audited, twins.models[0], model) if encoder else []
        tuned = {f"gain ×{gain:g}": with_gain(twins.models[0], gain, options.recurrent) for gain in options.gains}
        return cls(options, models, twins, list(audited), replayers, encoder, behind, tuned)

    def replay(self, network: nn.Module, layer: str) -> np.ndarray:
        """Its states on all the episodes."""
        return replay_layers([self.replayers[layer]], network)[0]

    def halfway(self, models: Sequence[nn.Module]) -> list[nn.Module]:
        """The networks that the verdict compares with, given the encoders of `models`; or none, without an encoder."""
        untrained = self.twins.starts or self.twins.models
        return with_trained_encoders(untrained, models, self.encoder) if self.encoder else []

    def subjects(
        self, layer: str, models: Sequence[nn.Module], halfway: Sequence[nn.Module], replay: Replay
    ) -> Subjects:
        """What the engine needs for one layer of `models`, which are the trained networks or one checkpoint."""
        replayer, twins, evaluate = self.replayers[layer], self.twins, self.options.evaluate

        def states_of(networks: Sequence[nn.Module], words: str, layer: str = layer) -> list[States]:
            def checked(number: int) -> np.ndarray:
                return checked_states(replay(networks[number], layer), replayer.episodes, f"The {words} {number}")

            return [partial(checked, number) for number in range(len(networks))]

        def as_run(networks: Sequence[nn.Module]) -> list[Callable[[], Network]]:
            return [partial(Network, each, layer, self.options.forward, replayer.initial) for each in networks]

        further = {rung: states_of([each], f"states with {rung} of twin") for rung, each in self.tuned.items()}
        if layer in self.behind_encoder:
            untrained = twins.starts or twins.models
            further |= {
                "encoder_untrained": states_of(untrained, "outputs of untrained encoder", self.encoder),
                "encoder_trained": states_of(models, "outputs of trained encoder", self.encoder),
                "encoder_only": states_of(halfway, "states, behind the trained encoder, of twin"),
            }
        lesioned = models if replayer.can_lesion else []
        return Subjects(
            description=replayer.describe(models[0]),
            trained=states_of(models, "states of trained network"),
            twins=states_of(twins.models, "states of untrained twin"),
            starts=states_of(twins.starts, "step-0 states of network"),
            twin_origin=twins.origin,
            step_zero=twins.step_zero,
            provisional=twins.provisional,
            further=further,
            networks={"trained": as_run(models), "untrained": as_run(twins.models), "start": as_run(twins.starts)},
            players=[partial(replayer.play, each) for each in lesioned],
            score=replayer.score,
            evaluators=[partial(play_with, evaluate, each, replayer) for each in lesioned] if evaluate else [],
            propagates=replayer.propagates,
            notes=[
                *replayer.notes,
                *twins.notes,
                *hook_notes(models[0], twins.models),
                SAME_INPUTS if evaluate else OPEN_LOOP,
            ],
        )


def as_modules(model: Any) -> list[nn.Module]:
    """One network, or a list of them, as a list. Anything that cannot be audited is refused."""
    models = list(model) if isinstance(model, list | tuple) and model else [model]
    for index, each in enumerate(models):
        if not isinstance(each, nn.Module):
            has_policy = isinstance(getattr(each, "policy", None), nn.Module)
            fix = "Pass its network, as in agent.policy." if has_policy else "For arrays, use audit_states."
            raise InputError(f"{_named(index)} is a {type(each).__name__}, not a torch.nn.Module. {fix}")
        if isinstance(unwrapped(each), torch.jit.ScriptModule):
            raise InputError(
                f"{_named(index)} is a TorchScript module, whose inner calls cannot be seen. Pass the module that it "
                "was made from, or a new one after new.load_state_dict(scripted.state_dict())."
            )
    return models


def _copies(originals: Sequence[nn.Module]) -> list[nn.Module]:
    """Of the trained networks, which must all have one architecture."""
    models = [copy_of(each) for each in originals]
    for index, each in enumerate(models):
        require_alike(each, models[0], _named(index))
    return models


def _named(index: int) -> str:
    return f"Model {index}" if index else "The model"
