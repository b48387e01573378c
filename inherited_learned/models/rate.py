"""The rate network of task-trained studies: linear in and out, with no embedding and no head."""

import math
from typing import Annotated, Literal, NamedTuple, Self

import torch
from pydantic import model_validator
from torch import Tensor, nn

from inherited_learned.components.options import Flag, Fraction, FromZero, Options, Share, Units, number
from inherited_learned.errors import InputError
from inherited_learned.models import rate_fused
from inherited_learned.models.batch import Batch
from inherited_learned.models.model import Model, Trace
from inherited_learned.models.noise import Noise

_LOW_RANK_READOUT_SD = 4.0


class RateSettings(Options):
    """conf/architecture/rate.yaml gives their meanings."""

    hidden_size: Units = 64
    tau: Annotated[float, number("a number from 1", ge=1)] = 5.0
    gain: FromZero = 1.0
    noise: FromZero = 0.05
    nonlinearity: Literal["tanh", "relu"] | None = None
    rank: Units | None = None
    dale: Flag = False
    excitatory_share: Fraction = 0.8
    positive_inputs: Flag = False
    excitatory_readout: Flag = False
    rate_penalty: FromZero = 1e-4
    weight_l1: FromZero = 0.0
    weight_l2: FromZero = 0.0
    dropout: Share = 0.0

    @property
    def is_relu(self) -> bool:
        """Or else tanh."""
        return self.dale or self.nonlinearity == "relu"

    @property
    def excitatory(self) -> int:
        """How many units are, under Dale's law. They come first."""
        return round(self.excitatory_share * self.hidden_size)

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.dale and self.nonlinearity == "tanh":
            raise InputError("Under Dale's law a rate must not be negative. Drop architecture.nonlinearity=tanh.")
        if self.dale and self.rank:
            raise InputError("architecture.dale and architecture.rank do not go together. Drop one.")
        if self.dale and not 2 <= self.excitatory <= self.hidden_size - 2:
            raise InputError("Dale's law needs two units of each sign. Change architecture.excitatory_share.")
        if self.excitatory_readout and not self.dale:
            raise InputError("architecture.excitatory_readout needs architecture.dale=true.")
        if self.rank and self.rank > self.hidden_size:
            raise InputError(f"architecture.rank={self.rank} exceeds the {self.hidden_size} units. Lower it.")
        if (self.rank or self.dale) and not self.gain:
            raise InputError("Constrained weights that start at 0 get no gradient. Raise architecture.gain.")
        return self


class RateWeights(NamedTuple):
    """The effective weights, after any constraint on their signs or rank."""

    input: Tensor  # U: (units, features)
    recurrent: Tensor  # W: (units, units), to each row's unit from each column's
    output: Tensor  # C: (outputs, units)


class RateNetwork(Model):
    """x′ = (1 − α)x + α(W f(x) + Uu + b) + σ√(2α) ξ, with α = 1/τ, and the output C f(x) + c.

    Its states are the currents x, which start at 0. `rates` gives f(x), and `weights` gives U, W and C.
    """

    averages_penalty = True

    def __init__(self, features: int, actions: int, settings: RateSettings) -> None:
        units = settings.hidden_size
        super().__init__(units, actions)
        self.settings, self.alpha = settings, 1 / settings.tau
        self.noise_sd = settings.noise * math.sqrt(2 * self.alpha)
        self.has_optional_noise = bool(settings.noise)
        self.own_noise = Noise() if settings.noise else None
        if settings.rank:
            self.weight_ih = nn.Parameter(torch.randn(units, features))
            self.weight_hh_m = nn.Parameter(math.sqrt(settings.gain) * torch.randn(units, settings.rank))
            self.weight_hh_n = nn.Parameter(math.sqrt(settings.gain) * torch.randn(units, settings.rank))
            self.weight_out = nn.Parameter(_LOW_RANK_READOUT_SD * torch.randn(actions, units))
        else:
            self.weight_ih = nn.Parameter(torch.randn(units, features) / math.sqrt(features))
            drawn = torch.randn(units, units) / math.sqrt(units)
            self.weight_hh = nn.Parameter(settings.gain * (_balanced(drawn, settings) if settings.dale else drawn))
            self.weight_out = nn.Parameter(torch.randn(actions, units) / units)
        self.bias = nn.Parameter(torch.zeros(units))
        self.bias_out = nn.Parameter(torch.zeros(actions))

    def weights(self) -> RateWeights:
        """Under Dale's law W = |J| diag(s) with no self-connections; at low rank W = mnᵀ/N, and C is over N too."""
        settings, units = self.settings, self.hidden_size
        inputs = self.weight_ih.abs() if settings.positive_inputs else self.weight_ih
        if settings.rank:
            return RateWeights(inputs, self.weight_hh_m @ self.weight_hh_n.T / units, self.weight_out / units)
        if not settings.dale:
            return RateWeights(inputs, self.weight_hh, self.weight_out)
        signs = _signs(settings).to(self.weight_hh)
        outputs = self.weight_out * (signs.sum(dim=0) > 0) if settings.excitatory_readout else self.weight_out
        return RateWeights(inputs, self.weight_hh.abs() * signs, outputs)

    def rates(self, states: Tensor) -> Tensor:
        """f(x)."""
        return states.relu() if self.settings.is_relu else states.tanh()

    def initial_carry(self, sequences: int) -> Tensor:
        """Zeros."""
        return self.bias.new_zeros(sequences, self.hidden_size)

    def run(self, batch: Batch, carry: Tensor) -> tuple[Tensor, Tensor]:
        """The currents."""
        scan = self._scan(batch, carry, self.weights())
        return scan.states, scan.final

    def read_out(self, states: Tensor) -> Tensor:
        """Linear in the rates."""
        rates = nn.functional.dropout(self.rates(states), self.settings.dropout, self.training)
        return nn.functional.linear(rates, self.weights().output, self.bias_out)

    def penalised(self, batch: Batch, carry: Tensor | None = None) -> tuple[Trace, Tensor | None]:
        """The penalties on the rates and on the weights, for each step."""
        settings, weights = self.settings, self.weights()
        scan = self._scan(batch, self.carry_for(batch, carry), weights)
        outputs = self.read_out(scan.states) if settings.dropout else scan.outputs + self.bias_out
        penalty = scan.squared_rates * (settings.rate_penalty / self.hidden_size)
        if settings.weight_l1 or settings.weight_l2:
            on_weights = settings.weight_l1 * weights.recurrent.abs() + settings.weight_l2 * weights.recurrent.square()
            penalty = penalty + len(batch.codes) * on_weights.mean()
        return Trace(scan.states, outputs, scan.final), penalty

    def silence(self) -> None:
        """It is then a deterministic map."""
        self.noise_sd, self.own_noise = 0.0, None

    def _scan(self, batch: Batch, carry: Tensor, weights: RateWeights) -> rate_fused.RateScan:
        inputs = nn.functional.pad(batch.table.to(carry.dtype).index_select(0, batch.codes), (0, 1), value=1.0)
        w_input = self.alpha * torch.cat([weights.input, self.bias[:, None]], dim=1)
        w_recurrent = self.alpha * weights.recurrent
        if self.runs_fused:
            step = rate_fused.RateStep(1 - self.alpha, self.noise_sd, self.settings.is_relu)
            return rate_fused.rate_scan(step, batch.sizes, inputs, w_input, w_recurrent, weights.output, carry)
        drives = inputs @ w_input.T
        if self.noise_sd:
            drives = drives + self.noise_sd * torch.randn_like(drives)
        states = [carry]
        for drive in drives.split(batch.sizes.tolist()):
            before = states[-1][: len(drive)]
            states.append(torch.addmm(drive.add(before, alpha=1 - self.alpha), self.rates(before), w_recurrent.T))
        packed = torch.cat(states[1:])
        rates = self.rates(packed)
        return rate_fused.RateScan(packed, rates @ weights.output.T, rates.square().sum(), packed[batch.last_steps])


def _signs(settings: RateSettings) -> Tensor:
    """(units, units): that of each column's unit, and 0 on the diagonal."""
    of_units = torch.where(torch.arange(settings.hidden_size) < settings.excitatory, 1.0, -1.0)
    return of_units * (1 - torch.eye(settings.hidden_size))


def _balanced(drawn: Tensor, settings: RateSettings) -> Tensor:
    """Signed weights in which each unit's inhibition cancels its excitation, with a spectral radius of 1."""
    weights = drawn.abs() * _signs(settings)
    excitation, inhibition = weights[:, : settings.excitatory], weights[:, settings.excitatory :]
    inhibition *= -excitation.sum(dim=1, keepdim=True) / inhibition.sum(dim=1, keepdim=True)
    return weights / torch.linalg.eigvals(weights.double()).abs().max().float()
