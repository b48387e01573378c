"""Policies: a ReLU embedding, a core and a two-layer head, all of one width."""

from collections.abc import Callable
from typing import Annotated, Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from inherited_learned.components.component import Component
from inherited_learned.components.options import Options, Share, Units, canonical, fields_of, whole
from inherited_learned.errors import InputError
from inherited_learned.models import fused
from inherited_learned.models.banino import BaninoNetwork
from inherited_learned.models.batch import Batch
from inherited_learned.models.cores import CONVENTION, CoreLayout
from inherited_learned.models.distance_rnn import DistanceRNN
from inherited_learned.models.gtrxl import GTrXL
from inherited_learned.models.model import Model
from inherited_learned.models.noise import Noise
from inherited_learned.models.seeding import seeded
from inherited_learned.models.whole import LAYER, layer_of, without_layer


class Policy(Model):
    """The part that all policies share. A subclass adds a core by defining `scan`."""

    def __init__(self, features: int, actions: int, *, hidden_size: Units = 128, dropout: Share = 0.1) -> None:
        super().__init__(hidden_size, actions)
        self.dropout = dropout
        self.embed = nn.Linear(features, hidden_size)
        self.head = nn.Sequential(nn.Linear(hidden_size, hidden_size), nn.ReLU(), nn.Linear(hidden_size, actions))

    def initial_carry(self, sequences: int) -> Tensor:
        """Zeros."""
        return self.embed.weight.new_zeros(sequences, self.hidden_size)

    def scan(self, embedded: Tensor, batch: Batch, carry: Tensor) -> tuple[Tensor, Tensor]:
        """States at every packed step, and the last carry. `embedded` has one row for each row of `batch.table`."""
        raise NotImplementedError

    def run(self, batch: Batch, carry: Tensor) -> tuple[Tensor, Tensor]:
        """The embedding, and then the core."""
        return self.scan(self.embed(batch.table).relu(), batch, carry)

    def read_out(self, states: Tensor) -> Tensor:
        """Dropout, and then the head."""
        rate = self.dropout if self.training else 0.0
        if self.runs_fused:
            return fused.policy_head(self.head, states, rate)
        return self.head(nn.functional.dropout(states, rate))


class GRUPolicy(Policy):
    """The paper's network."""

    def __init__(self, features: int, actions: int, *, hidden_size: Units = 128, dropout: Share = 0.1) -> None:
        super().__init__(features, actions, hidden_size=hidden_size, dropout=dropout)
        self.core = nn.GRU(hidden_size, hidden_size)

    def scan(self, embedded: Tensor, batch: Batch, carry: Tensor) -> tuple[Tensor, Tensor]:
        """By the compiled kernel, or by PyTorch's own."""
        if self.runs_fused:
            states, final = fused.gru_scan(self.core.parameters(), embedded, batch, carry)
            return states, final
        states, final = self.core(_packed(embedded, batch), carry[None].contiguous())
        return states.data, final[0]


class LSTMPolicy(Policy):
    """Its states are the output h. The carry is h and then the cell, which a lesion reaches only through the gates."""

    def __init__(self, features: int, actions: int, *, hidden_size: Units = 128, dropout: Share = 0.1) -> None:
        super().__init__(features, actions, hidden_size=hidden_size, dropout=dropout)
        self.core = nn.LSTM(hidden_size, hidden_size)

    def initial_carry(self, sequences: int) -> Tensor:
        """Zeros for the output and for the cell."""
        return self.embed.weight.new_zeros(sequences, 2 * self.hidden_size)

    def scan(self, embedded: Tensor, batch: Batch, carry: Tensor) -> tuple[Tensor, Tensor]:
        """By the compiled kernel, or by PyTorch's own."""
        if self.runs_fused:
            states, *final = fused.lstm_scan(self.core.parameters(), embedded, batch, *carry.chunk(2, dim=1))
            return states, torch.cat(final, dim=1)
        packed, final = self.core(_packed(embedded, batch), [part.contiguous() for part in carry[None].chunk(2, dim=2)])
        return packed.data, torch.cat(final, dim=2)[0]

    def carry_on(self, lesioned: Tensor, carry: Tensor) -> Tensor:
        """The cell stays as it is."""
        return torch.cat([lesioned, carry[:, self.hidden_size :]], dim=1)


class MinGRUPolicy(Policy):
    """Feng et al. (2024): the gate and the candidate depend on the input alone, and the candidate is positive."""

    def __init__(self, features: int, actions: int, *, hidden_size: Units = 128, dropout: Share = 0.1) -> None:
        super().__init__(features, actions, hidden_size=hidden_size, dropout=dropout)
        self.core = nn.Linear(hidden_size, 2 * hidden_size)

    def scan(self, embedded: Tensor, batch: Batch, carry: Tensor) -> tuple[Tensor, Tensor]:
        """Each step moves the state towards its candidate, by its gate."""
        gates, drive = self.core(embedded).chunk(2, dim=1)
        gates, targets = gates.sigmoid(), torch.where(drive >= 0, drive + 0.5, drive.sigmoid())
        if self.runs_fused:
            blended, final = fused.blend_scan(gates, targets, batch, carry)
            return blended, final
        states, by_time = [], (_packed(part, batch).data.split(batch.sizes.tolist()) for part in (gates, targets))
        for gate, target in zip(*by_time, strict=True):
            states.append(carry[: len(gate)].lerp(target, gate))
            carry = torch.cat([states[-1], carry[len(gate) :]])
        return torch.cat(states), carry


class GTrXLPolicy(Policy):
    """Its states are the top layer's output. Memory holds each layer's inputs, so no later step reads the states."""

    propagates = False

    def __init__(
        self,
        features: int,
        actions: int,
        *,
        hidden_size: Units = 128,
        dropout: Share = 0.1,
        layers: Annotated[int, whole(1, 12)] = 2,
        heads: Annotated[int, whole(1, 64)] = 4,
        memory: Annotated[int, whole(1, 1000)] = 200,
    ) -> None:
        if hidden_size % heads:
            raise InputError(
                f"architecture.hidden_size={hidden_size} cannot be shared among architecture.heads={heads}. "
                "Use a multiple."
            )
        super().__init__(features, actions, hidden_size=hidden_size, dropout=dropout)
        self.core = GTrXL(hidden_size, layers=layers, heads=heads, memory=memory)

    def initial_carry(self, sequences: int) -> Tensor:
        """A memory of no steps."""
        return self.embed.weight.new_zeros(sequences, len(self.core.layers), 0, self.hidden_size)

    def scan(self, embedded: Tensor, batch: Batch, carry: Tensor) -> tuple[Tensor, Tensor]:
        """Only the sequences that run to the batch's end have a carry."""
        return self.core(embedded, batch, carry, self.runs_fused)


class MLPPolicy(Policy):
    """The memoryless baseline. Its states are the embedded observations."""

    propagates = False

    def scan(self, embedded: Tensor, batch: Batch, carry: Tensor) -> tuple[Tensor, Tensor]:
        """There is no core."""
        return nn.functional.embedding(batch.codes, embedded), carry


class CorePolicy(Policy):
    """Around any core that follows `torch.nn.GRU`'s convention. A lesion propagates if its state holds its output."""

    def __init__(
        self, features: int, actions: int, make_core: Callable[[int], Any], *, hidden_size: int, dropout: float = 0.0
    ) -> None:
        super().__init__(features, actions, hidden_size=hidden_size, dropout=dropout)
        self.core = make_core(hidden_size)
        if not isinstance(self.core, nn.Module):
            raise InputError(f"It made a {type(self.core).__name__}, which is no torch.nn.Module. {CONVENTION}")
        self.layout = CoreLayout.of(self.core, make_core(hidden_size), hidden_size)
        self.propagates = bool(self.layout.exposed)
        self.own_noise = Noise() if self.layout.noisy else None

    def initial_carry(self, sequences: int) -> Tensor:
        """Of no width, which the core gets as None."""
        return self.embed.weight.new_zeros(sequences, 0)

    def scan(self, embedded: Tensor, batch: Batch, carry: Tensor) -> tuple[Tensor, Tensor]:
        """By calls to the core."""
        return self.layout.scan(self.core, nn.functional.embedding(batch.codes, embedded), batch.sizes.tolist(), carry)

    def carry_on(self, lesioned: Tensor, carry: Tensor) -> Tensor:
        """The rest of the core's state stays as it is."""
        return self.layout.with_states(lesioned, carry)


def _packed(table: Tensor, batch: Batch) -> PackedSequence:
    return PackedSequence(nn.functional.embedding(batch.codes, table), torch.from_numpy(batch.sizes))


class _Surround(Options):
    """The keys of a core's YAML file that size the embedding and the head."""

    hidden_size: Units
    dropout: Share = 0.0


def checked_architecture(architecture: Component) -> Component:
    """With its options in canonical form. `dropout` acts before the head, unless a core takes it as its own key."""
    if (layer := layer_of(architecture)) is not None:
        whole = without_layer(architecture).checked("input_size", "output_size")
        return whole.with_options({**whole.options, LAYER: layer})
    if not _is_core(architecture):
        return architecture.checked(
            *(("features", "actions") if issubclass(architecture.function, Model) else ("features",))
        )
    surround, core = _core_apart(architecture)
    with architecture.blamed(""):
        if surround.get("hidden_size") is None:
            raise InputError("A core needs `hidden_size`. For a whole network, name the layer to audit in `layer`.")
        surround = canonical(_Surround, surround, "architecture.")
    core = core.checked("input_size", "hidden_size")
    return core.with_options({**surround, **core.options})


def build_architecture(architecture: Component, features: int, actions: int, seed: int) -> Model:
    """The network at step 0: a whole `Model`, or a core between our embedding and head."""
    with architecture.blamed(CONVENTION), seeded(seed):
        if not _is_core(architecture):
            return architecture(features, actions)
        surround, core = _core_apart(architecture)
        return CorePolicy(features, actions, lambda width: core(width, width), **surround)


def build_model(name: str, features: int, actions: int, *, seed: int, **options: Any) -> Any:
    """One of our own architectures at step 0, by its name."""
    return build_architecture(Component.builtin("architecture", name, **options), features, actions, seed)


def _is_core(architecture: Component) -> bool:
    target = architecture.function
    return not (isinstance(target, type) and issubclass(target, Model | BaninoNetwork | DistanceRNN))


def _core_apart(architecture: Component) -> tuple[dict[str, Any], Component]:
    options, model = dict(architecture.options), architecture.model(2)
    takes_dropout = "dropout" in fields_of(model) or model.model_config.get("extra") == "allow"
    ours = ["hidden_size"] if takes_dropout else ["hidden_size", "dropout"]
    return {key: options.pop(key) for key in ours if key in options}, architecture.with_options(options)
