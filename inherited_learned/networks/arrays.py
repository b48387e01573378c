"""Users' per-step arrays, in any of the usual layouts, made flat and checked."""

from typing import Any

import numpy as np

from inherited_learned.analysis.subspaces import row_blocks
from inherited_learned.data.arrays import as_array
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError

MOST_UNITS = 4096  # whitening takes the cube of this
MOST_STATE_VALUES = 500_000_000  # steps × units of one network: 2 GB, of which a probe needs a few times as much
_SAMPLE = 20_000
_LARGEST = 1e30  # float32 holds this


class NotFinite(InputError):
    """A network's states are NaN or infinite."""


def flat(value: Any, episodes: Episodes, axes: int) -> np.ndarray | None:
    """One row a step, with `axes` axes; or None. It may be flat, a list by episode, or `(episodes, time, ...)`."""
    lengths = episodes.lengths
    if isinstance(value, list | tuple) and len(value) == len(episodes):
        try:
            parts = [as_array(part) for part in value]
            if all(part.ndim == axes and len(part) == length for part, length in zip(parts, lengths, strict=True)):
                return np.concatenate(parts)
        except ValueError:
            return None
    if isinstance(value, list | tuple) and len(value) not in (len(episodes), episodes.steps):
        return None
    try:
        array = as_array(value)
    except ValueError:
        return None
    if array.ndim == axes and len(array) == episodes.steps:
        return array
    # No longer than the longest episode: an extra step may be an initial state, which would shift every label.
    if array.ndim == axes + 1 and array.shape[:2] == (len(episodes), lengths.max()):
        if lengths.min() == lengths.max():
            return array.reshape(-1, *array.shape[2:])
        return array[np.arange(lengths.max()) < lengths[:, None]]
    return None


def misfit(name: str, value: Any, episodes: Episodes, last: str = "") -> InputError:
    """The error for an array of the wrong shape. `last` names its further axes."""
    shape = getattr(value, "shape", None)
    found = f"shape {tuple(shape)}" if shape is not None else f"a {type(value).__name__} that does not match them"
    if isinstance(value, list | tuple) and len(value) == len(episodes):
        sizes = [len(part) if hasattr(part, "__len__") else 1 for part in value]
        if len(wrong := np.flatnonzero(sizes != episodes.lengths)):
            found = f"{sizes[wrong[0]]} steps for episode {wrong[0]}, which has {episodes.lengths[wrong[0]]}"
    return InputError(
        f"{name} does not fit the episodes: found {found}. Give (episodes, time{last}) = ({len(episodes)}, "
        f"{episodes.lengths.max()}{last}), or one row for each of the {episodes.steps} steps, or a list by episode."
    )


def checked_states(states: np.ndarray, episodes: Episodes, name: str) -> np.ndarray:
    """Finite floats with the values given: float64 if they were wider than float32."""
    if states.dtype.kind not in "biuf" and states.dtype.name != "bfloat16":
        raise InputError(f"{name} are of type {states.dtype}: give real numbers.")
    if not 0 < states.shape[1] <= MOST_UNITS:
        raise InputError(f"{name} have {states.shape[1]} units. An audit takes 1 to {MOST_UNITS}: reduce them by PCA.")
    if len(bad := np.flatnonzero(~np.isfinite(states).all(axis=1))):
        where = f"episode {episodes.episode_index[bad[0]]} at step {episodes.clock[bad[0]]}"
        fix = "Drop or shorten that episode, or mend its cause."
        if len(bad) == len(states):
            where, fix = "every episode, from its first step", "Look for NaN among that network's weights."
        raise NotFinite(f"{name} are NaN or infinite in {where}. {fix}")
    return states.astype(np.float64 if states.dtype.itemsize > 4 else np.float32, copy=False)


def for_probes(states: np.ndarray) -> np.ndarray:
    """As float32. Wider floats are centred and scaled first, which changes no probe's result and keeps their detail."""
    if states.dtype.itemsize > 4:
        centre, scale = probes_scaling(states)
        states = ((states - centre) / scale).clip(-_LARGEST, _LARGEST)
    return states.astype(np.float32, copy=False)


def probes_scaling(states: np.ndarray) -> tuple[np.ndarray, float]:
    """What `for_probes` subtracts, and then divides by: medians, so that a few wild steps round no others away."""
    if states.dtype.itemsize <= 4:
        return np.zeros(states.shape[1]), 1.0
    centre = np.median(states[:: max(len(states) // _SAMPLE, 1)], axis=0)
    sizes = np.abs(states - centre).max(axis=1, initial=0)
    return centre, float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0


def spread(states: np.ndarray) -> float:
    """The root-mean-square SD of the units, which no rotation changes."""
    if len(states) > _SAMPLE:
        states = states[np.random.default_rng(0).permutation(len(states))[:_SAMPLE]]
    mean = states.mean(axis=0, dtype=np.float64)
    squares = sum(np.square(states[rows] - mean).sum() for rows in row_blocks(*states.shape))
    return float(np.sqrt(np.divide(squares, states.size)))


def standardised(columns: np.ndarray) -> np.ndarray:
    """With mean 0 and SD 1 in each column that varies, as float32."""
    sd = columns.std(axis=0, dtype=np.float64)
    return ((columns - columns.mean(axis=0, dtype=np.float64)) / np.where(sd > 0, sd, 1)).astype(np.float32)


def initial_states(value: Any, episodes: Episodes) -> np.ndarray | None:
    """The user's `initial_state`, checked: one finite row for each episode."""
    if value is None:
        return None
    states = as_array(value)
    if states.shape[:1] != (len(episodes),) or states.dtype.kind not in "biuf":
        raise InputError(f"initial_state has shape {states.shape}: give numbers, as ({len(episodes)} episodes, ...).")
    if len(bad := np.flatnonzero(~np.isfinite(states.reshape(len(states), -1)).all(axis=1))):
        raise InputError(f"initial_state is NaN or infinite for episode {bad[0]}: fill it or drop that episode.")
    return states
