"""States and labels from `.npz` and `.npy` files, in the layouts that people save. Nothing is ever unpickled."""

import re
import zipfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from inherited_learned.data.episodes import Episodes, offsets_of
from inherited_learned.errors import InputError, suggest

ROLES = {
    "observations": ("observations", "observation", "obs", "inputs", "input"),
    "actions": ("actions", "action"),
    "lengths": ("lengths", "length", "episode_lengths", "trial_lengths"),
    "offsets": ("offsets", "starts", "episode_starts"),
    "episode": ("episode", "episodes", "episode_id", "episode_ids", "episode_index", "trial_id", "trial_ids"),
    "groups": ("groups", "group"),
    "mask": ("mask",),
    "initial_state": ("initial_state", "initial_states"),
}
_STATES = r"(?:(?:states?|hidden|h)_)?{}(?:_?(?:states?|hidden))?(?:_?(?:seed)?_?\d+)?"
_DAMAGED = (ValueError, EOFError, zipfile.BadZipFile, zlib.error)
Shelf = dict[str, Callable[[], np.ndarray]]  # by tidied name; an array is read only if it is wanted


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
    """The arrays of all the files together. Every array that has no other role is a label, unless `labels` picks."""
    shelf = _shelve(paths)
    own = _take_states(shelf, "start", start) if start else {}  # only by name, since a label may be called that
    states = [_take_states(shelf, "trained", trained), _take_states(shelf, "untrained", untrained), own]
    roles = {role: _take(shelf, names) for role, names in ROLES.items()}
    layout = _layout(next(iter(states[0].values())), roles, time_first)
    networks = [[each for pair in stage.items() for each in layout.networks(*pair)] for stage in states]
    found, unused = {}, []
    for name in map(tidy, labels) if labels else shelf:
        if name not in shelf:
            raise InputError(f"There is no array {name!r} to use as a label. {suggest(name, shelf)}")
        array = shelf[name]()
        if (values := layout.per_step(array)) is not None:
            found[name] = values
        elif labels or array.size > 1:
            layout.required(name, array, fix=" Leave it out by naming the others in labels=.")
        else:
            unused.append(name)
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
    return re.sub(r"^labels?_(?=.)", "", re.sub(r"[\s/_.-]+", "_", name.strip().lower()))


@dataclass(frozen=True, eq=False)
class _Layout:
    lengths: np.ndarray
    time: int | None  # the length to which arrays are padded; None if the states are flat
    time_first: bool

    @property
    def offsets(self) -> np.ndarray:
        return offsets_of(self.lengths)

    def by_step(self, array: np.ndarray) -> np.ndarray | None:
        time = self.time or self.lengths.max()
        padded = array.swapaxes(0, 1) if self.time_first and array.ndim > 1 else array
        if padded.shape[:2] == (len(self.lengths), time):
            return padded[np.arange(time) < self.lengths[:, None]]
        return array if array.shape[:1] == (self.offsets[-1],) else None

    def per_step(self, array: np.ndarray) -> np.ndarray | None:
        values = self.by_step(array)
        if values is None and array.ndim in (1, 2) and len(array) == len(self.lengths):
            # As wide as an episode is long, give or take a step: that is a label out of step, and not a vector.
            if array.ndim == 2 and array.shape[1] > 3 and abs(array.shape[1] - (self.time or self.lengths.max())) <= 1:
                return None
            values = array.repeat(self.lengths, axis=0)
        return values if values is None or values.shape[1:] != (1,) else values[:, 0]

    def required(self, name: str, array: np.ndarray | None, fix: str = "") -> np.ndarray | None:
        if array is None or (values := self.per_step(array)) is not None:
            return None if array is None else values
        raise self.misfit(name, array, fix)

    def networks(self, name: str, array: np.ndarray) -> list[np.ndarray]:
        """One network's states, or those of several along a first axis."""
        for stack in ([array], array):
            found = [self.by_step(each) for each in stack] if array.ndim > 1 else []
            if found and all(each is not None and each.ndim == 2 for each in found):
                return [each for each in found if each is not None]
        raise self.misfit(name, array, "")

    def misfit(self, name: str, array: np.ndarray, fix: str) -> InputError:
        order = " If time is the states' first axis, add time_first=true." if self.time and not self.time_first else ""
        return InputError(
            f"The array {name!r} has shape {array.shape}, which does not fit {len(self.lengths)} episodes of up to "
            f"{self.time or self.lengths.max()} steps ({self.offsets[-1]} in all).{order}{fix}"
        )


def _layout(states: np.ndarray, roles: dict[str, np.ndarray | None], time_first: bool | None) -> _Layout:
    if not 2 <= states.ndim <= 4 or not states.size or states.dtype.kind not in "biuf":
        raise InputError(
            f"The trained states are {states.dtype} of shape {states.shape}. Save (episodes, time, units)."
        )
    rows, lengths = states.shape[-2], None
    flat = states.ndim == 2 or len(states) != rows  # or else an id for each episode would pass for one a step
    if roles["lengths"] is not None:
        lengths = _whole("lengths", roles["lengths"])
    elif roles["offsets"] is not None:
        marks = roles["offsets"]
        marks = _whole("offsets", np.flatnonzero(marks) if marks.dtype == bool else marks)
        lengths = np.diff(np.concatenate([[0] * int(marks[0] != 0), marks, [rows] * int(marks[-1] != rows)])).astype(
            int
        )
    elif roles["episode"] is not None and roles["episode"].size == rows == len(roles["episode"]) and flat:
        lengths = _runs(roles["episode"].ravel(), roles["groups"])
    if lengths is not None and lengths.min() < 1:
        raise InputError(f"Episode {lengths.argmin()} has {lengths.min()} steps. Check lengths or offsets.")
    if lengths is not None and lengths.sum() == rows and states.ndim < 4:
        return _Layout(lengths, None, bool(time_first))
    if states.ndim == 2:
        cause = "nothing marks their episodes" if lengths is None else f"the episodes add up to {lengths.sum()} steps"
        raise InputError(f"The states have {rows} rows, but {cause}. Save lengths, offsets or episode to match.")
    padded = states[0] if states.ndim == 4 else states
    padded = padded.swapaxes(0, 1) if time_first else padded
    count, time = padded.shape[:2]
    if lengths is None:  # rows of NaN at the end are padding
        lengths = time - np.isnan(padded).all(axis=2)[:, ::-1].argmin(axis=1)
    if len(lengths) != count or lengths.max() > time:
        raise InputError(
            f"There are {len(lengths)} episodes of up to {lengths.max()} steps, but the states have shape "
            f"{states.shape}. Save (episodes, time, units), or say which axis is first with time_first=."
        )
    if time_first is None and _looks_time_first(padded):
        raise InputError(
            "The states change smoothly along their first axis and not their second, as if time came first. "
            "Say which it is with time_first=true or time_first=false."
        )
    return _Layout(lengths, time, bool(time_first))


def _looks_time_first(states: np.ndarray) -> bool:
    """Read the wrong way round, every held-out "episode" would have near copies among the training ones."""
    values = np.nan_to_num(states[:200, :200].astype(np.float64), posinf=0, neginf=0)
    values -= values.mean(axis=0)
    values -= values.mean(axis=1, keepdims=True)
    first, second = (values[1:] * values[:-1]).sum(), (values[:, 1:] * values[:, :-1]).sum()
    return bool(first > max(second, 0) + 0.2 * (values**2).sum())


def _whole(name: str, array: np.ndarray) -> np.ndarray:
    if (
        array.dtype.kind not in "iuf"
        or array.size != max(array.shape, default=1)
        or not array.size
        or (array % 1).any()
    ):
        raise InputError(f"{name} must be a list of whole numbers.")
    return array.ravel().astype(np.int64)


def _runs(ids: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """The lengths of the runs of one id. Ids may start again in each group."""
    keys = [ids] + ([groups.ravel()] if groups is not None and groups.size == len(ids) else [])
    starts = np.flatnonzero(np.concatenate([[True], np.any([key[1:] != key[:-1] for key in keys], axis=0)]))
    seen = set()
    for start in starts:
        if (key := tuple(column[start].item() for column in keys)) in seen or key[0] != key[0]:
            raise InputError(f"Episode {key[0]} starts again, or is unnamed, at row {start}. Keep its rows together.")
        seen.add(key)
    return np.diff(np.append(starts, len(ids)))


def _shelve(paths: Sequence[Path]) -> Shelf:
    """A file that holds one unnamed array, or just `states`, lends it its own name."""
    shelf: Shelf = {}
    for path in paths:
        keys = [""] if path.suffix.lower() == ".npy" else _read(path, None).tolist()
        for key in keys:
            nameless = key in ("", "arr_0", "states") and len(keys) == 1
            if (name := tidy(path.stem if nameless else key)) in shelf:
                raise InputError(f"Two arrays are called {name!r}, one of them in {path}. Rename or remove one.")
            shelf[name] = partial(_read, path, key)
    return shelf


def _read(path: Path, key: str | None) -> np.ndarray:
    """One array; or, with no key, an archive's keys."""
    try:
        with path.open("rb") as file:
            content = np.load(file, allow_pickle=False)
            array = np.array(getattr(content, "files", [""])) if key is None else content[key] if key else content
    except _DAMAGED as error:
        if "Object arrays" in str(error):
            raise InputError(
                f"{key or path.name!r} in {path} holds Python objects, which are not safe to load. Save a ragged list "
                "as one concatenated array with lengths, and text with .astype(str)."
            ) from error
        raise InputError(f"{path} is damaged, or was not written by numpy.savez or numpy.save.") from error
    if not isinstance(array, np.ndarray):
        raise InputError(f"{path} holds {key!r}, which is not a NumPy array. Save the arrays with numpy.savez.")
    return np.char.decode(array, errors="replace") if array.dtype.kind == "S" else array


def _take(shelf: Shelf, names: Sequence[str]) -> np.ndarray | None:
    found = [name for name in names if name in shelf]
    if len(found) > 1:
        raise InputError(f"Both {found[0]!r} and {found[1]!r} could be the {names[0]}. Rename or remove one.")
    return shelf.pop(found[0])() if found else None


def _take_states(shelf: Shelf, stage: str, given: Sequence[str]) -> dict[str, np.ndarray]:
    names = list(map(tidy, given)) or [name for name in shelf if re.fullmatch(_STATES.format(stage), name)]
    for name in names or [stage]:
        if name not in shelf:
            raise InputError(f"There is no array {name!r}. Name the states with {stage}=NAME. {suggest(name, shelf)}")
    return {name: shelf.pop(name)() for name in dict.fromkeys(names)}
