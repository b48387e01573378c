"""Run a user's module over episodes, and read the states of one layer or of several."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from inherited_learned.auditing.arrays import as_array
from inherited_learned.auditing.behaviour import Summary
from inherited_learned.auditing.copying import copy_of
from inherited_learned.auditing.hooks import Hear, eagerly, first_tensor, seeded, tap
from inherited_learned.auditing.layers import described
from inherited_learned.auditing.layouts import Layout, batch_first
from inherited_learned.auditing.precision import first_weight, without_cudnn
from inherited_learned.auditing.subjects import Played, Score
from inherited_learned.auditing.units import Units
from inherited_learned.data.episodes import Episodes, offsets_of
from inherited_learned.data.observations import parts_of
from inherited_learned.errors import InputError
from inherited_learned.models.model import StateEdit

Forward = Callable[..., Any]  # (model, inputs), or (model, inputs, initial states)
STEPS_AT_ONCE = 32_768


class _Heard(BaseException):
    """Ends a call once every wanted layer has run. No `except Exception` in a model catches it."""


@dataclass(frozen=True, eq=False)
class Replayer:
    """How to run this architecture, and read one layer. `examination.examine` fills in the fields with defaults."""

    episodes: Episodes
    layer: str
    forward: Forward
    initial: np.ndarray | None
    seed: int
    dtype: torch.dtype = torch.float32  # of the inputs that are floats
    bytes_as_floats: bool = False  # whether the model refuses images as bytes
    merged: bool = False  # whether it takes a row for each step, with no time axis
    trial_steps: int | None = None  # how much of the longest episode a trial uses, if not all
    steps_at_once: int = STEPS_AT_ONCE
    shares_weights: bool = False  # whether a batch's copy of the model need not have weights of its own
    stepwise: bool = False  # whether lesions are made inside a stock recurrence
    units: Units | None = None
    states_layout: Layout = Layout.BATCH
    outputs_layout: Layout | None = None  # None if the outputs cannot be scored
    summary: Summary | None = None  # what is kept of outputs that are too wide to hold
    score: Score | None = None  # of the outputs that `play` gives: the user's own, or the one for their summary
    padded: bool = False  # whether episodes of different lengths may share a batch
    can_lesion: bool = False
    propagates: bool = False
    notes: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        """How many units the layer has."""
        assert self.units is not None
        return self.units.width

    def describe(self, model: nn.Module) -> str:
        """The layer in words, for the report."""
        return described(model, self.layer, self.units.words if self.units else "")

    def play(self, model: nn.Module, chosen: np.ndarray, lesion: StateEdit | None = None) -> Played:
        """The states and outputs on some episodes. The same episodes get the same noise, whatever the lesion."""

        def rows(inputs: np.ndarray, which: np.ndarray, running: np.ndarray, number: int) -> list[np.ndarray]:
            parts = [part[running] for part in self.run(model, inputs, which, lesion, number)]
            if self.summary and self.outputs_layout:
                parts[1] = self.summary(parts[1], self.episodes.select(which))
            return parts

        flat = self._in_batches(chosen, rows)
        return Played(flat[0], flat[1] if len(flat) > 1 else None)

    def lesioned(self, model: nn.Module, edit: StateEdit | None) -> nn.Module:
        """A copy whose layer is edited on `(..., units)` at every call, whatever its batch and its number of steps.

        It keeps no states, and has the weights to itself.
        """
        edited = copy_of(model)
        if edit is not None:
            self._tap(edited, edit, None)
        return edited

    def trial(self, model: nn.Module) -> np.ndarray:
        """The states of this very module, and not of a copy, on a few episodes. The module is left tapped."""
        return joint_trial([self])(model)

    def materialise(self, model: nn.Module, number: int) -> None:
        """Call this very module once if it has lazy layers, so that they draw their weights."""
        if any(map(is_lazy, (*model.parameters(), *model.buffers()))):
            self.call(model, *self.examples(), key=(3, number))

    def examples(self) -> tuple[np.ndarray, np.ndarray]:
        """A few copies of the longest episode, and its index for each."""
        longest = int(self.episodes.lengths.argmax())
        one = self.episodes.select([longest]).observations[: self.trial_steps]
        which = np.full(4 if len(one) == 3 else 3, longest)  # unlike the length, so that the axes can be told apart
        return np.stack([one] * len(which)), which

    def copy(self, model: nn.Module) -> nn.Module:
        """One for each batch, since a module may keep its state from one call to the next."""
        return copy_of(model, share_weights=self.shares_weights)

    def call(self, model: nn.Module, inputs: np.ndarray, which: np.ndarray, key: tuple[int, int] = (0, 0)) -> Any:
        """What this very module returns for `(batch, time, ...)` inputs from the episodes `which`."""
        like = first_weight(model)
        parts = {name: self._tensor(part, like.device) for name, part in parts_of(inputs).items()}
        given: list[Any] = [parts.get("", parts)]
        if self.initial is not None:
            initial = torch.tensor(self.initial[which])
            given.append(initial.to(like if initial.is_floating_point() else like.device))
        with seeded(self.seed, *key), eagerly(), without_cudnn(), torch.no_grad():
            return self.forward(model, *given)

    def run(
        self, model: nn.Module, inputs: np.ndarray, which: np.ndarray, lesion: StateEdit | None = None, number: int = 0
    ) -> list[np.ndarray]:
        """A copy's states, and its outputs if they can be scored, each as `(batch, time, width)`."""
        model, heard = self.copy(model), list[np.ndarray]()
        self._tap(model, lesion, lambda result: heard.append(self._read(result)))
        output = self.call(model, inputs, which, key=(0, number))
        parts = [self._states(heard, inputs)]
        if self.outputs_layout:
            parts.append(batch_first([as_array(first_tensor(output))], self.outputs_layout, *inputs.shape[:2]))
        return parts

    def _tensor(self, values: np.ndarray, device: torch.device) -> Tensor:
        tensor = torch.from_numpy(values.copy()).to(device)
        if tensor.is_floating_point() or (self.bytes_as_floats and tensor.dtype == torch.uint8):
            tensor = tensor.to(self.dtype)
        return tensor.flatten(0, 1) if self.merged else tensor

    def _tap(self, model: nn.Module, edit: StateEdit | None, hear: Hear | None) -> None:
        through = self.units.through(edit) if edit and self.units else edit
        tap(model, self.layer, edit=through, hear=hear, stepwise=self.stepwise)

    def _read(self, result: Tensor | None) -> np.ndarray:
        if result is None:
            raise InputError(f"Layer {self.layer!r} returns no tensor. Name a layer that returns its states.")
        return as_array(self.units.read(result) if self.units else result).copy()  # a later layer may work in place

    def _states(self, heard: Sequence[np.ndarray], inputs: np.ndarray) -> np.ndarray:
        batch, time = inputs.shape[:2]
        layout = Layout.BATCH if self.states_layout is Layout.CHANNELS else self.states_layout  # as `Units` reads it
        steps = (states := batch_first(heard, layout, batch, time)).shape[1] if heard else 0
        if steps != time:
            raise InputError(f"Layer {self.layer!r} gave {steps} steps for {time} of input.")
        return states

    def _in_batches(self, chosen: np.ndarray, rows: Callable[..., list[np.ndarray]]) -> list[np.ndarray]:
        """Arrays with a row for each step of the chosen episodes, which `rows` gives a batch at a time."""
        lengths, observations = self.episodes.lengths[chosen], self.episodes.observations
        starts, flat = offsets_of(lengths), list[np.ndarray]()
        for number, batch in enumerate(self._batches(lengths)):
            times = np.arange(lengths[batch].max())
            running = times < lengths[batch, None]
            inputs = np.zeros((*running.shape, *observations.shape[1:]), observations.dtype)
            inputs[running] = observations[self.episodes.rows_of(chosen[batch])]
            parts = rows(inputs, chosen[batch], running, number)
            flat = flat or [np.empty((starts[-1], part.shape[1]), dtype=part.dtype) for part in parts]
            for whole, part in zip(flat, parts, strict=True):
                whole[(starts[batch, None] + times)[running]] = part
        return flat

    def _batches(self, lengths: np.ndarray) -> Iterator[np.ndarray]:
        order = np.argsort(-lengths, kind="stable")
        while len(order):
            batch = order[: max(self.steps_at_once // lengths[order[0]], 1)]
            batch = batch if self.padded else batch[lengths[batch] == lengths[batch[0]]]
            yield batch
            order = order[len(batch) :]


def replay_layers(replayers: Sequence[Replayer], model: nn.Module) -> list[np.ndarray]:
    """Each layer's `(steps, units)` states on all the episodes, from one replay that stops at the last of them."""
    lead = replace(replayers[0], padded=all(each.padded for each in replayers))

    def rows(inputs: np.ndarray, which: np.ndarray, running: np.ndarray, number: int) -> list[np.ndarray]:
        network, heard = lead.copy(model), [list[np.ndarray]() for _ in replayers]
        wanted = [inputs.shape[1] if each.states_layout is Layout.LOOP else 1 for each in replayers]
        # A loop is run to its end, so that one which takes more steps than its input is found.
        may_stop = all(each.states_layout is not Layout.LOOP for each in replayers) or inputs.shape[1] == 1

        def listener(replayer: Replayer, calls: list[np.ndarray]) -> Hear:
            def hear(result: Tensor | None) -> None:
                calls.append(replayer._read(result))
                if may_stop and list(map(len, heard)) == wanted:
                    raise _Heard

            return hear

        for replayer, calls in zip(replayers, heard, strict=True):
            replayer._tap(network, None, listener(replayer, calls))
        with suppress(_Heard):
            lead.call(network, inputs, which, key=(0, number))
        return [each._states(calls, inputs)[running] for each, calls in zip(replayers, heard, strict=True)]

    return lead._in_batches(np.arange(len(lead.episodes)), rows)


def joint_trial(replayers: Sequence[Replayer]) -> Callable[[nn.Module], np.ndarray]:
    """Like `Replayer.trial`, for all these layers at once. Each layer's states are as large as they come."""

    def trial(model: nn.Module) -> np.ndarray:
        heard = [np.zeros(0)]
        for each in replayers:
            each._tap(model, None, lambda result, each=each: heard.append(each._read(result).ravel()))  # type: ignore[misc]
        replayers[0].call(model, *replayers[0].examples())
        return np.concatenate(heard)

    return trial


def differ(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two results differ by more than rounding. NaNs are left for the check that names their episode."""
    if first.shape != second.shape:
        return True
    first, second = first.astype(np.float64), second.astype(np.float64)
    known = np.isfinite(first) & np.isfinite(second)
    return bool(np.abs(first[known] - second[known]).max(initial=0) > 1e-6 * np.abs(first[known]).max(initial=0))
