"""Find out by trial where a lesion of a layer can act, and whether it reaches the output and the next step."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod

import numpy as np
from torch import nn

from inherited_learned.networks.torch.capture.layers import Layer, locate
from inherited_learned.networks.torch.capture.layouts import Order
from inherited_learned.networks.torch.capture.replayer import Replayer, differ
from inherited_learned.networks.torch.capture.units import Units

_READ_OUT_INSIDE = (
    "There are no lesions, since this layer computes its other results from the state before a lesion could change it. "
    "Let a submodule or a method return the state alone, and name that."
)


def gives_its_recurrent_state(replayer: Replayer, model: nn.Module) -> bool:
    """Whether the layer is an `nn.RNN`, `GRU` or `LSTM`, of any subclass, whose result is the state that it carries on.

    If so, what is written into that state at each step is read from the result, in the same rows. A subclass may
    transform the state before it returns it, and a lesion fitted to the one does not suit the other.
    """
    layer, module = Layer.of(model, replayer.layer), locate(model, replayer.layer)[0]
    if not isinstance(module, nn.RNNBase) or module.bidirectional or layer.inner or layer.input:
        return False
    (inputs, which), layout = replayer.examples(), replayer.layout
    shape = (prod(inputs.shape[:2]), prod(layout.shape))
    written = np.random.default_rng(0).integers(-64, 64, shape) / 16  # exact in half precision too
    stepwise = replace(replayer, stepwise=True, units=Units(layout), outputs_layout=None)
    try:
        (states,) = stepwise.run(model, inputs, which, lambda _, rows: written[rows])
    except Exception:  # its sequence is packed, or is not the episode's
        return False
    return np.array_equal(states.reshape(shape), written)


def tried_with_lesion(
    replayer: Replayer, model: nn.Module, intact: list[np.ndarray], *, scored: bool, played: bool
) -> Replayer:
    """With what lesions can do, and notes on what they cannot. `intact` has the trial's states and any outputs."""

    def unscored(cause: str) -> Replayer:
        notes = replayer.notes if played else (*replayer.notes, f"There are no lesions, since {cause}.")
        return replace(replayer, outputs_layout=None, notes=notes)

    if not replayer.outputs_layout:
        replayer = unscored("the model's first output is not one row a step or an episode; forward= can return one")
    elif not scored and intact[0].shape == intact[1].shape and not differ(*intact):
        replayer = unscored("the model's first output is the states themselves; forward= can return its behaviour")
    if not (replayer.outputs_layout or played):
        return replayer
    inputs, which = replayer.examples()
    time = inputs.shape[1]

    def pushed(size: float, first_step: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The model's output, and the states that arrive at the edit."""
        arriving: list[np.ndarray] = []
        direction = np.sin(np.arange(1, replayer.width + 1))

        def push(states: np.ndarray, rows: np.ndarray) -> np.ndarray:
            arriving.append(states.flatten())
            return states + size * direction * (rows[:, None] % time >= first_step)

        return replayer.run(model, inputs, which, push)[-1], np.concatenate(arriving)

    size, still = float(np.nan_to_num(intact[0], posinf=0, neginf=0).std()) or 1.0, pushed(0.0)
    reaches, propagates = map(differ, still, pushed(size))
    # A saturated output, such as a confident softmax, may need a hard push, and from one side.
    hard = [times * size for times in (-10, 10, -1000, 1000)]
    if replayer.outputs_layout and not (reaches or any(differ(still[0], pushed(each)[0]) for each in hard)):
        replayer = unscored("changing this layer's result does not change the model's output")
        if not played:
            return replayer
    beside_a_read_out = replayer.layout.result > 0 and replayer.layout.order is Order.LOOP
    if beside_a_read_out and not any(differ(still[0], pushed(each, time - 1)[0]) for each in hard):
        return replace(replayer, outputs_layout=None, notes=(*replayer.notes, _READ_OUT_INSIDE))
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
