"""An encoding model: ridge regression from a network's states to each recorded channel."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from inherited_learned.auditing.contrast import Reading
from inherited_learned.auditing.measures.decoding.scoring import decode
from inherited_learned.auditing.measures.recordings.cells import Layout
from inherited_learned.auditing.measures.recordings.likeness import Comparison, Likeness
from inherited_learned.auditing.measures.recordings.responses import Responses, responses_of
from inherited_learned.auditing.splits.split import Split
from inherited_learned.auditing.targets import Target
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError
from inherited_learned.networks.arrays import for_probes

MOST_CHANNELS = 2000


@dataclass(frozen=True, eq=False)
class Encoding(Likeness):
    """The held-out R², as the mean over the channels."""

    recordings: Any
    layout: Layout
    repeats: bool

    def comparison(self, episodes: Episodes, mask: np.ndarray) -> Comparison:
        """Of the responses in each cell."""
        responses = responses_of(self.recordings, self.layout, self.repeats, episodes, mask)
        if (channels := responses.values.shape[1]) > MOST_CHANNELS:
            raise InputError(f"There are {channels:,} channels, and the limit is {MOST_CHANNELS:,}. Take a sample.")
        return _Regression(responses.cells, responses)


@dataclass(frozen=True, eq=False)
class _Regression(Comparison):
    responses: Responses

    @cached_property
    def _target(self) -> Target:
        values = self.responses.values
        standard = (values - values.mean(axis=0)) / values.std(axis=0)
        return Target("recordings", "vector", standard, np.ones(len(values), dtype=bool))

    def reading(self, patterns: np.ndarray, split: Split, *, is_features: bool) -> Reading:
        """It is floored at 0, since one network that fails less badly than another is no more like the brain."""
        (at_chance,), (errors,) = (decode(each, [self._target], split) for each in (None, for_probes(patterns)))
        reading = Reading.of_ratio(at_chance.by_unit - errors.by_unit, at_chance.by_unit, np.arange(split.units))
        return replace(reading, value=max(reading.value, 0.0))

    def ceiling(self, split: Split) -> tuple[float, ...]:
        share = self.responses.explainable
        return () if math.isnan(share) else (share, share)

    def method(self, split: Split) -> str:
        averaged = "" if self.responses.is_by_step else ", averaged as the recordings were,"
        words = (
            f"For {{name}}, each of {self.responses.values.shape[1]:,} channels was predicted from the "
            f"states{averaged} by ridge regression, with {split.fold.max() + 1}-fold cross-validation over "
            f"{split.units:,} {split.name}s and the penalty chosen within the training folds. The value is the "
            f"held-out R² of the standardised channels, floored at 0, and its sampling variance is that between the "
            f"{split.name}s."
        )
        if self.ceiling(split):
            words += " The noise ceiling is the share of the channels' variance that the spread between repeats leaves."
        return words
