"""The labels of an agent's episodes: what the environment's `info` says, or else the parts of what it sees."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from inherited_learned.data.episodes import Episodes, varies

_WIDEST = 16  # numbers in a label, and parts of an observation that stand in for labels


def labels_of(infos: Sequence[Mapping[str, Any]]) -> dict[str, np.ndarray]:
    """The keys that hold a number, a word or a short vector, with a gap at each step that lacks them."""
    found = {}
    for key in dict.fromkeys(key for info in infos for key in info):
        values = [info.get(key) for info in infos]
        if (label := _label(values)) is not None:
            found[str(key)] = label
    return found


def with_some_labels(episodes: Episodes, observed: int) -> Episodes:
    """If no label varies, each of the `observed` first inputs becomes one, as long as they are few."""
    if any(map(varies, episodes.labels.values())) or observed > _WIDEST:
        return episodes
    return replace(episodes, labels={f"observation_{at}": episodes.observations[:, at] for at in range(observed)})


def _label(values: Sequence[Any]) -> np.ndarray | None:
    given = [value for value in values if value is not None]
    if not given:
        return None
    if all(isinstance(value, str) for value in given):
        return np.array([value or "" for value in values])
    if all(isinstance(value, Real | np.bool_) for value in given):
        return np.array([np.nan if value is None else value for value in values], dtype=np.float64)
    try:
        vectors = np.array(given, dtype=np.float64).reshape(len(given), -1)
    except (TypeError, ValueError):  # a dict, an object, or arrays of several shapes
        return None
    if not 0 < vectors.shape[1] <= _WIDEST:
        return None
    label = np.full((len(values), vectors.shape[1]), np.nan)
    label[[value is not None for value in values]] = vectors
    return label[:, 0] if label.shape[1] == 1 else label
