"""Check the lists, arrays, tensors and series that users pass to `Episodes.from_arrays`."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from inherited_learned.errors import InputError

_EXACT_IN_FLOAT32, _EXACT_IN_FLOAT64 = 2**24, 2**53  # every whole number up to these
_MAX_BARE_VECTOR = 3  # a position; anything longer is more likely a per-step label of the wrong length


def entries_of(name: str, entries: Any) -> list[Any]:
    """One entry an episode. Looping over a dict or a data frame would give its keys instead."""
    scalar = not isinstance(entries, Iterable) or getattr(entries, "ndim", 1) == 0
    if scalar or isinstance(entries, str | Mapping | set) or hasattr(entries, "columns"):
        raise InputError(f"Pass {name} as a list with one entry for each episode, not as {type(entries).__name__}.")
    return list(entries)


def checked_observations(entry: Any, episode: int, name: str = "") -> np.ndarray:
    """`(steps, ...)` in float32; or in float64 if float32 would change a whole number, which may be an id.

    Images of bytes stay bytes. An entry of a dict, which has a `name`, also keeps its shape, integers and booleans.
    """
    what = f"The observations {name!r} of episode {episode}" if name else f"The observations of episode {episode}"
    try:
        entry = plain(entry)
        given = np.asarray(entry)
        exact_type = given.dtype.kind in "biu" if name else given.dtype == np.uint8 and given.ndim > 2
        with np.errstate(over="ignore"):
            values = given if exact_type else np.asarray(entry, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} are not an array of numbers: {error}") from error
    if values.ndim == 0 or values.size == 0:
        hint = " If there is no time axis, use Episodes.from_samples." if values.ndim == 0 else ""
        raise InputError(f"{what} have shape {values.shape}; use (steps, features).{hint}")
    if exact_type:
        return values if values.dtype in (np.uint8, np.bool_) else values.astype(np.int64)
    values = values[:, None] if values.ndim == 1 and not name else values
    bad = np.flatnonzero(~np.isfinite(values).reshape(len(values), -1).all(axis=1))
    if len(bad):
        raise InputError(f"Episode {episode} has a NaN or infinite observation at step {bad[0]}: fill or drop it.")
    if np.abs(values).max() < _EXACT_IN_FLOAT32:
        return values
    exact = np.asarray(entry, dtype=np.float64).reshape(values.shape)
    if given.dtype.kind in "iu" and np.abs(exact).max() >= _EXACT_IN_FLOAT64:
        raise InputError(f"Episode {episode} has an integer too large to be held exactly. Renumber the ids from 0.")
    return exact if needs_float64(exact) else values


def needs_float64(values: np.ndarray) -> bool:
    """Whether float32 would change a whole number that float64 holds exactly."""
    whole = values[(values == values.round()) & (np.abs(values) < _EXACT_IN_FLOAT64)]
    return bool((whole.astype(np.float32) != whole).any())


def checked_groups(groups: Any, episodes: int) -> np.ndarray:
    """One group for each episode, with none missing."""
    entries = entries_of("groups", groups)
    if len(entries) != episodes or any(np.ndim(plain(entry)) for entry in entries):
        raise InputError(f"groups needs one value for each of the {episodes} episodes.")
    values = flatten("groups", entries, [1] * episodes)
    gaps = np.flatnonzero(values == "" if values.dtype.kind == "U" else values != values)
    if len(gaps):
        raise InputError(f"Episode {gaps[0]} has no value in groups. Give it one, or leave the episode out.")
    return values


def flatten(name: str, entries: Any, lengths: Sequence[int], *, vectors: bool = False) -> np.ndarray:
    """One row a step, with NaN or "" for gaps. With `vectors`, an entry may be one vector for its whole episode."""
    parts = [_typed(entry, f"Episode {episode} of {name}") for episode, entry in enumerate(entries_of(name, entries))]
    if len(parts) != len(lengths):
        raise InputError(f"There are {len(lengths)} episodes, but {len(parts)} entries in {name}.")
    # An entry that holds only gaps takes its kind from the others, and a lone None takes its width too.
    blank = [part.dtype.kind == "f" and bool(np.isnan(part).all()) for part in parts]
    text = [episode for episode, part in enumerate(parts) if part.dtype.kind == "U"]
    shaped = [episode for episode, part in enumerate(parts) if part.ndim or not blank[episode]] or [0]
    whole = vectors and _one_vector_each([parts[at] for at in shaped], [lengths[at] for at in shaped])
    width = parts[shaped[0]].shape[-1:] if whole else parts[shaped[0]].shape[1:]
    for episode, (part, length) in enumerate(zip(parts, lengths, strict=True)):
        if text and part.dtype.kind != "U":
            if not blank[episode]:
                raise InputError(f"In {name}, episode {text[0]} has text and episode {episode} has numbers. Use one.")
            part = np.full(part.shape, "")
        if part.ndim and not whole and len(part) != length:
            hint = _hint_on_length(len(part), length, vectors)
            raise InputError(f"Episode {episode} has {length} steps, but {len(part)} values in {name}.{hint}")
        if not whole and (part.ndim or not blank[episode]) and part.shape[1:] != width:
            raise InputError(f"Episode {episode} and episode {shaped[0]} differ in the width of {name}.")
        parts[episode] = np.broadcast_to(part, (length, *width))
    return np.concatenate(parts)


def _hint_on_length(values: int, steps: int, vectors: bool) -> str:
    if vectors and 1 < values <= _MAX_BARE_VECTOR:
        return " Give one value a step; or, for one vector an episode, give each the shape (1, width)."
    if values == steps - 1:
        return " Add a NaN, or None, at the step that has no value."
    if values == steps + 1:
        return " Drop the value that belongs to no step, such as the one after the last action."
    return " For one vector an episode, give each the shape (1, width)." if vectors else ""


def _one_vector_each(parts: Sequence[np.ndarray], lengths: Sequence[int]) -> bool:
    shape = parts[0].shape
    if any(part.shape != shape or part.dtype.kind == "U" for part in parts):
        return False
    if len(shape) == 2:
        return shape[0] == 1
    # Per-step values that are one short, one over or padded to the longest episode must not pass for a vector.
    near = len(shape) == 1 and (shape[0] == max(lengths) or all(abs(length - shape[0]) <= 1 for length in lengths))
    return len(shape) == 1 and 0 < shape[0] <= _MAX_BARE_VECTOR and not near


def as_array(value: Any) -> np.ndarray:
    """Of a NumPy, JAX or torch array, wherever it lives."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() and value.element_size() < 4 else value
    return np.asarray(value)


def plain(entry: Any) -> Any:
    """What NumPy can read faithfully: tensors leave their graph and device, and masked values become None."""
    if hasattr(entry, "detach"):
        return as_array(entry)
    if np.ma.is_masked(entry):
        return entry.tolist()
    if isinstance(entry, list | tuple) and not set(map(type, entry)) <= {int, float, str}:
        return [plain(item) for item in entry]
    return entry


def _typed(entry: Any, where: str) -> np.ndarray:
    """An array of numbers or of text, where NumPy alone would turn a NaN among words into the word "nan"."""
    entry = plain(entry)
    try:
        values = np.asarray(entry)
    except ValueError as error:
        raise InputError(f"{where} has steps of different widths. Give each step as many values.") from error
    if values.dtype.kind == "S":
        return np.char.decode(values, "utf-8")
    if values.dtype.kind not in "OUT" or (values.dtype.kind == "U" and isinstance(entry, np.ndarray)):
        return values
    items = [item.decode() if isinstance(item, bytes) else item for item in np.asarray(entry, dtype=object).flat]
    if any(isinstance(item, list | tuple | np.ndarray) for item in items):
        return _typed(values.tolist(), where)  # a series of vectors
    gaps = [item is None or type(item).__name__ == "NAType" or item != item for item in items]
    present = [item for item, gap in zip(items, gaps, strict=True) if not gap]
    text = any(isinstance(item, str) for item in present)
    for item in present:
        if not isinstance(item, str if text else Real | np.bool_):
            raise InputError(f"{where} holds {item!r}. Use only numbers or only text, with None for a gap.")
    filled = [("" if text else np.nan) if gap else item for item, gap in zip(items, gaps, strict=True)]
    return np.array(filled).reshape(values.shape)
