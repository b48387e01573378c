"""Try a run's network on a few of its steps, so that one which cannot work is refused before anything is queued."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from inherited_learned.components.component import Component
from inherited_learned.envs.task import AnyTask
from inherited_learned.errors import InputError
from inherited_learned.models.batch import Batcher
from inherited_learned.models.cores import CONVENTION
from inherited_learned.models.model import Model
from inherited_learned.models.policies import CorePolicy
from inherited_learned.models.replay import noise_of, training_noise
from inherited_learned.models.seeding import seeded
from inherited_learned.runs.config.settings import Settings
from inherited_learned.runs.families.lookup import FAMILIES
from inherited_learned.runs.storage.folder import RunFolder

log = logging.getLogger(__name__)

_UNFIT_KEYS = {
    "batch_first": "a core is given time first",
    "bidirectional": "a core that reads later steps would see the choices that it is to predict",
}


def try_network(task: AnyTask, settings: Settings) -> bool:
    """Build it. If it is not one of ours, also take two gradients, and say what would limit its analysis.

    Returns whether it draws noise in training mode, for `analysis.noise` to turn on.
    """
    architecture = Component.of(settings, "architecture")
    with architecture.blamed(CONVENTION), _keys_blamed(architecture), seeded(0):
        make = partial(FAMILIES[type(task)](RunFolder(Path()), settings, task, trust_code=True).untrained, 0)
        model = make()
        if not isinstance(model, Model):
            return False
        is_noisy = bool(training_noise(make, task.episodes))
        if is_noisy and settings["analysis.noise"] and settings["analysis.level"] != "none":
            noise_of(make, task.episodes, 0, in_training=True)
        if architecture.is_builtin:
            return is_noisy
        model.fused = False
        batch = Batcher.of(task.episodes.select([0, 1])).batch(np.arange(2), stop=4)
        for _ in range(2):  # a core that keeps a tensor of one call for the next fails only in the second
            logits = model.train()(batch).logits
            if logits.shape != (len(batch.codes), model.actions):
                raise InputError(f"Its logits have the shape {tuple(logits.shape)}. They must be (steps, actions).")
            logits.sum().backward()
    if isinstance(model, CorePolicy) and not model.propagates:
        log.warning(
            "Note: %s: the core does not read its own output back from its state, so a lesion will reach only the "
            "head. For lesions that propagate, make the last of `states` a part of the state.",
            architecture.title,
        )
    return is_noisy


@contextmanager
def _keys_blamed(architecture: Component) -> Iterator[None]:
    """If a core breaks the convention and has one of PyTorch's keys that do so, name the key and not the symptom."""
    try:
        yield
    except (InputError, RuntimeError) as error:
        for key, reason in _UNFIT_KEYS.items():
            if architecture.options.get(key):
                raise InputError(f"architecture.{key}=true will not do: {reason}. Remove the key.") from error
        raise
