"""Find out by trial how a user's module takes its inputs, and how a layer treats time, the batch and a lesion."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from torch import nn
from torch.nn.parameter import is_lazy

from inherited_learned.data.episodes import Episodes
from inherited_learned.data.observations import form_of, is_flat, parts_of
from inherited_learned.errors import InputError, describe
from inherited_learned.networks.network import Score
from inherited_learned.networks.torch.capture.axes import NO_TIME, outputs_layout, sees_the_future
from inherited_learned.networks.torch.capture.batches import Batching
from inherited_learned.networks.torch.capture.hooks import first_tensor
from inherited_learned.networks.torch.capture.layers import Layer, choose_layer, locate
from inherited_learned.networks.torch.capture.layouts import Order, Shape
from inherited_learned.networks.torch.capture.lesion_trials import gives_its_recurrent_state, tried_with_lesion
from inherited_learned.networks.torch.capture.maps import arranged_for
from inherited_learned.networks.torch.capture.outputs import summary_for
from inherited_learned.networks.torch.capture.own_noise import marked_if_noisy, with_training_noise
from inherited_learned.networks.torch.capture.precision import input_type
from inherited_learned.networks.torch.capture.replayer import STEPS_AT_ONCE, Forward, Replayer
from inherited_learned.networks.torch.capture.trials import Trials
from inherited_learned.networks.torch.capture.tuples import chosen_layout
from inherited_learned.networks.torch.capture.units import Units
from inherited_learned.networks.torch.capture.verification import verified
from inherited_learned.networks.torch.contents import registered_tensors, same_values
from inherited_learned.networks.torch.copying import copy_of
from inherited_learned.networks.torch.libraries import call_plainly, needs_time_axis, require_readable

_TOKENS = "If it takes token ids, build the episodes with Episodes.from_tokens."
_AS_FLOATS = (
    "The model does not take bytes, so it gets the same values, from 0 to 255, as floats. If it was trained on scaled "
    "images, its results are wrong: pass forward=lambda model, x: model(x / 255), or scale the observations."
)
_LARGE = 1_000_000  # weights, from which a model is worth sparing
_SHORT_TRIAL, _LONG_TRIAL = 13, 100  # steps, for a large model and for a small one
_TRIALS_IN_A_PASS = 64  # a small model's trial is longer still, if so many would cost no more than one replay
_VALUES_AT_ONCE = 2**24  # in any one module's result


def examine(
    model: nn.Module,
    episodes: Episodes,
    layers: Sequence[str | None],
    forward: Forward | None = None,
    score: Score | None = None,
    *,
    initial: np.ndarray | None = None,
    seed: int = 0,
    lesions: bool = True,
    played: bool = False,
    noise: bool = True,
    require_width: Callable[[int, str], None] | None = None,
) -> list[Replayer]:
    """A replayer for each layer, or an error that says what to change. Only copies run, on a few episodes.

    `played` says that the user's own function will play with the lesioned model, so lesions need no outputs.
    `noise` turns on the Gaussian noise that the model draws only in training mode.
    `require_width(units, name)` may refuse a layer before any whole batch is run.
    """
    blank = Replayer(episodes, "", forward or call_plainly, initial, seed, score=score)
    try:
        names = [choose_layer(model, layer) for layer in layers]
    except InputError:
        shapes = {}
        with suppress(InputError):
            shapes = _shapes_in_words(_fitted(blank, model), model)
        names = [choose_layer(model, layer, shapes) for layer in layers]
    fitted, replayers = _fitted(blank, model), []
    if noise:
        fitted = with_training_noise(fitted, model)
    for name in names:
        replayer = replace(fitted, layer=name)
        try:
            replayer, intact = _with_layer(replayer, model, scored=score is not None)
        except InputError:
            if replayer.trial_steps is None:
                raise
            # The layer may take a fixed number of steps, however short its input.
            replayer, intact = _with_layer(replace(replayer, trial_steps=None), model, scored=score is not None)
        if require_width:
            require_width(replayer.width, f"Layer {name!r}")
        tried = tried_with_lesion(replayer, model, intact, scored=score is not None, played=played)
        replayers.append(tried if lesions else replace(tried, notes=replayer.notes))
    return marked_if_noisy(verified(replayers, model), model)


def _fitted(replayer: Replayer, model: nn.Module) -> Replayer:
    """With the form of input that the model takes, and as many steps in a batch as fit in memory."""
    episodes = replayer.episodes
    if replayer.forward is call_plainly:
        require_readable(model, episodes.observations, int(episodes.lengths.max()))
    large = sum(each.numel() for each in model.parameters() if not is_lazy(each)) > _LARGE
    failures: list[Exception] = []
    for form in _forms(replayer, model, large=large):
        inputs, which = form.examples()
        try:
            dtype, notes = input_type(
                episodes.observations,
                model,
                lambda dtype: replace(form, dtype=dtype).call(copy_of(model), inputs, which),  # noqa: B023
            )
            form, tried = replace(form, dtype=dtype, notes=tuple(notes)), copy_of(model)
            sizes = [int(np.prod(shape)) for shape in _shapes(form, tried).values()]
        except InputError:
            raise
        except Exception as error:
            failures.append(error)
            continue
        if form.bytes_as_floats:
            warnings.warn(_AS_FLOATS, stacklevel=4)
            form = replace(form, notes=(*form.notes, _AS_FLOATS))
        sizes += [part.size for part in parts_of(inputs).values()]
        at_once = _VALUES_AT_ONCE * inputs.shape[0] * inputs.shape[1] // max(sizes)
        shares = large and _same_weights(tried, model)
        return replace(form, steps_at_once=min(at_once, STEPS_AT_ONCE), shares_weights=shares)
    raise InputError(_failure(replayer, failures[0])) from failures[0]


def _forms(replayer: Replayer, model: nn.Module, *, large: bool) -> Iterator[Replayer]:
    """The ways to call the model that are worth trying, in order."""
    episodes, plain = replayer.episodes, replayer.forward is call_plainly
    has_bytes = any(part.dtype == np.uint8 for part in parts_of(episodes.observations).values())
    if plain and needs_time_axis(model):
        merging = [False]
    elif episodes.timed:
        merging = [False, True] if plain and replayer.initial is None else [False]
    else:
        merging = [True]
    short = _SHORT_TRIAL if large else max(_LONG_TRIAL, episodes.steps // _TRIALS_IN_A_PASS)
    for as_floats in [False, True] if has_bytes else [False]:
        for merged in merging:
            for steps in [short, None] if episodes.lengths.max() > short else [None]:
                yield replace(replayer, bytes_as_floats=as_floats, merged=merged, trial_steps=steps)


def _failure(replayer: Replayer, error: Exception) -> str:
    inputs, episodes = replayer.examples()[0], replayer.episodes
    if not episodes.timed:
        given = f"{len(inputs)} samples of {form_of(episodes.observations)}"
    elif is_flat(episodes.observations):
        given = f"shape (batch, time, features) = {inputs.shape}"
    else:
        given = f"(batch, time) = {inputs.shape[:2]}, with {form_of(episodes.observations)} at each step"
    extra = "" if replayer.initial is None else " and the initial states"
    ids = is_flat(episodes.observations) and inputs.shape[2] == 1 and not (inputs % 1).any()
    fixes = [fix for fix, fits in ((_TOKENS, ids), (NO_TIME, episodes.timed)) if fits]
    fixes.append("For another signature, pass forward=lambda model, x: ...")
    return f"The model failed on a batch of {given}{extra}: {describe(error)}. {' '.join(fixes)}"


def _shapes(replayer: Replayer, model: nn.Module) -> dict[str, Shape]:
    """Of the first result of each module that runs. This very module is called, and is left with hooks."""
    shapes: dict[str, Shape] = {}
    for name, module in model.named_modules():

        def note(module: nn.Module, inputs: Any, result: Any, name: str = name) -> None:
            if (tensor := first_tensor(result)) is not None and not tensor.is_nested:
                shapes.setdefault(name, tuple(tensor.shape))

        nn.Module.register_forward_hook(module, note)
    replayer.call(model, *replayer.examples())
    return shapes


def _shapes_in_words(replayer: Replayer, model: nn.Module) -> dict[str, str]:
    """Such as `(batch, time, 64)`."""
    batch, time = replayer.examples()[0].shape[:2]
    axes = {time: "time", batch * time: "batch × time", batch: "batch"} if time > 1 else {batch: "batch"}
    words = {}
    for name, shape in _shapes(replayer, replayer.copy(model)).items():
        leading = 2 if time > 1 and set(shape[:2]) in ({batch, time}, {1, time}) else 1
        sizes = [str(axes.get(size, size) if axis < leading else size) for axis, size in enumerate(shape)]
        words[name] = f"({', '.join(sizes)})"
    return words


def _same_weights(first: nn.Module, second: nn.Module) -> bool:
    ours, theirs = registered_tensors(first), registered_tensors(second)
    return all(name in theirs and same_values(ours[name], theirs[name]) for name, _ in first.named_parameters())


def _with_layer(replayer: Replayer, model: nn.Module, *, scored: bool) -> tuple[Replayer, list[np.ndarray]]:
    """With the layouts of the layer's states and of the model's output, and what those were on the trial episodes."""
    trials, layer = Trials(replayer, model), Layer.of(model, replayer.layer)
    layout = arranged_for(layer.reduction, chosen_layout(trials, layer), layer, trials)
    units, outputs = Units.of(layout, layer.reduction, replayer.layer), outputs_layout(trials)
    replayer = replace(replayer, units=units, outputs_layout=outputs)
    ahead = sees_the_future(trials, layout)
    causal_outputs = outputs is None or not sees_the_future(trials, outputs)
    may_pad = not ahead and causal_outputs and not (outputs and outputs.order is Order.EPISODE)
    replayer = replace(
        replayer,
        stepwise=gives_its_recurrent_state(replayer, model),
        batching=Batching.PADDED if may_pad else Batching.EQUAL,
        sees_the_future=ahead,
        notes=(*replayer.notes, *_layer_notes(replayer, model, units, ahead=ahead)),
    )
    record = trials.intact
    calls = record.tensors(layout.result)[layout.call :: layout.period]
    intact = [replayer.states([replayer.read(each) for each in calls], trials.inputs)]
    if outputs:
        intact.append(record.read(outputs))
    if outputs and (replayer.score or not scored):
        summary = summary_for(model, replayer.episodes, intact[1].shape[2], replayer.score, causal=causal_outputs)
        replayer = replace(replayer, summary=summary, score=summary.score if summary else replayer.score)
    return replayer, intact


def _layer_notes(replayer: Replayer, model: nn.Module, units: Units, *, ahead: bool) -> Iterator[str]:
    name, layer = replayer.layer, Layer.of(model, replayer.layer)
    if ahead:
        yield "This layer sees the future: its states depend on later inputs, which no input baseline has."
    if units.layout.backwards:
        yield "This layer takes the steps from last to first. Each state is set beside the step that it has just read."
    if units.layout.result and layer.result is None:
        yield (
            f"The layer's result {units.layout.result} is studied, since that is the state which it carries on. For "
            f"the first tensor that it returns, name '{name}:result0'."
        )
    is_lstm = isinstance(locate(model, name)[0], nn.LSTM | nn.LSTMCell)
    if is_lstm and not (layer.cell or layer.input or layer.result or ahead):
        yield (
            "The LSTM's hidden state is studied. Its cell state can carry what that lacks or loses: to audit it, name "
            f"the layer '{name}:cell'."
        )
    if units.words and not layer.reduction:
        yield (
            f"The layer is wide, so its units are {units.words}, in every network alike. What varies within a patch "
            f"is not read. For a finer grid, name it as in '{name}:pool8'."
        )
