"""Run copies of a model on a few short episodes, with one thing changed at a time, and keep all that a layer gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor, nn

from inherited_learned.data.arrays import as_array
from inherited_learned.data.observations import parts_of
from inherited_learned.networks.torch.capture.hooks import first_tensor, tap, tensors_in
from inherited_learned.networks.torch.capture.layers import locate
from inherited_learned.networks.torch.capture.layouts import Layout, Sizes
from inherited_learned.networks.torch.capture.replayer import Replayer

OUTPUT = -1  # in place of the number of one of the layer's tensors: the model's first output
_FEWER_EPISODES = 2  # than `Replayer.examples` gives


@dataclass(frozen=True, eq=False)
class Record:
    """One trial, on `batch` episodes of `time` steps."""

    batch: int
    time: int
    results: list[list[Tensor]]  # the tensors that each call of the layer gave
    output: Tensor | None

    def tensors(self, result: int) -> list[Tensor]:
        """That tensor of each call which has it."""
        if result == OUTPUT:
            return [] if self.output is None else [self.output]
        return [each[result] for each in self.results if result < len(each)]

    def sizes(self, result: int) -> Sizes:
        """Of that tensor."""
        return Sizes(self.batch, self.time, [tuple(each.shape) for each in self.tensors(result)])

    def read(self, layout: Layout) -> np.ndarray:
        """`(batch, time, values)`."""
        calls = [as_array(layout.values(each)) for each in self.tensors(layout.result)[layout.call :: layout.period]]
        return layout.by_episode(calls, self.batch, self.time, "The model" if layout.result == OUTPUT else "The layer")


@dataclass(frozen=True, eq=False)
class Trials:
    """Each is run when it is first needed. Those of one size get the same noise, so they can be compared exactly."""

    replayer: Replayer
    model: nn.Module
    _by_step: dict[int, Record] = field(default_factory=dict)

    @cached_property
    def inputs(self) -> np.ndarray:
        """`(batch, time, ...)`: a few copies of one episode."""
        return self.replayer.examples()[0]

    @cached_property
    def intact(self) -> Record:
        """On those inputs."""
        return self.record(self.inputs)

    @cached_property
    def fewer(self) -> Record | None:
        """With fewer episodes; or None if the model refuses them."""
        return self._if_taken(self.inputs[:_FEWER_EPISODES])

    @cached_property
    def shorter(self) -> Record | None:
        """With fewer episodes and fewer steps; or None if the model takes only one length."""
        time = self.inputs.shape[1]
        return self._if_taken(self.inputs[:_FEWER_EPISODES, : time - 1]) if time > 1 else None

    @cached_property
    def neighbour(self) -> Record:
        """With another episode in the second row."""
        return self.record(self._changed(np.s_[1]))

    @cached_property
    def late(self) -> Record:
        """With other inputs from step `time // 2` on."""
        return self.record(self._changed(np.s_[:, self.inputs.shape[1] // 2 :]))

    def changed_at(self, step: int) -> Record:
        """With other inputs at that step alone."""
        if step not in self._by_step:
            self._by_step[step] = self.record(self._changed(np.s_[:, step]))
        return self._by_step[step]

    def with_arguments(self) -> tuple[Record, list[list[Tensor]]]:
        """As `neighbour`, and the tensors that each call of the layer was given."""
        network, arguments = self.replayer.copy(self.model), []
        module, method = locate(network, self.replayer.layer)
        function: Callable[..., Any] = getattr(module, method)

        def listening(*args: Any, **kwargs: Any) -> Any:
            arguments.append(_kept(tensors_in((args, kwargs))))
            return function(*args, **kwargs)

        vars(module)[method] = listening
        return self.record(self._changed(np.s_[1]), network), arguments

    def record(self, inputs: np.ndarray, network: nn.Module | None = None) -> Record:
        """Of a new copy of the model, or of `network`."""
        network = self.replayer.copy(self.model) if network is None else network
        results: list[list[Tensor]] = []
        tap(network, self.replayer.layer, hear=lambda result: results.append(_kept(tensors_in(result))))
        output = self.replayer.call(network, inputs, self.replayer.examples()[1][: len(inputs)])
        return Record(len(inputs), inputs.shape[1], results, first_tensor(output))

    @cached_property
    def _unlike(self) -> np.ndarray:
        """Inputs that differ from `inputs` in every value that varies."""
        other, observations = self.inputs.copy(), self.replayer.episodes.observations
        for part, whole in zip(parts_of(other).values(), parts_of(observations).values(), strict=True):
            low, high = whole.min(axis=0), whole.max(axis=0)
            part[...] = np.where(part == high, low, high)
        return other

    def _changed(self, where: Any) -> np.ndarray:
        inputs = self.inputs.copy()
        inputs[where] = self._unlike[where]
        return inputs

    def _if_taken(self, inputs: np.ndarray) -> Record | None:
        try:
            return self.record(inputs)
        except Exception:
            return None


def _kept(tensors: Sequence[Tensor]) -> list[Tensor]:
    """Copies, since a later layer may work in place."""
    return [each.detach().to("cpu", copy=True) for each in tensors]
