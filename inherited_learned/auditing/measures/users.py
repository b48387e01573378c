"""A user's own measure, whose readings are checked before they are compared."""

import math
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from inherited_learned.auditing.baselines.baseline import STAGES
from inherited_learned.auditing.contrast import FEWEST_EFFECTIVE_UNITS, FEWEST_UNITS, Reading, effective_units
from inherited_learned.auditing.measures.compare import Measurement, failed
from inherited_learned.auditing.measures.measure import Measure, Traced
from inherited_learned.errors import InputError
from inherited_learned.models.seeding import seeded


class UsersMeasure(Measure):
    """Its reading is a `Measurement`."""

    def __init__(self, name: str, measure: Measure, seed: int) -> None:
        if not isinstance(measure, Measure):
            raise InputError(
                f"Measure {name!r} is a {type(measure).__name__}. Give an instance of a subclass of il.Measure, or "
                "pass a plain function of (states, episodes) in statistics=."
            )
        self.smallest_effect, self.in_threads = measure.smallest_effect, measure.in_threads
        self._name, self._measure, self._seed = name, measure, seed
        self._draws: int | None = None

    def applies_to(self, traced: Traced) -> bool:
        """Every network that the verdicts need, and whatever else the user's measure asks for."""
        return traced.baseline in STAGES or (not traced.cohort.learner and self._measure.applies_to(traced))

    def read(self, traced: Traced) -> Measurement:
        """Outside threads, the global generators are seeded alike for every network."""
        with nullcontext() if self.in_threads else seeded(self._seed):
            reading = self._measure.read(traced)
        if not isinstance(reading, Reading):
            raise InputError(
                f"Measure {self._name!r} returned a {type(reading).__name__}. Return an il.Reading, such as "
                "il.Reading.of_ratio(values, 1, traced.split.unit) for the mean of one value a step."
            )
        deviations = np.asarray(reading.deviations, dtype=float)
        self._draws = self._draws or len(deviations)
        if len(deviations) != self._draws:
            raise InputError(f"Measure {self._name!r} must read the same {traced.split.name}s in every network.")
        if not math.isfinite(reading.value):
            return failed(f"It gave {reading.value}.")
        units = effective_units(np.bincount(traced.split.unit))
        if reading.freedom > traced.split.units:
            raise InputError(
                f"Measure {self._name!r} has {reading.freedom:g} degrees of freedom, and there are "
                f"{traced.split.units} {traced.split.name}s. Steps are not independent: take the units from "
                "traced.split.unit."
            )
        if reading.freedom < FEWEST_UNITS - 1 or units < FEWEST_EFFECTIVE_UNITS:
            deviations = np.full(len(deviations), np.nan)
        return Measurement(replace(reading, deviations=deviations))
