"""New initialisations of a model: by a factory, by its library, or by generic resets. Each can be made again."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn.parameter import is_lazy

from inherited_learned.errors import InputError
from inherited_learned.networks.torch.capture.hooks import seeded
from inherited_learned.networks.torch.contents import listed, registered_tensors, same_values, tensors_of
from inherited_learned.networks.torch.copying import copy_of, restored
from inherited_learned.networks.torch.libraries import library_factory
from inherited_learned.networks.torch.memory import checksums, differing, is_large
from inherited_learned.networks.torch.placement import audit_copy, placed_like
from inherited_learned.networks.torch.twins.leaks import require_nothing_trained
from inherited_learned.networks.torch.twins.resets import pruning_masks, reset_copy, shuffle
from inherited_learned.networks.torch.twins.step_zero import require_alike
from inherited_learned.networks.torch.twins.weights import Origin, Recipe, TrainedWeights, Twin

Factory = Callable[..., Any]  # builds a new network, from no argument or from a seed
FIX = "Pass untrained= with the step-0 weights or a function that builds a new network"
_RETURNED = "What the factory returned"


@dataclass(frozen=True, eq=False)
class Initialiser:
    """A way to draw twins of a model."""

    draw: Callable[[int], Twin]  # the twin of that number
    origin: Origin
    words: str  # for the report
    is_users: bool = False  # whether it runs a factory of the user's, which may fail at any call


@dataclass(frozen=True, eq=False)
class Drawing:
    """What every way of drawing twins needs."""

    model: nn.Module  # the audit's copy
    trained: TrainedWeights
    seed: int
    materialise: Callable[[nn.Module, int], None]  # lets a twin's lazy layers draw their weights

    def initialisers(self, factory: Factory | None, step_zero: Recipe | None) -> list[Initialiser]:
        """Those to try, the best first. Generic resets begin from the step-0 weights, if there are some."""
        if factory:
            draw = partial(self._by_user, factory, _seeds_needed(factory))
            return [Initialiser(draw, Origin.FACTORY, "from the network's own initialiser", is_users=True)]
        generic = Initialiser(partial(self._by_reset, step_zero), Origin.RESET, "by generic re-initialisation")
        if library := library_factory(self.model):
            return [Initialiser(partial(self._by_library, library[0]), Origin.FACTORY, library[1]), generic]
        return [generic]

    def _by_user(self, factory: Factory, seeds: int, index: int) -> Twin:
        before = [checksums(model) for model in self.trained.models]
        with seeded(self.seed, 1, index) as drawn:
            built = factory(*[drawn] * seeds)
        for model, sums in zip(self.trained.models, before, strict=True):
            if names := [name for name in differing(sums, checksums(model)) if name in tensors_of(model)]:
                raise InputError(
                    f"The factory changed the trained model's {listed(names)}, now put back. It must build every part "
                    "anew, or work on a copy.deepcopy of it."
                )
        if not isinstance(built, nn.Module):
            raise InputError(f"{_RETURNED} is a {type(built).__name__}, not a torch.nn.Module.")
        return self._fitted(built, copy_of(built, self.trained.models), index)

    def _by_library(self, factory: Factory, index: int) -> Twin:
        with seeded(self.seed, 1, index):
            built = factory()
        return self._fitted(built, copy_of(built, self.trained.models, share_weights=is_large(built)), index)

    def _fitted(self, built: nn.Module, network: nn.Module, index: int) -> Twin:
        require_alike(network, self.model, _RETURNED)
        self.materialise(placed_like(network, built, self.model), index)
        require_alike(network, self.model, _RETURNED)
        _take(network, self.model, self.trained.declared)
        return Twin(network, Origin.FACTORY, frozenset(self.trained.shared_with(tensors_of(built).items())))

    def _by_reset(self, step_zero: Recipe | None, index: int) -> Twin:
        trained, given = self.trained, step_zero() if step_zero else None
        names = trained.learnt - trained.fixed
        with seeded(self.seed, 1, index):
            network, left = reset_copy(given.network if given else self.model, names)
            tensors = registered_tensors(network)
            # What no reset covers gets its own step-0 values in a new order.
            masks = [name for name in pruning_masks(network) if name not in trained.declared]
            shuffled = [name for name in tensors if name in left] if given else masks
            for name in shuffled:
                shuffle(tensors[name])
        _take(network, self.model, trained.declared | trained.fixed)
        copied = given.copied if given else frozenset(tensors_of(network).keys() - set(masks))
        return Twin(network, Origin.RESET, copied - (names - left), frozenset(shuffled))


def fresh_twins(
    model: nn.Module, count: int, *, untrained: Factory | None = None, frozen: Sequence[str] = (), seed: int = 0
) -> list[nn.Module]:
    """New initialisations of a model, with the weights that an audit with these options gives its twins.

    Nothing is run, so BatchNorm's statistics are not estimated, and whatever may hold trained values is refused,
    whether or not any layer depends on it.

    Args:
        model: a trained module. It is left as it was.
        count: how many to make.
        untrained: a function or class that builds a new network. By default, its library or generic resets.
        frozen: the names of parts that were never trained, which the twins keep.
        seed: as in `audit`.
    """
    if not isinstance(model, nn.Module):
        raise InputError(f"The model is a {type(model).__name__}, not a torch.nn.Module.")
    for name, value, least in (("The number of twins", count, 1), ("seed", seed, 0)):
        if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
            raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    if untrained is not None and (isinstance(untrained, nn.Module) or not callable(untrained)):
        raise InputError(f"untrained= takes a function that builds a new network, not a {type(untrained).__name__}.")
    with restored([model]):
        trained = TrainedWeights.of([model], frozen, None)
        drawing = Drawing(audit_copy(model), trained, seed, partial(_require_drawn, model))
        initialiser, twins = first_that_works(drawing.initialisers(untrained, None))
        twins += [initialiser.draw(index) for index in range(1, count)]
    for twin in twins:
        require_nothing_trained(twin, trained)
    require_distinct([checksums(twin.network) for twin in twins], initialiser)
    return [twin.network for twin in twins]


def first_that_works(initialisers: Sequence[Initialiser]) -> tuple[Initialiser, list[Twin]]:
    """With its first twin, in a list that can let go of it. A library cannot build a model that was altered later."""
    for initialiser in initialisers[:-1]:
        try:
            return initialiser, [initialiser.draw(0)]
        except (InputError, TypeError):
            continue
    return initialisers[-1], [initialisers[-1].draw(0)]


def require_distinct(sums: Sequence[dict[str, Any]], initialiser: Initialiser) -> None:
    """Refuse twins, given by their checksums, of which the first two are the same."""
    if len(sums) > 1 and not differing(sums[0], sums[1]):
        own_seed = "The factory must not fix its own seed; it may take one as its argument."
        fix = own_seed if initialiser.origin is Origin.FACTORY else f"{FIX}."
        raise InputError(f"The fresh twins all have the same weights. {fix}")


def _seeds_needed(factory: Factory) -> int:
    parameters = inspect.signature(factory).parameters.values()
    needed = [p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    if len(needed) > 1 or (needed and isinstance(factory, type) and needed != ["seed"]):
        raise InputError(f"The factory needs {', '.join(needed)}. Wrap it: untrained=lambda: Network(...).")
    return len(needed)


def _require_drawn(model: nn.Module, network: nn.Module, index: int) -> None:
    """Without episodes, a lazy layer cannot be called."""
    drawn = registered_tensors(model)
    if names := [name for name, weight in network.named_parameters() if is_lazy(weight) and name in drawn]:
        raise InputError(f"A lazy layer has not drawn {listed(names)}. Let the factory call the new network once.")


@torch.no_grad()
def _take(twin: nn.Module, model: nn.Module, names: frozenset[str]) -> None:
    """Give the twin the model's values of the named tensors."""
    ours, theirs = tensors_of(twin), tensors_of(model)
    for name in names & theirs.keys():
        unpruned = name.removesuffix("_orig")
        if name in ours and not same_values(ours[name], theirs[name]):
            ours[name].copy_(theirs[name])
        elif name not in ours and unpruned in ours:
            ours[unpruned].copy_(theirs[name] * theirs[f"{unpruned}_mask"])
