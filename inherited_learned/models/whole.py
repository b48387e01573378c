"""A user's whole `nn.Module`, which maps `(batch, time, features)` to `(batch, time, outputs)`, as training sees it."""

import copy
from contextlib import nullcontext, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy
from torch.utils._pytree import tree_leaves

from inherited_learned.components.component import Component
from inherited_learned.components.options import fields_of
from inherited_learned.errors import InputError
from inherited_learned.models.batch import Batch
from inherited_learned.models.model import Model, Trace
from inherited_learned.models.seeding import seeded
from inherited_learned.models.stock_gru import CompiledGRUs

LAYER = "layer"  # the key of an architecture's YAML file that makes it a whole network, and names what is audited
CONVENTION = (
    "A network with `layer` is built as Net(input_size, output_size, **keys). It is called on (batch, time, features), "
    "and its first result is (batch, time, output_size)."
)
_BATCH, _TIME = 3, 5  # of the trial; they differ, so that its axes can be told apart


def layer_of(architecture: Component) -> str | None:
    """The layer to audit, if this is a whole network. A core may have a key of that name for itself."""
    if architecture.is_builtin or LAYER not in architecture.options or LAYER in fields_of(architecture.model(2)):
        return None
    if not isinstance(layer := architecture.options[LAYER], str):
        raise InputError(f"{architecture.title}: `layer` must name a submodule, and it is {layer}.")
    return layer


def without_layer(architecture: Component) -> Component:
    """With only the keys that its target takes."""
    return architecture.with_options({key: value for key, value in architecture.options.items() if key != LAYER})


def build_whole(architecture: Component, features: int, outputs: int, seed: int) -> nn.Module:
    """The user's own module at step 0."""
    with architecture.blamed(CONVENTION), seeded(seed):
        network = without_layer(architecture)(features, outputs)
        if not isinstance(network, nn.Module):
            raise InputError(f"It made a {type(network).__name__}, which is no torch.nn.Module. {CONVENTION}")
        if any(map(is_lazy, network.parameters())):
            with torch.no_grad():
                network.eval()(torch.zeros(_BATCH, _TIME, features))
        return network.train()


class WholeNetwork(Model):
    """It runs whole episodes in one call: padded, if a trial shows that padding changes nothing, or else by length.

    Its states are those of `layer` if that is a plain submodule, and otherwise have no units.
    """

    has_carry = False

    def __init__(self, network: nn.Module, layer: str, features: int, outputs: int) -> None:
        super().__init__(0, outputs)
        self.network, self._layer, self._is_time_first = network, layer, False
        self._has_gru = any(isinstance(each, nn.GRU) for each in network.modules())
        with torch.no_grad(), seeded(0):
            self._may_pad = self._tried(torch.randn(_BATCH, _TIME, features).to(self.device))

    def forward(self, batch: Batch, carry: Tensor | None = None) -> Trace:
        """There is no carry."""
        with CompiledGRUs() if self._has_gru and self.runs_fused else nullcontext():
            return self._traced(batch)

    def _traced(self, batch: Batch) -> Trace:
        inputs, lengths = batch.padded(batch.table[batch.codes]), batch.lengths
        if self._may_pad:
            states, outputs = self._called(self.network, inputs)
        else:
            parts = [self._called(self.network, inputs[lengths == each, :each]) for each in np.unique(lengths)[::-1]]
            states, outputs = (
                torch.cat([nn.functional.pad(each, (0, 0, 0, lengths[0] - each.shape[1])) for each in side])
                for side in zip(*parts, strict=True)
            )
        packed = batch.packed(torch.cat([states.to(outputs), outputs], dim=2))
        return Trace(packed[:, : self.hidden_size], packed[:, self.hidden_size :], inputs.new_zeros(len(inputs), 0))

    def _tried(self, inputs: Tensor) -> bool:
        """Find the layer's axes, refuse outputs of another shape, and say whether later steps leave earlier ones be."""
        heard, outputs = _heard(copy.deepcopy(self.network).train(), self._layer, inputs)
        if outputs.shape != (_BATCH, _TIME, self.actions):
            wanted = _BATCH, _TIME, self.actions
            raise InputError(f"Its outputs have the shape {tuple(outputs.shape)}, and not {wanted}. {CONVENTION}")
        shapes = [tuple(each.shape[:-1]) for each in heard]
        self._is_time_first = shapes == [(_TIME, _BATCH)]
        if shapes in ([(_TIME, _BATCH)], [(_BATCH, _TIME)], [(_BATCH,)] * _TIME):
            self.hidden_size = heard[0].shape[-1]

        def outputs_for(given: Tensor, *, training: bool) -> Tensor:
            with seeded(0):
                torch.manual_seed(0)  # a GPU's generator too
                return self._called(copy.deepcopy(self.network).train(training), given)[1]

        others_changed = torch.cat([-inputs[:1], inputs[1:2], -inputs[2:]])
        if not _agree(*(outputs_for(each, training=False)[1] for each in (inputs, others_changed))):
            raise InputError(
                "An episode's outputs depend on the other episodes in its batch. It is given (batch, time, features), "
                "so PyTorch's recurrent and attention layers need batch_first=True."
            )
        end_changed = torch.cat([inputs[:, :-1], -inputs[:, -1:]], dim=1)
        return _agree(*(outputs_for(each, training=True)[:, :-1] for each in (inputs, end_changed)))

    def _called(self, network: nn.Module, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The states and the outputs, each `(batch, time, ...)`."""
        heard, outputs = _heard(network, self._layer if self.hidden_size else "", inputs)
        if not self.hidden_size:
            return outputs[..., :0], outputs
        if heard[0].ndim == 2:
            return torch.stack(heard, dim=1), outputs
        return heard[0].transpose(0, 1) if self._is_time_first else heard[0], outputs


def _agree(first: Tensor, second: Tensor) -> bool:
    return torch.allclose(first, second, rtol=1e-5, atol=1e-7, equal_nan=True)


def _heard(network: nn.Module, layer: str, inputs: Tensor) -> tuple[list[Tensor], Tensor]:
    """The first tensor of each of the layer's results, and that of the network's."""
    heard: list[Tensor] = []
    handle = None
    with suppress(AttributeError):  # a method, or a name with a suffix, which only the audit can read
        if layer:
            handle = network.get_submodule(layer).register_forward_hook(lambda *call: heard.append(_first(call[-1])))
    try:
        return heard, _first(network(inputs))
    finally:
        if handle:
            handle.remove()


def _first(result: Any) -> Tensor:
    tensors = [leaf for leaf in tree_leaves(result) if isinstance(leaf, Tensor)]
    if not tensors:
        raise InputError(f"It returned a {type(result).__name__} with no tensor. {CONVENTION}")
    return tensors[0]
