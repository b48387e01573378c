"""Call a run's encoding, and check what it returns."""

import copy
from typing import Any

import numpy as np

from inherited_learned.components.component import Component
from inherited_learned.errors import InputError
from inherited_learned.models.seeding import seeded
from inherited_learned.runs.config.hints import Mismatch
from inherited_learned.runs.config.settings import Settings


def encoded(subject: Any, rows: int, unit: str, settings: Settings) -> np.ndarray:
    """`(rows, features)`, for whatever the kind of task gives its encodings. `unit` is what a row stands for."""
    encoding, wanted = Component.of(settings, "encoding"), f"Return finite numbers of shape ({rows} {unit}, features)."
    with encoding.blamed(f"It is given the {type(subject).__name__}. {wanted}"), seeded(0):
        try:
            table = np.array(encoding(subject if encoding.is_builtin else copy.deepcopy(subject)), dtype=np.float32)
        except InputError as error:
            if not encoding.is_builtin:
                raise
            clash = f"encoding={encoding.name} does not go with env={settings['env']} as its keys are"
            raise Mismatch("encoding", f"{clash}. {error}") from error
        if table.ndim != 2 or len(table) != rows or not table.size:
            raise InputError(f"{encoding.target} returned the shape {table.shape}. {wanted}")
        if not np.isfinite(table).all():
            raise InputError(f"{encoding.target} returned a NaN or an infinity. {wanted}")
    return table
