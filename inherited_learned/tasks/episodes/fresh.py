"""Supervised training on trials that are drawn anew for each batch."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from inherited_learned.components.component import Component
from inherited_learned.data.episodes import Episodes
from inherited_learned.envs.episode_dataset import digest_of, trainable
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
            drawn = env(episodes=count, rng=rng)
            if not isinstance(drawn, Episodes):
                raise InputError(f"It returned a {type(drawn).__name__}. {_CONVENTION}")
            return _like(trainable(drawn), stored, outputs)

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


def _like(drawn: Episodes, stored: Episodes, outputs: int) -> Episodes:
    """Words for actions are coded by those that a batch happens to hold, and so are coded again."""
    if drawn.observations.shape[1:] != stored.observations.shape[1:]:
        shapes = f"{stored.observations.shape[1:]} and {drawn.observations.shape[1:]}"
        raise InputError(f"A step's observation has the shapes {shapes} in two batches. Give it one shape.")
    if _form(drawn) != _form(stored):
        fix = "Give them one form, and say which with from_arrays(..., continuous=)."
        raise InputError(f"The actions are {_form(stored)} in one batch and {_form(drawn)} in another. {fix}")
    if drawn.actions is None or drawn.is_continuous:
        return drawn
    actions, known = drawn.actions, stored.action_names or ()
    if drawn.action_names and drawn.action_names != known:
        codes = [known.index(name) if name in known else outputs for name in drawn.action_names]
        actions = np.array([*codes, -1])[actions]
    if actions.max() >= outputs:
        raise InputError("A batch has an action that none of the stored trials has. Raise the key `episodes`.")
    return replace(drawn, actions=actions, action_names=stored.action_names)


def _form(episodes: Episodes) -> str:
    if episodes.actions is None:
        return "missing"
    return f"{episodes.actions.shape[1]} amounts a step" if episodes.is_continuous else "classes"
