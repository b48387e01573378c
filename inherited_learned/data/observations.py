"""The forms that observations take. Each is one array with a row a step, so that all are selected and stored alike.

| Form | Array |
|---|---|
| flat | `(steps, features)` of floats |
| images | `(steps, channels, height, width)`, or any shape with three axes or more, of bytes or floats |
| tokens | `(steps,)` of int64 |
| a dict | `(steps,)` of NumPy records, so that `observations["image"]` is that entry at every step |
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from inherited_learned.data.arrays import checked_observations, entries_of, plain
from inherited_learned.errors import InputError


def joined_observations(observations: Any) -> tuple[np.ndarray, list[int]]:
    """One array, and each episode's length. From entries by episode, a dict of those, or a dict for each episode."""
    if not (isinstance(observations, Mapping) and all(isinstance(name, str) for name in observations)):
        entries = entries_of("observations", observations)
        if not any(isinstance(entry, Mapping) for entry in entries):
            return _joined(entries)
        for episode, entry in enumerate(entries):
            if not isinstance(entry, Mapping) or entry.keys() != entries[0].keys():
                raise InputError(f"The observations of episode {episode} lack the keys of the others. Give all alike.")
        observations = {name: [entry[name] for entry in entries] for name in entries[0]}
    if not observations or not all(name and isinstance(name, str) for name in observations):
        raise InputError("A dict of observations needs at least one entry, and a name for each key.")
    parts, lengths = {}, {}
    for name, values in observations.items():
        parts[name], lengths[name] = _joined(entries_of(f"observations[{name!r}]", values), name)
        first = next(iter(lengths))
        if lengths[name] != lengths[first]:
            raise InputError(
                f"The observations {first!r} and {name!r} differ in their episodes or steps. Give each as (episodes, "
                "time, ...), with a value at every step."
            )
    return _records(parts), lengths[first]


def joined_tokens(ids: Sequence[Any]) -> tuple[np.ndarray, list[int]]:
    """One array of ids, and each episode's length."""
    rows = [np.asarray(plain(entry)) for entry in ids]
    if not rows:
        raise InputError("There are no episodes: pass a list with one sequence of token ids for each.")
    for episode, row in enumerate(rows):
        if row.ndim != 1 or not row.size:
            raise InputError(f"The ids of episode {episode} have shape {row.shape}. Give (episodes, time), none empty.")
        if row.dtype.kind not in "iuf":
            raise InputError(f"The ids of episode {episode} are not numbers. Pass what the tokenizer gives, not text.")
        if len(bad := np.flatnonzero(~((row >= 0) & (row < 2**53) & (row == row.round())))):
            raise InputError(
                f"Episode {episode} has the id {row[bad[0]]} at step {bad[0]}. Ids are whole numbers from 0; mark any "
                "padding with attention_mask=."
            )
    return np.concatenate([row.astype(np.int64) for row in rows]), [len(row) for row in rows]


def attention_masks(observations: np.ndarray, lengths: Sequence[int]) -> list[np.ndarray]:
    """Each episode's mask of the steps that are no padding, if a dict has an `attention_mask` with one value a step."""
    mask = parts_of(observations).get("attention_mask")
    if mask is None or mask.ndim != 1:
        return []
    if (mask < 0).any():
        raise InputError("attention_mask has negative values. Give 1 at each real step, and 0 at padding.")
    masks = np.split(mask != 0, np.cumsum(lengths)[:-1])
    for episode, real in enumerate(masks):
        if not real.any():
            raise InputError(f"The attention_mask of episode {episode} is 0 throughout. Leave that episode out.")
    return masks


def unpadded(name: str, entries: Any, masks: Sequence[np.ndarray]) -> list[Any]:
    """Each episode's entry without the steps at which its mask is false. Entries of another length are left alone."""
    entries = [plain(entry) for entry in entries_of(name, entries)]
    if len(entries) != len(masks):
        raise InputError(f"attention_mask has {len(masks)} episodes, but there are {len(entries)} entries in {name}.")
    for episode, (entry, mask) in enumerate(zip(entries, masks, strict=True)):
        is_sequence = isinstance(entry, list | tuple) or getattr(entry, "ndim", 0) > 0
        if is_sequence and len(entry) == len(mask):
            entries[episode] = [value for value, kept in zip(entry, mask, strict=True) if kept]
    return entries


def parts_of(observations: np.ndarray) -> dict[str, np.ndarray]:
    """Views of a dict's entries by name; or else the observations themselves, with the empty name."""
    names = observations.dtype.names
    return {name: observations[name] for name in names} if names else {"": observations}


def is_flat(observations: np.ndarray) -> bool:
    """Whether they are `(steps, features)`."""
    return observations.ndim == 2


def is_tokens(observations: np.ndarray) -> bool:
    """Whether they are one whole number a step, which names something and measures nothing."""
    return observations.ndim == 1 and observations.dtype.kind in "iu"


def varies(observations: np.ndarray) -> bool:
    """Whether any two steps differ."""
    return any((part.min(axis=0) != part.max(axis=0)).any() for part in parts_of(observations).values())


def flat_rows(observations: np.ndarray) -> np.ndarray:
    """`(steps, features)` floats, with each step's entries flattened, side by side. Bytes become 0 to 1."""
    if is_flat(observations):
        return observations
    if is_tokens(observations):
        raise InputError("Token ids are not features. Give each token as a one-hot row, with Episodes.from_arrays.")
    parts = map(bytes_scaled, parts_of(observations).values())
    return np.hstack([part.reshape(len(part), -1) for part in parts], dtype=np.float32)


def bytes_scaled(values: np.ndarray) -> np.ndarray:
    """Bytes as floats from 0 to 1, and anything else as it is."""
    return values / np.float32(255) if values.dtype == np.uint8 else values


def form_of(observations: np.ndarray) -> str:
    """One step's observation in words, such as `3 features` or `uint8 (3, 64, 64)`."""
    if is_flat(observations):
        return f"{observations.shape[1]} features"
    if is_tokens(observations):
        return "tokens"
    parts = parts_of(observations)
    return ", ".join(f"{name} {part.dtype} {part.shape[1:]}".strip() for name, part in parts.items())


def _joined(entries: Sequence[Any], name: str = "") -> tuple[np.ndarray, list[int]]:
    rows = [checked_observations(entry, episode, name) for episode, entry in enumerate(entries)]
    if not rows:
        raise InputError("There are no episodes: pass a list with one array of observations for each.")
    for episode, entry in enumerate(rows):
        ours, first = entry.shape[1:], rows[0].shape[1:]
        if ours != first and len(ours) == len(first) == 1 and not name:
            raise InputError(f"Episode {episode} has {ours[0]} features; episode 0 has {first[0]}.")
        if ours != first:
            raise InputError(f"Episode {episode} has {name or 'observations'} of shape {ours}; episode 0 has {first}.")
    return np.concatenate(rows), [len(entry) for entry in rows]


def _records(parts: Mapping[str, np.ndarray]) -> np.ndarray:
    steps = len(next(iter(parts.values())))
    records = np.empty(steps, dtype=[(name, part.dtype, part.shape[1:]) for name, part in parts.items()])
    for name, part in parts.items():
        records[name] = part
    return records
