"""Find out by trial how a user's module takes its inputs, and how a layer treats time, the batch and a lesion."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from inherited_learned.auditing.arrays import as_array, initial_states
from inherited_learned.auditing.behaviour import summary_for
from inherited_learned.auditing.capture import STEPS_AT_ONCE, Forward, Replayer, differ
from inherited_learned.auditing.contents import registered_tensors, same_values
from inherited_learned.auditing.copying import copy_of
from inherited_learned.auditing.hooks import first_tensor, gives_its_recurrent_state, tap
from inherited_learned.auditing.layers import Layer, choose_layer, locate
from inherited_learned.auditing.layouts import Layout, Shape, outputs_layouts, states_layouts
from inherited_learned.auditing.libraries import call_plainly, needs_time_axis, require_readable
from inherited_learned.auditing.plan import Plan
from inherited_learned.auditing.precision import input_type
from inherited_learned.auditing.subjects import Score
from inherited_learned.auditing.units import Units
from inherited_learned.data.observations import form_of, is_flat, parts_of
from inherited_learned.errors import InputError, describe

_TIME_FIRST = "If it takes (time, batch, features), pass forward=lambda model, x: model(x.transpose(0, 1))."
_NO_TIME = "If it has no time axis, build the episodes with Episodes.from_samples."
_TOKENS = "If it takes token ids, build the episodes with Episodes.from_tokens."
_AS_FLOATS = (
    "The model does not take bytes, so it gets the same values, from 0 to 255, as floats. If it was trained on scaled "
    "images, its results are wrong: pass forward=lambda model, x: model(x / 255), or scale the observations."
)
_LARGE = 1_000_000  # weights, from which a model is worth sparing
_SHORT_TRIAL = 13  # steps
_VALUES_AT_ONCE = 2**24  # in any one module's result


def examine(
    model: nn.Module,
    plan: Plan,
    layers: Sequence[str | None],
    forward: Forward | None = None,
    score: Score | None = None,
    *,
    played: bool = False,
) -> list[Replayer]:
    """A replayer for each layer, or an error that says what to change. Only copies run, on a few short episodes.

    `played` says that the user's own function will play with the lesioned model, so lesions need no outputs.
    """
    episodes = plan.episodes
    initial = initial_states(plan.options.initial_state, episodes)
    blank = Replayer(episodes, "", forward or call_plainly, initial, plan.options.seed, score=score)
    try:
        names = [choose_layer(model, layer) for layer in layers]
    except InputError:
        shapes = {}
        with suppress(InputError):
            shapes = _shapes_in_words(_fitted(blank, model), model)
        names = [choose_layer(model, layer, shapes) for layer in layers]
    fitted, replayers = _fitted(blank, model), []
    for name in names:
        replayer, intact = _with_layer(replace(fitted, layer=name), model, scored=score is not None)
        plan.require_within_limits(replayer.width, f"Layer {name!r}")
        tried = _tried_with_lesion(replayer, model, intact, scored=score is not None, played=played)
        replayers.append(tried if plan.options.lesion_controls else replace(tried, notes=replayer.notes))
    return replayers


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
    for as_floats in [False, True] if has_bytes else [False]:
        for merged in merging:
            for steps in [_SHORT_TRIAL, None] if large and episodes.lengths.max() > _SHORT_TRIAL else [None]:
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
    fixes = [fix for fix, fits in ((_TOKENS, ids), (_NO_TIME, episodes.timed)) if fits]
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
    inputs, which = replayer.examples()
    layer, other = Layer.of(model, replayer.layer), _unlike(inputs[0], replayer.episodes.observations)
    cut, late, neighbour = inputs.shape[1] // 2, inputs.copy(), inputs.copy()
    late[:, cut:], neighbour[1] = other[cut:], other
    stepwise = gives_its_recurrent_state(
        replayer.copy(model), replayer.layer, lambda tapped: replayer.call(tapped, inputs, which)
    )
    states, outputs = _layouts(replayer, model, inputs, which)
    unscored: list[Layout | None] = [None]
    for states_layout, outputs_layout in product(states, outputs or unscored):
        channels_first = states_layout is Layout.CHANNELS
        units = Units.of(states[states_layout], layer.reduction, replayer.layer, channels_first=channels_first)
        replayer = replace(
            replayer, stepwise=stepwise, units=units, states_layout=states_layout, outputs_layout=outputs_layout
        )
        intact = replayer.run(model, inputs, which)
        mixed = [differ(a[::2], b[::2]) for a, b in zip(intact, replayer.run(model, neighbour, which), strict=True)]
        if not mixed[0] and not (mixed[-1] and outputs_layout is Layout.FLAT):
            break
    if mixed[0] and differ(intact[0], replayer.run(model, inputs, which)[0]):
        raise InputError(
            "The model gives different states each time, though the global generators of torch, NumPy and Python "
            "were seeded. Draw its noise from one of those, so that lesions can be paired."
        )
    if mixed[0]:
        raise InputError(f"One episode's states depend on the others in its batch. {_TIME_FIRST}")
    ahead = [differ(a[:, :cut], b[:, :cut]) for a, b in zip(intact, replayer.run(model, late, which), strict=True)]
    notes = list(replayer.notes)
    if ahead[0]:
        notes.append("This layer sees the future: its states depend on later inputs, which no input baseline has.")
    is_lstm = isinstance(locate(model, replayer.layer)[0], nn.LSTM | nn.LSTMCell)
    if is_lstm and not (layer.cell or layer.input or ahead[0]):
        notes.append(
            "The LSTM's hidden state is studied. Its cell state can carry what that lacks or loses: to audit it, name "
            f"the layer '{replayer.layer}:cell'."
        )
    if units.words and not layer.reduction:
        notes.append(
            f"The layer is wide, so its units are {units.words}, in every network alike. What varies within a patch "
            f"is not read. For a finer grid, name it as in '{replayer.layer}:pool8'."
        )
    replayer = replace(replayer, padded=not any(ahead) and outputs_layout is not Layout.EPISODE, notes=tuple(notes))
    if outputs_layout and (replayer.score or not scored):
        summary = summary_for(model, replayer.episodes, intact[1].shape[2], replayer.score, causal=not ahead[1])
        replayer = replace(replayer, summary=summary, score=summary.score if summary else replayer.score)
    return replayer, intact


def _unlike(episode: np.ndarray, observations: np.ndarray) -> np.ndarray:
    """An episode that differs from this one in every value that varies."""
    other = episode.copy()
    for part, whole in zip(parts_of(other).values(), parts_of(observations).values(), strict=True):
        low, high = whole.min(axis=0), whole.max(axis=0)
        part[...] = np.where(part == high, low, high)
    return other


def _layouts(
    replayer: Replayer, model: nn.Module, inputs: np.ndarray, which: np.ndarray
) -> tuple[dict[Layout, Shape], list[Layout]]:
    """Those that fit the layer's results, and those that fit the model's output."""
    (batch, time), name = inputs.shape[:2], f"Layer {replayer.layer!r}"
    model_copy, heard = replayer.copy(model), list[Shape | None]()
    tap(model_copy, replayer.layer, hear=lambda result: heard.append(None if result is None else tuple(result.shape)))
    output = first_tensor(replayer.call(model_copy, inputs, which))
    if not heard and Layer.of(model, replayer.layer).inner:
        raise InputError(f"{name} never ran, or was given a packed sequence, inside which no state can be read.")
    if not heard:
        raise InputError(f"{name} never ran. Name one that does; forward= must call the model that it is given.")
    if heard[0] is None:
        raise InputError(f"{name} returns no tensor. Name a layer that returns its states.")
    states = states_layouts([shape or () for shape in heard], batch, time)
    outputs = [] if output is None else outputs_layouts(tuple(output.shape), batch, time)
    if not states and len(heard) == 1 and heard[0][:1] == (batch,) and time not in heard[0]:
        raise InputError(
            f"{name} gives one result for a whole episode, of shape {heard[0][1:]}. Name the layer whose steps it "
            f"reads, and pick the step that matters with mask=. {_NO_TIME}"
        )
    if not states:
        raise InputError(
            f"{name} ran {len(heard)} times and gave shape {heard[0]}, for {batch} episodes of {time} steps. It must "
            "run once and give (batch, time, ...), (time, batch, ...), (batch × time, ...) or (batch, channels, time), "
            f"or once a step and give (batch, ...). {_TIME_FIRST} {_NO_TIME}"
        )
    if {Layout.BATCH, Layout.CHANNELS} <= states.keys():  # as many units as steps, so try fewer steps
        with suppress(Exception):
            shorter = _layouts(replayer, model, inputs[:, : time - 1 - (time - 1 == batch)], which)[0]
            states = {layout: shape for layout, shape in states.items() if layout in shorter} or states
        states = dict([next(iter(states.items()))])
    return states, outputs


def _tried_with_lesion(
    replayer: Replayer, model: nn.Module, intact: list[np.ndarray], *, scored: bool, played: bool
) -> Replayer:
    def unscored(cause: str) -> Replayer:
        notes = replayer.notes if played else (*replayer.notes, f"There are no lesions, since {cause}.")
        return replace(replayer, outputs_layout=None, notes=notes)

    if not replayer.outputs_layout:
        replayer = unscored("the model's first output is not one row a step or an episode; forward= can return one")
    elif not scored and intact[0].shape == intact[1].shape and not differ(*intact):
        replayer = unscored("the model's first output is the states themselves; forward= can return its behaviour")
    if not (replayer.outputs_layout or played):
        return replayer

    def pushed(size: float) -> tuple[np.ndarray, np.ndarray]:
        """The model's output, and the states that arrive at the edit."""
        arriving: list[np.ndarray] = []

        def push(states: Tensor) -> Tensor:
            arriving.append(as_array(states).flatten())
            return states + size * torch.arange(1, states.shape[-1] + 1).sin().to(states)

        return replayer.run(model, *replayer.examples(), push)[-1], np.concatenate(arriving)

    size, still = float(np.nan_to_num(intact[0], posinf=0, neginf=0).std()) or 1.0, pushed(0.0)
    reaches, propagates = map(differ, still, pushed(size))
    # A saturated output, such as a confident softmax, may need a hard push, and from one side.
    reaches = reaches or any(differ(still[0], pushed(times * size)[0]) for times in (-10, 10, -1000, 1000))
    if replayer.outputs_layout and not reaches:
        replayer = unscored("changing this layer's result does not change the model's output")
        if not played:
            return replayer
    notes = (*replayer.notes, *_lesion_notes(replayer, model, propagates=propagates))
    return replace(replayer, can_lesion=True, propagates=propagates, notes=notes)


def _lesion_notes(replayer: Replayer, model: nn.Module, *, propagates: bool) -> Iterator[str]:
    layer, module = Layer.of(model, replayer.layer), locate(model, replayer.layer)[0]
    if replayer.episodes.lengths.max() == 1:
        return
    if not propagates and isinstance(module, nn.RNNBase) and not layer.input:
        yield (
            "Lesions do not propagate: this layer is bidirectional or packed, or its own forward returns something "
            "other than the state that it carries on, so they change only what later layers read."
        )
    elif not propagates:
        yield (
            "Lesions do not propagate: this layer's result is not carried to its next step, so they change only "
            "what later layers read. If a cell or a method takes each step, name it as the layer."
        )
