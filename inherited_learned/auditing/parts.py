"""`states`, `trace` and `twins`: parts of an audit, for analyses of your own."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from math import prod
from numbers import Integral
from typing import Any

import numpy as np

from inherited_learned.auditing.defaults import factory_of, with_defaults
from inherited_learned.auditing.options import ModelOptions, Options
from inherited_learned.auditing.subjects.modules import as_modules
from inherited_learned.auditing.subjects.subjects import built_by
from inherited_learned.auditing.subjects.whole import is_whole, policy_copy, twin_seeds
from inherited_learned.data.arrays import as_array
from inherited_learned.data.episodes import Edit, Episodes
from inherited_learned.errors import InputError
from inherited_learned.models.model import Model
from inherited_learned.models.replay import noise_of, with_noise
from inherited_learned.networks.arrays import MOST_STATE_VALUES, initial_states
from inherited_learned.networks.network import Network, Played
from inherited_learned.networks.torch.capture.examination import examine
from inherited_learned.networks.torch.capture.replayer import Forward, joint_trial
from inherited_learned.networks.torch.copying import restored
from inherited_learned.networks.torch.layer import LayerNetwork, Layers
from inherited_learned.networks.torch.placement import audit_copy, keep_from_rounding
from inherited_learned.networks.torch.policy import PolicyNetwork
from inherited_learned.networks.torch.twins.fresh import fresh_twins
from inherited_learned.networks.traceable import Traceable, is_traceable
from inherited_learned.training.loop import one_thread

_WORDS = "the network"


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
    with _network(model, episodes, layer, forward, initial_state, noise, seed) as (network, shown):
        return network.states(shown)


def trace(
    model: Any,
    episodes: Episodes,
    edit: Edit | None = None,
    *,
    layer: str | None = None,
    forward: Forward | None = None,
    initial_state: Any = None,
    noise: bool = True,
    seed: int = 0,
) -> Played:
    """A network's `(steps, units)` states and `(steps, outputs)` outputs, under an edit that patches or steers it.

    Args:
        model: one network, of any kind that `audit` takes. It is left as it was.
        episodes: the inputs to run it on.
        edit: `edit(states, rows)` is given some `(n, units)` states of the layer as NumPy, with their `(n,)` rows in
            the episodes' flat arrays. It returns the states from which the network goes on.
        layer: as in `audit`.
        forward: as in `audit`.
        initial_state: `(episodes, ...)`, for a model that takes one.
        noise: whether to turn on the Gaussian noise that the model draws only in training mode.
        seed: of the model's own noise, which is the same whatever the edit.

    Returns:
        The `states`, as edited, and the `outputs`. Those are None if the model's first output is not one row a step or
        an episode, or does not depend on this layer. A run's policy gives the probabilities of its actions.

    Examples:
        >>> late = episodes.clock >= 10
        >>> intact = il.trace(model, episodes, layer="rnn")
        >>> silenced = il.trace(model, episodes, lambda states, rows: states * ~late[rows, None], layer="rnn")
        >>> np.allclose(silenced.outputs[~late], intact.outputs[~late], atol=1e-5)
        True
    """
    if edit is not None and not callable(edit):
        raise InputError("edit must be a function of (states, rows). Give layer= and the rest by their names.")
    with _network(model, episodes, layer, forward, initial_state, noise, seed, outputs=True) as (network, shown):
        return network.trace(shown, None if edit is None else partial(_checked_edit, edit))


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


@contextmanager
def _network(
    model: Any,
    episodes: Episodes,
    layer: str | None,
    forward: Forward | None,
    initial_state: Any,
    noise: bool,
    seed: int,
    *,
    outputs: bool = False,
) -> Iterator[tuple[Network, Episodes]]:
    """The model as the engine sees it, and the episodes that it is to be given."""
    if isinstance(model, list | tuple):
        raise InputError("This takes one network. Call it for each.")
    episodes, given = with_defaults(
        model, episodes, {"layer": layer, "forward": forward, "initial_state": initial_state}
    )
    layer, seed = given.get("layer"), Options.of({"seed": seed}).seed
    options = ModelOptions.of({"forward": given.get("forward"), "noise": noise})
    episodes = replace(episodes, initial_state=initial_states(given.get("initial_state"), episodes))
    with one_thread():
        if not is_whole(model, layer, options):
            with restored(as_modules(model)):
                yield _of_layer(model, episodes, layer, options, seed, outputs=outputs), episodes
        elif isinstance(model, Model):
            make = partial(policy_copy, model, is_silenced=not options.noise)
            own_noise = noise_of(make, episodes, seed, in_training=options.noise)
            yield PolicyNetwork(lambda: with_noise(make(), own_noise), _WORDS), episodes
        else:
            yield Traceable(model, _WORDS, episodes, seed), episodes


def _of_layer(
    model: Any, episodes: Episodes, layer: str | None, options: ModelOptions, seed: int, *, outputs: bool
) -> Network:
    network, initial = audit_copy(model), episodes.initial_state
    (found,) = examine(
        network, episodes, [layer], options.forward, initial=initial, seed=seed, lesions=outputs, noise=options.noise
    )
    keep_from_rounding(network, found.copy(network), joint_trial([found]))
    width = prod(found.outputs_layout.shape) if outputs and found.outputs_layout else 0
    if episodes.steps * width > MOST_STATE_VALUES:
        raise InputError(
            f"The model has {width:,} outputs a step, so at most {MOST_STATE_VALUES // width:,} steps can be held. "
            "Give fewer, with episodes.select, or let forward= return only the outputs that you need."
        )
    whole = replace(found, summary=None)
    return LayerNetwork(Layers(lambda: network, [whole]), whole, _WORDS)


def _checked_edit(edit: Edit, states: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The user's function gets a copy, which it may change in place."""
    returned = edit(states.copy(), rows)
    edited = None if returned is None else as_array(returned)
    if edited is None or edited.shape != states.shape:
        found = "None" if edited is None else f"shape {edited.shape}"
        raise InputError(
            f"edit was given states of shape {states.shape}, and returned {found}. Return them, as edited."
        )
    return edited.astype(states.dtype)
