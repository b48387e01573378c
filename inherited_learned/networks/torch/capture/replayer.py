"""Run a user's module over episodes, and read the states of one layer or of several."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from inherited_learned.data.arrays import as_array
from inherited_learned.data.episodes import Edit, Episodes
from inherited_learned.data.observations import parts_of
from inherited_learned.errors import InputError
from inherited_learned.models.model import StateEdit
from inherited_learned.models.noise import noise_on
from inherited_learned.networks.network import Played, Score
from inherited_learned.networks.torch.capture.batches import Batching, batches, padded, unpadded
from inherited_learned.networks.torch.capture.hooks import eagerly, first_tensor, seeded, tap, tensors_in
from inherited_learned.networks.torch.capture.layers import described
from inherited_learned.networks.torch.capture.layouts import Layout, Order
from inherited_learned.networks.torch.capture.outputs import Summary
from inherited_learned.networks.torch.capture.precision import first_weight, without_cudnn
from inherited_learned.networks.torch.capture.units import Units
from inherited_learned.networks.torch.copying import copy_of
from inherited_learned.networks.torch.libraries import call_plainly
from inherited_learned.networks.torch.placement import as_placed

Forward = Callable[..., Any]  # (model, inputs), or (model, inputs, initial states)
Rows = tuple[np.ndarray, list[np.ndarray]]  # some flat step numbers, and arrays with a row for each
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
    outputs_layout: Layout | None = None  # None if the outputs cannot be scored
    summary: Summary | None = None  # what is kept of outputs that are too wide to hold
    score: Score | None = None  # of the outputs that `trace` gives: the user's own, or the one for their summary
    batching: Batching = Batching.ALONE
    sees_the_future: bool = False  # whether its states depend on later inputs
    can_lesion: bool = False
    propagates: bool = False
    noisy_parts: tuple[str, ...] = ()  # the modules that run in training mode, for the noise that they draw only then
    is_noisy: bool = False  # whether the layer's states depend on random numbers
    notes: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        """How many units the layer has."""
        assert self.units is not None
        return self.units.width

    @property
    def layout(self) -> Layout:
        """Where the layer's states lie in its results."""
        assert self.units is not None
        return self.units.layout

    @property
    def given_forward(self) -> Forward | None:
        """The user's `forward=`, if they gave one."""
        return None if self.forward is call_plainly else self.forward

    def describe(self, model: nn.Module) -> str:
        """The layer in words, for the report."""
        return described(model, self.layer, self.units.words if self.units else "")

    def trace(
        self, model: nn.Module, episodes: Episodes, edit: Edit | None = None, initial: np.ndarray | None = None
    ) -> Played:
        """The states and outputs on any episodes with this form of observations. Their noise is the same for any edit.

        Args:
            model: a network of this architecture. Only copies of it run.
            episodes: those to run.
            edit: is given `(n, units)` states and their `(n,)` flat step numbers in `episodes`, never any padding, and
                returns the states from which the network goes on. It gets the network's own memory, so it must copy
                what it changes or keeps.
            initial: a row for each episode, if the model takes initial states.
        """
        replayer = self._on(episodes, initial)

        def run(inputs: np.ndarray, which: np.ndarray, rows: np.ndarray, number: int) -> list[np.ndarray]:
            parts = [unpadded(part, rows) for part in replayer.run(model, inputs, which, edit, rows, number)]
            if self.summary and self.outputs_layout:
                parts[1] = self.summary(parts[1], episodes.select(which))
            return parts

        flat = _joined(replayer._in_batches(run), episodes.steps)
        return Played(flat[0], flat[1] if len(flat) > 1 else None)

    def lesioned(self, model: nn.Module, edit: Edit | None) -> nn.Module:
        """A copy whose layer is edited at every call, whatever its batch and its number of steps, with rows of -1.

        It keeps no states, and has the weights to itself.
        """
        assert self.units is not None
        edited = copy_of(model)
        if edit is not None:
            self._tap(edited, self.units.through(lambda states: edit(states, np.full(len(states), -1))), None)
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
        start, end = self.episodes.offsets[longest : longest + 2]
        one = self.episodes.observations[start:end][: self.trial_steps]
        which = np.full(4 if len(one) == 3 else 3, longest)  # unlike the length, so that the axes can be told apart
        return np.stack([one] * len(which)), which

    def copy(self, model: nn.Module) -> nn.Module:
        """One for each batch, since a module may keep its state from one call to the next."""
        return copy_of(model, share_weights=self.shares_weights)

    @contextmanager
    def as_audited(self, model: nn.Module) -> Iterator[None]:
        """To call this very module in: with its own noise on, and never in half precision."""
        with as_placed(model), noise_on(model, self.noisy_parts):
            yield

    def call(self, model: nn.Module, inputs: np.ndarray, which: np.ndarray, key: tuple[int, int] = (0, 0)) -> Any:
        """What this very module returns for `(batch, time, ...)` inputs from the episodes `which`."""
        like = first_weight(model)
        parts = {name: self._tensor(part, like) for name, part in parts_of(inputs).items()}
        given: list[Any] = [parts.get("", parts)]
        if self.initial is not None:
            initial = torch.tensor(self.initial[which])
            given.append(initial.to(like if initial.is_floating_point() else like.device))
        with seeded(self.seed, *key), eagerly(), without_cudnn(), self.as_audited(model), torch.no_grad():
            return self.forward(model, *given)

    def run(
        self,
        model: nn.Module,
        inputs: np.ndarray,
        which: np.ndarray,
        edit: Edit | None = None,
        rows: np.ndarray | None = None,
        number: int = 0,
    ) -> list[np.ndarray]:
        """A copy's states on one batch, and its outputs if they can be scored, each as `(batch, time, width)`.

        `rows` are the `(batch, time)` step numbers for the edit, with -1 at padding. By default they count from 0.
        """
        if rows is None:
            rows = np.arange(inputs.shape[0] * inputs.shape[1]).reshape(inputs.shape[:2])
        through = self._at_rows(edit, rows) if edit else None
        return run_layers([self], model, inputs, which, number, edit=through, outputs=self.outputs_layout)

    def read(self, tensor: Tensor) -> np.ndarray:
        """`(..., units)`, from the tensor that holds the states at one call. A copy: later layers may work in place."""
        return (self.units.read(tensor) if self.units else as_array(tensor)).copy()

    def states(self, calls: Sequence[np.ndarray], inputs: np.ndarray) -> np.ndarray:
        """`(batch, time, units)`, from what was read at each call on these inputs."""
        return self.layout.by_episode(calls, inputs.shape[0], inputs.shape[1], f"Layer {self.layer!r}")

    def _on(self, episodes: Episodes, initial: np.ndarray | None) -> Self:
        if initial is None and episodes is self.episodes:
            return self
        if initial is None and self.initial is not None:
            raise InputError("This model takes initial states. Give one for each of these episodes.")
        if initial is not None and len(initial) != len(episodes):
            raise InputError(f"There are {len(initial)} initial states for {len(episodes)} episodes. Give one each.")
        return replace(self, episodes=episodes, initial=initial)

    def _tensor(self, values: np.ndarray, like: Tensor) -> Tensor:
        tensor = torch.from_numpy(values.copy()).to(like.device)
        if tensor.is_floating_point() or (self.bytes_as_floats and tensor.dtype == torch.uint8):
            tensor = tensor.to(torch.promote_types(self.dtype, like.dtype))  # a copy may have been cast to float32
        return tensor.flatten(0, 1) if self.merged else tensor

    def _at_rows(self, edit: Edit, rows: np.ndarray) -> StateEdit:
        """The edit of the layer's results in one run of a batch."""
        assert self.units is not None
        next_rows = self.layout.rows_by_call(rows)

        def without_padding(states: np.ndarray) -> np.ndarray:
            steps = next_rows(len(states))
            real = (steps >= 0).nonzero()[0]
            if (count := len(real)) == len(steps):
                return edit(states, steps)
            if real[-1] == count - 1:  # as at one step of a batch, whose longest episodes come first
                return np.concatenate([edit(states[:count], steps[:count]), states[count:]])
            edited = states.copy()
            edited[real] = edit(states.take(real, axis=0), steps[real])
            return edited

        return self.units.through(without_padding)

    def _tap(self, model: nn.Module, edit: StateEdit | None, keep: Callable[[np.ndarray], None] | None) -> None:
        """`keep` is given what is read at each call."""
        layout = self.units.layout if self.units else None

        def hear(result: Any) -> None:
            tensors, index = tensors_in(result), layout.result if layout else 0
            if index >= len(tensors):
                raise InputError(f"Layer {self.layer!r} returns no tensor. Name a layer that returns its states.")
            if keep:
                keep(self.read(tensors[index]))

        tap(model, self.layer, edit=edit, hear=hear if keep else None, layout=layout, stepwise=self.stepwise)

    def _in_batches(self, run: Callable[..., list[np.ndarray]]) -> Iterator[Rows]:
        """What `run(inputs, which, rows, number)` gives for each batch."""
        for number, batch in enumerate(batches(self.episodes.lengths, self.batching, self.steps_at_once)):
            inputs, rows = padded(self.episodes, batch)
            yield rows[rows >= 0], run(inputs, batch, rows, number)


def layers_by_batch(
    replayers: Sequence[Replayer], model: nn.Module, episodes: Episodes, initial: np.ndarray | None = None
) -> Iterator[Rows]:
    """Each layer's states in each batch, from one replay that stops at the last of them."""
    lead = replace(replayers[0]._on(episodes, initial), batching=min(each.batching for each in replayers))

    def run(inputs: np.ndarray, which: np.ndarray, rows: np.ndarray, number: int) -> list[np.ndarray]:
        return [unpadded(part, rows) for part in run_layers([lead, *replayers[1:]], model, inputs, which, number)]

    return lead._in_batches(run)


def replay_layers(
    replayers: Sequence[Replayer], model: nn.Module, episodes: Episodes | None = None, initial: np.ndarray | None = None
) -> list[np.ndarray]:
    """Each layer's `(steps, units)` states.

    `episodes` and `initial` are as in `Replayer.trace`, and by default those that were examined.
    """
    episodes = replayers[0].episodes if episodes is None else episodes
    return _joined(layers_by_batch(replayers, model, episodes, initial), episodes.steps)


def _joined(by_batch: Iterator[Rows], steps: int) -> list[np.ndarray]:
    flat: list[np.ndarray] = []
    for rows, parts in by_batch:
        flat = flat or [np.empty((steps, part.shape[1]), dtype=part.dtype) for part in parts]
        for whole, part in zip(flat, parts, strict=True):
            whole[rows] = part
    return flat


def run_layers(
    replayers: Sequence[Replayer],
    model: nn.Module,
    inputs: np.ndarray,
    which: np.ndarray,
    number: int,
    *,
    edit: StateEdit | None = None,
    outputs: Layout | None = None,
) -> list[np.ndarray]:
    """Each layer's `(batch, time, units)` states in one call of a copy, and then its outputs if their layout is given.

    `number` seeds the noise, and `edit` acts on the first layer. Without outputs, the call stops at the last layer.
    """
    lead, (batch, time) = replayers[0], inputs.shape[:2]
    network, heard = lead.copy(model), [list[np.ndarray]() for _ in replayers]
    # A loop is run to its end, so that one which takes more steps than its input is found.
    may_stop = outputs is None and (time == 1 or all(each.layout.order is not Order.LOOP for each in replayers))

    def keep(calls: list[np.ndarray], states: np.ndarray) -> None:
        calls.append(states)
        if may_stop and all(heard):
            raise _Heard

    for at, (replayer, calls) in enumerate(zip(replayers, heard, strict=True)):
        replayer._tap(network, None if at else edit, partial(keep, calls))
    output = None
    with suppress(_Heard):
        output = first_tensor(lead.call(network, inputs, which, key=(0, number)))
    parts = [each.states(calls, inputs) for each, calls in zip(replayers, heard, strict=True)]
    if outputs:
        values = [] if output is None else [as_array(outputs.values(output))]
        parts.append(outputs.by_episode(values, batch, time, "The model"))
    return parts


def joint_trial(replayers: Sequence[Replayer]) -> Callable[[nn.Module], np.ndarray]:
    """Like `Replayer.trial`, for all these layers at once. Each layer's states are as large as they come."""

    def trial(model: nn.Module) -> np.ndarray:
        heard = [np.zeros(0)]
        for each in replayers:
            each._tap(model, None, lambda states: heard.append(states.ravel()))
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
