"""Baselines that are twins with altered weights: of the trained size, with another gain, or with trained parts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real

from torch import nn

from inherited_learned.errors import InputError
from inherited_learned.models.seeding import seeded
from inherited_learned.networks.torch.copying import copy_of
from inherited_learned.networks.torch.twins.altering import keep_parts, match_sizes, scale_weights

MATCHED, TUNED = "matched", "tuned"  # the rungs of the default baseline, and of `gains=`
Build = Callable[[], nn.Module]


class AlteredTwins:
    """A baseline that is made by changing the audit's own twins. Subclass it, and define `alter`.

    Attributes:
        twins: how many to alter, as far as the audit has so many. Each trained network gets at least one.

    Examples:
        >>> class WithoutRecurrence(il.baselines.AlteredTwins):
        ...     def alter(self, twin, trained):
        ...         twin.rnn.weight_hh_l0.data.zero_()
        >>> baselines = {"cut": WithoutRecurrence()}
        >>> report = il.audit(model, episodes, untrained=Network, labels=["position"], baselines=baselines)
        >>> report.findings["position"].against["cut"].verdict
        'higher'
    """

    twins = 6

    def __init__(self, *, twins: int = 6) -> None:
        if not isinstance(twins, Integral) or twins < 2:
            raise InputError(f"A baseline's twins= must be a whole number, 2 or more, not {twins!r}.")
        self.twins = int(twins)

    def alter(self, twin: nn.Module, trained: nn.Module) -> None:
        """Change this copy of a twin in place. `trained` is only to be read. The global generators are seeded."""
        raise NotImplementedError


class Matched(AlteredTwins):
    """Twins in which each weight tensor has the mean and SD of the trained one. Every audit of a module has them.

    Larger random weights remember more of everything. A network that is `higher` than these owes its gain to the
    structure of its weights, and not only to their size.

    Args:
        twins: how many to match, as far as the audit has so many.

    Examples:
        >>> report = il.audit(model, episodes, untrained=Network, labels=["position"])
        >>> report.findings["position"].against["matched"].verdict
        'higher'
    """

    def alter(self, twin: nn.Module, trained: nn.Module) -> None:
        """Gate by gate, in PyTorch's own recurrent layers."""
        match_sizes(twin, trained)


class Kept(AlteredTwins):
    """Twins that keep some parts of the trained network, such as a language model's embeddings.

    Args:
        *parts: the names of submodules or of tensors.
        twins: how many.

    Examples:
        >>> baselines = {"trained inputs": il.baselines.Kept("rnn.weight_ih_l0")}
        >>> report = il.audit(model, episodes, untrained=Network, labels=["position"], baselines=baselines)
        >>> report.findings["position"].against["trained inputs"].verdict
        'higher'
    """

    def __init__(self, *parts: str, twins: int = 6) -> None:
        super().__init__(twins=twins)
        if not parts or not all(isinstance(part, str) for part in parts):
            raise InputError("Kept takes the names of one or more parts, as in Kept('embed', 'layers.0').")
        self.parts = parts

    def alter(self, twin: nn.Module, trained: nn.Module) -> None:
        """Whatever is tied to those parts is kept too."""
        keep_parts(twin, trained, self.parts)


class _Gain(AlteredTwins):
    def __init__(self, gain: float, recurrent: str, twins: int) -> None:
        super().__init__(twins=twins)
        self.gain, self.recurrent = gain, recurrent

    def alter(self, twin: nn.Module, trained: nn.Module) -> None:
        scale_weights(twin, self.recurrent, self.gain)


@dataclass(frozen=True)
class Tuned:
    """A reservoir: twins whose recurrent weights are multiplied by the gain that is best on the training episodes.

    Attributes:
        gains: those to try. Each is a rung too.
        recurrent: a part of the recurrent weights' names.
        twins: how many have each gain.

    Examples:
        >>> baselines = {"tuned": il.baselines.Tuned([1, 2, 4])}
        >>> report = il.audit(model, episodes, untrained=Network, labels=["position"], baselines=baselines)
        >>> report.findings["position"].against["tuned"].verdict
        'higher'
    """

    gains: Sequence[float] = (0.5, 1, 1.5, 2, 3, 4, 6)
    recurrent: str = "weight_hh"
    twins: int = 4

    def __post_init__(self) -> None:
        gains = list(self.gains) if hasattr(self.gains, "__len__") else []
        if not gains or not all(isinstance(gain, Real) and math.isfinite(gain) for gain in gains):
            raise InputError(f"The gains must be a list of one or more numbers, not {self.gains!r}.")

    def candidates(self) -> dict[str, AlteredTwins]:
        """By the name of each gain's rung."""
        return {f"gain ×{gain:g}": _Gain(float(gain), self.recurrent, self.twins) for gain in self.gains}


def altered_builds(
    baseline: AlteredTwins, twins: Sequence[Build], models: Sequence[nn.Module], seed: int
) -> list[Build]:
    """The trained networks take turns. The twins are taken from the last, since step-0 weights come first."""

    def build(number: int) -> nn.Module:
        original = twins[-1 - number % len(twins)]()
        twin = copy_of(original)
        if original.training:  # as a module with a `trace` method may be, for its noise
            twin.train()
        del original  # a large one is held nowhere else
        with seeded(seed + number):
            baseline.alter(twin, models[number % len(models)])
        return twin

    count = max(min(baseline.twins, len(twins)), len(models))
    return [partial(build, number) for number in range(count)]
