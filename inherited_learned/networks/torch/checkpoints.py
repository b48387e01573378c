"""A user's saved weights: the checkpoints in the order of training, and the state dict that each holds."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from glob import glob
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple, Self

from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from inherited_learned.errors import InputError
from inherited_learned.networks.torch.checkpoint_files import SUFFIXES, is_checkpoint, read_checkpoint
from inherited_learned.networks.torch.checkpoint_steps import steps_of
from inherited_learned.networks.torch.contents import bare_name, listed, same_values

_USUAL_KEYS = ("state_dict", "model_state_dict", "model")


def checkpoints_of(given: Any) -> dict[Any, Any]:
    """By step, sorted if the steps are numbers. A folder or a pattern stands for the files that it holds."""
    if isinstance(given, str | os.PathLike):
        paths = _files(Path(given).expanduser())
        given = dict(zip(steps_of(paths), paths, strict=True))
    if not isinstance(given, Mapping) or not given or any(isinstance(each, Tensor) for each in given.values()):
        raise InputError("checkpoints= takes a folder, or {step: weights} with a state dict, module or path for each.")
    steps = sorted(given) if all(isinstance(step, Real) for step in given) else list(given)
    return {step: given[step] for step in steps}


def state_dict_of(
    entry: Any, model: nn.Module, what: str = "start=", notes: list[str] | None = None
) -> nn.Module | Mapping[str, Any]:
    """The weights for `model` that an entry holds, wherever they are nested and however their names are prefixed.

    A module or a plain state dict is left as it is, and so are weights that do not fit, which loading will refuse.
    The values are not looked at, so they may be NaN.

    Args:
        entry: a path, a module, or a dict. A file is read as tensors and plain values, and no code in it is run.
        model: gives the names and the shapes to look for.
        what: the entry's name in messages.
        notes: where two sets of weights fit and just one is under a usual key, that one is taken, and a sentence for
            the report is added to this list. Without the list, or without such a key, two sets are refused.
    """
    from_file = isinstance(entry, str | os.PathLike)
    if from_file:
        entry = read_checkpoint(Path(entry).expanduser(), model)
    if isinstance(entry, nn.Module):
        return entry
    if not isinstance(entry, Mapping) and not (from_file and isinstance(entry, list | tuple)):
        raise InputError(f"{what} is a {type(entry).__name__}. Give a state dict, a module or a path.")
    wanted = _Wanted.of(model)
    if isinstance(entry, Mapping) and entry.keys() <= set(wanted.names.values()):
        return entry
    tables = list(_tables(entry, (), set()))
    fitting = _distinct([each for table in tables for each in wanted.sets_in(table) if wanted.is_covered_by(each)])
    if not fitting:
        return _likeliest(tables, wanted, what)
    return _chosen(fitting, what, notes).weights


def state_dicts_among(given: Any, model: nn.Module, what: str, notes: list[str]) -> Any:
    """An argument such as `untrained=`, with `state_dict_of` in place of each path or dict. Factories stay."""
    if isinstance(given, list | tuple):
        return [state_dicts_among(each, model, what, notes) for each in given]
    if isinstance(given, str | os.PathLike | Mapping):
        return state_dict_of(given, model, what, notes)
    return given


class _Set(NamedTuple):
    """Weights, and where in a checkpoint they lie."""

    keys: tuple[Any, ...]
    prefix: str  # that their names had
    weights: Mapping[str, Any]

    @property
    def place(self) -> str:
        """In words."""
        keys = "".join(f"[{key!r}]" for key in self.keys)
        prefix = f"the prefix {self.prefix!r}" if self.prefix else ""
        return " with ".join(filter(None, [keys, prefix])) or "the top level"

    @property
    def is_usual(self) -> bool:
        """Whether it is under one of the keys that the manual names."""
        return bool(self.keys) and self.keys[0] in _USUAL_KEYS


@dataclass(frozen=True, eq=False)
class _Wanted:
    """What a model's state dict holds."""

    tensors: Mapping[str, Any]  # by plain name
    names: Mapping[str, str]  # the model's own, by bare name
    owners: tuple[str, ...]  # prefixes that all the names share, as where the model is a wrapper. The first is empty

    @classmethod
    def of(cls, model: nn.Module) -> Self:
        own = model.state_dict(keep_vars=True)
        tensors = {_plain(name): value for name, value in own.items()}
        first = next(iter(tensors), "")
        owners = [prefix for prefix in _prefixes(first) if all(name.startswith(prefix) for name in tensors)]
        return cls(tensors, {bare_name(name): name for name in own}, tuple(owners))

    def sets_in(self, table: _Set) -> Iterator[_Set]:
        """The table under each renaming, by taking off a prefix or adding one, that gives a name of the model's."""
        names = [name for name in table.weights if isinstance(name, str)]
        ways = {
            (prefix, owner): None
            for name in names
            for prefix in _prefixes(name)
            for owner in self.owners
            if _plain(owner + name.removeprefix(prefix)) in self.tensors
        }
        for prefix, owner in ways:
            inside = [name for name in names if name.startswith(prefix)]
            weights = {owner + name.removeprefix(prefix): table.weights[name] for name in inside}
            yield _Set(table.keys, prefix, self._under_own_names(weights))

    def _under_own_names(self, weights: Mapping[str, Any]) -> dict[str, Any]:
        """Tensors that the model lacks stay, since they show another architecture. Other values are dropped."""
        renamed = {}
        for name, value in weights.items():
            own = self.names.get(bare_name(name), name)
            if isinstance(value, Tensor) or bare_name(name) in self.names:
                renamed[name if own in weights else own] = value
        return renamed

    def is_covered_by(self, found: _Set) -> bool:
        """Whether it has every parameter, in the right shape. Of those that are tied, one is enough."""
        given = {_plain(name): value for name, value in found.weights.items()}
        covered = {id(own) for name, own in self.tensors.items() if _has_shape_of(given.get(name), own)}
        return bool(covered) and all(
            id(own) in covered for own in self.tensors.values() if isinstance(own, nn.Parameter)
        )


def _files(place: Path) -> list[Path]:
    found = place.iterdir() if place.is_dir() else map(Path, glob(str(place)))  # noqa: PTH207
    paths = sorted(path for path in found if not path.name.startswith(".") and is_checkpoint(path))
    if not paths:
        raise InputError(f"There are no checkpoints in {place}: no file ends in {', '.join(SUFFIXES)}.")
    folders = [path for path in paths if path.is_dir()]
    if folders and place.is_dir() and is_checkpoint(place):  # a trainer's, with a copy of one of them at the top
        return folders
    return paths


def _plain(name: Any) -> str:
    """Without what wrappers and pruning add."""
    return bare_name(str(name)).removesuffix("_orig")


def _prefixes(name: str) -> list[str]:
    """Of `a.b.c`, they are the empty one, `a.` and `a.b.`."""
    return ["", *(name[: at + 1] for at, letter in enumerate(name) if letter == ".")]


def _has_shape_of(value: Any, own: Any) -> bool:
    if not isinstance(value, Tensor) or not isinstance(own, Tensor):
        return False
    return is_lazy(value) or is_lazy(own) or value.shape == own.shape


def _tables(value: Any, keys: tuple[Any, ...], seen: set[int]) -> Iterator[_Set]:
    """Every dict that holds tensors, however deep it lies."""
    if not isinstance(value, nn.Module | Mapping | list | tuple) or id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, nn.Module):
        yield _Set(keys, "", value.state_dict())
        return
    if isinstance(value, Mapping) and any(isinstance(each, Tensor) for each in value.values()):
        yield _Set(keys, "", value)
    for key, each in value.items() if isinstance(value, Mapping) else enumerate(value):
        yield from _tables(each, (*keys, key), seen)


def _distinct(sets: list[_Set]) -> list[_Set]:
    """Of those with the same values, such as a network and its moving average at step 0, one that has no extras."""
    kept: list[_Set] = []
    for each in sorted(sets, key=lambda each: (len(each.weights), not each.is_usual)):
        if not any(_same(each, other) for other in kept):
            kept.append(each)
    return kept


def _same(first: _Set, second: _Set) -> bool:
    ours, theirs = first.weights, second.weights
    shared = ours.keys() & theirs.keys()
    return bool(shared) and all(_is_equal(ours[name], theirs[name]) for name in shared)


def _is_equal(first: Any, second: Any) -> bool:
    if first is second:
        return True
    have_values = all(isinstance(each, Tensor) and not is_lazy(each) for each in (first, second))
    return have_values and same_values(first, second)


def _chosen(fitting: list[_Set], what: str, notes: list[str] | None) -> _Set:
    if len(fitting) == 1:
        return fitting[0]
    usual = [each for each in fitting if each.is_usual]
    if notes is None or len(usual) != 1:
        raise InputError(
            f"{what} holds {len(fitting)} sets of weights that fit the model: {listed([s.place for s in fitting])}. "
            "Load it yourself, and pass the state dict that you mean."
        )
    others = listed([each.place for each in fitting if each is not usual[0]])
    note = (
        f"A checkpoint holds several sets of weights that fit the model. Those under {usual[0].place} were audited, "
        f"and not those under {others}. For those, load it yourself and pass that state dict."
    )
    if note not in notes:
        notes.append(note)
    return usual[0]


def _likeliest(tables: list[_Set], wanted: _Wanted, what: str) -> Mapping[str, Any]:
    """Where none fits: the set with the most of the model's names, so that loading can say what is amiss."""
    if not tables:
        raise InputError(f"{what} holds no tensors. Give a state dict, a module or a path.")
    sets = [each for table in tables for each in wanted.sets_in(table)] or tables
    best = max(sets, key=lambda each: (sum(_plain(name) in wanted.tensors for name in each.weights), each.is_usual))
    return {str(name): value for name, value in best.weights.items()}
