"""`states` and `twins`: two parts of an audit, for analyses of your own."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from inherited_learned.auditing.defaults import factory_of, with_defaults
from inherited_learned.auditing.options import ModelOptions, Options
from inherited_learned.auditing.subjects.modules import as_modules
from inherited_learned.auditing.subjects.subjects import built_by
from inherited_learned.auditing.subjects.whole import is_whole, policy_copy, twin_seeds
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError
from inherited_learned.models.model import Model
from inherited_learned.models.replay import noise_of, replay, with_noise
from inherited_learned.networks.arrays import initial_states
from inherited_learned.networks.torch.capture.examination import examine
from inherited_learned.networks.torch.capture.replayer import Forward, joint_trial, replay_layers
from inherited_learned.networks.torch.copying import restored
from inherited_learned.networks.torch.placement import audit_copy, keep_from_rounding
from inherited_learned.networks.torch.twins.fresh import fresh_twins
from inherited_learned.networks.traceable import Traceable, is_traceable
from inherited_learned.training.loop import one_thread


def states(
    model: Any,
    episodes: Episodes,
    *,
    layer: str | None = None,
    forward: Forward | None = None,
    initial_state: Any = None,
    noise: bool = True,
    seed: int = 0,
) -> np.ndarray:
    """A network's `(steps, units)` states, just as `audit` reads them with these arguments.

    Args:
        model: one network, of any kind that `audit` takes.
        episodes: the inputs to run it on.
        layer: as in `audit`.
        forward: as in `audit`.
        initial_state: `(episodes, ...)`, for a model that takes one.
        noise: whether to turn on the Gaussian noise that the model draws only in training mode.
        seed: of the model's own noise.

    Examples:
        >>> il.states(model, episodes, layer="rnn").shape[0] == episodes.steps
        True
    """
    if isinstance(model, list | tuple):
        raise InputError("states takes one network. Call it for each.")
    given = {"layer": layer, "forward": forward, "initial_state": initial_state}
    episodes, given = with_defaults(model, episodes, given)
    layer, seed = given.get("layer"), Options.of({"seed": seed}).seed
    options = ModelOptions.of({"forward": given.get("forward"), "noise": noise})
    episodes = replace(episodes, initial_state=initial_states(given.get("initial_state"), episodes))
    with one_thread():
        if not is_whole(model, layer, options):
            return _of_layer(model, episodes, layer, options, seed)
        if isinstance(model, Model):
            own_noise = noise_of(partial(policy_copy, model), episodes, seed, in_training=options.noise)
            return replay(with_noise(policy_copy(model), own_noise), episodes).states
        return Traceable(model, "the network", episodes, seed).states(episodes)


def twins(
    model: Any, count: int, *, untrained: Callable[..., Any] | None = None, frozen: Sequence[str] = (), seed: int = 0
) -> list[Any]:
    """New initialisations of a network, with the weights that `audit` gives its twins with these arguments.

    Nothing is run, so BatchNorm's statistics are not estimated, and whatever may hold trained values is refused.

    Args:
        model: a trained network. It is left as it was.
        count: how many to make.
        untrained: a function or class that builds a new network. By default, the model's own way to be initialised.
        frozen: the names of parts that were never trained, which the twins keep.
        seed: as in `audit`.

    Examples:
        >>> untrained_states = [il.states(twin, episodes) for twin in il.twins(model, 3)]
    """
    factory = untrained or factory_of(model)
    if factory is None and is_traceable(model):
        raise InputError("This network needs untrained=: a function from a seed to a new network.")
    if factory and (is_traceable(model) or isinstance(model, Model)):
        if not isinstance(count, Integral) or count < 1:
            raise InputError(f"The number of twins must be a whole number, 1 or more, not {count!r}.")
        return [built_by(factory, each) for each in twin_seeds(np.random.default_rng(seed), count)]
    return fresh_twins(model, count, untrained=factory, frozen=frozen, seed=seed)


def _of_layer(model: Any, episodes: Episodes, layer: str | None, options: ModelOptions, seed: int) -> np.ndarray:
    with restored(as_modules(model)):
        network, initial = audit_copy(model), episodes.initial_state
        found = examine(
            network, episodes, [layer], options.forward, initial=initial, seed=seed, lesions=False, noise=options.noise
        )
        keep_from_rounding(network, found[0].copy(network), joint_trial(found))
        return replay_layers(found, network)[0]
