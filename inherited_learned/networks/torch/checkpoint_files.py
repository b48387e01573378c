"""Read a checkpoint's file or folder. No code that it holds or names is run."""

import argparse
import copy
import json
import pickle
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from inherited_learned.errors import InputError, describe
from inherited_learned.networks.torch.capture.hooks import seeded
from inherited_learned.networks.torch.contents import listed, unwrapped
from inherited_learned.networks.torch.libraries import is_pretrained

SUFFIXES = (".pt", ".pth", ".pth.tar", ".ckpt", ".safetensors", ".zip")
_WHOLE = ("model.safetensors", "pytorch_model.bin")  # as Hugging Face keeps the weights in a folder
_SHARDED = ("model.safetensors.index.json", "pytorch_model.bin.index.json")


def is_checkpoint(path: Path) -> bool:
    """By its name; or, for a folder, by the names of its files."""
    if path.is_dir():
        return any((path / name).is_file() for name in (*_WHOLE, *_SHARDED))
    return path.name.endswith(SUFFIXES) or path.name in _WHOLE


def read_checkpoint(path: Path, model: nn.Module) -> Any:
    """All that a file holds; or, of Hugging Face's folder, the weights under the names that `model` has for them."""
    if not path.exists() or (path.is_dir() and not is_checkpoint(path)):
        raise InputError(f"There is no checkpoint at {path}.")
    if path.is_file() and path.name not in _WHOLE:
        return _read_file(path)
    folder = path if path.is_dir() else path.parent
    files = [path] if path.is_file() else [folder / name for name in _WHOLE if (folder / name).is_file()]
    refusal = f"{folder} is sharded, and only a model of Hugging Face's can load it. Pass its state dict."
    if is_pretrained(unwrapped(model)):
        try:
            return _read_pretrained(folder, unwrapped(model))
        except InputError as error:  # a model that was altered after it was built may still fit the file as it is
            refusal = str(error)
    if not files:
        raise InputError(refusal)
    return _read_file(files[0])


def numbers_in(path: Path) -> dict[str, Any]:
    """What a checkpoint keeps beside its weights, such as its step. Empty if it cannot be read."""
    try:
        if path.is_dir() or path.name in _WHOLE:
            folder = path if path.is_dir() else path.parent
            content = json.loads((folder / "trainer_state.json").read_bytes())
        elif path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                content = json.loads(archive.read("data"))
        elif path.suffix == ".safetensors":
            from safetensors import safe_open

            with safe_open(path, "pt") as file:
                content = file.metadata()
        else:
            content = _load(path, mmap=zipfile.is_zipfile(path))
    except Exception:  # the cause is named when its weights are read
        return {}
    return dict(content) if isinstance(content, Mapping) else {}


def _read_file(path: Path) -> Any:
    try:
        if path.suffix == ".safetensors":
            from safetensors.torch import load_file

            return load_file(path)
        if path.suffix == ".zip":  # as Stable-Baselines3 saves an agent
            with zipfile.ZipFile(path) as archive, archive.open("policy.pth") as weights:
                return _load(weights)
        return _load(path)
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} is damaged, or holds objects whose loading would run code. If you trust it, load it yourself and "
            "pass its state dict."
        ) from error
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(f"Cannot read {path}: {describe(error)}. Copy it again, or leave it out.") from error


def _read_pretrained(folder: Path, model: Any) -> dict[str, Any]:
    """By the library's loader, which joins shards and renames weights.

    The class and the config are the model's own, since those in the folder can name code to run.
    """
    options: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False, "output_loading_info": True}
    widest = max((weight.dtype for weight in model.parameters()), key=lambda dtype: dtype.itemsize)
    options["dtype" if hasattr(model.config, "dtype") else "torch_dtype"] = widest
    if hasattr(type(model), "use_kernels"):  # which are fetched from the Hub
        options["use_kernels"] = False
    try:
        with seeded(0), _without_progress_bars():
            loaded, found = type(model).from_pretrained(folder, config=copy.deepcopy(model.config), **options)
    except Exception as error:
        raise InputError(f"Cannot load {folder} as a {type(model).__name__}: {describe(error)}") from error
    weights = loaded.state_dict()
    # The loader draws at random what the folder lacks, and drops what the model lacks. Only a head may be dropped.
    lacking = {*found["missing_keys"], *(model.state_dict().keys() - weights.keys())}
    parts = {_part_of(name, model) for name in weights}
    further = [name for name in found["unexpected_keys"] if _part_of(name, model) in parts]
    if lacking:
        raise InputError(f"{folder} does not fit the model: it lacks {listed(sorted(lacking))}.")
    if further:
        raise InputError(f"{folder} does not fit the model, which lacks {listed(sorted(further))}.")
    return weights


def _part_of(name: str, model: Any) -> str:
    """Such as `layers`, `embeddings` or `lm_head`."""
    return name.removeprefix(f"{model.base_model_prefix}.").partition(".")[0]


@contextmanager
def _without_progress_bars() -> Iterator[None]:
    from transformers.utils import logging

    shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if shown:
            logging.enable_progress_bar()


class _Unread:
    """Stands for an object beside the weights. NumPy's own unpickling trusts the file, so it is not used."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments
        self.state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _number(dtype: Any, data: Any = b"") -> Any:
    """Stands for NumPy's `scalar`, and gives a Python number."""
    code = dtype.state[1] + dtype.arguments[0] if isinstance(dtype, _Unread) else dtype.str
    if code[1] not in "biuf":
        return _Unread()
    return np.frombuffer(data, code[:4])[0].item()


_STAND_INS: dict[str, Any] = {
    "argparse.Namespace": argparse.Namespace,
    "numpy.dtype": _Unread,
    "numpy.ndarray": _Unread,
    **{f"numpy.{core}.multiarray.scalar": _number for core in ("core", "_core")},
    **{f"numpy.{core}.multiarray._reconstruct": _Unread for core in ("core", "_core")},
    **{f"{module}.{kind}Path": _Unread for module in ("pathlib", "pathlib._local") for kind in ("Posix", "Windows")},
}


def _load(source: Any, *, mmap: bool = False) -> Any:
    """By PyTorch's restricted unpickler. What the user has allowed it keeps its meaning, and stays allowed."""
    allowed = torch.serialization.get_safe_globals()
    taken = {each[1] if isinstance(each, tuple) else f"{each.__module__}.{each.__qualname__}" for each in allowed}
    with torch.serialization.safe_globals([(own, name) for name, own in _STAND_INS.items() if name not in taken]):
        return torch.load(source, map_location="cpu", weights_only=True, mmap=mmap)
