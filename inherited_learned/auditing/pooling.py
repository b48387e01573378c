"""Labels with one value an episode, as a sentence has: each is read from one step, or from the mean of the states."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from inherited_learned.auditing.options import Options
from inherited_learned.auditing.targets import labels_asked, mask_of
from inherited_learned.data.episodes import Episodes, has_value
from inherited_learned.errors import InputError


@dataclass(frozen=True, eq=False)
class Averaging:
    """The mean over some steps of each episode."""

    episodes: Episodes
    steps: np.ndarray  # (steps,) mask

    def matrix(self) -> sparse.csr_array:
        """(episodes, steps), whose rows add up to 1."""
        rows = np.flatnonzero(self.steps)
        owners = self.episodes.episode_index[rows]
        weights = (1 / np.bincount(owners)[owners]).astype(np.float32)
        return sparse.csr_array((weights, (owners, rows)), shape=(len(self.episodes), self.episodes.steps))

    def __call__(self, states: np.ndarray) -> np.ndarray:
        """At every step, its episode's mean."""
        return (self.matrix() @ states)[self.episodes.episode_index]


def pooled(episodes: Episodes, options: Options) -> tuple[Episodes, Options, Averaging]:
    """The episodes with each label at every step, and options that score it at one. The user's mask picks the steps."""
    if isinstance(options.mask, Mapping):
        raise InputError("With pool=, the mask picks the steps to pool, and so must be the same for all the labels.")
    if options.across_time:
        raise InputError("pool= leaves one step of each episode, so there is no time to decode across. Drop one.")
    if options.pool == "mean" and (options.swaps or options.swap_during is not None):
        raise InputError("The network never reads the mean of its states, so that cannot be swapped. Drop pool='mean'.")
    steps, names = mask_of(options.mask, episodes), labels_asked(episodes, options)
    rows = np.flatnonzero(steps)[:: 1 if options.pool == "first" else -1]
    scored = np.zeros(episodes.steps, dtype=bool)
    scored[rows[np.unique(episodes.episode_index[rows], return_index=True)[1]]] = True
    labels = {name: _throughout(name, episodes) for name in names}
    options = options.but(labels=names, mask=scored, conditional=False)
    options = options.without_edits() if options.pool == "mean" else options
    return replace(episodes, labels={**episodes.labels, **labels}), options, Averaging(episodes, steps)


def _throughout(name: str, episodes: Episodes) -> np.ndarray:
    """Each episode's one value at all its steps. An episode with none keeps its gap."""
    values, index = episodes.labels[name], episodes.episode_index
    known, source = np.flatnonzero(has_value(values)), episodes.offsets[:-1].copy()
    source[index[known]] = known
    spread = values[source[index]]
    if len(differing := np.flatnonzero((spread[known] != values[known]).reshape(len(known), -1).any(axis=1))):
        raise InputError(
            f"Label {name!r} changes within episode {index[known[differing[0]]]}, and pool= is for labels with one "
            "value an episode. Leave it out with labels=[...]."
        )
    return spread
