"""A user's further analysis steps: functions of a finished training that return numbers and arrays by name."""

from collections.abc import Mapping

import numpy as np

from inherited_learned.analysis.findings import Findings, metric_words
from inherited_learned.components.component import Component
from inherited_learned.data.arrays import as_array
from inherited_learned.errors import InputError
from inherited_learned.models.seeding import seeded
from inherited_learned.runs.load import StoredRun

_CONVENTION = "A step is called as step(run, **keys), and returns a dict of numbers and arrays by name."


def run_step(step: Component, run: StoredRun, seed: int) -> Findings:
    """Its numbers become the metrics `step/NAME/KEY`, and its arrays are kept under such names too."""
    found = Findings({})
    with step.blamed(_CONVENTION), seeded(seed):
        returned = step(run)
        if not (isinstance(returned, Mapping) and all(isinstance(key, str) for key in returned)):
            raise InputError(f"{step.target} returned a {type(returned).__name__}. {_CONVENTION}")
        for key, word in metric_words(returned).items():
            values, name = as_array(returned[key]), f"step/{step.name}/{word}"
            if values.dtype.kind not in "biuf":
                raise InputError(f"{step.target} returned {returned[key]!r:.40} for {key}. {_CONVENTION}")
            if values.ndim:
                found.arrays[name] = np.array(values)
            else:
                found.metrics[name] = float(values)
    return found
