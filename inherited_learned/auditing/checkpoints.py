"""A user's checkpoints, in the order of training: state dicts, modules, files, or a folder of files."""

import os
import pickle
import re
import zipfile
from collections.abc import Mapping
from glob import glob
from numbers import Real
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from inherited_learned.errors import InputError, describe

_SUFFIXES = (".pt", ".pth", ".ckpt", ".safetensors", ".zip")
_IN_A_FOLDER = ("model.safetensors", "pytorch_model.bin")  # as Hugging Face's trainer keeps each checkpoint
_WEIGHTS_KEYS = ("state_dict", "model_state_dict", "model")
_BY_HAND = "Pass checkpoints={step: path, ...}."


def checkpoints_of(given: Any) -> dict[Any, Any]:
    """By step, sorted if the steps are numbers. A folder or a pattern stands for the files that it holds."""
    if isinstance(given, str | os.PathLike):
        given = _files(Path(given).expanduser())
    if not isinstance(given, Mapping) or not given or any(isinstance(each, Tensor) for each in given.values()):
        raise InputError("checkpoints= takes a folder, or {step: weights} with a state dict, module or path for each.")
    steps = sorted(given) if all(isinstance(step, Real) for step in given) else list(given)
    return {step: given[step] for step in steps}


def weights_of(entry: Any, step: Any) -> Mapping[str, Any]:
    """One checkpoint's state dict. A file is read as tensors and plain values, and no code in it is run."""
    if isinstance(entry, str | os.PathLike):
        entry = _read(Path(entry).expanduser())
    if isinstance(entry, nn.Module):
        return entry.state_dict()
    if not isinstance(entry, Mapping):
        raise InputError(f"Checkpoint {step} is a {type(entry).__name__}. Give a state dict, a module or a path.")
    return next((entry[key] for key in _WEIGHTS_KEYS if isinstance(entry.get(key), Mapping)), entry)


def _files(place: Path) -> dict[int, Path]:
    """By the step in each name: the one number that differs between them."""
    listed = place.iterdir() if place.is_dir() else map(Path, glob(str(place)))  # noqa: PTH207
    paths = sorted(path for path in listed if not path.name.startswith(".") and _is_checkpoint(path))
    if not paths:
        raise InputError(f"There are no checkpoints in {place}: no file ends in {', '.join(_SUFFIXES)}.")
    numbers = [re.findall(r"\d+", path.stem if path.is_file() else path.name) for path in paths]
    forms = [re.sub(r"\d+", "0", path.name) for path in paths]
    if odd := [path.name for path, form, own in zip(paths, forms, numbers, strict=True) if form != forms[0] or not own]:
        named = " and ".join(dict.fromkeys([paths[0].name, odd[0]]))
        raise InputError(f"Cannot tell the steps of {named} in {place}. Give a pattern such as 'step_*.pt'. {_BY_HAND}")
    columns = [list(map(int, column)) for column in zip(*numbers, strict=True)]
    varying = [column for column in columns if len(set(column)) > 1] or columns[-1:]
    if named_step := [re.search(r"step\D?(\d+)", path.name) for path in paths if "step" in path.name]:
        varying = [[int(match[1]) for match in named_step if match]] if all(named_step) else varying
    if len(varying) > 1 or len(set(varying[0])) < len(paths):
        raise InputError(f"Cannot tell which number in {paths[0].name} is the step, or two have one step. {_BY_HAND}")
    return dict(zip(varying[0], paths, strict=True))


def _is_checkpoint(path: Path) -> bool:
    return any((path / name).is_file() for name in _IN_A_FOLDER) if path.is_dir() else path.suffix in _SUFFIXES


def _read(path: Path) -> Any:
    path = next((path / name for name in _IN_A_FOLDER if (path / name).is_file()), path)
    if not path.is_file():
        raise InputError(f"There is no checkpoint at {path}.")
    try:
        if path.suffix == ".safetensors":
            from safetensors.torch import load_file

            return load_file(path)
        if path.suffix == ".zip":  # as Stable-Baselines3 saves an agent
            with zipfile.ZipFile(path) as archive, archive.open("policy.pth") as weights:
                return torch.load(weights, map_location="cpu", weights_only=True)
        return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} is damaged, or holds objects whose loading would run code. If you trust it, load it yourself and "
            "pass checkpoints={step: state_dict, ...}."
        ) from error
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(f"Cannot read {path}: {describe(error)}. Copy it again, or leave it out.") from error
