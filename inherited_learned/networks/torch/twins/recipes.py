"""Large twins are not held, but drawn again when they are needed, once that is known to give the same network."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import nn
from torch.nn.parameter import is_lazy

from inherited_learned.errors import InputError
from inherited_learned.networks.torch.contents import listed, same_values
from inherited_learned.networks.torch.memory import checksums, differing, is_large
from inherited_learned.networks.torch.twins.fresh import Initialiser
from inherited_learned.networks.torch.twins.weights import Recipe, Twin

TESTED = 2  # so many of the fresh twins are tested for leaks


def recipes_of(initialiser: Initialiser, ready: list[Twin], count: int) -> Iterator[tuple[Recipe, Twin | None]]:
    """Each twin's recipe, with the twin itself if it had to be built. Let go of each before asking for the next.

    `ready` holds the first twin, and is emptied. Twins are kept if they are small, or if that one cannot be repeated.
    """
    is_kept = not (is_large(ready[0].network) and _repeats(initialiser, ready))
    for index in range(count):
        if not (is_kept or initialiser.is_users or index < TESTED):
            yield _Redrawn(initialiser, index), None
            continue
        twin = ready.pop(0) if ready else initialiser.draw(index)
        if is_kept:
            yield partial(_itself, twin), twin
        else:
            yield _Redrawn(initialiser, index, _identity(twin.network)), twin
        del twin


def _repeats(initialiser: Initialiser, ready: list[Twin]) -> bool:
    """Whether the first twin comes out the same a second time. `ready` is left with the twins to use first."""
    identity = _identity(ready[0].network)
    if not initialiser.is_users:  # only a factory can give a network that cannot be had again, as from a list
        ready.clear()
    ready.append(initialiser.draw(0))
    repeats = not differing(identity, _identity(ready[-1].network))
    if len(ready) > 1 and (repeats or _share_a_draw(ready[0].network, ready[1].network)):
        ready.pop()  # otherwise it is the factory's next twin
    return repeats


@dataclass(eq=False)
class _Redrawn:
    """Draws one twin, and checks it against the first time."""

    initialiser: Initialiser
    index: int
    identity: dict[str, Any] | None = None

    def __call__(self) -> Twin:
        twin = self.initialiser.draw(self.index)
        identity = _identity(twin.network)
        self.identity = self.identity or identity
        if names := differing(self.identity, identity):
            raise InputError(
                f"Twin {self.index} was built again from the same seed, and differs in {listed(names)}. Pass "
                "untrained= with a function that takes a seed, and draws everything from it."
            )
        return twin


def _itself(twin: Twin) -> Twin:
    return twin


def _identity(network: nn.Module) -> dict[str, Any]:
    """Its checksums, and its modules' types and plain settings, such as a gain."""
    settings = [
        (type(module).__name__, [repr(each) for each in vars(module).values() if isinstance(each, int | float | str)])
        for module in network.modules()
    ]
    return checksums(network) | {"its settings": settings}


def _share_a_draw(first: nn.Module, second: nn.Module) -> bool:
    """Whether a trainable weight that is not a constant is the same in both."""
    theirs = dict(second.named_parameters())
    return any(
        weight.requires_grad and same_values(weight, theirs[name]) and weight.min() < weight.max()
        for name, weight in first.named_parameters()
        if name in theirs and not is_lazy(weight) and weight.numel()
    )
