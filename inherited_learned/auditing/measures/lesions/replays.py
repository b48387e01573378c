"""One network on the held-out episodes, intact and lesioned."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from inherited_learned.analysis.projections import Projection, lesion_along, random_directions
from inherited_learned.analysis.subspaces import Subspace, principal_components
from inherited_learned.auditing.cache import digest_of
from inherited_learned.data.episodes import Episodes
from inherited_learned.networks.network import Network, Played


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Replays that geometry and lesions share."""

    network: Network
    episodes: Episodes  # those that are held out
    _outputs: dict[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def intact(self) -> Played:
        """Without a lesion."""
        return self.network.trace(self.episodes)

    @cached_property
    def space(self) -> Subspace:
        """The principal components of the intact states. They use no label, so they may come from these episodes."""
        return principal_components(self.intact.states)

    @cached_property
    def to_the_mean(self) -> Projection:
        """The lesion of every direction."""
        return lesion_along(np.eye(len(self.space.mean)), self.space, to_mean=True)

    def lesioned(self, lesion: Projection) -> Played:
        """The lesion acts at every step."""
        return self.network.trace(self.episodes, lesion)

    def outputs(self, lesion: Projection | None = None) -> np.ndarray:
        """(steps, outputs). Each lesion is replayed only once."""
        key = "" if lesion is None else digest_of(lesion.centre, lesion.readers, lesion.patterns)
        if key not in self._outputs:
            outputs = (self.intact if lesion is None else self.lesioned(lesion)).outputs
            assert outputs is not None
            self._outputs[key] = outputs
        return self._outputs[key]


def component_lesions(space: Subspace, sets: Mapping[str, tuple[int, int]], *, to_mean: bool) -> dict[str, Projection]:
    """By name, from each set's first and last component, counted from 1. A set that the states lack is left out."""
    return {
        name: lesion_along(space.axes[:, first - 1 : last], space, to_mean=to_mean)
        for name, (first, last) in sets.items()
        if last <= space.rank
    }


def random_lesions(
    space: Subspace, share: float | None, count: int, rng: np.random.Generator, *, to_mean: bool
) -> list[Projection]:
    """Controls: random subspaces that hold about `share` of the variance, or single directions if it is None."""
    return [lesion_along(random_directions(space, rng, share=share), space, to_mean=to_mean) for _ in range(count)]
