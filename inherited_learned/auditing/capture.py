"""Run a user's module over episodes, and find out by trial how it treats time, the batch and a lesion."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from inherited_learned.auditing.arrays import as_array
from inherited_learned.auditing.copying import copy_of
from inherited_learned.auditing.hooks import eagerly, first_tensor, gives_its_recurrent_state, locate, seeded, tap
from inherited_learned.auditing.precision import first_weight, input_type
from inherited_learned.auditing.subjects import Played
from inherited_learned.data.episodes import Episodes, offsets_of
from inherited_learned.errors import InputError, describe
from inherited_learned.models.model import StateEdit

Forward = Callable[..., Any]  # (model, inputs), or (model, inputs, initial states)
_STEPS_AT_ONCE = 32_768
_TIME_FIRST = "If it takes (time, batch, features), pass forward=lambda model, x: model(x.transpose(0, 1))."


def call_plainly(model: nn.Module, inputs: Tensor, *initial: Tensor) -> Any:
    """A bare stock module gets its own axis order, and an initial state as `(layers, batch, hidden)`."""
    if not isinstance(model, nn.RNNBase):
        return model(inputs, *initial)
    layers = model.num_layers * (1 + model.bidirectional)
    hidden = [state.reshape(len(inputs), layers, -1).transpose(0, 1).contiguous() for state in initial]
    memory = [(h, h.new_zeros(*h.shape[:2], model.hidden_size)) for h in hidden] if model.mode == "LSTM" else hidden
    return model(inputs if model.batch_first else inputs.transpose(0, 1), *memory)


@dataclass(frozen=True, eq=False)
class Replayer:
    """How to run this architecture. `examined` fills in the fields that have defaults."""

    episodes: Episodes
    layer: str
    forward: Forward
    initial: np.ndarray | None
    seed: int
    dtype: torch.dtype = torch.float32  # of the inputs
    stepwise: bool = False  # whether lesions are made inside a stock recurrence
    states_layout: str = ""  # as _layout gives it; or "loop", for a call a step; or "flat", for a row a step
    outputs_layout: str = ""  # empty if the outputs cannot be scored
    padded: bool = False  # whether episodes of different lengths may share a batch
    propagates: bool = False
    notes: tuple[str, ...] = ()

    def play(self, model: nn.Module, chosen: np.ndarray, lesion: StateEdit | None = None) -> Played:
        """The same episodes get the same noise, whatever the lesion."""
        lengths = self.episodes.lengths[chosen]
        starts, flat = offsets_of(lengths), list[np.ndarray]()
        for number, batch in enumerate(self._batches(lengths)):
            times = np.arange(lengths[batch].max())
            running = times < lengths[batch, None]
            inputs = np.zeros((*running.shape, self.episodes.observations.shape[1]), self.episodes.observations.dtype)
            inputs[running] = self.episodes.observations[self.episodes.rows_of(chosen[batch])]
            parts = self._run(model, inputs, chosen[batch], lesion, number)
            flat = flat or [np.empty((starts[-1], part.shape[2]), dtype=part.dtype) for part in parts]
            for whole, part in zip(flat, parts, strict=True):
                whole[(starts[batch, None] + times)[running]] = part[running]
        return Played(flat[0], flat[1] if len(flat) > 1 else None)

    def trial(self, model: nn.Module) -> np.ndarray:
        """The states of this very module, and not of a copy, on a few episodes. The module is left tapped."""
        heard = tap(model, self.layer, None)
        self._forward(model, *self._examples())
        return np.concatenate([np.zeros(0), *(as_array(states).ravel() for states in heard)])

    def materialise(self, model: nn.Module, number: int) -> None:
        """Call this very module once if it has lazy layers, so that they draw their weights."""
        if any(map(is_lazy, (*model.parameters(), *model.buffers()))):
            self._forward(model, *self._examples(), key=(3, number))

    def examined(self, model: nn.Module, *, scored: bool) -> "Replayer":
        """Try the model on copies of the longest episode. `scored` says that the user has a score function."""
        inputs, which = self._examples()
        one, cut = inputs[0], inputs.shape[1] // 2
        try:
            dtype, notes = input_type(
                self.episodes.observations,
                model,
                lambda dtype: replace(self, dtype=dtype)._forward(copy_of(model), inputs, which),
            )
            replayer = replace(self, dtype=dtype)
            heard, output = replayer._call(model, inputs, which, None, 0)
        except InputError:
            raise
        except Exception as error:
            extra = "" if self.initial is None else " and the initial states"
            raise InputError(
                f"The model failed on a batch of shape (batch, time, features) = {inputs.shape}{extra}: "
                f"{describe(error)}. For another signature, pass forward=lambda model, x: ..."
            ) from error
        layouts = self._states_layout(heard, inputs), "" if output is None else _layout(output, inputs)
        if layouts[0] == "flat" and output is not None and _is_flat(output, inputs):
            layouts = "flat", "flat"
        stepwise = gives_its_recurrent_state(
            copy_of(model), self.layer, lambda tapped: replayer._forward(tapped, inputs, which)
        )
        replayer = replace(replayer, stepwise=stepwise, states_layout=layouts[0], outputs_layout=layouts[1])
        intact = replayer._run(model, inputs, which)
        if differ(intact[0], replayer._run(model, inputs, which)[0]):
            raise InputError(
                "The model gives different states each time, though the global generators of torch, NumPy and Python "
                "were seeded. Draw its noise from one of those, so that lesions can be paired."
            )
        low, high = self.episodes.observations.min(axis=0), self.episodes.observations.max(axis=0)
        other, late, neighbour = np.where(one == high, low, high), inputs.copy(), inputs.copy()
        late[:, cut:], neighbour[1] = other[cut:], other
        if differ(intact[0][::2], replayer._run(model, neighbour, which)[0][::2]):
            raise InputError(f"One episode's states depend on the others in its batch. {_TIME_FIRST}")
        ahead = [differ(a[:, :cut], b[:, :cut]) for a, b in zip(intact, replayer._run(model, late, which), strict=True)]
        if ahead[0]:
            notes.append("This layer sees the future: its states depend on later inputs, which no input baseline has.")
        replayer = replace(replayer, padded=not any(ahead) and layouts[1] != "episode", notes=tuple(notes))
        return replayer._tried_with_lesion(model, inputs, which, intact, scored)

    def _examples(self) -> tuple[np.ndarray, np.ndarray]:
        """A few copies of the longest episode, and its index for each."""
        longest = int(self.episodes.lengths.argmax())
        one = self.episodes.select([longest]).observations
        which = np.full(4 if len(one) == 3 else 3, longest)  # unlike the length, so that the axes can be told apart
        return np.stack([one] * len(which)), which

    def _tried_with_lesion(
        self, model: nn.Module, inputs: np.ndarray, which: np.ndarray, intact: list[np.ndarray], scored: bool
    ) -> "Replayer":
        def without(cause: str) -> "Replayer":
            return replace(self, outputs_layout="", notes=(*self.notes, f"There are no lesions, since {cause}."))

        if not self.outputs_layout:
            return without("the model's first output is not one row a step or an episode; forward= can return one")
        if not scored and intact[0].shape == intact[1].shape and not differ(*intact):
            return without("the model's first output is the states themselves; forward= can return its behaviour")
        results = []
        for size in (0.0, float(np.nan_to_num(intact[0], posinf=0, neginf=0).std()) or 1.0):
            arriving: list[np.ndarray] = []

            def push(states: Tensor, size: float = size, arriving: list[np.ndarray] = arriving) -> Tensor:
                arriving.append(as_array(states).flatten())
                return states + size * torch.arange(1, states.shape[-1] + 1).sin().to(states)

            results.append((self._run(model, inputs, which, push)[1], np.concatenate(arriving)))
        reaches, propagates = (differ(before, after) for before, after in zip(*results, strict=True))
        if not reaches:
            return without("changing this layer's result does not change the model's output")
        module, notes = locate(model, self.layer)[0], list(self.notes)
        if not propagates and isinstance(module, nn.RNNBase):
            notes.append(
                "Lesions do not propagate: this layer is bidirectional or packed, or its own forward returns something "
                "other than the state that it carries on, so they change only what later layers read."
            )
        elif not propagates:
            notes.append(
                "Lesions do not propagate: this layer's result is not carried to its next step, so they change only "
                "what later layers read. If a cell or a method takes each step, name it as the layer."
            )
        elif isinstance(module, nn.LSTM | nn.LSTMCell):
            notes.append("The LSTM's hidden state is studied. Its cell state can carry what a lesion erases.")
        return replace(self, propagates=propagates, notes=tuple(notes))

    def _batches(self, lengths: np.ndarray) -> Iterator[np.ndarray]:
        order = np.argsort(-lengths, kind="stable")
        while len(order):
            batch = order[: max(_STEPS_AT_ONCE // lengths[order[0]], 1)]
            batch = batch if self.padded else batch[lengths[batch] == lengths[batch[0]]]
            yield batch
            order = order[len(batch) :]

    def _call(
        self, model: nn.Module, inputs: np.ndarray, which: np.ndarray, lesion: StateEdit | None, number: int
    ) -> tuple[list[Tensor | None], Tensor | None]:
        model = copy_of(model)  # for each batch, since a module may keep its state from one call to the next
        heard = tap(model, self.layer, lesion, stepwise=self.stepwise)
        return heard, first_tensor(self._forward(model, inputs, which, key=(0, number)))

    def _forward(self, model: nn.Module, inputs: np.ndarray, which: np.ndarray, key: tuple[int, int] = (0, 0)) -> Any:
        like = first_weight(model)
        given = [torch.tensor(inputs).to(like.device, self.dtype)]
        if self.initial is not None:
            initial = torch.tensor(self.initial[which])
            given.append(initial.to(like if initial.is_floating_point() else like.device))
        with seeded(self.seed, *key), eagerly(), torch.no_grad():
            return self.forward(model, *given)

    def _run(
        self, model: nn.Module, inputs: np.ndarray, which: np.ndarray, lesion: StateEdit | None = None, number: int = 0
    ) -> list[np.ndarray]:
        """The states, and the outputs if they can be scored, each as `(batch, time, width)`."""
        heard, output = self._call(model, inputs, which, lesion, number)
        calls = [as_array(states) for states in heard]
        if self.states_layout == "loop":
            parts = [np.stack([states.reshape(len(inputs), -1) for states in calls], axis=1)]
        else:
            parts = [_batch_first(calls[0], self.states_layout, inputs)]
        if parts[0].shape[:2] != inputs.shape[:2]:
            raise InputError(f"Layer {self.layer!r} gave {parts[0].shape[1]} steps for {inputs.shape[1]} of input.")
        return parts + ([_batch_first(as_array(output), self.outputs_layout, inputs)] if self.outputs_layout else [])

    def _states_layout(self, heard: list[Tensor | None], inputs: np.ndarray) -> str:
        (batch, time), name = inputs.shape[:2], f"Layer {self.layer!r}"
        if not heard:
            raise InputError(f"{name} never ran. Name one that does; forward= must call the model that it is given.")
        if heard[0] is None:
            raise InputError(f"{name} returns no tensor. Name a layer that returns its states.")
        shape = tuple(heard[0].shape)
        if len(heard) == time and shape[:-1] in ((batch,), (batch, 1), (1, batch)):
            return "loop"
        if len(heard) == 1 and len(shape) == 3 and (layout := _layout(heard[0], inputs)):
            return layout
        if len(heard) == 1 and len(shape) == 2 and _is_flat(heard[0], inputs):
            return "flat"  # if time came first, the test of the batch finds that out
        raise InputError(
            f"{name} ran {len(heard)} times and gave shape {shape}, for {batch} episodes of {time} steps. It must run "
            "once and give (batch, time, units), (time, batch, units) or (batch × time, units), or once a step and "
            f"give (batch, units). {_TIME_FIRST}"
        )


def _layout(result: Tensor, inputs: np.ndarray) -> str:
    """Which axis comes first: "batch" or "time"; or "episode", for one row an episode; or nothing that we know."""
    batch, time = inputs.shape[:2]
    if result.ndim in (2, 3) and result.shape[:2] in ((batch, time), (time, batch)):
        return "batch" if len(result) == batch else "time"
    return "episode" if result.ndim in (1, 2) and len(result) == batch else ""


def _is_flat(result: Tensor, inputs: np.ndarray) -> bool:
    return result.ndim in (1, 2) and len(result) == inputs.shape[0] * inputs.shape[1]


def _batch_first(result: np.ndarray, layout: str, inputs: np.ndarray) -> np.ndarray:
    if layout == "flat":
        return result.reshape(*inputs.shape[:2], -1)
    if layout == "episode":
        return result.reshape(len(inputs), 1, -1).repeat(inputs.shape[1], axis=1)
    result = result.reshape(*result.shape[:2], -1)
    return result if layout == "batch" else result.swapaxes(0, 1)


def differ(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two results differ by more than rounding. NaNs are left for the check that names their episode."""
    if first.shape != second.shape:
        return True
    first, second = first.astype(np.float64), second.astype(np.float64)
    known = np.isfinite(first) & np.isfinite(second)
    return bool(np.abs(first[known] - second[known]).max(initial=0) > 1e-6 * np.abs(first[known]).max(initial=0))
