"""Labels made ready to decode: their kind, their values and the steps at which they are scored."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from inherited_learned.auditing.cache import digest_of
from inherited_learned.auditing.options import Options
from inherited_learned.auditing.outliers import named_steps, stray_values
from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError, suggest
from inherited_learned.networks.arrays import flat, misfit

KINDS = ("class", "number", "vector", "angle", "degrees")
MOST_CLASSES = 256
ACTIONS = "\0actions"  # the name of the actions as a target, which no label has
_FEW_CLASSES, _MOST_CLASSES_GUESSED = 10, 20
_CODES_FOR_MISSING = ("-99", "-100", "-999", "-9999", "999", "9999")


@dataclass(frozen=True, eq=False)
class Target:
    """One label, ready to decode."""

    name: str
    kind: str
    values: np.ndarray  # (steps,) codes of classes; or (steps, columns), with an angle as its cosine and sine
    scored: np.ndarray  # (steps,) mask
    classes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    doubt: str = ""  # why no verdict on it can be trusted, and what would settle that
    origin: np.ndarray | float = 0.0  # in the user's units, the columns are origin + scale × their values here
    scale: np.ndarray | float = 1.0

    @cached_property
    def digest(self) -> str:
        """Of all that a probe sees of it."""
        return digest_of(self.values, self.scored, len(self.classes))

    def columns(self, steps: np.ndarray) -> np.ndarray:
        """(steps, columns), one-hot for classes."""
        return np.eye(len(self.classes))[self.values[steps]] if self.classes else self.values[steps]


def targets_of(episodes: Episodes, options: Options) -> list[Target]:
    """The labels that the options choose, each under its mask."""
    masks = options.mask if isinstance(options.mask, Mapping) else dict.fromkeys(episodes.labels, options.mask)
    names = labels_asked(episodes, options)
    for name in (*options.kinds, *masks):
        _label(episodes, name)
    return [_target(name, options.kinds.get(name), mask_of(masks.get(name), episodes), episodes) for name in names]


def labels_asked(episodes: Episodes, options: Options) -> list[str]:
    """Those that the options name; or all but those that mark steps for another option."""
    if options.labels is not None:
        names = list(dict.fromkeys([options.labels] if isinstance(options.labels, str) else options.labels))
        for name in names:
            _label(episodes, name)
        return names
    marks = [options.time.align]
    for option in (options.mask, options.swap_during):
        marks += option.values() if isinstance(option, Mapping) else [option]
    markers = [mark for mark in marks if isinstance(mark, str)]
    return [name for name in episodes.labels if name not in markers]


def action_target(episodes: Episodes, options: Options) -> Target | None:
    """The actions, under a mask that all labels share, unless that would leave none."""
    if episodes.actions is None:
        return None
    scored = episodes.action_weights() > 0
    if episodes.is_continuous:
        counted = replace(episodes, actions=np.where(scored, episodes.actions, np.nan))
        return _continuous_actions(counted, shared_mask(episodes, options))
    masked = scored & shared_mask(episodes, options)
    scored = masked if masked.any() else scored
    target = class_target(ACTIONS, np.where(scored, episodes.actions, -1))
    return target if 2 <= len(target.classes) <= MOST_CLASSES else None


def class_target(name: str, codes: np.ndarray) -> Target:
    """From a whole number at each step, which is negative where the step is not scored."""
    scored = codes >= 0
    names, dense = np.unique(codes[scored], return_inverse=True)
    return Target(name, "class", _placed(dense, scored), scored, tuple(map(str, names)))


def shared_mask(episodes: Episodes, options: Options) -> np.ndarray:
    """The mask that all labels have, or every step if each has its own."""
    return mask_of(None if isinstance(options.mask, Mapping) else options.mask, episodes)


def mask_of(value: Any, episodes: Episodes) -> np.ndarray:
    """(steps,) booleans, from an array in any layout, a label's name, or None for every step."""
    if value is None:
        return np.ones(episodes.steps, dtype=bool)
    mask = flat(_label(episodes, value) if isinstance(value, str) else value, episodes, axes=1)
    if mask is None:
        raise misfit("The mask", value, episodes)
    if mask.dtype.kind not in "biuf" or not np.isin(mask, (0, 1)).all():
        raise InputError("A mask must be True or False (or 1 or 0) at every step.")
    return mask.astype(bool)


def _continuous_actions(episodes: Episodes, mask: np.ndarray) -> Target | None:
    actions = episodes.require_actions()
    known = np.isfinite(actions).all(axis=1)
    scored = known & mask if (known & mask).any() else known
    if not scored.any() or not np.ptp(actions[scored], axis=0).any():
        return None
    kind = "number" if actions.shape[1] == 1 else "vector"
    return _target(ACTIONS, kind, scored, replace(episodes, labels={ACTIONS: actions}))


def _label(episodes: Episodes, name: str) -> np.ndarray:
    if name not in episodes.labels:
        raise InputError(f"These episodes have no label {name!r}. {suggest(str(name), episodes.labels)}")
    return episodes.labels[name]


def _target(name: str, kind: str | None, mask: np.ndarray, episodes: Episodes) -> Target:
    if kind not in (None, *KINDS):
        raise InputError(f"Label {name!r} cannot be of kind {kind!r}. {suggest(str(kind), KINDS)}")
    raw = episodes.labels[name].reshape(episodes.steps, -1)
    text = raw.dtype.kind not in "biuf"
    raw = raw.astype(str) if text else raw
    if not text and len(bad := np.flatnonzero(np.isinf(raw).any(axis=1) & mask)):
        raise InputError(f"Label {name!r} is infinite in episode {episodes.episode_index[bad[0]]}: use NaN for none.")
    missing = (raw == "" if text else np.isnan(raw)).any(axis=1) & mask
    scored, notes = mask & ~missing, []
    if not scored.any():
        raise InputError(f"Label {name!r} has no step to score: every one is missing or masked.")
    gaps = np.unique(episodes.episode_index[missing])
    if 0 < len(gaps) <= len(episodes) / 2:  # gaps in most episodes mark the periods in which it has no meaning
        notes.append(f"It is missing, and not scored, at {missing.sum():,} steps (the first in episode {gaps[0]}).")
    known = raw[scored]
    if (known == known[0]).all():
        raise InputError(f"Label {name!r} is constant over its scored steps. Leave it out with labels=[...].")
    if kind is None:
        kind, guess = _guess_kind(known, text)
        notes += guess
    if (text and kind != "class") or (raw.shape[1] > 1 and kind != "vector"):
        held = "text" if text else f"{raw.shape[1]} columns"
        raise InputError(f"Label {name!r} holds {held}, so it cannot be of kind {kind!r}. Split or recode it.")
    if kind == "class":
        names, codes = np.unique(known[:, 0], return_inverse=True)
        if len(names) > MOST_CLASSES:
            raise InputError(f"Label {name!r} has {len(names)} classes, over the limit of {MOST_CLASSES}: merge some.")
        classes = tuple(str(value).removesuffix("" if text else ".0") for value in names.tolist())
        for code in _CODES_FOR_MISSING:
            if code in classes:
                where = named_steps(_placed(codes == classes.index(code), scored), episodes)
                notes.append(f"{code} is read as a class, at {where}. If it stands for a missing value, use NaN.")
        return Target(name, kind, _placed(codes, scored), scored, classes, tuple(notes))
    known = known.astype(np.float64)
    doubt = _strays(known, scored, episodes)
    if kind in ("angle", "degrees"):
        circle = _on_circle(name, kind, known, checked=not doubt)
        return Target(name, "angle", _placed(circle, scored), scored, notes=tuple(notes), doubt=doubt)
    # Each column on its own scale, so that metres beside milliseconds count alike.
    origin = known.mean(axis=0)
    size = np.where(np.ptp(known, axis=0) > 0, np.abs(known - origin).max(axis=0), np.inf)
    sd = ((known - origin) / size).std(axis=0)
    scale = size * np.where(sd > 0, sd, 1)
    values = _placed((known - origin) / scale, scored)
    return Target(name, kind, values, scored, (), tuple(notes), doubt, origin, np.where(sd > 0, scale, 0.0))


def _strays(known: np.ndarray, scored: np.ndarray, episodes: Episodes) -> str:
    for column in known.T:
        if (stray := stray_values(column)).any():
            where = named_steps(_placed(stray, scored), episodes)
            return (
                f"it has values such as {column[stray][0]:g}, far from all the others, at {where}, and they would set "
                "the score. If they stand for missing values, use NaN; if they are real, mask them or take a logarithm"
            )
    return ""


def _guess_kind(known: np.ndarray, text: bool) -> tuple[str, list[str]]:
    if text or known.shape[1] > 1:
        return "class" if text else "vector", []
    if (known % 1 != 0).any():
        return "number", []
    if (count := len(np.unique(known))) <= _MOST_CLASSES_GUESSED:
        note = f"Its {count} whole values were read as classes. If they are amounts, say so with kinds=."
        return "class", [note] if count > _FEW_CLASSES else []
    return "number", [f"Its {count} whole values were read as a number. If they name classes, say so with kinds=."]


def _on_circle(name: str, kind: str, values: np.ndarray, *, checked: bool) -> np.ndarray:
    if checked and kind == "angle" and np.ptp(values) > 4 * np.pi:
        raise InputError(f"Label {name!r} spans {np.ptp(values):.0f} radians. Use the kind 'degrees', or wrap it.")
    radians = np.radians(values) if kind == "degrees" else values
    circle = np.hstack([np.cos(radians), np.sin(radians)])
    if np.ptp(circle, axis=0).max() < 1e-6:
        raise InputError(f"Label {name!r} is the same angle at every scored step. Leave it out with labels=[...].")
    return circle


def _placed(values: np.ndarray, scored: np.ndarray) -> np.ndarray:
    out = np.zeros((len(scored), *values.shape[1:]), dtype=values.dtype)
    out[scored] = values
    return out
