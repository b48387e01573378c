"""Atomic writes: a reader sees the old file or the whole new one, whenever the writer dies."""

import io
import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from inherited_learned.errors import InputError

PARTIAL_SUFFIX = ".partial"


class DamagedArrays(InputError):
    """A file of arrays is missing, cut short or altered."""


def write_bytes(path: Path, content: bytes) -> None:
    """Write under another name, flush to the disk, and then rename. Missing folders are made."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    """Write strict JSON, with no NaN, atomically."""
    write_bytes(path, json.dumps(value, indent=1, allow_nan=False).encode())


def pack_arrays(arrays: Mapping[str, Any], header: Any = None) -> bytes:
    """The bytes of an `.npz` file that holds `arrays` and, as JSON, `header`."""
    if pickled := [name for name, values in arrays.items() if np.asarray(values).dtype.hasobject]:
        raise ValueError(f"The array {pickled[0]!r} holds Python objects, which could not be read back safely.")
    buffer = io.BytesIO()
    np.savez_compressed(buffer, _header=json.dumps(header), **arrays)
    return buffer.getvalue()


def read_arrays(path: Path) -> tuple[dict[str, np.ndarray], Any]:
    """The arrays and the header of a file made by `pack_arrays`."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        return arrays, json.loads(str(arrays.pop("_header")))
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise DamagedArrays(f"{path} is missing or damaged. Copy it again, or use force=true.") from error
