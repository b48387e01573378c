"""Supervised training on trials that are drawn anew for each batch."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from inherited_learned.components.component import Component
from inherited_learned.data.episodes import Episodes
from inherited_learned.envs.drawn_trials import checked_batch, recoded, require_alike
from inherited_learned.envs.episode_dataset import digest_of
from inherited_learned.errors import InputError
from inherited_learned.models.batch import Batcher
from inherited_learned.models.seeding import seeded
from inherited_learned.training.examples import Examples
from inherited_learned.training.supervised import Lesson, Supervised

Draw = Callable[[int, np.random.Generator], Episodes]  # so many trials
_CONVENTION = "It is called with `episodes`, `rng` and the keys of its YAML file, and must return Episodes."


class Fresh(Supervised):
    """An epoch is `steps` batches. The stored training episodes are left for the probes of the audit."""

    def __init__(self, draw: Draw, steps: int, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._draw, self._steps = draw, steps

    def batches(self, epoch: int, rng: np.random.Generator) -> Iterator[Lesson]:
        """Each has a generator of its own, so that how much one draws has no effect on the next."""
        for seed in rng.integers(2**62, size=self._steps):
            episodes = self.settings.sequences(self._draw(self.settings.batch_size, np.random.default_rng(seed)))
            examples = Examples.of(Batcher.once(episodes, self.model.device), self.model.actions)
            yield Lesson(examples, np.arange(len(episodes)))


def drawing(env: Component, stored: Episodes, outputs: int) -> Draw:
    """What calls the environment, and makes sure that its trials are like those that the network was built for."""

    def draw(count: int, rng: np.random.Generator) -> Episodes:
        with env.blamed(_CONVENTION):
            drawn = recoded(checked_batch(env(episodes=count, rng=rng), count), stored.action_names)
            require_alike(stored, drawn)
            if drawn.actions is not None and not drawn.is_continuous and drawn.actions.max() >= outputs:
                raise InputError("A batch has an action that none of the stored trials has. Raise the key `episodes`.")
        return drawn

    return draw


def require_fresh(draw: Draw, count: int) -> None:
    """The trials must depend on the generator, and on nothing that a resumed run would not have again."""
    digests = []
    for seed in (1, 1, *range(2, 10)):
        with seeded(seed):
            digests.append(digest_of(draw(count, np.random.default_rng(seed))))
    if digests[0] != digests[1]:
        raise InputError("The environment gave other trials for the same generator. Draw all of them from `rng`.")
    if len(set(digests)) == 1:
        raise InputError("The environment gives the same trials for every batch. Draw them from `rng`, or drop it.")
