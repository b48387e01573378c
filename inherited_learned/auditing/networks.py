"""`audit`: is this structure in my own network learned or inherited?"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from inherited_learned.auditing.arrays import checked_states, initial_states
from inherited_learned.auditing.capture import Forward, Replayer, call_plainly
from inherited_learned.auditing.contents import unwrapped
from inherited_learned.auditing.copying import copy_of, restored
from inherited_learned.auditing.engine import run_audit
from inherited_learned.auditing.hooks import choose_layer, hook_notes, locate
from inherited_learned.auditing.options import require_whole
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.report.report import Report
from inherited_learned.auditing.step_zero import require_alike
from inherited_learned.auditing.subjects import Score, States, Subjects
from inherited_learned.auditing.twins import twins_of, with_gain
from inherited_learned.auditing.weights import TrainedWeights
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError
from inherited_learned.training.loop import one_thread

OPEN_LOOP = (
    "Every network is given the same recorded inputs. If the trained network's actions shaped those inputs, the twins "
    "replay its trajectories, and the lesions are open-loop."
)


def audit(
    model: nn.Module | Sequence[nn.Module],
    episodes: Episodes,
    *,
    layer: str | None = None,
    forward: Forward | None = None,
    untrained: Any = None,
    start: Any = None,
    frozen: Sequence[str] = (),
    twins: int = 8,
    score: Score | None = None,
    gains: Sequence[float] = (),
    recurrent: str = "weight_hh",
    **options: Any,
) -> Report:
    """For each label, how much of what a linear probe finds in a layer's states was there without training.

    model: a trained module, or a list of them from several seeds. It is left exactly as it was.
    layer: the submodule, or method of one, whose result is the states. By default, the only recurrent layer.
    forward: `forward(model, inputs)` if the model is not called with just `(batch, time, features)`.
    untrained: the step-0 state dict or module, a function that builds a new network, or a list of these.
    start: the network's own step-0 state dict or module, or one for each model. The comparison with it is paired.
    frozen: the names of parts that were never trained, which the twins keep.
    twins: how many fresh initialisations to make.
    score: `score(outputs, episodes)` measures behaviour under lesions: one value a step, and more is better.
    gains: also try a twin with the weights whose names contain `recurrent` multiplied by each of these.
    options: `kinds`, `mask`, `initial_state`, `smallest_effect`, `seed` and the rest; see docs/audit.md.
    """
    plan = Plan.of(episodes, options)
    require_whole("twins", twins, 2)
    originals: list[Any] = list(model) if isinstance(model, list | tuple) and model else [model]
    models = _copies(originals)
    for name, function in (("forward", forward), ("score", score)):
        if function is not None and not callable(function):
            raise InputError(f"{name} must be a function, not a {type(function).__name__}.")
    layer, seed = choose_layer(models[0], layer), plan.options.seed
    with one_thread(), restored(originals):
        replayer = Replayer(
            episodes, layer, forward or call_plainly, initial_states(plan.options.initial_state, episodes), seed
        )
        replayer = replayer.examined(models[0], scored=score is not None)
        for index, each in enumerate(models):
            replayer.materialise(each, twins + index)
        weights = TrainedWeights.of(originals, frozen, replayer.trial)
        fresh = twins_of(models, weights, replayer, untrained, start, twins)

        def states_of(network: nn.Module, name: str) -> States:
            return lambda: checked_states(replayer.play(network, np.arange(len(episodes))).states, episodes, name)

        tuned = {f"gain ×{gain:g}": with_gain(fresh.models[0], gain, recurrent) for gain in gains}
        subjects = Subjects(
            description=_described(models[0], layer),
            trained=[states_of(each, f"The states of trained network {i}") for i, each in enumerate(models)],
            twins=[states_of(each, f"The states of untrained twin {i}") for i, each in enumerate(fresh.models)],
            starts=[states_of(each, f"The step-0 states of network {i}") for i, each in enumerate(fresh.starts)],
            twin_origin=fresh.origin,
            step_zero=fresh.step_zero,
            provisional=fresh.provisional,
            tuned={rung: states_of(each, f"The states of the twin with {rung}") for rung, each in tuned.items()},
            players=[partial(replayer.play, each) for each in models] if replayer.outputs_layout else [],
            score=score,
            propagates=replayer.propagates,
            notes=[*replayer.notes, *fresh.notes, *hook_notes(models[0], fresh.models), OPEN_LOOP],
        )
        return run_audit(plan, subjects)


def _copies(originals: Sequence[Any]) -> list[nn.Module]:
    """Of the trained networks, which must all have one architecture."""
    models: list[nn.Module] = []
    for index, each in enumerate(originals):
        what = f"Model {index}" if index else "The model"
        if not isinstance(each, nn.Module):
            raise InputError(f"{what} is a {type(each).__name__}, not a torch.nn.Module. For arrays, use audit_states.")
        if isinstance(unwrapped(each), torch.jit.ScriptModule):
            raise InputError(
                f"{what} is a TorchScript module, whose inner calls cannot be seen. Pass the module that it was made "
                "from, or a new one after new.load_state_dict(scripted.state_dict())."
            )
        models.append(copy_of(each))
        require_alike(models[-1], models[0], what)
    return models


def _described(model: nn.Module, layer: str) -> str:
    module, method = locate(model, layer)
    top = (
        f", the top of its {module.num_layers} layers"
        if isinstance(module, nn.RNNBase) and module.num_layers > 1
        else ""
    )
    kind = type(module).__name__ + ("" if method == "forward" else f".{method}")
    return f"the states of layer '{layer}' ({kind}{top})" if layer else f"the states of the network ({kind}{top})"
