"""States and labels from `.npz` and `.npy` files: which array is which, by its name."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from inherited_learned.data.episodes import Episodes
from inherited_learned.errors import InputError, suggest
from inherited_learned.networks.archive_files import Stored, require_room, stored_in
from inherited_learned.networks.archive_layouts import (
    Layout,
    Roles,
    are_borne_out,
    could_be_lengths,
    layout_of,
    marked_lengths,
)
from inherited_learned.networks.arrays import MOST_STATE_VALUES

ROLES = {
    "observations": ("observations", "observation", "obs", "inputs", "input"),
    "actions": ("actions", "action"),
    "lengths": ("lengths", "episode_lengths", "trial_lengths"),
    "offsets": ("offsets", "episode_starts"),
    "episode": ("episode", "episodes", "episode_id", "episode_ids", "episode_index", "trial_id", "trial_ids"),
    "attention_mask": ("attention_mask",),
    "groups": ("groups",),
    "mask": ("mask",),
    "initial_state": ("initial_state", "initial_states"),
}
# These names may as well be labels', as may `starts` and `group`. They get a role only where the arrays bear it out.
_MAYBE_LENGTHS = ("length", "lens", "seq_len", "seq_lens", "seq_lengths", "sequence_length", "sequence_lengths")
_STATES = r"(?:(?:states?|hidden|h)_)?{}(?:_?(?:states?|hidden))?(?:_?(?:seed)?_?\d+)?"
_LABEL = re.compile(r"^labels?_(?=.)")
Shelf = dict[str, Stored]  # by name, in lower case and with `_` for punctuation


@dataclass(frozen=True, eq=False)
class Recording:
    """What some files of arrays hold, ready for `audit_states`."""

    episodes: Episodes
    trained: list[np.ndarray]  # each (steps, units)
    untrained: list[np.ndarray]
    mask: np.ndarray | None
    initial_state: np.ndarray | None
    start: list[np.ndarray]  # none, unless they were named
    unused: list[str]  # arrays that are neither one value a step nor one an episode


def read_recording(
    paths: Sequence[Path],
    *,
    trained: Sequence[str] = (),
    untrained: Sequence[str] = (),
    start: Sequence[str] = (),
    labels: Sequence[str] = (),
    time_first: bool | None = None,
) -> Recording:
    """The arrays of all the files together. Every array that has no other role is a label, unless `labels` picks.

    One that `labels` names, or whose name begins with `label_`, is a label whatever the rest of its name.
    """
    shelf = _shelve(paths)
    declared = _take_labels(shelf, labels)
    own = _take_states(shelf, "start", start) if start else {}  # only by name, since a label may be called that
    stages = [_take_states(shelf, "trained", trained), _take_states(shelf, "untrained", untrained), own]
    every = [stored for stage in stages for stored in stage.values()]
    _require_states(every[0])
    roles = {role: _take(shelf, names) for role, names in ROLES.items()}
    doubtful = _take_doubtful(shelf, roles, every[0].shape, time_first)
    lengths = marked_lengths(every[0].shape, roles, time_first)
    for stored in every:
        _require_within_limit(stored, lengths)
    require_room(every)

    states = every[0].read()
    if doubtful is not None and not are_borne_out(doubtful.read(), states, time_first):
        raise _ask(doubtful.name, "the episodes' lengths", "lengths")
    layout = layout_of(states, roles, time_first)
    networks: list[list[np.ndarray]] = [[] for _ in stages]
    for stage, found_in_stage in zip(stages, networks, strict=True):
        for name, stored in stage.items():
            found_in_stage += layout.networks(name, states if stored is every[0] else stored.read())
    found, unused = _labels(declared or shelf, layout, chosen=bool(labels))
    steps = {role: layout.required(role, roles[role]) for role in ("observations", "actions", "mask", "groups")}
    groups, starts = steps["groups"], layout.offsets[:-1]
    if groups is not None and (groups != groups[starts].repeat(layout.lengths, axis=0)).any():
        raise InputError("groups changes within an episode. Give one group for each episode.")

    def cut(values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, starts[1:])

    episodes = Episodes.from_arrays(
        cut(np.zeros(layout.offsets[-1]) if steps["observations"] is None else steps["observations"]),
        None if steps["actions"] is None else cut(steps["actions"]),
        {name: cut(values) for name, values in found.items()},
        None if groups is None else groups[starts],
    )
    return Recording(episodes, networks[0], networks[1], steps["mask"], roles["initial_state"], networks[2], unused)


def tidy(name: str) -> str:
    """An array's name in lower case, with `_` for spaces and punctuation, and without a leading `label_`."""
    return _LABEL.sub("", _plain(name))


def _plain(name: str) -> str:
    return re.sub(r"[\s/_.-]+", "_", name.strip().lower())


def _shelve(paths: Sequence[Path]) -> Shelf:
    shelf: Shelf = {}
    for path in paths:
        for stored in stored_in(path):
            if (name := _plain(stored.name)) in shelf:
                raise InputError(f"Two arrays are called {name!r}, one of them in {path}. Rename or remove one.")
            shelf[name] = stored
    return shelf


def _take_labels(shelf: Shelf, chosen: Sequence[str]) -> Shelf:
    """Those that are chosen, by their tidied names. They can then get no other role."""
    taken = {}
    for name in dict.fromkeys(map(tidy, chosen)):
        found = sorted((key for key in shelf if tidy(key) == name), key=len)
        if not found:
            raise InputError(f"There is no array {name!r} to use as a label. {suggest(name, map(tidy, shelf))}")
        taken[name] = shelf.pop(found[-1])  # with `label_`, if there is one too
    return taken


def _labels(shelf: Shelf, layout: Layout, *, chosen: bool) -> tuple[dict[str, np.ndarray], list[str]]:
    """Each with a row a step; and the names of the lone values, which are no labels."""
    found, unused = {}, []
    for key, stored in shelf.items():
        name = key if chosen else tidy(key)
        if name in found:
            raise InputError(f"Two arrays are called {name!r}, one of them in {stored.path}. Rename or remove one.")
        fix = " Leave it out by naming the others in labels=."
        if stored.size > MOST_STATE_VALUES:
            raise InputError(f"{name!r} has {stored.size:,} values, over the limit of {MOST_STATE_VALUES:,}.{fix}")
        array = stored.read()
        if (values := layout.per_step(array)) is not None:
            found[name] = values
        elif chosen or array.size > 1:
            raise layout.misfit(name, array, fix)
        else:
            unused.append(name)
    return found, unused


def _take(shelf: Shelf, names: Sequence[str]) -> np.ndarray | None:
    found = [name for name in names if name in shelf]
    if len(found) > 1:
        raise InputError(f"Both {found[0]!r} and {found[1]!r} could be the {names[0]}. Rename or remove one.")
    return shelf.pop(found[0]).read() if found else None


def _take_doubtful(
    shelf: Shelf, roles: dict[str, np.ndarray | None], shape: tuple[int, ...], time_first: bool | None
) -> Stored | None:
    """Give their roles to arrays that could be labels too. Returns any lengths that the states must yet bear out."""
    if "group" in shelf and roles["groups"] is None:
        if not _ids_start_again(roles):
            raise _ask("group", "the groups that are held out whole", "groups")
        roles["groups"] = shelf.pop("group").read()
    if any(roles[role] is not None for role in ("lengths", "offsets", "attention_mask")) or _has_ids(roles, shape):
        return None
    if "starts" in shelf and _could_be_offsets(shelf["starts"].read(), shape[-2]):
        roles["offsets"] = shelf.pop("starts").read()
        return None
    for name in _MAYBE_LENGTHS:
        if name in shelf and could_be_lengths(shelf[name].read(), shape, time_first):
            roles["lengths"] = shelf[name].read()
            return shelf.pop(name)
    return None


def _has_ids(roles: Roles, shape: tuple[int, ...]) -> bool:
    return roles["episode"] is not None and roles["episode"].shape[:1] == (shape[-2],) != shape[-3:-2]


def _ids_start_again(roles: Roles) -> bool:
    """Whether the episodes' ids need groups to tell them apart."""
    if roles["episode"] is None:
        return False
    ids = roles["episode"].ravel()
    runs = 1 + int(np.count_nonzero(ids[1:] != ids[:-1]))
    return runs > len(np.unique(ids))


def _could_be_offsets(marks: np.ndarray, rows: int) -> bool:
    """Flags at the first rows of flat states, or those rows' numbers."""
    if marks.ndim != 1 or not marks.size or marks.dtype.kind not in "biuf":
        return False
    if marks.dtype == bool:
        return len(marks) == rows and bool(marks[0])
    return bool(marks[0] == 0 and marks[-1] <= rows and (marks[1:] > marks[:-1]).all())


def _ask(name: str, meaning: str, role: str) -> InputError:
    return InputError(
        f"The array {name!r} could be {meaning}, or a label. Call it {role!r} for the first; for the second, call it "
        f"'label_{name}', or name it in labels=."
    )


def _take_states(shelf: Shelf, stage: str, given: Sequence[str]) -> Mapping[str, Stored]:
    names = list(map(_plain, given)) or [name for name in shelf if re.fullmatch(_STATES.format(stage), name)]
    for name in names or [stage]:
        if name not in shelf:
            raise InputError(f"There is no array {name!r}. Name the states with {stage}=NAME. {suggest(name, shelf)}")
    return {name: shelf.pop(name) for name in dict.fromkeys(names)}


def _require_states(states: Stored) -> None:
    if not 2 <= len(states.shape) <= 4 or not states.size or states.dtype.kind not in "biuf":
        raise InputError(
            f"The trained states are {states.dtype} of shape {states.shape}. Save (episodes, time, units)."
        )


def _require_within_limit(states: Stored, lengths: np.ndarray | None) -> None:
    """By its header. The limit is of one network, and of the real steps if the episodes are marked."""
    steps = math.prod(states.shape[-3:-1])
    steps = steps if lengths is None else min(steps, int(lengths.sum()))
    units = math.prod(states.shape[-1:])
    if steps * units > MOST_STATE_VALUES:
        raise InputError(
            f"{states.name!r} has {units:,} units at {steps:,} steps, and the limit is {MOST_STATE_VALUES:,} values "
            f"for each network. Save at most {MOST_STATE_VALUES // units:,} steps, or fewer units."
        )
