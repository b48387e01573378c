"""Each untrained network is examined once, and then let go. What is remembered of it is small, and can rebuild it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from torch import nn

from inherited_learned.machine import release_freed_memory
from inherited_learned.networks.torch.capture.replayer import Replayer, joint_trial
from inherited_learned.networks.torch.contents import registered_tensors
from inherited_learned.networks.torch.memory import checksums, is_large
from inherited_learned.networks.torch.twins.fresh import Initialiser, first_that_works
from inherited_learned.networks.torch.twins.leaks import require_untrained, unmoved_statistics
from inherited_learned.networks.torch.twins.normalisation import Normaliser, Statistics, with_statistics
from inherited_learned.networks.torch.twins.recipes import TESTED, recipes_of
from inherited_learned.networks.torch.twins.resemblance import Samples, sample_of
from inherited_learned.networks.torch.twins.weights import Recipe, TrainedWeights, Twin

Build = Callable[[], nn.Module]  # gives the same network at each call; run only copies of it
Made = TypeVar("Made")


@dataclass(frozen=True, eq=False)
class Examined:
    """What is remembered of an untrained network."""

    build: Build
    sums: dict[str, Any]
    samples: Samples  # of the weights that it drew
    taken: list[str]  # the trained network's tensors on which its states depend
    unmoved: list[str]  # running statistics on which they depend, and which could not be estimated
    is_normalised: bool


@dataclass(frozen=True, eq=False)
class Fresh:
    """The fresh twins, and the examination of the first few."""

    initialiser: Initialiser
    builds: list[Build]
    tested: list[Examined]


@dataclass(frozen=True, eq=False)
class Examiner:
    """Tests networks for leaks, and gives them their running statistics."""

    trained: TrainedWeights
    replayers: Sequence[Replayer]
    normaliser: Normaliser

    def examined(self, recipe: Recipe, twin: Twin, model: nn.Module, *, is_start: bool = False) -> Examined:
        """`twin` is what the recipe gives, and `model` the trained network that it is set against."""
        network, trained, trial = twin.network, self.trained, joint_trial(self.replayers)
        taken = require_untrained(twin, trained, trial, self.replayers[0].copy)
        sums = checksums(network)
        statistics = self.normaliser.estimates(network, model, is_start=is_start)
        unmoved = unmoved_statistics(network, trained, trial, statistics.keys())
        drawn = trained.learnt - trained.fixed - trained.running - twin.shuffled - twin.copied
        samples = {name: sample_of(each) for name, each in registered_tensors(network).items() if name in drawn}
        return Examined(self.builder(recipe, model, statistics), sums, samples, taken, unmoved, bool(statistics))

    def builder(self, recipe: Recipe, model: nn.Module, statistics: Statistics | None = None) -> Build:
        """Its statistics are estimated once, however often it is built."""

        def build() -> nn.Module:
            nonlocal statistics
            network = recipe().network
            if statistics is None:
                statistics = self.normaliser.estimates(network, model)
            return with_statistics(network, statistics)

        return kept_if_small(build, model)

    def fresh(self, initialisers: Sequence[Initialiser], model: nn.Module, count: int) -> Fresh:
        """By the first initialiser that works. Every fault of a factory is found here."""
        initialiser, first = first_that_works(initialisers)
        builds, tested = list[Build](), list[Examined]()
        for recipe, twin in recipes_of(initialiser, first, count):
            if twin and len(tested) < TESTED:
                tested.append(self.examined(recipe, twin, model))
                builds.append(tested[-1].build)
            else:
                builds.append(self.builder(recipe, model))
            del twin
        return Fresh(initialiser, builds, tested)


def kept_if_small(make: Callable[[], Made], model: nn.Module) -> Callable[[], Made]:
    """`make` gives a network like the model. A small one is made only once."""

    def in_place_of_the_last() -> Made:
        release_freed_memory()
        return make()

    return in_place_of_the_last if is_large(model) else cache(make)
